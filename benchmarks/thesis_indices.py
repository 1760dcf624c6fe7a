"""Chapter 3 of the thesis, rerun: which internal index finds the number of clusters? Prints Tables 3.2 to 3.5.

Usage: python benchmarks/thesis_indices.py [--quick]
"""

import argparse
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd
from _thesis_data import print_table
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from ssmbc import datasets, metrics

CLUSTER_COUNTS = (2, 3, 4, 5)
FIRST_SHARES = (None, 0.1, 0.6)
CONDITIONS = {
    "clear": ((4, 6, 8), {"n_samples": 50}),
    "out5": ((4, 6, 8, 10), {"n_outliers": 5}),
    "out10": ((4, 6, 8, 10), {"n_outliers": 10}),
    "noi1": ((4, 6, 8, 10), {"n_noise": 1}),
    "noi2": ((4, 6, 8, 10), {"n_noise": 2}),
}
GROUPS = {"all": list(CONDITIONS), "clear": ["clear"], "outliers": ["out5", "out10"], "noise": ["noi1", "noi2"]}
# The thesis does not say how wide its noise is, so each noisy data set is also tried with that noise halved.
HALF_NOISE = "half noise"
ALGORITHMS = ("K-means", "Ward", "EM")
INTERNAL = ["silhouette", "calinski_harabasz", "c_index", "davies_bouldin", "gamma"]
INDICES = [*INTERNAL, "adjusted_rand"]
# Scores are multiplied by these, so that higher is always better.
SIGNS = np.array([1, 1, -1, -1, 1])
PARTITIONS_PER_BATCH = 250

# Tables 3.2 to 3.4: right choices for a true K of 2 to 5. A line for each index, a triple for the algorithms.
PRINTED_CHOICES = {
    "all": [
        [(31, 31, 29, 33), (38, 39, 35, 32), (39, 33, 31, 33)],
        [(50, 40, 28, 42), (51, 39, 29, 40), (50, 37, 33, 36)],
        [(22, 14, 13, 31), (9, 8, 7, 35), (6, 4, 7, 39)],
        [(27, 31, 28, 31), (30, 35, 31, 28), (41, 32, 25, 21)],
        [(21, 32, 29, 36), (23, 36, 30, 36), (22, 30, 27, 41)],
        [(55, 55, 52, 46), (57, 55, 52, 47), (55, 55, 54, 49)],
    ],
    "outliers": [
        [(3, 7, 8, 16), (9, 14, 14, 16), (6, 7, 10, 18)],
        [(18, 19, 11, 21), (18, 18, 13, 20), (17, 14, 13, 17)],
        [(12, 11, 9, 17), (3, 6, 4, 21), (0, 1, 2, 22)],
        [(2, 6, 9, 16), (7, 9, 13, 13), (18, 6, 9, 5)],
        [(2, 5, 5, 13), (3, 6, 6, 15), (1, 2, 5, 18)],
        [(22, 22, 22, 20), (24, 22, 23, 23), (22, 22, 24, 24)],
    ],
    "noise": [
        [(20, 19, 13, 11), (21, 19, 13, 10), (24, 20, 14, 9)],
        [(24, 15, 12, 13), (24, 15, 11, 12), (24, 16, 15, 11)],
        [(5, 1, 3, 12), (3, 0, 2, 12), (3, 1, 3, 14)],
        [(18, 19, 12, 9), (16, 19, 11, 9), (16, 19, 10, 9)],
        [(14, 22, 15, 16), (15, 24, 15, 14), (15, 22, 14, 16)],
        [(24, 24, 21, 18), (24, 24, 20, 16), (24, 24, 22, 17)],
    ],
}
# Table 3.5: the percentage of random partitions that score better, in each condition.
PRINTED_RANDOM_WINS = [
    [(0.21, 0.39, 0.45, 0.49, 0.66), (0.21, 0.41, 0.47, 0.49, 0.66), (0.21, 0.41, 0.44, 0.49, 0.66)],
    [(8.23, 6.78, 5.77, 10.92, 0.61), (7.32, 6.28, 4.91, 11.13, 0.66), (8.91, 6.32, 6.48, 9.82, 0.64)],
    [(8.58, 13.17, 11.20, 9.17, 4.58), (6.42, 5.25, 2.66, 7.61, 4.27), (7.95, 0.59, 3.21, 7.72, 5.41)],
    [(0.36, 1.21, 1.80, 3.12, 4.10), (0.35, 2.65, 4.69, 3.37, 4.16), (0.19, 5.41, 8.85, 3.30, 4.31)],
    [(0.15, 0.23, 0.22, 0.25, 0.24), (0.15, 0.23, 0.22, 0.25, 0.24), (0.15, 0.23, 0.22, 0.25, 0.24)],
]


def draw_design(draw: int, quick: bool) -> Iterator[tuple[str, int, np.ndarray, pd.Series]]:
    """The condition, true K, features and classes of each data set in Table 3.1; if quick, of those with 6 features."""
    rng = np.random.default_rng(draw)
    for condition, (feature_counts, options) in CONDITIONS.items():
        for n_features, true_k, share in product([6] if quick else feature_counts, CLUSTER_COUNTS, FIRST_SHARES):
            data = datasets.make_milligan(
                n_features=n_features, n_classes=true_k, first_share=share, random_state=rng, **options
            )
            classes = data.pop("class")
            yield condition, true_k, data.to_numpy(), classes
            if "n_noise" in options:
                yield HALF_NOISE, true_k, data.to_numpy() * np.where(data.columns.str.match("noise"), 0.5, 1), classes


def score_algorithms(X: np.ndarray, classes: pd.Series, seed: int) -> np.ndarray:
    """Signed scores, as indices × algorithms × cluster counts. The adjusted Rand index leaves the outliers out."""
    scores = np.empty((len(INDICES), len(ALGORITHMS), len(CLUSTER_COUNTS)))
    tree, has_class = ward(X), classes.notna().to_numpy()
    for column, k in enumerate(CLUSTER_COUNTS):
        partitions = (
            KMeans(k, n_init=10, random_state=seed).fit_predict(X),
            fcluster(tree, k, "maxclust"),
            GaussianMixture(k, covariance_type="diag", n_init=3, random_state=seed).fit_predict(X),
        )
        for row, labels in enumerate(partitions):
            scores[:-1, row, column] = SIGNS * metrics.internal_indices(X, labels, n_jobs=1)[INTERNAL].to_numpy()
            scores[-1, row, column] = metrics.external_indices(classes[has_class], labels[has_class])["adjusted_rand"]
    return scores


@lru_cache(len(CLUSTER_COUNTS))
def draw_memberships(n_rows: int, k: int, n_partitions: int) -> np.ndarray:
    """Random partitions with no empty cluster, as 0 and 1 in an array of partitions × clusters × rows."""
    rng = np.random.default_rng([n_rows, k])
    labels = rng.integers(k, size=(n_partitions, n_rows))
    labels[:, :k] = np.arange(k)
    return (rng.permuted(labels, axis=1)[:, None] == np.arange(k)[:, None]).astype(np.float32)


class BatchScorer:
    """The five indices for many partitions of one table without tied distances, which are sorted only once.

    Matrix products give every sum over a cluster. The sum of the within-cluster ranks gives Gamma, as it does
    the Mann-Whitney statistic.
    """

    def __init__(self, X: np.ndarray) -> None:
        distances = pdist(X)
        self.X = (X - X.mean(axis=0)).astype(np.float32)
        self.distances = squareform(distances).astype(np.float32)
        self.ranks = squareform(rankdata(distances)).astype(np.float32)
        self.least_sums = np.append(0, np.cumsum(np.sort(distances)))

    def score(self, members: np.ndarray) -> np.ndarray:
        """Signed scores, as indices × partitions."""
        n_partitions, k, n_rows = members.shape
        n_pairs = len(self.least_sums) - 1
        sizes = members.sum(axis=2, keepdims=True)
        n_within = (sizes * (sizes - 1) // 2).sum(axis=(1, 2)).astype(int)

        def sum_by_cluster(values: np.ndarray) -> np.ndarray:
            return (members.reshape(-1, n_rows) @ values).reshape(n_partitions, k, -1)

        def of_own_cluster(values: np.ndarray) -> np.ndarray:
            return np.einsum("pkn,pkn->pn", values, members)

        sums = sum_by_cluster(self.distances)
        own_sum, n_others = of_own_cluster(sums), of_own_cluster(sizes - 1)
        own = own_sum / np.maximum(n_others, 1)
        nearest = (sums / sizes + members * self.distances.max()).min(axis=1)
        silhouette = ((nearest - own) / np.maximum(nearest, own) * (n_others > 0)).mean(axis=1)

        least, most = self.least_sums[n_within], self.least_sums[-1] - self.least_sums[n_pairs - n_within]
        c_index = (own_sum.sum(axis=1) / 2 - least) / (most - least)
        rank_sum = of_own_cluster(sum_by_cluster(self.ranks)).sum(axis=1, dtype=np.float64) / 2
        gamma = 1 - (2 * rank_sum - n_within * (n_within + 1)) / (n_within * (n_pairs - n_within))

        centers = sum_by_cluster(self.X) / sizes
        residuals = self.X - members.transpose(0, 2, 1) @ centers
        squares = np.einsum("pnf,pnf->pn", residuals, residuals)
        calinski = (sizes * centers**2).sum(axis=(1, 2)) / (k - 1) / (squares.sum(axis=1) / (n_rows - k))
        radii = members @ np.sqrt(squares)[:, :, None] / sizes
        steps = centers[:, :, None] - centers[:, None]
        gaps = np.sqrt(np.einsum("pklf,pklf->pkl", steps, steps)) + np.diag(np.full(k, np.inf))
        davies_bouldin = ((radii + radii.transpose(0, 2, 1)) / gaps).max(axis=2).mean(axis=1)
        return SIGNS[:, None] * np.array([silhouette, calinski, c_index, davies_bouldin, gamma])


def score_random_partitions(X: np.ndarray, n_partitions: int) -> np.ndarray:
    """Signed scores, as indices × cluster counts × partitions. The first for each count is checked against ssmbc."""
    scorer, scores = BatchScorer(X), []
    for k in CLUSTER_COUNTS:
        members = draw_memberships(len(X), k, n_partitions // len(CLUSTER_COUNTS))
        batches = np.array_split(members, -(-len(members) // PARTITIONS_PER_BATCH))
        scores.append(np.hstack([scorer.score(batch) for batch in batches]))
        expected = metrics.internal_indices(X, members[0].argmax(axis=0), n_jobs=1)[INTERNAL]
        np.testing.assert_allclose(SIGNS * scores[-1][:, 0], expected, rtol=1e-3, atol=1e-5)
    return np.stack(scores, axis=1)


def beside(ours: np.ndarray, printed: np.ndarray, style: str = ".0f") -> list[str]:
    return [f"{our:{style}} ({their:{style}})" for our, their in zip(ours, printed, strict=True)]


def printed_percent(group: str) -> np.ndarray:
    """Right choices in the thesis, as indices × algorithms × true K. Those on clear data follow by subtraction."""
    counts = {name: np.array(table) for name, table in PRINTED_CHOICES.items()}
    counts["clear"] = counts["all"] - counts["outliers"] - counts["noise"]
    n_sets = sum(len(CONDITIONS[condition][0]) for condition in GROUPS[group]) * len(FIRST_SHARES)
    return 100 * counts[group] / n_sets


def report_choices(design: pd.DataFrame, scores: np.ndarray) -> None:
    """Tables 3.2 to 3.4 and their means, from scores as data sets × indices × algorithms × cluster counts."""
    true_k = design["true_k"].to_numpy()
    miss = np.take(CLUSTER_COUNTS, scores.argmax(axis=3)) - true_k[:, None, None]
    right = 100.0 * (miss == 0)
    in_group = {group: design["condition"].isin(conditions).to_numpy() for group, conditions in GROUPS.items()}
    in_group[HALF_NOISE] = (design["condition"] == HALF_NOISE).to_numpy()

    for number, group in (("3.2", "all"), ("3.3", "outliers"), ("3.4", "noise")):
        ours = np.stack([right[in_group[group] & (true_k == k)].mean(axis=0) for k in CLUSTER_COUNTS], axis=2)
        ours, printed = (np.dstack([table, table.mean(axis=2)]) for table in (ours, printed_percent(group)))
        print_table(
            f"Table {number} ({group}): % of right choices of K, with the thesis's in parentheses",
            ["Index", "Algorithm", *(f"K = {k}" for k in CLUSTER_COUNTS), "Any K"],
            [
                [index, algorithm, *beside(ours[i, j], printed[i, j])]
                for (i, index), (j, algorithm) in product(enumerate(INDICES), enumerate(ALGORITHMS))
            ],
        )

    ours = np.column_stack([right[rows].mean(axis=(0, 2)) for rows in in_group.values()])
    printed = np.column_stack([printed_percent(group).mean(axis=(1, 2)) for group in (*GROUPS, "noise")])
    errors = np.column_stack([pd.DataFrame(right[rows].mean(axis=2)).sem() for rows in in_group.values()])
    print_table(
        "% of right choices over the three algorithms ± its standard error, with the thesis's in parentheses",
        ["Index", *in_group],
        [
            [index, *map("{:.0f} ± {:.1f} ({:.0f})".format, ours[i], errors[i], printed[i])]
            for i, index in enumerate(INDICES)
        ],
    )

    at_true_k = scores[np.arange(len(scores)), :, :, true_k - CLUSTER_COUNTS[0]]
    shares = {name: (miss == 0)[design["condition"] == name] for name in CONDITIONS}
    faults = {"Too few": miss < 0, "Too many": miss > 0, "Lost a tie": (miss != 0) & (at_true_k == scores.max(axis=3))}
    shares |= {name: hits[in_group["all"]] for name, hits in faults.items()}
    print_table(
        "% of right choices by condition, and % of all choices that went wrong in each way",
        ["Index", *shares],
        [[index, *(f"{100 * hits[:, i].mean():.0f}" for hits in shares.values())] for i, index in enumerate(INDICES)],
    )


def report_random(conditions: np.ndarray, wins: np.ndarray, favorites: np.ndarray) -> None:
    """Table 3.5, from wins as data sets × indices × algorithms, and the K of each index's best random partition."""
    ours = 100 * np.stack([wins[conditions == condition].mean(axis=0) for condition in CONDITIONS], axis=2)
    print_table(
        "Table 3.5: % of random partitions that beat the algorithm's at the same K, with the thesis's in parentheses",
        ["Index", "Algorithm", *CONDITIONS],
        [
            [index, algorithm, *beside(ours[i, j], np.array(PRINTED_RANDOM_WINS[i][j]), ".3g")]
            for (i, index), (j, algorithm) in product(enumerate(INTERNAL), enumerate(ALGORITHMS))
        ],
    )
    print_table(
        "% of data sets whose best random partition has K clusters",
        ["Index", *(f"K = {k}" for k in CLUSTER_COUNTS)],
        [
            [index, *(f"{100 * np.mean(favorites[:, i] == k):.0f}" for k in CLUSTER_COUNTS)]
            for i, index in enumerate(INTERNAL)
        ],
    )


def run(quick: bool) -> None:
    """Print the tables. The full study draws the design three times, and scores random partitions on the first."""
    n_draws, n_random = (1, 1_000) if quick else (3, 50_000)
    design, scores, random_conditions, wins, favorites = [], [], [], [], []
    with threadpool_limits(1):
        for draw in range(n_draws):
            for condition, true_k, X, classes in draw_design(draw, quick):
                design.append({"condition": condition, "true_k": true_k})
                scores.append(score_algorithms(X, classes, seed=len(design)))
                if draw == 0 and condition != HALF_NOISE:
                    random_conditions.append(condition)
                    random = score_random_partitions(X, n_random)
                    wins.append((random[:, None] > scores[-1][:-1, :, :, None]).mean(axis=(2, 3)))
                    favorites.append(np.take(CLUSTER_COUNTS, random.max(axis=2).argmax(axis=1)))
    print(
        f"\n## Chapter 3: {n_draws} × {len(wins)} data sets, and {n_random:,} random partitions of each of {len(wins)}"
    )
    report_choices(pd.DataFrame(design), np.array(scores))
    report_random(np.array(random_conditions), np.array(wins), np.array(favorites))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="60 data sets, and 1,000 random partitions of each")
    run(parser.parse_args().quick)

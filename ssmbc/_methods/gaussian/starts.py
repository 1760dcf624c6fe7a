"""Where EM starts: the cuts of two trees, which every model shares.

The first has clusters of any volume, on principal components that are halfway to equal variances (Scrucca and Raftery
2015), as mclust's start has. With many features it grows one cluster row by row, so the second is Ward's, on
standardized features.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from ssmbc._ext.gaussian._tree import agglomerate
from ssmbc._methods.gaussian.rows import CenteredRows
from ssmbc._numerics.gaussian_em.statistics import SufficientStatistics
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats, Ints

TREE_ROWS = 2000  # the tree takes time quadratic in its rows, so a longer table gives a sample
NOISE_SHARE = 0.1  # a noise component starts with this share of the rows, the most isolated
NEIGHBORS = 5  # a row's isolation is its distance to so many others


class Starts:
    """The trees over the rows or a sample of them, cut into up to ``most`` clusters."""

    def __init__(self, rows: CenteredRows, most: int, noise: bool, rng: np.random.Generator) -> None:
        self.rows = rows
        self.noise_share = NOISE_SHARE if noise else 0.0
        chosen = _sample(rows, max(TREE_ROWS, 2 * most), rng)
        standardized = rows.centered(chosen) / rows.sd
        left, singular, _ = np.linalg.svd(standardized - standardized.mean(axis=0), full_matrices=False)
        Z = np.ascontiguousarray(left * np.sqrt(singular))
        if noise and len(chosen) > max(NEIGHBORS, 2 * most):
            isolation = np.linalg.norm(Z - Z[nearest(Z, Z, NEIGHBORS + 1)[:, -1]], axis=1)
            is_kept = (isolation <= np.quantile(isolation, 1 - NOISE_SHARE)) | (rows.labels[chosen] >= 0)
            chosen, Z = chosen[is_kept], Z[is_kept]
        self.chosen = chosen
        self.Z = Z
        self.X = rows.centered(chosen)
        self.labels = rows.labels[chosen]
        self.weight = rows.weight[chosen] * (rows.n * (1 - self.noise_share) / rows.weight[chosen].sum())
        self.cuts = _cut_tree(Z, float(np.mean(Z**2)), most) if rows.n_unlabeled else {}
        self.ward_cuts = _cut_tree(Z * np.sqrt(singular), 0.0, most) if rows.n_unlabeled else {}

    def order(self) -> Ints:
        """Return all rows, with those of a label or of a branch together."""
        if len(self.chosen) < len(self.rows.X):
            return np.argsort(self.rows.labels, kind="stable")
        return self.chosen[np.lexsort([*self.cuts.values(), self.labels])]

    def with_components(self, count: int, is_whole: bool, ward: bool = False) -> list[SufficientStatistics]:
        """Return the starts with so many components, whose scatters are whole or else diagonal."""
        starts = []
        for parts in self._partitions(count, self.ward_cuts if ward else self.cuts):
            start = SufficientStatistics.of_partition(self.X, parts, count, self.weight, is_diagonal=not is_whole)
            start.counts[-1] = self.noise_share * self.rows.n
            starts.append(start)
        return starts

    def _partitions(self, count: int, cuts: dict[int, Ints]) -> list[Ints]:
        """Return ways to give each row a component. The known classes come first, each with all of its labeled rows.

        An unlabeled row in a known class's cluster joins either that class, or the one with the nearest center."""
        labels, n_known = self.labels, self.rows.n_known
        if not self.rows.n_unlabeled:
            return [labels]
        if not n_known:
            return [cuts[count]]
        by_cluster = _match(cuts[count], count, labels, n_known)
        centers = np.array([self.Z[labels == k].mean(axis=0) for k in range(n_known)])
        by_center = np.where(by_cluster < n_known, nearest(self.Z, centers, 1)[:, 0], by_cluster)
        return [np.where(labels >= 0, labels, guess) for guess in (by_cluster, by_center)]


def _sample(rows: CenteredRows, size: int, rng: np.random.Generator) -> Ints:
    """Return about ``size`` rows with some of every label, sorted by value so that the table's order decides no tie."""
    order = rng.permutation(len(rows.X)) if len(rows.X) > size else np.arange(len(rows.X))
    chosen = order[stratified_sample(rows.labels[order] + 1, size, rows.d + 2)]
    return chosen[np.argsort(np.square(rows.centered(chosen) / rows.sd).sum(axis=1), kind="stable")]


def _cut_tree(Z: Floats, ridge: float, most: int) -> dict[int, Ints]:
    """Return each row's cluster, for each number of clusters from ``most`` down to 1."""
    merges = agglomerate(Z, ridge, use_simd())
    n_early = max(len(Z) - most, 0)
    root = np.arange(len(Z))
    root[merges[:n_early, 1]] = merges[:n_early, 0]
    for _ in range(len(Z).bit_length()):  # each round halves every row's way to its root
        root = root[root]
    roots, cut = np.unique(root, return_inverse=True)
    cuts = {len(roots): cut}
    first_rows = roots.tolist()
    for kept, gone in merges[n_early:].tolist():
        a, b = first_rows.index(kept), first_rows.index(gone)
        first_rows.remove(gone)
        cut = np.where(cut == b, a, cut - (cut > b))
        cuts[len(first_rows)] = cut
    return cuts


def _match(cut: Ints, n_clusters: int, labels: Ints, n_known: int) -> Ints:
    """Return the clusters renumbered: first the one that best stands for each known class, then the others."""
    both = np.bincount((labels * n_clusters + cut)[labels >= 0], minlength=n_known * n_clusters)
    matched = linear_sum_assignment(both.reshape(n_known, n_clusters), maximize=True)[1]
    return np.argsort([*matched, *np.setdiff1d(np.arange(n_clusters), matched)])[cut]

"""CLWC's rows of Tables 5.6 and 5.8 of the thesis, beside the printed figures. Pass --quick for fewer runs."""

import sys
from itertools import product

import numpy as np
from _thesis_data import available, draw_labels, load, mean_and_sd, print_table, split
from sklearn.metrics import adjusted_rand_score

from ssmbc import CLWC
from ssmbc.datasets import make_subspace_clusters

FRACTIONS = (0.2, 0.4)
# The printed mean and sd of the ARI at the true K, then pooled over K - 1, K and K + 1; by fraction, then by H.
PRINTED = {
    "synthetic": (
        [(0.82, 0.18), (0.71, 0.30), (0.74, 0.24), (0.86, 0.15), (0.77, 0.25), (0.59, 0.41)],
        [(0.75, 0.25), (0.71, 0.27), (0.68, 0.28), (0.77, 0.25), (0.70, 0.28), (0.53, 0.40)],
    ),
    "diabetes25": (
        [(0.21, 0.03), (0.05, 0.02), (0.41, 0.01), (0.32, 0.10)],
        [(0.12, 0.09), (0.07, 0.08), (0.24, 0.18), (0.22, 0.17)],
    ),
    "iris25": (
        [(0.89, 0.14), (0.85, 0.21), (0.90, 0.17), (0.84, 0.22)],
        [(0.72, 0.24), (0.74, 0.19), (0.64, 0.35), (0.72, 0.23)],
    ),
    "shape25": (
        [(0.64, 0.14), (0.69, 0.09), (0.70, 0.10), (0.62, 0.25)],
        [(0.63, 0.15), (0.67, 0.12), (0.68, 0.14), (0.66, 0.22)],
    ),
}
HEADER = ["Data", "Labels", "H", "True K", "Printed", "K − 1 to K + 1", "Printed", "One start", "Unlabeled rows"]


def score(name: str, fraction: float, n_hidden: int, seed: int) -> list[float]:
    """One draw's ARI at K - 1, K and K + 1; at K from a single start; and at K on the unlabeled rows alone."""
    rng = np.random.default_rng(seed)
    if name == "synthetic":
        X, truth = split(make_subspace_clusters(125, 25, 5, 10, n_noise=5, random_state=rng))
    else:
        X, truth = load(name, rng)
    y, n_classes = draw_labels(truth, fraction, n_hidden, rng), int(truth.max()) + 1
    found = [CLWC(n_classes + extra, n_jobs=1, random_state=seed).fit_predict(X, y) for extra in (-1, 0, 1)]
    found.append(CLWC(n_classes, n_init=1, n_jobs=1, random_state=seed).fit_predict(X, y))
    on_unlabeled = adjusted_rand_score(truth[y < 0], found[1][y < 0])
    return [*(adjusted_rand_score(truth, labels) for labels in found), on_unlabeled]


def compare(name: str, hidden_counts: tuple[int, ...], n_runs: int) -> list[list[object]]:
    """The table's rows for one data set. A star marks a mean more than one printed sd below the printed mean."""
    rows = []
    for (fraction, n_hidden), *printed in zip(product(FRACTIONS, hidden_counts), *PRINTED[name], strict=True):
        scores = np.array([score(name, fraction, n_hidden, seed) for seed in range(n_runs)])
        row: list[object] = [name, f"{fraction:.0%}", n_hidden]
        for ours, (mean, sd) in zip([scores[:, 1], scores[:, :3].ravel()], printed, strict=True):
            row += [mean_and_sd(ours) + (" *" if ours.mean() < mean - sd else ""), f"{mean:.2f} ± {sd:.2f}"]
        rows.append([*row, f"{scores[:, 3].mean():.2f}", f"{scores[:, 4].mean():.2f}"])
    return rows


def run(quick: bool) -> None:
    """Print both tables."""
    n_runs = 5 if quick else 50
    print_table(
        f"Table 5.6: CLWC's ARI on synthetic data, {n_runs} runs", HEADER, compare("synthetic", (1, 2, 3), n_runs)
    )
    rows = [row for name in available(["diabetes25", "iris25", "shape25"]) for row in compare(name, (0, 1), n_runs)]
    print_table(f"Table 5.8: CLWC's ARI on real data, {n_runs} runs", HEADER, rows)


if __name__ == "__main__":
    run("--quick" in sys.argv)

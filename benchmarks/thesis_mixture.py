"""3SMBC's rows of Tables 5.2 to 5.8 of the thesis, with the default model beside them. Pass --quick for fewer runs."""

import sys
import warnings
from itertools import product
from typing import NamedTuple

import numpy as np
from _thesis_data import available, draw_labels, load, mean_and_sd, print_table, split
from sklearn.metrics import adjusted_rand_score, f1_score

from ssmbc import SubspaceMixture
from ssmbc.datasets import make_subspace_clusters
from ssmbc.exceptions import ConvergenceWarning


class Scenario(NamedTuple):
    """A cell of a table. ``hidden`` is a number of random classes, or a list of classes."""

    name: str
    printed: float
    shape: tuple  # rows, features, classes, relevant features per class
    options: dict
    fraction: float = 0.4
    hidden: int | list[int] = 1


def scenarios() -> dict[str, list[Scenario]]:
    """Each table's cells."""
    noises = product((0.2, 0.4), ((25, 5), (50, 30)), ("uniform", "normal"))
    sizes = product((100, 500, 1000), (10, 50, 100))
    return {
        "5.2": [
            Scenario(f"{noise} noise, F = {F}, {p:.0%}", ari, (400, F, 4, 10), {"n_noise": idle, "noise": noise}, p)
            for (p, (F, idle), noise), ari in zip(noises, (0.90, 0.93, 0.99, 0.99, 0.94, 0.92, 0.97, 1.0), strict=True)
        ],
        "5.3": [
            Scenario(f"N = {N}, F = {F}", ari, (N, F, 4, round(0.4 * F)), {"n_noise": round(0.3 * F)})
            for (N, F), ari in zip(sizes, (1.0, 0.96, 0.94, 0.94, 0.95, 0.95, 0.93, 0.94, 0.94), strict=True)
        ],
        "5.4": [
            Scenario(f"class {c + 1} hidden", ari, (120, 30, 3, (3, 12, 25)), {"n_noise": 2}, hidden=[c])
            for c, ari in enumerate((0.98, 0.97, 0.96))
        ],
        "5.5": [Scenario(f"F = {F}", ari, (60, F, 3, 2), {}) for F, ari in ((20, 1.0), (200, 0.40), (2000, 0.25))],
        "5.6": [
            Scenario(f"H = {H}, {p:.0%}", ari, (125, 25, 5, 10), {"n_noise": 5}, p, H)
            for (p, H), ari in zip(product((0.2, 0.4), (1, 2, 3)), (0.93, 0.92, 0.90, 0.96, 0.95, 0.91), strict=True)
        ],
    }


PRINTED_NEW_CLASSES = (3.00, 4.33, 2.66, 1.66, 3.22, 3.33)  # Table 5.7, for the cells of Table 5.6
PRINTED_REAL = {
    "diabetes25": (0.19, 0.14, 0.34, 0.36),
    "iris25": (0.84, 0.83, 0.91, 0.89),
    "shape25": (0.52, 0.61, 0.75, 0.72),
}


def fit_both(X: np.ndarray, y: np.ndarray) -> list[SubspaceMixture]:
    """The model and search as published, and the defaults."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return [SubspaceMixture(name, search=name, n_jobs=1).fit(X, y) for name in ("thesis", "auto")]


def relevance_f1(model: SubspaceMixture, truth: np.ndarray, relevant: np.ndarray) -> float:
    """F1 of relevance >= 0.8, over the features that at least two classes leave as noise."""
    found = [np.searchsorted(model.classes_, np.bincount(model.labels_[truth == c]).argmax()) for c in np.unique(truth)]
    judged = (~relevant).sum(axis=0) >= 2
    return f1_score(relevant[:, judged].ravel(), model.profile_.relevance[found][:, judged].ravel() >= 0.8)


def score(scenario: Scenario, seed: int) -> list[float]:
    """One draw: the thesis model's ARI and new classes, and the default's ARI, exactness and F1."""
    rng = np.random.default_rng(seed)
    data, relevant = make_subspace_clusters(
        *scenario.shape, **scenario.options, return_relevance=True, random_state=rng
    )
    X, truth = split(data)
    y = draw_labels(truth, scenario.fraction, scenario.hidden, rng)
    thesis, default = fit_both(X, y)
    return [
        adjusted_rand_score(truth, thesis.labels_),
        len(thesis.classes_) - thesis.n_known_classes_,
        adjusted_rand_score(truth, default.labels_),
        len(default.classes_) == scenario.shape[2],
        relevance_f1(default, truth, relevant.to_numpy()),
    ]


def score_real(name: str, fraction: float, n_hidden: int, seed: int) -> list[float]:
    """One draw's ARI under the thesis model and the default."""
    rng = np.random.default_rng(seed)
    X, truth = load(name, rng)
    return [adjusted_rand_score(truth, fit.labels_) for fit in fit_both(X, draw_labels(truth, fraction, n_hidden, rng))]


def run(quick: bool) -> None:
    """Print the tables."""
    n_runs = 2 if quick else 10
    header = ["Scenario", "Printed", "Thesis model", "Default", "Default: exact K", "Default: relevance F1"]
    for table, cells in scenarios().items():
        scores = [np.array([score(cell, seed) for seed in range(n_runs)]).T for cell in cells]
        rows = [
            [cell.name, f"{cell.printed:.2f}", *map(mean_and_sd, s[[0, 2]]), f"{s[3].mean():.0%}", f"{s[4].mean():.2f}"]
            for cell, s in zip(cells, scores, strict=True)
        ]
        print_table(f"Table {table}: ARI on synthetic data, {n_runs} runs", header, rows)
    rows = [
        [cell.name, f"{printed:.2f}", mean_and_sd(s[1])]
        for cell, printed, s in zip(cells, PRINTED_NEW_CLASSES, scores, strict=True)
    ]
    print_table("Table 5.7: new classes in the runs of Table 5.6", header[:3], rows)
    rows = []
    for name in available(PRINTED_REAL):
        for (fraction, n_hidden), printed in zip(product((0.2, 0.4), (0, 1)), PRINTED_REAL[name], strict=True):
            real = np.array([score_real(name, fraction, n_hidden, seed) for seed in range(n_runs)]).T
            rows.append([f"{name}, H = {n_hidden}, {fraction:.0%}", f"{printed:.2f}", *map(mean_and_sd, real)])
    print_table(f"Table 5.8: ARI on real data, {n_runs} runs", header[:4], rows)


if __name__ == "__main__":
    run("--quick" in sys.argv)

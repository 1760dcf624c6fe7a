"""The mixture's sweeps and whole fits, each beside its peer. Run it on a quiet machine; it needs about 3 GB."""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from _mclust import has_mclust, mclust_ssc
from _thesis_data import split
from _timing import best_time, report
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import ssmbc
from ssmbc.datasets import make_subspace_clusters

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from twins import thesis_sweep


def table(n_rows: int, n_features: int, n_classes: int, n_hidden: int) -> tuple[pd.DataFrame, pd.Series]:
    """Classes with 10 relevant features each and 20% labels, and the truth."""
    data = make_subspace_clusters(n_rows, n_features, n_classes, 10, random_state=0)
    truth = data["class"]
    data["class"] = ssmbc.hide_labels(truth, 0.2, [f"c{c + 1}" for c in range(n_hidden)], random_state=0)
    return data, truth


def times_per_sweep(X: np.ndarray, y: np.ndarray, *entrants: tuple[Callable, int]) -> np.ndarray:
    """For each maker of an estimator and number of iterations: what they add to a fit, per iteration.

    The entrants take turns, so that a slow spell of the machine does not fall on one of them."""
    rounds = [
        [[best_time(partial(make(n).fit, X, y), 1) for n in (2, 2 + more)] for make, more in entrants] for _ in range(7)
    ]
    short, long = np.min(rounds, axis=0).T
    return (long - short) / [more for _, more in entrants]


def sweeps() -> None:
    """One EM iteration at N = 100,000, F = 50 and K = 8; the thesis model's at N = 20,000."""
    X, y = split(table(100_000, 50, 8, 0)[0])

    def ours(model: str, n_jobs: int):
        return lambda n: ssmbc.SubspaceMixture(model, n_classes=8, max_iter=n, tol=0, n_jobs=n_jobs, random_state=0)

    def peer(n: int) -> GaussianMixture:
        return GaussianMixture(8, covariance_type="diag", max_iter=n, tol=0, init_params="random_from_data")

    one, two, theirs = times_per_sweep(X, y, (ours("diagonal", 1), 200), (ours("diagonal", 2), 200), (peer, 20))
    report("Diagonal sweep; GaussianMixture", one, theirs, "≥ 10×")
    report("Diagonal sweep, two threads; one thread", two, one, "≥ 1.6×")
    X, y = X[:20_000], y[:20_000]
    allowed = (y[:, None] < 0) | (y[:, None] == np.arange(8))
    mean = np.array([[X[y == c].mean(axis=0) for c in range(8)], [X.mean(axis=0)] * 8])
    var = np.array([[X[y == c].var(axis=0) for c in range(8)], [X.var(axis=0)] * 8])
    twin = best_time(lambda: thesis_sweep(X, allowed, np.full(8, 1 / 8), np.full((8, 50), 0.5), mean, var), 7)
    report("Thesis sweep; its NumPy twin", times_per_sweep(X, y, (ours("thesis", 1), 40))[0], twin, "≥ 10×")


def time_fit(data: pd.DataFrame, truth: pd.Series, repeats: int, **options: object) -> float:
    """The time of a whole ``ssmbc.fit``, which must be right to count."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = ssmbc.fit("class ~ .", data, random_state=0, progress=False, **options)
        times.append(time.perf_counter() - start)
    assert adjusted_rand_score(truth, result.classification) > 0.99
    return min(times)


def small_fit() -> None:
    """N = 1,000, F = 100, 5 classes, 2 hidden."""
    if has_mclust():
        data, truth = table(1000, 100, 5, 2)
        peer = min(mclust_ssc(*split(data), 5, ["VVI"])[0] for _ in range(3))
        for model, target in (("diagonal", "≥ 10×"), ("auto", "≥ 3×")):
            ours = time_fit(data, truth, 5, model=model, n_jobs=1)
            report(f'Fit, N = 1,000, "{model}"; MclustSSC for G = 3 to 8', ours, peer, target)


def large_fits() -> None:
    """F = 50, 8 classes, 2 hidden."""
    data, truth = table(100_000, 50, 8, 2)
    X, ours = split(data)[0], time_fit(data, truth, 3, n_jobs=1)
    peer = best_time(
        lambda: [GaussianMixture(K, covariance_type="diag", random_state=0).fit(X) for K in range(6, 11)], 2
    )
    report("Fit, N = 100,000; GaussianMixture for K = 6 to 10", ours, peer, "≥ 2×")
    data, truth = table(1_000_000, 50, 8, 2)
    longer = time_fit(data, truth, 2, n_jobs=1)
    tracemalloc.start()
    ssmbc.fit("class ~ .", data, random_state=0, progress=False)
    peak = tracemalloc.get_traced_memory()[1] / (1_000_000 * 50 * 8)
    print(f"\nN = 1,000,000: {longer:.3g} s, {longer / ours:.3g}× the time at 100,000 (target ≤ 12×).")
    print(f"Its peak of added memory is {peak:.3g}× the data (target ≤ 3×).")


if __name__ == "__main__":
    print("| Work; peer | ssmbc | Peer | Ratio | Target |\n|---|---|---|---|---|")
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The fit stopped|Best performing initialization")
        for part in (sweeps, small_fit, large_fits):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()

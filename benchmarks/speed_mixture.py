"""The speed targets, each beside its peer in the same run. Run it on a quiet machine; docs/speed.md has the method."""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from _mclust import has_mclust, mclust_ssc
from _suite import draw_task, log_normalize, read_table, suite_names, with_labels
from _timing import best_time, longest_wait, peak_memory, report
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from speed_metrics import time_wide_silhouette
from threadpoolctl import threadpool_limits

import ssmbc
from ssmbc.datasets import make_subspace_clusters

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from twins import thesis_sweep

Task = tuple[pd.DataFrame, np.ndarray, np.ndarray]  # features, label codes with -1 for none, and the true codes


def subspace_task(n_rows: int, n_features: int, n_classes: int, n_hidden: int = 1) -> Task:
    """Classes with 10 relevant features each. A fifth of each is labeled, but for the first ``n_hidden``."""
    X = make_subspace_clusters(n_rows, n_features, n_classes, 10, random_state=0)
    truth = pd.factorize(X.pop("class"), sort=True)[0]
    return X, np.maximum(draw_task(truth, "known") - n_hidden, -1), truth


def correlated_task() -> Task:
    """5,000 x 60: five classes that share six factors, with a fifth of the values missing."""
    rng, truth = np.random.default_rng(0), np.arange(5000) % 5
    X = rng.normal(size=(5000, 6)) @ rng.normal(size=(6, 60)) + rng.normal(size=(5000, 60))
    X += 1.5 * rng.normal(size=(5, 60))[truth]
    X[rng.random(X.shape) < 0.2] = np.nan
    return pd.DataFrame(X).add_prefix("x"), draw_task(truth, "hidden"), truth


def categories_task() -> Task:
    """5,000 x 20 of five classes, and ten columns of 1,000 categories that tell nothing."""
    X, y, truth = subspace_task(5000, 20, 5)
    codes = pd.DataFrame(np.random.default_rng(0).integers(1000, size=(5000, 10))).add_prefix("code")
    return X.join(codes.astype("category")), y, truth


HARD_TABLES: dict[str, tuple[str, Callable[[], Task]]] = {
    "classes": ("8,000 × 30, 200 classes", partial(subspace_task, 8000, 30, 200)),
    "wide": ("500 × 20,000", partial(subspace_task, 500, 20_000, 5)),
    "gaps": ("5,000 × 60, correlated, 20% missing", correlated_task),
    "categories": ("5,000 × 30, with ten columns of 1,000 categories", categories_task),
}


def fit(data: pd.DataFrame, n_jobs: int = 1, **options: object) -> pd.Series:
    formula = " + ".join(["label ~ .", *data.select_dtypes("category")])  # so many categories must be asked for
    return ssmbc.fit(formula, data, random_state=0, progress=False, n_jobs=n_jobs, **options).classification


def time_fit(task: Task, repeats: int = 1, **options: object) -> tuple[float, float]:
    """The shortest time of a whole ``ssmbc.fit``, and its adjusted Rand index."""
    data, found = with_labels(*task[:2]), []
    return best_time(lambda: found.append(fit(data, **options)), repeats), adjusted_rand_score(task[2], found[0])


def time_trees(X: pd.DataFrame, y: np.ndarray) -> float:
    """300 extra trees, fitted to the labeled rows and predicting all. Coding levels and filling gaps are not timed."""
    coded = X.assign(**{name: pd.factorize(X[name])[0] for name in X.select_dtypes(exclude="number")})
    values = coded.fillna(coded.median()).to_numpy(float) if coded.isna().any(axis=None) else coded.to_numpy(float)
    trees = ExtraTreesClassifier(300, random_state=0)
    return best_time(lambda: trees.fit(values[y >= 0], y[y >= 0]).predict(values), 1)


def report_share(work: str, ours: float, peer: float, target: str) -> None:
    print(f"| {work}; 300 extra trees | {ours:.3g} s | {peer:.3g} s | {ours / peer:.2f} of their time | {target} |")


def suite(tasks: tuple[str, ...] = ("hidden",)) -> None:
    """Each real table. Without labels, the trees are timed on those of the task "hidden"."""
    times = {}
    for name in suite_names():
        X, truth = read_table(name)
        for task in tasks:
            y = draw_task(truth, task)
            peer = time_trees(log_normalize(X), y if y.max() >= 0 else draw_task(truth, "hidden"))
            times[f"{name}, {task}"] = time_fit((X, y, truth))[0], peer
    if not times:
        print("Skipping the real tables: there is no suite/ under SSMBC_DATA.")
        return
    mean = np.exp(np.log(list(times.values())).mean(axis=0))
    report_share(f"Geometric mean of {len(times)} real fits ({', '.join(tasks)})", *mean, "≤ 0.5" * (len(tasks) == 1))
    worst = max(times, key=lambda name: np.divide(*times[name]))
    report_share(f"The worst of them: {worst}", *times[worst], "≤ 5")


def hard_table(name: str) -> None:
    title, make = HARD_TABLES[name]
    ours, ari = time_fit(task := make())
    again, peak = partial(fit, with_labels(*task[:2])), []
    wait = longest_wait(lambda: peak.append(peak_memory(again)))
    work = f"{title} (ARI {ari:.3f}, {peak[0] / 1e9:.2f} GB, Ctrl-C within {wait:.2f} s)"
    report_share(work, ours, time_trees(*task[:2]), "≤ 3; 0.95, 0.5 GB, 1 s")


def mclust() -> None:
    if has_mclust():
        X, y, _ = task = subspace_task(1000, 100, 5, 2)
        peer = min(mclust_ssc(X.to_numpy(), y, 5, ["VVI"])[0] for _ in range(2))
        for model, target in (("auto", "≥ 25×"), ("diagonal", "≥ 40×")):
            ours, ari = time_fit(task, 5, model=model)
            report(f'1,000 × 100, "{model}" (ARI {ari:.3f}); MclustSSC for G = 3 to 8', ours, peer, target)


def long() -> None:
    task = subspace_task(100_000, 50, 8, 2)
    ours, ari = time_fit(task, 3)
    peers = [GaussianMixture(K, covariance_type="diag", random_state=0) for K in range(6, 11)]
    peer = best_time(lambda: [each.fit(task[0]) for each in peers], 2)
    report(f"100,000 × 50 (ARI {ari:.3f}); GaussianMixture for K = 6 to 10", ours, peer, "≥ 6×")


def times_per_sweep(X: np.ndarray, y: np.ndarray, *entrants: tuple[Callable, int]) -> np.ndarray:
    """For each maker of an estimator and number of iterations: what they add to a fit, per iteration.

    The entrants take turns, so that a slow spell of the machine does not fall on one of them."""
    rounds = [
        [[best_time(partial(make(n).fit, X, y), 1) for n in (2, 2 + more)] for make, more in entrants] for _ in range(3)
    ]
    short, longer = np.min(rounds, axis=0).T
    return (longer - short) / [more for _, more in entrants]


def sweep() -> None:
    frame, y, _ = subspace_task(100_000, 50, 8, 0)
    X = np.ascontiguousarray(frame)

    def ours(model: str) -> Callable:
        return lambda n: ssmbc.SubspaceMixture(model, n_classes=8, max_iter=n, tol=0, n_jobs=1, random_state=0)

    def peer(n: int) -> GaussianMixture:
        return GaussianMixture(8, covariance_type="diag", max_iter=n, tol=0, init_params="random_from_data")

    times = times_per_sweep(X, y, (ours("diagonal"), 200), (peer, 15))
    report("One sweep of 100,000 × 50; an iteration of GaussianMixture", *times, "≥ 15×")
    X, y = X[:20_000], y[:20_000]
    allowed = (y[:, None] < 0) | (y[:, None] == np.arange(8))
    mean = np.array([[X[y == c].mean(axis=0) for c in range(8)], [X.mean(axis=0)] * 8])
    var = np.array([[X[y == c].var(axis=0) for c in range(8)], [X.var(axis=0)] * 8])
    twin = best_time(lambda: thesis_sweep(X, allowed, np.full(8, 1 / 8), np.full((8, 50), 0.5), mean, var))
    report('One "thesis" sweep of 20,000 × 50; NumPy', times_per_sweep(X, y, (ours("thesis"), 40))[0], twin, "≥ 10×")


def threads() -> None:
    for name in sorted({"dry_bean", "flow_hipc_tcells"} & set(suite_names())):
        X, truth = read_table(name, 5000)
        task = X, draw_task(truth, "hidden"), truth
        one, two = np.min([[time_fit(task, n_jobs=n_jobs)[0] for n_jobs in (1, 2)] for _ in range(3)], axis=0)
        report(f"5,000 rows of {name} on two threads; on one", two, one, "≥ 1.6×")


ROWS: dict[str, Callable[[], None]] = {
    "suite": suite,
    "tasks": partial(suite, ("known", "query", "blind")),
    **{name: partial(hard_table, name) for name in HARD_TABLES},
    **{row.__name__: row for row in (mclust, long, sweep, threads)},
    "silhouette": partial(time_wide_silhouette, 1),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default all")
    rows, start = [ROWS[name] for name in parser.parse_args().rows or ROWS], time.perf_counter()
    print("| Work; peer | ssmbc | Peer | Ratio | Target |\n|---|---|---|---|---|")
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The fit stopped|Best performing initialization|The number of unique classes")
        time_fit(subspace_task(200, 10, 3))  # the first fit imports what it needs
        for row in rows:
            row()
    print(f"\nThat took {time.perf_counter() - start:.0f} s.")

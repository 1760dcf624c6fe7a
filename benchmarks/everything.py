"""The CPU time of each public call on one thread: on wine, on ten times its rows, and on ten times its columns."""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _suite import draw_task, with_labels
from _timing import best_time
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

import ssmbc
from ssmbc import metrics, neurons
from ssmbc._methods.common.results import PLOTS
from ssmbc.selection import FeatureSelector

FORMULA = "label ~ ."
QUIET = {"random_state": 0, "n_jobs": 1, "progress": False}
ESTIMATORS = {
    "3smbc": ssmbc.SubspaceMixture,
    "gaussian": ssmbc.ParsimoniousMixture,
    "kmf": ssmbc.KMF,
    "mpckm": ssmbc.MPCKMeans,
    "clwc": ssmbc.CLWC,
}


class Case:
    """Wine, grown by draws from a normal for each class, with a fifth of two classes labeled."""

    def __init__(self, row_factor: int, column_factor: int, folder: Path) -> None:
        wine, rng, self.folder = ssmbc.datasets.load_wine(), np.random.default_rng(0), folder
        codes = pd.factorize(wine.pop("cultivar"), sort=True)[0]
        self.truth = np.tile(codes, row_factor)
        values = np.empty((len(self.truth), column_factor, wine.shape[1]))
        for code, real in wine.groupby(codes):
            values[self.truth == code] = rng.multivariate_normal(
                real.mean(), real.cov(), (row_factor * len(real), column_factor)
            )
        values[: len(wine), 0] = wine
        self.X, self.y = values.reshape(len(values), -1), draw_task(self.truth, "hidden")
        self.features = pd.DataFrame(self.X).add_prefix("x")
        self.data, self.labeled = with_labels(self.features, self.y), with_labels(self.features, self.truth)
        self.gappy = self.features.mask(rng.random(self.X.shape) < 0.1)
        self.query = self.features + 0.3 * self.X.std(axis=0) * (1 + rng.normal(size=self.X.shape))

    def fit(self, method: str = "3smbc", **options: object) -> ssmbc.results.Results:
        return ssmbc.fit(FORMULA, self.data, method, random_state=0, n_jobs=1, **options)

    def estimate(self, method: str) -> object:
        return ESTIMATORS[method](random_state=0, n_jobs=1).fit(self.X, self.y)

    @cached_property
    def saved(self) -> Path:
        self.fit().save(path := self.folder / f"{'x'.join(map(str, self.X.shape))}.ssmbc")
        return path


Call = Callable[[Case], Callable[[], object]]  # what it does before it returns the work is not timed


def on_case(work: Callable[[Case], object]) -> Call:
    return lambda case: partial(work, case)


def on_results(work: Callable[[ssmbc.results.MixtureResults, Case], object]) -> Call:
    """Each call gets results of its own, so that none finds what another has cached."""
    return lambda case: partial(work, ssmbc.load(case.saved), case)


def draw(what: str, results: ssmbc.results.Results, _: Case) -> None:
    figure = results.plot(what).figure
    figure.canvas.draw()
    plt.close(figure)


def select(criterion: object, search: str, case: Case) -> object:
    return FeatureSelector(criterion, search, n_jobs=1, random_state=0).fit(case.X, case.truth)


CALLS: dict[str, Call] = {
    **{f"fit, {method}": on_case(partial(Case.fit, method=method)) for method in ESTIMATORS},
    **{f"fit, {model}": on_case(partial(Case.fit, model=model)) for model in ("diagonal", "thesis", "latent")},
    "fit, no labels": on_case(lambda case: ssmbc.fit("~ .", case.features, **QUIET)),
    **{f"estimator fit, {method}": on_case(partial(Case.estimate, method=method)) for method in ESTIMATORS},
    "estimator predict": lambda case: partial(case.estimate("3smbc").predict, case.X),
    "predict": on_results(lambda results, case: results.predict(case.features)),
    "annotate": on_results(lambda results, case: results.annotate(case.query)),
    "impute": on_results(lambda results, case: results.impute(case.gappy)),
    "simulate": on_results(lambda results, case: results.simulate(len(case.X))),
    "summary": on_results(lambda results, _: str(results.summary())),
    "contrast": on_results(lambda results, _: results.contrast(results.classes[0])),
    "markers": on_results(lambda results, _: results.markers()),
    "profiles": on_results(lambda results, _: results.profiles),
    "directions": on_results(lambda results, _: results.directions()),
    "held_out_accuracy": on_results(lambda results, _: results.held_out_accuracy),
    "suggest_labels": on_results(lambda results, _: results.suggest_labels()),
    "rename": on_results(lambda results, _: results.rename({results.classes[0]: "named"})),
    "rename, merging": on_results(lambda results, _: results.rename({results.classes[0]: results.classes[1]})),
    "split": on_results(lambda results, _: results.split(results.classes[0])),
    "update": on_results(lambda results, case: results.update(case.labeled["label"][::20][:9])),
    "fit, hierarchy": on_case(partial(Case.fit, hierarchy={"parent": ["c0", "c1"]})),
    "to_frame": on_results(lambda results, _: results.to_frame()),
    **{f"plot, {what}": on_results(partial(draw, what)) for what in (*PLOTS, "bic")},
    "report": on_results(lambda results, case: results.report(case.folder / "report.html")),
    "save": on_results(lambda results, case: results.save(case.folder / "again.ssmbc")),
    "load": lambda case: partial(ssmbc.load, case.saved),
    "bootstrap, 5 refits": on_results(lambda results, _: results.bootstrap(5, n_jobs=1, random_state=0)),
    "evaluate, 2 repeats": on_case(lambda case: ssmbc.evaluate(FORMULA, case.labeled, n_hidden=1, repeats=2, **QUIET)),
    "lrt, 19 draws": on_case(lambda case: ssmbc.lrt("~ .", case.features, "VVI", 3, 19, n_jobs=1, random_state=0)),
    "lrt, latent": on_case(lambda case: ssmbc.lrt("~ .", case.features, "latent", 3, 19, n_jobs=1, random_state=0)),
    "neurons.classify": on_case(lambda case: neurons.classify(FORMULA, case.labeled, **QUIET)),
    "neurons.discover": on_case(lambda case: neurons.discover(FORMULA, case.labeled, "c0", **QUIET)),
    "external_indices": on_case(lambda case: metrics.external_indices(case.truth, case.y)),
    "internal_indices": on_case(lambda case: metrics.internal_indices(case.X, case.truth, n_jobs=1)),
    "selector, cfs": on_case(partial(select, "cfs", "forward")),
    "selector, naive Bayes forward": on_case(partial(select, GaussianNB(), "forward")),
    "selector, naive Bayes backward": on_case(partial(select, GaussianNB(), "backward")),
    "selector, logistic genetic": on_case(partial(select, LogisticRegression(), "genetic")),
}


def cpu_time(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def time_imports() -> None:
    """Wall time in a new process, less that of one which imports nothing."""
    scripts = ("pass", "import ssmbc", "from ssmbc import fit")
    bare, *times = (best_time(partial(subprocess.run, [sys.executable, "-c", each], check=True)) for each in scripts)
    for script, seconds in zip(scripts[1:], times, strict=True):
        print(f"| `{script}` | {1000 * (seconds - bare):.0f} | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="*", help="the starts of the names to time, such as fit, plot or import")
    starts = tuple(parser.parse_args().calls or [""])
    print("| Call | 178 × 13, ms | Ten times the rows | Ten times the columns |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        small, *grown = (Case(*factors, Path(folder)) for factors in ((1, 1), (10, 1), (1, 10)))
        for name, call in CALLS.items():
            if name.startswith(starts):
                base = min(cpu_time(call(small)) for _ in range(2))  # the first call imports what it needs
                rows, columns = (cpu_time(call(case)) / base for case in grown)
                print(f"| {name} | {1000 * base:.1f} | {rows:.1f}× | {columns:.1f}× |", flush=True)
    if "import".startswith(starts):
        time_imports()


if __name__ == "__main__":
    main()

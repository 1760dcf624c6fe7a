"""Labeling in rounds, updates beside new fits, and labels at mixed depth, on the tables of $SSMBC_DATA/suite.

docs/curating.md defines the figures.
"""

import argparse
import time
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from _suite import read_table, suite_names, with_labels
from _tasks import TASKS, draw_labels, standardized
from _thesis_data import print_table
from accuracy import match
from joblib import Parallel, delayed
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import ssmbc
from ssmbc.results import Results

ROUNDS, LABELS_PER_CLASS = 5, 5
COARSE_SHARE, CLASSES_PER_PARENT = 0.3, 2.5
Figures = Iterator[dict[str, object]]


def fit(X: pd.DataFrame, y: np.ndarray, seed: int) -> Results:
    return ssmbc.fit("label ~ .", with_labels(X, y), random_state=seed, n_jobs=1)


def timed(work: Callable[..., Results], *arguments: object) -> tuple[Results, float]:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def loop(X: pd.DataFrame, truth: np.ndarray, seed: int) -> Figures:
    """From no labels to five for each class, or a third of the rows. Later draws see nine tenths of the rows."""
    rng = np.random.default_rng(seed)
    kept = np.flatnonzero(rng.random(len(truth)) < (0.9 if seed else 1))
    X, truth = X.iloc[kept].reset_index(drop=True), truth[kept]
    names, none = with_labels(X, truth)["label"], np.full(len(truth), -1)
    budget = min(LABELS_PER_CLASS * (truth.max() + 1), len(truth) // 3)
    blind = fit(X, none, seed)
    for way in ("Suggested rows, `fit`", "Suggested rows, `update`"):
        res, y = blind, none.copy()
        for count in np.diff(budget * np.arange(ROUNDS + 1) // ROUNDS).tolist():
            rows = res.suggest_labels(count).index
            y[rows] = truth[rows]
            res = res.update(names[rows]) if "update" in way else fit(X, y, seed)
        yield {"Labels": way, "Accuracy": (res.classification.astype(str) == names).mean()}
    res = fit(X, np.where(rng.permutation(len(truth)) < budget, truth, -1), seed)
    yield {"Labels": "Random rows", "Accuracy": (res.classification.astype(str) == names).mean()}


def update(X: pd.DataFrame, truth: np.ndarray, seed: int) -> Figures:
    """The task "asked", with either way of taking in the ten labels."""
    y, (sought,) = draw_labels(X, truth, TASKS["asked"], seed)
    first = fit(X, y, seed)
    rows = first.suggest_labels(TASKS["asked"].n_asked).index
    y[rows] = truth[rows]
    refit, refit_time = timed(fit, X, y, seed)
    updated, update_time = timed(first.update, with_labels(X, truth)["label"][rows])
    for call, res, seconds in ("`fit`", refit, refit_time), ("`update`", updated, update_time):
        new = [(res.classification == name).to_numpy() for name in res.new_classes]
        yield {
            "Call": call,
            "Found": match(
                [truth == sought], [(res.classification == f"c{sought}").to_numpy()] if sought in y else new
            ),
            "ARI": adjusted_rand_score(truth, res.classification.cat.codes),
            "Invented": float(any(np.isin(truth[rows], y).mean() > 0.5 for rows in new)),
            "Time": seconds / refit_time,
        }


def hierarchy(X: pd.DataFrame, truth: np.ndarray, seed: int) -> Figures:
    """The task "known", and a parent's label on some other rows. Ward's method joins the class means into parents."""
    if truth.max() < 3:
        return
    means = pd.DataFrame(standardized(X)).groupby(truth).mean()
    family = fcluster(linkage(means, "ward"), max(round(len(means) / CLASSES_PER_PARENT), 2), "maxclust")
    tree = {f"f{number}": [f"c{code}" for code in np.flatnonzero(family == number)] for number in set(family)}
    fine = with_labels(X, draw_labels(X, truth, TASKS["known"], seed)[0])
    is_coarse = fine["label"].isna() & (np.random.default_rng(seed).random(len(truth)) < COARSE_SHARE)
    mixed = fine.assign(label=fine["label"].mask(is_coarse, np.char.add("f", family[truth].astype(str))))
    ways = {"Left out": (fine, None), "As rival classes": (mixed, None), "With `hierarchy=`": (mixed, tree)}
    for way, (data, given) in ways.items():
        res = ssmbc.fit("label ~ .", data, hierarchy=given, random_state=seed, n_jobs=1)
        is_right = res.classification.astype(str) == with_labels(X, truth)["label"]
        yield {
            "The parents' labels": way,
            "Accuracy": is_right.mean(),
            "On unlabeled rows": is_right[mixed["label"].isna()].mean(),
            "Findings name the option": float("hierarchy=" in " ".join(res.findings)),
        }


STUDIES = {study.__name__: study for study in (loop, update, hierarchy)}


def run(study: str, table: str, draws: int) -> list[dict[str, object]]:
    X, truth = read_table(table)
    with threadpool_limits(1):
        return [figures for seed in range(draws) for figures in STUDIES[study](X, truth, seed)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=f"any of {', '.join(STUDIES)}")
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("--processes", type=int, default=2)
    args = parser.parse_args()
    for study in args.studies:
        by_table = Parallel(args.processes)(delayed(run)(study, table, args.draws) for table in suite_names())
        scores = pd.DataFrame([figures for records in by_table for figures in records])
        means = scores.groupby(scores.columns[0], sort=False).mean().map("{:.3f}".format).reset_index()
        print_table(study, means.columns, means.to_numpy())

"""Accuracy on the real tables of $SSMBC_DATA/suite, beside extra trees, a Leiden pipeline and mclust.

docs/benchmarks.md defines the tasks and the figures. With --csv, fits are added to that file and replace any that they
repeat, and the report covers the whole file. --methods with no name only prints the report.
"""

import argparse
import importlib.util
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from _mclust import has_mclust
from _peers import NEW, Answer, fit_leiden, fit_mclust, fit_ssmbc, fit_trees
from _suite import TASKS, read_table, suite_names
from _thesis_data import print_table
from joblib import Parallel, delayed
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

Method = Callable[[pd.DataFrame, np.ndarray, int], Answer]
TITLES = {"ssmbc": "ssmbc", "trees": "Extra trees", "leiden": "Leiden", "mclust": "mclust"}
FIT = ["table", "task", "seed"]
COLUMNS = {
    "Known: ARI": ("known", "ari"),
    "Known: invented": ("known", "invented"),
    "Hidden: found": ("hidden", "found"),
    "Hidden: lead": ("hidden", "lead"),
    "Hidden: missed": ("hidden", "missed"),
    "Hidden: invented": ("hidden", "invented"),
    "Query: found": ("query", "found"),
    "Query: invented": ("query", "invented"),
    "Blind: ARI": ("blind", "ari"),
}


def draw(truth: np.ndarray, task: str, seed: int) -> tuple[np.ndarray, int]:
    """Label codes with -1 for none, and the hidden class or -1. It rotates among the classes of 25 rows or more."""
    y, sizes = np.full(len(truth), -1), np.bincount(truth)
    if task == "blind":
        return y, -1
    rng, share = np.random.default_rng(9000 + seed), 0.5 if task == "query" else 0.2
    for code, size in enumerate(sizes):
        y[rng.choice(np.flatnonzero(truth == code), max(2, round(share * size)), replace=False)] = code
    if task == "known":
        return y, -1
    turns = np.random.default_rng(1).permutation(np.flatnonzero(sizes >= min(25, sizes.max())))
    hidden = turns[seed % len(turns)]
    return np.where(y == hidden, -1, y), hidden


def judge(answer: Answer, truth: np.ndarray, y: np.ndarray, hidden: int) -> dict[str, float]:
    """The figures of one fit."""
    is_hidden, unlabeled = truth == hidden, y < 0
    new = [answer.classes == code for code in np.unique(answer.classes[answer.classes >= NEW])]
    figures = {"ari": adjusted_rand_score(truth, answer.classes), "p_value": answer.p_value}
    if not unlabeled.all():
        figures["invented"] = float(any(is_hidden[rows].mean() < 0.5 for rows in new))
    if is_hidden.any():
        for name, groups in (("found", new), ("lead", [*new, *answer.leads])):
            matches = [2 * is_hidden[rows].sum() / (rows.sum() + is_hidden.sum()) for rows in groups]
            figures[name] = max(matches, default=0.0)
    elif answer.posterior is not None and not unlabeled.all():
        chances = answer.posterior.to_numpy()
        of_truth = chances[np.arange(len(y)), answer.posterior.columns.get_indexer(truth)]
        figures["log_loss"] = -np.log(of_truth[unlabeled].clip(min=1e-3)).mean()
        figures["overconfidence"] = (chances.max(axis=1) - (answer.classes == truth))[unlabeled].mean()
    return figures


def score(method: str, fit: Method, table: str, tasks: list[str], seeds: range) -> pd.DataFrame:
    """A row for each fit of a table. There is none if any fit does not finish."""
    X, truth = read_table(table)
    records = []
    for seed, task in product(seeds, tasks):
        if (task == "blind" and seed != seeds[0]) or (method == "trees" and task != "known"):
            continue
        y, hidden = draw(truth, task, seed)
        try:
            with threadpool_limits(1):
                answer = fit(X, y, seed)
        except TimeoutError as error:
            print(f"Skipping {table}: {error}.\n", flush=True)
            return pd.DataFrame()
        records.append({"method": method, "table": table, "task": task, "seed": seed} | judge(answer, truth, y, hidden))
    return pd.DataFrame(records)


def cells(scores: pd.DataFrame) -> list[str]:
    """Each column's mean over the tables, of the mean over a table's draws."""
    if "found" in scores:
        scores = scores.assign(missed=scores.found.lt(0.5).astype(float).where(scores.found.notna()))
    means, texts = scores.groupby(["task", "table"]).mean(numeric_only=True).groupby("task").mean().stack(), []
    for task, figure in COLUMNS.values():
        value = means.get((task, figure), np.nan)
        texts.append("" if np.isnan(value) else format(value, ".1%" if figure in ("invented", "missed") else ".2f"))
    return texts


def compare(scores: pd.DataFrame) -> None:
    """Print each method's means, on the fits that every method that has the task finished."""
    shared = scores[scores.groupby(FIT).method.transform("size") == scores.groupby("task").method.transform("nunique")]
    rows = [[title, *cells(part)] for method, title in TITLES.items() if len(part := shared[shared.method == method])]
    print_table(f"Means over {shared.table.nunique()} tables", ["Method", *COLUMNS], rows)


def report(scores: pd.DataFrame) -> None:
    """Print the tables of docs/benchmarks.md."""
    if len(others := scores[scores.method != "mclust"]):
        compare(others)
    if len(others) < len(scores):
        compare(scores)
        print("mclust finished", ", ".join(sorted(set(scores.table[scores.method == "mclust"]))), end=".\n\n")
    if len(ours := scores[scores.method == "ssmbc"]):
        print_table("ssmbc by table", ["Table", *COLUMNS], [[name, *cells(one)] for name, one in ours.groupby("table")])
    if "log_loss" in scores:
        rows = []
        for method, fits in scores.dropna(subset="log_loss").groupby("method"):
            loss, excess = fits.groupby("table")[["log_loss", "overconfidence"]].mean().abs().mean()
            rows.append([TITLES[method], fits.table.nunique(), f"{loss:.2f}", f"{excess:.3f}"])
        print_table("Probabilities", ["Method", "Tables", "Log loss", "Absolute overconfidence"], rows)
    if len(p_values := ours.p_value[ours.task == "known"]):
        print(f"With nothing hidden, the smallest p-value is under 0.1 in {(p_values < 0.1).mean():.1%} of the fits.")


def choose_methods(names: list[str], mclust_seconds: int) -> dict[str, Method]:
    """Those of the named methods that are installed."""
    fits = {"ssmbc": fit_ssmbc, "trees": fit_trees}
    if "leiden" in names and importlib.util.find_spec("igraph"):
        fits["leiden"] = fit_leiden
    elif "leiden" in names:
        print("Skipping Leiden, which needs the package igraph.\n")
    if "mclust" in names and has_mclust():
        fits["mclust"] = partial(fit_mclust, most_seconds=mclust_seconds)
    return {name: fits[name] for name in names if name in fits}


def main() -> None:
    """Run the fits that were asked for, and print the report."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="*", choices=TITLES, default=list(TITLES))
    parser.add_argument("--tables", nargs="+", choices=suite_names(), default=suite_names(), metavar="TABLE")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--mclust-seconds", type=int, default=60, help="the most CPU time for one fit")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--csv", type=Path)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.draws)
    scores = pd.read_csv(options.csv) if options.csv and options.csv.exists() else pd.DataFrame()
    methods = choose_methods(options.methods, options.mclust_seconds)
    jobs = [delayed(score)(*pair, table, options.tasks, seeds) for pair in methods.items() for table in options.tables]
    for fits in Parallel(options.processes, return_as="generator_unordered", batch_size=1)(jobs):
        if len(fits):
            scores = pd.concat([scores, fits], ignore_index=True).drop_duplicates(["method", *FIT], keep="last")
            if options.csv:
                scores.to_csv(options.csv, index=False)
    if scores.empty:
        parser.error("nothing was fitted. SSMBC_DATA must name a folder that holds suite/<table>.csv.gz.")
    report(scores)


if __name__ == "__main__":
    main()

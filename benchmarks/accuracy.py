"""Accuracy on the real tables of $SSMBC_DATA/suite, beside extra trees, a Leiden pipeline and mclust.

docs/benchmarks.md defines the tasks and the figures. With --csv, fits are added to that file and replace any that they
repeat, and the report covers the whole file. --methods with no name only prints the report. Fits with a
declared --labeling count as a method of their own.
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
from _suite import read_table, suite_names
from _tasks import TASKS, Task, draw_labels
from _thesis_data import print_table
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

Method = Callable[[pd.DataFrame, np.ndarray, int], Answer]
PEERS = {"trees": "Extra trees", "leiden": "Leiden", "mclust": "mclust"}
DECLARED = {f"ssmbc {labeling}": f'ssmbc, `labeling="{labeling}"`' for labeling in ("random", "picked")}
TITLES = {"ssmbc": "ssmbc"} | DECLARED | PEERS
FIT = ["table", "task", "seed"]
# The tables of the report: each has its tasks, and for each task its figures.
SECTIONS = {
    "Random labels": {
        "known": ["ari", "invented"],
        "hidden": ["found", "lead", "missed", "invented"],
        "query": ["found", "invented"],
        "open": ["found", "invented"],
        "blind": ["ari"],
    },
    "Labels as people give them": {
        "picked": ["ari", "invented"],
        "picked_hidden": ["found", "lead", "invented"],
        "few": ["ari", "invented"],
        "few_hidden": ["found", "invented"],
        "named": ["found", "invented"],
        "asked": ["found", "invented"],
    },
}
SHARES = ("invented", "missed")  # the figures that are shown in percent


def attempt(fit: Method, X: pd.DataFrame, truth: np.ndarray, task: Task, seed: int) -> tuple[Answer, dict[str, float]]:
    """The method's answer on one draw of the task's labels, and its figures."""
    y, sought = draw_labels(X, truth, task, seed)
    answer = fit(X, y, seed)
    if task.n_asked:
        asked = answer.suggest(task.n_asked)
        y[asked] = truth[asked]
        answer = fit(X, y, seed)
    return answer, judge(answer, truth, y, sought)


def judge(answer: Answer, truth: np.ndarray, y: np.ndarray, sought: np.ndarray) -> dict[str, float]:
    """The figures of one fit."""
    unlabeled, has_name = y < 0, np.isin(truth, y)
    new = [answer.classes == code for code in np.unique(answer.classes[answer.classes >= NEW])]
    figures = {"ari": adjusted_rand_score(truth, answer.classes), "p_value": answer.p_value}
    if unlabeled.all():
        return figures
    figures["invented"] = float(any(has_name[rows].mean() > 0.5 for rows in new))
    classes = [truth == code for code in sought]
    if len(sought) and sought[0] in y:
        figures["found"] = match(classes, [answer.classes == sought[0]])
    elif len(sought):
        figures["found"], figures["lead"] = match(classes, new), match(classes, [*new, *answer.leads])
    elif answer.posterior is not None:
        chances = answer.posterior.to_numpy()
        of_truth = chances[np.arange(len(y)), answer.posterior.columns.get_indexer(truth)]
        figures["log_loss"] = -np.log(of_truth[unlabeled].clip(min=1e-3)).mean()
        figures["overconfidence"] = (chances.max(axis=1) - (answer.classes == truth))[unlabeled].mean()
    return figures


def match(classes: list[np.ndarray], groups: list[np.ndarray]) -> float:
    """The classes' mean F1, if each is paired with a group of its own in the best way. One that gets none has 0."""
    f1 = np.zeros((len(classes), len(groups)))
    for (i, true), (j, found) in product(enumerate(classes), enumerate(groups)):
        f1[i, j] = 2 * np.count_nonzero(true & found) / (true.sum() + found.sum())
    return f1[linear_sum_assignment(f1, maximize=True)].sum() / len(classes)


def suits(method: str, task: Task) -> bool:
    """Trees need a label of every class, and only ssmbc suggests rows to label."""
    if method == "trees":
        return bool(task.share) and (task.sought == "none" or task.n_named > 0)
    return method.startswith("ssmbc") or not task.n_asked


def score(method: str, fit: Method, table: str, tasks: list[str], seeds: range) -> pd.DataFrame:
    """A row for each fit of a table. There is none if any fit does not finish."""
    X, truth = read_table(table)
    records = []
    for seed, task in product(seeds, tasks):
        if (task == "blind" and seed != seeds[0]) or not suits(method, TASKS[task]):
            continue
        try:
            with threadpool_limits(1):
                _, figures = attempt(fit, X, truth, TASKS[task], seed)
        except TimeoutError as error:
            print(f"Skipping {table}: {error}.\n", flush=True)
            return pd.DataFrame()
        records.append({"method": method, "table": table, "task": task, "seed": seed} | figures)
    return pd.DataFrame(records)


def tabulate(title: str, scores: pd.DataFrame, by: str) -> None:
    """Print a line for each method or table: the mean over the tables, of the mean over a table's draws."""
    if "found" in scores:
        scores = scores.assign(missed=scores.found.lt(0.5).astype(float).where(scores.found.notna()))
    by_table = scores.groupby(["method", "table", "task"]).mean(numeric_only=True)
    means = by_table.groupby([by, "task"]).mean().stack().dropna()
    names = [name for name in TITLES if name in set(scores.method)] if by == "method" else sorted(set(scores.table))
    for section, figures in SECTIONS.items():
        columns = [(task, figure) for task in figures if task in set(scores.task) for figure in figures[task]]
        header = [f"{task.replace('_', ', ').capitalize()}: {figure.replace('ari', 'ARI')}" for task, figure in columns]
        rows = [[TITLES.get(name, name), *(cell(means, (name, *column)) for column in columns)] for name in names]
        if rows := [row for row in rows if any(row[1:])]:
            print_table(f"{section}: {title}", [by.capitalize(), *header], rows)


def cell(means: pd.Series, key: tuple[str, str, str]) -> str:
    """The mean for a method or table, a task and a figure, if there is one."""
    return format(means[key], ".1%" if key[-1] in SHARES else ".2f") if key in means else ""


def compare(scores: pd.DataFrame) -> None:
    """Print each method's means, on the fits that every method that has the task finished."""
    shared = scores[scores.groupby(FIT).method.transform("size") == scores.groupby("task").method.transform("nunique")]
    tabulate(f"means over {shared.table.nunique()} tables", shared, "method")


def report(scores: pd.DataFrame) -> None:
    """Print the tables of docs/benchmarks.md."""
    if len(others := scores[scores.method != "mclust"]):
        compare(others)
    if len(others) < len(scores):
        compare(scores[scores.task.isin(scores.task[scores.method == "mclust"])])
        print("mclust finished", ", ".join(sorted(set(scores.table[scores.method == "mclust"]))), end=".\n\n")
    if len(ours := scores[scores.method == "ssmbc"]):
        tabulate("ssmbc by table", ours, "table")
    if "log_loss" in scores:
        rows = []
        for (task, method), fits in scores.dropna(subset="log_loss").groupby(["task", "method"]):
            loss, excess = fits.groupby("table")[["log_loss", "overconfidence"]].mean().abs().mean()
            rows.append([task.capitalize(), TITLES[method], fits.table.nunique(), f"{loss:.2f}", f"{excess:.3f}"])
        print_table("Probabilities", ["Task", "Method", "Tables", "Log loss", "Absolute overconfidence"], rows)
    if len(p_values := ours.p_value[ours.task == "known"]):
        print(f"With nothing hidden, the smallest p-value is under 0.1 in {(p_values < 0.1).mean():.1%} of the fits.")


def choose_methods(names: list[str], labeling: str, mclust_seconds: int) -> dict[str, Method]:
    """Those of the named methods that are installed. With a declared ``labeling``, ssmbc has another name."""
    ours = "ssmbc" if labeling == "auto" else f"ssmbc {labeling}"
    names = [ours if name == "ssmbc" else name for name in names]
    fits = {ours: partial(fit_ssmbc, labeling=labeling), "trees": fit_trees}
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
    parser.add_argument("--methods", nargs="*", choices=["ssmbc", *PEERS], default=["ssmbc", *PEERS])
    parser.add_argument("--labeling", choices=["auto", "random", "picked"], default="auto", help="for ssmbc")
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
    methods = choose_methods(options.methods, options.labeling, options.mclust_seconds)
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

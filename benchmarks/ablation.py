"""What each stage and each tuned number of the default fit earns, on the small tables of $SSMBC_DATA/suite.

Every stage is switched off in turn, and every number halved and doubled. A line gives the share of the fits in which
over 1% of the rows change their class, the change in each figure of accuracy.py, and the table that changes most.
Two more tasks are a query under a random shift: "stacked" fits it with its reference, and "annotated" after it.
What moves no fit may still guard a hard case: --tests runs those with each change too.
"""

import argparse
import contextlib
import io
import multiprocessing
import re
import time
import warnings
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from _suite import read_table, suite_names, with_labels
from _switches import Switch, list_switches
from _tasks import TASKS
from threadpoolctl import threadpool_limits

QUICK_TABLES = [
    *("bbp217", "crabs", "cytof_samusik_small", "diabetes_reaven", "ecoli", "glass", "interneuron_subtypes", "iris"),
    *("penguins", "scala2021_ephys", "thyroid", "vehicle", "vowel", "wdbc", "wine"),
]
USUAL_TASKS = ("known", "hidden", "query", "picked", "picked_hidden", "blind")
BATCH_TASKS = ("stacked", "annotated")
MOVED_ROWS = 0.01
read_once = cache(read_table)


def fit_shifted(X: pd.DataFrame, y: np.ndarray, seed: int, is_stacked: bool) -> np.ndarray:
    """Each row's class, once the unlabeled rows have moved by about half a standard deviation in every column."""
    from _peers import NEW

    import ssmbc

    numbers, in_query = X.select_dtypes("number"), y < 0
    shift = numbers.std().to_numpy() * np.random.default_rng(seed).normal(0, 0.5, numbers.shape[1])
    table = with_labels(X.assign(**(numbers + np.outer(in_query, shift))), y)
    # Categories are named, since one of them may repeat the labels of a reference, and "." would refuse it.
    formula = " + ".join(["label ~ .", *(f"`{name}`" for name in X.columns.difference(numbers.columns))])
    res = ssmbc.fit(formula, table if is_stacked else table[~in_query], random_state=seed, n_jobs=1)
    res = res if is_stacked else res.annotate(table[in_query])
    codes = {name: int(name.removeprefix("c")) for name in res.known_classes}
    codes |= {name: code for code, name in enumerate(res.new_classes, NEW)}
    return np.where(in_query, res.classification.map(codes).reindex(X.index).to_numpy(float), y).astype(int)


def score(options: argparse.Namespace, switch: Switch | None) -> tuple[pd.DataFrame, str]:
    """A row for each fit under a switch, and the tests' outcome. It needs a process that has not imported ssmbc."""
    if switch is not None:
        switch.install()
    from _peers import Answer, fit_ssmbc
    from accuracy import attempt

    def fit_batches(X: pd.DataFrame, y: np.ndarray, seed: int) -> Answer:
        return Answer(fit_shifted(X, y, seed, task == "stacked"))

    records, seeds = [], range(options.first_seed, options.first_seed + options.draws)
    for table, task, seed in product(options.tables, options.tasks, seeds):
        if task == "blind" and seed != seeds[0]:
            continue
        X, truth = read_once(table)
        fit, labels = (fit_batches, TASKS["query"]) if task in BATCH_TASKS else (fit_ssmbc, TASKS[task])
        start = time.process_time()
        try:
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                answer, scores = attempt(fit, X, truth, labels, seed)
        except Exception as error:  # half or double a number may be no valid value
            return pd.DataFrame(), f"{type(error).__name__}: {error}"
        record = {"table": table, "task": task, "seconds": time.process_time() - start, "classes": answer.classes}
        records.append(record | scores)
    return pd.DataFrame(records), run_tests(options.tests) if options.tests else ""


def run_tests(arguments: list[str]) -> str:
    """The names of the tests that fail, and pytest's count of all."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        pytest.main(["-q", "--tb=no", "-p", "no:cacheprovider", *arguments])
    failed = re.findall(r"FAILED \S*?::(\S+)", printed.getvalue())
    return " ".join([*failed, *printed.getvalue().splitlines()[-1:]])


def figures(fits: pd.DataFrame) -> pd.DataFrame:
    """Tables x figures: the ARI of each task, and how well a hidden class is found."""
    means = fits.groupby(["table", "task"]).mean(numeric_only=True).filter(["ari", "found"]).unstack()
    means = means.dropna(axis=1, how="all")
    return means.set_axis([f"{task} {figure}" for figure, task in means.columns], axis=1)


def compare(fits: pd.DataFrame, usual: pd.DataFrame) -> list[str]:
    """The cells of a switch's line."""
    moved = np.mean([np.mean(a != b) > MOVED_ROWS for a, b in zip(fits.classes, usual.classes, strict=True)])
    change = figures(fits) - figures(usual)
    invented = sum(fits.get("invented", pd.Series()).dropna()) - sum(usual.get("invented", pd.Series()).dropna())
    most = change.mean(axis=1).abs().idxmax() if moved else ""
    cells = [f"{moved:.0%}", *(f"{mean:+.3f}" for mean in change.mean()), f"{invented:+.0f}"]
    return [*cells, f"{fits.seconds.sum() / usual.seconds.sum():.2f}", most]


def main() -> None:
    """Print a line for each switch as it is done."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the switches' titles")
    parser.add_argument("--set", nargs="+", metavar="MODULE:NAME=VALUE", help="try these in place of the usual ones")
    parser.add_argument("--tables", nargs="+", default=QUICK_TABLES, choices=[*suite_names(), "all"], metavar="TABLE")
    parser.add_argument("--tasks", nargs="+", default=USUAL_TASKS, choices=[*TASKS, *BATCH_TASKS])
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--tests", nargs="+", help="arguments for pytest")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    options.tables = suite_names() if "all" in options.tables else options.tables
    switches = [Switch(text, *text.split("=", 1)) for text in options.set] if options.set else list_switches()
    switches = [switch for switch in switches if re.search(options.pattern, switch.title)]
    for table in options.tables:
        read_once(table)

    with multiprocessing.Pool(options.processes, maxtasksperchild=1) as pool:
        scores = pool.imap(partial(score, options), [None, *switches])
        usual, remark = next(scores)
        if usual.empty:
            parser.error(f"the unchanged fit fails with {remark}")
        means = figures(usual).mean()
        print_row("Change", "Fits moved", *means.index, "Invented", "Time", "Most in", "Failures")
        print_row(*["---"] * (len(means) + 6))
        print_row("none", f"of {len(usual)}", *means.map("{:.3f}".format), "", "", "", remark)
        for switch, (fits, remark) in zip(switches, scores, strict=True):
            print_row(switch.title, *(compare(fits, usual) if len(fits) else [""] * (len(means) + 4)), remark)


def print_row(*cells: str) -> None:
    """A line of a Markdown table."""
    print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()

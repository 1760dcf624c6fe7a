"""The Gaussian mixtures beside R's mclust, in CPU time on one thread: the grid, the ratio test, and memory.

The part wdbc is not run by default, since it takes mclust many minutes.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from _mclust import has_mclust, mclust_bic, mclust_lrt
from _timing import cpu_time, peak_memory, report

import ssmbc

TABLES = ["crabs", "diabetes_reaven", "iris", "thyroid", "wine", "vowel", "vehicle", "flow_hipc_tcells"]
TESTED_MODELS = {"crabs": "EEE", "diabetes_reaven": "VVV", "iris": "VEV", "thyroid": "VVI", "wine": "EEE"}
MOST_ROWS = 3000


def read(name: str) -> pd.DataFrame:
    """A table's features, with its rows thinned evenly."""
    table = pd.read_csv(Path(os.environ["SSMBC_DATA"], "suite", f"{name}.csv.gz")).dropna()
    features = table.drop(columns=["class", "id", "group"], errors="ignore")
    return features[:: max(len(table) // MOST_ROWS, 1)][:MOST_ROWS]


def grid(names: list[str]) -> None:
    """14 models with 1 to 9 classes."""
    speedups = []
    for name in names:
        X, fit = read(name).to_numpy(), ssmbc.ParsimoniousMixture(n_jobs=1, random_state=0)
        ours, (peer, bic) = cpu_time(partial(fit.fit, X)), mclust_bic(X)
        report(f"Grid, {name}; best BIC less mclust's: {fit.bic_ - bic:+.1f}", ours, peer, "≥ 1×, and ≤ +2")
        speedups.append(peer / ours)
    print(f"| Grid, geometric mean | | | {geometric_mean(speedups):.3g}× | ≥ 10× |")


def ratio_test() -> None:
    """1 against 2, 2 against 3 and 3 against 4 classes, with 199 replicates each."""
    speedups = []
    for name, model in TESTED_MODELS.items():
        table = read(name)
        ours = cpu_time(partial(ssmbc.lrt, "~ .", table, model, 3, n_jobs=1, random_state=0))
        report(f"lrt, {name}, {model}", ours, peer := mclust_lrt(table.to_numpy(), model, 3, 199), "")
        speedups.append(peer / ours)
    print(f"| lrt, geometric mean | | | {geometric_mean(speedups):.3g}× | ≥ 10× |")


def false_rejections(n_tables: int) -> None:
    """How often the test rejects the true number of classes at 5%."""
    print("\n| Model | True classes | Rows × features | Rejected at 5% |\n|---|---|---|---|")
    for model, n_classes, n, d in (("V", 1, 100, 1), ("EII", 1, 200, 5), ("VVV", 1, 150, 3), ("VVI", 2, 200, 2)):
        p_values = []
        for seed in range(n_tables):
            X = np.random.default_rng(seed).normal(size=(n, d)) + 3 * (np.arange(n) % n_classes)[:, None]
            tests = ssmbc.lrt("~ .", pd.DataFrame(X), model, n_classes, 39, 1, seed)
            p_values.append(tests.at[n_classes, "p_value"])
        print(f"| {model} | {n_classes} | {n} × {d} | {np.mean(np.array(p_values) <= 0.05):.1%} of {n_tables} |")


def memory() -> None:
    """The peak of the arrays that the whole grid adds to a long table."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 10)) + 2 * rng.normal(size=(4, 10))[rng.integers(4, size=100_000)]
    fit = ssmbc.ParsimoniousMixture(n_jobs=1, random_state=0)  # which imports it
    start = time.process_time()
    added = peak_memory(partial(fit.fit, X)) - fit.posterior_.nbytes
    seconds = time.process_time() - start
    print(f"\n100,000 × 10: {seconds:.1f} s; beside the posterior, {added / X.nbytes:.2f} times the data (target < 3).")


BESIDE_MCLUST = {"grid": partial(grid, TABLES), "wdbc": partial(grid, ["wdbc"]), "lrt": ratio_test}
ALONE = {"null": partial(false_rejections, 400), "memory": memory}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=[*BESIDE_MCLUST, *ALONE], default=["grid", "lrt", *ALONE])
    for part in parser.parse_args().parts:
        if part in ALONE:
            ALONE[part]()
        elif "SSMBC_DATA" not in os.environ:
            print(f"Skipping {part}, since SSMBC_DATA does not name the folder of real data.\n")
        elif has_mclust():
            print("\n| Work | ssmbc | mclust | Speedup | Target |\n|---|---|---|---|---|")
            BESIDE_MCLUST[part]()

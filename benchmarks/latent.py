"""The latent model beside StepMix, in CPU time on one thread, and how often its bootstrap test rejects a true model.

Both get the same number of starts, and otherwise their defaults. StepMix gets its columns already coded."""

import argparse
import time
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pandas as pd
from _thesis_data import print_table
from _timing import cpu_time
from threadpoolctl import threadpool_limits

import ssmbc

ANSWERS = np.array(list("abcd"))


class Design(NamedTuple):
    """How many columns of each kind a table has, and the share of its values that are missing."""

    name: str
    flags: int
    categories: int
    numbers: int
    gaps: float = 0.0
    is_clear: bool = False  # whether each flag's chances are 0.15 or 0.85, so that EM needs few steps


DESIGNS = [Design("Flags", 10, 0, 0), Design("Categories", 0, 8, 0), Design("Mixed, 10% gaps", 4, 3, 3, 0.1)]
CLEAR = Design("20 clear flags", 20, 0, 0, is_clear=True)
SIZES = [(500, 2, 2), (1000, 3, 3), (1000, 3, 4), (10_000, 4, 4)]  # rows, true classes and fitted classes


def draw(design: Design, n_rows: int, n_classes: int, rng: np.random.Generator) -> pd.DataFrame:
    """A table from a latent class model whose parameters are random too."""
    shares = rng.dirichlet(np.full(n_classes, 8))
    classes, columns = rng.choice(n_classes, n_rows, p=shares), {}
    for j in range(design.flags):
        chance = rng.choice([0.15, 0.85], n_classes) if design.is_clear else rng.uniform(0.1, 0.9, n_classes)
        columns[f"flag{j}"] = 1.0 * (rng.random(n_rows) < chance[classes])
    for j in range(design.categories):
        below = rng.dirichlet(np.full(len(ANSWERS), 1.5), n_classes).cumsum(axis=1)[classes, :-1]
        columns[f"category{j}"] = ANSWERS[(rng.random((n_rows, 1)) > below).sum(axis=1)]
    for j in range(design.numbers):
        mean, sd = rng.normal(size=n_classes), rng.uniform(0.7, 1.3, n_classes)
        columns[f"number{j}"] = rng.normal(mean[classes], sd[classes])
    table = pd.DataFrame(columns)
    return table.mask(rng.random(table.shape) < design.gaps)


def fit_stepmix(table: pd.DataFrame, n_classes: int, n_starts: int, seed: int) -> tuple[float, float]:
    """Its seconds, and its best log-likelihood."""
    from stepmix.stepmix import StepMix
    from stepmix.utils import get_mixed_descriptor

    ending = "_nan" if table.isna().any(axis=None) else ""
    kinds = {"flag": "binary", "category": "categorical", "number": "continuous"}
    columns = {kind + ending: list(table.filter(like=name)) for name, kind in kinds.items()}
    columns = {kind: names for kind, names in columns.items() if names}
    codes = {answer: float(code) for code, answer in enumerate(ANSWERS)}
    X = table.assign(**{name: table[name].map(codes) for name in table.filter(like="category")})
    X, measurement = get_mixed_descriptor(X, **columns) if len(columns) > 1 else (X, *columns)
    model = StepMix(n_classes, measurement=measurement, n_init=n_starts, random_state=seed, progress_bar=0)
    with warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        model.fit(X)
        return time.process_time() - start, model.score(X) * len(X)


def compare(n_starts: int, seed: int) -> Iterator[list[str]]:
    """A line for each design and size."""
    for design in [*DESIGNS, CLEAR]:
        for n_rows, n_true, n_fitted in SIZES:
            table = draw(design, n_rows, n_true, np.random.default_rng([seed, n_rows]))
            peer, peer_loglik = fit_stepmix(table, n_fitted, n_starts, seed)
            options = {"model": "latent", "n_classes": n_fitted, "n_starts": n_starts, "random_state": seed}
            ours = cpu_time(lambda: ssmbc.fit("~ .", table, n_jobs=1, **options))  # noqa: B023
            lead = ssmbc.fit("~ .", table, **options).loglik - peer_loglik
            times = f"{1000 * ours:.1f} ms", f"{1000 * peer:,.0f} ms", f"{peer / ours:.0f}×"
            yield [design.name, f"{n_rows:,}", f"{n_fitted} of {n_true}", *times, f"{lead:+z.2f}"]


def false_rejections(n_tables: int) -> Iterator[list[object]]:
    """How often the test rejects the true number of classes."""
    for design in DESIGNS:
        for n_classes in (1, 2):
            p_values = []
            for seed in range(n_tables):
                table = draw(design, 300, n_classes, np.random.default_rng(seed))
                tests = ssmbc.lrt("~ .", table, "latent", n_classes, 19, 1, seed, n_starts=4)
                p_values.append(tests.at[n_classes, "p_value"])
            yield [design.name, n_classes, *(f"{np.mean(np.array(p_values) <= level):.1%}" for level in (0.05, 0.25))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["stepmix", "null"], default=["stepmix", "null"])
    parser.add_argument("--starts", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tables", type=int, default=200, help="for each line of the part null")
    args = parser.parse_args()
    with threadpool_limits(1):
        if "stepmix" in args.parts and not find_spec("stepmix"):
            print("Skipping stepmix, since that package is not installed.\n")
        elif "stepmix" in args.parts:
            title = f"Beside StepMix, with {args.starts} starts (targets: 30×, and a lead of -0.1 or more)"
            header = ["Columns", "Rows", "Classes", "ssmbc", "StepMix", "Speedup", "Lead in log-likelihood"]
            print_table(title, header, compare(args.starts, args.seed))
        if "null" in args.parts:
            title = f"True models that lrt rejects, of {args.tables} tables of 300 rows"
            print_table(title, ["Columns", "Classes", "At 5%", "At 25%"], false_rejections(args.tables))

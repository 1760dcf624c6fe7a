"""The thesis's data sets, its way of drawing labels, and Markdown output, for the scripts that rerun its tables."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris, load_wine

BUNDLED = {"iris": load_iris, "wine": load_wine}
WITH_NOISE = ("diabetes25", "iris25", "shape25", "wine25")
"""These are the real sets plus 25 N(0, 1) columns. In syn15, syn25 and syn50 the number is that of all the columns."""


def available(names: Iterable[str]) -> list[str]:
    """The data sets that can be loaded, after a printed line for each that cannot."""
    found = []
    for name in names:
        if _base(name) in BUNDLED or (os.environ.get("SSMBC_DATA") and _path(name).exists()):
            found.append(name)
        else:
            print(f"Skipping {name}: there is no thesis/{_base(name)}.csv under SSMBC_DATA.\n")
    return found


def load(name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The features, and the true classes as codes from 0. ``rng`` draws the noise columns, where there are any."""
    if _base(name) in BUNDLED:
        X, truth = BUNDLED[_base(name)](return_X_y=True)
    else:
        X, truth = split(pd.read_csv(_path(name)))
    if name in WITH_NOISE:
        X = np.hstack([X, rng.standard_normal((len(X), 25))])
    return X, truth


def split(data: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The features of a table, and its ``class`` column as codes from 0."""
    return data.drop(columns="class").to_numpy(dtype=np.float64), pd.factorize(data["class"], sort=True)[0]


def draw_labels(truth: np.ndarray, fraction: float, hidden: int | list[int], rng: np.random.Generator) -> np.ndarray:
    """``truth`` for ``fraction`` of all rows, none of them from a ``hidden`` class, and -1 for the rest.

    ``hidden`` lists classes, or counts random ones. The rows are drawn without regard to class, so
    a small class can go unlabeled by chance.
    """
    if isinstance(hidden, int):
        hidden = rng.choice(np.unique(truth), hidden, replace=False).tolist()
    labeled = rng.permutation(np.flatnonzero(~np.isin(truth, hidden)))[: round(fraction * len(truth))]
    y = np.full(len(truth), -1)
    y[labeled] = truth[labeled]
    return y


def mean_and_sd(values: Iterable[float]) -> str:
    """As the thesis prints them."""
    scores = pd.Series(values)
    return f"{scores.mean():.2f} ± {scores.std():.2f}"


def print_table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table under a heading."""
    columns = list(header)
    print(f"### {title}\n")
    for row in [columns, ["---"] * len(columns), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def _base(name: str) -> str:
    return name.removesuffix("25") if name in WITH_NOISE else name


def _path(name: str) -> Path:
    return Path(os.environ["SSMBC_DATA"], "thesis", f"{_base(name)}.csv")

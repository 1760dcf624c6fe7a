"""The real tables in ``$SSMBC_DATA/suite``, and labels for them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(os.environ.get("SSMBC_DATA", ""), "suite")
GENES = 1000  # a table with so many columns of whole numbers holds single cells


def suite_names() -> list[str]:
    """The tables that are there."""
    return sorted(path.name.split(".")[0] for path in FOLDER.glob("*.csv.gz"))


def read_table(name: str, most_rows: int = 3000) -> tuple[pd.DataFrame, np.ndarray]:
    """Features and class codes, without classes of under 5 rows."""
    table = pd.read_csv(FOLDER / f"{name}.csv.gz").dropna(subset="class")
    if len(table) > most_rows:
        table = table.sample(most_rows, random_state=0)
    table = table[table.groupby("class")["class"].transform("size") >= 5].reset_index(drop=True)
    X = table.drop(columns=["class", "id", "group"], errors="ignore")
    return X, pd.factorize(table["class"], sort=True)[0]


def log_normalize(X: pd.DataFrame) -> pd.DataFrame:
    """A table as a peer gets it. Raw single-cell counts become the logarithms that its users would take."""
    if X.shape[1] < GENES or (X.to_numpy() % 1).any():
        return X
    return np.log1p(1000 * X.div(X.sum(axis=1), axis=0))


def draw_task(truth: np.ndarray, task: str, seed: int = 0) -> np.ndarray:
    """Label codes, -1 for none: a fifth of each class ("known"), of all classes but one ("hidden"), half of all
    classes but one ("query"), or no row ("blind")."""
    rng, sizes, y = np.random.default_rng(seed), np.bincount(truth), np.full(len(truth), -1)
    hidden = rng.choice(np.flatnonzero(sizes >= min(25, sizes.max()))) if task in ("hidden", "query") else -1
    for code, size in enumerate(sizes):
        if task != "blind" and code != hidden:
            count = max(2, round(size / (2 if task == "query" else 5)))
            y[rng.choice(np.flatnonzero(truth == code), count, replace=False)] = code
    return y


def with_labels(X: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
    """The table with a ``label`` column, as a user holds it."""
    return pd.concat([X, pd.Series([f"c{code}" if code >= 0 else None for code in y], X.index, name="label")], axis=1)

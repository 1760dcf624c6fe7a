"""The labeled cells of a table and their folds: what ``classify`` and ``compare`` both start from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data import Markers, ModelData, did_you_mean, read_model_data
from ssmbc._data.frame import Frame
from ssmbc._data.levels import read_levels
from ssmbc._data.wording import name_row, quote_name
from ssmbc._typing import Floats, Ints, Seed
from ssmbc.exceptions import LabelError, OptionError
from ssmbc.neurons._parts import Parts, design_parts, keep_part
from ssmbc.selection._folds import Folds, split_rows

MIN_DISTINCT_ROWS = 20


@dataclass(frozen=True, eq=False)
class Cells:
    """Labeled rows as arrays. ``n_levels`` is 0 for a numeric feature; rows of one group are never split up."""

    X: Floats
    y: Ints
    groups: Ints | None
    n_levels: Ints

    def take(self, rows: Ints) -> "Cells":
        return Cells(self.X[rows], self.y[rows], None if self.groups is None else self.groups[rows], self.n_levels)


@dataclass(frozen=True, eq=False)
class Study:
    """``cells`` are the ``labeled_rows`` of ``model_data``, and ``folds`` index them. ``seed`` is for models."""

    formula: str
    model_data: ModelData
    parts: pd.Series
    labeled_rows: Ints
    cells: Cells
    folds: Folds
    seed: int
    n_copies: int

    def facts(self) -> dict[str, object]:
        """The headline figures that every summary starts with."""
        groups = self.cells.groups
        return {
            "Labeled cells": len(self.labeled_rows),
            "Unlabeled cells": len(self.model_data.index) - len(self.labeled_rows),
            "Features": self.cells.X.shape[1],
            "Folds": len(self.folds),
            **({} if groups is None or self.n_copies else {"Groups": len(np.unique(groups))}),
        }


def read_study(
    formula: str,
    data: pd.DataFrame,
    cv: Any,
    random_state: Seed,
    groups: Any,
    part: Any,
    parts: Parts,
    unlabeled: Markers,
) -> Study:
    """The arguments are those of ``classify``."""
    frame = Frame(data)
    group_column = None if groups is None else align_groups(groups, frame)
    without_groups = formula
    if isinstance(formula, str) and group_column is not None and group_column.name is not None:
        without_groups = f"{formula} - {quote_name(group_column.name)}"
    model_data = read_model_data(without_groups, data, unlabeled=unlabeled)
    if len(model_data.labels.classes) < 2:
        raise LabelError(
            f"Classifying needs labeled cells of at least two types, and {formula!r} gives "
            f"{len(model_data.labels.classes)}. To look for types that nobody labeled, use ssmbc.fit."
        )
    feature_parts = design_parts(model_data.design, data.columns, parts)
    model_data = keep_part(model_data, feature_parts, part)
    rows = np.flatnonzero(model_data.labels.codes >= 0)
    X, y = model_data.X[rows], model_data.labels.codes[rows]
    if np.bincount(y).max() < 2:
        raise LabelError("Every type has one labeled cell, so none can be held out. Label more, or use ssmbc.fit.")
    group_codes = find_copies(X) if group_column is None else code_groups(group_column.iloc[rows])
    n_copies = len(rows) - int(group_codes.max()) - 1 if group_column is None and group_codes is not None else 0
    n_levels = np.array([len(feature.levels or ()) for feature in model_data.design.features])
    fold_seed, model_seed = np.random.default_rng(random_state).integers(2**31, size=2).tolist()
    cells, folds = Cells(X, y, group_codes, n_levels), split_rows(cv, y, group_codes, fold_seed)
    return Study(
        formula, model_data, feature_parts.loc[model_data.design.names], rows, cells, folds, model_seed, n_copies
    )


def align_groups(groups: Any, frame: Frame) -> pd.Series:
    """``groups`` on the data's index. It keeps a name only if it is that column of the data."""
    data = frame.data
    if not pd.api.types.is_list_like(groups):
        if groups in data.columns:
            frame.require([groups])
            return frame.column(groups)
        if groups in data.index.names:
            return pd.Series(data.index.get_level_values(groups).to_numpy(), data.index)
        raise OptionError(f"groups={groups!r} is not a column of the data.{did_you_mean(groups, data.columns)}")
    if isinstance(groups, pd.Series) and groups.index.is_unique and not groups.index.equals(data.index):
        groups = groups.reindex(data.index)
    if np.shape(groups) != (len(data),):
        raise OptionError(f"groups has shape {np.shape(groups)}, but the data has {len(data)} rows. Give one per row.")
    aligned = pd.Series(np.asarray(groups, dtype=object), data.index)
    name = getattr(groups, "name", None)
    return data[name] if name in data.columns and data[name].astype(object).equals(aligned.astype(object)) else aligned


def code_groups(groups: pd.Series) -> Ints:
    codes, _ = read_levels(groups)
    for row in np.flatnonzero(codes < 0)[:1]:
        raise OptionError(f"groups has no value for {name_row(groups.index, row)}. Give each labeled cell a group.")
    return codes


def find_copies(X: Floats) -> Ints | None:
    """A code that copies of one row share, or None if there are none, or if rows may well be equal by chance."""
    distinct, codes = np.unique(np.nan_to_num(X, nan=np.inf), axis=0, return_inverse=True)
    if not MIN_DISTINCT_ROWS <= len(distinct) < len(X):
        return None
    tie_chances = [np.square(np.unique(values, return_counts=True)[1] / len(values)).sum() for values in distinct.T]
    expected_ties = len(distinct) ** 2 / 2 * np.prod(tie_chances)
    return codes.ravel() if expected_ties < 1 and X.shape[1] > 1 else None

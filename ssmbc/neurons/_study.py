"""The labeled cells of a table and their folds: what ``classify`` and ``compare`` both start from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._api.blind_fit import read_truth
from ssmbc._data import ModelData, as_pandas
from ssmbc._data.units import find_units
from ssmbc._typing import Floats, Ints, Seed
from ssmbc.exceptions import LabelError
from ssmbc.neurons._parts import Parts, design_parts, keep_part
from ssmbc.selection._classifier import as_targets
from ssmbc.selection._folds import Folds, split_rows


@dataclass(frozen=True, eq=False)
class Cells:
    """Labeled rows as arrays. ``y`` holds positions in ``targets``, and ``n_levels`` is 0 for a numeric feature."""

    X: Floats
    y: Ints
    groups: Ints | None
    targets: np.ndarray
    n_levels: Ints

    def take(self, rows: Ints) -> "Cells":
        return replace(self, X=self.X[rows], y=self.y[rows], groups=None if self.groups is None else self.groups[rows])


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """``cells``, ``units`` and ``folds`` are of the ``labeled_rows`` of ``model_data``. ``seed`` is for models."""

    model_data: ModelData
    parts: pd.Series
    labeled_rows: Ints
    cells: Cells
    units: Ints
    folds: Folds
    seed: int

    def facts(self) -> dict[str, object]:
        """The headline figures that every summary starts with."""
        groups = self.cells.groups
        return {
            "Labeled cells": len(self.labeled_rows),
            "Unlabeled cells": len(self.model_data.index) - len(self.labeled_rows),
            "Features": self.cells.X.shape[1],
            "Folds": len(self.folds),
            **({} if groups is None else {"Groups": len(np.unique(groups))}),
        }


def read_study(
    formula: str, data: pd.DataFrame, cv: Any, random_state: Seed, part: Any, parts: Parts, **reading: Any
) -> CrossValidation:
    """The arguments are those of ``classify``."""
    data = as_pandas(data)
    whole = read_truth(formula, data, **reading)
    feature_parts = design_parts(whole.design, data.columns, parts)
    kept = keep_part(whole, feature_parts, part)
    rows = np.flatnonzero(kept.labels.codes >= 0)
    X, y, groups = kept.X[rows], kept.labels.codes[rows], None if kept.groups is None else kept.groups[rows]
    if np.bincount(y).max() < 2:
        raise LabelError("Every type has one labeled cell, so none can be held out. Label more, or use ssmbc.fit.")
    # Cells may be copies in one part alone, or be known for copies only by the other parts.
    units = find_units(X, groups if kept is whole else find_units(whole.X[rows], groups, y), y)
    n_levels = np.array([len(feature.levels or ()) for feature in kept.design.features])
    fold_seed, model_seed = np.random.default_rng(random_state).integers(2**31, size=2).tolist()
    cells = Cells(X, y, groups, as_targets(kept.labels.classes), n_levels)
    folds = split_rows(cv, y, units, groups, fold_seed)
    return CrossValidation(kept, feature_parts.loc[kept.design.names], rows, cells, units, folds, model_seed)

"""The labeled cells of a table and their folds: what ``classify`` and ``compare`` both start from."""

from typing import Any

import numpy as np
import pandas as pd

from ssmbc._api.blind_fit import read_truth
from ssmbc._data import as_pandas
from ssmbc._data.units import find_units
from ssmbc._report import list_names
from ssmbc._typing import Seed
from ssmbc.exceptions import LabelError
from ssmbc.neurons._parts import Parts, design_parts, keep_part
from ssmbc.neurons._prepare import Cells, missingness_tells_class
from ssmbc.selection._classifier import as_targets
from ssmbc.selection._folds import split_rows


class CrossValidation:
    """The arguments are those of ``classify``.

    ``cells``, ``units`` and ``folds`` are of the ``labeled_rows`` of ``model_data``. ``seed`` is for models.
    """

    def __init__(
        self, formula: str, data: pd.DataFrame, cv: Any, random_state: Seed, part: Any, parts: Parts, **reading: Any
    ) -> None:
        data = as_pandas(data)
        whole = read_truth(formula, data, **reading)
        feature_parts = design_parts(whole.design, data.columns, parts)
        self.model_data = kept = keep_part(whole, feature_parts, part)
        self.parts = feature_parts.loc[kept.design.names]
        self.labeled_rows = rows = np.flatnonzero(kept.labels.codes >= 0)
        X, y, groups = kept.X[rows], kept.labels.codes[rows], None if kept.groups is None else kept.groups[rows]
        if np.bincount(y).max() < 2:
            raise LabelError("Every type has one labeled cell, so none can be held out. Label more, or use ssmbc.fit.")
        # Cells may be copies in one part alone, or be known for copies only by the other parts.
        self.units = find_units(X, groups if kept is whole else find_units(whole.X[rows], groups, y), y)
        n_levels = np.array([len(feature.levels or ()) for feature in kept.design.features])
        fold_seed, self.seed = np.random.default_rng(random_state).integers(2**31, size=2).tolist()
        self.cells = Cells(X, y, groups, as_targets(kept.labels.classes), n_levels)
        self.folds = split_rows(cv, y, self.units, groups, fold_seed)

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

    def notes(self) -> list[str]:
        """What was done about unusable features, missing values, copies and small types."""
        design, cells, classes = self.model_data.design, self.cells, self.model_data.labels.classes
        is_telling = missingness_tells_class(cells.X, cells.y)
        n_filled = np.isnan(cells.X[:, ~is_telling]).sum()
        sizes = dict(zip(classes, np.bincount(cells.y), strict=True))
        small = [f"{name} ({size})" for name, size in sizes.items() if size < len(self.folds)]
        notes = [f"Formula: {design.formula}"]
        if design.left_out:
            notes.append(f"Left out as constant or all missing: {list_names(design.left_out)}.")
        if is_telling.any():
            notes.append(
                f"Left out, as their missing values give the type away: {list_names(design.names[is_telling])}."
            )
        if n_filled:
            notes.append(
                f"Missing values ({n_filled}) were filled with the training cells' median or commonest category."
            )
        n_groups = len(cells.y if cells.groups is None else np.unique(cells.groups))
        if n_joined := n_groups - self.units.max() - 1:
            joined = "Cells" if cells.groups is None else "Groups"
            notes.append(f"{joined} that repeat another's features, exactly or nearly ({n_joined}), share its fold.")
        if small:
            lone = " A type's only cell cannot be right when it is held out." if 1 in sizes.values() else ""
            notes.append(f"Types with fewer cells than there are folds: {list_names(small)}.{lone}")
        return notes

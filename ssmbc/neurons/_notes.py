"""Remarks on the data that the summaries of ``classify`` and ``compare`` share."""

import numpy as np

from ssmbc._report import list_names
from ssmbc.neurons._prepare import missingness_tells_class
from ssmbc.neurons._study import CrossValidation


def study_notes(study: CrossValidation) -> list[str]:
    """What was done about unusable features, missing values, copies and small types."""
    design, cells, classes = study.model_data.design, study.cells, study.model_data.labels.classes
    is_telling = missingness_tells_class(cells.X, cells.y)
    n_filled = np.isnan(cells.X[:, ~is_telling]).sum()
    sizes = dict(zip(classes, np.bincount(cells.y), strict=True))
    small = [f"{name} ({size})" for name, size in sizes.items() if size < len(study.folds)]
    notes = [f"Formula: {design.formula}"]
    if design.left_out:
        notes.append(f"Left out as constant or all missing: {list_names(design.left_out)}.")
    if is_telling.any():
        notes.append(f"Left out, as their missing values give the type away: {list_names(design.names[is_telling])}.")
    if n_filled:
        notes.append(f"Missing values ({n_filled}) were filled with the training cells' median or commonest category.")
    n_groups = len(cells.y if cells.groups is None else np.unique(cells.groups))
    if n_joined := n_groups - study.units.max() - 1:
        joined = "Cells" if cells.groups is None else "Groups"
        notes.append(f"{joined} that repeat another's features, exactly or nearly ({n_joined}), share its fold.")
    if small:
        lone = " A type's only cell cannot be right when it is held out." if 1 in sizes.values() else ""
        notes.append(f"Types with fewer cells than there are folds: {list_names(small)}.{lone}")
    return notes

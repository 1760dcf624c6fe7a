"""Read ``label_probabilities=``: vote shares or candidate sets, matched to the data by index and to classes by name."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ssmbc._data.convert import as_pandas
from ssmbc._data.labels import Labels, refuse_near_misses
from ssmbc._data.levels import level_key, read_levels, recode
from ssmbc._data.wording import name_row
from ssmbc._typing import Floats
from ssmbc.exceptions import LabelError


def add_uncertain_labels(labels: Labels, shares: pd.DataFrame, index: pd.Index) -> Labels:
    """``labels`` with probabilities for its unlabeled rows. Classes that only ``shares`` names come last.

    A row that ``shares`` lacks, or gives no weight, stays unlabeled. A class with no weight is no class.
    """
    if not hasattr(shares, "columns"):
        raise LabelError("label_probabilities must be a DataFrame on the data's index, with a column for each class.")
    shares = as_pandas(shares)
    codes, names = read_levels(pd.Series(shares.columns.tolist(), dtype=object))
    if len(names) < shares.shape[1]:
        raise LabelError("The columns of label_probabilities must each name a different class.")
    weights = _align(_read_weights(shares), shares.index, index)
    weights[labels.codes >= 0] = 0

    known = set(map(level_key, labels.classes))
    used = np.flatnonzero(weights.any(axis=0))
    used_names = [names[code] for code in codes[used]]
    added = [name for name in used_names if level_key(name) not in known]
    refuse_near_misses(added, labels.classes, "label_probabilities, beside the label column,")
    classes = labels.classes + added

    probabilities = np.zeros((len(index), len(classes)))
    probabilities[:, recode(np.arange(len(used)), used_names, classes)] = weights[:, used]
    totals = probabilities.sum(axis=1, keepdims=True)
    np.divide(probabilities, totals, out=probabilities, where=totals > 0)
    return replace(labels, classes=classes, probabilities=probabilities if len(used) else None)


def _read_weights(shares: pd.DataFrame) -> Floats:
    weights = np.zeros(shares.shape)
    for position, (name, column) in enumerate(shares.items()):
        values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
        is_given = column.notna().to_numpy()
        wrong = np.flatnonzero(is_given & ~(np.isfinite(values) & (values >= 0)))
        if len(wrong):
            raise LabelError(
                f"Column {name!r} of label_probabilities holds {column.tolist()[wrong[0]]!r} in "
                f"{name_row(shares.index, wrong[0])}. Give only shares, counts or booleans, one column for each class."
            )
        weights[is_given, position] = values[is_given]
    return weights


def _align(weights: Floats, given: pd.Index, wanted: pd.Index) -> Floats:
    if given.equals(wanted):
        return weights
    if not (given.is_unique and wanted.is_unique):
        raise LabelError(
            "label_probabilities cannot be matched to the data, since the two indexes differ and one has duplicates. "
            "Give both the same index."
        )
    rows = given.get_indexer(wanted)
    if (rows < 0).all():
        raise LabelError("label_probabilities shares no index value with the data. Give both the same index.")
    return np.where(rows[:, None] >= 0, weights[rows], 0.0)

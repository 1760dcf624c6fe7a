"""Recognize the label column under another name."""

import math

import numpy as np
import pandas as pd
from scipy.special import gammaln

from ssmbc._data.labels import Labels
from ssmbc._data.levels import recode
from ssmbc._typing import Bools, Floats, Ints

# The most chance that any column of a table matches the labels by luck.
_MAX_CHANCE = 1e-3
_MIN_SPELLED_LABELS = 20
_SCREENED_ROWS = 24


def spells_labels(codes: Ints, values: pd.Index, labels: Labels) -> bool:
    """Whether a text column, given as its ``codes`` for ``values``, holds each labeled row's very label."""
    is_labeled = labels.codes >= 0
    if is_labeled.sum() < _MIN_SPELLED_LABELS or len(labels.classes) < 2:
        return False
    return bool((recode(codes[is_labeled], values.tolist(), labels.classes) == labels.codes[is_labeled]).all())


def find_label_copies(X: Floats, is_candidate: Bools, label_codes: Ints) -> list[int]:
    """The candidate columns that give each class one value of its own, in the labeled rows."""
    labeled = np.flatnonzero(label_codes >= 0)
    y = label_codes[labeled]
    if not len(y) or y.min() == y.max():
        return []
    sample = labeled[:: max(len(labeled) // _SCREENED_ROWS, 1)]
    sample = sample[np.argsort(label_codes[sample])]
    rows, classes = X[sample], label_codes[sample][:, None]
    differs, is_equal = (rows[1:] < rows[:-1]) | (rows[1:] > rows[:-1]), rows[1:] == rows[:-1]
    survivors = np.flatnonzero(is_candidate & ~np.where(classes[1:] == classes[:-1], differs, is_equal).any(axis=0))
    if not len(survivors):
        return []

    # Each class's least and greatest value in each surviving column.
    order = np.argsort(y, kind="stable")
    values, y = X[np.ix_(labeled[order], survivors)], y[order]
    starts = np.flatnonzero(np.diff(y, prepend=-1))
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    is_fixed_by_class = ~(low < high).any(axis=0)

    copies = []
    for at in np.flatnonzero(is_fixed_by_class):
        sizes = np.add.reduceat(~np.isnan(values[:, at]), starts, dtype=np.int64)
        by_class, sizes = low[sizes > 0, at], sizes[sizes > 0]
        if len(by_class) < 2:
            continue
        log_chance = _log_chance_of_match(sizes) + math.log(is_candidate.sum())
        if len(set(by_class)) == len(by_class) > len(starts) / 2 and log_chance < math.log(_MAX_CHANCE):
            copies.append(int(survivors[at]))
    return copies


def _log_chance_of_match(sizes: Ints) -> float:
    """The chance that a shuffle of a column, whose values have these counts, splits the rows in one given way."""
    _, n_alike = np.unique(sizes, return_counts=True)
    return float(gammaln(sizes + 1).sum() + gammaln(n_alike + 1).sum() - gammaln(sizes.sum() + 1))

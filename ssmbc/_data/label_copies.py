"""Recognize the label column under another name."""

import math

import numpy as np
from scipy.special import gammaln

from ssmbc._data.columns import Distinct
from ssmbc._data.labels import Labels
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats, Ints

MAX_CHANCE = 1e-3  # that any column of a table matches the labels by luck
FEW_LABELS = 20  # a column of other words seldom agrees with so many


def spells_labels(column: Distinct, labels: Labels) -> bool:
    """Whether a text column holds each labeled row's very label."""
    is_labeled = labels.codes >= 0
    if is_labeled.sum() < FEW_LABELS or len(labels.classes) < 2:
        return False
    return np.array_equal(column.encode(labels.classes)[is_labeled], labels.codes[is_labeled])


def find_label_copies(X: Floats, is_candidate: Bools, label_codes: Ints) -> list[int]:
    """Return the candidate columns that give each class one value of its own, in the labeled rows."""
    labeled = np.flatnonzero(label_codes >= 0)
    labeled = labeled[np.argsort(label_codes[labeled].astype(np.int16), kind="stable")]  # a radix sort
    starts = np.flatnonzero(np.diff(label_codes[labeled], prepend=-1))
    if len(starts) < 2:
        return []
    # A few pairs of rows rule out nearly every column: its value changes where the class does not, or the reverse.
    firsts = evenly(len(labeled) - 1, FEW_LABELS // 2)
    few = labeled[np.union1d(firsts, firsts + 1)]
    rows = X[few]
    before, after = rows[:-1], rows[1:]
    is_same_class = np.diff(label_codes[few])[:, None] == 0
    differs = (before < after) | (before > after)  # a gap neither differs nor is equal
    is_ruled_out = (is_same_class & differs | ~is_same_class & (before == after)).any(axis=0)

    copies = []
    for j in np.flatnonzero(is_candidate & ~is_ruled_out).tolist():
        values = X[labeled, j]
        sizes = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
        low, high = np.fmin.reduceat(values, starts)[sizes > 0], np.fmax.reduceat(values, starts)[sizes > 0]
        is_one_to_one = np.array_equal(low, high) and len(set(low)) == len(low) > len(starts) / 2
        if is_one_to_one and _log_chance_of_match(sizes[sizes > 0]) < math.log(MAX_CHANCE / is_candidate.sum()):
            copies.append(j)
    return copies


def _log_chance_of_match(sizes: Ints) -> float:
    """Return the log of the chance that a shuffle of values with these counts splits the rows in one given way."""
    _, n_alike = np.unique(sizes, return_counts=True)
    return float(gammaln(sizes + 1).sum() + gammaln(n_alike + 1).sum() - gammaln(sizes.sum() + 1))

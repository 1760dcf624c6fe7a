"""Rows that measure one unit again: small sets whose members lie far nearer to each other than to any other row."""

import numpy as np
from scipy.stats import rankdata

from ssmbc._data.numeric.columns import FEW_VALUES
from ssmbc._data.numeric.linear import centered, column_moments
from ssmbc._typing import Bools, Floats, Ints

MOST_ROWS = 10_000  # the sample that is searched in a longer table holds few replicates of one unit
FEWEST_COLUMNS, MOST_COLUMNS = 3, 64
LARGEST_SET = 12
FEWEST_SETS = 30  # fewer tight sets could well be classes,
SETS_PER_CLASS = 4  # and so could fewer than this many for each known class
GAP = 0.7  # a row's farthest replicate is at most this share as far as the next row
LEAST_SHARE = 0.5  # of the rows; chance puts up to a third of them in such sets
TIED = 0.25  # unequal ranks differ by more
MOST_WITHIN = 0.1  # of the variance of any column
PROBES = 40
LABELED_PROBES = 200
BLOCK_ROWS = 100


def first_replicates(X: Floats, n_classes: int) -> Ints:
    """For each of these distinct rows, the first of its replicates; itself, unless the table is mostly replicates."""
    alone, fewest = np.arange(len(X)), max(FEWEST_SETS, SETS_PER_CLASS * n_classes)
    if not 2 * fewest <= len(X) <= MOST_ROWS or (ranks := _positions(X)).shape[1] < FEWEST_COLUMNS:
        return alone
    probes = np.linspace(0, len(X) - 1, PROBES).astype(np.int64)
    if (_close_sets(ranks, probes)[:, 1] < len(X)).mean() < 0.7 * LEAST_SHARE:
        return alone
    sets = _close_sets(ranks, alone)
    _, number, votes = np.unique(sets, axis=0, return_inverse=True, return_counts=True)
    size = (sets < len(X)).sum(axis=1)
    agreed = (votes[number] == size) & (size > 1)  # every member names the same set
    if agreed.mean() < LEAST_SHARE or len(np.unique(number[agreed])) < fewest:
        return alone
    if _vary_within_sets(X[agreed], number[agreed]):  # as when each subject is measured under several conditions
        return alone
    return np.where(agreed, sets[:, 0], alone)


def _vary_within_sets(X: Floats, number: Ints) -> bool:
    """Whether any column tells the rows of a set apart."""
    order = np.argsort(number, kind="stable")
    ranks = _rank(X[order])
    halves = np.diff(ranks, axis=0)[np.diff(number[order]) == 0] / np.sqrt(2)  # their squares estimate the variance
    within = np.nansum(halves**2, axis=0) / np.maximum(np.isfinite(halves).sum(axis=0), 1)
    return bool((within > MOST_WITHIN * column_moments(ranks)[1] ** 2).any())


def rows_per_label_choice(X: Floats, labeled: Bools) -> float:
    """How many rows are labeled or left unlabeled together: 1, unless labels come in clumps, as a unit's rows do.

    It is the excess of labels among a labeled row's nearest neighbors, over those among the next nearest."""
    probes = np.flatnonzero(labeled)
    if len(probes) < 2 * LARGEST_SET or len(X) <= 4 * LARGEST_SET or not (ranks := _positions(X)).shape[1]:
        return 1.0
    nearest = _neighbors(ranks, probes[:: -(-len(probes) // LABELED_PROBES)], 2 * LARGEST_SET)[1]
    near, beyond = (labeled[half].sum(axis=1) for half in np.hsplit(nearest, 2))
    excess = near - beyond
    if excess.mean() <= 4 * excess.std() / np.sqrt(len(excess)):
        return 1.0
    return float(1 + excess.mean() / (1 - beyond.mean() / LARGEST_SET))


def _positions(X: Floats) -> Floats:
    """Centered ranks in some of the many-valued columns. Unlike values, they do not crowd in a skewed column."""
    some = X[:, :: -(-X.shape[1] // MOST_COLUMNS)]
    many_valued = (np.diff(np.sort(some, axis=0), axis=0) > 0).sum(axis=0) >= FEW_VALUES
    return centered(_rank(some[:, many_valued]))


def _rank(X: Floats) -> Floats:
    missing = np.isnan(X)
    return np.where(missing, np.nan, rankdata(np.where(missing, np.inf, X), axis=0))


def _close_sets(ranks: Floats, rows: Ints) -> Ints:
    """Each of ``rows`` and its neighbors up to the widest gap, if that is wide; sorted, and padded with N."""
    reach, nearest = _neighbors(ranks, rows, LARGEST_SET)
    # Rows that tie in these columns but differ in others are no replicates: discrete data has them by chance.
    ratio = np.where(reach[:, :-1] >= TIED, reach[:, :-1] / np.maximum(reach[:, 1:], TIED), 1)
    n_close = np.where(ratio.min(axis=1) <= GAP, ratio.argmin(axis=1) + 1, 0)
    return np.sort(np.column_stack([rows, np.where(np.arange(LARGEST_SET) < n_close[:, None], nearest, len(ranks))]))


def _neighbors(ranks: Floats, rows: Ints, count: int) -> tuple[Floats, Ints]:
    """The distances and the positions of the nearest other rows to each of ``rows``."""
    norms = np.einsum("ij,ij->i", ranks, ranks)
    reach, nearest = np.empty((len(rows), count)), np.empty((len(rows), count), dtype=np.int64)
    for start in range(0, len(rows), BLOCK_ROWS):  # scikit-learn's search uses OpenMP, which can hang after a fork
        block = rows[start : start + BLOCK_ROWS]
        squared = norms - 2 * ranks[block] @ ranks.T + norms[block, None]
        squared[np.arange(len(block)), block] = np.inf
        found = np.argpartition(squared, count)[:, :count]
        found = np.take_along_axis(found, np.take_along_axis(squared, found, axis=1).argsort(), axis=1)
        nearest[start : start + BLOCK_ROWS] = found
        reach[start : start + BLOCK_ROWS] = np.sqrt(np.take_along_axis(squared, found, axis=1).clip(0))
    return reach, nearest

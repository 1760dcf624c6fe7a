"""Columns that put the rows in the same order, as a measurement and its logarithm do."""

from collections import defaultdict

import numpy as np

from ssmbc._data.numeric.columns import FEW_VALUES, row_blocks
from ssmbc._typing import Floats, Ints

PROBE_ROWS = 64  # that rule out nearly every column; their number changes only the time


def find_curves(X: Floats, usable: Ints) -> tuple[Ints, Ints]:
    """Return each of the ``usable`` columns that is a strictly monotone function of an earlier one, and that one.

    They have the same gaps, and too many distinct values to agree by chance."""
    for rows in (X[:: max(len(X) // PROBE_ROWS, 1)], X):
        _, group, size = np.unique(_hash_order(rows, usable), return_inverse=True, return_counts=True)
        usable = usable[size[group] > 1]
        if not len(usable):
            return usable, usable
    by_ranks = defaultdict(list)
    for block in row_blocks(len(usable), len(X)):
        values = X.take(usable[block], axis=1).T
        for column, ranks, gaps in zip(usable[block], _signed_ranks(values), np.isnan(values), strict=True):
            in_either_direction = min(ranks.tobytes(), (-ranks).tobytes())
            by_ranks[in_either_direction, gaps.tobytes()].append(column)
    pairs = [
        (target, source)
        for source, *others in by_ranks.values()
        if others and len(np.unique(X[:, source])) > 2 * FEW_VALUES
        for target in others
    ]
    target, source = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return target, source


def _signed_ranks(values: Floats) -> Ints:
    """Return for each value how many more in its row are below it than above it, or 0 for NaN."""
    ranks = np.empty((2, *values.shape), dtype=np.int32)
    np.put_along_axis(ranks, np.argsort([values, -values], kind="stable"), np.arange(values.shape[1]), axis=2)
    return ranks[0] - ranks[1]


def _hash_order(X: Floats, columns: Ints) -> Floats:
    """Return the size of a random, exact sum of the signs of the steps from row to row, which no curve changes."""
    rng = np.random.default_rng(0)
    total = np.zeros(len(columns))
    for rows in row_blocks(len(X), len(columns)):
        values = X[rows].take(columns, axis=1)
        signs = np.subtract(values[1:] > values[:-1], values[1:] < values[:-1], dtype=float)
        total += rng.integers(2**32, size=len(signs)) @ signs
    return np.abs(total)

"""Recognize a number that stands for "not measured": nines that are repeated, and far from every real value."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ssmbc._typing import Bools, Floats

_WHOLE = 10.0 ** np.arange(2, 11) - 1
_DECIMAL = np.add.outer(np.r_[9, _WHOLE], [0.9, 0.99, 0.999, 0.9999])
_DECIMAL = np.r_[_DECIMAL[1:].ravel(), -_DECIMAL.ravel()]  # 9.99 is as often a price
_SINGLE = _DECIMAL.astype(np.float32)
_NINES = np.r_[9, -9, _WHOLE, -_WHOLE, _DECIMAL, _SINGLE[_SINGLE % 1 != 0]]
# Surveys count down for further reasons, as in 999, 998 and 997. Taken for real values, these would hide the nines.
_COMPANIONS = np.r_[-8, -7, np.outer([1, -1], np.r_[_WHOLE - 1, _WHOLE - 2]).ravel()]

MAX_CHANCE = 1e-3  # that the tail of any column of a table gives such ties by luck
# A code lies this share of the real values' range beyond them, and this many of their steps: doses 1, 3 and 9 are real.
GAP_SHARE = 0.25
GAP_STEPS = 3
LARGEST_FLAG = 900  # a column of two values may be coded with any numbers up to this


def is_nines(values: Floats) -> Bools:
    """Which of the values are written with nines alone, as -9, -99.9 and 9999 are, in double or single precision."""
    return np.isin(values, _NINES)


def find_codes(X: Floats, low: Floats, high: Floats, is_checked: Bools) -> dict[int, list[float]]:
    """Return the values that look like codes, by column. ``low`` and ``high`` are the columns' extremes."""
    chances: dict[float, dict[int, float]] = defaultdict(dict)
    for j in np.flatnonzero(is_checked & (is_nines(low) | is_nines(high))).tolist():
        for value, chance in _find_far_nines(X[:, j]):
            rows = np.flatnonzero(X[:, j] == value)
            if len(rows) > 1 or not _is_outlying(X[rows[0]], value, low, high):
                chances[value][j] = chance

    codes = defaultdict(list)
    for value, by_column in chances.items():
        # A code may be repeated across columns. Each pays for having been picked from among them all.
        chance = math.prod(min(own * is_checked.sum(), 1) for own in by_column.values())
        if chance < MAX_CHANCE and np.count_nonzero(X[:, list(by_column)] == value) > 1:
            for j in by_column:
                codes[j].append(value)
    return dict(sorted(codes.items()))


def _find_far_nines(column: Floats) -> Iterator[tuple[float, float]]:
    """Yield each of the nines that lie far beyond the column's other values, and the chance of so many rows there."""
    values, n_rows = np.unique(column[~np.isnan(column)], return_counts=True)
    # Copies of every row, or the levels of a balanced design, are no evidence of ties.
    n_ties = n_rows // np.gcd.reduce(n_rows)
    real = values[~is_nines(values) & ~np.isin(values, _COMPANIONS)]
    if not len(real):
        return
    real = values[(values >= real[0]) & (values <= real[-1])]
    spacings = np.diff(real) if len(real) > 1 else np.ones(1)
    width, step = spacings.sum(), spacings.min()

    for at in np.flatnonzero((values < real[0]) | (values > real[-1])):
        value = float(values[at])
        end = 0 if value < real[0] else -1
        gap = abs(value - real[end])
        is_only_negative = value < 0 <= real[0] and gap > GAP_STEPS * step
        if len(real) == 1:
            is_far = min(abs(value), gap) > LARGEST_FLAG
        else:
            is_far = is_only_negative or gap > max(GAP_STEPS * spacings[end], GAP_SHARE * width)
        is_stray_count = value == 9 and step >= 1 and n_ties[at] <= 2
        if is_far and not is_stray_count:
            # A tail as heavy as Cauchy's puts a row on this very step with this chance. Ties on the only
            # negative value are no tail, however wide the range.
            chance = step * width / (width + gap) ** 2
            yield value, 0 if is_only_negative and n_ties[at] > 1 else chance ** n_ties[at]


def _is_outlying(row: Floats, value: float, low: Floats, high: Floats) -> bool:
    """Whether a row is extreme in most columns, besides those where it is ``value``. Some such values are nines."""
    return bool(np.mean((row != value) & (row != 0) & ((row == low) | (row == high))) > 0.5)

"""Recognize a number that stands for "not measured": nines that are repeated, and far from every real value."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ssmbc._typing import Bools, Floats

_WHOLE = 10.0 ** np.arange(2, 11) - 1
_DECIMAL = np.add.outer(np.r_[9, _WHOLE], [0.9, 0.99, 0.999, 0.9999])
_DECIMAL = np.r_[_DECIMAL[1:].ravel(), -_DECIMAL.ravel()]  # 9.99 is as often a price
_SINGLE = _DECIMAL.astype(np.float32)
_NINES = np.r_[9, -9, _WHOLE, -_WHOLE, _DECIMAL, _SINGLE[_SINGLE % 1 != 0]]
# Surveys count down for further reasons, as in 999, 998 and 997. Taken for real values, these would hide the nines.
_COMPANIONS = np.r_[-8, -7, np.outer([1, -1], np.r_[_WHOLE - 1, _WHOLE - 2]).ravel()]

# How far from the real values a code lies, in their range.
_MIN_GAP = 0.25
# The most chance that the tail of any column of a table gives such ties by luck.
_MAX_CHANCE = 1e-3
_MIN_ROWS_OF_ONE_SIGN = 15
_MIN_TIES = 3


class Suspect(NamedTuple):
    """A value that lies apart from the rest of its column."""

    value: float
    n_rows: int
    log_chance: float


def is_nines(values: Floats) -> Bools:
    """Which of the values are written with nines alone, as -9, -99.9 and 9999 are, in double or single precision."""
    return np.isin(values, _NINES)


def find_codes(X: Floats, low: Floats, high: Floats, is_checked: Bools) -> dict[int, list[float]]:
    """The values that look like codes, by column. ``low`` and ``high`` are the columns' extremes."""
    allowance = math.log(max(int(is_checked.sum()), 1))
    by_value: dict[float, dict[int, Suspect]] = defaultdict(dict)
    for position in np.flatnonzero(is_checked & is_nines(np.array([low, high])).any(axis=0)).tolist():
        for suspect in _find_suspects(X[:, position]):
            if suspect.n_rows > 1 or not _is_in_outlying_row(X, position, suspect.value, low, high):
                by_value[suspect.value][position] = suspect

    codes = defaultdict(list)
    for value, suspects in by_value.items():
        # A code may be repeated across columns. Each pays for having been picked from among them all.
        log_chance = sum(min(suspect.log_chance + allowance, 0) for suspect in suspects.values())
        if sum(suspect.n_rows for suspect in suspects.values()) > 1 and log_chance < math.log(_MAX_CHANCE):
            for position in suspects:
                codes[position].append(value)
    return dict(sorted(codes.items()))


def _find_suspects(column: Floats) -> Iterator[Suspect]:
    values, n_rows = np.unique(column[~np.isnan(column)], return_counts=True)
    # Copies of every row, or the levels of a balanced design, are no evidence of ties.
    counts = n_rows // np.gcd.reduce(n_rows)
    inside = np.flatnonzero(~is_nines(values) & ~np.isin(values, _COMPANIONS))
    if not len(inside):
        return
    real = values[inside[0] : inside[-1] + 1]
    spacings = np.diff(real) if len(real) > 1 else np.ones(1)
    width, step = spacings.sum(), spacings.min()

    for edge, outward, last_spacing in ((inside[0], -1, spacings[0]), (inside[-1], 1, spacings[-1])):
        gap = 0.0
        for at in range(edge + outward, -1 if outward < 0 else len(values), outward):
            value, gap = values[at], max(gap, abs(values[at] - values[at - outward]))
            is_only_negative = value < 0 <= real[0] and gap > 2 * step and n_rows.sum() >= _MIN_ROWS_OF_ONE_SIGN
            if len(real) == 1:
                # A flag may be coded with any two small numbers.
                is_far = min(abs(value), gap) > 900
            elif abs(value) < 10 and not is_only_negative and counts[at] < (_MIN_TIES if step >= 1 else 2):
                is_far = False
            else:
                is_far = is_only_negative or gap > max(3 * last_spacing, _MIN_GAP * width)
            if is_far:
                # The chance of a row at this very value, under a tail as heavy as Cauchy's.
                chance = min(step * width / (width + gap) ** 2, _MAX_CHANCE if is_only_negative else 1)
                yield Suspect(float(value), int(n_rows[at]), counts[at] * math.log(max(chance, 1e-300)))


def _is_in_outlying_row(X: Floats, position: int, value: float, low: Floats, high: Floats) -> bool:
    """Whether the value's row is extreme in most columns. Among many such values, some are spelled like codes."""
    row = X[np.argmax(X[:, position] == value)]
    return bool(np.mean((row != value) & (row != 0) & ((row == low) | (row == high))) > 0.5)

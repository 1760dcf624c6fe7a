"""Recognize a number that stands for "not measured": one that is repeated, and far from every real value."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ssmbc._typing import Bools, Floats

_NINES = [10**digits - less for digits in range(2, 11) for less in (1, 2, 3, 0.1, 0.01)]
_REPEATED_DIGITS = [digit * (10**digits - 1) // 9 for digit in (7, 8) for digits in range(2, 7)]
_SPELLED = np.array([9, -9, -8, -7, -9.9, -9.99, *_NINES, *_REPEATED_DIGITS, 32767, 32768, 65535, 2**31 - 1, 2**31])
_SPELLED = np.union1d(_SPELLED, -_SPELLED[_SPELLED > 9])
CONVENTIONAL = np.union1d(_SPELLED, _SPELLED[_SPELLED % 1 > 0].astype(np.float32))
"""The numbers that people and instruments choose as codes, in double and in single precision."""

# How far from the real values a code lies, in their range. The only negative value counts as conventional.
_GAP_OF_CONVENTIONAL = 0.25
_GAP_OF_OTHER = 10
# The most chance that the tail of any column of a table gives such ties by luck.
_MAX_CHANCE = 1e-3
_MIN_REAL_VALUES = 6
_MIN_ROWS_OF_ONE_SIGN = 15
_MIN_TIES = 3
_SCREENED_ROWS = (12, 400)


class Suspect(NamedTuple):
    """A value that lies apart from the rest of its column."""

    value: float
    n_rows: int
    log_chance: float


def is_conventional(values: Floats) -> Bools:
    """Which of the values are spelled as codes are."""
    return CONVENTIONAL.take(np.searchsorted(CONVENTIONAL, values), mode="clip") == values


def find_codes(X: Floats, low: Floats, high: Floats, is_checked: Bools, labels: np.ndarray) -> dict[int, list[float]]:
    """The values that look like codes, by column. ``low`` and ``high`` are the columns' extremes."""
    allowance = math.log(max(int(is_checked.sum()), 1))
    by_value: dict[float, dict[int, Suspect]] = defaultdict(dict)
    for position in _screen(X, low, high, is_checked):
        for suspect in _find_suspects(X[:, position], labels):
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


def _screen(X: Floats, low: Floats, high: Floats, is_checked: Bools) -> list[int]:
    """The columns with an extreme that could be a code. A sample of rows can only make it seem farther than it is."""
    ends, columns = np.array([low, high]), np.flatnonzero(is_checked)
    is_spelled = is_conventional(ends)
    is_round = is_spelled | ((np.floor(ends) == ends) & (ends != 0))
    columns = columns[is_round.any(axis=0)[columns]]
    for n_rows in _SCREENED_ROWS:
        if len(columns):
            sample = X[:: max(len(X) // n_rows, 1)].take(columns, axis=1)
            columns = columns[_may_be_far(sample, ends[:, columns], is_spelled[:, columns], is_round[:, columns])]
    return columns.tolist()


def _may_be_far(sample: Floats, ends: Floats, is_spelled: Bools, is_round: Bools) -> Bools:
    is_doubtful = (sample == ends[0]) | (sample == ends[1])
    has_code = is_spelled.any(axis=0)
    is_doubtful[:, has_code] |= is_conventional(sample[:, has_code])
    sample[is_doubtful] = np.nan
    least, most = np.fmin.reduce(sample), np.fmax.reduce(sample)
    gaps, width = np.array([least - ends[0], ends[1] - most]), most - least
    is_near = np.where(is_spelled, gaps < _GAP_OF_CONVENTIONAL * width, ~(gaps > _GAP_OF_OTHER * width) | (width == 0))
    # Among counts, 9 is within three steps of 6.
    is_near[1] |= (ends[1] == 9) & (gaps[1] <= 3) & (np.floor(most) == most)
    is_near[0] &= ~((ends[0] < 0) & (least >= 0))
    return (is_round & ~is_near).any(axis=0)


def _find_suspects(column: Floats, labels: np.ndarray) -> Iterator[Suspect]:
    values, n_rows = np.unique(column[~np.isnan(column)], return_counts=True)
    # Copies of every row, or the levels of a balanced design, are no evidence of ties.
    counts = n_rows // np.gcd.reduce(n_rows)
    is_spelled = is_conventional(values)
    is_real = ~is_spelled
    if is_real.sum() > _MIN_REAL_VALUES:
        is_real[[0, -1]] &= (values[[0, -1]] % 1 != 0) | (counts[[0, -1]] < _MIN_TIES) | (values[[0, -1]] == 0)
    inside = np.flatnonzero(is_real)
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
            is_apart = gap > 3 * last_spacing
            if not is_spelled[at]:
                is_far = gap > _GAP_OF_OTHER * width and value * outward > 0
                is_far |= is_only_negative and gap > _GAP_OF_CONVENTIONAL * width
                is_far = is_far and is_apart and _looks_typed(value) and not _marks_a_class(column == value, labels)
            elif len(real) == 1:
                # A flag may be coded with any two small numbers.
                is_far = min(abs(value), gap) > 900
            elif abs(value) < 10 and not is_only_negative and counts[at] < (_MIN_TIES if step >= 1 else 2):
                is_far = False
            else:
                is_far = is_only_negative or (is_apart and gap > _GAP_OF_CONVENTIONAL * width)
            if is_far:
                # The chance of a row at this very value, under a tail as heavy as Cauchy's.
                chance = min(step * width / (width + gap) ** 2, _MAX_CHANCE if is_only_negative else 1)
                yield Suspect(float(value), int(n_rows[at]), counts[at] * math.log(max(chance, 1e-300)))


def _is_in_outlying_row(X: Floats, position: int, value: float, low: Floats, high: Floats) -> bool:
    """Whether the value's row is extreme in most columns. Among many such values, some are spelled like codes."""
    row = X[np.argmax(X[:, position] == value)]
    return bool(np.mean((row != value) & (row != 0) & ((row == low) | (row == high))) > 0.5)


def _looks_typed(value: float) -> bool:
    """Whether a person or a program may have chosen a whole number: -1, 5000, 12345, or one near the largest float."""
    digits = f"{abs(value):.0f}"
    return len(set(digits)) <= 2 or digits in "123456789" or len(digits) > 15


def _marks_a_class(holds_value: Bools, labels: np.ndarray) -> bool:
    """Whether the value may be what every row of one class measures, and no other row."""
    held = labels[holds_value & (labels >= 0)]
    if len(held):
        return len(held) > 1 and np.array_equal(labels == held[0], holds_value & (labels >= 0))
    return bool(holds_value.mean() * np.count_nonzero(labels >= 0) > -math.log(_MAX_CHANCE))

"""Recognize columns that name or count the rows, and so are no features. Each test gives its reason, or None."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from ssmbc._typing import Floats, Ints

MAX_SWEPT_LEVELS = 100
_HEAD_ROWS = 20
_MIN_COUNTER_ROWS = 10
_MIN_EVEN_STEPS = 0.95
_LOG_CHANCE_OF_NO_TIES = math.log(1e-8)
_MIN_RANK_COLUMNS = 3
_SAVED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?")
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[ ._-])?id)|.*[a-z]I[dD]|index|level_0")


def explain_text_identifier(n_levels: int, n_observed: int) -> str | None:
    """Why a text column with this many distinct values is an identifier."""
    if n_levels > MAX_SWEPT_LEVELS or n_levels > max(n_observed / 2, 9) or n_levels == n_observed > 4:
        return f"has {n_levels} distinct values in {n_observed} rows"
    return None


def find_numeric_identifiers(
    X: Floats, names: Sequence[Hashable], candidates: Sequence[int], label_codes: Ints
) -> Iterator[tuple[int, str]]:
    """The position and the reason of each of the ``candidates`` among the columns that identifies or counts rows."""
    head = X[:_HEAD_ROWS]
    whole = np.flatnonzero(~(np.floor(head) < head).any(axis=0))
    ordered = np.sort(head[:, whole], axis=0)
    start_whole, start_distinct = set(whole.tolist()), set(whole[~(ordered[1:] == ordered[:-1]).any(axis=0)].tolist())
    without_ties = []
    for position in candidates:
        name = str(names[position])
        if name.startswith("U") and _SAVED_INDEX.fullmatch(name):
            yield position, "is the index of a saved table"
            continue
        is_named_so = position in start_whole and _IDENTIFIER_NAME.fullmatch(name)
        if not (is_named_so or position in start_distinct):
            continue
        values = X[:, position][~np.isnan(X[:, position])]
        if (np.floor(values) < values).any():
            continue
        if _steps_evenly(values):
            yield position, "counts the rows"
        elif _climbs_without_breaks(values) and _is_sorted_by_class(label_codes):
            yield position, "numbers the rows of a table that is sorted by class"
        elif is_named_so and len(np.unique(values)) > 2:
            yield position, "is named like an identifier and holds whole numbers"
        elif _lacks_expected_ties(values):
            without_ties.append(position)
    # A shuffled row counter looks just like a column of ranks, but ranks come many at a time.
    if len(without_ties) < _MIN_RANK_COLUMNS:
        yield from ((position, "gives each row a number of its own") for position in without_ties)


def _steps_evenly(values: Floats) -> bool:
    if len(values) < _MIN_COUNTER_ROWS:
        return False
    steps = np.diff(values)
    usual = np.median(steps[:1000])
    return bool(usual != 0 and np.mean(steps == usual) >= _MIN_EVEN_STEPS)


def _climbs_without_breaks(values: Floats) -> bool:
    """Whether the values are what is left of a row counter once rows are dropped at random."""
    if len(values) < _HEAD_ROWS:
        return False
    steps = np.diff(values)
    return bool(steps.min() > 0 and steps.max() < steps.mean() * (math.log(len(steps)) + 5))


def _is_sorted_by_class(label_codes: Ints) -> bool:
    labeled = label_codes[label_codes >= 0]
    n_classes = labeled.max(initial=-1) + 1
    return bool(1 < n_classes <= len(labeled) / 5 and np.count_nonzero(np.diff(labeled)) == n_classes - 1)


def _lacks_expected_ties(values: Floats) -> bool:
    """Whether the whole numbers are all distinct, although measurements over that range would surely have ties."""
    n_possible = np.ptp(values) + 1
    if n_possible < len(values):
        return False
    # The birthday problem. No distribution makes ties rarer than the uniform does.
    log_chance = np.log1p(-np.arange(len(values)) / n_possible).sum()
    return bool(log_chance < _LOG_CHANCE_OF_NO_TIES and np.diff(np.sort(values)).all())

"""Recognize columns that name or count the rows, and so are no features."""

import math
import re
from collections.abc import Hashable, Sequence

import numpy as np

from ssmbc._typing import Bools, Floats, Ints

MAX_SWEPT_LEVELS = 100
FEWEST_ROWS = 10  # in fewer, measurements may well be evenly spaced, and categories nearly all distinct
EVEN_SHARE = 0.95  # of a counter's steps are alike: it may start anew in each class, or skip a few rows
MAX_CHANCE = 1e-8  # that measurements have no ties. It is small, since a table may have many thousand columns
_SAVED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?")
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[ ._-])?id)|.*[a-z]I[dD]|index|level_0")
_UNTIED = "gives each row a number of its own"


def explain_text_identifier(n_levels: int, n_observed: int) -> str | None:
    """Return why a text column with this many distinct values is an identifier, or None if it is not."""
    is_mostly_distinct = n_levels > n_observed / 2 and n_levels >= FEWEST_ROWS
    is_all_distinct = n_levels == n_observed >= FEWEST_ROWS / 2
    if n_levels > MAX_SWEPT_LEVELS or is_mostly_distinct or is_all_distinct:
        return f"has {n_levels} distinct values in {n_observed} rows"
    return None


def find_numeric_identifiers(
    X: Floats, names: Sequence[Hashable], is_candidate: Bools, label_codes: Ints
) -> dict[int, str]:
    """Return the positions of the candidate columns that identify or count the rows, each with the reason."""
    head = np.sort(X[: 2 * FEWEST_ROWS], axis=0)
    starts_whole = np.all(~(np.floor(head) < head), axis=0).tolist()
    starts_distinct = np.all(head[1:] != head[:-1], axis=0).tolist()
    reasons = {}
    for j in np.flatnonzero(is_candidate).tolist():
        name = str(names[j])
        if name.startswith("Unnamed") and _SAVED_INDEX.fullmatch(name):
            reasons[j] = "is the index of a saved table"
        elif starts_whole[j] and (starts_distinct[j] or _IDENTIFIER_NAME.fullmatch(name)):
            reasons[j] = _explain_numbers(name, X[:, j][~np.isnan(X[:, j])], label_codes)
    # A shuffled row counter looks just like a column of ranks, but ranks come many at a time.
    are_ranks = list(reasons.values()).count(_UNTIED) > 2
    return {j: reason for j, reason in reasons.items() if reason and not (are_ranks and reason == _UNTIED)}


def _explain_numbers(name: str, values: Floats, label_codes: Ints) -> str:
    """Return why a column with these values is an identifier, or "" if it is not."""
    if (np.floor(values) < values).any():
        return ""
    steps = np.diff(values)
    if len(values) >= FEWEST_ROWS and _are_even(steps):
        return "counts the rows"
    if len(values) >= 2 * FEWEST_ROWS and _is_thinned_counter(steps) and _is_sorted_by_class(label_codes):
        return "numbers the rows of a table that is sorted by class"
    if _IDENTIFIER_NAME.fullmatch(name) and len(np.unique(values)) > 2:
        return "is named like an identifier and holds whole numbers"
    return _UNTIED if _lacks_expected_ties(values) else ""


def _are_even(steps: Floats) -> bool:
    """Whether nearly all steps are the same one, and that is not 0."""
    usual = np.median(steps[:1000])  # more only take longer
    return bool(usual != 0 and np.mean(steps == usual) >= EVEN_SHARE)


def _is_thinned_counter(steps: Floats) -> bool:
    """Whether these are the steps of a row counter from which rows were dropped at random.

    Such steps are about exponential, so the largest of n exceeds log n + c times their mean with a chance of e^-c."""
    return bool(steps.min() > 0 and steps.max() < steps.mean() * (math.log(len(steps)) + 5))


def _is_sorted_by_class(label_codes: Ints) -> bool:
    """Whether each class's labeled rows stand together, and are too many to do so by chance."""
    labeled = label_codes[label_codes >= 0]
    n_classes = labeled.max(initial=-1) + 1
    n_runs = np.count_nonzero(np.diff(labeled)) + 1
    return bool(1 < n_runs == n_classes <= len(labeled) / (FEWEST_ROWS / 2))


def _lacks_expected_ties(values: Floats) -> bool:
    """Whether the whole numbers are all distinct, although measurements over that range would surely have ties."""
    n_possible = np.ptp(values) + 1
    if n_possible < len(values):
        return False
    # The birthday problem. No distribution makes ties rarer than the uniform does.
    log_chance = np.log1p(-np.arange(len(values)) / n_possible).sum()
    return bool(log_chance < math.log(MAX_CHANCE) and np.diff(np.sort(values)).all())

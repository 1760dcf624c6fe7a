"""Read experts' votes, in either layout, into counts per type."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data import Markers, as_pandas, did_you_mean, read_labels
from ssmbc._data.columns import holds_categories, read_numbers
from ssmbc._data.frame import Frame
from ssmbc._data.identifiers import explain_text_identifier, find_numeric_identifiers
from ssmbc._data.labels import as_list
from ssmbc._data.wording import name_row
from ssmbc._runtime.options import check_choice
from ssmbc._typing import Floats
from ssmbc.exceptions import LabelError, OptionError

Merge = Mapping[Hashable, Hashable | Iterable[Hashable]] | None

EXPERT_NAME = re.compile(r"(expert|rater|annotator|judge|voter)", re.IGNORECASE)
KEEP_ONLY_VOTES = "Pass only the columns of votes, with the cells' names as the index."
MIN_ROWS_TO_JUDGE = 10


def count_votes(votes: pd.DataFrame, merge: Merge, layout: str, unlabeled: Markers) -> pd.DataFrame:
    """Cells × types: how many experts chose each type, after merging. The arguments are those of ``consensus``."""
    votes = as_pandas(votes)
    Frame(votes).require(votes.columns)
    check_choice("layout", layout, ("auto", "counts", "experts"))
    if not votes.notna().any(axis=None):
        raise LabelError("The table holds no votes. Give a row per cell, and a column per type or per expert.")
    if layout == "auto":
        layout = recognize_layout(votes)
    counts = read_counts(votes) if layout == "counts" else tally_experts(votes, unlabeled)
    return merge_types(counts, merge or {})


def recognize_layout(votes: pd.DataFrame) -> str:
    """Text is one column per expert. Numbers are counts, unless they look like experts' codes for the types."""
    is_text = {name: holds_categories(column) for name, column in votes.items() if column.notna().any()}
    if all(is_text.values()) or all(EXPERT_NAME.match(str(name)) for name in votes):
        return "experts"
    if any(is_text.values()):
        text, numbers = (next(name for name in is_text if is_text[name] == wanted) for wanted in (True, False))
        raise LabelError(f"Column {text!r} holds text, but {numbers!r} holds numbers. {KEEP_ONLY_VOTES}")
    # A vote for one type is none for another, so counts fall as others rise. Experts' codes rise together.
    values = as_numbers(votes)
    if len(values) >= MIN_ROWS_TO_JUDGE and values.sum(axis=1).var() > 1.5 * values.var(axis=0).sum():
        raise LabelError(
            "These numbers could be counts of votes, or each expert's code for a type. Pass layout='counts' if each "
            "column is a type, or layout='experts' if each is an expert."
        )
    return "counts"


def as_numbers(votes: pd.DataFrame) -> Floats:
    """The table's values, with 0 for a missing one. Raises unless they are whole numbers from 0 up."""
    values = np.column_stack([read_numbers(column) for _, column in votes.items()]).astype(np.float64)
    values[np.isnan(values)] = 0
    is_count = np.isfinite(values) & (values >= 0) & (values == np.floor(values))
    if not is_count.all():
        row, column = np.argwhere(~is_count)[0]
        raise LabelError(
            f"Column {votes.columns[column]!r} holds {values[row, column]} in {name_row(votes.index, row)}, which is "
            "no count of votes. Give counts, not shares, or pass layout='experts' if each column is an expert."
        )
    return values


def read_counts(votes: pd.DataFrame) -> pd.DataFrame:
    """A table with one column per type, checked."""
    values = as_numbers(votes)
    if np.ptp(values.sum(axis=1)) > 0:
        no_labels = np.full(len(votes), -1)
        identifiers = find_numeric_identifiers(values, list(votes), np.ones(votes.shape[1], dtype=bool), no_labels)
        if identifiers:
            position, reason = min(identifiers.items())
            raise LabelError(f"Column {votes.columns[position]!r} {reason}. {KEEP_ONLY_VOTES}")
    return pd.DataFrame(values.astype(np.int64), votes.index, votes.columns)


def tally_experts(votes: pd.DataFrame, unlabeled: Markers) -> pd.DataFrame:
    """The counts of a table with one column per expert. What marks an unlabeled row elsewhere is no vote."""
    labels = read_labels(pd.Series(votes.to_numpy(dtype=object).ravel(), dtype=object, name="votes"), unlabeled)
    if not labels.classes:
        raise LabelError("No expert names a type for any cell.")
    codes = labels.codes.reshape(votes.shape)
    totals = np.bincount(codes[codes >= 0])
    for name, column in zip(votes, codes.T, strict=True):
        used, n_uses = np.unique(column[column >= 0], return_counts=True)
        if (n_uses == totals[used]).all() and (reason := explain_text_identifier(len(used), n_uses.sum())):
            raise LabelError(f"Column {name!r} {reason}, and no other column uses them. {KEEP_ONLY_VOTES}")
    counts = np.column_stack([(codes == code).sum(axis=1) for code in range(len(labels.classes))])
    return pd.DataFrame(counts, votes.index, pd.Index(labels.classes, tupleize_cols=False))


def merge_types(counts: pd.DataFrame, merge: Mapping[Hashable, Any]) -> pd.DataFrame:
    """Add up the votes of the types that ``merge`` joins."""
    if not isinstance(merge, Mapping):
        raise OptionError("merge must be a mapping, as in merge={'basket': ['CB', 'LB']}.")
    new_names: dict[Hashable, Hashable] = {}
    for key, value in merge.items():
        olds, new = (as_list(value), key) if pd.api.types.is_list_like(value) else ([key], value)
        for old in olds:
            if old not in counts:
                raise OptionError(f"merge names {old!r}, which is not a type in the votes.{did_you_mean(old, counts)}")
            if new_names.setdefault(old, new) != new:
                raise OptionError(f"merge puts {old!r} in both {new_names[old]!r} and {new!r}. Choose one.")
    types = pd.Index([new_names.get(name, name) for name in counts], name="type")
    return counts.T.groupby(types, sort=False).sum().T

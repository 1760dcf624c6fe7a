"""Labels, and shares of a label, from experts' votes."""

from collections.abc import Iterable
from numbers import Real

import numpy as np
import pandas as pd

from ssmbc._data import Markers
from ssmbc._typing import Ints
from ssmbc.exceptions import OptionError
from ssmbc.neurons._votes import Merge, count_votes


def consensus(
    votes: pd.DataFrame, threshold: int, merge: Merge = None, *, layout: str = "auto", unlabeled: Markers = None
) -> pd.Series:
    """The type on which at least ``threshold`` experts agree, for each cell.

    Parameters
    ----------
    votes : DataFrame
        One row per cell. Either one column per type, holding counts, or one column per expert, holding types.
        A missing value is no vote.
    threshold : int
        The least number of votes for the leading type.
    merge : mapping, optional
        Types to treat as one, as ``{"B": ["CB", "LB"]}`` or ``{"CB": "B", "LB": "B"}``. Their votes are added up
        before the threshold applies.
    layout : "auto", "counts" or "experts"
        Needed only when experts' types are coded as numbers.
    unlabeled : value or list of values, optional
        What an expert writes for no vote, such as "unknown"; as for ``ssmbc.fit``.

    Returns
    -------
    categorical Series on ``votes.index``
        Missing where no type reaches the threshold, or where two tie for the lead.
    """
    counts = count_votes(votes, merge, layout, unlabeled)
    labels = pd.Categorical.from_codes(_leading_types(counts, threshold), counts.columns.rename(None))
    return pd.Series(labels.remove_unused_categories(), counts.index, name="type")


def threshold_table(
    votes: pd.DataFrame,
    thresholds: Iterable[int] | None = None,
    merge: Merge = None,
    *,
    layout: str = "auto",
    unlabeled: Markers = None,
) -> pd.DataFrame:
    """How many cells ``consensus`` gives to each type, at each threshold.

    Returns
    -------
    DataFrame, thresholds × types
        With the totals ``unlabeled`` and ``labeled`` as its last columns. The default thresholds run from half of the
        experts to all of them, taking the most votes that any cell has as their number.
    """
    counts = count_votes(votes, merge, layout, unlabeled)
    n_experts = int(counts.sum(axis=1).max())
    if thresholds is None:
        thresholds = range(max((n_experts + 1) // 2, 1), max(n_experts, 1) + 1)
    index = pd.Index(np.ravel(list(thresholds) if isinstance(thresholds, Iterable) else thresholds), name="threshold")
    rows = []
    for threshold in index:
        unlabeled, *kept = np.bincount(_leading_types(counts, threshold) + 1, minlength=counts.shape[1] + 1)
        rows.append([*kept, unlabeled, sum(kept)])
    return pd.DataFrame(rows, index, [*counts, "unlabeled", "labeled"])


def vote_shares(
    votes: pd.DataFrame, merge: Merge = None, *, layout: str = "auto", unlabeled: Markers = None
) -> pd.DataFrame:
    """Each type's share of a cell's votes, ready for ``ssmbc.fit(..., label_probabilities=)``.

    Returns
    -------
    DataFrame, cells × types
        A row sums to one, or to zero (unlabeled) if the cell has no vote.
    """
    counts = count_votes(votes, merge, layout, unlabeled)
    return counts / np.maximum(counts.to_numpy().sum(axis=1, keepdims=True), 1)


def _leading_types(counts: pd.DataFrame, threshold: int) -> Ints:
    if not isinstance(threshold, Real) or not float(threshold).is_integer() or threshold < 1:
        raise OptionError(f"threshold={threshold!r} is no number of votes. Use a whole number from 1 up.")
    values = counts.to_numpy()
    most = values.max(axis=1)
    is_clear = (most >= threshold) & ((values == most[:, None]).sum(axis=1) == 1)
    return np.where(is_clear, values.argmax(axis=1), -1)

"""Read the labels that ``update`` is given, on part of a fit's index."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data.labels import Labels, Markers, as_list, read_labels, refuse_near_misses
from ssmbc._data.levels import level_key, read_levels, recode, respell
from ssmbc._typing import Ints
from ssmbc.exceptions import LabelError


def read_further_labels(
    given: Any, index: pd.Index, names: Sequence[Hashable], earlier: Labels, unlabeled: Markers
) -> Labels:
    """The ``given`` labels, for all the rows of ``index``. They may use the fit's ``names``, and any others.

    What marked a row as unlabeled among the ``earlier`` labels still does. Only the other values pass the checks of a
    label column, since the fit has settled what its own names mean."""
    if isinstance(given, Mapping):
        given = pd.Series(given, dtype=object)
    if not isinstance(given, pd.Series):
        raise LabelError("update takes a Series of labels on the data's index, as in data.loc[rows, 'type'].")
    given_codes, levels = read_levels(given)
    codes, levels = _align(given_codes, given.index, index), respell(levels, names)

    markers = set() if unlabeled is None else set(map(level_key, as_list(unlabeled)))
    levels_kept = [x for x in levels if level_key(x) not in markers and repr(x) not in earlier.unlabeled_counts]
    fresh = [level for level in levels_kept if level not in names]
    is_declared = isinstance(given.dtype, pd.CategoricalDtype)
    column = pd.Series(
        pd.Categorical.from_codes(recode(codes, levels, fresh), pd.Index(fresh, dtype=object, tupleize_cols=False))
    )
    fresh = read_labels(column.astype("category" if is_declared else object).rename(given.name), unlabeled).classes
    if not is_declared:
        refuse_near_misses(fresh, names, "The update, beside the fit,")
    classes = [level for level in levels_kept if level in names or level in fresh]
    return Labels(recode(codes, levels, classes), classes, {})


def _align(codes: Ints, given: pd.Index, wanted: pd.Index) -> Ints:
    """The ``codes`` of the rows ``given``, on the index ``wanted``, with -1 for its other rows."""
    if given.equals(wanted):
        return codes
    positions = np.flatnonzero(~wanted.duplicated(keep=False))
    found = wanted[positions].get_indexer(given)
    for row in given[found < 0].tolist()[:1]:
        if row in wanted:
            raise LabelError(
                f"The data's index has several rows called {row!r}, so that label cannot be matched. Give a Series on "
                "the whole index, with a missing value for each row that gets no label."
            )
        raise LabelError(
            f"The labels name the row {row!r}, which is not in the data's index. Its first row is "
            f"{wanted[:1].tolist()[0]!r}."
        )
    is_label = codes >= 0
    aligned = np.full(len(wanted), -1)
    aligned[positions[found[is_label]]] = codes[is_label]
    for row in given[is_label & (aligned[positions[found]] != codes)].tolist()[:1]:
        raise LabelError(f"The labels give the row {row!r} two classes. Keep one.")
    return aligned

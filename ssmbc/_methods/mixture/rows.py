"""Which rows are evidence, how much each counts, and an order for them that owes nothing to the table's."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data.numeric.columns import Columns, row_blocks
from ssmbc._data.units import find_units
from ssmbc._methods.mixture.model.sample import LabelCodes
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints


class FittedRows(NamedTuple):
    """The rows that a model is fitted to, and every row's label once copies have shared theirs."""

    rows: Ints | slice
    labels: LabelCodes
    weight: Floats  # they average 1, and rows that depend on each other share that
    units: Ints
    all_labels: LabelCodes


def weigh_rows(X: Floats, labels: LabelCodes, weight: Floats, sees_copies: bool) -> FittedRows:
    """Leave out the rows of weight 0 and, if the model ``sees_copies``, all but the first of each set of copies."""
    rows: Ints | slice = slice(None) if weight.all() else np.flatnonzero(weight)
    kept, weight = labels.take(rows), weight[rows]
    units = (
        find_units(X[rows], labels=np.where(kept.code < kept.n_classes, kept.code, -1))
        if sees_copies
        else np.arange(len(weight))
    )
    if units.max() + 1 < len(units):
        rows, shares = np.arange(len(X))[rows], labels.shares()
        keys, tied = np.zeros(len(rows), dtype=np.uint64), np.bincount(units)[units] > 1
        keys[tied] = pd.util.hash_pandas_object(pd.DataFrame(X[rows[tied]]), index=False)
        _, first, copy_of = np.unique(
            np.column_stack([units.astype(np.uint64), keys]), return_index=True, return_inverse=True, axis=0
        )
        pooled = np.zeros((len(first), labels.n_classes))
        np.add.at(pooled, copy_of, shares[rows] * weight[:, None])
        shares[rows] = np.where((kept.code >= 0)[:, None], shares[rows], pooled[copy_of])
        rows, units, kept, labels = (
            rows[first],
            units[first],
            LabelCodes.from_shares(pooled),
            LabelCodes.from_shares(shares),
        )
        weight = np.bincount(copy_of, weight) / np.bincount(copy_of) / np.bincount(units)[units]
    return FittedRows(rows, kept, weight * ((units.max() + 1) / weight.sum()), units, labels)


def order_rows(X: Floats, columns: Columns, label: Ints, threads: Threads) -> Ints:
    """The rows from the lowest values to the highest, whatever the order and the units of the columns."""

    def key(rows: slice) -> Floats:
        levels = columns.levels(X[rows])
        z = columns.scaled(X[rows]).z
        z /= 4 + np.abs(z)
        return np.nansum(z, axis=1) + np.where(levels < 0, 0, rarity[levels]).sum(axis=1)

    levels = columns.levels(X)
    rarity = np.log1p(np.bincount(levels[levels >= 0], minlength=columns.first_level[-1] + 1))
    keys = np.concatenate(threads.map(key, row_blocks(*X.shape)))
    order = np.argsort(keys)
    return order if np.diff(keys[order]).min(initial=1) > 1e-10 else np.lexsort((label, keys.round(9)))

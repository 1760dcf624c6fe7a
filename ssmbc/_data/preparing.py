"""What is worked out once for a table: which rows are evidence, in which order, and each column's family and scale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ssmbc._data.dataset import Dataset, LabelCodes
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import (
    FAMILIES,
    SCALE,
    SPREAD,
    STEP,
    Columns,
    Survey,
    encode,
    row_blocks,
    survey_columns,
)
from ssmbc._data.numeric.relations import Relations, find_relations
from ssmbc._data.screen import screen_columns
from ssmbc._data.units import find_units
from ssmbc._numerics.moments import CLIP
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

KEY_DECIMALS = 9  # sort keys that agree so far differ by rounding alone


@dataclass(frozen=True)
class Prepared:
    """A user's table, and the ``data`` in it that a model is fitted to."""

    table: Dataset
    shared_labels: LabelCodes  # of every row of the table, once copies have shared theirs
    data: Encoded  # no copy and no row of weight 0, in an order that owes nothing to the table's
    rows: Ints  # the place of each of those in the table
    survey: Survey
    relations: Relations
    is_robust: bool

    def with_values(self, X: Floats, batches: Ints, threads: Threads) -> "Prepared":
        """The same after an adjustment has moved the table's values to ``X``, in these ``batches`` of the data.

        It moves them off their grid, so the families and the rounding steps stay those that were measured."""
        values = X[self.rows]
        survey = survey_columns(values, declared_families(self.survey.family), self.is_robust, threads)
        survey.facts[STEP] = self.survey.facts[STEP]
        columns = encode(survey, self.relations.target)
        data = replace(self.data, X=values, columns=columns, batches=batches if batches.any() else None)
        relations = replace(self.relations, noise=None)
        return replace(self, table=replace(self.table, X=X), data=data, survey=survey, relations=relations)._screened()

    def _screened(self) -> "Prepared":
        """The same without the idle columns of a very wide table, which are then simulated as noise."""
        if not self.is_robust or not len(screened := screen_columns(self.data, self.survey)):
            return self
        columns = encode(self.survey.without(screened), self.relations.target)
        noise = np.where(columns.family == "screened", self.survey.facts[SCALE], 0)
        return replace(self, data=replace(self.data, columns=columns), relations=replace(self.relations, noise=noise))


def prepare(
    table: Dataset, families: Mapping[int, str], is_robust: bool, threads: Threads, sort: bool = True
) -> Prepared:
    """The table, made ready for a model. One that ``is_robust`` takes every family, and sees through copies.

    To ``sort`` the rows takes a copy of them, which a long table does without."""
    rows = np.flatnonzero(table.weight)
    data, shared_labels = table if len(rows) == len(table) else table.take(rows), table.labels
    sure_labels = np.where(data.labels.code < data.labels.n_classes, data.labels.code, -1)
    units = find_units(data.X, labels=sure_labels) if is_robust else np.arange(len(data))
    data, n_units = replace(data, units=units), units.max() + 1
    if n_units < len(data):
        data, rows, shared_labels = _merge_copies(data, rows, table.labels)
    data = replace(data, weight=data.weight * (n_units / data.weight.sum()))

    survey = survey_columns(data.X, families, is_robust, threads)
    relations = find_relations(data.X, survey, is_robust)
    columns = encode(survey, relations.target)
    order = order_rows(data.X, columns, data.labels.strata, threads) if sort else slice(None)
    ordered = Encoded.of(data.take(order), columns)
    return Prepared(table, shared_labels, ordered, rows[order], survey, relations, is_robust)._screened()


def declared_families(family: np.ndarray) -> dict[int, str]:
    """The families that a survey found, for another survey to keep."""
    return {column: name for column, name in enumerate(family.tolist()) if name in (*FAMILIES, SPREAD)}


def order_rows(X: Floats, columns: Columns, label: Ints, threads: Threads) -> Ints:
    """The rows from the lowest values to the highest, whatever the order and the units of the columns.

    A row's key sums its scaled values, each bent into (-1, 1), and the log frequencies of its levels."""
    levels = columns.levels(X)
    log_frequency = np.log1p(np.bincount(levels[levels >= 0], minlength=columns.first_level[-1] + 1))

    def key(rows: slice) -> Floats:
        z = columns.scaled(X[rows]).z
        return np.nansum(z / (CLIP + np.abs(z)), axis=1) + log_frequency[levels[rows]].sum(axis=1)

    keys = np.concatenate(threads.map(key, row_blocks(*X.shape)))
    order = np.argsort(keys)
    has_ties = (np.diff(keys[order]) < 0.1 ** (KEY_DECIMALS + 1)).any()
    return np.lexsort((label, keys.round(KEY_DECIMALS))) if has_ties else order


def _merge_copies(data: Dataset, rows: Ints, labels: LabelCodes) -> tuple[Dataset, Ints, LabelCodes]:
    """``data`` with one row for each set of exact copies, its ``rows`` in the table, and the table's ``labels`` shared.

    The row that stays has the pooled labels of its copies. The rows that stay of a unit share the weight of one."""
    units = data.blocks.units
    is_in_set = np.bincount(units)[units] > 1
    values = np.zeros(len(data), dtype=np.uint64)
    unsigned = data.X[is_in_set] + 0.0  # pandas 2 hashes -0.0 apart from 0.0
    values[is_in_set] = pd.util.hash_pandas_object(pd.DataFrame(unsigned), index=False)
    keys = np.column_stack([units.astype(np.uint64), values])
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True, axis=0)

    shares = labels.shares()
    pooled = np.zeros((len(first), labels.n_classes))
    np.add.at(pooled, copy_of, shares[rows] * data.weight[:, None])
    shares[rows[~data.labeled]] = pooled[copy_of[~data.labeled]]

    mean_weight = np.bincount(copy_of, data.weight) / np.bincount(copy_of)
    weight = mean_weight / np.bincount(units[first])[units[first]]
    merged = replace(data.take(first), labels=LabelCodes.from_shares(pooled), weight=weight)
    return merged, rows[first], LabelCodes.from_shares(shares)

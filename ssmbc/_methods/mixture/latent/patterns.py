"""A table as latent class analysis reads it: every value as it is, and each pattern of answers once."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ssmbc._data.dataset import Dataset, is_informed
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import READS, sorted_columns
from ssmbc._data.preparing import Prepared, prepare
from ssmbc._methods.mixture.model.em import Fit, Problem, Rules
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.model.transformation import Transformation, plain_transformation, residualize
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError

FAMILIES = ("continuous", "binary", "ordinal", "categorical")
# A column of numbers with at most so many values is an item, whose answers each have a probability. A normal would
# collapse on them. With more, a class needs too many parameters.
MOST_ANSWERS = 10
ROWS_PER_ANSWER = 3  # with fewer, a column has few values only because the table is short


def check_families(declared: Mapping[int, str], names: Sequence[Hashable] | pd.Index) -> None:
    """Refuse a family that the model lacks, and that a normal would stand in for unseen."""
    for column, family in declared.items():
        if family not in (*FAMILIES, READS):
            raise FeatureError(
                f'families calls column {names[column]!r} {family}, which model="latent" has no distribution for. '
                'Call it "categorical" or "continuous".'
            )


def prepare_items(table: Dataset, declared: Mapping[int, str], threads: Threads) -> Prepared:
    """The table, in which every column that varies counts, and every row of some weight with a value or a label."""
    table = replace(table, weight=table.weight * is_informed(table.X, table.labeled))
    ordered = sorted_columns(table.X if table.weight.all() else table.X[table.weight > 0])
    n_values = 1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
    n_seen = (ordered == ordered).sum(axis=1)
    is_item = (n_values == 2) | ((n_values <= MOST_ANSWERS) & (n_seen >= ROWS_PER_ANSWER * n_values))
    items = {int(j): "binary" if n_values[j] == 2 else "ordinal" for j in np.flatnonzero(is_item)}
    return prepare(table, items | dict(declared), is_robust=False, threads=threads, sort=False)


def floored_scale(data: Encoded) -> Transformation:
    """The numbers as they are, with a least variance that keeps the likelihood finite.

    A rounded column has the floor of its step. In any other, no class is narrower than the median gap between
    neighboring values, so that one row has little more density in a class of its own than it has in the table."""
    plain = plain_transformation(data.columns)
    floor = plain.floor.copy()
    unrounded = np.flatnonzero(data.columns.step == 0)
    for j, gaps in zip(unrounded, np.diff(sorted_columns(data.scaled.z[:, unrounded])), strict=True):
        if len(gaps := gaps[gaps > 0]):
            floor[j] = max(floor[j], np.partition(gaps, len(gaps) // 2)[len(gaps) // 2] ** 2)
    return replace(plain, floor=floor)


def pose(data: Encoded, scale: Transformation, threads: Threads) -> Problem:
    """The problem of these rows. If they hold no numbers, those with the same answers and label are one row."""
    residuals, labels, weight = residualize(data, scale), data.labels, data.weight
    if not len(data.columns.numeric):
        rows, weight = _count_patterns(residuals.levels, labels.code, weight)
        residuals, labels = residuals.take(rows), labels.take(rows)
    return Problem(residuals, labels, weight, Rules(least_mass=0), threads)


def as_model(prepared: Prepared, fit: Fit) -> Model:
    """The model of a fit to the table's problem."""
    return Model(
        columns=prepared.data.columns,
        relations=prepared.relations,
        transformation=fit.problem.transformation,
        mixture=fit.mixture,
        is_thesis=False,
        class_of=np.arange(fit.size),
        core=np.ones(fit.size, dtype=bool),
        ensemble=None,
        n_rows=len(prepared.data),
    )


def _count_patterns(levels: np.ndarray, code: np.ndarray, weight: Floats) -> tuple[np.ndarray, Floats]:
    """One row of each pattern, and the weight of all its rows."""
    narrow = np.min_scalar_type(-2 - max(levels.max(initial=0), code.max()))  # short integers sort faster
    keys = np.vstack([levels.T, code], dtype=narrow, casting="unsafe")
    order = np.lexsort(keys)
    keys = keys.take(order, axis=1)
    first = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    return order[first], np.add.reduceat(weight[order], first)

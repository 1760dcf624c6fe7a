"""The tables that have a line for each fitted row, on the rows' own index. ``Results`` describes each of them.

Each is a function of rows in memory, so that a partition of a Dask DataFrame gives its piece of the table.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ssmbc._methods.common.rows import RowsInMemory
from ssmbc._typing import Ints

ROUNDING = 1e-9  # by which a sum of probabilities may fall short of 1


def classification(rows: RowsInMemory) -> pd.Series:
    return pd.Series(rows.model.names.decode(rows.assigned), rows.data.index, name=rows.data.design.label)


def classification_at(rows: RowsInMemory, probability: float) -> pd.Series:
    """The deepest name that has this probability. A parent's is the sum over the classes under it."""
    names, tree = rows.model.names, rows.model.names.hierarchy
    choices = names.with_parents
    chances = rows.model.posterior() @ tree.covers(choices, names.all).T
    depth = np.array([len(choices) + 1] * len(names.all) + [len(tree.lineage(parent)) for parent in tree.parents])
    merit = np.where(chances >= probability - ROUNDING, 2 * depth + chances, -1)
    codes = np.column_stack([merit, np.zeros(len(merit))]).argmax(axis=1)
    categories = _as_categories([*choices, names.unknown])
    return pd.Series(pd.Categorical.from_codes(codes, categories), rows.data.index, name=rows.data.design.label)


def posterior(rows: RowsInMemory) -> pd.DataFrame:
    return pd.DataFrame(rows.model.posterior(), rows.data.index, rows.model.names.index, copy=True)


def uncertainty(rows: RowsInMemory) -> pd.Series:
    values = np.maximum(1 - rows.model.posterior()[np.arange(len(rows.assigned)), rows.assigned], 0)
    return pd.Series(values, rows.data.index, name="uncertainty")


def outliers(rows: RowsInMemory) -> pd.Series:
    return pd.Series(rows.model.outliers, rows.data.index, name="outlier", copy=True)


def to_frame(rows: RowsInMemory) -> pd.DataFrame:
    names = [str(name) for name in rows.model.names.all]
    columns = {
        "class": pd.array(names, dtype="str").take(rows.assigned),
        "labeled": rows.is_labeled | rows.has_parent_label,
        "uncertainty": uncertainty(rows).to_numpy(),
        "outlier": rows.model.outliers,
    }
    probabilities = {f"p_{name}": column for name, column in zip(names, rows.model.posterior().T, strict=True)}
    return pd.DataFrame(columns | probabilities, rows.data.index)


def doubtful_labels(rows: RowsInMemory) -> pd.DataFrame:
    """The labeled rows for which a class outside their label is likelier, from the least likely label up."""
    names, codes = rows.model.names, rows.model.label_codes(rows.data)
    labeled = np.flatnonzero(codes >= 0)
    probabilities, is_own = rows.model.label_posterior(rows.data)[labeled], rows.model.allowed_classes()[codes[labeled]]
    own, others = (probabilities * is_own).sum(axis=1), probabilities * ~is_own
    doubted = np.flatnonzero(others.max(axis=1) > own)
    doubted = doubted[np.argsort(own[doubted], kind="stable")]
    columns = {
        "label": pd.Categorical.from_codes(codes[labeled[doubted]], _as_categories(names.with_parents)),
        "suggested": names.decode(others[doubted].argmax(axis=1)),
        "probability": others[doubted].max(axis=1),
    }
    return pd.DataFrame(columns, rows.data.index[labeled[doubted]])


def component_membership(rows: RowsInMemory, ranks: Ints) -> pd.Series:
    """Each row's component, numbered from 1 in the order of these ``ranks``."""
    return pd.Series(ranks[rows.component] + 1, rows.data.index, name="component")


def count_components(rows: RowsInMemory, ranks: Ints) -> pd.DataFrame:
    """The ``size`` and ``n_labeled`` of each component, under the same numbers. These add up over partitions."""
    member_of = ranks[rows.component]
    columns = {
        "size": np.bincount(member_of, minlength=len(ranks)),
        "n_labeled": np.bincount(member_of[rows.is_labeled], minlength=len(ranks)),
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(ranks) + 1, name="component"))


def _as_categories(names: list[Hashable]) -> pd.Index:
    return pd.Index(names, tupleize_cols=False)

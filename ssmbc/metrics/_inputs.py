"""Labels and features as users hold them, turned into codes and float64."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype, is_list_like
from scipy.sparse import issparse

from ssmbc._data.row_order import refuse_shuffled_index
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FeatureError, InputError, LabelError

DIRECT_CODES = 1000  # Integers this close together serve as their own codes, with no hashing.
UNLABELED_TEXT = ("", "?")
NUMBER_KINDS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")


def read_labels(labels: ArrayLike, name: str) -> Ints:
    """A code for each label, from 0 up and perhaps with gaps. Spaces around text do not count; none may be missing."""
    column = _as_column(labels, name)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu" and len(column):
        integers = column.to_numpy(dtype=np.int64)
        least = int(integers.min())
        if int(integers.max()) - least < DIRECT_CODES:
            return integers - least if least else integers
    codes, distinct = pd.factorize(column)
    if distinct.dtype.kind == "O":
        stripped = [label.strip() if isinstance(label, str) else label for label in distinct]
        merged, _ = pd.factorize(pd.Series(stripped, dtype=object).mask(lambda text: text.isin(UNLABELED_TEXT)))
        codes = np.append(merged, -1)[codes]
    if codes.min(initial=0) < 0:
        missing = column.index[codes < 0]
        raise LabelError(
            f"{name} has no label in {len(missing):,} of its rows, first in row {missing[:1].tolist()[0]!r}. "
            "An index needs a label for every row: select the labeled rows in both arguments."
        )
    return codes.astype(np.int64, copy=False)


def _as_column(labels: Any, name: str) -> pd.Series:
    shape = getattr(labels, "shape", None)
    if shape is not None and shape[1:] == (1,):
        return pd.DataFrame(labels).iloc[:, 0]
    if (shape is not None and len(shape) != 1) or not is_list_like(labels, allow_sets=False):
        given = f"has shape {shape}" if shape is not None else f"is a {type(labels).__name__}"
        raise LabelError(f"{name} {given}. Give one label for each row, as a list, an array or a Series.")
    if isinstance(labels, np.ndarray):
        labels = labels.astype(labels.dtype.newbyteorder("="), copy=False)
    column = pd.Series(labels, copy=False)
    if len(column) and isinstance(column.iloc[0], list | np.ndarray):
        raise LabelError(f"{name} holds a list in each row. Give one label for each row.")
    return column


def read_features(X: ArrayLike) -> Floats:
    """A finite rows × features array. A single column may be given as a vector."""
    if issparse(X):
        raise FeatureError("X is a sparse matrix. Pass X.toarray().")
    try:
        table = pd.DataFrame(X, copy=False)
    except ValueError as error:
        raise FeatureError("X must be a table of rows by features, as an array or a DataFrame.") from error
    if table.shape[1] == 0:
        raise FeatureError("X has no columns. Distances need at least one feature.")
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf" and infer_dtype(table.iloc[:, position]) not in NUMBER_KINDS:
            raise FeatureError(
                f"Column {table.columns.tolist()[position]!r} of X has dtype {dtype}, and distances need real numbers. "
                "Drop the column, or convert it with pd.to_numeric."
            )
    if (table.dtypes == "O").any():  # An object column may hold pd.NA, which does not convert to float.
        table = table.mask(table.isna(), np.nan)
    values = table.to_numpy(dtype=np.float64, na_value=np.nan)
    if not np.isfinite(values).all():
        row, position = np.argwhere(~np.isfinite(values))[0]
        raise FeatureError(
            f"Column {table.columns.tolist()[position]!r} of X holds {values[row, position]} in row "
            f"{table.index.tolist()[row]!r}, and distances need finite values. Drop that row or column, or fill it in."
        )
    return values


def check_same_rows(first: Any, second: Any, names: tuple[str, str], lengths: tuple[int, int]) -> None:
    """Rows are matched by position, so refuse unequal lengths, and pandas indexes that would match them otherwise."""
    if lengths[0] != lengths[1]:
        raise InputError(
            f"{names[0]} has {lengths[0]:,} rows, but {names[1]} has {lengths[1]:,}. Give both for the same rows."
        )
    refuse_shuffled_index(first, second, names[1], names[0])

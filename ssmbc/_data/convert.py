"""Take polars and Arrow tables as pandas ones. Neither library is imported: whoever holds such a table has done so."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ssmbc.exceptions import InputError

_REMEDIES = {"Series": "For one row, use data.loc[[row]].", "LazyFrame": "Call its collect() first."}
_REMEDIES["AnnData"] = "This call takes none, as fit, predict, annotate and evaluate do. Give it to_df().join(obs)."
_OF_SPARSE = "Wrap it in an anndata.AnnData, or fit ssmbc.SubspaceMixture to it."
_OF_DASK = "Only ssmbc.fit and the predictions of its results take a Dask DataFrame. Call its compute() first."


def as_pandas(data: Any) -> pd.DataFrame:
    """``data`` itself if it is a pandas DataFrame; a polars or Arrow table as one, on the row numbers."""
    if isinstance(data, pd.DataFrame):
        return data
    library, kind = type(data).__module__.partition(".")[0], type(data).__name__
    if (library, kind) == ("polars", "DataFrame"):
        names, columns = data.columns, [_from_polars(column) for column in data.iter_columns()]
    elif library == "pyarrow" and kind in ("Table", "RecordBatch"):
        names, columns = data.column_names, [column.to_pandas(integer_object_nulls=True) for column in data.columns]
    elif library == "dask":
        raise InputError(_OF_DASK)
    else:
        remedy = _REMEDIES.get(kind, _OF_SPARSE if issparse(data) else "Convert it with pandas.DataFrame(data).")
        raise InputError(f"The data must be an Arrow table, or a pandas or polars DataFrame, not {kind}. {remedy}")
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(names, axis=1)


def without_views(column: pd.Series) -> pd.Series:
    """``column``, as plain objects if it has one of Arrow's view types, on which pandas can do almost nothing."""
    if isinstance(column.dtype, pd.ArrowDtype) and "_view" in str(column.dtype):
        return pd.Series(column.array.__arrow_array__().to_pylist(), column.index, dtype=object, name=column.name)
    return column


def _from_polars(column: Any) -> Any:
    """One column's values. polars's own ``to_pandas`` needs pyarrow, and makes floats of integers with gaps."""
    dtype = column.dtype
    if dtype.is_float() or (dtype.is_integer() and not column.has_nulls()):
        return column.to_numpy()
    values = np.fromiter(column.to_list(), dtype=object, count=len(column))
    match type(dtype).__name__:
        case "Enum":
            return pd.Categorical(values, dtype.categories.to_list())
        case "Categorical":
            return pd.Categorical(values)
    return values

import numpy as np
import pandas as pd
import pytest

from ssmbc._data import read_model_data
from ssmbc.exceptions import InputError

pa = pytest.importorskip("pyarrow")

COLUMNS = {
    "y": [2, None, 1, 2, 1, None],
    "x": [0.5, None, 1.5, 2.25, 0.75, 3.5],
    "n": [3, 1, 4, 1, 5, 8],
    "flag": [True, None, False, True, True, False],
    "sex": ["m", "f", None, "f", "m", "m"],
}
EXPECTED = read_model_data("y ~ .", pd.DataFrame(COLUMNS))


def polars_table():
    pl = pytest.importorskip("polars")
    return pl.DataFrame(COLUMNS).with_columns(pl.col("sex").cast(pl.Categorical))


def with_string_view():
    return pa.table(COLUMNS | {"sex": pa.array(COLUMNS["sex"], pa.string_view())})


@pytest.mark.parametrize(
    "make",
    [
        polars_table,
        with_string_view,
        lambda: pa.record_batch(COLUMNS),
        lambda: with_string_view().to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_other_tables_are_read_as_pandas_ones_are(make):
    data = read_model_data("y ~ .", make(), missing=["n.d."])

    np.testing.assert_array_equal(data.X, EXPECTED.X)
    np.testing.assert_array_equal(EXPECTED.design.transform(make()), EXPECTED.X)
    assert [repr(name) for name in data.labels.classes] == ["1", "2"]
    assert data.index.equals(pd.RangeIndex(6))
    assert read_model_data("sex ~ x", make()).labels.classes == ["f", "m"]


@pytest.mark.parametrize("formula", ["y ~ .", "v ~ x", "y ~ log(v)"])
@pytest.mark.parametrize("values", [[[1, 2]] * 6, [{"a": 1}] * 6])
@pytest.mark.parametrize("in_pandas", [False, True])
def test_a_nested_column_is_refused_by_name(formula, values, in_pandas):
    table = pa.table(COLUMNS | {"v": values})
    table = table.to_pandas(types_mapper=pd.ArrowDtype) if in_pandas else table

    with pytest.raises(InputError, match="'v' holds lists"):
        read_model_data(formula, table)
    assert read_model_data("y ~ . - v", table).X.shape == (6, 4)


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(InputError, match="collect"):
        read_model_data("y ~ .", polars_table().lazy())

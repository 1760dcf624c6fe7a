"""Facts about pandas, patsy and statsmodels that the formula layer and the summaries rely on."""

import numpy as np
import pandas as pd
import patsy
import pytest
from statsmodels.iolib.table import SimpleTable


def test_factorize_codes_missing_as_minus_one_and_follows_the_categories_in_use():
    codes, values = pd.factorize(pd.Series(pd.Categorical(["a", None, "z"], ["z", "unused", "a"])), sort=True)

    assert codes.tolist() == [1, -1, 0]
    assert values.tolist() == ["z", "a"]
    assert isinstance(values, pd.CategoricalIndex)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT])
def test_factorize_knows_every_kind_of_missing(missing):
    assert pd.factorize(pd.Series(["a", missing], dtype=object))[0].tolist() == [0, -1]


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "boolean"])
def test_nullable_columns_have_a_numeric_kind_and_convert_with_nan(dtype):
    column = pd.Series([1, None], dtype=dtype)

    assert column.dtype.kind in "fib"
    np.testing.assert_array_equal(column.to_numpy(dtype=np.float64, na_value=np.nan), [1, np.nan])


@pytest.mark.parametrize("dtype", ["str", "string", "category"])
def test_text_that_would_convert_to_numbers_has_no_numeric_kind(dtype):
    assert pd.Series(["1"], dtype=dtype).dtype.kind not in "fiub"


def test_a_column_of_a_frame_is_a_view():
    values = np.zeros((3, 2))

    assert np.shares_memory(pd.DataFrame(values, copy=False).iloc[:, 1].to_numpy(), values)


def test_numpy_turns_markers_among_text_into_text():
    assert np.array(["a", -1, np.nan]).tolist() == ["a", "-1", "nan"]


def test_patsy_normalizes_white_space():
    assert patsy.EvalFactor("log( Q('a  b') )").code == "log(Q('a  b'))"


def test_a_simple_table_in_text_is_its_rows_between_two_rules():
    table = SimpleTable([["a", "1"], ["%s", "22"]], data_aligns="lr", colwidths=[3, 3], colsep="", table_dec_below="=")

    assert table.as_text().split("\n") == ["======", "a    1", "%s  22", "======"]


def test_statsmodels_escapes_no_html():
    assert "<b>" in SimpleTable([["<b>"]]).as_html()

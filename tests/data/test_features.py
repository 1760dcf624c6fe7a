import io
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from ssmbc._data import read_model_data
from ssmbc.exceptions import FeatureError, InputError, OptionError

N = 60
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"type": np.repeat(["a", "b", "c"], N // 3), "x": RNG.normal(size=N)})


def read(values, name="v", formula="type ~ .", dtype=None, **options):
    """BASE beside one more column, made by repeating ``values``."""
    column = pd.Series(values, dtype=dtype)
    table = BASE.copy()
    table[name] = column.iloc[np.arange(N) % len(column)].reset_index(drop=True)
    return read_model_data(formula, table, **options)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        *(([1, None, 0], dtype) for dtype in ("float32", "Float64", "Int8", "UInt64", object, "Sparse[float]")),
        ([True, None, False], "boolean"),
        ([True, np.nan, False], object),
        ([Decimal(1), pd.NA, 0.0], object),
        (["1.0", " ", " 0"], "str"),
    ],
)
def test_numbers_are_read_from_any_dtype(values, dtype):
    data = read(values, dtype=dtype)

    np.testing.assert_array_equal(data.X[:3, 1], [1, np.nan, 0])
    assert data.families == {}
    assert data.n_missing.tolist() == [0, N // 3]
    assert data.X.flags.c_contiguous
    assert data.X.dtype == np.float64


@pytest.mark.parametrize("dtype", [object, "str", "string", "category"])
def test_text_is_one_coded_feature(dtype):
    data = read(["m", "f", None, "m ", "", "?"], dtype=dtype)

    np.testing.assert_array_equal(data.X[:6, 1], [1, 0, np.nan, 1, np.nan, np.nan])
    assert data.families == {1: "categorical"}
    assert data.design.features[1].levels == ("f", "m")


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2/3", "5", "6"],
        ["4", "5a", "5b"],
        ["1st", "2nd"],
        ["18-25", "26-40", "65+"],
        ["WT", "5xFAD"],
        ["L1", "L5"],
    ],
)
def test_categories_made_of_digits_are_categories(values):
    assert set(read(values).design.features[1].levels) == set(values)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"{row},5" for row in range(N)], "'0,5' in row 0.*decimal="),
        (["980", "1,200", "3"], "'1,200' in row 1.*thousands="),
        (["1", "2", "n.d.", "3"], r"'n.d.' in row 2.*na_values=\['n.d.'\]"),
        (["n.d."] * 50 + ["1.5", "2.5"], "na_values"),
        ([1.5, 2.5, "?"], "na_values"),
        (["3 mm", "4 mm"], "'3 mm'.*converters"),
        *(([form.format(row) for row in range(20)], "converters") for form in ("{}mmHg", "{} 000", "{}.5 ± 0.1")),
        ([*"12345" * 9, "n.d.", "-", "?", "x", "missing", "none"], "na_values"),
        (["12%", "15%"], "converters"),
        (["<0.1", "0.4", "0.7"], "converters"),
    ],
)
def test_numbers_held_as_text_are_refused_with_the_option_that_helps(values, message):
    with pytest.raises(FeatureError, match=f"Column 'v'.*{message}"):
        read(values)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("name", [f"cell_{row}" for row in range(N)]),
        ("name", [f"2018_{row}_a" for row in range(N)]),
        ("name", pd.Categorical(range(N))),
        ("row", np.arange(N)),
        ("row", np.arange(N, 0, -1) * 10.0),
        ("row", np.arange(N).astype(str)),
        ("row", np.arange(N // 3)),
        ("row", RNG.permutation(N)),
        ("row", np.sort(RNG.choice(N + 20, N, replace=False))),
        ("row", np.sort(RNG.choice(50 * N, N, replace=False))),
        ("cell_id", RNG.integers(10**9, size=N)),
        ("AnimalID", [11, 12, 13]),
        ("day", pd.date_range("2020-01-01", periods=3)),
        ("day", ["2020-01-31", "2020-02-01"]),
        ("day", ["31/01/2020", "1/2/2020"]),
        ("found", BASE["type"]),
    ],
)
def test_identifiers_and_dates_swept_in_by_the_dot_are_refused(name, values):
    with pytest.raises(FeatureError, match=f"type ~ . - {name}\n"):
        read(values, name)
    assert read(values, name, f"type ~ . - {name}").design.names.tolist() == ["x"]


def test_one_error_gives_the_formula_that_works():
    table = pd.read_csv(io.StringIO(BASE.assign(day="2020-01-01", name=[f"c{row}" for row in range(N)]).to_csv()))

    with pytest.raises(FeatureError, match="- `Unnamed: 0`") as error:
        read_model_data("type ~ .", table)

    assert read_model_data(str(error.value).splitlines()[1], table).design.names.tolist() == ["x"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", np.sort(RNG.choice(10**4, N, replace=False)) + np.repeat([0, 10**5, 10**6], N // 3)),
        ("age", np.sort(RNG.integers(20, 60, N))),
        ("dose", np.linspace(0, 1, N)),
        ("weekday", np.arange(7)),
        ("acid", RNG.integers(0, 9, N)),
        ("glycemic index", RNG.integers(30, 99, N)),
        ("pipe_id", RNG.uniform(size=N)),
        ("has_id", [0, 1]),
        ("site", [f"site {row}" for row in range(20)]),
    ],
)
def test_honest_columns_pass_for_features(name, values):
    assert read(values, name).design.names.tolist() == ["x", name]


@pytest.mark.parametrize("n_rows", [5, 12, 25, 200])
def test_thousands_of_whole_number_measurements_and_ranks_pass(n_rows):
    rng = np.random.default_rng(n_rows)
    table = pd.DataFrame(rng.integers(0, rng.integers(5, 50 * n_rows, size=2000), size=(n_rows, 2000)))

    assert read_model_data("~ .", table).X.shape[1] > 1990
    assert read_model_data("~ .", table.iloc[:, :10].rank(method="first")).X.shape[1] == 10


def test_a_table_sorted_by_a_measurement_passes():
    table = BASE.assign(income=RNG.choice(10**6, N, replace=False)).sort_values("income")

    assert read_model_data("type ~ .", table).design.names.tolist() == ["x", "income"]


def test_naming_a_counter_keeps_it_but_a_date_is_never_a_feature():
    assert read(np.arange(N), formula="type ~ . + v").design.names.tolist() == ["x", "v"]
    with pytest.raises(FeatureError, match="days since"):
        read(pd.date_range("2020", periods=3), formula="type ~ v")


def test_constant_and_empty_columns_are_left_out_and_not_needed_again():
    table = BASE.assign(one=1, none=None, y=BASE["x"] ** 2, word="w", gaps=[2.0, np.nan] * (N // 2), z=-BASE["x"])

    data = read_model_data("type ~ .", table)

    assert data.design.left_out == {"one": "constant", "none": "all missing", "word": "constant", "gaps": "constant"}
    np.testing.assert_array_equal(data.X, table[["x", "y", "z"]])
    np.testing.assert_array_equal(data.design.transform(table[["z", "y", "x"]]), data.X)
    with pytest.raises(FeatureError, match="No feature varies"):
        read_model_data("type ~ one + none", table)


@pytest.mark.parametrize(
    ("values", "formula", "message"),
    [
        ([1, np.inf], "type ~ .", "'v' is inf in row 1"),
        ([1, -1e300], "type ~ .", "'v' is -1e.300 in row 1"),
        ([1, 2, 0], "type ~ log(v)", r"log\(v\) is -inf in row 2"),
        ([1, 2, 0], "type ~ scale(log(v))", "is -inf in row 2"),
        ([[1], [2]], "type ~ .", "'v' holds lists"),
        ([1j, 2], "type ~ .", "'v' should hold numbers"),
    ],
)
def test_values_that_no_model_takes_are_refused(values, formula, message):
    with pytest.raises(InputError, match=message):
        read(values, formula=formula)


def test_families_are_declared_by_name():
    codes = read([30, 10, 20], families={"v": "categorical", "x": "continuous"})
    counts = read([3, 1, 2], dtype="category", families={"v": "count"})

    assert (codes.families, codes.X[:3, 1].tolist()) == ({0: "continuous", 1: "categorical"}, [2, 0, 1])
    assert (counts.families, counts.X[:3, 1].tolist()) == ({1: "count"}, [3, 1, 2])


@pytest.mark.parametrize(
    ("families", "message"),
    [
        ({"V": "count"}, "Did you mean 'v'"),
        ({"v": "counts"}, "Did you mean 'count'"),
        ({"v": "count"}, "0.5 in row 1"),
        ({"v": "binary"}, "3 values"),
        (["count"], "must map"),
    ],
)
def test_an_impossible_family_is_explained(families, message):
    with pytest.raises(OptionError, match=message):
        read([1, 0.5, 2], families=families)


def test_new_rows_are_matched_by_name_and_unseen_categories_are_missing():
    design = read(["2/3", "5", "6"]).design
    new = pd.DataFrame({"extra": "?", "v": [6, 4, 5], "x": [1, None, 3]})

    np.testing.assert_array_equal(design.transform(new), [[1, 2], [np.nan, np.nan], [3, 1]])
    assert design.transform(new[:0]).shape == (0, 2)
    with pytest.raises(FeatureError, match=r"no column 'x'.*Did you mean 'X'"):
        design.transform(new.rename(columns={"x": "X"}))
    with pytest.raises(FeatureError, match="'x' is inf in row 0"):
        design.transform(new.assign(x=np.inf))
    with pytest.raises(FeatureError, match="'x' should hold numbers"):
        design.transform(new.assign(x="tall"))


@pytest.mark.parametrize(("values", "message"), [(["m", "f"], "'v' holds categories"), ([1, None, 2], "'v'.*row 1")])
def test_a_method_for_complete_numbers_names_the_column_and_the_default(values, message):
    with pytest.raises(FeatureError, match=f'{message}.*KMF cannot.*"3smbc"'):
        read(values).require_complete_numbers("KMF")


def test_many_categories_take_one_column_each():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: pd.Categorical(rng.integers(1000, size=20_000)) for name in "abcdefghij"})

    tracemalloc.start()
    X = read_model_data("~ " + " + ".join(table), table).X
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    np.testing.assert_array_equal(X, table.astype(int))
    assert peak < 4 * X.nbytes


def test_the_matrix_is_the_only_copy_of_the_data():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(150_000, 50)))
    table[3] = 0.0

    peaks = []
    for _ in range(3):  # a peak also counts other threads, such as those of the Dask cluster
        tracemalloc.start()
        X = read_model_data("~ .", table).X
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    np.testing.assert_array_equal(X, table.drop(columns=3))
    assert min(peaks) < 1.15 * X.nbytes


@pytest.mark.parametrize("pattern", ["thesis/*.csv", "neurons/*neuron*.csv", "neurons/bbp217.csv"])
def test_real_tables_need_only_their_identifier_removed(data_dir, pattern):
    paths = list(data_dir.glob(pattern))
    assert paths
    for path in paths:
        table = pd.read_csv(path, dtype={"class": "category"}).drop(columns="id", errors="ignore")

        design = read_model_data("class ~ .", table).design

        assert len(design.features) + len(design.left_out) == table.shape[1] - 1

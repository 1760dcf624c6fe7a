import numpy as np
import pandas as pd
import patsy
import pytest

from ssmbc._data import read_model_data
from ssmbc._data.safety import require_safe_terms
from ssmbc.exceptions import InputError

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": RNG.choice(["a", "b", None], 60),
        "x": RNG.normal(size=60),
        "age": RNG.uniform(20, 70, 60),
        "lab": RNG.choice([*"pqr"], 60),
        "warm": RNG.random(60) < 0.5,
        "mouse_id": np.arange(60) // 3 * 7,
        "w": RNG.uniform(1, 2, 60),
    }
)


def read(adjust, table=TABLE):
    return read_model_data("y ~ x", table, adjust=adjust)


def test_named_columns_are_left_out_of_the_dot():
    data = read_model_data("y ~ .", TABLE, groups="mouse_id", weights="w", adjust="log(age) + lab:warm")

    assert data.design.names.tolist() == ["x"]
    np.testing.assert_array_equal(data.groups, np.arange(60) // 3)
    np.testing.assert_array_equal(data.weights, TABLE.w)


def test_groups_and_weights_are_matched_by_index():
    data = read_model_data("y ~ x", TABLE, groups=TABLE.mouse_id[::-1], weights=TABLE.w.to_numpy())

    np.testing.assert_array_equal(data.groups, np.arange(60) // 3)
    np.testing.assert_array_equal(data.weights, TABLE.w)


@pytest.mark.parametrize(
    "adjust",
    [
        "age + C(lab)",
        "lab * age",
        "lab:age",
        "(lab + warm + age)**2",
        "C(lab, Treatment('q'))",
        "bs(age, df=5)",
        "lab + lab:bs(age, knots=[40], degree=2)",
        "cr(age, df=4)",
        "cr(age, df=3, constraints='center')",
        "cc(age, df=4)",
    ],
)
def test_covariates_span_what_patsys_do_and_are_replayed(adjust):
    data, theirs = read(adjust), np.asarray(patsy.dmatrix(adjust, TABLE))
    ours = np.column_stack([np.ones(60), data.covariates])

    ranks = [np.linalg.matrix_rank(matrix, tol=1e-8) for matrix in (theirs, ours, np.hstack([ours, theirs]))]
    assert ranks == [ours.shape[1]] * 3
    np.testing.assert_allclose(data.design.transform_covariates(TABLE[7:8]), data.covariates[7:8], atol=1e-12)
    require_safe_terms(data.design)


def test_poly_is_rs():
    table = pd.DataFrame({"y": None, "x": [0.3, 0.1, 0.9, 0.4, 0.2], "t": [1, 2, 3, 4, 5]})
    in_r = np.column_stack([np.array([-2, -1, 0, 1, 2]) / 10**0.5, np.array([2, -1, -2, -1, 2]) / 14**0.5])

    np.testing.assert_allclose(read("poly(t, 2)", table).covariates, in_r, atol=1e-12)
    cubic = read("poly(age, 3)").covariates
    np.testing.assert_allclose(cubic.T @ cubic, np.eye(3), atol=1e-12)


def test_a_natural_spline_goes_on_as_a_line():
    far = read("ns(age, 3)").design.transform_covariates(pd.DataFrame({"age": [80, 90, 100]}))

    assert far.shape == (3, 3)
    np.testing.assert_allclose(np.diff(far, 2, axis=0), 0, atol=1e-9)


def test_columns_are_named_and_an_unseen_category_is_missing():
    design = read("age + C(lab, Treatment('q')) + warm + I(2 * age)").design
    covariates = design.covariates
    new = design.transform_covariates(pd.DataFrame({"age": [30], "lab": ["z"], "warm": [True]}))

    assert [name[-5:] for name in covariates.names] == ["[T.p]", "[T.r]", "True]", "age"]
    np.testing.assert_array_equal(new, [[np.nan, np.nan, 1, 30]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adjust": "agee"}, "Did you mean 'age'"),
        ({"adjust": "."}, "Name each"),
        ({"adjust": "y"}, "label column"),
        ({"adjust": "x"}, "'x' is a feature"),
        ({"adjust": "x ~ age"}, "right side"),
        ({"adjust": ["age"]}, "right side"),
        ({"adjust": "gaps"}, "gaps is missing or infinite in row 4"),
        ({"adjust": "C(age)"}, "effect of its own"),
        ({"adjust": "C(age):C(w)"}, "limit is 1,000"),
        ({"adjust": "poly(age, 900)"}, "degree must be"),
        ({"groups": "mouse"}, "Did you mean 'mouse_id'"),
        ({"groups": "y"}, "label column"),
        ({"groups": "gaps"}, "no value for row 4"),
        ({"groups": [1, 2]}, "one per row"),
        ({"weights": "gaps"}, "nan in row 4"),
        ({"weights": -TABLE.w}, "0 or more"),
        ({"weights": np.zeros(60)}, "positive"),
    ],
)
def test_a_faulty_design_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        read_model_data("y ~ x", TABLE.assign(gaps=TABLE.w.mask(TABLE.index == 4)), **options)

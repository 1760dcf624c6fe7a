"""Scaled values and levels, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ssmbc._data.numeric.columns import encode, survey_columns
from ssmbc._ext.columns import _encode
from ssmbc._runtime.threads import Threads


@pytest.fixture
def table():
    """Columns that are continuous, inflated at 0.3, binary, ordinal, categorical and constant, and their survey."""
    rng = np.random.default_rng(0)
    few = [rng.choice(values, 200) for values in ([0.3, 0.7], [0.1, 1, 10, 100], [0.1, 0.2, 0.4], [5])]
    X = np.column_stack([rng.normal(5, 2, 200), np.maximum(rng.normal(size=200), 0.3), *few])
    X[rng.random(X.shape) < 0.1] = np.nan
    X[0, 0] = 1e6
    return X, survey_columns(X, {4: "categorical"}, True, Threads())


@pytest.mark.parametrize("keep_wild", [False, True])
def test_scaled_values_match_their_twin(table, keep_wild):
    X, columns = table[0], encode(table[1])
    gone = (X[:, :2] == 0.3) | ((X[:, :2] == 1e6) & (not keep_wild))
    expected = np.where(gone, np.nan, (X[:, :2] - columns.center) / columns.scale)

    z, jacobian, wild = columns.scaled(X, keep_wild)

    assert_allclose(z, expected)
    assert_allclose(jacobian, ~np.isnan(expected) @ -np.log(columns.scale), atol=1e-12)
    assert np.flatnonzero(wild).tolist() == [0]


def test_tame_values_match_their_twin(table):
    X, survey = table

    assert_allclose(survey.tame(X), np.where(X == 1e6, np.nan, (X - survey.facts[0]) / survey.facts[1]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_levels_match_their_twin_in_any_precision(table, dtype):
    X, columns = table[0], encode(table[1])
    within = [X[:, 1] != 0.3, *(np.unique(X[:, j], return_inverse=True)[1] for j in (2, 3, 4))]

    levels = columns.levels(X.astype(dtype).astype(float))

    assert_array_equal(levels, np.where(np.isnan(X[:, 1:5]), -1, np.transpose(within) + np.array([0, 2, 4, 8])))


@pytest.mark.parametrize(
    ("column", "value", "level", "wild"),
    [
        (2, 0.45, 2, False),
        (2, 0.9, 3, False),
        (2, -1e9, -1, True),
        (3, 4, 5, False),
        (3, 55, -1, False),
        (3, 200, 7, False),
        (3, 1e9, -1, True),
        (4, 0.21, -1, False),
        (4, 1e9, -1, False),
    ],
)
def test_a_new_number_gets_the_nearest_level_and_a_new_category_none(table, column, value, level, wild):
    row, columns = np.full((1, 6), np.nan), encode(table[1])
    row[0, column] = value

    assert columns.levels(row)[0, column - 1] == level
    assert columns.scaled(row).wild[0] == wild


def test_large_codes_stay_apart():
    columns = encode(survey_columns(np.array([[1e9], [1e9 + 1], [1e9 + 5]]), {0: "categorical"}, True, Threads()))

    assert columns.levels(1e9 + np.arange(6.0)[:, None])[:, 0].tolist() == [0, 1, -1, -1, -1, 2]


def test_the_kernels_check_their_shapes(table):
    X, survey = table
    one, out = np.zeros(1, dtype=np.int64), np.empty((200, 1), dtype=np.int32)

    with pytest.raises(ValueError, match="no column 1"):
        encode(survey).scaled(X[:, :1])
    with pytest.raises(ValueError, match="shape of X"):
        survey.tame(X[:, :3])
    with pytest.raises(ValueError, match="two levels"):
        _encode.levels(X, one, np.ones((6, 1)), 1e50, one, np.array([0, 3]), np.ones(2), out)

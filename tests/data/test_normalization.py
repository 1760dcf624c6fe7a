"""Normalized counts are read as the counts that they were made from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from ssmbc._data import read_model_data
from ssmbc._data.counts.choosing import choose_in_array
from ssmbc._data.counts.normalization import Normalization
from ssmbc.datasets import make_cells

COUNTS = make_cells(300, 600, nonzero=0.5, depth=np.repeat([1, 0.1], 150), random_state=0).to_df().astype(float)
SHARES = COUNTS.div(COUNTS.sum(axis=1), axis=0)
LOGS = np.log1p(1e4 * SHARES)
FORMS = {
    "per ten thousand": LOGS,
    "in single precision": LOGS.astype("float32"),
    "to the median total": np.log1p(SHARES * COUNTS.sum(axis=1).median()),
    "by size factors, to the base 2": np.log2(1 + COUNTS / np.random.default_rng(0).lognormal(0, 1, (300, 1))),
    "to the base 10": np.log10(1 + 1e6 * SHARES),
    "with no factor": np.log1p(COUNTS),
    "per million": 1e6 * SHARES,
    "as shares": SHARES,
    "as text": LOGS.map("{:.6g}".format),
}


def read(table, **options):
    return read_model_data("~ .", table, **options)


@pytest.mark.parametrize("name", FORMS)
def test_the_counts_come_back_exactly(name):
    X, expected = FORMS[name].loc[:, COUNTS.any()].to_numpy(float), read(COUNTS)

    data = read(FORMS[name])

    assert_array_equal(data.variables.matrix.toarray(), COUNTS)
    for found in data.X, expected.design.transform(FORMS[name]), choose_in_array(X, {}, "auto").transform(X):
        assert_allclose(found, expected.X, rtol=1e-9)


@pytest.mark.parametrize("decimals", [2, 3])
def test_rounded_logarithms_give_nearly_the_counts(decimals):
    data = read(LOGS.round(decimals))

    assert_allclose(data.variables.matrix.toarray(), COUNTS, rtol=2 * 0.1**decimals)


def test_other_columns_stay_as_they_are_and_give_no_unit():
    rng = np.random.default_rng(1)
    others = pd.DataFrame({"mito": rng.random(300) / 9, "age": rng.poisson(50, 300), "mass": rng.normal(9, 1, 300)})
    others[["male", "treated"]] = rng.binomial(1, 0.7, (300, 2))

    data = read(LOGS.join(others.set_axis(LOGS.index)))

    assert_array_equal(data.X[:, :-5], read(COUNTS).X)
    assert_array_equal(data.X[:, -5:], others)


def test_a_column_of_totals_goes_with_logarithms():
    totals = 3 * COUNTS.sum(axis=1)

    assert_array_equal(read(LOGS.assign(n=totals), depth="n").X, read(COUNTS.assign(n=totals), depth="n").X)


def test_gaps_a_wild_value_and_an_empty_row_leave_the_other_counts():
    is_gap = np.random.default_rng(2).random(COUNTS.shape) < 0.05
    logs = LOGS.mask(is_gap)
    logs.iloc[0], logs.iloc[1, 0] = 0, 1e6

    data = read(logs)

    assert_array_equal(data.variables.matrix[2:].toarray(), COUNTS.mask(is_gap)[2:])
    assert np.isnan(data.X[0]).all()
    assert np.isfinite(data.X[1, 0])


def test_a_unit_is_the_least_value_that_a_row_has_twice():
    X = np.random.default_rng(3).choice([np.nan, -1, 0, 0, *range(1, 9)], (400, 6))

    units = Normalization.of(csr_array(X), 0.0).units

    for row, unit in zip(X, units, strict=True):
        values, n_copies = np.unique(row[row > 0], return_counts=True)
        assert unit == [*values[n_copies > 1], *values, np.median(units)][0]

"""The passes over compressed rows, against NumPy on the dense table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from ssmbc._ext.counts import _counts

RNG = np.random.default_rng(0)
X = np.where(RNG.random((40, 6)) < 0.1, np.nan, RNG.poisson([0, 0.3, 2, 30, 900, 5], (40, 6)) / [1, 1, 1, 1, 1, 4])
IS_GAP, FILLED = np.isnan(X), np.nan_to_num(X)


def arrays(table=X, index=np.int32):
    rows = csr_array(table)
    return rows.data.astype(np.float32), rows.indices.astype(index), rows.indptr.astype(np.int64)


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_the_survey_counts_each_kind_of_value(index):
    table, facts = np.vstack([X, [-1, np.inf, -np.inf, 1e30, 0, 0]]), np.zeros((6, 6))
    usable = np.where((table >= 0) & np.isfinite(table), table, 0)

    _counts.survey(*arrays(table, index), facts)

    is_wrong = (table < 0) | np.isinf(table)
    counted = [np.nan_to_num(table) != 0, np.isnan(table), is_wrong, usable % 1 > 0]
    assert_allclose(facts.T, [usable.max(axis=0), usable.sum(axis=0), *np.sum(counted, axis=1)])


def test_a_row_adds_up_its_values_and_the_shares_of_its_gaps():
    shares, sums = RNG.random(6), np.empty((40, 2))

    _counts.add_up(*arrays(), shares, sums)

    assert_allclose(sums.T, [FILLED.sum(axis=1), IS_GAP @ shares])


def test_thinning_is_the_sum_of_its_terms():
    ratios, thinned, k = RNG.uniform(0.001, 1.8, 40), X.copy(), np.arange(1, 2000)
    terms = (1 - (1 - ratios[:, None, None]) ** k) / k

    _counts.thin(thinned, np.arange(1, 6), ratios, 2.0)

    assert_allclose(thinned, (terms * (X[:, :, None] - k + 1).clip(0, 1)).sum(axis=2), atol=1e-4)
    assert_array_equal(thinned == 0, X == 0)


@pytest.mark.parametrize("ratios", [None, RNG.uniform(0.01, 5, 40)])
def test_the_moments_are_those_of_the_dense_values(ratios):
    weight, values, sums = RNG.random(40), FILLED.copy(), np.zeros((6, 3))
    if ratios is not None:
        _counts.thin(values, np.arange(6), ratios, 2.0)

    _counts.moments(*arrays(), weight, ratios, 2.0, sums)

    assert_allclose(sums.T, [weight @ IS_GAP, weight @ values, weight @ values**2])


@pytest.mark.parametrize(
    "call",
    [
        lambda values, columns, first: _counts.survey(values, columns, first, np.zeros((5, 6))),
        lambda values, columns, first: _counts.survey(values[1:], columns, first, np.zeros((6, 6))),
        lambda values, columns, first: _counts.add_up(values, columns, first + 1, np.ones(6), np.empty((40, 2))),
        lambda *rows: _counts.add_up(*rows, np.ones(6), np.empty((41, 2))),
        lambda *rows: _counts.moments(*rows, np.ones(41), None, 2.0, np.zeros((6, 3))),
        lambda *rows: _counts.moments(*rows, np.ones(40), np.ones(39), 2.0, np.zeros((6, 3))),
        lambda *_: _counts.thin(X.copy(), np.array([6]), np.ones(40), 2.0),
        lambda *_: _counts.thin(X.copy(), np.array([0]), np.ones(39), 2.0),
    ],
)
def test_arguments_that_do_not_fit_are_refused(call):
    with pytest.raises(ValueError, match="The kernel needs"):
        call(*arrays())

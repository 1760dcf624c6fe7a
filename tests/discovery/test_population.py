"""One population behind coarse items, against the normal that they were cut from."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ssmbc._discovery.dividing import _test_column
from ssmbc._discovery.measurement import Measurements, draw_unseen
from ssmbc._discovery.population import Population, _latent_correlations

CORRELATIONS = np.array([[1, 0.7, -0.4], [0.7, 1, 0], [-0.4, 0, 1]])


def correlated(n, seed=0):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(3), CORRELATIONS, n)


def population_of(items, is_second):
    return Population.fit(items.astype(float), np.arange(items.shape[1]), is_second.astype(int))


@pytest.mark.parametrize("cuts", [[0], [1], [0, 0.8, 1.4]], ids=["even", "rare", "floor"])
def test_the_correlations_behind_the_items_are_recovered(cuts):
    z = stats.zscore(np.digitize(correlated(50_000), cuts))

    latent = _latent_correlations(np.corrcoef(z.T), np.sort(z, axis=0), np.full(3, len(z)))

    assert_allclose(latent, CORRELATIONS, atol=0.03)
    assert np.corrcoef(z.T)[0, 1] < 0.63


def test_the_draws_have_the_answers_the_correlations_and_the_gaps_of_the_rows():
    items = np.digitize(correlated(2000), [-1, 0.5]).astype(float)
    items[::4, 1] = np.nan

    rows, draws = population_of(items, items[:, 0] > 0)

    assert_allclose(np.cov(draws.T), np.cov(rows.T), atol=0.03)
    for seen, drawn in zip(rows.T, draws.T, strict=True):
        (values, counts), (drawn_values, drawn_counts) = (np.unique(x, return_counts=True) for x in (seen, drawn))
        assert_allclose(drawn_values, values)
        assert_allclose(drawn_counts / len(drawn), counts / len(seen), atol=0.015)


def test_a_total_with_two_modes_is_no_dip_if_one_strong_trait_explains_it():
    rng = np.random.default_rng(0)
    items = 2 * rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 9)) > 0
    counts = np.bincount(items.sum(axis=1))
    is_high = items.sum(axis=1) > 4

    assert min(counts[0], counts[9]) > 2 * counts[4]
    assert population_of(items, is_high).chance_of_dip(is_high) > 0.05


def test_two_latent_classes_leave_a_dip():
    rng = np.random.default_rng(0)
    items = rng.random((1000, 9)) < np.where(rng.random((1000, 1)) < 0.4, 0.8, 0.2)
    is_high = items.sum(axis=1) > 4

    assert population_of(items, is_high).chance_of_dip(is_high) < 1e-4


def test_a_thin_slice_from_the_middle_of_a_column_leaves_no_valley():
    columns = np.random.default_rng(0).normal(size=(200, 800))

    p_values = [_test_column(x, np.abs(x - 0.7) < 0.04) for x in columns]

    assert np.mean(np.less(p_values, 0.05)) <= 0.05


def test_scales_and_heavily_censored_columns_are_items():
    x = np.random.default_rng(0).normal(size=1000)
    columns = [x, x.round(1), x.clip(-1.3), np.where(x > 0, x, np.nan), x.round(), x > 0, x.clip(None, 0.3)]

    assert Measurements.of(np.column_stack(columns)).are_numbers().tolist() == 4 * [True] + 3 * [False]


def test_gaps_and_censored_values_are_drawn_like_the_values_that_they_hide():
    truth = correlated(5000)
    z, is_gap = truth.clip([-1, -np.inf, -np.inf], [np.inf, np.inf, 1.2]), np.zeros(truth.shape, dtype=bool)
    z[::3, 1], is_gap[::3, 1] = 0, True
    censoring = Measurements.of(z).censoring()

    drawn = draw_unseen(z, is_gap, censoring)

    assert_allclose(np.cov(drawn.T), CORRELATIONS, atol=0.06)
    assert all(stats.kstest(column, "norm").statistic < 0.025 for column in drawn.T)
    assert (np.sign(drawn - z.astype(np.float32)) == censoring)[~is_gap].all()

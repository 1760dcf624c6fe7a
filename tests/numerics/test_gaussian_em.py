"""Sufficient statistics, and the regularized EM beside scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture

from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.gaussian_em.regularized import RegularizedEM
from ssmbc._numerics.gaussian_em.statistics import SufficientStatistics

STEPS = 12
RNG = np.random.default_rng(0)
PARTS = np.arange(3000) % 3
POINTS = RNG.normal(size=(3000, 3)) * (1 + PARTS[:, None] / 4) + 4 * np.eye(3)[PARTS]


def run(em, parts, n_parts, covariance_type):
    if covariance_type == "tied":
        return em.with_shared_covariance(parts, n_parts, STEPS)
    return em.with_own_covariances(SufficientStatistics.of_partition(em.points, parts, n_parts), STEPS)


def test_the_statistics_of_a_part_are_its_weighted_moments():
    weight, is_own = np.random.default_rng(1).random(3000), PARTS == 1
    covariance = np.cov(POINTS[is_own].T, aweights=weight[is_own], ddof=0)

    whole = SufficientStatistics.of_partition(POINTS, PARTS, 3, weight)
    diagonal = SufficientStatistics.of_partition(POINTS, PARTS, 3, weight, is_diagonal=True)

    assert_allclose(whole.centers[1], np.average(POINTS[is_own], axis=0, weights=weight[is_own]))
    assert_allclose(whole.scatters[1] / whole.counts[1], covariance.ravel())
    assert_allclose(diagonal.scatters[1] / diagonal.counts[1], covariance.diagonal())
    assert_allclose(whole.diagonal().scatters, diagonal.scatters)


@pytest.mark.parametrize("is_diagonal", [True, False])
def test_merged_statistics_are_those_of_the_merged_parts(is_diagonal):
    parts = PARTS[:100]

    merged = SufficientStatistics.of_partition(POINTS[:100], parts, 3, is_diagonal=is_diagonal).merged(0, 2)

    expected = SufficientStatistics.of_partition(POINTS[:100], parts % 2, 2, is_diagonal=is_diagonal)
    for ours, theirs in zip(merged, expected, strict=True):
        assert_allclose(ours, theirs)


@pytest.mark.parametrize("covariance_type", ["tied", "full"])
def test_with_many_rows_it_reaches_the_maximum_likelihood(covariance_type):
    em = RegularizedEM(Embedding(POINTS, np.zeros((3, 3))))
    peer = GaussianMixture(3, covariance_type=covariance_type, means_init=4 * np.eye(3), tol=1e-7, random_state=0)

    ours = run(em, PARTS, 3, covariance_type)

    assert_allclose(ours.parameters()[1] + POINTS.mean(axis=0), peer.fit(POINTS).means_, atol=0.005)
    assert_allclose(em.posteriors(ours).T, peer.predict_proba(POINTS), atol=0.01)


@pytest.mark.parametrize("covariance_type", ["tied", "full"])
@pytest.mark.parametrize("points", [np.eye(3)[PARTS], np.zeros((3000, 2))], ids=["tied", "equal"])
def test_ties_and_an_empty_component_are_not_singular(points, covariance_type):
    em = RegularizedEM(Embedding(points, np.zeros((points.shape[1],) * 2)))

    posteriors = em.posteriors(run(em, PARTS, 4, covariance_type))

    assert_allclose(posteriors.sum(axis=1), [1000, 1000, 1000, 0], atol=0.01)

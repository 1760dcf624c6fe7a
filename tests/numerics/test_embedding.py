"""Principal axes, and the variance that rounding hides."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from ssmbc._numerics.embedding import embed, principal_axes, rounding_variances


def test_the_rounding_variance_is_that_of_the_errors_of_rounding():
    exact = np.random.default_rng(0).normal(size=(5000, 3))
    rounded = (exact / [0.1, 0.5, 1]).round() * [0.1, 0.5, 1]

    assert_allclose(rounding_variances(rounded), (rounded - exact).var(axis=0), rtol=0.05)


def test_a_constant_column_and_one_without_ties_hide_nothing():
    assert rounding_variances(np.column_stack([np.full(6, 7.0), np.arange(6)])).tolist() == [0, 0]


@pytest.mark.parametrize("width", [10, 500])
def test_the_axes_that_stand_out_are_those_of_pca(width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, width)) + rng.normal(size=(300, 3)) * [4, 2, 1] @ rng.normal(size=(3, width))

    axes = principal_axes(X - X.mean(axis=0))

    assert_allclose(abs(PCA(3, svd_solver="full").fit(X).components_ @ axes[:, :3]), np.eye(3), atol=1e-3)


def test_an_embedding_keeps_the_distances_of_a_narrow_table():
    z = np.random.default_rng(0).normal(size=(50, 7)).astype(np.float32)

    assert_allclose(pdist(embed(z)[0].points), pdist(z), rtol=1e-4)


def test_an_embedding_knows_the_variance_that_rounding_hides():
    z = np.random.default_rng(0).normal(size=(2000, 2))
    z[:, 0] = (2 * z[:, 0]).round() / 2

    embedding, axes = embed(z.astype(np.float32))

    assert_allclose(axes @ embedding.rounding @ axes.T, np.diag([0.5**2 / 12, 0]), atol=5e-4)

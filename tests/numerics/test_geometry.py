"""The linear tools, against an SVD, scikit-learn and brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ssmbc._numerics import neighbors
from ssmbc._numerics.discriminant import discriminant
from ssmbc._numerics.embedding import MOST_AXES, Embedding, embed, principal_axes
from ssmbc._numerics.moments import FARTHEST_GAP, complete
from ssmbc._numerics.neighbors import nearest


@pytest.mark.parametrize("shape", [(200, 6), (8, 30), (200, 100), (200, 500), (20, 500)])
def test_the_axes_that_stand_out_are_those_of_an_svd(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) + rng.normal(size=(shape[0], 3)) * [9, 5, 3] @ rng.normal(size=(3, shape[1]))
    X -= X.mean(axis=0)

    axes = principal_axes(X)

    assert_allclose(axes.T @ axes, np.eye(min(shape[0] - 1, shape[1], MOST_AXES)), atol=1e-8)
    assert_allclose(np.abs(np.linalg.svd(X, full_matrices=False)[2][:3] @ axes[:, :3]), np.eye(3), atol=1e-3)


def test_an_embedding_keeps_the_distances_of_a_narrow_table():
    z = np.random.default_rng(0).normal(size=(50, 7)).astype(np.float32)

    assert_allclose(pdist(embed(z)[0].points), pdist(z), rtol=1e-4)


def test_an_embedding_knows_the_variance_that_rounding_hides():
    z = np.random.default_rng(0).normal(size=(2000, 2))
    z[:, 0] = (2 * z[:, 0]).round() / 2

    embedding, axes = embed(z.astype(np.float32))

    assert_allclose(axes @ embedding.rounding @ axes.T, np.diag([0.5**2 / 12, 0]), atol=5e-4)


def test_neighbors_are_those_of_a_full_sort(monkeypatch):
    monkeypatch.setattr(neighbors, "BLOCK_CELLS", 1000)
    queries, points = np.split(np.random.default_rng(0).normal(size=(140, 4)), [50])

    assert_array_equal(nearest(queries, points, 7), cdist(queries, points).argsort()[:, :7])


def test_the_discriminant_is_scikit_learns():
    classes = np.arange(90) % 3
    X = np.random.default_rng(0).normal(size=(90, 4)) + np.eye(3, 4)[classes]

    slopes, intercepts = discriminant(Embedding(X, np.zeros((4, 4))), np.eye(3)[classes], shrink=0)

    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X, classes).decision_function(X)  # it divides by n
    assert_allclose(np.diff(X @ slopes + intercepts), np.diff(expected) * 87 / 90, atol=1e-6)


def test_a_gap_gets_the_mean_of_its_group():
    z = complete(np.array([[0], [2], [np.nan], [4], [6], [np.nan]]), np.arange(6) // 3)

    assert_allclose(z[:, 0], (np.array([0, 2, 1, 4, 6, 5]) - 3) / np.sqrt(5), rtol=1e-6)


def test_a_far_group_does_not_squeeze_the_others():
    groups = np.arange(300) % 3
    values = np.random.default_rng(0).normal(size=300) + np.array([0, 5, 10_000])[groups]

    z = complete(values[:, None], groups)[:, 0]

    assert np.diff(np.bincount(groups, z) / 100) / z[::3].std() == pytest.approx([5, FARTHEST_GAP], rel=0.15)

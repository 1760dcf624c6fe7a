"""Nearest neighbors, against a full sort."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from ssmbc._numerics.neighbors import nearest, nearest_others


def test_neighbors_are_those_of_a_full_sort():
    queries, points = np.split(np.random.default_rng(0).normal(size=(2300, 4)), [300])

    assert_array_equal(nearest(queries, points, 7), cdist(queries, points).argsort()[:, :7])


def test_others_are_told_apart_where_single_precision_would_fail():
    points = 1 + 1e-4 * np.random.default_rng(0).normal(size=(700, 6))
    rows = np.arange(100, 700)
    squared = cdist(points[rows], points, "sqeuclidean")

    found, distances = nearest_others(points, rows, 5)

    assert_array_equal(found, squared.argsort()[:, 1:6])
    assert_allclose(distances, np.sort(squared)[:, 1:6], rtol=1e-4)

"""Walks between neighbors, against powers of a dense matrix."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from ssmbc._numerics.walks import NEIGHBORS, count_visits, link_rows, weigh_links


def test_a_link_that_goes_one_way_is_taken_less_often():
    points = np.random.default_rng(0).normal(size=(60, 3))
    is_near = cdist(points, points).argsort().argsort() <= NEIGHBORS
    links = np.select([is_near & is_near.T, is_near | is_near.T], [1, 0.3])
    steps = [np.linalg.matrix_power(links / links.sum(axis=0), count) for count in (1, 2, 3)]

    assert_allclose(count_visits(weigh_links(link_rows(points), 0.3), np.eye(60), 3), np.mean(steps, axis=0))

"""The graph of labeled and unlabeled rows, against dense matrices and counts by hand."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from ssmbc._classify.unlabeled import WALK_STEPS, Graph, lack_of_labels
from ssmbc._numerics.walks import NEIGHBORS, link_rows


def test_the_visits_are_those_of_a_walk_between_mutual_neighbors():
    points = np.random.default_rng(0).normal(size=(60, 3))
    given = np.eye(60)[:, [0, 1]] + np.eye(60)[:, [2, 1]] * [1, 0]
    is_near = cdist(points, points).argsort().argsort() <= NEIGHBORS
    links = is_near & is_near.T
    steps = [np.linalg.matrix_power(links / links.sum(axis=0), count + 1) for count in range(WALK_STEPS)]
    stationary = links.sum(axis=1, keepdims=True) / links.sum()

    assert_allclose(Graph(link_rows(points), given).visits(), np.mean(steps, axis=0) @ (given / [2, 1]) / stationary)


def test_the_walkers_of_a_small_class_stay_in_it():
    points = np.random.default_rng(0).normal(size=(104, 2)) + 9 * (np.arange(104) < 4)[:, None]

    visits = Graph(link_rows(points), np.eye(104)[:, [0, 50]]).visits()

    assert not visits[4:, 0].any()


def test_only_a_clear_lack_of_labels_counts():
    lack = lack_of_labels(np.array([20, 20, 20, 3, 19]), np.array([80, 80, 80, 297, 85]))

    assert_allclose(lack, [0, 0, 0, np.log(20), 0], atol=0.1)


def test_a_lack_counts_for_less_where_every_class_has_few_labels():
    n_labeled, n_unlabeled = np.array([5, 5, 2]), np.array([95, 95, 118])

    assert lack_of_labels(n_labeled, n_unlabeled)[2] < np.log(3) / 4
    assert lack_of_labels(20 * n_labeled, 20 * n_unlabeled)[2] > np.log(3) * 3 / 4

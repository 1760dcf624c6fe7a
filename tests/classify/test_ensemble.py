"""The ensemble's voters, against explicit refits and a general optimizer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.datasets import make_circles

from ssmbc._classify import voters, voting
from ssmbc._classify.kernels import manhattan_kernel, smooth_kernel
from ssmbc._classify.voters import TrainingLabels
from ssmbc._classify.voting import fit_ensemble
from ssmbc._data.dependence import Blocks


def test_the_kernels_follow_their_formulas():
    z, anchors, axes, (stretch,) = np.split(np.random.default_rng(0).random((18, 3)), [9, 14, 17])
    squared = cdist(z * stretch, anchors * stretch, "sqeuclidean") + cdist(z @ axes, anchors @ axes, "sqeuclidean")

    smooth = (np.exp(-3 * squared) + np.exp(-np.sqrt(squared))) / 2
    assert_allclose(smooth_kernel(z, anchors, stretch, axes, 3), smooth, atol=1e-4)
    assert_allclose(
        manhattan_kernel(z, anchors, stretch), np.exp(-cdist(z, anchors, "cityblock", w=stretch)), atol=1e-5
    )


def test_the_ridges_held_out_scores_are_those_of_refits(monkeypatch):
    monkeypatch.setattr(voters, "RIDGES", (0.1,))
    rng = np.random.default_rng(0)
    points, anchors, weight = rng.normal(size=(40, 2)), rng.normal(size=(8, 2)), rng.uniform(0.5, 1.5, 30)
    kernel, among = (np.exp(-cdist(some, anchors)) for some in (points, anchors))
    rows, shares = np.arange(30), np.eye(2)[(points[:30, 0] > 0).astype(int)]
    mean = np.average(shares, axis=0, weights=weight)

    def refit(row):
        weighted = kernel[rows].T * weight * (rows != row)
        return mean + kernel[row] @ np.linalg.solve(weighted @ kernel[rows] + 0.1 * among, weighted @ (shares - mean))

    scores = voters.fit_kernel_ridge(kernel, among, TrainingLabels(rows, shares, weight)).output
    assert_allclose(scores, [refit(row) for row in range(40)], atol=2e-3)


def test_the_votes_make_the_labels_most_probable_and_none_is_negative(monkeypatch):
    monkeypatch.setattr(voting, "SPREAD_PRECISION", 1e-6)
    monkeypatch.setattr(voting, "MEAN_PRECISION", 1e-6)
    shares = np.eye(3)[np.arange(300) % 3]
    scores = np.random.default_rng(0).normal(size=(300, 3, 4)) + shares[:, :, None] * [1, 0.5, 0.2, -0.5]

    votes = voting.weigh_votes(scores, TrainingLabels(np.arange(300), shares, np.ones(300)))

    best = minimize(lambda v: -(shares * log_softmax(scores @ v, axis=1)).sum(), np.ones(4), bounds=[(0, None)] * 4)
    assert_allclose(votes, best.x, atol=0.01)
    assert votes[3] == 0


def draw_ensemble(points, classes, model):
    """From a label on each of the first 100 rows."""
    rows = np.argsort(classes[:100], kind="stable")
    labels = TrainingLabels(rows, np.eye(2)[classes[rows]], np.ones(100))
    return fit_ensemble(points, np.arange(2), labels, model, Blocks(np.arange(400)), np.ones(400))


@pytest.fixture(scope="module")
def rings():
    points, classes = make_circles(400, noise=0.08, factor=0.4, random_state=0)
    return points, classes, draw_ensemble(points, classes, np.full((400, 2), 0.5)).ensemble


def test_the_ensemble_tells_rings_apart_where_the_model_cannot(rings):
    points, classes, ensemble = rings

    probabilities = ensemble.vote(points[100:], np.full((300, 2), 0.5))

    assert np.mean(probabilities.argmax(axis=1) == classes[100:]) > 0.98


def test_a_row_with_no_value_keeps_the_models_probabilities(rings):
    probabilities = rings[2].vote(np.full((1, 2), np.nan), np.array([[0.3, 0.7]]))

    assert_array_equal(probabilities, [[0.3, 0.7]])


def test_labels_that_mean_nothing_are_not_learned_by_heart():
    rng = np.random.default_rng(0)
    points, classes = rng.normal(size=(400, 2)), np.arange(400) % 2

    held_out = draw_ensemble(points, classes, np.full((400, 2), 0.5)).held_out

    assert np.mean(held_out.argmax(axis=1) == np.sort(classes[:100])) < 0.62
    assert held_out.max(axis=1).mean() < 0.62


def test_a_model_that_needs_no_help_gets_no_ensemble():
    classes = np.arange(400) % 2
    points = np.random.default_rng(0).normal(size=(400, 2)) + 10 * classes[:, None]

    assert draw_ensemble(points, classes, np.eye(2)[classes]).ensemble is None


def test_a_model_that_is_right_on_every_label_but_not_beyond_them_gets_an_ensemble():
    classes = np.arange(400) % 2
    points = np.random.default_rng(0).normal(size=(400, 2)) + 10 * classes[:, None]
    model = 0.4 + 0.2 * np.eye(2)[np.where(np.arange(400) < 300, classes, 0)]

    assert draw_ensemble(points, classes, model).ensemble is not None

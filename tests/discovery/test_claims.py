"""Whether a few labels speak for a group of rows."""

import numpy as np
import pytest
from scipy.stats import norm

from ssmbc._discovery.claims import STRETCH, find_claim
from ssmbc._numerics.embedding import Embedding


def claim(n_labels, distance, seed, is_random=True, size=150):
    """A class with 50 labels, a group of rows, and a class whose few labels lie at a distance from that."""
    classes = np.repeat([0, 1, 1], [50, size, n_labels])
    points = np.random.default_rng(seed).normal(size=(len(classes), 4))
    points[:50, 1] += 9
    points[50 + size :, 0] += distance
    shares = np.eye(2)[classes]
    group = 50 + np.arange(size)
    shares[group] = 0
    return find_claim(Embedding(points, np.zeros((4, 4))), group, classes, shares, is_random)[0]


@pytest.mark.parametrize("n_labels", [1, 2, 3, 8])
def test_labels_from_a_group_claim_it_and_labels_from_afar_do_not(n_labels):
    assert sum(claim(n_labels, 0, seed) <= 0.03 for seed in range(50)) <= 2
    assert max(claim(n_labels, 8, seed) for seed in range(50)) <= 0.03


@pytest.mark.parametrize("n_labels", [1, 2, 3])
@pytest.mark.parametrize("size", [8, 20, 36])
def test_labels_from_afar_do_not_claim_a_small_group(n_labels, size):
    assert max(claim(n_labels, 30, seed, is_random=False, size=size) for seed in range(20)) <= 0.03


@pytest.mark.parametrize("n_labels", [3, 5, 8])
def test_before_the_stretch_it_is_about_a_z_score(n_labels):
    z_scores = STRETCH * norm.isf([claim(n_labels, 0, seed) for seed in range(300)])

    assert abs(z_scores.mean()) < 0.25
    assert 0.8 < z_scores.std() < 1.3


def test_a_class_with_many_labels_makes_no_claim():
    assert claim(30, 0, 0) == 0


def test_three_typical_labels_claim_a_group_though_the_others_lie_at_its_edge():
    distances = np.array([0, 0, 0, 4, 4, 4, 4, 4])

    assert sum(claim(8, distances, seed, is_random=False) > 0.03 for seed in range(50)) >= 45
    assert sum(claim(8, distances, seed, is_random=True) > 0.03 for seed in range(50)) <= 5

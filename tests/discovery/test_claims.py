"""Whether a few labels speak for a group of rows."""

import numpy as np
import pytest

from ssmbc._discovery.claims import SEARCH, find_claim
from ssmbc._numerics.embedding import Embedding


def claim(n_labels, distance, seed, is_random=True):
    """A class with 50 labels, a group of 150 rows, and a class whose few labels lie at a distance from that."""
    classes = np.repeat([0, 1, 1], [50, 150, n_labels])
    points = np.random.default_rng(seed).normal(size=(len(classes), 4))
    points[:50, 1] += 9
    points[200:, 0] += distance
    shares = np.eye(2)[classes]
    shares[50:200] = 0
    return find_claim(Embedding(points, np.zeros((4, 4))), np.arange(50, 200), classes, shares, is_random)[0]


@pytest.mark.parametrize("n_labels", [1, 2, 3, 8])
def test_labels_from_a_group_claim_it_and_labels_from_afar_do_not(n_labels):
    assert sum(claim(n_labels, 0, seed) <= 0.03 for seed in range(50)) <= 2
    assert max(claim(n_labels, 8, seed) for seed in range(50)) <= 0.03


def test_before_the_price_of_the_search_it_is_about_a_p_value():
    chances = np.array([claim(4, 0, seed) for seed in range(1000)])

    assert 0.2 / SEARCH < np.mean(chances < 1) < 5 / SEARCH


def test_a_class_with_many_labels_makes_no_claim():
    assert claim(30, 0, 0) == 0


def test_three_typical_labels_claim_a_group_though_the_others_lie_at_its_edge():
    distances = np.array([0, 0, 0, 4, 4, 4, 4, 4])

    assert sum(claim(8, distances, seed, is_random=False) > 0.03 for seed in range(50)) >= 45
    assert sum(claim(8, distances, seed, is_random=True) > 0.03 for seed in range(50)) <= 5

"""Samples, against what their designs promise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ssmbc._numerics.sampling import balancing_labels, poisson_sample, stratified_sample

STRATA = np.random.default_rng(0).permutation(np.repeat([0, 1, 3, 4], [9000, 970, 26, 4]))


@pytest.mark.parametrize("place", [None, lambda: 0, lambda: 0.999, np.random.default_rng(1).random])
def test_each_stratum_gives_its_share_or_the_fewest_or_all_it_has(place):
    rows = stratified_sample(STRATA, 1000, 10, place=place)

    assert (np.diff(rows) > 0).all()
    assert np.bincount(STRATA[rows]).tolist() == [900, 97, 0, 10, 4]


def test_a_short_table_is_taken_whole():
    assert_array_equal(stratified_sample(STRATA[:50], 50, 1), np.arange(50))


def test_a_period_in_the_rows_does_not_bias_the_sample():
    rows = stratified_sample(np.zeros(10_000, dtype=np.int64), 1000, 1)

    assert np.mean(rows % 2) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([9000, 600, 400], [600, 180, 120]),
        ([1000, 9000], [300, 810]),
        ([5000, 5000], [450, 450]),
        ([9990, 10], [890, 10]),
    ],
)
def test_scarce_labeled_or_unlabeled_rows_get_a_third(sizes, expected):
    assert_allclose(balancing_labels(np.array(sizes), 900), expected)


def test_a_poisson_sample_does_not_depend_on_the_cuts():
    chances = np.random.default_rng(0).random(5000)

    rows = poisson_sample(chances, 7)

    assert_array_equal(rows, np.append(poisson_sample(chances[:777], 7), 777 + poisson_sample(chances[777:], 7, 777)))
    assert chances[rows].mean() == pytest.approx(2 / 3, abs=0.02)

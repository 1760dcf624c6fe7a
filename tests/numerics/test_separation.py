"""Distances and valleys, on sets of rows whose shape is known."""

import numpy as np
import pytest
from scipy import stats

from ssmbc._numerics import separation
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.separation import SEPARATE, separate


def exact(points):
    return Embedding(points, np.zeros((points.shape[1],) * 2))


def apart(points, side):
    return separate(exact(points), np.flatnonzero(~side), np.flatnonzero(side))


def two_normals(n, width, distance, seed=0):
    points, side = np.random.default_rng(seed).normal(size=(n, width)), np.arange(n) % 3 == 0
    points[side, 0] += distance
    return points, side


def test_each_row_is_placed_by_a_regression_without_it(monkeypatch):
    monkeypatch.setattr(separation, "SHRINK_PER_AXIS", 0)
    points, side = two_normals(45, 12, 3)
    design = np.column_stack([np.ones(45), points])
    position = np.array(
        [design[i] @ np.linalg.lstsq(np.delete(design, i, 0), np.delete(side, i))[0] for i in range(45)]
    )
    low, high = position[~side], position[side]

    expected = (high.mean() - low.mean()) / np.sqrt((low.var() + high.var()) / 2)
    assert apart(points, side).distance == pytest.approx(expected)


@pytest.mark.parametrize("distance", [2, 6, 50])
def test_the_distance_of_two_normals_is_in_their_standard_deviations(distance):
    assert apart(*two_normals(3000, 5, distance)).distance == pytest.approx(distance, rel=0.05)


def test_many_axes_make_no_gap_of_their_own():
    assert max(apart(*two_normals(45, 40, 0, seed)).distance for seed in range(20)) < 1.5


def test_the_halves_of_a_uniform_distribution_are_just_separate():
    points = np.linspace(0, 1, 1000)[:, None]

    assert apart(points, points[:, 0] > 0.5).distance == pytest.approx(SEPARATE, rel=0.01)


@pytest.mark.parametrize(
    "shape", [stats.uniform, stats.norm, stats.expon, stats.t(3)], ids=["flat", "bell", "skew", "t"]
)
def test_one_mode_shows_a_valley_no_more_often_than_its_p_value_says(shape):
    draws = shape.rvs(size=(200, 150, 2), random_state=0)

    assert np.mean([apart(points, points[:, 0] > np.median(points[:, 0])).p_value <= 0.05 for points in draws]) <= 0.05


def test_two_modes_show_a_valley():
    assert apart(*two_normals(150, 2, 7)).p_value < 1e-3


def test_rounding_makes_no_valley():
    z = np.random.default_rng(0).normal(size=(1000, 1)).round().astype(np.float32)

    assert separate(embed(z)[0], np.flatnonzero(z <= 0), np.flatnonzero(z > 0)).p_value > 0.05


def test_two_normals_gain_over_one_and_slices_of_one_lose():
    points, side = two_normals(600, 2, 4)

    assert apart(points, side).gain > 20
    assert apart(points[~side], points[~side, 0] > 0.5).gain < 0


def chance_of_shoulder(x, cut):
    return separation.chance_of_shoulder(exact(x[:, None]), np.flatnonzero(x < cut), np.flatnonzero(x >= cut))


@pytest.mark.parametrize("shape", [stats.uniform, stats.norm, stats.t(3), stats.lognorm(0.7), stats.expon])
def test_a_smooth_mode_has_no_shoulder_wherever_it_is_cut(shape):
    p_values = [
        chance_of_shoulder(shape.rvs(size=3000, random_state=seed), shape.ppf(share))
        for seed in range(20)
        for share in (0.1, 0.3, 0.5, 0.7, 0.9)
    ]

    assert np.mean(np.less(p_values, 0.05)) <= 0.05


def test_a_shoulder_shows_where_no_valley_does():
    rng = np.random.default_rng(0)
    x = rng.normal(size=10_000) + 3 * (rng.random(10_000) < 0.25)

    assert chance_of_shoulder(x, 1.9) < 0.01 < apart(x[:, None], x > 1.9).p_value

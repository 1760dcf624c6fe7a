"""The kernels that choose parents, form residuals and cut components, against least squares and brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ssmbc._ext.em import _structure


def regress(z, child, parents):
    slopes = np.linalg.lstsq(z[:, parents], z[:, child])[0]
    return slopes, np.mean((z[:, child] - z[:, parents] @ slopes) ** 2)


def forward_selection(z, child, n_candidates, most, cost):
    chosen = []
    while len(chosen) < most and (others := [p for p in range(min(child, n_candidates)) if p not in chosen]):
        left, best = min((regress(z, child, [*chosen, p])[1], p) for p in others)
        if 0.5 * (len(z) - len(chosen) - 1) * np.log(regress(z, child, chosen)[1] / left) <= cost:
            break
        chosen.append(best)
    return chosen


def choose_parents(z, n_candidates, most, cost):
    n, width = z.shape
    parent, slope = np.full((width, most), -1), np.zeros((width, most))
    cross, floor = z.T @ z[:, :n_candidates] / n, np.full(width, 1e-9)
    _structure.choose_parents(cross, (z * z).mean(axis=0), floor, np.full(width, float(n)), cost, parent, slope)
    return parent, slope


@pytest.mark.parametrize(("n_candidates", "most"), [(12, 6), (12, 2), (5, 6)])
def test_parents_are_those_of_forward_selection_with_least_squares_slopes(n_candidates, most):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 12)) @ (np.eye(12) + rng.normal(size=(12, 12)) * (rng.random((12, 12)) < 0.3))

    parent, slope = choose_parents(z, n_candidates, most, 5.0)

    assert (parent >= 0).sum() > 10
    for child in range(12):
        expected = forward_selection(z, child, n_candidates, most, 5.0)
        assert parent[child][parent[child] >= 0].tolist() == expected
        assert_allclose(slope[child, : len(expected)], regress(z, child, expected)[0])


def test_a_copy_takes_one_parent_and_never_joins_it_as_another():
    first, noise = np.random.default_rng(0).normal(size=(2, 200))

    parent, slope = choose_parents(np.column_stack([first, 2 * first, first + noise]), 3, 2, 5.0)

    assert_array_equal((parent >= 0).sum(axis=1), [0, 1, 1])
    assert slope[1, 0] == pytest.approx(2)


def test_a_missing_parent_stands_at_what_its_own_parents_predict():
    x = np.array([[1.0, 5.0, 2.0], [np.nan, 5.0, 2.0], [np.nan, 5.0, np.nan], [1.0, np.nan, 2.0]])
    gaps = np.empty(4, dtype=np.uint8)

    chain = np.array([2, 0, 1]), np.array([0, 1, 2, 2]), np.array([2, 0]), np.array([3.0, 0.5])
    _structure.subtract_parents(x, *chain, gaps)

    assert_array_equal(x[:3], [[1 - 3 * 2, 5 - 0.5 * 1, 2], [np.nan, 5 - 0.5 * 3 * 2, 2], [np.nan, 5, np.nan]])
    assert_array_equal(gaps, [0, 3, 3, 1])  # 1 for a missing value, and 2 more if it is a parent's


def cut_gains(values):
    """What two normals gain over one at each cut. Each variance counts a row of half the overall variance."""

    def loglik(part):
        var = (len(part) * part.var() + values.var() / 2) / (len(part) + 1)
        return len(part) * (np.log(len(part) / len(values)) - 0.5 * np.log(var))

    sides = {cut: (values[values <= cut], values[values > cut]) for cut in np.unique(values)}
    return {cut: sum(map(loglik, two)) - loglik(values) for cut, two in sides.items() if min(map(len, two)) >= 3}


def best_cut(values):
    gain, threshold = np.empty(1), np.empty(1)
    _structure.best_cuts(np.sort(values)[None], gain, threshold)
    return gain[0], threshold[0]


@pytest.mark.parametrize(("n", "shift"), [(7, 0), (20, 0), (31, 3), (300, 12)])
@pytest.mark.parametrize("change", [np.asarray, np.round, lambda values: values + 1e6])
def test_the_best_cut_is_that_of_brute_force(n, shift, change):
    values = change(3 * (np.random.default_rng(n).normal(size=n) + shift * (np.arange(n) < n // 4)))
    gains = cut_gains(values)

    gain, threshold = best_cut(np.append(values, [np.nan] * 2))

    assert threshold == max(gains, key=gains.get)
    assert gain == pytest.approx(gains[threshold])


def test_a_long_column_without_a_gap_gets_nearly_the_best_cut():
    values = np.random.default_rng(0).normal(size=600) + 4 * (np.arange(600) < 200)
    gains = cut_gains(values)

    gain, threshold = best_cut(values)

    assert gain == pytest.approx(gains[threshold])
    assert gain > 0.9 * max(gains.values())


@pytest.mark.parametrize("values", [[1, 2, 3, 4, 5], [2] * 9, [0] * 8 + [1, 2], [np.nan] * 9])
def test_without_three_values_on_each_side_there_is_no_cut(values):
    assert np.isnan(best_cut(np.array(values, dtype=float))[1])

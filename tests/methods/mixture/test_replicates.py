"""Several rows for each unit that was measured."""

import numpy as np
import pytest
from mixture_data import assert_recovers, draw, fit
from numpy.testing import assert_array_equal



def replicate(X, times, noise, seed=0):
    """Each row ``times`` over with noise, shuffled, and the row that each came from."""
    rng = np.random.default_rng(seed)
    unit = rng.permutation(np.repeat(np.arange(len(X)), times))
    return X[unit] + noise * rng.normal(size=(len(unit), X.shape[1])), unit


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [0.02, 0.3])
@pytest.mark.parametrize("n_known", [2, 3])
def test_replicates_make_no_class_and_hide_none(n_known, noise, seed):
    X, y, truth = draw(n_known=n_known, n_features=12, seed=seed)
    X, unit = replicate(X, 5, noise, seed)

    assert_recovers(fit(X, y[unit]), truth[unit])


def test_close_replicates_count_once_however_many_each_unit_has():
    X, y, _ = draw()
    X, unit = replicate(X, np.arange(150) % 6 + 1, 0.002)

    first = first_replicates(np.exp(X), 2)

    assert_array_equal(first, np.unique(unit, return_index=True)[1][unit])
    assert "rest on 150 distinct rows" in " ".join(str(fit(X, y[unit]).summary()).split())


@pytest.mark.parametrize("rank", [1, 2, 3, 6])
@pytest.mark.parametrize("step", [1e-9, 0.5])
def test_rows_that_are_near_by_chance_are_no_replicates(rank, step):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(400, rank)) @ rng.normal(size=(rank, 6)) / step).round()

    assert_array_equal(first_replicates(X, 2), np.arange(400))


def test_many_small_known_classes_are_no_replicates():
    X, _ = replicate(np.random.default_rng(0).normal(size=(40, 8)), 6, 0.01)

    assert_array_equal(first_replicates(X, 35), np.arange(240))


@pytest.mark.parametrize("times", [1, 3, 6])
def test_rows_that_were_labeled_together_are_counted(times):
    rng = np.random.default_rng(0)
    X, unit = replicate(rng.normal(size=(600, 12)), times, 0.2)

    assert rows_per_label_choice(X, (rng.random(600) < 0.2)[unit]) == pytest.approx(times, rel=0.2)
    assert rows_per_label_choice(X, rng.random(len(X)) < 0.2) == 1


@pytest.mark.parametrize("scores", [False, True])
def test_one_subject_under_three_conditions_is_three_rows(scores):
    rng, truth = np.random.default_rng(0), np.tile([0, 1, 2], 60)
    X = rng.normal(size=(60, 130)).repeat(3, axis=0) + 0.2 * rng.normal(size=(180, 130))
    signal = 6 * np.eye(3)[truth] + rng.normal(size=(180, 3))
    X[:, [1, 4, 7]] = (signal / 2).round() if scores else signal

    assert_array_equal(first_replicates(X, 3), np.arange(180))
    assert_recovers(fit(X, np.where(np.arange(180) < 45, truth, -1)), truth)

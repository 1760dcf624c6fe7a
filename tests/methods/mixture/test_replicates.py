"""Several rows for each unit that was measured."""

import numpy as np
import pytest
from mixture_data import assert_recovers, draw, fit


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

    assert "rest on 150 distinct rows" in " ".join(str(fit(X, y[unit]).summary()).split())


@pytest.mark.parametrize("scores", [False, True])
def test_one_subject_under_three_conditions_keeps_its_three_classes(scores):
    rng, truth = np.random.default_rng(0), np.tile([0, 1, 2], 60)
    X = rng.normal(size=(60, 130)).repeat(3, axis=0) + 0.2 * rng.normal(size=(180, 130))
    signal = 6 * np.eye(3)[truth] + rng.normal(size=(180, 3))
    X[:, [1, 4, 7]] = (signal / 2).round() if scores else signal

    assert_recovers(fit(X, np.where(np.arange(180) < 45, truth, -1)), truth)

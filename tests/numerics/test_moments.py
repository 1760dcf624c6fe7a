"""Standardizing, with gaps and with groups that lie far apart."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ssmbc._numerics.moments import complete


def test_a_gap_gets_the_mean_of_its_group():
    z = complete(np.array([[0], [2], [np.nan], [4], [6], [np.nan]]), np.arange(6) // 3)

    assert_allclose(z[:, 0], (np.array([0, 2, 1, 4, 6, 5]) - 3) / np.sqrt(5), rtol=1e-6)


def test_a_far_group_does_not_squeeze_the_others():
    groups = np.arange(300) % 3
    values = np.random.default_rng(0).normal(size=300) + np.array([0, 5, 10_000])[groups]

    z = complete(values[:, None], groups)[:, 0]

    near, far = np.diff(np.bincount(groups, z) / 100)
    assert near / z[groups == 0].std() == pytest.approx(5, rel=0.15)
    assert near < far < 10 * near

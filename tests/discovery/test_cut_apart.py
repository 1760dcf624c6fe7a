"""Halving a new class that holds two."""

import numpy as np
import pytest

from ssmbc._discovery.islands import cut_apart


@pytest.mark.parametrize(("step", "sizes"), [(0.0, [200]), (2.3, [200]), (4.0, [100, 100])])
def test_only_many_valued_columns_make_a_valley(step, sizes):
    is_male = np.arange(200) % 2
    X = np.column_stack([is_male, np.random.default_rng(0).normal(size=(200, 3)) + step * is_male[:, None]])
    z = ((X - X.mean(axis=0)) / X.std(axis=0)).astype(np.float32)

    parts = cut_apart(z, np.arange(200), lambda apart, size: False)

    assert [len(part) for part in parts] == sizes

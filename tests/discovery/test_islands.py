"""Joining pieces into islands, and halving a new class that holds two."""

import numpy as np
import pytest

from ssmbc._discovery.islands import cut_apart, find_islands
from ssmbc._numerics.embedding import Embedding


@pytest.mark.parametrize(("step", "sizes"), [(0.0, [200]), (2.3, [200]), (4.0, [100, 100])])
def test_only_many_valued_columns_make_a_valley(step, sizes):
    is_male = np.arange(200) % 2
    X = np.column_stack([is_male, np.random.default_rng(0).normal(size=(200, 3)) + step * is_male[:, None]])
    z = ((X - X.mean(axis=0)) / X.std(axis=0)).astype(np.float32)

    parts = cut_apart(z, np.arange(200), lambda apart, size: False)

    assert [len(part) for part in parts] == sizes


def test_pieces_are_joined_into_the_islands_that_they_were_cut_from():
    island = np.arange(450) % 3
    noise = np.random.default_rng(0).normal(size=(450, 3))
    pieces = 4 * island + (noise[:, :2] > 0) @ [1, 2]

    found = find_islands(Embedding(noise + 7 * np.eye(3)[island], np.zeros((3, 3))), pieces, np.arange(450), 0.01)

    assert sorted(sorted(rows) for rows in found.members.values()) == [list(range(k, 450, 3)) for k in range(3)]

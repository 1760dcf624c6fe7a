"""Joining pieces into islands."""

import numpy as np

from ssmbc._discovery.islands import find_islands
from ssmbc._numerics.embedding import Embedding


def test_pieces_are_joined_into_the_islands_that_they_were_cut_from():
    island = np.arange(450) % 3
    noise = np.random.default_rng(0).normal(size=(450, 3))
    pieces = 4 * island + (noise[:, :2] > 0) @ [1, 2]

    found = find_islands(Embedding(noise + 7 * np.eye(3)[island], np.zeros((3, 3))), pieces, np.arange(450), 0.01)

    assert sorted(sorted(rows) for rows in found.members.values()) == [list(range(k, 450, 3)) for k in range(3)]

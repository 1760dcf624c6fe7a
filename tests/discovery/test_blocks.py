"""A batch as a part of the null model."""

import numpy as np
import pytest

from ssmbc._data.dependence import Blocks
from ssmbc._discovery.blocks import measure_move, review
from ssmbc._discovery.candidate import Candidate
from ssmbc._numerics.embedding import embed


@pytest.mark.parametrize("move", [0, 1, 3])
def test_the_move_of_a_tail_is_that_of_its_class(move):
    batch = np.repeat([0, 1], 4000)
    X = np.random.default_rng(0).normal(size=(8000, 1)) + move * batch[:, None]
    is_tail = (batch == 1) & (X[:, 0] > move + 1)
    sd = np.sqrt((X[is_tail].var() + X[~is_tail].var()) / 2)

    found = measure_move(embed(X)[0], np.flatnonzero(~is_tail), np.flatnonzero(is_tail), batch)

    assert found * sd == pytest.approx(move, abs=0.15)


def is_accepted(own_move, distance, has_replaced=False, baseline=0.0):
    """Four classes that each move so far in the second batch, where a candidate lies off the first."""
    classes, batch = np.tile(np.arange(4).repeat(100), 2), np.repeat([0, 1], 400)
    X = np.random.default_rng(0).normal(size=(800, 9))
    X += (20 * np.eye(9)[classes] + own_move * np.eye(9)[4 + classes] * batch[:, None]).astype(float)
    rows = np.arange(400, 500 if has_replaced else 450)
    X[rows, 8] += distance
    blocks = Blocks(np.arange(800), batches=batch, baseline_distance=baseline)
    return review(embed(X)[0], classes, batch == 0, [Candidate(rows, 1e-9, "gap", True)], blocks, 0.03)[0].accepted


def test_the_known_classes_show_how_far_a_candidate_must_lie():
    assert is_accepted(own_move=0, distance=3)
    assert not is_accepted(own_move=2, distance=3)
    assert is_accepted(own_move=2, distance=8)


def test_a_candidate_in_the_place_of_its_class_must_lie_further():
    assert not is_accepted(own_move=0, distance=4, has_replaced=True)
    assert is_accepted(own_move=0, distance=8, has_replaced=True)


def test_the_misfit_of_drawn_rows_counts_as_a_move():
    assert not is_accepted(own_move=0, distance=3, baseline=2)

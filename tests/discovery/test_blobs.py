"""The test of a single blob, on sets of rows whose shape is known."""

import numpy as np
import pytest
from scipy import stats

from ssmbc._discovery.touching import chance_of_blob, partition
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.separation import separate


def chance_of_one(points, parts):
    z = stats.zscore(points).astype(np.float32)
    return chance_of_blob(z, embed(z)[0], parts)


@pytest.mark.parametrize("shape", [stats.uniform, stats.lognorm(1), stats.poisson(1)], ids=["flat", "skew", "counts"])
def test_a_blob_is_one_however_a_mixture_cuts_it(shape):
    points = shape.rvs(size=(400, 3), random_state=0)
    parts = partition(embed(stats.zscore(points).astype(np.float32))[0], np.arange(400) % 3)

    assert chance_of_one(points, parts) > 0.05


def test_two_classes_that_cross_have_no_valley_and_are_no_blob():
    rng, side = np.random.default_rng(0), np.arange(400) % 2
    points = rng.normal(size=(400, 1)) * np.array([[1, 1], [1, -1]])[side] + 0.3 * rng.normal(size=(400, 2))

    assert separate(Embedding(points, np.zeros((2, 2))), np.flatnonzero(side == 0), np.flatnonzero(side)).p_value > 0.05
    assert chance_of_one(points, side) < 1e-6

import numpy as np
import pytest

from ssmbc._runtime.seeding import make_rng
from ssmbc.exceptions import OptionError


@pytest.mark.parametrize("make", [int, np.random.default_rng, np.random.RandomState])
def test_a_seed_repeats_its_stream_which_is_unlike_any_other(make):
    streams = [make_rng(make(3)), make_rng(make(3), "labels"), make_rng(make(4)), np.random.default_rng(make(3))]
    draws = np.array([rng.random(5000) for rng in streams])
    assert np.array_equal(draws[0], make_rng(make(3)).random(5000))
    assert np.abs(np.corrcoef(draws) - np.eye(4)).max() < 0.06
    assert len(np.unique(draws)) == draws.size


@pytest.mark.parametrize("seed", [-1, 0.5, "one"])
def test_an_impossible_seed_is_refused(seed):
    with pytest.raises(OptionError, match="random_state"):
        make_rng(seed)

import numpy as np
import pytest

from ssmbc.selection._search import roulette_shares, search_genetic


def test_the_genetic_search_returns_the_best_subset_it_saw_and_beats_as_many_random_ones():
    rng = np.random.default_rng(0)
    gains = rng.normal(size=40)
    seen = []

    def merits(subsets):
        assert all(len(subset) for subset in subsets)
        seen.extend(gains[subset].sum() for subset in subsets)
        return np.array(seen[-len(subsets) :])

    found = [gains[search_genetic(merits, 40, rng, 20, 20, 0.6, 0.033)].sum() for _ in range(10)]

    assert found == np.reshape(seen, (10, -1)).max(axis=1).tolist()
    assert np.mean(found) > ((rng.random((10, 420, 40)) < 0.5) @ gains).max(axis=1).mean() + 1


@pytest.mark.parametrize(
    ("scores", "shares"),
    [([0.7, 0.7, 0.7, 0.9], [1, 1, 1, 3]), ([0.1, 0.9, 0.9], [0, 1, 1]), ([0.5, 0.5], [1, 1])],
)
def test_roulette_gives_the_best_twice_the_mean_unless_the_worst_would_go_negative(scores, shares):
    assert roulette_shares(np.array(scores)) == pytest.approx(np.divide(shares, sum(shares)))

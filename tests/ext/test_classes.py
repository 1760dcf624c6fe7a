"""Class sums and switches, against plain NumPy and every possible set of switches."""

import itertools
from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

from ssmbc._ext.columns import _classes


@pytest.mark.parametrize("simd", [True, False])
@pytest.mark.parametrize("soft", [True, False])
@pytest.mark.parametrize("clipped", [True, False])
def test_moments_match_their_twin(simd, soft, clipped):
    rng = np.random.default_rng(0)
    z, posterior, weight = rng.normal(size=(50, 11)), rng.dirichlet(np.ones(3), 50), rng.random(50)
    z[rng.random(z.shape) < 0.1] = np.nan
    assigned, bounds, sums = posterior.argmax(axis=1), np.sort(rng.normal(size=(3, 2, 11)), axis=1), np.ones((3, 3, 11))

    _classes.add_moments(z, assigned, posterior if soft else None, weight, bounds if clipped else None, sums, simd)

    values = z.clip(bounds[assigned, 0], bounds[assigned, 1]) if clipped else z
    shares = (posterior if soft else np.eye(3)[assigned]).T * weight
    assert_allclose(sums, 1 + np.stack([shares @ np.nan_to_num(term) for term in (0 * z + 1, values, values**2)], 1))


def test_level_counts_match_their_twin():
    rng = np.random.default_rng(0)
    levels, posterior = rng.integers(-1, 5, (50, 2), dtype=np.int32), rng.dirichlet(np.ones(3), 50)
    weight, counts = rng.random(50), np.zeros((3, 5))

    _classes.add_levels(levels, posterior, weight, counts)

    assert_allclose(counts, (posterior.T * weight) @ (levels[:, :, None] == np.arange(5)).sum(axis=1))


def by_brute_force(groups, loglik, n_parameters, entry):
    """The best switches and each one's probability, from all sets that leave no class alone in the background."""
    sets = np.array([on for on in itertools.product([False, True], repeat=len(groups)) if on.count(False) != 1])
    values = []
    for on in sets:
        fitted = [*groups[on], *([] if on.all() else [groups[~on].ravel()])]
        naming = entry + np.log(len(on) * comb(len(on), on.sum())) if on.any() else 0
        values.append(sum(map(loglik, fitted)) - len(fitted) * n_parameters / 2 * np.log(groups.size) - naming)
    on, off = (np.where(which, np.c_[values], -np.inf).max(axis=0) for which in (sets, ~sets))
    return sets[np.argmax(values)], expit(on - off)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("simd", [True, False])
def test_relevance_matches_brute_force(n_classes, seed, simd):
    rng = np.random.default_rng(seed)
    shift = np.c_[rng.normal(size=n_classes)] * seed / 5
    numbers = stats.zscore(rng.normal(size=(n_classes, 40)), axis=1, ddof=1) + shift  # so the prior variance is 1
    levels = np.digitize(numbers, [-0.5, 0.5])
    counts = (levels[:, :, None] == np.arange(3)).sum(axis=1).astype(float)
    prior = (counts.sum(axis=0) + 0.5) / (levels.size + 1.5)
    sums = np.stack([(numbers**power).sum(axis=1) for power in range(3)], axis=1)[:, :, None]
    own, relevance = np.empty((n_classes, 2), dtype=np.uint8), np.empty((n_classes, 2))

    _classes.weigh(sums, np.zeros(1), counts, np.array([0, 3]), numbers.size, np.arange(1.0, 3), own, relevance, simd)

    def normal(x):
        return stats.norm.logpdf(x, x.mean(), np.sqrt((x.var() * len(x) + 2) / (len(x) + 2))).sum()

    def categorical(x):
        return np.log((np.bincount(x, minlength=3) + 2 * prior) / (len(x) + 2))[x].sum()

    best, chances = np.stack([by_brute_force(numbers, normal, 2, 1), by_brute_force(levels, categorical, 2, 2)], axis=2)
    assert_array_equal(own, best)
    assert_allclose(relevance, chances, atol=1e-9)


def test_the_kernels_check_their_shapes():
    z, ones, sums, codes = np.zeros((4, 2)), np.ones(4), np.zeros((3, 3, 2)), np.arange(4)

    with pytest.raises(ValueError, match="no class 3"):
        _classes.add_moments(z, codes, None, ones, None, sums)
    with pytest.raises(ValueError, match="rows x classes"):
        _classes.add_moments(z, codes % 3, z, ones, None, sums)
    with pytest.raises(ValueError, match="needs a count"):
        _classes.add_levels(np.full((4, 1), 5, dtype=np.int32), z, ones, np.zeros((2, 5)))
    with pytest.raises(ValueError, match="needs counts for"):
        _classes.weigh(sums, ones[:2], np.zeros((3, 2)), np.array([0, 3]), 4, ones[:3], np.zeros((3, 3), "u1"), None)

"""The test of the label gap, against its formula and against shuffled labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from ssmbc._discovery.label_gap import STRAY, GapTest
from ssmbc._discovery.regions import Regions

ROWS = np.arange(300)
WINDOWS = np.array([(start <= ROWS) & (start + size > ROWS) for size in (12, 25, 50) for start in range(0, 251, 10)])
REGIONS = Regions(WINDOWS.astype(np.float32), np.full(len(WINDOWS), -np.log(len(WINDOWS))))
ALL, EVEN = np.ones(300, dtype=bool), 0 * ROWS


def log_ratios(labeled):
    """Each window's log likelihood ratio, for one or many sets of 60 labels."""
    tilt = np.where(WINDOWS, STRAY, 1)
    chance = 60 * tilt / tilt.sum(axis=1, keepdims=True)
    return labeled @ np.log(chance / 0.2).T + ~labeled @ np.log((1 - chance) / 0.8).T


def p_value(labeled, counted=ALL, strata=EVEN):
    test = GapTest(REGIONS, labeled, counted, strata)
    return test.p_value(logsumexp(test.evidence))


def test_the_evidence_is_the_weighted_likelihood_ratio():
    labeled = np.random.default_rng(0).permutation(ROWS < 60)

    assert_allclose(GapTest(REGIONS, labeled, ALL, EVEN).evidence, log_ratios(labeled) + REGIONS.log_weight, atol=1e-3)


@pytest.mark.parametrize("tail", [0.3, 0.03, 0.003])
def test_the_p_value_is_that_of_shuffled_labels_or_a_little_more(tail):
    """It does not fix the number of labels, which makes a bare window a little more likely."""
    shuffled = np.random.default_rng(0).permuted(np.tile(ROWS < 60, (20_000, 1)), axis=1)
    statistic = np.quantile(logsumexp(log_ratios(shuffled) + REGIONS.log_weight, axis=1), 1 - tail)

    assert 0.8 * tail < GapTest(REGIONS, shuffled[0], ALL, EVEN).p_value(statistic) < 2 * tail


@pytest.mark.parametrize(
    ("chance", "strata"), [(0.2, EVEN), (np.where(ROWS < 150, 0.5, 0.1), ROWS // 150)], ids=["even", "strata"]
)
def test_small_p_values_are_as_rare_as_they_say(chance, strata):
    p = np.array([p_value(labeled, ALL, strata) for labeled in np.random.default_rng(0).random((200, 300)) < chance])

    for level in (0.02, 0.1, 0.3):
        assert stats.binomtest((p <= level).sum(), len(p), level).pvalue > 0.005


def test_a_bare_window_is_found_unless_its_rows_are_left_out():
    bare = (ROWS >= 100) & (ROWS < 150)
    labeled = (ROWS % 4 == 0) & ~bare

    assert (WINDOWS[GapTest(REGIONS, labeled, ALL, EVEN).evidence.argmax()] == bare).all()
    assert p_value(labeled) < 1e-4
    assert p_value(labeled, ~bare) > 0.3

"""The rates of labels, on labels that were drawn in a known way."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from ssmbc._discovery.labeling import find_strata, label_rates

CLASSES = np.repeat([0, 1, 2], [600, 400, 200])
LUCK = np.random.default_rng(1).random(1200)


def strata(labeled, weight=1.0):
    return find_strata(CLASSES, np.eye(3)[CLASSES] * labeled[:, None], np.ones(1200) * weight)


def test_labels_at_random_have_one_rate():
    assert sum(not strata(luck < 0.2).any() for luck in np.random.default_rng(2).random((40, 1200))) >= 38


def test_a_region_without_labels_does_not_explain_itself_away():
    is_outside = np.arange(1200) >= 350
    labeled = (LUCK < 0.4) & is_outside

    assert not strata(labeled, is_outside).any()
    assert strata(labeled)[0]


def test_a_class_with_a_rate_of_its_own_is_a_stratum():
    assert_array_equal(strata(np.where(CLASSES == 1, 0.7, 0.2) > LUCK) != 0, CLASSES == 1)


def test_as_many_labels_for_each_class_give_each_a_stratum():
    assert len(set(strata(np.arange(1200) - np.searchsorted(CLASSES, CLASSES) < 18))) == 3


def test_only_a_rate_that_stands_out_is_kept_apart():
    assert_allclose(label_rates(np.array([18, 22, 70]), np.array([82, 78, 30])), [0.2, 0.2, 0.7])

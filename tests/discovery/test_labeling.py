"""The models of who gets a label, on labels that were drawn in a known way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import spearmanr

from ssmbc._discovery.labeling import label_rates, model_labeling
from ssmbc._numerics.embedding import Embedding

CLASSES = np.repeat([0, 1, 2], [600, 400, 200])
NOISE, LUCK = np.random.default_rng(0).normal(size=(1200, 3)), np.random.default_rng(1).random(1200)
SIDE = (CLASSES == 0) & (NOISE[:, 0] > 0.5)


def model(labeled, region=SIDE):
    embedding = Embedding(NOISE + 6 * np.eye(3)[CLASSES], np.zeros((3, 3)))
    return model_labeling(embedding, CLASSES, np.eye(3)[CLASSES] * labeled[:, None], np.ones(1200, bool), region * 1.0)


def test_labels_at_random_are_even():
    assert sum(model(luck < 0.2).is_even for luck in np.random.default_rng(2).random((40, 1200))) >= 38


def test_a_region_without_labels_does_not_explain_itself_away():
    labeled = (LUCK < 0.4) & ~SIDE

    assert model(labeled).is_even
    assert not model(labeled, region=(CLASSES == 2) & (NOISE[:, 0] > 1)).is_even


def test_a_class_with_a_rate_of_its_own_is_a_stratum():
    labeling = model(np.where(CLASSES == 1, 0.7, 0.2) > LUCK)

    assert_array_equal(labeling.stratum != 0, CLASSES == 1)
    assert (labeling.tilt == 1).all()


def test_only_a_rate_that_stands_out_is_kept_apart():
    assert_allclose(label_rates(np.array([18, 22, 70]), np.array([82, 78, 30])), [0.2, 0.2, 0.7])


def test_as_many_labels_for_each_class_give_each_a_stratum():
    labeling = model(np.arange(1200) - np.searchsorted(CLASSES, CLASSES) < 18)

    assert len(set(labeling.stratum)) == 3


@pytest.mark.parametrize("trend", [np.linalg.norm(NOISE, axis=1) - 1, NOISE[:, 0] + 1], ids=["typical", "one side"])
def test_the_tilt_follows_the_true_chance_and_expects_no_more_labels_in_a_region(trend):
    chance = expit(-2 * trend)

    tilt = model(chance > LUCK).tilt

    assert spearmanr(tilt[CLASSES == 1], chance[CLASSES == 1]).statistic > 0.9
    assert tilt[SIDE].mean() / tilt.mean() < 1.2 * chance[SIDE].mean() / chance.mean()

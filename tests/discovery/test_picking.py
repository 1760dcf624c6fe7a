"""The signs of picked labels, on labels that were drawn in a known way."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp
from scipy.stats import bernoulli

from ssmbc._discovery.label_gap import STRAY
from ssmbc._discovery.picking import Picking
from ssmbc._discovery.regions import link_rows
from ssmbc._numerics.embedding import embed
from ssmbc._runtime.threads import Threads

CLASSES = np.repeat([0, 1, 2], [300, 200, 100])
NOISE, LUCK = np.random.default_rng(0).normal(size=(600, 5)), np.random.default_rng(1).random(600)
Z = NOISE + 6 * np.eye(5)[CLASSES]
EMBEDDING, ALL = embed(Z)[0], np.ones(600, dtype=bool)
WALK = link_rows(EMBEDDING, CLASSES, Threads()).walks[0]
CLEARNESS = {
    "own gate": NOISE[np.arange(600), CLASSES],
    "typical": -np.linalg.norm(NOISE, axis=1),
    "far from the others": NOISE[np.arange(600), CLASSES] - np.where(np.eye(3)[CLASSES], -9, NOISE[:, :3]).max(axis=1),
    "common gate": NOISE[:, 4],
}


def picking(labeled):
    return Picking.of(Z, EMBEDDING, CLASSES, labeled, WALK)


def test_random_labels_show_neither_sign():
    drawn = [picking(luck < 0.2) for luck in np.random.default_rng(2).random((100, 600))]
    z_scores = np.array([np.divide(*one.clumping(ALL)) for one in drawn])

    assert sum(one.trend(ALL) > 3 for one in drawn) <= 2
    assert -0.5 < z_scores.mean() < 0.1  # taking out each class's rate leaves it a little below 0
    assert 0.75 < z_scores.std() < 1.3


@pytest.mark.parametrize("clearness", CLEARNESS.values(), ids=CLEARNESS)
def test_labels_on_the_clearer_half_show_a_trend(clearness):
    assert picking((clearness > np.median(clearness)) & (LUCK < 0.4)).trend(ALL) > 25


def test_labels_that_skip_only_the_least_clear_rows_show_a_trend():
    clearness = CLEARNESS["far from the others"]

    assert picking((clearness > np.quantile(clearness, 0.25)) & (LUCK < 0.3)).trend(ALL) > 3


def test_the_trend_is_the_mean_likelihood_ratio_of_the_cuts():
    labeled, rows = expit(0.6 * NOISE[:, 4] - 1) > LUCK, NOISE[:, 3] < 1
    model = picking(labeled)

    def log_likelihood(tilt):
        table = pd.DataFrame({"labeled": labeled, "tilt": tilt})[rows]
        totals = table.groupby(model.members.argmax(axis=1)[rows]).transform("sum")
        return bernoulli.logpmf(table["labeled"], table["tilt"] * totals["labeled"] / totals["tilt"]).sum()

    cuts = [log_likelihood(1 - (1 - STRAY) * skipped) for skipped in model.skipped.membership]
    assert model.trend(rows) == pytest.approx(logsumexp(cuts, b=1 / len(cuts)) - log_likelihood(1), abs=0.01)


def test_labels_on_the_doubtful_rows_are_no_trend():
    model = picking((CLEARNESS["typical"] < np.median(CLEARNESS["typical"])) & (LUCK < 0.4))

    assert model.trend(ALL) < 3


def test_labels_that_come_in_patches_clump_but_not_outside_them():
    has_none = NOISE[:, 3] * NOISE[:, 4] > 0
    model = picking(~has_none & (LUCK < 0.6))

    assert np.divide(*model.clumping(ALL)) > 3
    assert np.divide(*model.clumping(~has_none)) < 2


@pytest.mark.parametrize("times", [1, 3, 6])
def test_loose_replicates_that_were_labeled_together_are_counted(times):
    rng = np.random.default_rng(0)
    unit = np.arange(400).repeat(times)
    X = rng.normal(size=(400, 12))[unit] + 0.2 * rng.normal(size=(len(unit), 12))
    embedding, rows = embed(X)[0], unit >= 0
    walk = link_rows(embedding, 0 * unit, Threads()).walks[0]
    together, each_alone = (rng.random(400) < 0.2)[unit], rng.random(len(X)) < 0.2

    for labeled, design_effect in (together, times), (each_alone, 1):
        clumping, error = Picking.of(X, embedding, 0 * unit, labeled, walk).clumping(rows)
        assert 1 + clumping == pytest.approx(design_effect, rel=0.2, abs=3 * error)

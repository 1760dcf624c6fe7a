"""What follows from rows that depend on each other."""

import numpy as np
import pytest

from ssmbc._data.dependence import design_effect, design_effect_of_neighbors
from ssmbc._numerics.neighbors import nearest


def test_copies_raise_the_variance_by_their_number():
    scores = np.random.default_rng(0).normal(size=40)

    assert design_effect(np.repeat(scores, 5), np.repeat(np.arange(40), 5)) == pytest.approx(5)


def test_the_design_effect_of_correlated_rows_is_that_of_kish():
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(5000), 6)
    scores = rng.normal(size=5000)[units] + rng.normal(size=len(units))  # correlated by 0.5 within a unit

    assert design_effect(scores, units) == pytest.approx(1 + (6 - 1) * 0.5, rel=0.05)


@pytest.mark.parametrize("scores", [[1.0, -1.0, 2.0, -2.0], [0.0, 0.0, 0.0, 0.0]])
def test_dependence_never_adds_evidence(scores):
    assert design_effect(np.array(scores), np.array([0, 0, 1, 1])) == 1


@pytest.mark.parametrize("times", [1, 3, 6])
def test_loose_replicates_that_were_labeled_together_are_counted(times):
    rng = np.random.default_rng(0)
    unit = np.arange(400).repeat(times)
    X = rng.normal(size=(400, 12))[unit] + 0.2 * rng.normal(size=(len(unit), 12))
    neighbors = nearest(X, X, 11)[:, 1:]
    together, each_alone = (rng.random(400) < 0.2)[unit], rng.random(len(X)) < 0.2
    none = np.zeros(len(X), dtype=bool)

    assert design_effect_of_neighbors(together, neighbors, none) == pytest.approx(times, rel=0.2)
    assert design_effect_of_neighbors(each_alone, neighbors, none) == 1

"""What follows from rows that depend on each other."""

import numpy as np
import pytest

from ssmbc._data.dependence import design_effect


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

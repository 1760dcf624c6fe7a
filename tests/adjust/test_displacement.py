"""The test for an undeclared batch."""

import numpy as np
import pytest
from study_data import FEATURES, batch, fit, hide

import ssmbc._adjust.adjust
from ssmbc._adjust.displacement import measure_displacement
from ssmbc._data.dataset import Dataset, LabelCodes
from ssmbc._data.preparing import prepare
from ssmbc._runtime.threads import Threads

CLASSES = np.repeat([0, 1, 2], 80)


def draw(seed):
    """Three classes, and labels on half of the rows of the first two."""
    is_labeled = (np.random.default_rng(seed + 1000).random(240) < 0.5) & (CLASSES < 2)
    return batch(seed=seed)[FEATURES].to_numpy(copy=True), np.where(is_labeled, CLASSES, -1)


def is_suspected(X, code, groups=None):
    table = Dataset(np.ascontiguousarray(X), LabelCodes(code, np.empty((0, 2))), np.ones(len(X)), groups)
    data = prepare(table, {}, True, Threads(1)).data
    return measure_displacement(data, data.labeled).suggests_shift


@pytest.mark.parametrize(("shift", "fewest", "most"), [(0, 0, 2), (0.7, 18, 20)])
def test_a_shift_is_seen_and_a_new_class_is_not(shift, fewest, most):
    tables = map(draw, range(20))

    assert fewest <= sum(is_suspected(X + shift * (code < 0)[:, None], code) for X, code in tables) <= most


def test_columns_that_only_the_labeled_rows_have_are_no_shift():
    X, code = draw(0)
    X[code < 0, :2] = np.nan

    assert not is_suspected(X, code)


def test_animals_that_differ_are_no_shift_once_they_are_declared():
    animal = np.arange(240) // 10
    code = np.where((animal % 2 == 0) & (CLASSES < 2), CLASSES, -1)
    tables = [draw(seed)[0] + np.random.default_rng(seed + 2000).normal(size=(24, 6))[animal] for seed in range(20)]

    assert sum(is_suspected(X, code, animal) for X in tables) <= 1 < sum(is_suspected(X, code) for X in tables)


def test_a_table_without_a_shift_needs_no_estimate(monkeypatch):
    monkeypatch.delattr(ssmbc._adjust.adjust, "estimate_effects")

    assert fit(hide(batch(), ["C"])).new_classes == ["new_1"]

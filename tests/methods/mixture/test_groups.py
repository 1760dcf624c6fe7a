"""``groups=`` and ``weights=``."""

import numpy as np
import pandas as pd
import pytest
from study_data import FEATURES, agreement, batch, fit, hide

from ssmbc._api.fit import METHODS


def mice(n_mice=12, quirk=0.5):
    """Every mouse has cells of each class, and a shift of its own. The even ones are labeled."""
    table, rng = batch((200, 200, 200)), np.random.default_rng(1)
    mouse = rng.integers(n_mice, size=len(table))
    table[FEATURES] += quirk * rng.normal(size=(n_mice, 6))[mouse]
    return table.assign(mouse=mouse)


def by_mouse(table, hidden=None):
    return table.assign(type=table["type"].where((table.mouse % 2 == 0) & (table["type"] != hidden)))


@pytest.mark.parametrize("has_labels", [True, False])
def test_one_animals_rows_are_no_class(has_labels):
    table = mice().eval("x5 = x5 + 15 * (mouse == 1)")
    shown = by_mouse(table) if has_labels else table.assign(type=None)

    res, naive = fit(shown, groups="mouse"), fit(shown, "type ~ . - mouse")

    assert len(res.classes) == 3 < len(naive.classes)
    assert not has_labels or res.candidates["reason"].str.contains("rows of one group").any()


def test_a_class_that_many_animals_have_is_found():
    table = mice()

    res = fit(by_mouse(table, "C"), groups="mouse")

    assert res.new_classes == ["new_1"]
    assert agreement(table, res) > 0.98
    assert res.summary().facts["Groups"] == 12


def test_animals_that_differ_as_the_labeled_ones_do_are_no_class():
    rng, animal = np.random.default_rng(0), np.arange(720) // 30
    table = batch((360, 360, 0), apart=25).assign(mouse=animal)
    table[FEATURES] += 3 * rng.normal(size=(24, 6))[animal]
    table.loc[animal == 3, FEATURES] = table.loc[animal == 1, FEATURES].mean().to_numpy() + rng.normal(size=(30, 6))

    assert fit(by_mouse(table), groups="mouse").new_classes == []


@pytest.mark.parametrize("method", METHODS)
def test_the_bootstrap_draws_whole_groups(method):
    table = batch((60, 60, 0)).assign(mouse=np.arange(120) % 8)
    table["x5"] += 3 * np.random.default_rng(0).normal(size=8)[table.mouse]
    res = fit(table, method=method, groups="mouse", **{"n_clusters": 2} if method in ("mpckm", "clwc") else {})

    error = res.bootstrap(12, n_jobs=1, random_state=0).conf_int().loc[("mean", "A", "x5"), "se"]

    by_group = table.groupby("mouse").x5.mean().std(ddof=0) / np.sqrt(8)
    assert 0.5 * by_group < error < 2 * by_group


def test_held_out_accuracy_holds_out_whole_groups():
    rng, animal = np.random.default_rng(0), np.arange(400) // 20
    X = 2 * rng.normal(size=(20, 6))[animal] + rng.normal(size=(400, 6))
    table = pd.DataFrame(X, columns=FEATURES).assign(type=np.where(animal % 2, "A", "B"), mouse=animal)

    assert fit(table, groups="mouse").held_out_accuracy < 0.75 < fit(table, "type ~ . - mouse").held_out_accuracy


def test_weights_move_the_estimates_and_their_scale_does_not():
    table = batch().assign(w=lambda rows: np.where(rows.x5 > 0, 4.0, 1))
    rows = table[table["type"] == "A"]

    res, scaled = fit(hide(table), weights="w"), fit(hide(table).assign(w=table.w / 1000), weights="w")

    assert res.params.loc[("A", "x5"), "mean"] == pytest.approx(np.average(rows.x5, weights=rows.w), abs=0.02)
    pd.testing.assert_frame_equal(scaled.posterior, res.posterior)
    assert "w" not in res.relevance


def test_a_class_with_no_weight_is_named():
    with pytest.raises(ValueError, match="labeled 'B' has a weight of 0"):
        fit(batch().assign(w=np.repeat([1, 0, 1], 80)), weights="w")


def test_the_bootstrap_keeps_the_weights():
    table = batch().assign(w=np.repeat([8, 1, 1], 80))
    table.loc[::7, "w"] = 0

    intervals = fit(table, weights="w").bootstrap(10, n_jobs=1, random_state=0).conf_int()

    share = intervals.loc[("proportion", "A", "")]
    assert 0.7 < share["lower"] < share["estimate"] < share["upper"] < 0.9

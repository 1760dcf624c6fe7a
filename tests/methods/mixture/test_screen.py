"""Very wide tables, of which the mixture models only some columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import ssmbc
from ssmbc._data import screen

TRUTH = np.arange(300) % 3
LABELS = np.where((np.arange(300) < 120) & (TRUTH < 2), TRUTH, -1)  # class 2 is hidden


@pytest.fixture(autouse=True)
def _narrow_screen(monkeypatch):
    monkeypatch.setattr(screen, "WIDE", 200)
    monkeypatch.setattr(screen, "KEPT", 60)


def table(width=5, shift=4.0):
    """Each class stands apart on ``width`` columns of its own, which come first."""
    X = np.random.default_rng(0).normal(size=(300, 600))
    X[:, : 3 * width] += shift * np.eye(3).repeat(width, axis=1)[TRUTH]
    return X


def kept(X, y=LABELS):
    return np.flatnonzero(np.array(ssmbc.SubspaceMixture().fit(X, y).families_) != "screened")


@pytest.mark.parametrize("scale", [lambda X: X, lambda X: np.exp(X / 2)], ids=["normal", "skewed"])
def test_a_hidden_class_keeps_its_own_columns_and_is_found(scale):
    X = scale(table())
    model = ssmbc.SubspaceMixture().fit(X, LABELS)
    assert model.families_.count("screened") == 540
    assert "screened" not in model.families_[:15]
    assert adjusted_rand_score(TRUTH, model.predict(X)) > 0.95


def test_a_lone_column_with_two_modes_is_kept():
    X = table(shift=0)
    X[TRUTH == 2, 7] += 6
    assert 7 in kept(X)


def test_columns_that_only_vary_together_are_kept():
    X = table(shift=0)
    X[:, :15] += np.random.default_rng(1).normal(size=(300, 1))
    assert set(range(15)) <= set(kept(X))


def test_a_column_that_only_the_labels_point_to_is_kept():
    X = table(shift=0)
    X[TRUTH == 0, 7] += 1.3
    assert 7 in kept(X)
    assert 7 not in kept(X, np.full(300, -1))


def test_labels_that_mean_nothing_choose_hardly_a_column_and_make_no_class():
    X = table(shift=0)
    model = ssmbc.SubspaceMixture().fit(X, LABELS)
    assert len(model.classes_) == 2
    assert (np.array(model.families_)[kept(X, np.full(300, -1))] == "screened").sum() <= 3


def test_the_order_of_rows_and_columns_changes_nothing():
    X, rng = table(), np.random.default_rng(1)
    rows, columns = rng.permutation(300), rng.permutation(600)
    assert sorted(columns[kept(X[np.ix_(rows, columns)], LABELS[rows])]) == list(kept(X))


def test_a_shift_of_the_unlabeled_rows_is_removed_before_the_screen():
    X, y = table(), np.where(np.arange(300) < 120, TRUTH, -1)
    X[y < 0] += 2 * np.random.default_rng(1).normal(size=600)
    model = ssmbc.SubspaceMixture().fit(X, y)
    assert "screened" not in model.families_[:15]
    assert len(model.model_.adjustment.columns) == 600
    assert len(model.classes_) == 3


def test_screened_columns_are_saved_and_simulated_as_noise(tmp_path):
    data = pd.DataFrame(10 + 3 * table()).add_prefix("x")
    data.iloc[::7, ::5] = np.nan
    data["type"] = pd.Series(LABELS).map({0: "a", 1: "b"})
    result = ssmbc.fit("type ~ .", data, progress=False)
    result.save(tmp_path / "wide.ssmbc")
    drawn = ssmbc.load(tmp_path / "wide.ssmbc").estimator.sample(500, random_state=0)[0]
    noise = drawn[:, result.features["family"] == "screened"]
    assert (noise.mean(), noise.std(axis=0).mean()) == pytest.approx((10, 3), rel=0.05)

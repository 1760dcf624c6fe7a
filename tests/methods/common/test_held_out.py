import numpy as np
import pandas as pd
import pytest
from mixture_data import draw, fit
from scipy.stats import norm

from ssmbc._methods.common import held_out

METHODS = [
    {},
    {"model": "diagonal"},
    {"method": "gaussian", "models": ["EII"]},
    {"method": "kmf", "max_new_classes": 0},
    {"method": "mpckm", "n_clusters": 2},
    {"method": "clwc"},
]


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_the_accuracy_is_that_on_rows_which_never_had_a_label(options):
    X, y, truth = draw((300, 300), n_features=4, shift=1, fraction=0.5)
    res = fit(X, y, **options)

    unlabeled = (res.classification.cat.codes == truth)[y < 0].mean()
    assert res.held_out_accuracy == pytest.approx(unlabeled, abs=0.08)
    assert res.held_out_accuracy < norm.cdf(1) + 0.06
    assert res.held_out_confusion.sum(axis=1).to_dict() == {"A": 150, "B": 150}
    assert f"{res.held_out_accuracy:.1%}" in res.summary().as_text()


@pytest.mark.parametrize("options", METHODS[:3], ids=str)
def test_on_noise_it_is_near_chance_even_if_each_row_has_a_copy(options):
    X, y, _ = draw((40, 40), n_features=100, shift=0, fraction=1)

    assert fit(np.tile(X, (2, 1)), np.tile(y, 2), **options).held_out_accuracy < 0.67


def test_few_labels_on_many_features_do_not_flatter_the_fit():
    fits = [fit(*draw((30, 30), n_features=150, shift=0, fraction=0.4, seed=seed)[:2]) for seed in range(6)]

    assert np.mean([res.held_out_accuracy for res in fits]) < 0.56


def test_a_wrong_label_is_counted_under_the_class_that_its_row_gets():
    X, y, _ = draw()
    y[-1] = 0

    confusion = fit(X, y, method="gaussian", models=["EII"], n_classes=3).held_out_confusion

    assert confusion.to_dict("index") == {"A": {"A": 10, "B": 0, "new_1": 1}, "B": {"A": 0, "B": 10, "new_1": 0}}


def test_a_classs_only_label_is_not_tried_and_no_labels_give_no_accuracy():
    X, y, _ = draw((50, 50))
    y[51:] = -1

    assert fit(X, y, method="clwc").held_out_confusion.sum(axis=1).tolist() == [10, 0]
    assert pd.isna(fit(X, np.full(100, -1)).held_out_accuracy)


def test_a_hard_methods_summary_starts_no_refit(monkeypatch):
    monkeypatch.delattr(held_out, "_refit")

    assert "see .held_out_accuracy" in fit(*draw()[:2], method="clwc").summary().findings[-1]

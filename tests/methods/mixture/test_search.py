"""The search and the naming of classes, from a table to its answer. Each stage has a table that needs it."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mixture_data import as_table, assert_recovers, draw, fit
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import ssmbc
from ssmbc import SubspaceMixture
from ssmbc._data.dataset import Dataset, LabelCodes
from ssmbc._data.preparing import prepare
from ssmbc._discovery.rule import Wanted
from ssmbc._methods.mixture.search.rounds import search
from ssmbc._methods.mixture.variants import Adaptive, Settings
from ssmbc._runtime.threads import Threads

shapes = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "_shapes.py"))
WINE = datasets.load_wine(return_X_y=True)


def hide(X, truth, seed=0, hidden=-1, fraction=0.2):
    """Features, labels on a random share of the rows outside the ``hidden`` class, and the truth."""
    labeled = (np.random.default_rng(seed).random(len(truth)) < fraction) & (truth != hidden)
    return X, np.where(labeled, truth, -1), truth


def agreement(X, y, truth):
    return adjusted_rand_score(truth, fit(X, y).classification.astype(str))


def moons(seed=0):
    return hide(*datasets.make_moons(400, noise=0.15, random_state=seed), seed)


def test_the_ensemble_follows_curved_classes():
    assert np.mean([agreement(*moons(seed)) for seed in range(3)]) > 0.8


def test_rows_that_the_likelihood_gives_back_leave_a_new_class():
    assert np.mean([agreement(*hide(*WINE, seed, seed % 3, 0.3)) for seed in range(4)]) > 0.95


def test_components_follow_their_labels_on_a_checkerboard():
    cell = np.arange(450) % 9
    for seed in range(4):
        X = 8 * np.column_stack(divmod(cell, 3)) + np.random.default_rng(seed).normal(size=(450, 2))
        assert agreement(*hide(X, cell % 2, seed)) > 0.95


def test_components_that_do_not_pay_are_merged():
    X, y, truth = draw((120, 120), n_features=4)
    prepared = prepare(Dataset(X, LabelCodes(y, np.empty((0, 2))), np.ones(240)), {}, True, Threads())
    settings = Settings(Adaptive, "auto", Wanted(0.03, 0, 9), 300, 1e-5, 5, {}, Threads(), lambda: None, None)
    X, truth, model = X[prepared.rows], truth[prepared.rows], Adaptive(prepared.data, settings)
    problem, halves = next(model.steps()).problem, 2 * truth + (X[:, 0] > 7 * (truth == 0))
    start = problem.fit(problem.blank(np.array([0, 0, 1, 1])), np.eye(4)[halves], 2)

    *_, last = start, *search(start, X.astype(np.float32), model)

    assert (start.size, last.size) == (4, 2)
    assert (last.mixture.owner[last.component] == truth).all()


def test_without_labels_the_gaps_between_classes_are_not_taken_for_skew(data_dir):
    table = pd.read_csv(data_dir / "suite" / "thyroid.csv.gz")
    truth = table.pop("class")

    assert agreement(table, np.full(len(table), -1), truth) > 0.8


@pytest.mark.parametrize("labeling", shapes["LABELINGS"])
@pytest.mark.parametrize("seed", range(2))
def test_uneven_labels_make_no_class(labeling, seed):
    assert not fit(*shapes["draw_labeling"](labeling, seed)[:2]).new_classes


@pytest.mark.parametrize("shape", shapes["BLOBS"])
@pytest.mark.parametrize("seed", range(2))
def test_a_blob_without_labels_is_one_class(shape, seed):
    X = shapes["draw_blob"](shape, seed)

    assert len(fit(X, np.full(len(X), -1)).classes) == 1


@pytest.mark.parametrize("family", ["flags", "counts", "numbers and a flag"])
def test_ties_in_unrelated_columns_make_no_class_without_labels(family):
    rng = np.random.default_rng(0)
    flags, counts = rng.random((200, 3)) < 0.4, rng.poisson(1, (200, 4))
    X = {"flags": flags, "counts": counts}.get(family, np.column_stack([rng.normal(size=(200, 4)), flags[:, 0]]))

    assert len(fit(X, np.full(200, -1)).classes) == 1


@pytest.mark.parametrize("method", ["3smbc", "mpckm"])
def test_classes_that_touch_are_told_apart_without_labels_and_cut_no_further(method):
    rng, side = np.random.default_rng(0), np.arange(400) % 2
    X = rng.normal(size=(400, 1)) * np.array([[1, 1], [1, -1]])[side] + rng.normal(1.3 * side[:, None], 0.2, (400, 2))

    res = ssmbc.fit("~ .", as_table(X), method, n_jobs=1, random_state=0)

    assert len(res.classes) == 2
    assert adjusted_rand_score(side, res.classification) > 0.6


@pytest.mark.parametrize("n_known", [0, 2])
@pytest.mark.parametrize(("counts", "expected"), [(range(2, 7), 4), ([2, 3], 3), ([5, 6], 5), ([3, 6], 3)])
def test_of_several_counts_the_largest_with_evidence_is_taken_or_else_the_smallest(n_known, counts, expected):
    res = fit(*draw((50,) * 4, n_known)[:2], n_classes=counts)

    assert len(res.classes) == res.classification.nunique() == expected


def test_a_forced_count_is_met_in_one_cloud():
    assert fit(*draw((300,), n_known=0)[:2], n_classes=8).classification.nunique() == 8


@pytest.mark.parametrize("times", [1, 4])
def test_a_saved_ensemble_holds_no_row(times, tmp_path):
    X, y, _ = (values.repeat(times, axis=0) for values in moons())
    fit(X, y).save(tmp_path / "fit", rows=False)

    ensemble = ssmbc.load(tmp_path / "fit").estimator.model_.ensemble

    assert cdist(ensemble.anchors, (X - X.mean(axis=0)) / X.std(axis=0)).min() > 1e-4


@pytest.fixture(scope="module")
def overlapping():
    X, y, _ = draw((150, 150, 100), shift=2)
    return as_table(X, y), fit(X, y)


def test_the_order_of_rows_and_columns_changes_nothing(overlapping):
    table, res = overlapping
    shuffled = table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)

    again = ssmbc.fit("type ~ .", shuffled, n_jobs=1)

    assert res.new_classes
    pd.testing.assert_frame_equal(again.posterior.sort_index(), res.posterior, atol=1e-3, check_index_type=False)


@pytest.mark.parametrize("row", [0, 200, 399])
def test_one_row_less_changes_few_others(overlapping, row):
    table, res = overlapping

    again = ssmbc.fit("type ~ .", table.drop(index=row), n_jobs=1)

    assert (again.classification != res.classification.drop(row)).mean() < 0.03


def test_the_bic_gain_is_the_difference_from_a_fit_without_the_class(overlapping):
    table, res = overlapping

    without = ssmbc.fit("type ~ .", table, n_jobs=1, max_new_classes=0)

    assert res.evidence["bic_gain"].tolist() == pytest.approx([without.bic - res.bic])


@pytest.mark.parametrize(
    "table", [lambda seed: draw((150,) * 3, 3, shift=1.2, seed=seed), moons], ids=["normal", "moons"]
)
def test_rows_are_right_as_often_as_their_probabilities_say(table):
    stated, right = [], []
    for X, y, truth in map(table, range(4)):
        posterior = fit(X, y).posterior.to_numpy()[y < 0]
        stated.extend(posterior.max(axis=1))
        right.extend(posterior.argmax(axis=1) == truth[y < 0])

    assert np.mean(stated) == pytest.approx(np.mean(right), abs=0.025)
    assert np.mean(np.array(right)[np.array(stated) > 0.95]) > 0.95


@pytest.mark.parametrize("n_labels", [1, 5])
@pytest.mark.parametrize("others", [20, 150])
def test_a_class_with_few_labels_keeps_its_rows_however_many_the_others_have(others, n_labels):
    X, _, truth = draw((200,) * 3, shift=2.5)
    y = np.where(np.arange(600) % 200 < np.array([others, others, n_labels])[truth], truth, -1)

    res = fit(X, y)

    assert_recovers(res, truth, errors=0.04)
    assert (res.classification[truth == 2] == "C").mean() > 0.9


def test_the_thesiss_search_gives_a_class_more_components_where_no_new_class_is_allowed():
    X, y, truth = draw((100, 100, 100))

    res = fit(X, np.where(y < 0, -1, truth % 2), search="thesis", max_new_classes=0)

    assert res.estimator.components_per_class_[0] > 1


def test_a_count_is_met_on_flags_that_show_no_classes():
    flags = np.random.default_rng(0).integers(2, size=(120, 10))

    assert len(set(SubspaceMixture(n_classes=2).fit_predict(flags))) == 2


def test_the_bulk_of_a_seldom_labeled_class_is_no_new_class():
    for seed in range(1, 6):
        X, _, truth = draw((200,) * 3, shift=2.5, seed=seed)
        y = np.where(np.arange(600) % 200 < np.array([20, 20, 5])[truth], truth, -1)

        assert fit(X, y).new_classes == []

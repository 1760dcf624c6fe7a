"""Few, uneven, uncertain and wrong labels, and what counts as a new class."""

import numpy as np
import pandas as pd
import pytest
from mixture_data import MODELS, as_table, assert_recovers, draw, fit
from numpy.testing import assert_allclose

import ssmbc


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("n_known", "fraction"),
    [(2, 0.01), (1, 0.2), (0, 0), (3, 1), (2, 1)],
    ids=["one label each", "one known class", "no labels", "all labeled", "only the hidden class unlabeled"],
)
def test_any_amount_of_labels_gives_the_true_classes(model, n_known, fraction):
    X, y, truth = draw(n_known=n_known, fraction=fraction)

    res = fit(X, y, model=model) if n_known else ssmbc.fit("~ .", as_table(X), model=model)

    assert_recovers(res, truth)
    assert len(res.known_classes) == n_known


@pytest.mark.parametrize("model", MODELS[:2])
@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_tiny_known_class_keeps_its_rows_and_takes_no_others(model, size):
    X, y, truth = draw((size, 60, 60))

    assert_recovers(fit(X, y, model=model), truth)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("hidden", [0, 1])
def test_label_rates_may_differ_between_classes(seed, hidden):
    X, y, truth = draw([100] * (3 + hidden), n_known=3, fraction=0.03, seed=seed)
    y[:90], y[100:130] = 0, 1

    assert_recovers(fit(X, y), truth)


def test_one_cloud_without_labels_is_one_class():
    assert ssmbc.fit("~ .", as_table(np.random.default_rng(0).gamma(3, size=(300, 5)))).new_classes == ["new_1"]


def test_a_second_mode_that_holds_labels_belongs_to_their_class():
    X, y, truth = draw(n_known=3)

    res = fit(X, np.minimum(y, 1))

    assert_recovers(res, np.minimum(truth, 1))
    assert res.estimator.components_per_class_.tolist() == [1, 2]


@pytest.mark.parametrize("seed", range(3))
def test_the_core_and_the_halo_of_a_hidden_class_come_back_as_one(seed):
    X, y, truth = draw((400, 400, 400), seed=seed)
    X[800::2, 5:] *= [1, 8, 8]

    res = fit(X, y)

    assert len(fit(X, y, model="diagonal").new_classes) > 1
    assert_recovers(res, truth)


def lack_of_labels(size):
    """The log likelihood ratio of 12 labels among 60 + size rows, against 12 among 60."""
    return sum(sign * (12 * np.log(12 / n) + (n - 12) * np.log(1 - 12 / n)) for sign, n in ((1, 60 + size), (-1, 60)))


def test_new_classes_are_named_by_size_and_each_has_its_evidence():
    X, y, _ = draw((60, 60, 20, 90))

    evidence = fit(X, y).evidence

    assert evidence["size"].to_dict() == {"new_1": 90, "new_2": 20}
    # A known class could own the same component, so the gain is what the lack of labels is worth.
    assert_allclose(evidence["bic_gain"], [-2 * lack_of_labels(size) for size in (90, 20)], atol=3)
    assert evidence["p_unlabeled"].iloc[0] < 1e-4 < evidence["p_unlabeled"].iloc[1] < 0.05
    assert_allclose(evidence["distance"], 14, rtol=0.2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("hidden", [0, 1])
def test_wrong_labels_stand_but_are_doubted_and_bend_no_class(seed, hidden):
    X, y, truth = draw([100] * (3 + hidden), n_known=3, seed=seed)
    wrong = [0, 1, 200]
    y[wrong] = 1

    res = fit(X, y)

    assert res.classification[wrong].tolist() == ["B"] * 3
    assert_recovers(res, np.where(y >= 0, y, truth))
    assert res.doubtful_labels()["suggested"].to_dict() == {0: "A", 1: "A", 200: "C"}
    assert res.predict(as_table(X[wrong])).tolist() == ["A", "A", "C"]
    relevant = np.arange(8) // 2 == np.arange(3 + hidden)[:, None]
    assert ((res.relevance >= 0.8) == relevant).all(axis=None)


def test_a_wrong_label_does_not_hide_a_class():
    X, y, truth = draw((100, 100, 100))
    y[250] = 0

    res = fit(X, y)

    assert_recovers(res, np.where(y >= 0, y, truth))
    assert res.doubtful_labels()["suggested"].to_dict() == {250: "new_1"}


def test_right_labels_are_not_doubted():
    assert fit(*draw(n_known=3, fraction=0.8, shift=3.0)[:2]).doubtful_labels().empty


@pytest.mark.parametrize("model", MODELS)
def test_the_features_settle_a_candidate_set(model):
    X, y, truth = draw((50, 50, 50, 50), n_known=3, fraction=0.4)
    named = np.flatnonzero(y >= 0)[::2]
    y[named] = -1
    candidates = pd.DataFrame(np.eye(3)[truth[named]] + np.eye(3)[truth[named] - 1], named, list("ABC"))

    res = fit(X, y, model=model, label_probabilities=candidates)

    assert res.classification.tolist() == np.array(["A", "B", "C", "new_1"])[truth].tolist()


def test_votes_decide_a_row_that_the_features_leave_open():
    X, y, _ = draw((60, 60), fraction=0.5)
    X[[58, 59]] = np.nan
    votes = pd.DataFrame({"A": [9, 2], "B": [1, 8]}, [58, 59])

    assert_allclose(fit(X, y, label_probabilities=votes).posterior.loc[[58, 59], "A"], [0.9, 0.2], atol=0.02)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("shift", "n_rows"), [(2.0, 150), (4.0, 400)])
def test_the_unclear_rows_that_experts_skip_are_no_class(shift, n_rows, seed):
    X, _, truth = draw((n_rows, n_rows), shift=shift, seed=seed)
    margin = (X[:, :2].sum(axis=1) - X[:, 2:4].sum(axis=1)) * (1 - 2 * truth)

    assert_recovers(fit(X, np.where(margin > np.quantile(margin, 0.75), truth, -1)), truth, errors=0.08)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", ["curved", "long"])
def test_the_slices_of_a_hidden_class_come_back_as_one(shape, seed):
    X, y, truth = draw((150, 150, 400), n_features=11, seed=seed)
    rng = np.random.default_rng(seed + 9)
    if shape == "curved":
        along = rng.normal(size=400)
        X[300:, 6:8] += 2 * np.column_stack([along, along**2])
    else:
        X[300:, 6:] += rng.uniform(-4, 4, (400, 1)) * [1, -1, 1, -1, 1]
        X[:300, 6:] += rng.normal(size=(300, 1))

    res = fit(X, y)

    assert len(fit(X, y, model="diagonal").new_classes) > 1
    assert_recovers(res, truth)


def test_two_hidden_classes_with_a_valley_between_them_stay_two():
    X, y, truth = draw((100, 100, 300), seed=0)
    X[350:, 7] += 5.5
    truth[350:] = 3

    assert_recovers(fit(X, y), truth, errors=0.02)


@pytest.mark.parametrize("model", ["auto", "diagonal"])
def test_classes_asked_for_beyond_the_natural_ones_hold_rows(model):
    X, y, _ = draw(seed=1)

    assert fit(X, y, model=model, n_classes=5).classification.nunique() == 5


@pytest.mark.parametrize("ties", ["dilution series", "floor and ceiling"])
def test_uneven_ties_make_no_class(ties):
    z = np.random.default_rng(0).normal(size=(300, 4))
    X = 2 ** np.round(3 + 1.3 * z) if ties == "dilution series" else z.clip(-1, 1)

    assert fit(X, np.full(300, -1)).new_classes == ["new_1"]


@pytest.mark.parametrize("seed", range(6))
def test_two_hidden_classes_in_one_component_are_told_apart(seed):
    X, y, truth = draw((80, 80, 60), n_known=1, shift=4.0, seed=seed)

    assert_recovers(fit(X, y), truth, errors=0.01)


@pytest.mark.parametrize("seed", [1, 7])
def test_a_column_that_only_labeled_rows_hold_is_no_sign_of_a_batch(seed):
    X, y, truth = draw((80, 80, 60), shift=4.0, seed=seed)
    extra = np.where(y >= 0, np.random.default_rng(seed).normal(size=len(y)) + 3 * truth, np.nan)

    assert_recovers(fit(np.column_stack([X, extra]), y), truth, errors=0.01)

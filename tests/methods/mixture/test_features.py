"""Columns and rows as real tables hold them: each must leave the right answer standing."""

import numpy as np
import pandas as pd
import pytest
from mixture_data import MODELS, as_table, assert_recovers, draw, fit
from numpy.testing import assert_allclose, assert_array_equal

from ssmbc import SubspaceMixture


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9), (1e140, 0), (1e-300, 0)])
def test_units_change_only_the_reported_numbers(model, factor, shift):
    X, y, _ = draw()
    changed = np.where(np.arange(8) % 2, X, X * factor + shift)

    plain, res = fit(X, y, model=model), fit(changed, y, model=model)

    assert_allclose(res.posterior, plain.posterior, atol=1e-4)
    assert_allclose(res.relevance, plain.relevance, atol=1e-4)
    assert_allclose(res.params["sd"]["A", "x0"] / factor, plain.params["sd"]["A", "x0"], rtol=1e-5)


def test_the_order_of_dependent_columns_does_not_matter():
    X, y, _ = draw(shift=4.0)
    X += np.random.default_rng(1).normal(size=(150, 1)) * 2

    forward, backward = fit(X, y), fit(X[:, ::-1], y)

    assert_array_equal(forward.classification, backward.classification)
    assert forward.bic == pytest.approx(backward.bic, abs=0.1)


@pytest.mark.parametrize("model", MODELS)
def test_relevance_marks_the_features_that_set_each_class_apart(model):
    X, y, _ = draw((80, 80, 80), n_features=10)
    X[:80, 8] *= 4

    res = fit(X, y, model=model)

    expected = np.arange(10) // 2 == np.arange(3)[:, None]
    expected[0, 8] = True
    assert_array_equal(res.relevance >= 0.8, expected)


@pytest.mark.parametrize("model", MODELS[:2])
def test_a_column_constant_in_one_class_is_relevant_to_it(model):
    X, y, truth = draw()
    X[:50, 7] = 0.25

    res = fit(X, y, model=model)

    assert_recovers(res, truth)
    assert np.isfinite(res.bic)
    assert res.relevance.loc["A", "x7"] > 0.99


def test_a_column_constant_in_one_class_does_not_outvote_the_others():
    X, y, _ = draw()
    X[:50, 7] = 0.25
    rows = X[[20, 70]]
    rows[:, 7] = 0.5, 0.25

    assert fit(X, y).predict(as_table(rows)).tolist() == ["A", "B"]


@pytest.mark.parametrize("model", MODELS[:2])
@pytest.mark.parametrize("n_known", [1, 2, 3])
def test_a_distant_class_does_not_blur_the_near_ones(model, n_known):
    X, y, truth = draw((100, 100, 100), n_known, n_features=2, shift=0)
    X[:, 0] += np.array([0, 6, 1000])[truth]

    res = fit(X, y, model=model)

    assert_recovers(res, truth, errors=0.01)
    assert_allclose(res.params["sd"], 1, rtol=0.2)


EXTRA_COLUMNS = {
    "a copy": lambda X, rng: X[:, 7],
    "a combination": lambda X, rng: X @ rng.normal(size=8),
    "a combination, rounded": lambda X, rng: X.sum(axis=1).round(2),
    "a curved copy": lambda X, rng: np.exp(X[:, 7] / 2),
    "Likert scores": lambda X, rng: rng.integers(1, 6, (len(X), 4)),
    "counts": lambda X, rng: rng.negative_binomial(1, 0.2, (len(X), 4)),
    "flags": lambda X, rng: rng.random((len(X), 5)) < 0.2,
    "dummies": lambda X, rng: np.eye(4)[rng.integers(0, 4, len(X))],
    "mostly zero": lambda X, rng: rng.lognormal(size=(len(X), 3)) * (rng.random((len(X), 3)) < 0.2),
    "uniform": lambda X, rng: rng.random((len(X), 3)),
}


@pytest.mark.parametrize("kind", EXTRA_COLUMNS)
@pytest.mark.parametrize("n_known", [2, 3])
def test_columns_that_say_nothing_new_make_no_class(kind, n_known):
    X, y, truth = draw(n_known=n_known, seed=n_known)

    assert_recovers(fit(np.column_stack([X, EXTRA_COLUMNS[kind](X, np.random.default_rng(9))]), y), truth)


def test_copied_rows_and_columns_are_no_extra_evidence():
    X, y, _ = draw(shift=3.0)
    plain = fit(X, y)

    res = fit(np.column_stack([X, 2 - 3 * X[:, 0], X[:, 1] + X[:, 6]]).repeat(5, axis=0), y.repeat(5))

    assert res.bic == pytest.approx(plain.bic)
    assert_allclose(res.posterior[::5], plain.posterior, atol=1e-6)
    assert res.features["family"].tolist()[8:] == ["redundant"] * 2
    assert res.relevance.loc["A", "x8"] > 0.99


@pytest.mark.parametrize("n_known", [2, 3])
def test_a_repeated_table_of_scores_counts_once(n_known):
    X, y, truth = draw((30, 30, 30), n_known, shift=4.5)
    X, rows = (X / 1.5).round().clip(-1, 3), np.random.default_rng(0).permutation(450) % 90

    res = fit(X[rows], y[rows])

    assert_recovers(res, truth[rows], errors=0.02)
    assert res.bic == pytest.approx(fit(X, y).bic, abs=0.1)


def test_rows_that_are_equal_by_chance_all_count():
    X, y, _ = draw(n_features=4)

    assert fit(X > 0.5, y).bic_path["nobs"].max() == 150


def test_errors_of_arithmetic_break_no_ties():
    X, y, _ = draw(shift=4.5)
    rng = np.random.default_rng(1)
    change = np.column_stack([rng.integers(1, 6, (150, 2)) / 10, rng.lognormal(size=150) * (rng.random(150) < 0.3)])
    before, total = rng.normal(size=(150, 3)), rng.dirichlet(np.ones(5), 150).sum(axis=1)

    exact, res = fit(np.c_[X, change], y), fit(np.c_[X, (before + change + 0.1) - before - 0.1, total], y)

    assert res.features["family"].tolist()[-2:] == ["inflated", "constant"]
    assert res.bic == pytest.approx(exact.bic)
    assert "x11" in str(res.summary())


def test_a_class_on_one_tied_value_keeps_the_variance_of_rounding():
    X, y, _ = draw()
    X[:, 7] = np.append(np.full(50, 1.0), np.arange(100) % 4 / 2)

    estimator = fit(X, y, families={"x7": "continuous"}).estimator

    model = estimator.model_
    assert estimator.steps_[7] == pytest.approx(0.5)
    assert model.mixture.var[0, :, 7].min() * model.columns.scale[7] ** 2 >= 0.5**2 / 12


def mixed_columns(marked, rng):
    n = len(marked)
    return {
        "binary": rng.random(n) < np.where(marked, 0.9, 0.2),
        "categorical": np.where(marked & (rng.random(n) < 0.8), "L5", rng.choice(["L1", "L2", "L4", "L5"], n)),
        "count": rng.poisson(np.where(marked, 12, 4)),
        "inflated": rng.lognormal(size=n) * (rng.random(n) < np.where(marked, 0.9, 0.2)),
        "continuous": np.round(rng.normal(3 * marked) * 2) / 2,
    }


def test_each_family_is_recognized_and_has_a_relevance():
    X, y, truth = draw((100, 100, 100))
    rng = np.random.default_rng(1)
    telling, idle = (pd.DataFrame(mixed_columns(truth == c, rng)) for c in (2, -1))

    res = fit(pd.concat([as_table(X), telling, idle.add_prefix("idle_")], axis=1), y)

    assert_recovers(res, truth)
    assert res.features["family"].tolist()[8:] == 2 * list(telling)
    assert_array_equal(res.relevance.iloc[:, 8:] >= 0.8, np.outer([0, 0, 1], np.arange(10) < 5))


def test_a_declared_family_overrules_the_values():
    X, y, truth = draw()
    X[:, 7] = np.where(truth == 0, np.arange(150) % 2 * 2 + 1, np.arange(150) % 3 * 2)

    res = fit(X, y, families={"x7": "categorical"})

    assert res.features["family"]["x7"] == "categorical"
    assert res.relevance.loc["A", "x7"] > 0.99


@pytest.mark.parametrize("values", [[False, True], ["no", "yes", "unsure"]])
@pytest.mark.parametrize("n_known", [2, 3])
def test_discrete_columns_alone_find_a_class(values, n_known):
    _, y, truth = draw((80, 80, 80), n_known)
    rng = np.random.default_rng(0)
    level = np.where(rng.random((240, 18)) < 0.15, rng.integers(0, len(values), (240, 18)), 0)
    level = (level + (np.arange(18) // 6 == truth[:, None])) % len(values)

    assert_recovers(fit(np.array(values)[level], y), truth, errors=0.01)


@pytest.mark.parametrize("value", [1e6, -1e6, 1e140])
@pytest.mark.parametrize("row", [0, 30, 120])
def test_one_wild_value_is_an_outlier_and_changes_nothing_else(value, row):
    X, y, _ = draw()
    plain = fit(X, y)
    X[row, 1] = value

    res = fit(X, y)

    assert_array_equal(res.classification, plain.classification)
    assert np.flatnonzero(res.outliers).tolist() == [row]
    assert_allclose(res.params["sd"], plain.params["sd"], rtol=0.1)


def test_a_wild_value_is_an_outlier_in_a_short_table():
    X, y, truth = draw((6, 6), fraction=0.5)
    X[4, 0] = 1e6

    res = fit(X, y)

    assert_recovers(res, truth)
    assert np.flatnonzero(res.outliers).tolist() == [4]


@pytest.mark.parametrize("code", [-999, 9999])
def test_a_far_value_that_is_said_to_be_no_code_is_wild_wherever_it_stands(code):
    X, y, truth = draw((100, 100, 100))
    coded = np.random.default_rng(0).random(X.shape) < 0.02

    res = fit(np.where(coded, code, X), y, missing=[])

    assert_recovers(res, truth)
    assert_array_equal(res.outliers, coded.any(axis=1))
    assert_allclose(res.params["sd"], fit(X, y).params["sd"], rtol=0.1)


@pytest.mark.parametrize("size", [20, 100])
def test_a_class_that_is_zero_where_the_others_are_far_from_it_is_reported_so(size):
    X, y, truth = draw((300, 300, size), n_known=3, fraction=0.3)
    X[:, 7] = np.where(truth == 2, 0, 37 + X[:, 7] / 2)
    X[:, 4:6] -= 7 * (truth == 2)[:, None]

    res = fit(X, y)

    assert_recovers(res, truth)
    assert res.params.loc[("C", "x7"), ["mean", "sd", "relevance"]].tolist() == pytest.approx([0, 0, 1], abs=1e-4)
    assert not res.outliers.any()


@pytest.mark.parametrize("seed", range(3))
def test_a_hidden_class_is_not_cut_at_a_count_of_zero(seed):
    _, y, truth = draw((270, 270, 260, 200), n_known=3, seed=seed)
    means = np.where(np.arange(8) // 2 == truth[:, None], 25.0, 9.0)
    means[truth == 3, 0] = 1

    assert_recovers(fit(np.random.default_rng(seed).poisson(means), y), truth, errors=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_scattered_rows_are_outliers_and_no_class(seed):
    X, y, truth = draw((100, 100, 100), seed=seed)
    scattered = [50, 70, 150, 170, 250, 270]
    X[scattered] += np.random.default_rng(seed).choice([-12, 12], (6, 8))

    res = fit(X, y)

    assert_recovers(res, truth, errors=0.02)
    assert np.flatnonzero(res.outliers).tolist() == scattered
    assert_array_equal(res.predict_outliers(as_table(X)), res.outliers)


@pytest.mark.parametrize("model", MODELS)
def test_a_new_row_far_from_every_class_is_an_outlier_with_finite_probabilities(model):
    X, y, _ = draw()
    mixture, rows = SubspaceMixture(model).fit(X, y), X[:4].copy()
    rows[1:, 7] = 15, -1e300, np.finfo(float).max

    assert not mixture.outliers_.any()
    assert mixture.predict_outliers(rows).tolist() == [False, True, True, True]
    assert_allclose(mixture.predict_proba(rows).sum(axis=1), 1)
    assert np.isfinite(mixture.score_samples(rows)).all()


@pytest.mark.parametrize("shared", [0, 1.5])
@pytest.mark.parametrize("n_known", [2, 3])
def test_three_tenths_missing_cost_few_rows_and_do_not_shrink_the_spread(shared, n_known):
    X, y, truth = draw((150, 150, 150), n_known)
    rng = np.random.default_rng(1)
    X += shared * rng.normal(size=(450, 1))
    X[rng.random(X.shape) < 0.3] = np.nan

    res = fit(X, y)

    assert_recovers(res, truth, errors=0.03)
    assert_allclose(res.params["sd"], np.hypot(1, shared), rtol=0.25)


def test_a_column_that_one_class_lacks_is_not_relevant_to_it():
    X, y, truth = draw()
    X[:50, 7] = np.nan

    res = fit(X, y)

    assert_recovers(res, truth)
    assert res.relevance["x7"].max() < 0.2


def test_an_unseen_category_counts_as_missing():
    X, y, truth = draw(shift=2.5)
    res = fit(as_table(X).assign(layer=mixed_columns(truth == 0, np.random.default_rng(0))["categorical"]), y)

    unseen, missing, seen = (res.predict_proba(as_table(X).assign(layer=layer)) for layer in ("L9", None, "L5"))

    assert_allclose(unseen, missing)
    assert (seen["A"] - missing["A"]).max() > 0.05


@pytest.mark.parametrize("model", MODELS[:2])
def test_more_features_than_rows(model):
    X, y, truth = draw((20, 20, 20), n_features=2000, fraction=0.3)

    res = fit(X, y, model=model)

    assert_recovers(res, truth)
    assert_array_equal(res.relevance >= 0.8, np.arange(2000) // 2 == np.arange(3)[:, None])


def with_values(*values):
    X = draw((10, 10), n_features=3)[0]
    X[: len(values), 0] = values
    return X


DEGENERATE = {
    "two rows": np.array([[0.0, 1.0], [1.0, 3.0]]),
    "three rows, one column": np.array([[0.0], [1.0], [5.0]]),
    "all rows equal": np.ones((20, 3)),
    "two distinct rows": np.tile([[0.1, 2.3], [4.5, 6.7]], (10, 1)),
    "one value in a column of zeros": np.eye(20)[:, :2],
    "huge values": with_values(1e300, 1e300, 1e300, 1e300),
    "the largest numbers": with_values(np.finfo(float).max, np.finfo(float).min, np.finfo(float).min),
    "a huge value among few": with_values(1e300)[:7],
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", DEGENERATE)
@pytest.mark.parametrize("n_labels", [0, 2])
def test_a_degenerate_table_gets_a_finite_fit(model, kind, n_labels):
    X = DEGENERATE[kind]
    y = np.where(np.arange(len(X)) < n_labels, np.arange(len(X)), -1)

    mixture = SubspaceMixture(model).fit(X, y)

    assert_array_equal(mixture.labels_[:n_labels], y[:n_labels])
    assert_allclose(mixture.posterior_.sum(axis=1), 1)
    for values in (mixture.bic_, mixture.profile_.relevance, mixture.score_samples(X), mixture.sample(9, 0)[0]):
        assert np.isfinite(values).all()

"""Tables in memory that are longer than what is held, so that passes over chunks speak for the rest."""

import numpy as np
import pandas as pd
import pytest
from mixture_data import MODELS, as_table, assert_recovers, draw, fit
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import ssmbc

pytestmark = pytest.mark.usefixtures("few_held")


@pytest.fixture(scope="module")
def fitted(few_held):
    """Two known classes, two hidden ones of nearly one size, and one that is too rare to be held."""
    X, y, truth = draw((30_000, 30_000, 9000, 9001, 15), n_features=10, shift=12.0, fraction=0.01)
    X[::50, 9], X[40_000, 0] = np.nan, 1e6
    return X, y, truth, fit(X, y)


def test_the_classes_are_found_and_named_by_their_size_in_the_table(fitted):
    *_, truth, res = fitted

    assert_array_equal(res.classification, np.array(["A", "B", "new_2", "new_1", "new_3"])[truth])
    assert res.evidence["size"].tolist() == [9001, 9000, 15]
    assert res.evidence.loc["new_3", "p_unlabeled"] == pytest.approx(0.99**15, abs=0.01)
    assert res.candidates["size"].to_dict() == res.candidate_membership.value_counts().to_dict()
    assert_array_equal(res.predict(as_table(fitted[0][-9100:]), reject=False), res.classification[-9100:])


def test_the_moments_are_those_of_all_rows(fitted):
    X, *_, res = fitted
    by_class = as_table(np.where(X > 1e5, np.nan, X)).groupby(res.classification.to_numpy())

    assert_allclose(res.params["mean"], by_class.mean().stack(), atol=1e-4)
    assert_allclose(res.params["sd"], by_class.std().stack(), atol=1e-4)
    assert res.outliers[40_000]
    assert res.outliers.sum() <= 3


def test_the_shares_of_rows_and_labels_are_those_of_the_table(fitted):
    *_, truth, res = fitted
    model = res.estimator.model_

    assert_allclose(
        np.bincount(model.class_of, model.mixture.weight), np.bincount(truth)[[0, 1, 3, 2, 4]] / len(truth), 0.1
    )
    assert_allclose(model.mixture.rate, 0.01, rtol=0.1)


def test_the_results_work_as_those_of_a_short_table(fitted, tmp_path):
    res = fitted[-1]

    res.save(tmp_path / "fit")
    loaded = ssmbc.load(tmp_path / "fit")

    assert str(loaded.summary()) == str(res.summary())
    assert res.held_out_accuracy == 1
    assert res.doubtful_labels().empty
    assert "typical of new_3" in res.suggest_labels()["reason"].tolist()
    assert res.components["size"].sum() == len(res.to_frame())
    assert res.contrast("new_3", "A").index[0] in ("x0", "x1", "x8", "x9")


def test_the_likelihood_is_that_of_all_rows():
    X, _, truth = draw((15_000, 15_000), n_known=0)
    means = 7.0 * (np.arange(8) // 2 == truth[:, None])

    res = fit(X, np.full(len(X), -1), model="diagonal")

    assert res.loglik == pytest.approx(res.score_samples(as_table(X)).sum())
    assert res.loglik == pytest.approx(norm.logpdf(X, means).sum() - len(X) * np.log(2), abs=150)
    assert res.bic == pytest.approx(-2 * res.loglik + res.df * np.log(len(X)), abs=30)


@pytest.mark.parametrize("model", MODELS)
def test_a_class_far_beyond_the_held_values_is_found(model):
    X, y, truth = draw((30_000, 30_000, 10), fraction=0.01)
    X[-10:, 4] += 1000

    assert_recovers(fit(X, y, model=model), truth, errors=1e-4)


def test_one_and_two_threads_give_the_same_bits(fitted):
    X, y, _, res = fitted

    other = fit(X, y, n_jobs=2)

    assert other.bic_path.equals(res.bic_path)
    pd.testing.assert_frame_equal(other.to_frame(), res.to_frame(), check_exact=True)
    pd.testing.assert_frame_equal(other.params, res.params, check_exact=True)


def test_weights_count_in_the_moments_and_rows_of_weight_0_make_no_class():
    X, y, truth = draw((20_000, 50_000, 30), shift=12.0, fraction=0.01)
    weight = np.where(np.arange(len(X)) < 30_000, np.exp(X[:, 7]), 0)

    res = fit(X, y, weights=weight)

    assert res.new_classes == []
    assert res.params.loc[("A", "x7"), "mean"] == pytest.approx(
        np.average(X[truth == 0, 7], weights=weight[truth == 0])
    )

"""ParsimoniousMixture on tables whose answer is known."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import parametrize_with_checks

from ssmbc import ParsimoniousMixture
from ssmbc.exceptions import ConvergenceWarning, FeatureError, LabelError, OptionError
from ssmbc.metrics._class_error import class_error


def blobs(sizes=(90, 60, 40), d=3, seed=0):
    """Round classes of sd 1 that lie far apart, largest first."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(len(truth), d)) + 9 * np.eye(len(sizes), d)[truth], truth


@parametrize_with_checks([ParsimoniousMixture()])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_the_default_grid_finds_the_classes_and_their_model(each_kernel_path):
    X, truth = blobs()

    fit = ParsimoniousMixture().fit(X)

    assert fit.model_name_ == "EII"
    assert_array_equal(fit.labels_, truth)
    assert fit.bic_table_.shape == (9, 14)
    assert fit.bic_ == fit.bic_table_.min(axis=None) == fit.bic_table_.at[3, "EII"]
    assert fit.icl_ == fit.icl_table_.at[3, "EII"]


@pytest.mark.parametrize("model", ["VII", "EVI", "VEE", "EVE", "VEV", "VVV"])
def test_the_reported_parameters_give_the_likelihood_posteriors_and_criteria(model):
    X = blobs()[0] + 3 * np.random.default_rng(1).normal(size=(190, 3))

    fit = ParsimoniousMixture([model], n_classes=3).fit(X)

    parts = zip(fit.proportions_, fit.means_, fit.covariances_, strict=True)
    scores = np.column_stack([np.log(p) + multivariate_normal(mean, cov).logpdf(X) for p, mean, cov in parts])
    density = logsumexp(scores, axis=1)
    assert_allclose(fit.score_samples(X), density)
    assert_allclose([fit.posterior_, fit.predict_proba(X)], [np.exp(scores - density[:, None])] * 2, atol=1e-10)
    assert_allclose([fit.loglik_, fit.bic_], [density.sum(), fit.df_ * np.log(190) - 2 * density.sum()])
    assert_allclose(fit.icl_, fit.bic_ - 2 * np.log(fit.posterior_.max(axis=1)).sum())


@pytest.mark.parametrize(("model", "kind"), [("VII", "spherical"), ("VVI", "diag"), ("EEE", "tied"), ("VVV", "full")])
def test_the_bic_is_scikit_learns(model, kind):
    X = blobs()[0] + np.random.default_rng(1).normal(size=(190, 3))
    peer = GaussianMixture(3, covariance_type=kind, reg_covar=0, tol=1e-10, random_state=0).fit(X)

    assert ParsimoniousMixture([model], n_classes=3).fit(X).bic_ == pytest.approx(peer.bic(X), abs=1e-3)


@pytest.mark.parametrize("n_rows", [40, 800])  # the longer table starts from a sample
def test_threads_change_no_bit(n_rows):
    X = blobs([n_rows] * 3)[0]
    one, three = (ParsimoniousMixture(n_classes=[2, 3, 4], n_jobs=n, random_state=0).fit(X) for n in (1, 3))

    assert_array_equal(one.criteria_, three.criteria_)
    assert_array_equal(one.posterior_, three.posterior_)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1e9,
        lambda X: X * 1e-9,
        lambda X: X * [1e9, 1, 1e-9],
        lambda X: np.asfortranarray(X[:, ::-1], dtype=np.float32),
        lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
    ],
)
def test_units_order_and_constant_columns_leave_the_classes(change):
    X, truth = blobs()

    assert_array_equal(ParsimoniousMixture().fit(change(X)).labels_, truth)


def test_the_order_of_the_rows_leaves_the_table():
    X, order = blobs()[0], np.random.default_rng(0).permutation(190)

    assert_allclose(ParsimoniousMixture().fit(X[order]).criteria_, ParsimoniousMixture().fit(X).criteria_, atol=1e-3)


def test_a_constant_column_keeps_its_value():
    fit = ParsimoniousMixture(n_classes=3).fit(np.insert(blobs()[0], 1, 7.0, axis=1))

    assert (fit.means_[:, 1] == 7).all()
    assert (fit.sample(5, 0)[0][:, 1] == 7).all()
    assert_array_equal(fit.covariances_.any(axis=(0, 1)), [True, False, True, True])


def test_a_class_that_lies_far_off_hides_no_other():
    X, truth = blobs()
    X[truth == 2, 0] += 1e5
    X[truth == 1] = (X[truth == 1] - [0, 9, 0]) * 0.3 + [0, 9, 0]

    fit = ParsimoniousMixture().fit(X)

    assert_array_equal(fit.labels_, truth)
    assert_allclose(np.sqrt(fit.covariances_[:, 0, 0]), [1, 0.3, 1], rtol=0.2)


def test_known_classes_keep_their_codes_and_a_further_one_is_found():
    X, truth = blobs()
    y = np.where((np.arange(190) % 10 == 0) & (truth != 1), 7 - 2 * truth, -1)

    assert ParsimoniousMixture().fit(X, y).bic_table_.index.tolist() == [2]
    fit = ParsimoniousMixture(n_classes=range(1, 6)).fit(X, y)
    assert fit.bic_table_.index.tolist() == [2, 3, 4, 5]
    assert_array_equal(fit.labels_, np.array([7, 8, 3])[truth])


def test_one_labeled_row_in_each_class_is_enough():
    X, truth = blobs()
    y = np.full(190, -1)
    y[[0, 90, 150]] = [2, 0, 1]

    assert_array_equal(ParsimoniousMixture().fit(X, y).labels_, np.array([2, 0, 1])[truth])


def test_a_class_with_a_single_label_is_not_lost_from_a_sample():
    X, truth = blobs((4000, 2000, 1))
    y = np.where((np.arange(6001) % 100 == 0) | (truth == 2), truth, -1)

    assert_array_equal(ParsimoniousMixture(["EII"], random_state=0).fit(X, y).labels_, truth)


@pytest.mark.parametrize("thickness", [0, 1e-6, 1e-4, 1e-2])
@pytest.mark.parametrize("seed", range(3))
def test_a_handful_of_nearly_coplanar_rows_gets_no_flat_component(thickness, seed):
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    X = np.vstack([rng.normal(size=(120, 3)), (rng.normal(size=(6, 3)) * [1, 1, thickness] + [4, 0, 0]) @ turn])

    for models in (None, ["VVV", "VVE", "EVV"]):
        assert np.linalg.eigvalsh(ParsimoniousMixture(models).fit(X).covariances_).min() > 1e-3


@pytest.mark.parametrize(("n", "d"), [(5, 2), (8, 3), (10, 2), (12, 4)])
def test_a_tiny_table_gets_no_flat_components(n, d):
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(n, d))
        assert np.linalg.eigvalsh(ParsimoniousMixture().fit(X / X.std(axis=0)).covariances_).min() >= 1e-6


def test_noise_takes_one_wild_value():
    X, truth = blobs()
    X[5, 1] = 1e6

    fit = ParsimoniousMixture(noise=True).fit(X)

    assert np.flatnonzero(fit.outliers_).tolist() == [5]
    assert_array_equal(np.delete(fit.labels_, 5), np.delete(truth, 5))


def test_tied_values_give_singular_cells_which_the_prior_fills():
    X = blobs()[0]
    X[150:, 0] = 0

    assert np.isnan(ParsimoniousMixture(["EII", "VVI"], n_classes=3).fit(X, blobs()[1]).bic_table_.at[3, "VVI"])
    assert ParsimoniousMixture(n_classes=3, prior=True).fit(X, blobs()[1]).bic_table_.notna().all(axis=None)


def test_more_features_than_rows_leave_the_diagonal_models():
    X, truth = blobs((30, 30), d=2000)
    X[truth == 1, :500] += 2

    fit = ParsimoniousMixture().fit(X)

    assert class_error(truth, fit.labels_) == 0
    assert fit.bic_table_.columns[fit.bic_table_.notna().any()].tolist() == ["EII", "VII", "EEI", "VEI", "EVI", "VVI"]


def test_noise_takes_the_scattered_rows_and_no_class_is_made_of_them():
    X, truth = blobs()
    scattered = np.random.default_rng(1).uniform(-30, 30, (25, 3))

    fit = ParsimoniousMixture(noise=True).fit(np.vstack([X, scattered]))

    assert_array_equal(fit.labels_[:190], truth)
    assert fit.outliers_[:190].sum() == 0
    assert fit.outliers_[190:].sum() >= 24
    assert fit.proportions_.sum() == pytest.approx(190 / 215, abs=0.01)
    assert fit.predict_outliers([[0, 0, 9], [20, 20, 20]]).tolist() == [False, True]


def test_a_row_at_any_distance_gets_probabilities():
    fit = ParsimoniousMixture(["VVV"], n_classes=3).fit(blobs()[0])

    assert_allclose(fit.predict_proba([[1e300, 0, -1e300], [1e9, 0, 0]]).sum(axis=1), 1)


@pytest.mark.parametrize("model", ["VVI", "VVV"])
def test_samples_have_the_fitted_moments(model):
    fit = ParsimoniousMixture([model], n_classes=3).fit(blobs()[0] @ [[1, 0.5, 0], [0, 2, 1], [0, 0, 0.5]])

    X, classes = fit.sample(60_000, random_state=0)

    assert_allclose(np.bincount(classes) / 60_000, fit.proportions_, atol=0.01)
    assert_allclose([X[classes == k].mean(axis=0) for k in range(3)], fit.means_, atol=0.08)
    assert_allclose([np.cov(X[classes == k].T) for k in range(3)], fit.covariances_, atol=0.2)


def test_the_limit_on_steps_warns_once():
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = ParsimoniousMixture(n_classes=2, max_iter=3, tol=0).fit(np.random.default_rng(0).normal(size=(200, 2)))

    assert [warning.category for warning in caught] == [ConvergenceWarning]
    assert (fit.converged_, fit.n_iter_) == (False, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["VVX"]}, "'VVX', which is no model"),
        ({"models": "E"}, "n_features=3"),
        ({"models": []}, "empty"),
        ({"n_classes": 0}, "n_classes=0"),
        ({"n_classes": [2, 2.5]}, "n_classes=2.5"),
        ({"n_classes": 191}, "Use 1 to 190"),
        ({"n_classes": range(1, 10**12)}, "at most"),
        ({"prior": "yes"}, "prior='yes'"),
        ({"tol": -1}, "tol=-1"),
    ],
)
def test_an_impossible_option_is_named(options, message):
    with pytest.raises(OptionError, match=message):
        ParsimoniousMixture(**options).fit(blobs()[0])


def test_a_table_that_has_no_fit_is_refused_with_the_cause():
    X = blobs()[0]

    with pytest.raises(FeatureError, match="Every feature is constant"):
        ParsimoniousMixture().fit(np.ones((10, 2)))
    with pytest.raises(FeatureError, match="Change its units"):
        ParsimoniousMixture().fit(X * [1, 1e200, 1])
    with pytest.raises(FeatureError, match="Every fit is singular"):
        ParsimoniousMixture(["VVV"]).fit(np.column_stack([X, X.sum(axis=1)]))
    with pytest.raises(LabelError, match="another order"):
        ParsimoniousMixture().fit(pd.DataFrame(X), pd.Series(blobs()[1])[::-1])

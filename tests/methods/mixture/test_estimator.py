"""SubspaceMixture as a scikit-learn estimator, and its options."""

import numpy as np
import pytest
from mixture_data import MODELS, draw
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score, homogeneity_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from ssmbc import SubspaceMixture
from ssmbc.exceptions import ConvergenceWarning, FeatureError, LabelError, OptionError


@pytest.mark.filterwarnings("ignore::ssmbc.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", MODELS)
def test_scikit_learns_checks_pass(model):
    reason = "weights are relative, not counts of rows"
    relative = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    reason = "after fitting and predicting, it reads a classifier's tags of whatever has predict_proba"
    no_classifier = {f"check_estimator_sparse_{kind}": reason for kind in ("array", "matrix")}
    check_estimator(SubspaceMixture(model, n_jobs=1), expected_failed_checks=relative | no_classifier, on_skip=None)


@pytest.mark.parametrize("model", MODELS)
def test_a_pipeline_passes_the_labels_on_and_codes_are_kept(model):
    X, y, truth = draw((40, 40, 50, 70))
    pipeline = make_pipeline(StandardScaler(), SubspaceMixture(model))

    found = pipeline.fit_predict(X, np.array([7, 3, -1])[y])

    assert_array_equal(found, np.array([7, 3, 9, 8])[truth])
    assert_array_equal(pipeline.predict(X), found)
    assert_array_equal(pipeline[-1].classes_, [3, 7, 8, 9])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "full"}, "model='full' is not possible"),
        ({"search": None}, "search=None is not possible"),
        ({"max_iter": 0}, "max_iter=0"),
        ({"max_iter": 2.5}, "max_iter=2.5"),
        ({"tol": -1}, "tol=-1"),
        ({"tol": np.nan}, "tol=nan"),
        ({"n_candidates": 1}, "n_candidates=1"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"max_new_classes": -1}, "max_new_classes=-1"),
        ({"n_classes": True}, "n_classes=True"),
        ({"n_classes": 1}, "already name 2"),
        ({"n_classes": 4, "max_new_classes": 1}, "more than max_new_classes=1"),
        ({"n_classes": 100}, "130 unlabeled rows"),
        ({"families": {0: "poisson"}}, "poisson"),
        ({"families": {8: "count"}}, "column positions"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(OptionError, match=message):
        SubspaceMixture(**options).fit(*draw()[:2])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"sample_weight": np.ones(3)}, OptionError, "150 finite numbers"),
        ({"sample_weight": np.linspace(-1, 1, 150)}, OptionError, "0 or more"),
        ({"sample_weight": np.arange(150) == 0}, OptionError, "at least two that are not zero"),
        ({"sample_weight": np.arange(150) >= 50}, LabelError, "labeled 0 has a weight of 0"),
        ({"label_probabilities": np.ones((150, 1))}, LabelError, "a column for each class"),
        ({"label_probabilities": np.full((150, 2), np.nan)}, LabelError, "finite"),
    ],
)
def test_bad_weights_and_probabilities_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        SubspaceMixture().fit(*draw()[:2], **arguments)


@pytest.mark.parametrize("model", MODELS[1:])
def test_only_the_default_model_takes_other_families(model):
    with pytest.raises(FeatureError, match="Column 2 is count"):
        SubspaceMixture(model, families={2: "count"}).fit(*draw()[:2])


@pytest.mark.filterwarnings("ignore::ssmbc.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n_rows", [150, 6000])
def test_no_tolerance_runs_every_sweep(model, n_rows):
    X, y, _ = draw([n_rows // 3] * 3, n_known=3)

    assert SubspaceMixture(model, tol=0, max_iter=7, max_new_classes=0).fit(X, y).n_iter_ == 7


@pytest.mark.parametrize("model", MODELS)
def test_a_fit_that_hits_its_bound_warns_once(model):
    X, y, _ = draw(shift=1.5)

    with pytest.warns(ConvergenceWarning, match="max_iter=2") as caught:
        mixture = SubspaceMixture(model, max_iter=2, tol=1e-12).fit(X, y)

    assert len(caught) == 1
    assert not mixture.converged_


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("search", ["auto", "thesis"])
@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_n_classes_fixes_the_total_whatever_the_evidence(model, search, n_classes):
    X, y, _ = draw((40, 40, 40, 40))

    mixture = SubspaceMixture(model, search=search, n_classes=n_classes).fit(X, y)

    assert_array_equal(mixture.classes_, np.arange(n_classes))
    assert_array_equal(mixture.labels_[y >= 0], y[y >= 0])


@pytest.mark.parametrize("model", MODELS)
def test_n_classes_clusters_unlabeled_rows(model):
    X, _, truth = draw()

    assert adjusted_rand_score(truth, SubspaceMixture(model, n_classes=3).fit_predict(X)) == 1


def test_n_classes_cuts_touching_classes_and_not_a_clump_of_stray_rows():
    X, species = load_iris(return_X_y=True)

    assert adjusted_rand_score(species, SubspaceMixture(n_classes=3).fit_predict(X)) > 0.9


def test_a_surplus_class_leaves_correlated_classes_apart():
    X, _, truth = draw((100, 100, 100), shift=7.0)
    X += 8 * np.random.default_rng(1).normal(size=(len(X), 1))

    assert homogeneity_score(truth, SubspaceMixture(n_classes=4).fit_predict(X)) > 0.95


def test_a_class_that_the_data_do_not_support_still_holds_rows_and_is_predicted():
    rng = np.random.default_rng(9)
    truth = rng.integers(0, 3, 400)
    X = rng.normal(size=(400, 5)) + 2.5 * (np.arange(5) + 1 == truth[:, None])
    y = np.where((rng.random(400) < 0.2) & (truth < 2), truth, -1)

    mixture = SubspaceMixture(n_classes=4).fit(X, y)

    assert set(mixture.labels_) == {0, 1, 2, 3}
    assert set(mixture.predict(X)) >= {1, 2}
    assert np.mean((mixture.predict(X) == mixture.labels_)[y < 0]) > 0.5  # they differ by the label rates alone


def test_more_classes_than_the_rows_can_give_is_an_error():
    with pytest.raises(OptionError, match="n_classes=3"):
        SubspaceMixture(n_classes=3).fit(np.ones((20, 2)))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("most", "found"), [(0, 0), (1, 1), (5, 2)])
def test_max_new_classes_is_only_a_bound(model, most, found):
    X, y, _ = draw((40, 40, 40, 40))

    assert len(SubspaceMixture(model, max_new_classes=most).fit(X, y).classes_) == 2 + found


def test_the_thesis_search_serves_the_default_model_too():
    X, y, truth = draw((60, 60, 40))

    mixture = SubspaceMixture(search="thesis").fit(X, y)

    assert_array_equal(mixture.labels_, truth)
    assert mixture.bic_path_["n_components"].tolist()[:3] == [2, 3, 4]


@pytest.mark.parametrize("model", MODELS[1:])
def test_the_thesis_search_stops_at_the_first_step_without_a_gain(model):
    X, y, truth = draw((60, 60, 40))

    mixture = SubspaceMixture(model, search="thesis").fit(X, y)

    path = mixture.bic_path_
    assert_array_equal(mixture.labels_, truth)
    assert path["n_components"].tolist()[:2] == [2, 3]
    assert path["selected"].tolist() == [False] * (len(path) - 2) + [True, False]
    assert path["bic"][:-1].is_monotonic_decreasing


@pytest.mark.parametrize("model", MODELS)
def test_a_row_of_weight_zero_is_classified_but_not_fitted_to(model):
    X, y, truth = draw()
    X[120:, 7] += 3
    kept = np.arange(150) < 120

    weighted, without = (
        SubspaceMixture(model).fit(X, y, sample_weight=kept),
        SubspaceMixture(model).fit(X[kept], y[kept]),
    )

    assert weighted.bic_ == pytest.approx(without.bic_)
    assert_allclose(weighted.profile_.mean, without.profile_.mean)
    assert_array_equal(weighted.labels_, truth)


def test_sample_weight_weigh_the_means():
    X, y, truth = draw()
    weight = np.random.default_rng(0).uniform(0.5, 1.5, 150)

    mixture = SubspaceMixture().fit(X, y, sample_weight=weight)

    assert_allclose(mixture.profile_.mean, [np.average(X, 0, weight * (truth == c)) for c in range(3)], atol=1e-4)

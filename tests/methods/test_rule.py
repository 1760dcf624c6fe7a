"""KMF, MPCKM and the Gaussian mixtures ask the one rule what is a class."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score

import ssmbc
from ssmbc import KMF, MPCKMeans, ParsimoniousMixture
from ssmbc.exceptions import OptionError

DECIDERS = [KMF(n_jobs=1, random_state=0), MPCKMeans(n_jobs=1, random_state=0)]
GAUSSIAN = ParsimoniousMixture(["VII"], n_classes=3, n_jobs=1, random_state=0)
each_decider = pytest.mark.parametrize("estimator", DECIDERS, ids=["kmf", "mpckm"])
each_method = pytest.mark.parametrize("estimator", [*DECIDERS, GAUSSIAN], ids=["kmf", "mpckm", "gaussian"])


def make_hidden(n_rows=240, n_classes=3, n_features=5):
    """Far classes, with labels on a quarter of the first two."""
    X, truth = make_blobs(n_rows, n_features, centers=n_classes, center_box=(-30, 30), random_state=1)
    return X, np.where((np.arange(n_rows) % 4 == 0) & (truth < 2), truth, -1), truth


@each_decider
def test_wine_with_every_cultivar_labeled_has_no_new_class(estimator):
    X, truth = load_wine(return_X_y=True)
    fit = clone(estimator).fit(X, np.where(np.arange(len(X)) % 5 == 0, truth, -1))
    assert fit.classes_.tolist() == [0, 1, 2]
    assert fit.candidates_["p_value"].min() > fit.alpha


@each_method
def test_a_new_class_is_the_first_candidate(estimator):
    X, y, truth = make_hidden()
    fit = clone(estimator).fit(X, y)
    assert_array_equal(fit.labels_, truth)
    assert_array_equal(fit.candidate_of_ == 0, truth == 2)
    first = fit.candidates_.iloc[0]
    assert (first["size"], first["n_labeled"], first["ground"]) == (80, 0, "gap")
    assert first["p_value"] < 1e-4


@each_decider
def test_alpha_decides(estimator):
    X, y, _ = make_hidden()
    fit = clone(estimator).set_params(alpha=1e-30).fit(X, y)
    assert fit.classes_.tolist() == [0, 1]
    assert fit.candidates_.at[0, "size"] == 80


@each_decider
def test_there_is_no_cap_at_twenty_classes(estimator):
    X, y, truth = make_hidden(1000, 25, 8)
    assert adjusted_rand_score(truth, clone(estimator).fit_predict(X, y)) == 1


@each_method
def test_a_table_longer_than_the_rule_sees(estimator):
    X, y, truth = make_hidden(4500)
    fit = clone(estimator).fit(X, y)
    assert_array_equal(fit.labels_, truth)
    assert fit.candidates_.at[0, "size"] == 1500


@each_decider
def test_the_order_of_the_rows_changes_nothing(estimator):
    X, truth = load_wine(return_X_y=True)
    y, order = np.where((np.arange(178) % 4 == 0) & (truth < 2), truth, -1), np.random.default_rng(0).permutation(178)
    assert_array_equal(clone(estimator).fit_predict(X[order], y[order]), clone(estimator).fit_predict(X, y)[order])


def test_thousands_of_noise_columns_make_no_class():
    truth = np.arange(60) % 3
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(60, 2000)) + 3 * (np.arange(2000) // 5 == truth[:, None])
        assert MPCKMeans(n_jobs=1).fit(X, np.where(np.arange(60) < 18, truth, -1)).n_clusters_ == 3


@each_decider
def test_a_wild_value_hides_no_class(estimator):
    X = np.random.default_rng(0).normal(size=(300, 3))
    X[200:, 0] += 8
    X[100:200, 1] += 8
    X[1, 0] = 1e6
    y = np.where((np.arange(300) % 4 == 0) & (np.arange(300) < 200), np.arange(300) // 100, -1)
    assert clone(estimator).fit(X, y).candidates_.at[0, "p_value"] < 0.001


@each_method
def test_an_animal_that_nobody_labeled_is_no_class(estimator):
    rng, animal = np.random.default_rng(0), np.arange(600) // 30
    offsets = rng.normal(size=(20, 4)) + 8 * (np.arange(20) % 2)[:, None]
    offsets[19, 0] += 4
    X, y = offsets[animal] + 0.6 * rng.normal(size=(600, 4)), np.where(animal < 16, animal % 2, -1)

    def n_passed(**given):
        found = clone(estimator).set_params(labeling="random").fit(X, y, **given).candidates_
        return ((found["p_value"] <= 0.03) & found["ground"].isin(["gap", "uneven", "apart", "capped"])).sum()

    assert n_passed() > 0 == n_passed(groups=[f"mouse {number}" for number in animal])
    with pytest.raises(OptionError, match="groups"):
        n_passed(groups=animal[1:])


def test_a_new_class_overrules_none_of_the_users_pairs():
    X, y, truth = make_hidden()
    known, new = np.flatnonzero(y == 0)[0], np.flatnonzero(truth == 2)[0]
    labels = MPCKMeans(must_link_weight=1e3, random_state=0).fit_predict(X, y, must_link=[(known, new)])
    assert np.flatnonzero(labels != truth).tolist() == [new]


def test_the_components_of_one_skewed_class_do_not_pass():
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(400, 2)), columns=["a", "b"])
    res = ssmbc.fit("~ .", table, "gaussian")
    assert len(res.new_classes) > 2
    assert str(res.summary()).count("not shown to be a class") == len(res.new_classes)
    assert not res.findings[0].startswith("Found")


def test_a_class_that_has_no_component_is_pointed_out():
    X, y, truth = make_hidden()
    res = ssmbc.fit("y ~ .", pd.DataFrame(X).assign(y=y), "gaussian")
    assert_array_equal(res.candidate_membership == "lead_1", truth == 2)
    assert "has no component" in " ".join(str(res.summary()).split())


def test_a_second_gaussian_fit_forgets_the_first_verdict():
    X, y, truth = make_hidden()
    fit = clone(GAUSSIAN).fit(X, y)
    assert len(fit.candidates_)
    assert fit.fit(X, truth).candidates_.empty


@pytest.mark.parametrize("rows", [True, False])
@pytest.mark.parametrize("method", ["kmf", "mpckm", "gaussian"])
def test_the_candidates_are_saved(method, rows, tmp_path):
    X, y, _ = make_hidden()
    res = ssmbc.fit("y ~ .", pd.DataFrame(X).assign(y=y), method, random_state=0)
    res.save(tmp_path / "fit", rows=rows)
    loaded = ssmbc.load(tmp_path / "fit")
    assert len(res.candidates)
    pd.testing.assert_frame_equal(loaded.candidates, res.candidates)
    if rows:
        pd.testing.assert_series_equal(loaded.candidate_membership, res.candidate_membership)

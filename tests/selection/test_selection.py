import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from ssmbc._runtime import tasks
from ssmbc.exceptions import FeatureError, LabelError, OptionError
from ssmbc.selection import FeatureSelector

CRITERIA = ["cfs", GaussianNB(), LogisticRegression()]
SEARCHES = ["forward", "backward", "genetic"]


def planted(n_rows=150, n_features=8):
    """Three classes that only features 1 and 4 together tell apart."""
    y = np.arange(n_rows) % 3
    X = np.random.default_rng(0).normal(size=(n_rows, n_features))
    X[:, 1] += 9 * (y == 1)
    X[:, 4] += 9 * (y == 2)
    return X, y


def chosen(selector, *data, **options):
    return selector.fit(*data, **options).get_support(indices=True).tolist()


@pytest.mark.parametrize(("criterion", "search"), list(itertools.product(CRITERIA, SEARCHES)))
def test_finds_the_planted_features(criterion, search):
    assert chosen(FeatureSelector(criterion, search, random_state=0), *planted()) == [1, 4]


@pytest.mark.parametrize(("search", "tol"), [("forward", 1e-12), ("backward", -1e-12)])
def test_naive_bayes_picks_what_scikit_learn_picks(search, tol):
    X, y = load_wine(return_X_y=True)
    peer = SequentialFeatureSelector(GaussianNB(), direction=search, tol=tol)
    assert chosen(FeatureSelector(GaussianNB(), search), X[:, :9], y) == chosen(peer, X[:, :9], y)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
@pytest.mark.parametrize("classifier", [GaussianNB(), KNeighborsClassifier()])
def test_merit_is_the_cross_validated_score(classifier, scoring):
    X, y = load_wine(return_X_y=True)
    selector = FeatureSelector(classifier, scoring=scoring, n_jobs=1).fit(X[:, :3], y)
    expected = cross_val_score(classifier, selector.transform(X[:, :3]), y, scoring=scoring).mean()
    assert selector.merit_ == pytest.approx(expected, abs=1e-12)


def test_groups_reach_a_splitter():
    X, y = load_wine(return_X_y=True)
    folds = {"cv": GroupKFold(3), "groups": np.arange(len(y)) % 7}
    selector = FeatureSelector(GaussianNB(), cv=folds["cv"]).fit(X, y, groups=folds["groups"])
    assert selector.merit_ == pytest.approx(cross_val_score(GaussianNB(), selector.transform(X), y, **folds).mean())


@pytest.mark.parametrize("cv", [5, KFold(5)])
def test_near_copies_do_not_raise_the_merit_of_noise(cv):
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(60, 6)), (4, 1)) + rng.normal(0, 1e-4, (240, 6))
    assert FeatureSelector(KNeighborsClassifier(1), cv=cv, n_jobs=1).fit(X, np.arange(240) % 2).merit_ < 0.75


def test_class_weight_names_the_users_labels():
    X, y = planted()[0][:, [0]], np.repeat([1, 2], [120, 30])
    assert FeatureSelector(LogisticRegression(class_weight={2: 1000})).fit(X, y).merit_ == pytest.approx(0.2)


def test_a_word_for_no_label_must_be_explained():
    X, y = planted()
    X[90:, 6] += 50
    labels = [*np.array(list("xyz"))[y[:90]], *["Unknown"] * 60]
    with pytest.raises(LabelError, match="unlabeled="):
        FeatureSelector().fit(X, labels)
    assert chosen(FeatureSelector(unlabeled="Unknown"), X, labels) == [1, 4]
    assert 6 in chosen(FeatureSelector(unlabeled=[]), X, labels)


@pytest.mark.parametrize("argument", ["y", "groups"])
def test_a_series_in_another_order_is_refused(argument):
    X, y = planted()
    with pytest.raises(ValueError, match="index"):
        FeatureSelector().fit(pd.DataFrame(X), **{"y": y} | {argument: pd.Series(y)[::-1]})


def test_each_subset_is_scored_once():
    fits = []

    class Counting(GaussianNB):
        def fit(self, X, y):
            fits.append(X.tobytes())
            return super().fit(X, y)

    X, y = planted()
    selector = FeatureSelector(Counting(), "genetic", cv=2, n_jobs=1, random_state=0).fit(X[:, :4], y)
    assert len(fits) == len(set(fits)) == 2 * selector.n_evaluations_ <= 2 * 15


def genetic_run(criterion, n_jobs):
    X, y = load_wine(return_X_y=True)
    selector = FeatureSelector(criterion, "genetic", cv=2, n_generations=2, n_jobs=n_jobs, random_state=3)
    return chosen(selector, X, y), selector.merit_, selector.n_evaluations_


@pytest.mark.parametrize("criterion", CRITERIA)
def test_threads_give_the_same_bits(criterion, monkeypatch):
    monkeypatch.setitem(tasks.WORTH_SHARING, "threads", 0)
    assert genetic_run(criterion, 2) == genetic_run(criterion, 1)


@pytest.mark.parametrize("criterion", [LogisticRegression(), DecisionTreeClassifier(max_features=1)])
def test_a_dask_cluster_does_the_work_and_gives_the_same_bits(criterion, on_dask):
    assert on_dask(lambda: genetic_run(criterion, None)) == genetic_run(criterion, 1)


@pytest.mark.parametrize("marker", [-1, np.nan, None])
def test_unlabeled_rows_are_ignored(marker):
    X, y = planted()
    X[90:, 6] += 50
    labels = [*y[:90], *[marker] * 60]
    assert chosen(FeatureSelector(GaussianNB()), X, labels) == [1, 4]


def test_minus_one_is_a_class_beside_one_other():
    X, y = planted()
    assert chosen(FeatureSelector(), X, np.where(y == 1, 1, -1)) == [1]


def test_names_and_text_labels():
    X, y = planted()
    selector = FeatureSelector().fit(pd.DataFrame(X, columns=list("abcdefgh")), pd.Series(list("xyz"))[y])
    assert selector.get_feature_names_out().tolist() == ["b", "e"]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_constant_columns_are_chosen_only_when_there_is_no_other(criterion):
    X, y = planted()
    X[:, 0] = 0.1
    assert 0 not in chosen(FeatureSelector(criterion, "genetic", n_generations=0, random_state=0), X[:, [0, 2]], y)
    assert chosen(FeatureSelector(criterion), np.ones_like(X), y) == [0]


def test_a_class_of_one_row_against_the_rest_is_scored_on_the_training_rows():
    X, _ = planted(30)
    X[7, 5] = 40
    selector = FeatureSelector(LogisticRegression())
    assert chosen(selector, X, np.arange(30) == 7) == [5]
    assert selector.merit_ == 1


def test_missing_values_need_the_filter_or_an_imputer():
    X, y = planted()
    X[::11, 1] = np.nan
    assert chosen(FeatureSelector(), X, y) == [1, 4]
    assert 0 in chosen(FeatureSelector(make_pipeline(SimpleImputer(), GaussianNB()), n_jobs=1), X[:, 1:3], y == 1)
    with pytest.raises(FeatureError, match="'b' holds NaN in row 0"):
        FeatureSelector(GaussianNB()).fit(pd.DataFrame(X, columns=list("abcdefgh")), y)


@pytest.mark.parametrize(
    "option",
    [
        {"criterion": "CFS"},
        {"criterion": LinearRegression()},
        {"search": "best"},
        {"scoring": "f1"},
        {"population_size": 1},
        {"mutation": 2},
        {"cv": 1},
        {"n_jobs": 0},
    ],
)
def test_a_wrong_option_is_named(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        FeatureSelector(GaussianNB()).set_params(**option).fit(*planted())


@pytest.mark.parametrize("y", [np.zeros(150), np.linspace(0, 1, 150), np.arange(149) % 2])
def test_labels_that_are_not_two_classes_are_refused(y):
    with pytest.raises(LabelError):
        FeatureSelector().fit(planted()[0], y)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_scikit_learn_conventions(criterion):
    check_estimator(clone(FeatureSelector(criterion)), on_skip=None)

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from ssmbc.selection._fast_wrappers import make_wrapper
from ssmbc.selection._naive_bayes import RoundedGaussianNB
from ssmbc.selection._wrapper import Wrapper


def converged(**options):
    return LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)


def assert_predicts_as_scikit_learn(classifier, X, y, monkeypatch, n_subsets=5):
    monkeypatch.delattr(Wrapper, "refit")
    folds = list(StratifiedKFold(3).split(X, y))
    wrapper = make_wrapper(classifier, X, y, np.unique(y), folds, balanced=False)
    rng = np.random.default_rng(0)
    sizes = np.linspace(1, X.shape[1], n_subsets).astype(int)
    subsets = [np.sort(rng.choice(X.shape[1], size, replace=False)) for size in sizes]
    expected = [cross_val_predict(classifier, X[:, columns], y, cv=folds)[wrapper.test_rows] for columns in subsets]
    np.testing.assert_array_equal(wrapper.predict(subsets), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
@pytest.mark.parametrize(
    "classifier",
    [converged(), converged(C=0.01, class_weight="balanced"), make_pipeline(StandardScaler(), converged(C=30))],
)
def test_logistic_predictions(classifier, load, monkeypatch, each_kernel_path):
    assert_predicts_as_scikit_learn(classifier, *load(return_X_y=True), monkeypatch)


@pytest.mark.parametrize("classifier", [converged(), make_pipeline(StandardScaler(), converged(C=0.1))])
@pytest.mark.parametrize("n_rows", [60, 210])
def test_logistic_predictions_with_too_many_coefficients_for_a_hessian(classifier, n_rows, monkeypatch):
    rng, y = np.random.default_rng(1), np.arange(n_rows) % 3
    X = (rng.normal(size=(n_rows, 180)) + 0.2 * rng.normal(size=(3, 180))[y]) * rng.uniform(0.2, 2, 180)
    assert_predicts_as_scikit_learn(classifier, X, y, monkeypatch, n_subsets=3)


def test_naive_bayes_predictions_when_the_product_of_the_variances_overflows(monkeypatch):
    X = np.random.default_rng(1).normal(size=(60, 400))
    for scale in 1e-20, 1e20:
        with monkeypatch.context() as patch:
            assert_predicts_as_scikit_learn(GaussianNB(), X * scale, np.arange(60) % 3, patch)


def test_logistic_predictions_with_more_features_than_rows(monkeypatch):
    X = np.random.default_rng(1).normal(size=(30, 80)) * 20
    assert_predicts_as_scikit_learn(converged(), X, np.arange(30) % 2, monkeypatch)


@pytest.mark.parametrize(
    "classifier",
    [
        GaussianNB(),
        RoundedGaussianNB(var_smoothing=1e-15),
        GaussianNB(var_smoothing=0.01),
        make_pipeline(StandardScaler(), GaussianNB(var_smoothing=0.5)),
    ],
)
def test_naive_bayes_predictions(classifier, monkeypatch):
    rng = np.random.default_rng(2)
    y = rng.choice(3, 1000, p=[0.6, 0.3, 0.1])
    X = (rng.normal(size=(1000, 9)) + rng.normal(size=(3, 9))[y]) * np.logspace(-3, 3, 9) + 1e6
    X[y == 2, 7] = 1e6
    X[:, 5:] = X[:, 5:].round(-2)
    assert_predicts_as_scikit_learn(classifier, X, y, monkeypatch)


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(fit_intercept=False),
        LogisticRegression(solver="liblinear"),
        LogisticRegression(solver="saga", l1_ratio=1),
        LogisticRegression(C=np.inf),
        LogisticRegression(class_weight={0: 3, 1: 1}),
        GaussianNB(priors=[0.9, 0.1]),
        make_pipeline(MinMaxScaler(), LogisticRegression()),
    ],
)
def test_other_models_are_left_to_scikit_learn(classifier):
    X, y = load_breast_cancer(return_X_y=True)
    assert (
        type(make_wrapper(classifier, X, y, np.unique(y), list(StratifiedKFold().split(X, y)), balanced=False))
        is Wrapper
    )

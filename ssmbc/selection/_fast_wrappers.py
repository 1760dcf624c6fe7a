"""Compiled wrappers for Gaussian naive Bayes and logistic regression, and the rule for when they apply."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from ssmbc._ext.selection._logistic import ROW_MULTIPLE, predict_logistic
from ssmbc._ext.selection._naive_bayes import predict_naive_bayes
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats, Ints
from ssmbc.selection._folds import Folds
from ssmbc.selection._naive_bayes import RoundedGaussianNB, rounding_variance
from ssmbc.selection._wrapper import Wrapper

# Past this many rows, rotating a wide subset costs more than fitting it as it is.
MAX_ROTATED_ROWS = 500
SOLVER_OPTIONS = ("max_iter", "n_jobs", "random_state", "solver", "tol", "verbose", "warm_start")


def make_wrapper(
    classifier: BaseEstimator, X: Floats, y: Ints, targets: np.ndarray, folds: Folds, balanced: bool
) -> Wrapper:
    """A compiled wrapper if one computes this very classifier, or else the general one."""
    model, _ = split_scaler(classifier)
    kind = Wrapper
    if all(np.bincount(y[train], minlength=y.max() + 1).all() for train, _ in folds) and not np.isnan(X).any():
        if type(model) in (GaussianNB, RoundedGaussianNB) and model.priors is None and model.var_smoothing >= 0:
            kind = NaiveBayesWrapper
        elif type(model) is LogisticRegression and is_ridge(model):
            kind = LogisticWrapper
    return kind(classifier, X, y, targets, folds, balanced)


def split_scaler(classifier: BaseEstimator) -> tuple[BaseEstimator, StandardScaler | None]:
    """The two steps of a pipeline that standardizes and then classifies. Anything else has no scaler."""
    if type(classifier) is Pipeline and len(classifier) == 2 and type(classifier[0]) is StandardScaler:
        return classifier[1], classifier[0]
    return classifier, None


def is_ridge(model: LogisticRegression) -> bool:
    """Whether the model has an L2 penalty and a free intercept, and differs from the default in nothing else."""
    free = {"C", "class_weight", *SOLVER_OPTIONS}
    defaults = LogisticRegression().get_params()
    return (
        all(value == defaults[name] for name, value in model.get_params().items() if name not in free)
        and model.solver != "liblinear"
        and model.class_weight in (None, "balanced")
        and isinstance(model.C, Real)
        and 0 < float(model.C) < np.inf
    )


def training_scales(scaler: StandardScaler | None, X: Floats, folds: Folds) -> Floats:
    """Folds × features: what the scaler divides each feature by."""
    if scaler is None or not scaler.with_std:
        return np.ones((len(folds), X.shape[1]))
    return np.array([StandardScaler().fit(X[train]).scale_ for train, _ in folds])


class NaiveBayesWrapper(Wrapper):
    """``GaussianNB`` from each fold's class means and variances, which are computed once for all subsets."""

    prefer = "threads"

    def __init__(
        self, classifier: BaseEstimator, X: Floats, y: Ints, targets: np.ndarray, folds: Folds, balanced: bool
    ) -> None:
        super().__init__(classifier, X, y, targets, folds, balanced)
        model, scaler = split_scaler(classifier)
        self.means = np.empty((len(folds), self.n_classes, X.shape[1]))
        self.variances = np.empty_like(self.means)
        self.smoothing = np.empty((len(folds), X.shape[1]))
        self.log_priors = np.log([np.bincount(y[train]) / len(train) for train, _ in folds])
        self.test_values = np.empty((X.shape[1], len(self.test_rows)))
        for fold, ((train, test), scale) in enumerate(zip(folds, training_scales(scaler, X, folds), strict=True)):
            scaled = X / scale
            self.smoothing[fold] = model.var_smoothing * scaled[train].var(axis=0)
            self.test_values[:, self.bounds[fold] : self.bounds[fold + 1]] = scaled[test].T
            for label in range(self.n_classes):
                members = scaled[train[y[train] == label]]
                self.means[fold, label], self.variances[fold, label] = members.mean(axis=0), members.var(axis=0)
            if isinstance(model, RoundedGaussianNB):
                self.variances[fold] = np.maximum(self.variances[fold], rounding_variance(scaled[train]))

    def predict(self, subsets: Sequence[Ints]) -> Ints:
        predicted = np.empty((len(subsets), len(self.test_rows)), dtype=np.int64)
        columns, starts = np.concatenate(subsets), np.cumsum([0, *map(len, subsets)])
        statistics = self.means, self.variances, self.log_priors, self.smoothing
        predict_naive_bayes(self.test_values, columns, starts, *statistics, self.bounds, predicted)
        return predicted


class LogisticWrapper(Wrapper):
    """``LogisticRegression``'s classes at the optimum, which scikit-learn's solvers approach as ``tol`` falls.

    The kernel sees standardized features whatever their units, which only rescales each feature's penalty.
    """

    prefer = "threads"

    def __init__(
        self, classifier: BaseEstimator, X: Floats, y: Ints, targets: np.ndarray, folds: Folds, balanced: bool
    ) -> None:
        super().__init__(classifier, X, y, targets, folds, balanced)
        model, scaler = split_scaler(classifier)
        n_rows, n_features = X.shape
        n_padded = n_rows + -n_rows % ROW_MULTIPLE
        spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        self.simd = use_simd()
        self.intercept = np.array([n_features], dtype=np.int64)
        self.design = np.ones((n_features + 1, n_padded))
        self.design[:-1, :n_rows] = ((X - X.mean(axis=0)) / spread).T
        self.penalties = np.zeros((len(folds), n_features + 1))
        self.penalties[:, :-1] = (training_scales(scaler, X, folds) / spread) ** 2 / model.C
        flags = np.zeros((self.n_classes, n_padded))
        flags[y, np.arange(n_rows)] = 1
        self.flags = flags[1:] if self.n_classes == 2 else flags
        self.weights = np.zeros((len(folds), n_padded))
        for fold, (train, _) in enumerate(folds):
            self.weights[fold] = np.bincount(train, minlength=n_padded)
            if model.class_weight == "balanced":
                self.weights[fold, :n_rows] *= len(train) / (self.n_classes * np.bincount(y[train]))[y]

    def predict(self, subsets: Sequence[Ints]) -> Ints:
        predicted = np.empty((len(subsets), len(self.test_rows)), dtype=np.int64)
        for columns, out in zip(subsets, predicted, strict=True):
            design, terms, penalties = self._pose(columns)
            problem = design, terms, self.flags, self.weights, penalties, self.test_rows, self.bounds
            if not predict_logistic(*problem, out, self.simd):
                out[:] = self.refit(columns)
        return predicted

    def _pose(self, columns: Ints) -> tuple[Floats, Ints, Floats]:
        """The design, terms and penalties. Ridge ignores rotations, so N rotated features can stand for any more."""
        n_rows = self.n_rows
        if n_rows > min(len(columns), MAX_ROTATED_ROWS) or np.ptp(self.penalties[:, columns], axis=0).any():
            return self.design, np.concatenate([columns, self.intercept]), self.penalties
        design, penalties = np.ones((n_rows + 1, self.design.shape[1])), np.ones((len(self.folds), n_rows + 1))
        design[:-1] = np.linalg.qr(self.design[columns] / np.sqrt(self.penalties[0, columns, None]), mode="r")[:n_rows]
        penalties[:, -1] = 0
        return design, np.arange(n_rows + 1), penalties

"""The wrapper's merit of a subset: a classifier's cross-validated accuracy on it."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import BaseEstimator

from ssmbc._typing import Floats, Ints
from ssmbc.selection._classifier import as_codes, fit_classifier
from ssmbc.selection._folds import Folds


class Wrapper:
    """Scores subsets by fitting any scikit-learn classifier on each fold. ``y`` holds positions in ``targets``."""

    prefer = "processes"

    def __init__(
        self, classifier: BaseEstimator, X: Floats, y: Ints, targets: np.ndarray, folds: Folds, balanced: bool
    ) -> None:
        self.classifier, self.X, self.y, self.folds, self.balanced = classifier, X, y, folds, balanced
        self.targets, self.n_rows, self.n_classes = targets, len(y), len(targets)
        self.test_rows = np.concatenate([test for _, test in folds])
        self.test_sizes = np.array([len(test) for _, test in folds], dtype=np.int64)
        self.bounds = np.append(0, np.cumsum(self.test_sizes))
        self.truth = y[self.test_rows]
        shares = []
        for _, test in folds:
            sizes = np.bincount(y[test])
            shares.append(1 / (sizes[y[test]] * np.count_nonzero(sizes) * len(folds)))
        self.balanced_shares = np.concatenate(shares)

    def merits(self, subsets: Sequence[Ints]) -> Floats:
        """Each subset's mean over folds of the accuracy, or of the balanced accuracy."""
        is_right = self.predict(subsets) == self.truth
        if self.balanced:
            return (is_right * self.balanced_shares).sum(axis=1)
        # The same arithmetic as cross_val_score(...).mean(), so that rounding breaks ties the same way.
        return (np.add.reduceat(is_right, self.bounds[:-1], axis=1) / self.test_sizes).mean(axis=1)

    def predict(self, subsets: Sequence[Ints]) -> Ints:
        """Subsets × ``test_rows``: the class given by the fold that holds the row out."""
        return np.array([self.refit(columns) for columns in subsets])

    def refit(self, columns: Ints) -> Ints:
        """One subset's predictions, by scikit-learn."""
        X = self.X[:, columns]
        predicted = []
        for train, test in self.folds:
            if np.ptp(self.y[train]) == 0:
                predicted.append(np.full(len(test), self.y[train[0]]))
            else:
                model = fit_classifier(self.classifier, X[train], self.y[train], self.targets)
                predicted.append(as_codes(model.predict(X[test]), self.targets))
        return np.concatenate(predicted)

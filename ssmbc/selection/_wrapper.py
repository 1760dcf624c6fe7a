"""The wrapper's merit of a subset: a classifier's cross-validated accuracy on it."""

import numpy as np
from sklearn.base import BaseEstimator, clone

from ssmbc._typing import Floats, Ints
from ssmbc.selection._folds import Folds


class Wrapper:
    """Scores subsets by fitting any scikit-learn classifier on each fold. ``y`` holds the codes 0 to C - 1."""

    prefer = "processes"

    def __init__(self, classifier: BaseEstimator, X: Floats, y: Ints, folds: Folds, balanced: bool) -> None:
        self.classifier, self.X, self.y, self.folds, self.balanced = classifier, X, y, folds, balanced
        self.n_classes = int(y.max()) + 1
        self.test_rows = np.concatenate([test for _, test in folds])
        self.test_sizes = np.array([len(test) for _, test in folds], dtype=np.int64)
        self.bounds = np.append(0, np.cumsum(self.test_sizes))
        self.truth = y[self.test_rows]
        shares = []
        for _, test in folds:
            sizes = np.bincount(y[test])
            shares.append(1 / (sizes[y[test]] * np.count_nonzero(sizes) * len(folds)))
        self.balanced_shares = np.concatenate(shares)

    def merit(self, columns: Ints) -> float:
        """The mean over folds of the accuracy, or of the balanced accuracy."""
        is_right = self.predict(columns) == self.truth
        if self.balanced:
            return float(self.balanced_shares[is_right].sum())
        # The same arithmetic as cross_val_score(...).mean(), so that rounding breaks ties the same way.
        return float((np.add.reduceat(is_right, self.bounds[:-1]) / self.test_sizes).sum() / len(self.folds))

    def predict(self, columns: Ints) -> Ints:
        """The class given to each of ``test_rows`` by the fold that holds it out."""
        X = self.X[:, columns]
        predicted = []
        for train, test in self.folds:
            if np.ptp(self.y[train]) == 0:
                predicted.append(np.full(len(test), self.y[train[0]]))
            else:
                predicted.append(clone(self.classifier).fit(X[train], self.y[train]).predict(X[test]))
        return np.concatenate(predicted)

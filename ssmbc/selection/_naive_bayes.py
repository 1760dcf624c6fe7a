"""Gaussian naive Bayes that counts, flags and rounded values cannot derail."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.naive_bayes import GaussianNB

from ssmbc._typing import Floats


def rounding_variance(X: Floats) -> Floats:
    """step² / 12 for each column, where the step is the least gap between its values; 0 if it is constant."""
    gaps = np.diff(np.sort(X, axis=0), axis=0)
    steps = gaps.min(axis=0, where=gaps > 0, initial=np.inf)
    return np.where(np.isfinite(steps), steps, 0) ** 2 / 12


class RoundedGaussianNB(GaussianNB):
    """``GaussianNB`` in which no class's variance is below that of rounding to the feature's step.

    Without the floor, a count that happens to be constant within one class outvotes all other features.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        super().fit(X, y, sample_weight)
        self.var_: Floats = np.maximum(self.var_, rounding_variance(np.asarray(X, dtype=np.float64)) + self.epsilon_)
        return self

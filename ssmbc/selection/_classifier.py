"""Fit a scikit-learn classifier to the labels as the user wrote them, which options like ``class_weight`` name."""

from collections.abc import Hashable, Sequence
from numbers import Real

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from ssmbc._typing import Floats, Ints


def as_targets(classes: Sequence[Hashable]) -> np.ndarray:
    """The classes as scikit-learn takes them: all whole numbers, or else all text."""
    are_whole = all(isinstance(name, Real | np.bool_) and float(name).is_integer() for name in classes)
    return np.array(classes if are_whole else [str(name) for name in classes])


def fit_classifier(classifier: BaseEstimator, X: Floats, y: Ints, targets: np.ndarray) -> BaseEstimator:
    """A clone, fitted to ``targets[y]``. The code -1 stays -1, for a classifier that is semi-supervised."""
    model = clone(classifier)
    if absent := np.delete(targets, y[y >= 0]).tolist():  # scikit-learn refuses a weight for a class it does not see
        for option, weights in model.get_params().items():
            if option.endswith("class_weight") and isinstance(weights, dict):
                model.set_params(**{option: {name: weights[name] for name in weights.keys() - absent}})
    if y.min() < 0:
        targets = np.append(targets.astype(object if targets.dtype.kind == "U" else np.int64), -1)
    return model.fit(X, targets[y])


def as_codes(predicted: np.ndarray, targets: np.ndarray) -> Ints:
    """The position of each prediction in ``targets``."""
    return pd.Index(targets.tolist()).get_indexer(pd.Index(np.asarray(predicted, dtype=targets.dtype)))

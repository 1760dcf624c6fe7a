"""Every step that learns, fitted together on one set of training cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ssmbc._typing import Floats, Ints
from ssmbc.neurons._prepare import Cells, Preparation
from ssmbc.selection._classifier import as_codes, fit_classifier


@dataclass(frozen=True, eq=False)
class Procedure:
    """A fitted classifier, which reads what ``preparation`` makes."""

    preparation: Preparation
    classifier: BaseEstimator
    targets: np.ndarray

    def predict(self, X: Floats) -> Ints:
        if not len(X):
            return np.empty(0, dtype=np.int64)
        return as_codes(self.classifier.predict(self.preparation.transform(X)), self.targets)

    def predict_proba(self, X: Floats) -> Floats:
        probabilities = np.zeros((len(X), len(self.targets)))
        if len(X):
            order = as_codes(self.classifier.classes_, self.targets)
            probabilities[:, order] = self.classifier.predict_proba(self.preparation.transform(X))
        return probabilities


def fit_models(
    cells: Cells, selector: BaseEstimator | None, classifiers: Iterable[BaseEstimator], rows: Ints
) -> list[Procedure]:
    """Return a model of these ``rows`` for each classifier. They share the selection."""
    cells = cells.take(rows)
    prepare = cache(partial(Preparation, cells, selector))
    models = []
    for classifier in classifiers:
        # A pipeline brings its own preprocessing, which may well be a logarithm.
        standardize = not (isinstance(classifier, Pipeline) or get_tags(classifier).input_tags.positive_only)
        preparation = prepare(standardize)
        chosen = classifier if np.ptp(cells.y) > 0 and len(preparation.features) else DummyClassifier()
        fitted = fit_classifier(chosen, preparation.transform(cells.X), cells.y, cells.targets)
        models.append(Procedure(preparation, fitted, cells.targets))
    return models

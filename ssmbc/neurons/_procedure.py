"""Every step that learns, fitted together on one set of training cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ssmbc._typing import Floats, Ints
from ssmbc.neurons._prepare import Preparation
from ssmbc.neurons._study import Cells
from ssmbc.selection import FeatureSelector
from ssmbc.selection._classifier import as_codes, fit_classifier


@dataclass(frozen=True, eq=False)
class Procedure:
    """A fitted classifier, which reads the ``columns`` of what ``preparation`` makes."""

    preparation: Preparation
    columns: Ints
    classifier: BaseEstimator
    targets: np.ndarray

    @property
    def features(self) -> Ints:
        """The positions of the features that the classifier sees."""
        return np.unique(self.preparation.sources[self.columns])

    def inputs(self, X: Floats) -> Floats:
        return self.preparation.transform(X)[:, self.columns]

    def predict(self, X: Floats) -> Ints:
        return (
            as_codes(self.classifier.predict(self.inputs(X)), self.targets) if len(X) else np.empty(0, dtype=np.int64)
        )

    def predict_proba(self, X: Floats) -> Floats:
        probabilities = np.zeros((len(X), len(self.targets)))
        if len(X):
            order = as_codes(self.classifier.classes_, self.targets)
            probabilities[:, order] = self.classifier.predict_proba(self.inputs(X))
        return probabilities


def fit_models(cells: Cells, selector: BaseEstimator | None, classifiers: Sequence[BaseEstimator]) -> list[Procedure]:
    """One model for each classifier. They share the selection."""
    has_classes = np.ptp(cells.y) > 0
    prepared: dict[bool, tuple[Preparation, Ints]] = {}
    models = []
    for classifier in classifiers:
        # A pipeline brings its own preprocessing, which may well be a logarithm.
        standardize = not (isinstance(classifier, Pipeline) or get_tags(classifier).input_tags.positive_only)
        if standardize not in prepared:
            preparation = Preparation(cells, standardize)
            columns = select_columns(selector if has_classes else None, preparation.transform(cells.X), cells)
            prepared[standardize] = preparation, columns
        preparation, columns = prepared[standardize]
        chosen = classifier if has_classes and len(columns) else DummyClassifier()
        fitted = fit_classifier(chosen, preparation.transform(cells.X)[:, columns], cells.y, cells.targets)
        models.append(Procedure(preparation, columns, fitted, cells.targets))
    return models


def select_columns(selector: BaseEstimator | None, X: Floats, cells: Cells) -> Ints:
    if selector is None:
        return np.arange(X.shape[1])
    has_groups = cells.groups is not None and np.ptp(cells.groups) > 0 and has_fit_parameter(selector, "groups")
    fitted = clone(selector)
    if isinstance(fitted, FeatureSelector):
        fitted.set_params(unlabeled=[])  # every cell here has a class, whatever it is called
    fitted.fit(X, cells.targets[cells.y], **({"groups": cells.groups} if has_groups else {}))
    return fitted.get_support(indices=True)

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


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted classifier, which reads the ``columns`` of what ``preparation`` makes."""

    preparation: Preparation
    columns: Ints
    classifier: BaseEstimator

    @property
    def features(self) -> Ints:
        """The positions of the features that the classifier sees."""
        return np.unique(self.preparation.sources[self.columns])

    def inputs(self, X: Floats) -> Floats:
        return self.preparation.transform(X)[:, self.columns]

    def predict(self, X: Floats) -> Ints:
        return self.classifier.predict(self.inputs(X)) if len(X) else np.empty(0, dtype=np.int64)


def fit_models(cells: Cells, selector: BaseEstimator | None, classifiers: Sequence[BaseEstimator]) -> list[Model]:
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
        model = Model(preparation, columns, clone(classifier) if has_classes and len(columns) else DummyClassifier())
        model.classifier.fit(model.inputs(cells.X), cells.y)
        models.append(model)
    return models


def select_columns(selector: BaseEstimator | None, X: Floats, cells: Cells) -> Ints:
    if selector is None:
        return np.arange(X.shape[1])
    has_groups = cells.groups is not None and np.ptp(cells.groups) > 0 and has_fit_parameter(selector, "groups")
    return clone(selector).fit(X, cells.y, **({"groups": cells.groups} if has_groups else {})).get_support(indices=True)

"""The methods under test, each reduced to one call: from the labels that it may see to a class for every row."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier
from sklearn.utils import get_tags

from ssmbc._api.blind_fit import BlindFit
from ssmbc._api.fit import METHODS
from ssmbc._data import ModelData
from ssmbc._data.numeric.columns import READS
from ssmbc._runtime.seeding import seeded_clone
from ssmbc._typing import Bools, Ints
from ssmbc.exceptions import OptionError
from ssmbc.selection._classifier import as_codes, as_targets, fit_classifier


class Found(NamedTuple):
    """Each row's class, and whether that class is a new one."""

    classes: Ints
    is_new: Bools
    converged: bool


Contender: TypeAlias = BlindFit | BaseEstimator


def run_contender(contender: Contender, truth: ModelData, is_shown: Bools, seed: int) -> Found:
    """Return what it finds from the labels ``is_shown``. A clusterer's class is new if it holds no labeled row."""
    if isinstance(contender, BlindFit):
        results = contender.run(is_shown, seed)
        codes = results.classification.cat.codes.to_numpy(dtype=np.int64)
        return Found(codes, codes >= len(results.known_classes), results.converged)
    estimator, X = seeded_clone(contender, seed), truth.X
    y = np.where(is_shown, truth.labels.codes, -1)
    if not is_classifier(estimator):
        classes = estimator.fit_predict(X, y)
        return Found(classes, ~np.isin(classes, classes[is_shown]), True)
    if not is_shown.any():
        raise OptionError(f"{contender} needs labels, and none is left. Raise fraction, or hide fewer classes.")
    last_step = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    targets = as_targets(truth.labels.classes)
    is_graph = isinstance(last_step, LabelPropagation | LabelSpreading)
    is_semi_supervised = is_graph or isinstance(last_step, SelfTrainingClassifier)
    if is_graph or (is_semi_supervised and -1 in targets.tolist()):  # their mark for no label rules these names out
        targets = np.arange(len(targets))
    rows = slice(None) if is_semi_supervised else is_shown
    predicted = fit_classifier(estimator, X[rows], y[rows], targets).predict(X)
    return Found(as_codes(predicted, targets), np.zeros(len(X), dtype=bool), True)


def lacks_count(contender: Contender) -> bool:
    """Return whether it is CLWC, which cannot choose the number of classes, and was given none."""
    is_clwc = isinstance(contender, BlindFit) and issubclass(contender.method.estimator, METHODS["clwc"].estimator)
    return is_clwc and contender.options.get("n_clusters") is None


def read_contender(name: str, given: Any, truth: ModelData, read_fit: Callable[..., BlindFit]) -> Contender:
    """One entry of ``evaluate``'s ``methods``. ``read_fit(method, options=)`` reads the data as a method does."""
    own = [method for method in METHODS.values() if isinstance(given, method.estimator)]
    if isinstance(given, str):
        return read_fit(given, options={})
    if isinstance(given, Mapping):
        options = dict(given)
        return read_fit(options.pop("method", name if name in METHODS else "3smbc"), options=options)
    if own:
        options = {key: value for key, value in given.get_params(deep=False).items() if value is not None}
        if (depth := options.pop("depth", "auto")) != "auto":
            truth = read_fit("3smbc", options={"depth": depth}).data
        families = truth.families | dict(options.pop("families", {}))  # an estimator names its columns by position
        return BlindFit(own[0]._replace(estimator=type(given)), options, replace(truth, families=families))
    if isinstance(given, BaseEstimator) and (is_classifier(given) or hasattr(given, "fit_predict")):
        # Category codes would pass for numbers. A pipeline may hold an imputer, which its tags do not show.
        if set(truth.families.values()) - {READS} or not (
            isinstance(given, Pipeline) or get_tags(given).input_tags.allow_nan
        ):
            truth.require_complete_numbers(name)
        return given
    raise OptionError(
        f"methods holds {given!r}. Give a method's name, a dict of ssmbc.fit's options, or an instance of a "
        "scikit-learn classifier or clusterer."
    )

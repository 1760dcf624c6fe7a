"""Fit a method to a labeled table while it sees only some of the labels: the step that every hiding study repeats."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ssmbc._api.fit import Method, find_method
from ssmbc._data import Labels, Markers, ModelData, did_you_mean, read_model_data
from ssmbc._data.hide_labels import hide_labels
from ssmbc._data.labels import as_list
from ssmbc._data.levels import recode
from ssmbc._methods.common.results import Results
from ssmbc._typing import Bools, Ints
from ssmbc.exceptions import ConvergenceWarning, LabelError, OptionError


@dataclass(frozen=True, eq=False)
class BlindFit:
    """One of ``ssmbc.fit``'s methods, its estimator's options, and the data with all their labels."""

    method: Method
    options: dict[str, Any]
    data: ModelData

    @classmethod
    def read(
        cls, formula: str, data: pd.DataFrame, method: str, unlabeled: Markers, options: Mapping[str, Any]
    ) -> Self:
        """The arguments are those of ``ssmbc.fit``."""
        chosen, rest = find_method(method, options), dict(options)
        if "label_probabilities" in options:
            raise OptionError("label_probabilities would give the hidden labels away. Leave it out.")
        data_options = {name: rest.pop(name) for name in chosen.data_options if name in options}
        return cls(chosen, rest, read_truth(formula, data, unlabeled, **data_options))

    def run(self, is_shown: Bools, seed: int) -> Results:
        """Fit, on one thread, with the labels of the rows ``is_shown``. The results tell whether it converged."""
        truth = self.data.labels
        shown = [truth.classes[code] for code in np.unique(truth.codes[is_shown])]
        codes = recode(np.where(is_shown, truth.codes, -1), truth.classes, shown)
        data = replace(self.data, labels=Labels(codes, shown, {"missing": int((codes < 0).sum())}))
        options = {"random_state": seed, "n_jobs": 1} | self.options | {"progress": False}
        estimator = self.method.estimator(**{name: options[name] for name in options.keys() & self.method.options})
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.method.fit(estimator, data)
        return self.method.results(data, estimator)


def read_truth(formula: str, data: pd.DataFrame, unlabeled: Markers, **data_options: Any) -> ModelData:
    """``read_model_data``, for a table that must have classes to hide."""
    model_data = read_model_data(formula, data, unlabeled=unlabeled, **data_options)
    if len(model_data.labels.classes) < 2:
        raise LabelError(
            f"Hiding labels needs labeled rows of at least two classes, and {formula!r} gives "
            f"{len(model_data.labels.classes)}. Put the column of known classes left of the ~."
        )
    return model_data


def find_classes(names: Markers, classes: list[Hashable]) -> list[int]:
    """The distinct positions in ``classes`` of the names given as ``hidden=``."""
    wanted = as_list(names)
    codes = recode(np.arange(len(wanted)), wanted, classes)
    for at in np.flatnonzero(codes < 0)[:1]:
        raise LabelError(f"hidden names {wanted[at]!r}, which no row is labeled as.{did_you_mean(wanted[at], classes)}")
    return list(dict.fromkeys(codes.tolist()))


def draw_shown(truth: Ints, fraction: float, seed: int) -> Bools:
    """The rows that keep their label, if their class is not hidden: ``fraction`` of each class."""
    return hide_labels(pd.Series(truth).where(truth >= 0), fraction, random_state=seed).notna().to_numpy()

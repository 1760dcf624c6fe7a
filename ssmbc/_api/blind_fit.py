"""Fit a method to a labeled table while it sees only some of the labels: the step that every hiding study repeats."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ssmbc._api.fit import Method, find_method
from ssmbc._data import Labels, Markers, ModelData, did_you_mean, read_model_data
from ssmbc._data.hide_labels import hide_labels
from ssmbc._data.labels import as_list
from ssmbc._data.levels import recode
from ssmbc._data.units import unit_strata
from ssmbc._methods.common.results import Results
from ssmbc._runtime.convergence import inner_fits
from ssmbc._runtime.seeding import make_rng
from ssmbc._typing import Bools, Ints
from ssmbc.exceptions import LabelError, OptionError


@dataclass(frozen=True, eq=False)
class BlindFit:
    """One of ``ssmbc.fit``'s methods, its estimator's options, and the data with all their labels."""

    method: Method
    options: dict[str, Any]
    data: ModelData

    @classmethod
    def read(cls, formula: str, data: Any, method: str, reading: Mapping[str, Any], options: Mapping[str, Any]) -> Self:
        """The arguments are those of ``ssmbc.fit``. ``reading`` holds the options that the whole study shares."""
        for name in reading.keys() & options.keys():
            raise OptionError(f"{name}= is the same for all methods. Pass it to evaluate itself.")
        if "hierarchy" in options:
            raise OptionError(
                "A study takes no hierarchy, since it scores labels of one depth. Blank the parents' labels."
            )
        chosen, rest = find_method(method, options), dict(options)
        if "label_probabilities" in options:
            raise OptionError("label_probabilities would give the hidden labels away. Leave it out.")
        data_options = {name: rest.pop(name) for name in chosen.data_options if name in options}
        return cls(chosen, rest, read_truth(formula, data, **reading, **data_options))

    def run(self, is_shown: Bools, seed: int) -> Results:
        """Fit, on one thread, with the labels of the rows ``is_shown``. The results tell whether it converged."""
        truth = self.data.labels
        shown = [truth.classes[code] for code in np.unique(truth.codes[is_shown])]
        codes = recode(np.where(is_shown, truth.codes, -1), truth.classes, shown)
        data = replace(self.data, labels=Labels(codes, shown, {"missing": int((codes < 0).sum())}))
        options = {"random_state": seed, "n_jobs": 1} | self.options | {"progress": False}
        estimator = self.method.estimator(**{name: options[name] for name in options.keys() & self.method.options})
        with inner_fits():
            self.method.fit(estimator, data)
        return self.method.present(data, estimator)


def read_truth(formula: str, data: Any, **reading: Any) -> ModelData:
    """``read_model_data``, for a study, whose table must have classes and no feature that gives them away."""
    model_data = read_model_data(formula, data, strict=True, **reading)
    if len(model_data.labels.classes) < 2:
        raise LabelError(
            f"This study needs labeled rows of at least two classes, and {formula!r} gives "
            f"{len(model_data.labels.classes)}. Put the column of known classes left of the ~. To look for classes "
            "that nobody labeled, use ssmbc.fit."
        )
    return replace(model_data, variables=None)


def find_classes(names: Markers, classes: list[Hashable]) -> list[int]:
    """The distinct positions in ``classes`` of the names given as ``hidden=``."""
    wanted = as_list(names)
    codes = recode(np.arange(len(wanted)), wanted, classes)
    for at in np.flatnonzero(codes < 0)[:1]:
        raise LabelError(f"hidden names {wanted[at]!r}, which no row is labeled as.{did_you_mean(wanted[at], classes)}")
    return list(dict.fromkeys(codes.tolist()))


def draw_shown(truth: Ints, units: Ints, fraction: float, seed: int) -> Bools:
    """The rows that keep their label, if their class is not hidden: those of ``fraction`` of each class's units."""
    is_labeled = truth >= 0
    labels, units = truth[is_labeled], np.unique(units[is_labeled], return_inverse=True)[1]
    is_kept = hide_labels(unit_strata(units, labels), fraction, random_state=seed).notna().to_numpy(copy=True)
    rng = make_rng(seed, "spare units")
    # A class may lie wholly in units that were drawn for rarer ones.
    while fraction > 0 and len(left_out := np.setdiff1d(labels, labels[is_kept[units]])):
        is_kept[rng.choice(units[labels == left_out[0]])] = True
    is_shown = np.zeros(len(truth), dtype=bool)
    is_shown[is_labeled] = is_kept[units]
    return is_shown

"""A formula and a table, read into what every method fits."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data.cells import read_cells
from ssmbc._data.counts.narrowing import narrow, read_depth
from ssmbc._data.counts.variables import Variables
from ssmbc._data.covariates import learn_covariates, read_adjust, refuse_confounded
from ssmbc._data.design import Design
from ssmbc._data.factors import Term
from ssmbc._data.features import learn_design
from ssmbc._data.frame import Frame
from ssmbc._data.labels import Labels, Markers, read_labels
from ssmbc._data.matrix import scan_columns
from ssmbc._data.missing import Missing, read_missing
from ssmbc._data.numeric.columns import FAMILIES, READS
from ssmbc._data.sampling import code_groups, find_row_values, read_weights
from ssmbc._data.terms import read_label, resolve_formula
from ssmbc._data.uncertain_labels import add_uncertain_labels
from ssmbc._data.wording import did_you_mean, name_row, quote_name
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import FeatureError, FormulaError, InputError, LabelError, OptionError

USE_THE_DEFAULT = 'The default, method="3smbc" with model="auto", takes them.'


@dataclass(frozen=True, eq=False)
class ModelData:
    """Every row of a table, in its order, as arrays.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_features)
        Row-major float64, with NaN for missing values and codes for categories. No column is constant.
    labels : Labels
    index : Index
        The table's own.
    design : Design
        Names the columns of ``X``, and makes the same columns from new rows.
    families : dict
        The family of each column of ``X`` that is categorical, holds reads or that the user declared, by position.
    n_missing : ndarray of shape (n_features,)
    groups : ndarray of shape (n_samples,), or None
        Codes 0, 1, ... for the rows that belong together.
    weights : ndarray of shape (n_samples,), or None
        As given. None is negative.
    covariates : ndarray of shape (n_samples, n_columns), or None
        Finite float64. ``design.covariates`` names the columns.
    measured : ndarray of shape (n_samples, n_features), or None
        The values as they were given, where a fit has taken covariates or a batch out of ``X``.
    label_sets : ndarray of shape (n_samples, n_classes), or None
        What a parent's label says of an unlabeled row: see ``SubspaceMixture.fit``.
    variables : Variables or None
        Every column that was offered, where the table holds reads or only some of its columns were chosen.
    """

    X: Floats
    labels: Labels
    index: pd.Index
    design: Design
    families: dict[int, str]
    n_missing: Ints
    groups: Ints | None = None
    weights: Floats | None = None
    covariates: Floats | None = None
    measured: Floats | None = None
    label_sets: Bools | None = None
    variables: Variables | None = None

    @property
    def unadjusted(self) -> Floats:
        """The matrix that a fit starts from."""
        return self.X if self.measured is None else self.measured

    @property
    def study(self) -> dict[str, np.ndarray]:
        """What else is known of the rows, by its name in an estimator's ``fit``."""
        parts = {
            "label_probabilities": self.labels.probabilities,
            "label_sets": self.label_sets,
            "sample_weight": self.weights,
            "groups": self.groups,
            "covariates": self.covariates,
        }
        return {name: part for name, part in parts.items() if part is not None}

    def require_complete_numbers(self, method: str, remedy: str = USE_THE_DEFAULT) -> None:
        """Raise if a feature is categorical or has missing values. ``method`` names what cannot take them."""
        for feature in self.design.features:
            if feature.levels is not None:
                term = feature.term
                raise FeatureError(
                    f"{term.name!r} holds categories, which {method} cannot take. {remedy} "
                    f"To leave it out, write - {term.name if term.factors else quote_name(term.name)}."
                )
        if self.n_missing.any():
            require_complete(self.design, self.X, self.index, method, remedy)

    def require_weighted_classes(self) -> None:
        """Raise if every labeled row of some class has a weight of 0."""
        if self.weights is not None and self.labels.probabilities is None:
            weighted = np.unique(self.labels.codes[self.weights > 0])
            for code, name in enumerate(self.labels.classes):
                if code not in weighted:
                    raise LabelError(f"Every row labeled {name!r} has a weight of 0. Give one a weight.")

    def require_continuous(self, method: str) -> None:
        """Raise if a feature is anything but complete and continuous."""
        self.require_complete_numbers(method)
        for position, family in self.families.items():
            if family not in ("continuous", READS):
                raise OptionError(
                    f"families calls {self.design.features[position].term.name!r} {family}, and {method} takes no "
                    f"such features. {USE_THE_DEFAULT}"
                )


def require_complete(design: Design, X: Floats, index: pd.Index, method: str, remedy: str = USE_THE_DEFAULT) -> None:
    """Raise if ``X``, which the design made from the rows ``index``, has a missing value."""
    is_missing = np.isnan(X)
    if is_missing.any():
        row, position = divmod(int(is_missing.argmax()), X.shape[1])
        raise FeatureError(
            f"{design.features[position].term.name!r} has missing values, the first in {name_row(index, row)}, which "
            f"{method} cannot take. {remedy}"
        )


def read_model_data(
    formula: str,
    data: Any,
    *,
    unlabeled: Markers = None,
    missing: Missing = None,
    groups: Any = None,
    weights: Any = None,
    adjust: str | None = None,
    strict: bool = False,
    families: Mapping[Hashable, str] | None = None,
    label_probabilities: pd.DataFrame | None = None,
    depth: Any = "auto",
    layer: str | None = None,
) -> ModelData:
    """Read ``data`` through ``formula``. The arguments are those of ``ssmbc.fit``; ``data`` is not changed.

    ``strict`` is for a study that is scored on the labeled rows. A column that matches their labels is then always
    refused, and an unlabeled row with no group gets one of its own.
    """
    if not isinstance(formula, str):
        raise FormulaError(f"The formula comes first, as text such as 'label ~ .', not as {type(formula).__name__}.")
    cells = read_cells(data, layer)
    if cells is None and layer is not None:
        raise OptionError(f"layer={layer!r} names a part of an AnnData, and the data is none. Leave it out.")
    frame = Frame(data if cells is None else cells.obs)
    index = frame.data.index
    label = read_label(formula, frame.names)
    offered = {} if cells is None else {name: name for name in cells.names}
    frame.missing = read_missing(missing, frame.names | offered, label)
    has_reads, total = read_depth(depth, frame, label)
    group_values = None if groups is None else find_row_values("groups", groups, frame, label)
    weight_values = None if weights is None else find_row_values("weights", weights, frame, label)
    products = [] if adjust is None else read_adjust(adjust, frame.names, label)
    adjusted = [name for product in products for term in product for name in term.columns]
    set_aside = [*adjusted, *(values.name for values in (group_values, weight_values) if values is not None)]
    set_aside += [total, *(name for name in frame.names.values() if cells is not None and name not in offered)]
    resolved = resolve_formula(formula, (offered | frame.names).values(), set_aside)
    frame.require(name for term in resolved.terms for name in term.columns if name not in offered)
    _refuse_covariates_as_features(adjusted, resolved.terms)
    if len(index) < 2:
        raise InputError(f"A fit needs at least 2 rows, and the data has {len(index)}.")
    declared = _read_families(families, resolved.terms)
    labels = _read_all_labels(frame, label, unlabeled, label_probabilities)

    narrowed, reads, variables = narrow(resolved, frame, cells, declared, has_reads, total)
    if cells is not None:
        read = {name for term in narrowed.terms for name in term.columns}
        frame = Frame(cells.to_frame(read.difference(adjusted)), frame.missing)
    design, X, n_missing = learn_design(narrowed, frame, labels, declared, adjusted, strict)
    layer, n_unchosen = None if cells is None else cells.layer, len(resolved.terms) - len(narrowed.terms)
    design = replace(design, reads=reads, layer=layer, n_unchosen=n_unchosen)
    if reads is not None and variables is not None and variables.libraries is not None:
        reads.depth_of(design.names[design.is_read]).equalize(X, np.flatnonzero(design.is_read), variables.libraries)
        n_missing = n_missing if variables.libraries.totals.all() else scan_columns(X)[2]
    recipe, covariates = learn_covariates(adjust or "", products, frame)
    if recipe is not None and covariates is not None:
        refuse_confounded(recipe, covariates, labels.codes)
    return ModelData(
        X=X,
        labels=labels,
        index=index,
        design=replace(design, covariates=recipe),
        families=_assign_families(design, declared, X, index),
        n_missing=n_missing,
        groups=None if group_values is None else code_groups(group_values, labels.codes >= 0 if strict else None),
        weights=None if weight_values is None else read_weights(weight_values),
        covariates=covariates,
        variables=variables,
    )


def _read_all_labels(frame: Frame, label: Hashable | None, unlabeled: Markers, shares: pd.DataFrame | None) -> Labels:
    if label is None:
        labels = Labels(np.full(len(frame.data), -1, dtype=np.int64), [], {})
    else:
        frame.require([label])
        labels = read_labels(frame.raw_column(label), unlabeled)
    return labels if shares is None else add_uncertain_labels(labels, shares, frame.data.index)


def _refuse_covariates_as_features(adjusted: list[Hashable], terms: list[Term]) -> None:
    for term in terms:
        if adjusted and set(term.columns) <= set(adjusted):
            raise FormulaError(
                f"{term.name!r} is a feature, but adjust would explain it fully. Leave it out of one of them."
            )


def _assign_families(design: Design, declared: dict[Hashable, str], X: Floats, index: pd.Index) -> dict[int, str]:
    by_position: dict[int, str] = dict.fromkeys(np.flatnonzero(design.is_read).tolist(), READS)
    for position, (term, levels, _) in enumerate(design.features):
        if term.name in declared:
            by_position[position] = declared[term.name]
            _check_family(term.name, declared[term.name], X[:, position], index)
        elif levels is not None:
            by_position[position] = "categorical"
    return by_position


def _read_families(families: Mapping[Hashable, str] | None, terms: list[Term]) -> dict[Hashable, str]:
    if families is None:
        return {}
    if not isinstance(families, Mapping):
        raise OptionError("families must map column names to families, as in families={'n_stems': 'count'}.")
    names = {term.name for term in terms}
    for name, family in families.items():
        if name not in names:
            raise OptionError(f"families names {name!r}, which is not a feature.{did_you_mean(name, names)}")
        if family not in FAMILIES:
            raise OptionError(
                f"families gives {name!r} the family {family!r}.{did_you_mean(family, FAMILIES)} "
                f"The families are {', '.join(FAMILIES)}."
            )
    return dict(families)


def _check_family(name: Hashable, family: str, values: Floats, index: pd.Index) -> None:
    if family == "binary" and (n_distinct := pd.Series(values).nunique()) > 2:
        raise OptionError(f"families calls {name!r} binary, but it has {n_distinct} values. Try 'categorical'.")
    if family != "count":
        return
    is_wrong = (values < 0) | (np.floor(values) < values)
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise OptionError(
            f"families calls {name!r} a count, but it is {values[row]} in {name_row(index, row)}. "
            "Counts are 0, 1, 2 and so on."
        )

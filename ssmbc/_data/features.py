"""Learn each term's feature from the training table, and refuse the columns that are no features."""

from collections.abc import Hashable, Iterable, Mapping, Set
from itertools import compress

import numpy as np
import pandas as pd

from ssmbc._data.columns import Distinct, holds_numbers, read_numbers
from ssmbc._data.compute import Feature, learn_levels, learn_term
from ssmbc._data.design import Constant, Design, build_matrix, refuse_infinite
from ssmbc._data.factors import Term
from ssmbc._data.frame import Frame
from ssmbc._data.identifiers import explain_text_identifier, find_numeric_identifiers
from ssmbc._data.label_copies import find_label_copies, spells_labels
from ssmbc._data.labels import Labels
from ssmbc._data.matrix import keep_columns, scan_columns
from ssmbc._data.non_data import refuse_codes, refuse_summary_rows
from ssmbc._data.terms import Resolved
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FeatureError, FormulaError

_MAX_EXPLAINED = 5


def learn_design(
    resolved: Resolved,
    frame: Frame,
    labels: Labels,
    families: Mapping[Hashable, str],
    also_read: Iterable[Hashable],
    strict: bool,
) -> tuple[Design, Floats, Ints]:
    """Return the design, the training matrix, and the number of missing values in each of its columns.

    The numeric columns that expressions read, and those ``also_read``, are checked as the features are.
    """
    n_terms = len(resolved.terms)
    terms = resolved.terms + _list_sources(resolved.terms, also_read, frame)
    names = [term.name for term in terms]
    swept_in = resolved.swept_in - families.keys()
    features, X, non_features = _learn_features(terms, frame, labels, families, swept_in)

    low, high, n_missing = scan_columns(X)
    refuse_infinite(X[:, :n_terms], low[:n_terms], high[:n_terms], terms, frame.data.index)
    varies = (low < high) & np.isfinite(low) & np.isfinite(high)
    is_measured = varies & np.array([levels is None and not term.factors for term, levels, _ in features])
    refuse_summary_rows(frame, X, is_measured)
    refuse_codes(frame, names, X, low, high, is_measured)

    is_swept_in = varies & np.array([name in swept_in for name in names])
    for j, reason in find_numeric_identifiers(X, names, is_swept_in & is_measured, labels.codes).items():
        non_features[names[j]] = reason
    copies = find_label_copies(X, is_swept_in, labels.codes)
    for j in copies:
        if strict or np.isnan(X[labels.codes < 0, j]).all():
            non_features[names[j]] = "repeats the labels in other terms"
    if non_features:
        raise _non_features_error(resolved, non_features)

    varies[n_terms:] = False
    if not varies.any():
        raise FeatureError(f"No feature varies: {names[0]!r} and any others are constant or missing in every row.")
    constants = [
        Constant(j, features[j], value=float(low[j]), n_rows=len(X) - int(n_missing[j]))
        for j in np.flatnonzero(~varies[:n_terms]).tolist()
    ]
    design = Design(
        resolved.formula,
        resolved.label,
        tuple(compress(features, varies.tolist())),
        tuple(constants),
        frame.missing,
        label_matches=tuple(names[j] for j in copies),
        booleans=_find_booleans(frame, compress(names, varies & (low == 0) & (high == 1))),
    )
    return design, keep_columns(X, varies), n_missing[varies]


def _learn_features(
    terms: list[Term], frame: Frame, labels: Labels, families: Mapping[Hashable, str], swept_in: Set[Hashable]
) -> tuple[list[Feature], Floats, dict[Hashable, str]]:
    """Return each term's feature, their matrix, and why any text that ``.`` brought in is no feature."""
    features = [Feature(term) for term in terms]
    non_features: dict[Hashable, str] = {}

    def learn(position: int) -> Floats:
        term = terms[position]
        family = families.get(term.name)
        values, moments = learn_term(term, frame)
        if isinstance(values, pd.DataFrame):
            raise FormulaError(
                f"The term {term.name} gives several columns, which only covariates can. For a feature's powers, write "
                "x + I(x^2)."
            )
        features[position] = Feature(term, moments=tuple(moments))
        if holds_numbers(values) and family != "categorical":
            return read_numbers(values)

        column = Distinct(values)
        if term.name in swept_in and (reason := _explain_non_feature(column, labels)):
            non_features[term.name] = reason
            return np.full(len(values), np.nan)
        levels = learn_levels(column, family)
        features[position] = Feature(term, levels, tuple(moments))
        return read_numbers(values) if levels is None else column.encode(levels)

    categorical = {name for name, family in families.items() if family == "categorical"}
    return features, build_matrix(frame, terms, categorical, learn), non_features


def _find_booleans(frame: Frame, names: Iterable[Hashable]) -> tuple[Hashable, ...]:
    """Return those of the names that are columns with a boolean dtype."""
    wanted = set(names)
    dtypes = frame.data.dtypes.items() if wanted else ()
    return tuple(name for name, dtype in dtypes if dtype.kind == "b" and name in wanted)


def _list_sources(terms: list[Term], also_read: Iterable[Hashable], frame: Frame) -> list[Term]:
    """Return a term for each numeric column that is read, and is no term itself."""
    sources = dict.fromkeys([*(name for term in terms if term.factors for name in term.columns), *also_read])
    plain = {term.name for term in terms} if sources else set()
    return [Term(name, (name,)) for name in sources if name not in plain and holds_numbers(frame.column(name))]


def _explain_non_feature(column: Distinct, labels: Labels) -> str | None:
    """Return why a text column that ``.`` brought in is no feature, or None if it is one."""
    if column.holds_dates:
        return "holds dates or times"
    if not column.holds_categories:
        return None
    if spells_labels(column, labels):
        return "repeats the labels"
    return explain_text_identifier(len(column.values), int(np.count_nonzero(column.codes >= 0)))


def _non_features_error(resolved: Resolved, reasons: dict[Hashable, str]) -> FeatureError:
    explained = "; ".join(f"{name!r} {reason}" for name, reason in list(reasons.items())[:_MAX_EXPLAINED])
    return FeatureError(
        f"The . takes in columns that do not describe the rows, and could give away or hide the classes: {explained}. "
        f"Leave them out:\n    {resolved.without(reasons)}\nTo keep one as a feature, name it with + instead."
    )

"""Learn each term's feature from the training table, and refuse the columns that are no features."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from ssmbc._data.columns import holds_categories, holds_dates, holds_numbers
from ssmbc._data.design import Constant, Design, Feature, build_matrix, compute_term, encode, refuse_infinite
from ssmbc._data.expressions import Moments
from ssmbc._data.frame import Frame
from ssmbc._data.identifiers import explain_text_identifier, find_numeric_identifiers
from ssmbc._data.labels import Labels
from ssmbc._data.levels import factorize, merge_levels, recode
from ssmbc._data.matrix import keep_columns, scan_columns
from ssmbc._data.terms import Resolved, Term
from ssmbc._data.wording import quote_name
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FeatureError, FormulaError

MAX_LEVELS = 1000
_MIN_COPIED_LABELS = 20
_MAX_EXPLAINED = 5


def learn_design(
    formula: str, resolved: Resolved, frame: Frame, labels: Labels, families: Mapping[Hashable, str]
) -> tuple[Design, Floats, Ints]:
    """The design, the training matrix, and the number of missing values in each of its columns."""
    terms, index = resolved.terms, frame.data.index
    swept_in = resolved.swept_in - families.keys()
    features = [Feature(term) for term in terms]
    non_features: dict[Hashable, str] = {}

    def learn(position: int) -> np.ndarray:
        term = terms[position]
        moments: Moments = []
        values = compute_term(term, frame, moments)
        if term.factors:
            _refuse_dependence_on_other_rows(term, frame, moments, values)
        family, levels = families.get(term.name), None
        if family == "categorical" or not holds_numbers(values):
            if term.name in swept_in and (reason := _explain_non_feature(values, labels)):
                non_features[term.name] = reason
                return np.full(len(index), np.nan)
            levels = _learn_levels(values, family)
        features[position] = Feature(term, levels, tuple(moments))
        return encode(values, levels)

    X = build_matrix(frame, terms, {name for name, family in families.items() if family == "categorical"}, learn)
    low, high, n_missing = scan_columns(X)
    refuse_infinite(X, low, high, terms, index)
    varies, names = low < high, [term.name for term in terms]

    numeric = [j for j in np.flatnonzero(varies).tolist() if names[j] in swept_in and features[j].levels is None]
    non_features |= {names[j]: reason for j, reason in find_numeric_identifiers(X, names, numeric, labels.codes)}
    if non_features:
        raise _non_features_error(formula, non_features)
    if not varies.any():
        raise FeatureError(f"No feature varies: {names[0]!r} and any others are constant or missing in every row.")

    constants = tuple(Constant(j, features[j], float(low[j])) for j in np.flatnonzero(~varies).tolist())
    design = Design(
        formula, resolved.label, tuple(features[j] for j in np.flatnonzero(varies)), constants, frame.missing
    )
    return design, keep_columns(X, varies), n_missing[varies]


def _learn_levels(values: pd.Series, family: str | None) -> tuple[Hashable, ...] | None:
    """The categories of a column, or None if it is to be read as numbers."""
    name = values.name
    if family != "categorical":
        if holds_dates(values) and not isinstance(values.dtype, pd.CategoricalDtype):
            raise FeatureError(
                f"Column {name!r} holds dates or times. Turn them into numbers, such as days since a start, or leave "
                f"them out with - {quote_name(name)}."
            )
        if family not in (None, "binary") or not holds_categories(values):
            return None
    codes, found = factorize(values)
    if len(found) > MAX_LEVELS:
        raise FeatureError(
            f"{name!r} has {len(found)} categories, and the limit is {MAX_LEVELS}. Merge rare ones, or leave it out."
        )
    return tuple(level for level in merge_levels(codes, found)[1] if level != "?")


def _explain_non_feature(column: pd.Series, labels: Labels) -> str | None:
    """Why a text column that ``.`` brought in is no feature, or None if it is one."""
    codes, values = factorize(column)
    if holds_dates(column):
        return "holds dates or times"
    if not holds_categories(column):
        return None
    if reason := explain_text_identifier(len(values), int((codes >= 0).sum())):
        return reason
    is_labeled = labels.codes >= 0
    is_telling = is_labeled.sum() >= _MIN_COPIED_LABELS and len(labels.classes) > 1
    if is_telling and (recode(codes[is_labeled], values.tolist(), labels.classes) == labels.codes[is_labeled]).all():
        return "repeats the labels"
    return None


def _non_features_error(formula: str, reasons: dict[Hashable, str]) -> FeatureError:
    explained = "; ".join(f"{name!r} {reason}" for name, reason in list(reasons.items())[:_MAX_EXPLAINED])
    subtracted = "".join(f" - {quote_name(name)}" for name in reasons)
    return FeatureError(
        f"The . takes in columns that do not describe the rows, and could give away or blur the classes: {explained}. "
        f"Leave them out:\n    {formula.strip()}{subtracted}\nTo keep one as a feature, name it with + instead."
    )


def _refuse_dependence_on_other_rows(term: Term, frame: Frame, moments: Moments, values: pd.Series) -> None:
    """Raise for a term such as ``I(x - x.mean())``, which would mean something else on new rows."""
    rows = np.flatnonzero(values.notna())
    rows = rows[:: max(len(rows) // 3, 1)]
    alone = compute_term(term, Frame(frame.data.iloc[rows], frame.missing), moments)
    among_all = values.iloc[rows]
    if holds_numbers(values):
        is_same = np.allclose(encode(alone, None), encode(among_all, None), rtol=1e-9, atol=0)
    else:
        is_same = alone.tolist() == among_all.tolist()
    if not is_same:
        raise FormulaError(
            f"The term {term.name} depends on the other rows, so it could not be repeated on new data. Use center() "
            "or scale(), or add it to the data as a column."
        )

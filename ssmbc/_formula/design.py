"""The recipe that turns a table into a matrix: learned at fit, and replayed on new rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._formula.columns import holds_categories, read_codes, read_numbers
from ssmbc._formula.expressions import Moments, evaluate_factors
from ssmbc._formula.levels import read_levels
from ssmbc._formula.matrix import scan_columns, stack_columns
from ssmbc._formula.terms import Term, refuse_duplicate_names
from ssmbc._formula.wording import did_you_mean, name_row
from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError, FormulaError, InputError

# Sums of squares of anything larger overflow.
LARGEST_VALUE = 1e150


class Feature(NamedTuple):
    """One column of the matrix.

    ``levels`` are the categories that its codes 0, 1, ... stand for, or None for numbers (a boolean is 0 or 1).
    ``moments`` are the means and divisors that its ``center``, ``scale`` and ``standardize`` calls learned.
    """

    term: Term
    levels: tuple[Hashable, ...] | None = None
    moments: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Design:
    """A formula bound to a table's columns. It holds only names, text and numbers.

    Attributes
    ----------
    formula : str
    label : column name, or None for a formula with no left side
    features : tuple of Feature
        One for each column of the matrix.
    left_out : dict
        The features that carry no information, each with the reason: ``"constant"`` or ``"all missing"``.
    """

    formula: str
    label: Hashable | None
    features: tuple[Feature, ...]
    left_out: dict[Hashable, str]

    @property
    def names(self) -> pd.Index:
        """The features' names: a column's own, or an expression's text."""
        return pd.Index([feature.term.name for feature in self.features], name="feature", tupleize_cols=False)

    def transform(self, data: pd.DataFrame) -> Floats:
        """The matrix for new rows. Columns are found by name, and a category not seen at fit counts as missing."""
        check_frame(data)
        columns = select_columns(data, [name for feature in self.features for name in feature.term.columns])
        values = (
            encode(compute_term(feature.term, columns, list(feature.moments)), feature.levels)
            for feature in self.features
        )
        X = stack_columns(values, len(data), len(self.features))
        low, high, _ = scan_columns(X)
        refuse_infinite(X, low, high, [feature.term for feature in self.features], data.index)
        return X


def check_frame(data: object) -> None:
    """Raise unless ``data`` is a DataFrame with one level of column names."""
    if not isinstance(data, pd.DataFrame):
        remedy = "For one row, use data.loc[[row]]." if isinstance(data, pd.Series) else "Convert it first."
        raise InputError(f"The data must be a pandas DataFrame, not {type(data).__name__}. {remedy}")
    if isinstance(data.columns, pd.MultiIndex):
        raise InputError("The data has several levels of column names. Join them: data.columns.map('_'.join).")


def select_columns(data: pd.DataFrame, wanted: list[Hashable]) -> dict[str, pd.Series]:
    """Views of the ``wanted`` columns, by the text of their names: a column 3 saved to a file comes back as "3"."""
    names = {str(name): name for name in data.columns.tolist()}
    if len(names) < data.shape[1]:
        refuse_duplicate_names(data.columns, wanted)
    absent = [name for name in dict.fromkeys(wanted) if str(name) not in names]
    if absent:
        others = f", nor {len(absent) - 1} more" if len(absent) > 1 else ""
        hint = did_you_mean(absent[0], names.keys() - set(map(str, wanted)))
        raise FeatureError(f"The data has no column {absent[0]!r}{others}, which the fit uses.{hint}")
    texts = set(map(str, wanted))
    return {str(name): column for name, column in data.items() if str(name) in texts}


def compute_term(term: Term, columns: Mapping[str, pd.Series], moments: Moments) -> pd.Series:
    """A term's value in each row. An expression is missing wherever a column that it reads is."""
    if not term.factors:
        return columns[str(term.name)]
    index = columns[str(term.columns[0])].index
    inputs = {str(name): _expression_input(columns[str(name)]) for name in term.columns}
    values = evaluate_factors(term.name, term.factors, inputs, moments)
    is_observed = np.logical_and.reduce([column.notna().to_numpy() for column in inputs.values()])
    undefined = np.flatnonzero(is_observed & values.isna().to_numpy())
    if len(undefined):
        where = ", ".join(f"{name} is {column.iloc[undefined[0]]}" for name, column in inputs.items())
        raise FormulaError(
            f"The term {term.name} is undefined in {name_row(index, undefined[0])}, where {where}. "
            "Change the term, or make such values missing."
        )
    return values.where(is_observed).set_axis(index).rename(term.name)


def encode(values: pd.Series, levels: tuple[Hashable, ...] | None) -> np.ndarray:
    """A term's values as numbers, or as codes for ``levels``."""
    return read_numbers(values) if levels is None else read_codes(values, levels)


def refuse_infinite(X: Floats, low: Floats, high: Floats, terms: list[Term], index: pd.Index) -> None:
    """Raise for the first value that is infinite, or so large that its square is."""
    for position in np.flatnonzero((low < -LARGEST_VALUE) | (high > LARGEST_VALUE))[:1]:
        term, row = terms[position], int(np.argmax(np.abs(X[:, position]) > LARGEST_VALUE))
        if term.factors:
            culprit, remedy = (
                f"The term {term.name}",
                "Change the term (log1p takes zeros), or make such values missing.",
            )
        else:
            culprit, remedy = f"Column {term.name!r}", "Correct such values, or make them missing."
        raise FeatureError(
            f"{culprit} is {X[row, position]} in {name_row(index, row)}, and values must be finite and within "
            f"{LARGEST_VALUE:g} of zero. {remedy}"
        )


def _expression_input(column: pd.Series) -> pd.Series:
    """A column as an expression sees it: float64 or plain objects, with NaN for missing, on a default index."""
    if not holds_categories(column):
        return pd.Series(read_numbers(column), dtype=np.float64)
    codes, levels = read_levels(column)
    return pd.Series(np.array([*levels, np.nan], dtype=object)[codes], dtype=object)

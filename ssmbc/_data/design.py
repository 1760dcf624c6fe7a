"""The recipe that turns a table into a matrix: learned at fit, and replayed on new rows."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data.columns import holds_categories, read_codes, read_numbers
from ssmbc._data.expressions import Moments, evaluate_factors
from ssmbc._data.frame import Frame
from ssmbc._data.levels import read_levels
from ssmbc._data.matrix import scan_columns, stack_columns
from ssmbc._data.missing import MissingCodes
from ssmbc._data.terms import Term
from ssmbc._data.wording import name_row
from ssmbc._typing import Bools, Floats
from ssmbc.exceptions import FeatureError, FormulaError

# Sums of squares of anything larger overflow.
LARGEST_VALUE = 1e150


class Feature(NamedTuple):
    """One column of the matrix.

    ``levels`` are the categories that its codes 0, 1, ... stand for, or None for numbers (a boolean is 0 or 1).
    ``moments`` are the numbers that each of its calls learned: a mean and a divisor for ``scale``, knots for a spline.
    """

    term: Term
    levels: tuple[Hashable, ...] | None = None
    moments: tuple[tuple[float, ...], ...] = ()


class Constant(NamedTuple):
    """A feature that never varies: its position among the formula's terms, and its value (NaN if it has none)."""

    position: int
    feature: Feature
    value: float


class Covariates(NamedTuple):
    """The recipe for ``adjust=``. Its matrix has no intercept, and no column for a category's first level.

    ``factors`` are the columns and expressions that it reads, and each of ``terms`` is the product of the factors at
    some positions. ``names`` and ``term_of_column`` give each column of the matrix its name, and its position in
    ``terms``.
    """

    formula: str
    factors: tuple[Feature, ...]
    terms: tuple[tuple[int, ...], ...]
    names: tuple[str, ...]
    term_of_column: tuple[int, ...]

    @property
    def categorical_terms(self) -> dict[str, list[int]]:
        """The matrix's columns for each term that is made of categories alone, by the term's name."""
        return {
            ":".join(str(self.factors[at].term.name) for at in term): [
                column for column, owner in enumerate(self.term_of_column) if owner == position
            ]
            for position, term in enumerate(self.terms)
            if all(self.factors[at].levels is not None for at in term)
        }


@dataclass(frozen=True)
class Design:
    """A formula bound to a table's columns. It holds only names, text and numbers.

    Attributes
    ----------
    formula : str
    label : column name, or None for a formula with no left side
    features : tuple of Feature
        One for each column of the matrix.
    constants : tuple of Constant
        The features that carry no information, and have no column in the matrix.
    missing : dict
        The values that mean "not measured", by the text of a column's name. Those under None hold for all columns.
    covariates : Covariates or None
    label_matches : tuple of column names
        The features that ``.`` brought in and that give each class a value of its own in the labeled rows.
    """

    formula: str
    label: Hashable | None
    features: tuple[Feature, ...]
    constants: tuple[Constant, ...]
    missing: MissingCodes = field(default_factory=dict)
    covariates: Covariates | None = None
    label_matches: tuple[Hashable, ...] = ()

    @property
    def left_out(self) -> dict[Hashable, str]:
        """The names of the ``constants``, each with the reason: ``"constant"`` or ``"all missing"``."""
        return {
            feature.term.name: "all missing" if np.isnan(value) else "constant" for _, feature, value in self.constants
        }

    @property
    def names(self) -> pd.Index:
        """The features' names: a column's own, or an expression's text."""
        return pd.Index([feature.term.name for feature in self.features], name="feature", tupleize_cols=False)

    @property
    def is_categorical(self) -> Bools:
        """Which columns of the matrix hold codes for categories."""
        return np.array([feature.levels is not None for feature in self.features])

    def transform(self, data: pd.DataFrame) -> Floats:
        """The matrix for new rows. Columns are found by name, and a category not seen at fit counts as missing."""
        frame = Frame(data, self.missing)
        terms = [feature.term for feature in self.features]
        frame.require(name for term in terms for name in term.columns)

        def replay(position: int) -> np.ndarray:
            term, levels, moments = self.features[position]
            return encode(compute_term(term, frame, list(moments)), levels)

        categorical = {feature.term.name for feature in self.features if feature.levels is not None}
        X = build_matrix(frame, terms, categorical, replay)
        low, high, _ = scan_columns(X)
        refuse_infinite(X, low, high, terms, frame.data.index)
        return X


def build_matrix(
    frame: Frame, terms: list[Term], categorical: set[Hashable], read_other: Callable[[int], np.ndarray]
) -> Floats:
    """A column for each term. Plain numeric columns are copied, and ``read_other`` gives the rest by position."""
    is_plain = [not term.factors and term.name not in categorical and frame.is_plain(term.name) for term in terms]
    plain = frame.read_plain([term.name for term in compress(terms, is_plain)])
    columns = (next(plain) if is_plain[position] else read_other(position) for position in range(len(terms)))
    return stack_columns(columns, len(frame.data), len(terms))


def compute_term(term: Term, frame: Frame, moments: Moments) -> pd.Series:
    """A term's value in each row. An expression is missing wherever a column that it reads is."""
    if not term.factors:
        return frame.column(term.name)
    index = frame.data.index
    inputs = {str(name): _expression_input(frame.column(name)) for name in term.columns}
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

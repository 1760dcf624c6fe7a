"""A term's values in the rows of a table. Features and covariates share this."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data.columns import Distinct, holds_categories, holds_numbers, read_numbers
from ssmbc._data.expressions import Learned, evaluate_factors
from ssmbc._data.factors import Term
from ssmbc._data.frame import Frame
from ssmbc._data.levels import merge_levels, read_levels
from ssmbc._data.wording import name_row, quote_name
from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError, FormulaError

MAX_LEVELS = 1000


class Feature(NamedTuple):
    """A term, and what it learned from the fitted rows.

    ``levels`` are the categories that its codes 0, 1, ... stand for, or None for numbers (a boolean is 0 or 1).
    In a model that was saved without its rows, a category of one unit is None, which no value matches.
    ``moments`` are the numbers that each of its calls learned: a mean and a divisor for ``scale``, knots for a spline.
    """

    term: Term
    levels: tuple[Hashable, ...] | None = None
    moments: tuple[tuple[float, ...], ...] = ()

    def replay(self, frame: Frame) -> Floats:
        """The feature's numbers or codes in new rows."""
        return encode(compute_term(self.term, frame, list(self.moments)), self.levels)


def learn_term(term: Term, frame: Frame) -> tuple[pd.Series | pd.DataFrame, Learned]:
    """A term's values in the fitted rows, and what its calls learned from them."""
    moments: Learned = []
    values = compute_term(term, frame, moments)
    if term.factors and not term.is_product_of_columns:
        _refuse_dependence_on_other_rows(term, frame, moments, values)
    return values, moments


def compute_term(term: Term, frame: Frame, moments: Learned) -> pd.Series | pd.DataFrame:
    """A term's value in each row. An expression is missing wherever a column that it reads is."""
    if not term.factors:
        return frame.column(term.name)
    index = frame.data.index
    columns = {str(name): frame.column(name) for name in term.columns}
    if term.is_product_of_columns and all(map(holds_numbers, columns.values())):
        with np.errstate(all="ignore"):
            return pd.Series(np.prod([*map(read_numbers, columns.values())], axis=0), index, name=term.name)
    inputs = {name: _expression_input(column) for name, column in columns.items()}
    values = evaluate_factors(term.name, term.factors, inputs, moments)
    is_observed = np.logical_and.reduce([column.notna().to_numpy() for column in inputs.values()])
    is_undefined = values.isna().any(axis=1) if values.ndim == 2 else values.isna()
    is_undefined = is_observed & is_undefined.to_numpy()
    if is_undefined.any():
        row = int(is_undefined.argmax())
        where = ", ".join(f"{name} is {column.iloc[row]}" for name, column in inputs.items())
        raise FormulaError(
            f"The term {term.name} is undefined in {name_row(index, row)}, where {where}. "
            "Change the term, or make such values missing."
        )
    values = values.where(pd.Series(is_observed), axis=0).set_axis(index)
    return values if values.ndim == 2 else values.rename(term.name)


def learn_levels(column: Distinct, family: str | None = None) -> tuple[Hashable, ...] | None:
    """Return the categories of a column of text or of the family "categorical", or None if it spells numbers."""
    name = column.name
    if family != "categorical":
        if column.holds_dates and not column.is_categorical_dtype:
            raise FeatureError(
                f"Column {name!r} holds dates or times. Turn them into numbers, such as days since a start, or leave "
                f"them out with - {quote_name(name)}."
            )
        if family not in (None, "binary") or not column.holds_categories:
            return None
    if len(column.values) > MAX_LEVELS:
        raise FeatureError(
            f"{name!r} has {len(column.values)} categories, and the limit is {MAX_LEVELS}. Merge rare ones, or leave "
            "it out."
        )
    _, levels = merge_levels(column.codes, column.values)
    return tuple(level for level in levels if level != "?")


def encode(values: pd.Series | pd.DataFrame, levels: tuple[Hashable, ...] | None) -> np.ndarray:
    """A term's values as numbers, or as codes for ``levels``."""
    if isinstance(values, pd.DataFrame):
        return values.to_numpy(dtype=np.float64)
    return read_numbers(values) if levels is None else Distinct(values).encode(levels)


def _expression_input(column: pd.Series) -> pd.Series:
    """A column as an expression sees it: float64 or plain objects, with NaN for missing, on a default index."""
    if not holds_categories(column):
        return pd.Series(read_numbers(column), dtype=np.float64)
    codes, levels = read_levels(column)
    return pd.Series(np.array([*levels, np.nan], dtype=object)[codes], dtype=object)


def _refuse_dependence_on_other_rows(
    term: Term, frame: Frame, moments: Learned, values: pd.Series | pd.DataFrame
) -> None:
    """Raise for a term such as ``I(x - x.mean())``, which would mean something else on new rows."""
    rows = np.flatnonzero(values.notna().any(axis=1) if values.ndim == 2 else values.notna())
    rows = rows[:: max(len(rows) // 3, 1)]
    alone = compute_term(term, Frame(frame.data.iloc[rows], frame.missing), moments)
    among_all = values.iloc[rows]
    if values.ndim == 2 or holds_numbers(values):
        # A spline's values are about 1 in size, and those near zero are rounding errors.
        is_same = np.allclose(encode(alone, None), encode(among_all, None), rtol=1e-9, atol=1e-9 * (values.ndim == 2))
    else:
        is_same = alone.tolist() == among_all.tolist()
    if not is_same:
        raise FormulaError(
            f"The term {term.name} depends on the other rows, so it could not be repeated on new data. Use center() "
            "or scale(), or add it to the data as a column."
        )

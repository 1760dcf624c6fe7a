"""The recipe that turns a table into a matrix: learned at fit, and replayed on new rows."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data.cells import read_cells
from ssmbc._data.compute import Feature
from ssmbc._data.convert import as_pandas
from ssmbc._data.counts.reads import Reads, note_libraries
from ssmbc._data.counts.variables import Variables
from ssmbc._data.covariates import Covariates
from ssmbc._data.factors import Term
from ssmbc._data.frame import Frame
from ssmbc._data.matrix import scan_columns
from ssmbc._data.missing import MissingCodes
from ssmbc._data.wording import name_row
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import FeatureError

# Sums of squares of anything larger overflow.
LARGEST_VALUE = 1e150


class Constant(NamedTuple):
    """A feature that never varies: its position among the formula's terms, its value (NaN if it has none), and how
    many rows hold that."""

    position: int
    feature: Feature
    value: float
    n_rows: int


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
    booleans : tuple of column names
        The features that hold False and True, which are 0 and 1 in the matrix.
    reads : Reads or None
        The counts that the matrix has at a common depth.
    layer : str or None
        Where an AnnData holds the variables, if not in ``X``.
    n_unchosen : int
        How many columns of a very wide table the formula took in, and are no features.
    """

    formula: str
    label: Hashable | None
    features: tuple[Feature, ...]
    constants: tuple[Constant, ...]
    missing: MissingCodes = field(default_factory=dict)
    covariates: Covariates | None = None
    label_matches: tuple[Hashable, ...] = ()
    booleans: tuple[Hashable, ...] = ()
    reads: Reads | None = None
    layer: str | None = None
    n_unchosen: int = 0

    @property
    def left_out(self) -> dict[Hashable, str]:
        """The names of the ``constants``, each with the reason: ``"constant"`` or ``"all missing"``."""
        return {
            feature.term.name: "all missing" if np.isnan(value) else "constant"
            for _, feature, value, _ in self.constants
        }

    @property
    def names(self) -> pd.Index:
        """The features' names: a column's own, or an expression's text."""
        return pd.Index([feature.term.name for feature in self.features], name="feature", tupleize_cols=False)

    @property
    def is_categorical(self) -> Bools:
        """Which columns of the matrix hold codes for categories."""
        return np.array([feature.levels is not None for feature in self.features])

    @property
    def is_read(self) -> Bools:
        """Which columns of the matrix hold reads."""
        if self.reads is None:
            return np.zeros(len(self.features), dtype=bool)
        counted = set(self.reads.names)
        return np.array([feature.term.name in counted for feature in self.features])

    @property
    def depth(self) -> Hashable:
        """The value of ``depth=`` that says what was decided."""
        return self.reads is not None and (True if self.reads.total is None else self.reads.total)

    def read_levels(self, features: Ints, values: Floats) -> list[Hashable]:
        """Return what the user wrote for each of these values of the matrix, given the column that each is in."""
        booleans = set(self.booleans)

        def read(feature: Feature, value: float) -> Hashable:
            if feature.levels is not None:
                return feature.levels[int(value)]
            if feature.term.name in booleans:
                return bool(value)
            return int(value) if value.is_integer() else value

        return [read(self.features[j], value) for j, value in zip(features, values.tolist(), strict=True)]

    def name_levels(self, features: Ints, values: Floats) -> list[str]:
        """Return the same as text, such as ``island = Dream``."""
        levels = zip(features, self.read_levels(features, values), strict=True)
        return [f"{self.features[j].term.name} = {level}" for j, level in levels]

    def as_table(self, data: Any) -> tuple[pd.DataFrame, Variables | None]:
        """Return new rows as a DataFrame, and any counts. Of an AnnData the table has only what is needed."""
        if (cells := read_cells(data, self.layer)) is None:
            table = as_pandas(data)
        else:
            covariates = () if self.covariates is None else self.covariates.factors
            in_obs = {self.label, *(name for factor in covariates for name in factor.term.columns)}
            table = cells.to_frame({name for feature in self.features for name in feature.term.columns} - in_obs)
        if self.reads is None:
            return table, None
        variables = self.reads.gather(Frame(table if cells is None else cells.obs, self.missing), cells)
        assert variables.libraries is not None
        return note_libraries(table, variables.libraries), variables

    def transform(self, data: pd.DataFrame) -> Floats:
        """Return the matrix for new rows. Columns are found by name, and an unseen category counts as missing."""
        frame = Frame(data, self.missing)
        terms = [feature.term for feature in self.features]
        frame.require(name for term in terms for name in term.columns)

        categorical = {feature.term.name for feature in self.features if feature.levels is not None}
        X = build_matrix(frame, terms, categorical, lambda position: self.features[position].replay(frame))
        low, high, _ = scan_columns(X)
        refuse_infinite(X, low, high, terms, frame.data.index)
        if self.reads is not None:
            self.reads.equalize(frame, X, np.flatnonzero(self.is_read), self.names)
        return X

    def transform_covariates(self, data: pd.DataFrame) -> Floats | None:
        """The covariates' matrix for new rows, or None if the fit has none."""
        return None if self.covariates is None else self.covariates.transform(Frame(data, self.missing))


def build_matrix(
    frame: Frame, terms: list[Term], categorical: set[Hashable], read_other: Callable[[int], np.ndarray]
) -> Floats:
    """Return a column for each term. Plain numbers are copied, and ``read_other`` gives the rest by position."""
    X = np.empty((len(frame.data), len(terms)))
    columns = {at: name for at, (name, _, factors) in enumerate(terms) if not factors and name not in categorical}
    copied = frame.copy_plain(columns, X)
    for position in range(len(terms)):
        if position not in copied:
            X[:, position] = read_other(position)
    return X


def refuse_infinite(X: Floats, low: Floats, high: Floats, terms: list[Term], index: pd.Index) -> None:
    """Raise for the first value that is infinite, or so large that its square is."""
    is_too_large = (low < -LARGEST_VALUE) | (high > LARGEST_VALUE)
    if not is_too_large.any():
        return
    position = int(is_too_large.argmax())
    term = terms[position]
    row = int(np.argmax(np.abs(X[:, position]) > LARGEST_VALUE))
    culprit = f"The term {term.name}" if term.factors else f"Column {term.name!r}"
    remedy = "Correct such values, or make them missing."
    if term.factors:
        remedy = "Change the term (log1p takes zeros), or make such values missing."
    raise FeatureError(
        f"{culprit} is {X[row, position]} in {name_row(index, row)}, and values must be finite and within "
        f"{LARGEST_VALUE:g} of zero. {remedy}"
    )

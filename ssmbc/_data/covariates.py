"""Read ``adjust=``. The terms are ours, so that a file can hold them; patsy codes their categories and products."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import patsy

from ssmbc._data.columns import Distinct
from ssmbc._data.compute import Feature, encode, learn_levels, learn_term
from ssmbc._data.factors import Names, Term
from ssmbc._data.frame import Frame
from ssmbc._data.levels import level_key
from ssmbc._data.syntax import Span
from ssmbc._data.terms import Expander
from ssmbc._data.wording import name_row
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FeatureError, FormulaError, OptionError

MAX_COLUMNS = 1000
# The share of a column's variance that must be its own. Less is within the rounding error of the cross products.
_MIN_OWN_VARIANCE = 1e-10


class Covariates(NamedTuple):
    """The recipe for ``adjust=``. Its matrix has no intercept, and no column for a category's first level.

    ``factors`` are the columns and expressions that it reads, and each of ``terms`` is the product of the factors at
    some positions. ``names`` and ``term_of_column`` give each column of the matrix its name, and its position in
    ``terms``. A column that those before it explain is left out.
    """

    formula: str
    factors: tuple[Feature, ...]
    terms: tuple[tuple[int, ...], ...]
    names: tuple[str, ...]
    term_of_column: tuple[int, ...]

    def transform(self, frame: Frame) -> Floats:
        """The matrix for new rows. A term is NaN where a value is missing or infinite, or a category is unseen."""
        frame.require(name for factor in self.factors for name in factor.term.columns)
        if not len(frame.data):
            return np.empty((0, len(self.names)))
        matrix, names, _ = _build(self.factors, self.terms, [factor.replay(frame) for factor in self.factors])
        return matrix.take([names.index(name) for name in self.names], axis=1)


def read_adjust(adjust: object, names: Names, label: Hashable | None) -> list[tuple[Term, ...]]:
    """The factors of each term of ``adjust``."""
    if not isinstance(adjust, str):
        raise OptionError(f"adjust is the right side of a formula, as in adjust='age + C(lab)', not {adjust!r}.")
    *left, right = Span(adjust, 0, len(adjust)).split("~")
    if len(left) > 1 or any(side.text for side in left):
        raise left[0].error("adjust is the right side of a formula alone, as in adjust='age + C(lab)'.")
    expander = Expander(names, None)
    products = list(expander.expand(right).values())
    if expander.dots:
        raise expander.dots[0].error("Name each covariate in adjust: . would take in the features too.")
    if any(label in term.columns for product in products for term in product):
        raise right.error(f"The label column {label!r} cannot be a covariate.")
    return products


def learn_covariates(
    adjust: str, products: list[tuple[Term, ...]], frame: Frame
) -> tuple[Covariates, Floats] | tuple[None, None]:
    """The recipe and the matrix, or None for both if no covariate varies."""
    distinct = {term.factors or term.name: term for product in products for term in product}
    if not distinct:
        return None, None
    frame.require(name for term in distinct.values() for name in term.columns)
    positions = {key: position for position, key in enumerate(distinct)}
    terms = tuple(tuple(positions[term.factors or term.name] for term in product) for product in products)
    factors, values = zip(*(_learn_factor(term, frame) for term in distinct.values()), strict=True)

    widths = [len(factor.levels or np.atleast_1d(held[0])) for factor, held in zip(factors, values, strict=True)]
    if (n_columns := sum(math.prod(widths[at] for at in term) for term in terms)) > MAX_COLUMNS:
        raise FormulaError(
            f"adjust={adjust!r} expands to {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Merge rare "
            "categories, or leave out a term."
        )
    matrix, names, owners = _build(factors, terms, values)
    kept = _find_independent_columns(matrix)
    if not kept:
        return None, None
    if len(kept) >= len(matrix) - 1:
        raise FeatureError(
            f"adjust={adjust!r} gives each of the {len(matrix)} rows an effect of its own, which leaves nothing to "
            "classify. Leave out any identifier, or merge categories."
        )
    covariates = Covariates(adjust, factors, terms, tuple(names[at] for at in kept), tuple(owners[at] for at in kept))
    return covariates, matrix.take(kept, axis=1)


def refuse_confounded(covariates: Covariates, matrix: Floats, codes: Ints) -> None:
    """Raise if a term tells the class of every labeled row, which leaves no way to part its effect from theirs."""
    matrix, codes = matrix[codes >= 0], codes[codes >= 0]
    for position, term in enumerate(covariates.terms if len(np.unique(codes)) > 1 else ()):
        values = matrix[:, np.equal(covariates.term_of_column, position)]
        n_values, n_cells = (len(np.unique(rows, axis=0)) for rows in (values, np.column_stack([values, codes])))
        is_categorical = all(covariates.factors[at].levels is not None for at in term)
        # Values that are nearly all distinct tell the class of their rows by accident.
        if n_cells == n_values <= (len(codes) / 2 if is_categorical else min(len(np.unique(codes)), len(codes) / 2)):
            name = ":".join(str(covariates.factors[at].term.name) for at in term)
            raise FeatureError(
                f"The covariate {name} is confounded with the classes: the labeled rows with each of its values are "
                "all of one class, so its effect cannot be told from theirs. Label two classes that share a value, "
                "leave it out of adjust, or pass it as groups= if it names an animal or a recording."
            )


def _learn_factor(term: Term, frame: Frame) -> tuple[Feature, Floats]:
    values, moments = learn_term(term, frame)
    levels = None
    if values.ndim == 1 and values.dtype.kind not in "fiu":
        levels = learn_levels(Distinct(values), "categorical" if values.dtype.kind == "b" else None)
    encoded = encode(values, levels)
    is_unusable = _is_unusable(encoded)
    if is_unusable.any():
        row = int(is_unusable.argmax())
        raise FeatureError(
            f"The covariate {term.name} is missing or infinite in {name_row(values.index, row)}. Unlike a feature, it "
            "needs a value in every row: fill it in, or give such rows a category of their own."
        )
    return Feature(term, levels, tuple(moments)), encoded


def _is_unusable(values: Floats) -> np.ndarray:
    return np.logical_or.reduce(~np.isfinite(values).reshape(len(values), -1), axis=1)


def _build(
    factors: Sequence[Feature], terms: Sequence[tuple[int, ...]], values: Sequence[Floats]
) -> tuple[Floats, list[str], list[int]]:
    """Every column but the intercept, with its name and the position of its term."""
    lookups = [patsy.LookupFactor(str(factor.term.name)) for factor in factors]
    table = {}
    for lookup, factor, held in zip(lookups, factors, values, strict=True):
        filled = np.nan_to_num(held, posinf=0, neginf=0)
        if factor.levels is not None:
            filled = pd.Categorical.from_codes(filled.astype(np.int64), [*map(level_key, factor.levels)])
        table[lookup.name()] = filled
    products = [patsy.Term([lookups[at] for at in term]) for term in terms]
    coded = patsy.dmatrix(patsy.ModelDesc([], [patsy.INTERCEPT, *products]), table, NA_action="raise")
    matrix, owners = np.asarray(coded), np.zeros(coded.shape[1], dtype=np.int64)
    for position, (term, product) in enumerate(zip(terms, products, strict=True)):
        columns = coded.design_info.term_slices[product]
        owners[columns] = position
        matrix[np.logical_or.reduce([_is_unusable(values[at]) for at in term]), columns] = np.nan
    return matrix[:, 1:], coded.design_info.column_names[1:], owners[1:].tolist()


def _find_independent_columns(matrix: Floats) -> list[int]:
    """The columns that a constant and those before them do not explain, by a Cholesky sweep."""
    centered = matrix - matrix[0]
    centered -= centered.mean(axis=0)
    products = centered.T @ centered
    root, kept = np.zeros_like(products), []
    for column in range(len(products)):
        rest = products[column] - root[:column, column] @ root[:column]
        if rest[column] > _MIN_OWN_VARIANCE * products[column, column]:
            root[column] = rest / math.sqrt(rest[column])
            kept.append(column)
    return kept

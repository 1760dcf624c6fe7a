"""From a matrix back to a table with the user's columns."""

import ast
from collections import Counter
from collections.abc import Callable, Hashable
from typing import TypeAlias

import numpy as np
import pandas as pd

from ssmbc._data.compute import Feature
from ssmbc._data.counts.depth import Libraries
from ssmbc._data.counts.thinning import expect_counts
from ssmbc._data.design import Design
from ssmbc._data.expressions import RESCALING_NAMES, Learned
from ssmbc._data.levels import recode
from ssmbc._typing import Floats

Values: TypeAlias = Floats | pd.Categorical

_INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "I": np.asarray,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10**values,
    "log1p": np.expm1,
    "sqrt": np.square,
}


def restore_table(design: Design, X: Floats, libraries: Libraries | None = None) -> pd.DataFrame:
    """The table that ``design`` would turn into ``X``, with the columns that it left out.

    A term such as ``log(x)`` gives the column ``x``. One that cannot be undone, or that shares a column with another
    term, stands under its own text. Reads are the expected counts of these ``libraries``, or whole ones at the usual
    depth, and are normalized as those were.
    """
    if design.reads is not None:
        depth, counted = design.reads.depth_of(design.names[design.is_read]), design.is_read
        X = X.copy()
        totals, normalization = libraries or (np.zeros(len(X)), depth.normalization)
        counts = expect_counts(X[:, counted], depth.ratios(totals)[:, None])
        counts = counts.round() if libraries is None else counts
        X[:, counted] = depth.restore(counts, normalization)
    encoded = list(zip(design.features, X.T, strict=True))
    for position, feature, value, _ in design.constants:
        encoded.insert(position, (feature, np.full(len(X), value)))
    n_readers = Counter(name for feature, _ in encoded for name in feature.term.columns)
    columns: dict[Hashable, Values] = {}
    for feature, codes in encoded:
        term, values = feature.term, _decode(feature, codes)
        is_alone = len(term.factors) == len(term.columns) == n_readers[term.columns[0]] == 1
        source = _undo(ast.parse(term.factors[0], mode="eval").body, values, [*feature.moments]) if is_alone else None
        columns |= {term.name: values} if source is None else {term.columns[0]: source}
    return pd.DataFrame(dict(enumerate(columns.values()))).set_axis(pd.Index(columns, tupleize_cols=False), axis=1)


def _decode(feature: Feature, codes: Floats) -> Values:
    if feature.levels is None:
        return codes
    named = [level for level in feature.levels if level is not None]
    positions = recode(np.nan_to_num(codes, nan=-1).astype(np.int64), feature.levels, named)
    return pd.Categorical.from_codes(positions, pd.Index(named, tupleize_cols=False))


def _undo(node: ast.expr, values: Values, moments: Learned) -> Values | None:
    """The column for which the expression has these values; None unless it is a chain of invertible steps."""
    match node:
        case ast.Call(ast.Name("Q")):
            return values
        case ast.Call(ast.Name("C" | "factor"), [ast.Call(ast.Name("Q"))], []):
            return values
        case _ if isinstance(values, pd.Categorical):
            return None
        case ast.Call(ast.Name(name), [inner], []) if name in RESCALING_NAMES:
            mean, divisor = moments[-1]
            return _undo(inner, np.asarray(values) * divisor + mean, moments[:-1])
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), [inner], []) if name in _INVERSES:
            return _undo(inner, _INVERSES[name](np.asarray(values)), moments)
        case ast.Call(ast.Name("log"), [inner, ast.Constant(int(base) | float(base))], []):
            return _undo(inner, float(base) ** np.asarray(values), moments)
        case ast.BinOp(inner, ast.Add(), ast.Constant(int(shift) | float(shift))):
            return _undo(inner, np.asarray(values) - shift, moments)
    return None

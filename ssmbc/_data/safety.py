"""Which terms may be kept in a file: those made only of column names, arithmetic and the documented functions."""

import ast

import numpy as np

from ssmbc._data.design import Design
from ssmbc._data.expressions import FUNCTION_NAMES
from ssmbc.exceptions import FormulaError

_FUNCTIONS = {"Q", *FUNCTION_NAMES} - {"np"}
_NUMPY_FUNCTIONS = {"clip", "round", "where"} | {
    name for name, value in vars(np).items() if isinstance(value, np.ufunc)
}


def require_safe_terms(design: Design) -> None:
    """Raise unless computing the design's terms can do nothing but arithmetic on columns."""
    for feature in design.features:
        for factor in feature.term.factors:
            if (culprit := _find_other_code(ast.parse(factor, mode="eval").body)) is not None:
                raise FormulaError(
                    f"The term {feature.term.name} holds {ast.unparse(culprit)}, but a saved formula may hold only "
                    "column names, arithmetic, comparisons and the documented functions. Add the term to the data as a "
                    "column, and fit again."
                )


def _find_other_code(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Constant(int() | float() | str()):
            operands = []
        case ast.UnaryOp(_, operand):
            operands = [operand]
        case ast.BinOp(left, _, right):
            operands = [left, right]
        case ast.Compare(left, _, others):
            operands = [left, *others]
        case ast.Call(ast.Name(name), operands, []) if name in _FUNCTIONS:
            pass
        case ast.Call(ast.Attribute(ast.Name("np"), name), operands, []) if name in _NUMPY_FUNCTIONS:
            pass
        case _:
            return node
    return next(filter(None, map(_find_other_code, operands)), None)

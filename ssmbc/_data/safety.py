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
    for feature in (*design.features, *(design.covariates.factors if design.covariates else ())):
        for factor in feature.term.factors:
            if (culprit := _find_other_code(ast.parse(factor, mode="eval").body)) is not None:
                raise FormulaError(
                    f"The term {feature.term.name} holds {ast.get_source_segment(factor, culprit)}, but a saved "
                    "formula may hold only column names, arithmetic, comparisons and the documented functions. Add the "
                    "term to the data as a column, and fit again."
                )


def _find_other_code(root: ast.expr) -> ast.expr | None:
    nodes = [root]
    for node in nodes:
        match node:
            case ast.Constant(int() | float() | str()):
                pass
            case ast.UnaryOp(_, operand):
                nodes.append(operand)
            case ast.BinOp(left, _, right):
                nodes += [left, right]
            case ast.Compare(left, _, others):
                nodes += [left, *others]
            case ast.BoolOp(_, operands) | ast.List(operands) | ast.Tuple(operands):
                nodes += operands
            case ast.Call(ast.Name(name), operands, keywords) if name in _FUNCTIONS:
                nodes += [*operands, *(keyword.value for keyword in keywords)]
            case ast.Call(ast.Attribute(ast.Name("np"), name), operands, []) if name in _NUMPY_FUNCTIONS:
                nodes += operands
            case _:
                return node
    return None

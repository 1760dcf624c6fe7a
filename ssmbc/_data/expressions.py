"""Evaluate a term such as ``log(x)``. It sees the table's columns and a few functions, not the caller's variables."""

import ast
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache, partial, reduce
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data import bases
from ssmbc._data.columns import holds_numbers
from ssmbc._data.levels import level_key, read_levels
from ssmbc._typing import Floats
from ssmbc.exceptions import FormulaError

Learned = list[tuple[float, ...]]


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _categories(x: Any, reference: Hashable = None) -> pd.Categorical:
    """``C(x)``, or ``C(x, Treatment(reference))`` with that level first."""
    codes, levels = read_levels(pd.Series(x))
    values = pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
    return values.reorder_categories(sorted(levels, key=lambda level: level_key(level) != level_key(reference)))


def _of_one_value(function: np.ufunc) -> Callable[[Any], Any]:
    """NumPy would take a second argument as the place for its answer."""
    return lambda x: function(x)


def _as_number(x: Any) -> Any:
    """An operand of arithmetic. Comparisons count as 0 and 1, as in R: NumPy's ``True + True`` is ``True``."""
    return x * 1.0 if np.asarray(x).dtype.kind in "biu" else x


_STATELESS: dict[str, Any] = {
    "np": np,
    "I": lambda x: x,
    "C": _categories,
    "factor": _categories,
    "Treatment": lambda reference: reference,
    "log": _log,
    **{name: _of_one_value(getattr(np, name)) for name in ("abs", "exp", "log10", "log1p", "log2", "sqrt")},
}
_OPERATORS = {
    "Number": _as_number,
    "And": lambda *values: reduce(np.logical_and, values),
    "Or": lambda *values: reduce(np.logical_or, values),
    "Not": np.logical_not,
}
# What each divides by, given the centered values. scale is R's, and standardize is patsy's.
_SPREADS: dict[str, Callable[[pd.Series], float]] = {
    "center": lambda values: 1.0,
    "scale": lambda values: values.std(ddof=1),
    "standardize": lambda values: values.std(ddof=0),
}
_BASES: dict[str, Callable[..., Floats]] = {
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
    "cr": partial(bases.cubic, False),
    "cc": partial(bases.cubic, True),
}
RESCALING_NAMES = tuple(_SPREADS)
FUNCTION_NAMES = (*_STATELESS, *_SPREADS, *_BASES)


def evaluate_factors(
    name: object, factors: tuple[str, ...], columns: Mapping[str, pd.Series], moments: Learned
) -> pd.Series | pd.DataFrame:
    """The product of ``factors`` on the index of ``columns``: a Series, or a DataFrame for a polynomial or a spline.

    ``moments`` holds what each call of such a function as ``scale`` or ``bs`` learned, in the order of the calls. An
    empty list is filled from these rows; a filled one is replayed.
    """
    n_calls = 0

    def remember(learn: Callable[[], Sequence[float]]) -> tuple[float, ...]:
        nonlocal n_calls
        if n_calls == len(moments):
            moments.append(tuple(map(float, learn())))
        n_calls += 1
        return moments[n_calls - 1]

    namespace = _STATELESS | _OPERATORS | {"Q": lambda column: columns[column].copy()}
    namespace |= {function: partial(_rescale, remember, spread) for function, spread in _SPREADS.items()}
    namespace |= {function: partial(_expand, remember, basis) for function, basis in _BASES.items()}
    index = next(iter(columns.values())).index
    try:
        with np.errstate(all="ignore"):
            values = [eval(_compile(factor), namespace) for factor in factors]
    except Exception as error:
        raise FormulaError(f"The term {name} cannot be computed: {type(error).__name__}: {error}") from error
    if tables := [value for value in values if isinstance(value, pd.DataFrame)]:
        return tables[0]
    if any(np.shape(value) != index.shape for value in values):
        raise FormulaError(f"The term {name} must give one value for each row.")
    series = [pd.Series(value).set_axis(index) for value in values]
    if len(series) > 1 and not all(map(holds_numbers, series)):
        raise FormulaError(f"The term {name} multiplies categories. Give each as a term of its own.")
    return reduce(operator.mul, series)


def _rescale(remember: bases.Remember, spread: Callable[[pd.Series], float], x: Any) -> pd.Series:
    values = pd.Series(x)

    def learn() -> tuple[float, float]:
        finite = values[np.isfinite(values)]
        divisor = spread(finite)
        return finite.mean(), divisor if divisor > 0 else 1.0

    mean, divisor = remember(learn)
    return (values - mean) / divisor


def _expand(remember: bases.Remember, basis: Callable[..., Floats], x: Any, *args: Any, **options: Any) -> pd.DataFrame:
    values = np.asarray(x, dtype=np.float64)
    rows = np.flatnonzero(np.isfinite(values))
    columns = basis(remember, values[rows] if len(rows) else np.zeros(1), *args, **options)
    return pd.DataFrame(columns[: len(rows)], rows).reindex(range(len(values)))


@lru_cache(maxsize=256)
def _compile(factor: str) -> CodeType:
    """The factor's code, with its logic and arithmetic done row by row through the ``_OPERATORS``."""
    tree = ast.parse(factor, mode="eval")
    for node in reversed(list(ast.walk(tree))):
        for field, child in ast.iter_fields(node):
            is_list = isinstance(child, list)
            rewritten = [_rewrite(item, _is_arithmetic(node)) for item in (child if is_list else [child])]
            setattr(node, field, rewritten if is_list else rewritten[0])
    return compile(tree, "<formula>", "eval")


def _rewrite(node: Any, is_operand: bool) -> Any:
    match node:
        case ast.BoolOp(sign, operands):
            node = _call(type(sign).__name__, operands)
        case ast.UnaryOp(ast.Not(), operand):
            node = _call("Not", [operand])
    return _call("Number", [node]) if is_operand and isinstance(node, ast.expr) and not _is_arithmetic(node) else node


def _is_arithmetic(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(_, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow(), _):
            return True
        case ast.UnaryOp(ast.USub(), operand):
            return not isinstance(operand, ast.Constant)
    return False


def _call(function: str, operands: list[ast.expr]) -> ast.Call:
    name = ast.copy_location(ast.Name(function, ast.Load()), operands[0])
    return ast.copy_location(ast.Call(name, operands, []), name)

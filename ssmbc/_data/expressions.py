"""Evaluate a term such as ``log(x)``. It sees the table's columns and a few functions, not the caller's variables."""

import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ssmbc._data.columns import holds_numbers
from ssmbc.exceptions import FormulaError

Moments = list[tuple[float, ...]]

_STATELESS: dict[str, Any] = {
    "np": np,
    "I": patsy.builtins.I,
    "C": pd.Categorical,
    "factor": pd.Categorical,
    **{name: getattr(np, name) for name in ("abs", "exp", "log", "log10", "log1p", "log2", "sqrt")},
}
# What each divides by, given the centered values. scale is R's, and standardize is patsy's.
_SPREADS: dict[str, Callable[[pd.Series], float]] = {
    "center": lambda values: 1.0,
    "scale": lambda values: values.std(ddof=1),
    "standardize": lambda values: values.std(ddof=0),
}
RESCALING_NAMES = tuple(_SPREADS)
FUNCTION_NAMES = (*_STATELESS, *_SPREADS)


def evaluate_factors(
    name: object, factors: tuple[str, ...], columns: Mapping[str, pd.Series], moments: Moments
) -> pd.Series:
    """The product of ``factors``, one value per row, on the index of ``columns``.

    ``moments`` holds the mean and the divisor of each call of ``center``, ``scale`` or ``standardize``, in the order
    of the calls. An empty list is filled from these rows; a filled one is replayed.
    """
    n_calls = 0

    def rescale(spread: Callable[[pd.Series], float], values: Any) -> pd.Series:
        nonlocal n_calls
        values = pd.Series(values)
        if n_calls == len(moments):
            finite = values[np.isfinite(values)]
            divisor = float(spread(finite))
            moments.append((float(finite.mean()), divisor if divisor > 0 else 1.0))
        mean, divisor = moments[n_calls]
        n_calls += 1
        return (values - mean) / divisor

    stateful = {function: partial(rescale, spread) for function, spread in _SPREADS.items()}
    environment = patsy.EvalEnvironment([{"Q": lambda column: columns[column].copy()}, _STATELESS, stateful])
    index = next(iter(columns.values())).index
    try:
        with np.errstate(all="ignore"):
            values = [environment.eval(factor) for factor in factors]
    except Exception as error:
        raise FormulaError(f"The term {name} cannot be computed: {type(error).__name__}: {error}") from error
    if any(np.shape(value) != index.shape for value in values):
        raise FormulaError(f"The term {name} must give one value for each row.")
    series = [pd.Series(value).set_axis(index) for value in values]
    if len(series) > 1 and not all(map(holds_numbers, series)):
        raise FormulaError(f"The term {name} multiplies categories. Give each as a term of its own.")
    return reduce(operator.mul, series)

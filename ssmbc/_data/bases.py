"""Polynomials and splines: a column becomes several. Each learns a few numbers at fit, and reuses them on new rows.

``remember(learn)`` returns what ``learn()`` gave on the fitted rows. The values passed in are finite.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import patsy
from scipy.interpolate import BSpline

from ssmbc._typing import Floats

# More could not be told apart in double precision, or from the classes.
MAX_COLUMNS = 50

Remember: TypeAlias = Callable[[Callable[[], Sequence[float]]], tuple[float, ...]]


def poly(remember: Remember, x: Floats, degree: int = 1, raw: bool = False) -> Floats:
    """R's orthonormal polynomials, by the three-term recurrence (Kennedy and Gentle 1980, Statistical Computing)."""
    _check_size("degree", degree, 1)
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)

    def learn() -> list[float]:
        if len(np.unique(x)) <= degree:
            raise ValueError("the degree must be less than the number of distinct values")
        steps = [x.mean(), len(x) ** 0.5]
        for _ in range(degree):
            *_, before, last = _recur(x, steps).T
            shift = (x - steps[0]) @ last**2
            steps += [shift, float(np.linalg.norm((x - steps[0] - shift) * last - steps[-1] * before))]
        return steps

    return _recur(x, remember(learn))[:, 2:]


def bs(
    remember: Remember,
    x: Floats,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Floats:
    """B-splines. As in R, and unlike in patsy, they go on past the fitted range."""
    _check_size("degree", degree, 0)
    least = degree + include_intercept
    n_inner = _count_inner_knots(least if df is None else df, least)
    placed = remember(lambda: _place_knots(x, n_inner, knots, lower_bound, upper_bound))
    basis = BSpline(np.pad(placed, degree, "edge"), np.eye(len(placed) + degree - 1), degree)(x)
    return basis if include_intercept else basis[:, 1:]


def ns(remember: Remember, x: Floats, df: int = 1, knots: Sequence[float] | None = None) -> Floats:
    """Natural cubic splines: the curves of R's ``ns``, with the knots where R puts them."""
    placed = remember(lambda: _place_knots(x, _count_inner_knots(df, 1), knots, None, None))
    return patsy.cr(x, knots=placed[1:-1], lower_bound=placed[0], upper_bound=placed[-1])[:, 1:]


def cubic(
    is_cyclic: bool,
    remember: Remember,
    x: Floats,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str | None = None,
) -> Floats:
    """The curves of patsy's ``cr``, or of ``cc`` if they are cyclic."""
    if (df is None and knots is None) or constraints not in (None, "center"):
        raise ValueError("give df or knots, and no constraints but 'center'")
    n_inner = 0 if df is None else _count_inner_knots(df, 2 - is_cyclic - (constraints is not None))
    placed = remember(lambda: _place_knots(np.unique(x), n_inner, knots, lower_bound, upper_bound))
    spline = patsy.cc if is_cyclic else patsy.cr
    return spline(x, knots=placed[1:-1], lower_bound=placed[0], upper_bound=placed[-1])[:, 1:]


def _recur(x: Floats, steps: Sequence[float]) -> Floats:
    """Zero, the constant, and a polynomial for each shift and norm that follow the first two ``steps``."""
    columns = [np.zeros(len(x)), np.full(len(x), 1 / steps[1])]
    for last_norm, shift, norm in zip(steps[1::2], steps[2::2], steps[3::2], strict=False):
        columns.append(((x - steps[0] - shift) * columns[-1] - last_norm * columns[-2]) / norm)
    return np.column_stack(columns)


def _place_knots(
    x: Floats, n_inner: int, inner: Sequence[float] | None, low: float | None, high: float | None
) -> list[float]:
    """Both ends, and between them the knots that were given, or else ``n_inner`` at the quantiles."""
    low, high = x.min() if low is None else low, x.max() if high is None else high
    if inner is None:
        inner = np.quantile(x[(low <= x) & (x <= high)], np.linspace(0, 1, n_inner + 2)[1:-1]).tolist()
    return [low, *sorted({knot for knot in inner if low < knot < high}), high]


def _count_inner_knots(df: int, least: int) -> int:
    _check_size("df", df, least)
    return df - least


def _check_size(name: str, value: int, least: int) -> None:
    if not isinstance(value, int) or not least <= value <= MAX_COLUMNS:
        raise ValueError(f"{name} must be a whole number from {least} to {MAX_COLUMNS}")

"""Where each feature's fitted values lie, and the refusal of new ones that are in other units."""

from typing import NamedTuple

import numpy as np

from ssmbc._data.design import Design
from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError

FEWEST_VALUES = 20
MOST_VALUES = 2000  # of a new column are enough to tell
OUTSIDE = 0.9  # of its values must lie outside the fitted range
FACTOR = 9.0  # ten, less what a sample's center can be off by
AGREEMENT = 4.0  # a single class may be so much tighter than the whole table


class Ranges(NamedTuple):
    """For each feature, over its values but 0, which is the same in any unit. NaN where there are none."""

    low: Floats
    high: Floats
    size: Floats  # the median distance from 0
    spread: Floats


def measure_ranges(X: Floats) -> Ranges:
    """Each figure is a blend of several values, so that none gives a row away."""
    values = np.where(X == 0, np.nan, X)
    low, lower, upper, high = quantiles(values, [0.005, 0.1, 0.9, 0.995])
    return Ranges(low, high, quantiles(np.abs(values), [0.5])[0], upper - lower)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def refuse_other_units(X: Floats, fitted: Ranges, design: Design) -> None:
    """Raise for a column that lies outside its range, with its center and spread both off by about one large factor."""
    X = X[:: len(X) // MOST_VALUES + 1]
    is_value = (X != 0) & ~np.isnan(X)
    n_values, n_outside = is_value.sum(axis=0), (is_value & ((fitted.low > X) | (fitted.high < X))).sum(axis=0)
    for at in np.flatnonzero((n_values >= FEWEST_VALUES) & (n_outside >= OUTSIDE * n_values) & ~design.is_categorical):
        new = measure_ranges(X[:, [at]])
        factor, stretch = new.size[0] / fitted.size[at], new.spread[0] / fitted.spread[at]
        if max(factor, 1 / factor) >= FACTOR and 1 / AGREEMENT <= stretch / factor <= AGREEMENT:
            raise FeatureError(
                f"{design.names[at]!r} seems to be in other units: its values are about {factor:.3g} times those of "
                f"the fit, which lay from {fitted.low[at]:.3g} to {fitted.high[at]:.3g}. Convert it, or pass "
                "reject=False to take it as it is."
            )


def quantiles(values: Floats, shares: list[float]) -> Floats:
    """Of each column without its NaN, as the mean of three values around each rank."""
    ordered, last = np.sort(values, axis=0), np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    middle = np.clip(np.outer(shares, last).round().astype(np.int64), 1, last - 1)
    return np.mean(
        [np.take_along_axis(ordered, np.clip(middle + step, 0, last), axis=0) for step in (-1, 0, 1)], axis=0
    )

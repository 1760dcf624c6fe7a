"""Where each feature's fitted values lie, and the refusal of new ones that are in other units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ssmbc._data.counts.detection import FEWEST_COLUMNS
from ssmbc._data.counts.normalization import LARGEST_LOG
from ssmbc._data.design import Design
from ssmbc._data.units import SEVERAL, deal_folds
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import FeatureError

FEWEST_VALUES = 20
MOST_VALUES = 2000  # of a new column are enough to tell
OUTSIDE = 0.9  # of its values must lie outside the fitted range
FACTOR = 9.0  # ten, less what a sample's center can be off by
AGREEMENT = 4.0  # a single class may be so much tighter than the whole table
STRAYS = 0.2  # of the converted rows may still fit no class: more refuses a new class, and less passes a mistake
LONGER_TAIL = 2.0  # a column's top over its usual size is so many times greater for counts than for their logarithms


class Ranges(NamedTuple):
    """For each feature, over its values but 0, which is the same in any unit. NaN where too few units have any."""

    low: Floats  # 99% of the values lie between low and high
    high: Floats
    size: Floats  # the median distance from 0
    spread: Floats  # the interdecile range
    whole: Floats | None  # the share that are whole numbers; None in a file of format 2


def measure_ranges(X: Floats, units: Ints) -> Ranges:
    """Return means over parts of the table that share no unit, so that no figure gives an individual away."""
    part = deal_folds(units, np.zeros_like(units), SEVERAL, np.random.default_rng(0))
    figures = np.ma.masked_invalid([_measure(X[part == number]) for number in np.unique(part)])
    return Ranges(*np.where(figures.count(axis=0) > 1, figures.mean(axis=0).filled(np.nan), np.nan))


def _measure(X: Floats) -> Ranges:
    values = np.where(X == 0, np.nan, X)
    low, first_decile, last_decile, high = quantiles(values, [0.005, 0.1, 0.9, 0.995])
    with np.errstate(invalid="ignore"):
        whole = (np.floor(values) == values).sum(axis=0) / (values == values).sum(axis=0)
    return Ranges(low, high, quantiles(np.abs(values), [0.5])[0], last_decile - first_decile, whole)


def refuse_counts_for_logs(X: Floats, fitted: Ranges, design: Design) -> None:
    """Raise if most columns that were fitted as small fractions now hold whole numbers, as counts do.

    Those have a longer tail, whereas other units move a column's usual size as much as its top. Shallow ones may
    not, but they fill a wide table with zeros and ones."""
    if fitted.whole is None:
        return
    X = X[:: len(X) // MOST_VALUES + 1]
    is_log = (fitted.whole < 1 / 2) & (fitted.low > 0) & (fitted.high < LARGEST_LOG) & ~design.is_read
    is_log[[bool(feature.term.factors) for feature in design.features]] = False
    columns = np.flatnonzero(is_log & ~((X < 0) | (np.floor(X) < X)).any(axis=0))
    if len(columns) <= np.count_nonzero(is_log) / 2:
        return
    values = X.take(columns, axis=1)
    new = _measure(values)
    tails = new.high / fitted.high[columns] / np.maximum(new.size / fitted.size[columns], 1)
    are_sparse = len(columns) >= FEWEST_COLUMNS and min(np.sum(values == 0), np.sum(values == 1)) >= SEVERAL
    if are_sparse or np.count_nonzero(tails > LONGER_TAIL) >= SEVERAL:
        at = columns[np.nanargmax(new.high)]
        raise FeatureError(
            f"These rows seem to hold raw counts, and the fit was to logarithms: {design.names[at]!r} has whole "
            f"numbers up to {np.nanmax(X[:, at]):.0f}, and had fractions up to {fitted.high[at]:.3g}. Take the same "
            "logarithms, or fit the reference to its raw counts."
        )


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def refuse_other_units(X: Floats, fitted: Ranges, design: Design, is_unknown: Callable[[Floats], Bools]) -> None:
    """Raise for a column that lies outside its range by about one large factor, if converting makes the rows fit.

    ``is_unknown`` tells which of these rows, once they are converted, fit no class."""
    refuse_counts_for_logs(X, fitted, design)
    is_value = (X != 0) & ~np.isnan(X)
    n_values = is_value.sum(axis=0)
    n_outside = np.sum(is_value & ((fitted.low > X) | (fitted.high < X)), axis=0)
    has_units = ~(design.is_categorical | design.is_read)
    is_outside = (n_values >= FEWEST_VALUES) & (n_outside >= OUTSIDE * n_values) & has_units
    if not is_outside.any():
        return
    # A change of units multiplies the size and the spread alike, as a shift of the classes does not.
    new = _measure(X)
    factor = np.where(has_units, new.size / fitted.size, np.nan)
    stretch = new.spread / fitted.spread
    disagreement = np.abs(np.log(stretch / factor))
    is_suspect = is_outside & (np.maximum(factor, 1 / factor) >= FACTOR) & (disagreement <= np.log(AGREEMENT))
    if not is_suspect.any():
        return

    # Other columns may be in other units too, so the table is converted in three ways.
    is_rescaled = is_outside & (disagreement < np.abs(np.log(stretch)))
    by_own_factors = np.where(is_suspect | is_rescaled, factor, 1)
    by_powers_of_ten = 10 ** np.round(np.log10(factor))  # for columns that a wide range hides
    by_one_factor = np.where(has_units, np.median(factor[is_suspect]), 1)
    conversions = by_own_factors, by_powers_of_ten, by_one_factor
    if any(is_unknown(np.where(np.isnan(by), X, X / by)).mean() <= STRAYS for by in conversions):
        at = is_suspect.argmax()
        raise FeatureError(
            f"{design.names[at]!r} seems to be in other units: its values are about {factor[at]:.3g} times those of "
            f"the fit, which lay from {fitted.low[at]:.3g} to {fitted.high[at]:.3g}. Convert it, or pass "
            "reject=False to take it as it is."
        )


def quantiles(values: Floats, shares: list[float]) -> Floats:
    """Return each column's quantiles without its NaN, each as a mean of three values, so that it is no one row's."""
    ordered = np.sort(values, axis=0)
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    middle = np.clip(np.outer(shares, last).round().astype(np.int64), 1, last - 1)
    neighbors = [np.take_along_axis(ordered, np.clip(middle + step, 0, last), axis=0) for step in (-1, 0, 1)]
    return np.mean(neighbors, axis=0)

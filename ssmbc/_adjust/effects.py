"""The effects of covariates, estimated together with the groups that the rows form."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjustment import Adjustment, find_batches, is_at
from ssmbc._adjust.align import Aligned, align
from ssmbc._adjust.regression import Effects, regress
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Survey
from ssmbc._data.ranges import FACTOR
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._typing import Bools, Floats, Ints

NUMERIC = ("continuous", "count", "inflated")
MOST_ROWS = 3000  # that effects are estimated from, and more for many batches: more cost time for little accuracy
# A batch's log scales. Less of either spends time on scales that move no row to another group.
OTHER_UNITS = 0.4  # the median as the columns stand, from which equal spreads are a second start
RESCALED = 0.15  # the root mean square of a round's change, from which the groups are sought again


class Rows(NamedTuple):
    """The rows that effects are estimated from, on the columns that can move."""

    z: Floats  # in the survey's scale, from the adjustment's center; NaN for a missing or wild value
    at_point: Bools
    scale: Floats
    shares: Floats
    weight: Floats
    units: Ints

    @classmethod
    def read(cls, sample: Encoded, survey: Survey, blank: Adjustment, units: Ints) -> "Rows":
        """From rows in the user's units."""
        center, scale = survey.facts[:2, blank.columns]
        z, inflated = survey.tame(sample.X), np.flatnonzero(~np.isnan(blank.point))
        z = z if len(blank.columns) == z.shape[1] else z.take(blank.columns, axis=1)
        z += (center - blank.center) / scale
        at_point = np.zeros(z.shape, dtype=bool)
        at_point[:, inflated] = is_at(sample.X.take(blank.columns[inflated], axis=1), blank.point[inflated])
        return cls(z, at_point, scale, sample.labels.shares(), sample.weight / sample.weight.mean(), units)

    def take(self, rows: Ints) -> "Rows":
        """Some of them."""
        by_row = {name: part[rows] for name, part in self._asdict().items() if name != "scale"}
        return self._replace(**by_row)


def no_effects(survey: Survey, n_covariates: int = 0) -> Adjustment:
    """An adjustment of the numeric columns by covariates that move none of them."""
    columns = np.flatnonzero(np.isin(survey.family, NUMERIC))
    center, point = survey.facts[[[0], [-1]], columns]
    shift, log_scale = np.zeros((2, 1 + n_covariates, len(columns)))
    return Adjustment(columns, center, point, shift, log_scale, np.zeros((1, n_covariates)))


def pick_rows(order: Ints, cells: Ints, most: int = MOST_ROWS) -> Ints:
    """About ``most`` of the rows, in ``order``, with enough of each of the ``cells``."""
    strata = np.unique(cells[order], return_inverse=True)[1]
    fewest = max(most // (2 * (strata.max() + 1)), 4 * FEWEST_ROWS)
    return order[stratified_sample(strata, most, fewest)]


def estimate(rows: Rows, covariates: Floats, blank: Adjustment) -> tuple[Adjustment, Aligned]:
    """The effects of the covariates, and the groups that they were estimated with."""
    levels, batch = find_batches(covariates)
    mean = covariates.mean(axis=0) * ~levels.any(axis=0)
    sd = np.where(levels.any(axis=0), 1, covariates.std(axis=0) + 1e-300)
    design = (covariates - mean) / sd

    def improve(log_scale: Floats) -> tuple[Effects, Aligned]:
        scaled = np.where(rows.at_point, rows.z, rows.z * np.exp(-log_scale)[batch])
        groups = align(rows.z, scaled, design, batch, rows.shares)
        return regress(np.where(rows.at_point, np.nan, rows.z), design, groups.resp, rows.weight, log_scale), groups

    spread = log_spreads(rows, batch)
    is_off = in_other_units(spread)
    starts = [0 * spread, spread * is_off][: 1 + is_off.any()]
    tried = ((*improve(start), start) for start in starts)
    effects, groups, start = max(tried, key=lambda found: found[0].loglik - found[1].price)
    for _ in range(2):
        if np.square(levels @ effects.log_scale - start).mean(axis=1).max() > RESCALED**2:
            effects, groups = improve(start := levels @ effects.log_scale)
    shift, log_scale = effects.shift * rows.scale / sd[:, None], np.vstack([blank.log_scale, effects.log_scale])
    return replace(blank, shift=np.vstack([-mean @ shift, shift]), log_scale=log_scale, usual=levels + mean), groups


def in_other_units(spread: Floats) -> Bools:
    """Which of these log spreads no mix of classes is likely to explain."""
    return (np.abs(np.median(spread, axis=1, keepdims=True)) > OTHER_UNITS) | (np.abs(spread) > np.log(FACTOR))


def log_spreads(rows: Rows, batch: Ints) -> Floats:
    """Batches x columns: the log of the standard deviation over the first batch's, or 0 where there are few values."""
    z = np.where(rows.at_point, np.nan, rows.z)
    member, present = np.eye(batch.max() + 1)[batch].T, ~np.isnan(z)
    counts = member @ present
    z = np.nan_to_num(z - (member @ np.nan_to_num(z) / np.maximum(counts, 1))[batch])
    spread = 0.5 * np.log(member @ z**2 / np.maximum(counts, 1) + 1e-300)
    is_known = (counts >= 2 * FEWEST_ROWS) & (spread > -30)
    return (spread - spread[0]) * (is_known & is_known[0])

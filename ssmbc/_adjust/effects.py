"""The effects of covariates, estimated together with the groups that the rows form.

The groups are found under a guess at each batch's scale, and each column is then regressed on the covariates within
them. If that changes the scales, both steps are repeated."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjustment import Adjustment, find_batches, is_at
from ssmbc._adjust.align import Alignment, align
from ssmbc._adjust.regression import Effects, regress
from ssmbc._data.dataset import FEWEST_ROWS, Dataset
from ssmbc._data.numeric.columns import Survey
from ssmbc._data.ranges import FACTOR
from ssmbc._numerics.moments import column_moments
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._typing import Bools, Floats, Ints

NUMERIC = ("continuous", "count", "inflated")
OTHER_UNITS = 0.4  # a batch's median log scale: less spends time on scales that move no row to another group
RESCALED = 0.15  # the root mean square change in a batch's log scales that earns a new round: less is slower
MOST_ROUNDS = 2  # after the first: fewer leave the rows of a rescaled batch in the wrong groups


class Round(NamedTuple):
    """A guess at the log scales (batches x columns), the groups under it, and the effects within those groups."""

    start: Floats
    alignment: Alignment
    effects: Effects

    @property
    def bound(self) -> float:
        """A lower bound on the log-likelihood, up to a constant."""
        return self.effects.loglik - self.alignment.cost


def no_effects(survey: Survey, n_covariates: int = 0) -> Adjustment:
    """Return an adjustment of the numeric columns by covariates that move none of them."""
    columns = np.flatnonzero(np.isin(survey.family, NUMERIC))
    center, *_, point = survey.facts[:, columns]
    shift, log_scale = np.zeros((2, 1 + n_covariates, len(columns)))
    return Adjustment(columns, center, point, shift, log_scale, usual=np.zeros((1, n_covariates)))


def pick_rows(cells: Ints, size: int) -> Ints:
    """Return the positions of about ``size`` rows. Each of the ``cells`` gives at least half of an equal share."""
    kinds, strata = np.unique(cells, return_inverse=True)
    return stratified_sample(strata, size, fewest=max(size // (2 * len(kinds)), 4 * FEWEST_ROWS))


def estimate_effects(data: Dataset, survey: Survey, blank: Adjustment) -> tuple[Adjustment, Alignment]:
    """Return the effects of the covariates on the columns of ``blank``, and the groups that they were estimated in."""
    assert data.covariates is not None
    levels, batch = find_batches(data.covariates)
    is_indicator = levels.any(axis=0)
    mean, sd = column_moments(data.covariates)
    mean[is_indicator], sd[is_indicator] = 0, 1
    design = (data.covariates - mean) / sd

    z, movable, scale = _scale_columns(data.X, survey, blank)
    shares, weight = data.labels.shares(), data.weight / data.weight.mean()

    def run_round(start: Floats) -> Round:
        alignment = align(z, np.exp(start)[batch], design, batch, shares)
        return Round(start, alignment, regress(movable, design, alignment.posterior, weight, start))

    # A batch whose spread is far off may be in other units, or may hold other classes. The likelihood tells which.
    spreads = _log_spreads(movable, batch)
    best = run_round(np.zeros_like(spreads))
    if in_other_units(spreads).any():
        best = max(best, run_round(spreads * in_other_units(spreads)), key=lambda tried: tried.bound)

    for _ in range(MOST_ROUNDS):
        log_scales = levels @ best.effects.log_scale
        if np.square(log_scales - best.start).mean(axis=1).max() <= RESCALED**2:
            break
        best = run_round(log_scales)

    shift = best.effects.shift * scale / sd[:, None]
    adjustment = replace(
        blank,
        shift=np.vstack([-mean @ shift, shift]),
        log_scale=np.vstack([blank.log_scale, best.effects.log_scale]),
        usual=levels + mean,
    )
    return adjustment, best.alignment


def in_other_units(log_scales: Floats) -> Bools:
    """Return which log scales (batches x columns) are far off: with most others of their batch, or tenfold."""
    is_batch_off = np.abs(np.median(log_scales, axis=1, keepdims=True)) > OTHER_UNITS
    return is_batch_off | (np.abs(log_scales) > np.log(FACTOR))


def seems_rescaled(X: Floats, batch: Ints, survey: Survey, blank: Adjustment) -> bool:
    """Return whether the spread of a batch, whatever its classes, suggests other units than those of the first."""
    _, movable, _ = _scale_columns(X, survey, blank)
    return bool(in_other_units(_log_spreads(movable, batch)).any())


def _scale_columns(X: Floats, survey: Survey, blank: Adjustment) -> tuple[Floats, Floats, Floats]:
    """Return the columns of ``blank`` from its center in the survey's scale, their movable values, and that scale.

    A missing or wild value is NaN in both arrays. An inflated column's repeated value is NaN in the second."""
    center, scale, *_ = survey.facts[:, blank.columns]
    z = survey.tame(X)[:, blank.columns] + (center - blank.center) / scale
    return z, np.where(is_at(X[:, blank.columns], blank.point), np.nan, z), scale


def _log_spreads(z: Floats, batch: Ints) -> Floats:
    """Return the log of each batch's standard deviations over the first batch's, or 0 where either is unknown."""
    log_sd = np.full((batch.max() + 1, z.shape[1]), np.nan)
    for number in range(len(log_sd)):
        values = z[batch == number]
        has_enough = (~np.isnan(values)).sum(axis=0) >= 2 * FEWEST_ROWS
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        np.log(column_moments(values)[1], out=log_sd[number], where=has_enough & varies)
    return np.nan_to_num(log_sd - log_sd[0])

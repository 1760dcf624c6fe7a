"""Which columns are numbers on a smooth scale, and what those would hold without their gaps, floors and ceilings."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.numeric.columns import FEW_VALUES, STEP, survey_columns
from ssmbc._numerics.embedding import embed
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

MOST_CENSORED = 0.2  # of a number's rows, at its floor or its ceiling: with more, draws would stand for much of it
SWEEPS = 3  # of the Gibbs sampler: with fewer, the draws are less correlated than the values that were seen
LEAST_VARIANCE = 1e-6  # on an axis of standardized rows


class Measurements(NamedTuple):
    """The values behind a complete matrix, on the scales on which they were measured, and with their gaps."""

    values: Floats
    column: Ints  # the table's column behind each coordinate: the indicators of a category share one
    n_columns: int  # from which these were chosen

    @classmethod
    def of(cls, z: Floats) -> "Measurements":
        """Return those of a matrix of which nothing else is known."""
        return cls(z.astype(float), np.arange(z.shape[1]), z.shape[1])

    def censoring(self) -> Ints:
        """Return -1 for each value at its column's floor, 1 at its ceiling, and 0 elsewhere. Those take many ties."""
        at_ends = (self.values == end.reduce(self.values) for end in (np.fmin, np.fmax))
        at_floor, at_ceiling = (is_at & (is_at.sum(axis=0) >= FEWEST_ROWS) for is_at in at_ends)
        return at_ceiling.astype(np.int64) - at_floor

    def are_numbers(self) -> Bools:
        """Return which coordinates are numbers. The others are items: they span few steps, or are often censored."""
        step = survey_columns(self.values, {}, False, Threads()).facts[STEP]
        has_many_steps = np.fmax.reduce(self.values) - np.fmin.reduce(self.values) > (FEW_VALUES - 1 / 2) * step
        censoring = self.censoring()
        n_censored = np.maximum(np.sum(censoring < 0, axis=0), np.sum(censoring > 0, axis=0))
        return has_many_steps & (n_censored <= MOST_CENSORED * np.sum(~np.isnan(self.values), axis=0))


def draw_unseen(z: Floats, is_gap: Bools, censoring: Ints) -> Floats:
    """Return ``z`` with each gap and each censored value drawn from one normal, given the rest of its row.

    Left as they are, such values pile up, and the pile would pass for a class. Beyond its first principal axes, the
    normal has one variance (Tipping and Bishop 1999)."""
    is_unseen = is_gap | (censoring != 0)
    columns = np.flatnonzero(is_unseen.any(axis=0))
    if not len(columns):
        return z
    columns = columns[np.argsort(np.arange(len(z)) @ z[:, columns], kind="stable")]  # whatever the table's order
    drawn, rng = z.astype(float), np.random.default_rng(0)
    for _ in range(SWEEPS):
        center, (embedding, axes) = drawn.mean(axis=0), embed(drawn)
        variances = embedding.points.var(axis=0) + LEAST_VARIANCE
        elsewhere = (drawn.var(axis=0).sum() - variances.sum()) / max(len(axes) - len(variances), 1)
        elsewhere = max(elsewhere, LEAST_VARIANCE)
        for j in columns:
            precision = axes @ (axes[j] * (1 / variances - 1 / elsewhere))  # a row of the precision matrix
            precision[j] += 1 / elsewhere
            rows = np.flatnonzero(is_unseen[:, j])
            mean = drawn[rows, j] - (drawn[rows] - center) @ precision / precision[j]
            sd = np.where(censoring[rows, j] > 0, -1, 1) / np.sqrt(precision[j])  # a ceiling is a floor upside down
            mass_beyond = np.where(is_gap[rows, j], 1, ndtr((z[rows, j] - mean) / sd).clip(1e-12))
            drawn[rows, j] = mean + sd * ndtri(mass_beyond * rng.random(len(rows)))
    return drawn.astype(np.float32)

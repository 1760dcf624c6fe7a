"""What each class's rows add up to in each column, and the means and effects that follow."""

from typing import NamedTuple

import numpy as np

from ssmbc._data.numeric.columns import CENTER, LOWER_FENCE, POINT, SCALE, UPPER_FENCE, Columns, Survey, row_blocks
from ssmbc._data.numeric.transforms import apply_transforms
from ssmbc._ext.columns import _classes
from ssmbc._runtime.threads import Threads, use_simd
from ssmbc._typing import Floats, Ints

# An effect's unit is at least this share of the column's sd, so that one between two constants is finite.
LEAST_SPREAD = 0.01
SPAN_BLOCKS = 16  # blocks of rows to a task
LEAST_WEIGHT = 1e-6  # against division by zero: a class with less has no mean


class Members(NamedTuple):
    """The classes to which some rows belong."""

    posterior: Floats  # rows x classes
    assigned: Ints  # the most probable class
    weight: Floats

    def take(self, rows: slice | Ints) -> "Members":
        """Return the same for some rows."""
        return Members(self.posterior[rows], self.assigned[rows], self.weight[rows])

    def moments(self, z: Floats, bounds: Floats | None = None) -> Floats:
        """Return classes x 3 x columns: the weight, sum and sum of squares of the values that are not NaN.

        Each row is clipped to its class's ``bounds``."""
        sums = np.zeros((self.posterior.shape[1], 3, z.shape[1]))
        _classes.add_moments(z, self.assigned, self.posterior, self.weight, bounds, sums, use_simd())
        return sums


def hard_moments(z: Floats, assigned: Ints, weight: Floats, n_classes: int, bounds: Floats | None = None) -> Floats:
    """Return the same as ``Members.moments``, but with each row counting only for its assigned class."""
    sums = np.zeros((n_classes, 3, z.shape[1]))
    assigned = assigned.astype(np.int64, copy=False)
    _classes.add_moments(np.ascontiguousarray(z), assigned, None, weight, bounds, sums, use_simd())
    return sums


class Shaping(NamedTuple):
    """What makes the numeric columns about normal within classes."""

    transform: Ints
    floor: Floats
    bounds: Floats  # classes x 2 x numeric columns


class Sums(NamedTuple):
    """The sums of each class. Moments are classes x 3 x columns."""

    tame: Floats  # moments of every column, scaled, less the wild values
    shaped: Floats  # moments of the numeric columns, transformed and clipped
    counts: Floats  # classes x levels


def sum_classes(
    X: Floats, members: Members, survey: Survey, columns: Columns, shaping: Shaping | None, threads: Threads
) -> Sums:
    """Return each class's sums, from one pass over the rows. Without ``shaping``, the shaped moments are left at 0."""
    n_classes = members.posterior.shape[1]
    lower, upper, point = survey.facts[[LOWER_FENCE, UPPER_FENCE, POINT]]
    far = np.flatnonzero((point < lower) | (point > upper))

    def add(span: list[slice]) -> Sums:
        tame = np.zeros((n_classes, 3, X.shape[1]))
        shaped = np.zeros((n_classes, 3, len(columns.numeric)))
        counts = np.zeros((n_classes, len(columns.level_value)))
        for rows in span:
            values = np.ascontiguousarray(X[rows])
            own = members.take(rows)
            z = survey.tame(values)
            moments = own.moments(z)
            if len(far):  # the faintest share of the other classes' rows would drag a mean away from a far point
                moments[:, :, far] = hard_moments(z[:, far], own.assigned, own.weight, n_classes)
            tame += moments
            _classes.add_levels(columns.levels(values), own.posterior, own.weight, counts)
            if shaping is not None:
                z = columns.scaled(values).z
                apply_transforms(z, shaping.transform, columns)
                shaped += own.moments(z, shaping.bounds)
        return Sums(tame, shaped, counts)

    blocks = row_blocks(*X.shape)
    spans = [blocks[start : start + SPAN_BLOCKS] for start in range(0, len(blocks), SPAN_BLOCKS)]
    total = add([])
    for start in range(0, len(spans), threads.count):  # a round at a time, so that few sums are held at once
        for part in threads.map(add, spans[start : start + threads.count]):
            total = Sums(total.tame + part.tame, total.shaped + part.shaped, total.counts + part.counts)
    return total


def _mean_and_sd(moments: Floats) -> tuple[Floats, Floats]:
    """Return the mean, which is NaN without weight, and the sd, which is NaN with less than about two rows."""
    n, total, squares = moments.swapaxes(0, 1)
    mean = total / np.where(n > LEAST_WEIGHT, n, np.nan)
    return mean, np.sqrt(np.maximum(squares - total * mean, 0) / np.where(n.round() >= 2, n - 1, np.nan))


def in_user_units(moments: Floats, survey: Survey) -> tuple[Floats, Floats]:
    """Return the mean and sd of tame moments, which are NaN for a categorical column."""
    center, scale = np.where(survey.family == "categorical", np.nan, survey.facts[[CENTER, SCALE]])
    mean, sd = _mean_and_sd(moments)
    return center + scale * mean, scale * sd


def effects(sums: Sums, columns: Columns) -> Floats:
    """Return classes x columns of Cohen's d, (m - m') / √((s² + s'²) / 2), for each class against all other rows."""
    others = 1 - np.eye(len(sums.tame))
    mean, sd = _mean_and_sd(sums.tame)
    rest_mean, rest_sd = _mean_and_sd(np.tensordot(others, sums.tame, 1))
    _, column_sd = _mean_and_sd(sums.tame.sum(axis=0, keepdims=True))
    pooled_sd = np.sqrt((np.fmax(sd, 0) ** 2 + np.fmax(rest_sd, 0) ** 2) / 2)
    spread = np.maximum(pooled_sd, LEAST_SPREAD * np.minimum(column_sd, 1))  # 1 is the robust sd
    effect = (mean - rest_mean) / np.where(spread > 0, spread, np.nan)
    effect[np.isnan(effect)] = 0

    is_categorical = columns.family[columns.discrete] == "categorical"
    if is_categorical.any():
        shifts = _shift_of_shares(sums.counts, others @ sums.counts, columns.first_level)
        effect[:, columns.discrete[is_categorical]] = shifts[:, is_categorical]
    return effect


def _shift_of_shares(counts: Floats, other_counts: Floats, first_level: Ints) -> Floats:
    """Return for each discrete column the d, with no sign, at which two normals overlap as much as its levels do.

    Bhattacharyya's coefficient is Σ √(p q) for the levels' shares, and exp(-d² / 8) for two normals."""
    own, other = counts + 0.5, other_counts + 0.5  # Jeffreys's prior
    both, n_own, n_other = np.add.reduceat([np.sqrt(own * other), own, other], first_level[:-1], axis=2)
    overlap = both / np.sqrt(n_own * n_other)
    return np.sqrt(np.maximum(-8 * np.log(overlap), 0))

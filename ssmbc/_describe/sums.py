"""What each class's rows add up to in each column, and the means and effects that follow."""

from typing import NamedTuple

import numpy as np

from ssmbc._data.numeric.columns import Columns, Survey, row_blocks
from ssmbc._data.numeric.transforms import apply_transforms
from ssmbc._ext.columns import _classes
from ssmbc._runtime.threads import Threads, use_simd
from ssmbc._typing import Floats, Ints

# An effect's unit is at least this share of the column's sd, so that one between two constants is finite.
LEAST_SPREAD = 0.01
SPAN_BLOCKS = 16  # blocks of rows to a task
LEAST_WEIGHT = 1e-6  # a class with less has no mean


class Members(NamedTuple):
    """Whose rows these are."""

    posterior: Floats  # rows x classes
    assigned: Ints  # the most probable class
    weight: Floats

    def take(self, rows: slice | Ints) -> "Members":
        """The same for some rows."""
        return Members(self.posterior[rows], self.assigned[rows], self.weight[rows])

    def moments(self, z: Floats, bounds: Floats | None = None) -> Floats:
        """Classes x 3 x columns: the weight, sum and sum of squares of the values that are not NaN.

        Each row is clipped to its class's ``bounds``."""
        sums = np.zeros((self.posterior.shape[1], 3, z.shape[1]))
        _classes.add_moments(z, self.assigned, self.posterior, self.weight, bounds, sums, use_simd())
        return sums


def hard_moments(z: Floats, assigned: Ints, weight: Floats, n_classes: int, bounds: Floats | None = None) -> Floats:
    """As ``Members.moments``, but each row counts only for its assigned class."""
    sums, assigned = np.zeros((n_classes, 3, z.shape[1])), assigned.astype(np.int64, copy=False)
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
    """One pass over the rows. Without ``shaping``, the shaped moments are left at 0."""
    n_classes, blocks = members.posterior.shape[1], row_blocks(*X.shape)
    lower, upper, point = survey.facts[5:]
    far = np.flatnonzero((point < lower) | (point > upper))
    shapes = (n_classes, 3, X.shape[1]), (n_classes, 3, len(columns.numeric)), (n_classes, len(columns.level_value))

    def add(span: list[slice]) -> Sums:
        tame, shaped, counts = map(np.zeros, shapes)
        for rows in span:
            values, own = np.ascontiguousarray(X[rows]), members.take(rows)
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

    spans = [blocks[start : start + SPAN_BLOCKS] for start in range(0, len(blocks), SPAN_BLOCKS)]
    total = Sums(*map(np.zeros, shapes))
    for start in range(0, len(spans), threads.count):  # a round at a time, so that few sums are held at once
        for part in threads.map(add, spans[start : start + threads.count]):
            total = Sums(*map(np.add, total, part))
    return total


def mean_and_sd(moments: Floats) -> tuple[Floats, Floats]:
    """From classes x 3 x columns. A mean needs some weight, and an sd more than one row."""
    n, first, second = moments.swapaxes(0, 1)
    mean = first / np.where(n > LEAST_WEIGHT, n, np.nan)
    return mean, np.sqrt(np.maximum(second - first * mean, 0) / np.where(n > 1.5, n - 1, np.nan))


def in_user_units(moments: Floats, survey: Survey) -> tuple[Floats, Floats]:
    """The mean and sd of tame moments; NaN for a categorical column."""
    center, scale = np.where(survey.family == "categorical", np.nan, survey.facts[:2])
    mean, sd = mean_and_sd(moments)
    return center + scale * mean, scale * sd


def effects(sums: Sums, columns: Columns) -> Floats:
    """Classes x columns: how far each class's mean lies above that of all other rows, in their pooled sd.

    A categorical column has no sign. It gets the shift between two normals that would overlap as much as the two sets
    of level shares do, by Bhattacharyya's distance."""
    others = 1 - np.eye(len(sums.tame))
    (mean, sd), (rest_mean, rest_sd) = mean_and_sd(sums.tame), mean_and_sd(np.tensordot(others, sums.tame, 1))
    least = LEAST_SPREAD * np.minimum(mean_and_sd(sums.tame.sum(axis=0, keepdims=True))[1], 1)
    spread = np.maximum(np.sqrt((np.fmax(sd, 0) ** 2 + np.fmax(rest_sd, 0) ** 2) / 2), least)
    effect = (mean - rest_mean) / np.where(spread > 0, spread, np.nan)
    effect[np.isnan(effect)] = 0
    if (categorical := columns.family[columns.discrete] == "categorical").any():
        own, rest = sums.counts + 0.5, others @ sums.counts + 0.5  # Jeffreys's prior
        parts = np.array([np.sqrt(own * rest), own, rest])
        both, n, n_rest = np.add.reduceat(parts, columns.first_level[:-1], axis=2)[:, :, categorical]
        effect[:, columns.discrete[categorical]] = np.sqrt(np.maximum(-8 * np.log(both / np.sqrt(n * n_rest)), 0))
    return effect

"""The class that a group of rows is described against."""

import numpy as np

from ssmbc._describe.sums import hard_moments
from ssmbc._numerics.discriminant import class_moments
from ssmbc._numerics.embedding import embed, rounding_variances
from ssmbc._numerics.moments import column_moments
from ssmbc._numerics.separation import separate
from ssmbc._typing import Floats, Ints

# Added to the correlations' diagonal. With less, one marker among nearly collinear columns counts as a difference in
# all of them; with more, so does a step along their common factor.
RIDGE = 0.3
LEAST_VARIANCE = 1e-12  # of a column's own, so that a constant one has a unit


def nearest_classes(values: Floats, group_of: Ints, n_classes: int, asked: Ints) -> tuple[Ints, Floats]:
    """Each ``asked`` group's nearest class and its distance in standard deviations; itself and NaN if there is none.

    ``values`` may have gaps. The groups below ``n_classes`` are classes. The nearest is the one with the least mean of
    log(1 + d² / 4) over the decorrelated columns, where d parts the two means. That is what a normal on each column
    would lose if the two were merged, so one marker, however strong, counts for less than many. The unit of d comes
    from the spread within all groups, since by its own spread a broad class would be near to everything."""
    nearest, distance = asked.copy(), np.full(len(asked), np.nan)
    if not len(asked) or not values.shape[1]:
        return nearest, distance
    n_groups, is_gap = max(n_classes, asked.max() + 1), np.isnan(values)
    z, rounding = _scale_within_groups(values, group_of, n_groups)
    embedding, axes = embed(z)
    within = class_moments(embedding, np.eye(n_groups)[group_of])[1]
    white = z + embedding.points @ (_inverse_root(within) - np.eye(len(within))) @ axes.T
    count, white_mean, white_variance = _moments(np.where(is_gap, np.nan, white), group_of, n_groups)
    _, mean, variance = _moments(np.where(is_gap, np.nan, z), group_of, n_groups)
    error, variance = white_variance / count, np.maximum(variance + 1 / count, rounding)

    for at, group in enumerate(asked):
        loss = np.log1p(np.square(white_mean - white_mean[group]) / 4)
        by_chance = np.log1p((error + error[group]) / 4)
        cost = np.ma.masked_invalid(loss - by_chance).mean(axis=1)
        cost[group] = cost[n_classes:] = np.ma.masked
        if not cost.count():
            continue
        nearest[at] = other = cost.argmin()
        on_best_axis = separate(
            embedding, np.flatnonzero(group_of == group), np.flatnonzero(group_of == other)
        ).distance
        # The principal axes of a wide table can miss a single marker.
        on_each_column = np.abs(mean[group] - mean[other]) / np.sqrt((variance[group] + variance[other]) / 2)
        distance[at] = max(on_best_axis, np.nanmax(on_each_column))
    return nearest, distance


def _scale_within_groups(values: Floats, group_of: Ints, n_groups: int) -> tuple[Floats, Floats]:
    """The rows in pooled standard deviations, with the group's mean in a gap; and each column's rounding variance."""
    center, scale = column_moments(values)
    z, is_gap = (values - center) / scale, np.isnan(values)
    count, mean, variance = _moments(z, group_of, n_groups)
    # A mean in a gap would be off the column's grid, and its largest value is on it.
    rounding = rounding_variances(np.where(is_gap, np.nan_to_num(np.fmax.reduce(z)), z)) + LEAST_VARIANCE
    pooled = np.maximum(np.nansum(count * variance, axis=0) / np.maximum(np.nansum(count - 1, axis=0), 1), rounding)
    return np.where(is_gap, np.nan_to_num(mean)[group_of], z) / np.sqrt(pooled), rounding / pooled


def _moments(z: Floats, group_of: Ints, n_groups: int) -> tuple[Floats, Floats, Floats]:
    """The number of values, the mean and the variance of each group in each column; NaN where it has no value."""
    count, total, squares = hard_moments(z, group_of, np.ones(len(z)), n_groups).swapaxes(0, 1)
    count = np.where(count > 0, count, np.nan)
    return count, total / count, np.maximum(squares / count - np.square(total / count), 0)


def _inverse_root(covariance: Floats) -> Floats:
    """The symmetric (ZCA) whitening, which leaves each coordinate most like itself."""
    variances, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(np.maximum(variances, 0) + RIDGE) @ vectors.T

"""The class that a group of rows is described against."""

from typing import NamedTuple

import numpy as np

from ssmbc._describe.sums import hard_moments
from ssmbc._numerics.discriminant import class_moments, whitening
from ssmbc._numerics.embedding import embed, rounding_variances
from ssmbc._numerics.moments import column_moments
from ssmbc._numerics.separation import separate
from ssmbc._typing import Floats, Ints

# Added to the correlations' diagonal. With less, one marker among nearly collinear columns counts as a difference in
# all of them; with more, so does a step along their common factor.
RIDGE = 0.3


class GroupMoments(NamedTuple):
    """Groups x columns, and NaN where a group has no value."""

    size: Floats
    mean: Floats
    variance: Floats


def nearest_classes(values: Floats, group_of: Ints, n_classes: int, asked: Ints) -> tuple[Ints, Floats]:
    """Return each ``asked`` group's nearest class and its distance in standard deviations.

    With no class to compare it to, that is NaN, and a class is its own nearest.
    ``values`` may have gaps. The groups below ``n_classes`` are classes. Nearness is judged in the spread within all
    groups, since by its own spread a broad class would be near to everything."""
    nearest = np.where(asked < n_classes, asked, 0)
    distance = np.full(len(asked), np.nan)
    if not len(asked) or not values.shape[1]:
        return nearest, distance
    n_groups = max(n_classes, asked.max() + 1)
    is_gap = np.isnan(values)
    center, scale = column_moments(values)
    z = (values - center) / scale
    count, mean, variance = _measure_groups(z, group_of, n_groups)
    # A gap gets the column's largest value here, because that is on its grid.
    rounding = rounding_variances(np.where(is_gap, np.nan_to_num(np.fmax.reduce(z)), z)) + 1e-12
    pooled = np.maximum(np.nansum(count * variance, axis=0) / np.maximum(np.nansum(count - 1, axis=0), 1), rounding)
    variance = np.maximum(variance + pooled / count, rounding)  # with one row's worth of the pooled variance

    # The columns in pooled standard deviations, and then decorrelated along the principal axes.
    z = np.where(is_gap, np.nan_to_num(mean)[group_of], z) / np.sqrt(pooled)
    embedding, axes = embed(z)
    within = class_moments(embedding, np.eye(n_groups)[group_of])[1]
    identity = np.eye(len(within))
    white = z + embedding.points @ (whitening(within + RIDGE * identity) - identity) @ axes.T
    decorrelated = _measure_groups(np.where(is_gap, np.nan, white), group_of, n_groups)

    for at, group in enumerate(asked):
        cost = _cost_of_merging(decorrelated, group)[:n_classes]
        if np.isinf(cost).all():
            continue
        nearest[at] = other = cost.argmin()
        on_best_axis = separate(embedding, np.flatnonzero(group_of == group), np.flatnonzero(group_of == other))
        # The principal axes of a wide table can miss a single marker.
        on_each_column = np.abs(mean[group] - mean[other]) / np.sqrt((variance[group] + variance[other]) / 2)
        distance[at] = max(on_best_axis.distance, np.nanmax(on_each_column))
    return nearest, distance


def _cost_of_merging(moments: GroupMoments, group: int) -> Floats:
    """Return for each other group the mean over the columns of log(1 + d^2 / 4), less what chance adds to it.

    That is the log of the variance of two unit normals together, if their means lie d apart. So one marker, however
    strong, counts for less than many. It is infinite for a group that shares no column with this one."""
    squared_error = moments.variance / moments.size
    loss = np.log1p(np.square(moments.mean - moments.mean[group]) / 4)
    by_chance = np.log1p((squared_error + squared_error[group]) / 4)
    n_shared = np.count_nonzero(~np.isnan(loss), axis=1)
    n_shared[group] = 0
    return np.where(n_shared > 0, np.nansum(loss - by_chance, axis=1) / np.maximum(n_shared, 1), np.inf)


def _measure_groups(z: Floats, group_of: Ints, n_groups: int) -> GroupMoments:
    count, total, squares = hard_moments(z, group_of, np.ones(len(z)), n_groups).swapaxes(0, 1)
    count = np.where(count > 0, count, np.nan)
    mean = total / count
    return GroupMoments(count, mean, np.maximum(squares / count - mean**2, 0))

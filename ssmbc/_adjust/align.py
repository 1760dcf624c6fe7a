"""Which group each row belongs to when covariates move the rows: a known class, or a spare group far from them all.

The labeled rows give a first guess at the effects, and axes along which the classes are round. A batch without labels
is then laid on the classes, and on any other groups that the labeled batches hold. EM settles the groups and the
effects together."""

from typing import NamedTuple

import numpy as np

from ssmbc._adjust.registration import register
from ssmbc._adjust.regression import least_squares
from ssmbc._adjust.round_groups import (
    SPARE_GROUPS,
    add_distant_clusters,
    add_spare_means,
    cut,
    fit_round_groups,
    sphering_axes,
)
from ssmbc._numerics.embedding import principal_axes
from ssmbc._numerics.moments import column_moments, indicators, standardize
from ssmbc._typing import Floats, Ints


class Alignment(NamedTuple):
    """Each row's group, and its place on axes along which the classes have variance 1."""

    posterior: Floats  # for the known classes, and then the spare groups
    shares: Floats  # the labels
    measured: Floats
    adjusted: Floats  # without the shifts and scales
    cost: float  # what the log-likelihood owes for the choice of each row's group


def align(z: Floats, scales: Floats, design: Floats, batch: Ints, shares: Floats) -> Alignment:
    """Return the groups of the rows ``z``, which may hold NaN, given a guess at the ``scales`` of their values.

    ``shares`` are their labels. With no label at all, clusters of the largest batch lead the way."""
    rescaled = z / scales
    points, residuals, axes = _embed(rescaled, design, batch)
    has_labels = shares.any()
    guides = shares if has_labels else _cluster_largest_batch(residuals, batch)
    is_guide = guides.any(axis=1)

    effects, means, _ = least_squares(points[is_guide], design[is_guide], guides[is_guide])
    start = points - design @ effects
    n_fitted = guides.shape[1] + design.shape[1]
    white = sphering_axes((start - guides @ means)[is_guide], n_fitted, residuals)
    points, start, means = points @ white, start @ white, means @ white

    is_placed = (np.bincount(batch, is_guide) > 0)[batch]
    landmarks = add_distant_clusters(start[is_placed & ~is_guide], means, guides.sum(axis=0))
    for number in np.unique(batch[~is_placed]):
        start[batch == number] -= register(start[batch == number], landmarks)
    if has_labels:
        means = add_spare_means(start[~is_guide], means)
    groups = fit_round_groups(points, start, means, design, batch, shares if has_labels else shares[:, :0])

    measured = points + np.nan_to_num(z - rescaled) @ axes @ white
    return Alignment(groups.posterior, shares, measured, points - design @ groups.effects, groups.cost)


def _embed(z: Floats, design: Floats, batch: Ints) -> tuple[Floats, Floats, Floats]:
    """Return the rows and their residuals on the principal axes of those residuals, and the axes.

    The residuals are from each batch's mean and a common trend. A missing one counts as 0, and a far one is clipped."""
    centers = np.array([column_moments(z[batch == number])[0] for number in range(batch.max() + 1)])
    trend, intercepts, _ = least_squares(np.where(np.isnan(z), centers[batch], z), design, indicators(batch))
    expected = design @ trend + intercepts[batch]
    residuals = np.nan_to_num(z - expected)
    _, sd = column_moments(residuals)
    standardized = standardize(residuals, np.zeros_like(sd), sd)
    axes = principal_axes(standardized)
    return (standardized + expected / sd) @ axes, (standardized @ axes).astype(float), axes / sd[:, None]


def _cluster_largest_batch(points: Floats, batch: Ints) -> Floats:
    """Return rows x clusters for the rows of the largest batch, with zeros for the other rows."""
    is_largest = batch == np.bincount(batch).argmax()
    clusters = cut(points[is_largest], 2 * SPARE_GROUPS)
    shares = np.zeros((len(points), clusters.shape[1]))
    shares[is_largest] = clusters
    return shares

"""A mixture of round groups that covariates move. A row x with covariates d, in batch b, has the density

    sum_k p_bk N(x; m_k + d B, I).

The first groups are the known classes. The others are spare: they hold the rows that lie far from every class, so that
a new class does not pull on the effects B."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import rel_entr, softmax

from ssmbc._adjust.regression import least_squares
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.numeric.columns import SINGLE_ERROR
from ssmbc._numerics.discriminant import whitening
from ssmbc._numerics.kmeans import k_means
from ssmbc._numerics.moments import group_means, indicators
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import evenly
from ssmbc._numerics.separation import SEPARATE
from ssmbc._typing import Bools, Floats, Ints

SPARE_GROUPS = 4  # beyond one for each known class: more find more new classes at once, and cut known ones finer
WORST_SHARE = 0.03  # of the rows, which seed small groups: more hide such a group among strays
SHRINK = 0.13  # of the mean variance, added in every direction: a batch need not keep the reference's thin directions
CLUSTERED_ROWS = 200  # for a guess at the classes' spread: more make it no better, and take longer
SWEEPS = 12  # of EM: fewer leave a batch short of its place, and a spare group short of its rows
# What the log-likelihood pays for each row of a spare group: half of what it would lose at SEPARATE from its class.
# With less, a rescaled batch passes for new classes.
SPARE_COST = SEPARATE**2 / 4


class RoundGroups(NamedTuple):
    """A fitted mixture of round groups."""

    posterior: Floats
    effects: Floats  # B
    cost: float  # the divergence of the posteriors from the proportions, and SPARE_COST for each row of a spare group


def find_groups(points: Floats, shares: Floats) -> Floats:
    """Return the posteriors of rows that no longer need moving. The unlabeled ones have proportions of their own."""
    labeled, means = shares.any(axis=1), group_means(points, shares)
    white = sphering_axes((points - shares @ means)[labeled], shares.shape[1], points)
    points = points @ white
    means = add_spare_means(points[~labeled], means @ white)
    no_design = np.empty((len(points), 0))
    return fit_round_groups(points, points, means, no_design, np.where(labeled, 0, 1), shares).posterior


def fit_round_groups(
    points: Floats, start: Floats, means: Floats, design: Floats, batch: Ints, shares: Floats
) -> RoundGroups:
    """Return the mixture after EM from these ``means``, and from a guess at B that moves the points to ``start``.

    ``shares`` are the labels, with a column for each known class."""
    n_known = shares.shape[1]
    is_barred = shares.any(axis=1, keepdims=True) & (shares == 0)
    in_batch = np.eye(batch.max() + 1)[batch]
    adjusted = start
    sizes = np.bincount(nearest(start, means, 1)[:, 0], minlength=len(means))
    counts = np.ones((in_batch.shape[1], len(means)))
    for _ in range(SWEEPS):
        is_kept = _is_known_or_apart(means, sizes, n_known)
        means, counts = means[is_kept], counts[:, is_kept]
        log_joint = adjusted @ means.T - np.square(means).sum(axis=1) / 2 + np.log(counts)[batch]
        log_joint[:, :n_known][is_barred] = -np.inf
        posterior = softmax(log_joint, axis=1)

        effects, means, _ = least_squares(points, design, posterior)
        adjusted = points - design @ effects
        sizes = posterior.sum(axis=0)
        counts = in_batch.T @ posterior + 1 / 2  # Jeffreys's prior
    proportions = counts / counts.sum(axis=1, keepdims=True)
    cost = rel_entr(posterior, proportions[batch]).sum() + SPARE_COST * sizes[n_known:].sum()
    return RoundGroups(posterior, effects, float(cost))


def _is_known_or_apart(means: Floats, sizes: Floats | Ints, n_known: int) -> Bools:
    """Return which groups last: the known classes, and the spare groups that lie apart from all of those.

    Chance adds (1 / n + 1 / n') for each axis to the squared distance between the means of n and n' rows."""
    chance = means.shape[1] / np.maximum(sizes, 1e-9)
    squares = cdist(means, means[:n_known], "sqeuclidean") - chance[:, None] - chance[:n_known]
    return (np.arange(len(means)) < n_known) | (squares > SEPARATE**2).all(axis=1)


def sphering_axes(residuals: Floats, n_fitted: int, points: Floats) -> Floats:
    """Return the axes along which classes are round, given their residuals from a fit of so many parameters.

    A few rows can lie together by chance, and one always does. So their covariance gets FEWEST_ROWS more rows, with the
    variance within clusters of all the ``points``. It is then shrunk by SHRINK, and by the axes for each row."""
    width = residuals.shape[1]
    df = max(len(residuals) - n_fitted, 0) + FEWEST_ROWS
    prior = FEWEST_ROWS * _variance_within_clusters(points) * np.eye(width)
    covariance = (residuals.T @ residuals + prior) / df
    shrink = SHRINK + width / df
    return whitening(covariance, shrink) * np.sqrt(1 + shrink)


def _variance_within_clusters(points: Floats) -> float:
    """Return a guess at a class's variance on one axis that needs no label: that within clusters of some points."""
    points = points[evenly(len(points), CLUSTERED_ROWS)]
    clusters = indicators(k_means(points, min(2 * SPARE_GROUPS, len(points) // FEWEST_ROWS)))
    variance = (points - clusters @ group_means(points, clusters)).var()
    return float(variance) if variance > SINGLE_ERROR else 1.0  # that of a column, if each cluster is one point


def add_distant_clusters(points: Floats, means: Floats, sizes: Floats) -> Floats:
    """Return the ``means`` of classes of these ``sizes``, then those of the points' clusters far from them all."""
    if not len(points):
        return means
    clusters = cut(points, len(means) + SPARE_GROUPS)
    both = np.vstack([means, group_means(points, clusters)])
    return both[_is_known_or_apart(both, np.append(sizes, clusters.sum(axis=0)), len(means))]


def add_spare_means(points: Floats, means: Floats) -> Floats:
    """Return the ``means``, then those of clusters of the points, and then of the points that lie furthest from all."""
    if not len(points):
        return means
    means = np.vstack([means, group_means(points, cut(points, len(means) + SPARE_GROUPS))])
    squares = cdist(points, means, "sqeuclidean").min(axis=1)
    worst = points[np.argsort(-squares)[: int(WORST_SHARE * len(points))]]
    return np.vstack([means, group_means(worst, cut(worst, SPARE_GROUPS))]) if len(worst) else means


def cut(points: Floats, most: int) -> Floats:
    """Return rows x clusters by k-means: ``most`` clusters, or fewer if they would be tiny."""
    return indicators(k_means(points, min(most, len(points) // (2 * FEWEST_ROWS))))

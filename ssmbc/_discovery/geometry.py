"""Rows as points in a few axes, and the linear tools that work on them."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lu, qr
from scipy.special import softmax

from ssmbc._ext.cloud import _cloud
from ssmbc._ext.graph import _graph
from ssmbc._typing import Floats, Ints

MOST_AXES = 40  # more keep finer detail of a wide table, and cost time as their square
CLIP = 4.0  # standard deviations: more lets an outlier take an axis, and less flattens a small, far class
SHRINK = 0.03  # of the mean variance, added in every direction: less trusts thin directions more, and their noise too
FARTHEST_GAP = 4 * CLIP  # standard deviations within the groups
BLOCK_CELLS = 1 << 18


class Cloud(NamedTuple):
    """Centered points, on their principal axes from the widest down."""

    points: Floats
    blur: Floats  # the covariance that rounding hides: no group can be known to be tighter

    def take(self, rows: Ints) -> "Cloud":
        """Some of the points, on axes of their own."""
        centered = self.points[rows] - self.points[rows].mean(axis=0)
        return Cloud(centered, self.blur).along(principal_axes(centered))

    def along(self, axes: Floats) -> "Cloud":
        """The points in other coordinates."""
        return Cloud(self.points @ axes, axes.T @ self.blur @ axes)

    def first(self, count: int) -> "Cloud":
        """The first few axes."""
        return Cloud(self.points[:, :count], self.blur[:count, :count])


def column_moments(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation over the rows that hold it; a constant column gets a deviation of 1."""
    n, mean = len(values), values.mean(axis=0)
    if np.isnan(mean).any():
        n = np.maximum(n - np.isnan(values).sum(axis=0), 1)
        offsets = np.nan_to_num(values - (mean := np.nansum(values, axis=0) / n), copy=False)
    else:
        offsets = values - mean
    sd = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / n)
    return mean, np.where(sd > 0, sd, 1)


def standardize(values: Floats, center: Floats, scale: Floats, reach: float = CLIP) -> Floats:
    """A new array of ``values`` in standard deviations from the center, clipped, in single precision."""
    z = values - center
    z /= scale
    return np.clip(z, -reach, reach, out=z).astype(np.float32)


def complete(values: Floats, groups: Ints) -> Floats:
    """``values`` standardized, with its group's mean for a missing one. Without a column, they get one of zeros.

    A gap between groups counts for no more than FARTHEST_GAP, so that one far group does not squeeze the others."""
    if not values.shape[1]:
        return np.zeros((len(values), 1), dtype=np.float32)
    center, scale = column_moments(values)
    z, missing = (values - center) / scale, np.isnan(values)
    shares = (groups == np.arange(groups.max() + 1)[:, None]).astype(float)
    if has_gaps := missing.any():
        z[missing] = 0
    counts = np.maximum(shares @ ~missing if has_gaps else shares.sum(axis=1, keepdims=True), 1)
    means = shares @ z / counts
    widest = FARTHEST_GAP * np.sqrt(np.maximum(1 - (counts * means**2).sum(axis=0) / counts.sum(axis=0), 0))
    if has_gaps:
        z += missing * means[groups]
    for j in np.flatnonzero((widest > 1e-6) & (widest < np.ptp(means, axis=0))):
        order = np.argsort(means[:, j])
        z[:, j] -= np.append(0, np.maximum(np.diff(means[order, j]) - widest[j], 0).cumsum())[np.argsort(order)][groups]
        z[:, j] = (z[:, j] - z[:, j].mean()) / z[:, j].std()
    return np.clip(z, -CLIP, CLIP, out=z).astype(np.float32)


def embed(z: Floats) -> tuple[Cloud, Floats]:
    """Complete, standardized rows as a cloud, and the axes that lead there."""
    axes = principal_axes(centered := z - z.mean(axis=0))
    return Cloud((centered @ axes).astype(float), axes.T * rounding_variances(z) @ axes), axes


def rounding_variances(z: Floats) -> Floats:
    """The variance that ties hide in each complete column."""
    rounding = np.empty(z.shape[1])
    _cloud.rounding_variance(np.sort(np.ascontiguousarray(z.T, dtype=np.float32), axis=1), rounding)
    return rounding


def principal_axes(centered: Floats) -> Floats:
    """Columns x axes. A wide table gets subspace iteration, which is exact for the axes that stand out."""
    n, width = centered.shape
    count = min(MOST_AXES, width, max(n - 1, 1))
    basis: Floats = np.eye(width if width <= 3 * MOST_AXES else 0)
    if not len(basis):
        basis = centered[evenly(n, 2 * count)].T
        for matrix in (centered, centered.T, centered):  # LU keeps the columns apart for less than QR does
            basis = lu(matrix @ basis, permute_l=True, check_finite=False)[0]
        basis = qr(centered.T @ basis, mode="economic", check_finite=False)[0]
        centered = centered @ basis
    vectors = np.linalg.eigh(centered.T.astype(float) @ centered)[1]
    return (basis @ vectors[:, ::-1][:, :count]).astype(centered.dtype)


def evenly(n: int, most: int) -> Ints:
    """At most ``most`` of ``n`` positions, evenly spaced."""
    return ((np.arange(min(n, most)) + 0.5) * n / min(n, most)).astype(np.int64)


def whitening(covariance: Floats) -> Floats:
    """The axes along which a shrunken ``covariance`` is the identity."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(np.maximum(values, 0) + SHRINK * values.mean() + 1e-12)


def class_moments(cloud: Cloud, shares: Floats) -> tuple[Floats, Floats]:
    """The means of classes with these rows x classes weights, and their pooled covariance."""
    sizes, points = shares.sum(axis=0), cloud.points
    means = shares.T @ points / np.maximum(sizes, 1e-12)[:, None]
    scatter = (points.T * shares.sum(axis=1)) @ points - (means.T * sizes) @ means
    return means, scatter / max(sizes.sum() - np.count_nonzero(sizes), 1) + cloud.blur


def class_axes(cloud: Cloud, classes: Ints) -> Floats:
    """Axes along which ``classes`` are round. Those that part them come first, and thin ones count less."""
    white = whitening(class_moments(cloud, np.eye(classes.max() + 1)[classes])[1])
    values, vectors = np.linalg.eigh(white.T @ (cloud.points.T @ cloud.points) @ white / len(classes))
    # Shrinkage leaves a variance under 1 to directions that are thin within the classes and between them too.
    damping = np.sqrt(np.clip(1.44 * np.maximum(values - 0.7, 0.02) / np.maximum(values, 1e-9), 0, 1))
    return (white @ vectors * damping)[:, ::-1]


def discriminant(cloud: Cloud, shares: Floats, shrink: float) -> tuple[Floats, Floats]:
    """The slopes and intercepts of a linear discriminant, whose covariance gets ``shrink`` of its mean variance."""
    means, covariance = class_moments(cloud, shares)
    covariance.flat[:: len(covariance) + 1] += shrink * covariance.diagonal().mean() + 1e-9
    slopes = np.linalg.solve(covariance, means.T)
    return slopes, -0.5 * np.einsum("cj,jc->c", means, slopes)


def guess_classes(cloud: Cloud, shares: Floats) -> Floats:
    """Each row's class probabilities, from a discriminant that is shrunk as far as its labeled rows are few."""
    labeled = np.flatnonzero(shares.any(axis=1))
    shrink = cloud.points.shape[1] / max(len(labeled) - shares.shape[1], 1) / 4
    slopes, intercepts = discriminant(Cloud(cloud.points[labeled], cloud.blur), shares[labeled], shrink)
    return softmax(cloud.points @ slopes + intercepts, axis=1)


def nearest(queries: Floats, points: Floats, count: int) -> Ints:
    """For each query, the positions of the nearest ``count`` points, nearest first."""
    queries, points = queries.astype(np.float32, copy=False), points.astype(np.float32, copy=False)
    norms, doubled = np.einsum("ij,ij->i", points, points), np.ascontiguousarray(-2 * points.T)
    found, height = np.empty((len(queries), min(count, len(points))), dtype=np.int64), BLOCK_CELLS // len(points) + 1
    for start in range(0, len(queries), height):
        _graph.smallest(queries[start : start + height] @ doubled, norms, found[start : start + height])
    return found

"""Means and spreads of columns, and rows in standard deviations."""

import numpy as np

from ssmbc._typing import Floats, Ints

CLIP = 4.0  # standard deviations: more lets an outlier take an axis, and less flattens a small, far class
FARTHEST_GAP = 4 * CLIP  # standard deviations within the groups: more lets one far group squeeze the others


def column_moments(values: Floats) -> tuple[Floats, Floats]:
    """Return each column's mean and standard deviation over the rows that hold it. A constant gets a deviation of 1."""
    n = len(values)
    mean = values.mean(axis=0)
    if np.isnan(mean).any():
        n = np.maximum(n - np.isnan(values).sum(axis=0), 1)
        mean = np.nansum(values, axis=0) / n
        offsets = np.nan_to_num(values - mean, copy=False)
    else:
        offsets = values - mean
    sd = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / n)
    return mean, np.where(sd > 0, sd, 1)


def standardize(values: Floats, center: Floats, scale: Floats, reach: float = CLIP) -> Floats:
    """Return a new array of ``values`` in standard deviations from the center, clipped, in single precision."""
    z = values - center
    z /= scale
    return np.clip(z, -reach, reach, out=z).astype(np.float32)


def complete(values: Floats, groups: Ints, reach: float = CLIP) -> Floats:
    """Return ``values`` standardized and clipped, with its group's mean for a missing one.

    The means of two neighboring groups end at most FARTHEST_GAP apart. A table with no column gets one of zeros."""
    if not values.shape[1]:
        return np.zeros((len(values), 1), dtype=np.float32)
    center, scale = column_moments(values)
    z = (values - center) / scale
    is_missing = np.isnan(values)
    z[is_missing] = 0
    members = (groups == np.arange(groups.max() + 1)[:, None]).astype(float)
    counts = np.maximum(members @ ~is_missing, 1)
    means = members @ z / counts
    if is_missing.any():
        z += is_missing * means[groups]

    between = (counts * means**2).sum(axis=0) / counts.sum(axis=0)  # of a total variance of 1
    widest = FARTHEST_GAP * np.sqrt(np.maximum(1 - between, 0))
    for j in np.flatnonzero((widest > 1e-6) & (widest < np.ptp(means, axis=0))):
        closed = z[:, j] - _excess_gaps(means[:, j], widest[j])[groups]
        z[:, j] = (closed - closed.mean()) / closed.std()
    return np.clip(z, -reach, reach, out=z).astype(np.float32)


def _excess_gaps(means: Floats, widest: float) -> Floats:
    """Return how far each mean must move down for no two neighbors to lie more than ``widest`` apart."""
    order = np.argsort(means)
    excess = np.maximum(np.diff(means[order]) - widest, 0)
    return np.append(0, excess.cumsum())[np.argsort(order)]


def group_means(points: Floats, shares: Floats) -> Floats:
    """Return the mean of each group with these rows x groups weights, or 0 for an empty one."""
    return shares.T @ points / np.maximum(shares.sum(axis=0), 1e-12)[:, None]


def indicators(codes: Ints) -> Floats:
    """Return rows x the codes that occur, with 1 at each row's own."""
    return (codes[:, None] == np.unique(codes)).astype(float)

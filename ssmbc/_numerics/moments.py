"""Means and spreads of columns, and rows in standard deviations."""

import numpy as np

from ssmbc._typing import Floats, Ints

CLIP = 4.0  # standard deviations: more lets an outlier take an axis, and less flattens a small, far class
FARTHEST_GAP = 4 * CLIP  # standard deviations within the groups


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


def indicators(codes: Ints) -> Floats:
    """Rows x the codes that occur, with 1 at each row's own."""
    return (codes[:, None] == np.unique(codes)).astype(float)

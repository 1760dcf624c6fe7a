"""Rows as points on their principal axes."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lu, qr

from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Floats, Ints

MOST_AXES = 40  # more keep finer detail of a wide table, and cost time as their square
OVERSAMPLING = 2  # directions that a wide table is searched in, for each axis: more make the last axes more exact


class Embedding(NamedTuple):
    """Centered points, on their principal axes from the widest down."""

    points: Floats
    rounding: Floats  # the covariance that rounding hides: no group can be known to be tighter

    def take(self, rows: Ints) -> "Embedding":
        """Return some of the points, on principal axes of their own."""
        centered = self.points[rows] - self.points[rows].mean(axis=0)
        return Embedding(centered, self.rounding).along(principal_axes(centered))

    def along(self, axes: Floats) -> "Embedding":
        """Return the points in other coordinates."""
        return Embedding(self.points @ axes, axes.T @ self.rounding @ axes)

    def first(self, count: int) -> "Embedding":
        """Return the points on the first few axes."""
        return Embedding(self.points[:, :count], self.rounding[:count, :count])


def embed(z: Floats) -> tuple[Embedding, Floats]:
    """Return complete, standardized rows as an embedding, and the axes that lead there."""
    centered = z - z.mean(axis=0)
    axes = principal_axes(centered)
    rounding = axes.T * rounding_variances(z) @ axes
    return Embedding((centered @ axes).astype(float), rounding), axes


def rounding_variances(z: Floats) -> Floats:
    """Return the variance that ties hide in each complete column.

    A value that repeats another is taken to be rounded to a step h, the distance to the nearest different value. That
    hides a uniform error, whose variance is h^2 / 12."""
    n, width = z.shape
    ordered = np.sort(np.ascontiguousarray(z.T, dtype=np.float32), axis=1)
    steps = np.full((width, n + 1), np.inf, dtype=np.float32)  # no value lies beyond the ends of a column
    np.subtract(ordered[:, 1:], ordered[:, :-1], out=steps[:, 1:-1])
    steps = steps.ravel()

    # A run of ties is a run of steps of 0, between two other steps.
    is_tie = steps == 0
    edges = np.flatnonzero(is_tie[1:] != is_tie[:-1])
    before, last = edges[::2], edges[1::2]
    step = np.minimum(steps[before], steps[last + 1]).astype(float)
    step[np.isinf(step)] = 0  # in a constant column
    n_repeats = last - before
    return np.bincount(before // (n + 1), n_repeats * step**2 / 12, minlength=width) / max(n, 1)


def principal_axes(centered: Floats) -> Floats:
    """Return at most MOST_AXES principal axes, as columns x axes, from the widest down."""
    n, width = centered.shape
    count = min(MOST_AXES, width, max(n - 1, 1))
    if width <= (OVERSAMPLING + 1) * MOST_AXES:
        return _exact_axes(centered, count).astype(centered.dtype)
    basis = _leading_subspace(centered, OVERSAMPLING * count)
    return (basis @ _exact_axes(centered @ basis, count)).astype(centered.dtype)


def _exact_axes(centered: Floats, count: int) -> Floats:
    vectors = np.linalg.eigh(centered.T.astype(float) @ centered)[1]
    return np.ascontiguousarray(vectors[:, ::-1][:, :count])


def _leading_subspace(centered: Floats, size: int) -> Floats:
    """Return an orthonormal basis that holds the axes that stand out.

    These are two rounds of subspace iteration (Halko, Martinsson and Tropp 2011), from some of the rows."""
    basis = centered[evenly(len(centered), size)].T
    for matrix in (centered, centered.T, centered):  # LU keeps the columns apart for less than QR does
        basis = lu(matrix @ basis, permute_l=True, check_finite=False)[0]
    return qr(centered.T @ basis, mode="economic", check_finite=False)[0]

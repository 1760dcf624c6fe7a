"""Rows as points on their principal axes."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lu, qr

from ssmbc._ext.cloud import _cloud
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Floats, Ints

MOST_AXES = 40  # more keep finer detail of a wide table, and cost time as their square


class Embedding(NamedTuple):
    """Centered points, on their principal axes from the widest down."""

    points: Floats
    rounding: Floats  # the covariance that rounding hides: no group can be known to be tighter

    def take(self, rows: Ints) -> "Embedding":
        """Some of the points, on axes of their own."""
        centered = self.points[rows] - self.points[rows].mean(axis=0)
        return Embedding(centered, self.rounding).along(principal_axes(centered))

    def along(self, axes: Floats) -> "Embedding":
        """The points in other coordinates."""
        return Embedding(self.points @ axes, axes.T @ self.rounding @ axes)

    def first(self, count: int) -> "Embedding":
        """The first few axes."""
        return Embedding(self.points[:, :count], self.rounding[:count, :count])


def embed(z: Floats) -> tuple[Embedding, Floats]:
    """Complete, standardized rows as an embedding, and the axes that lead there."""
    axes = principal_axes(centered := z - z.mean(axis=0))
    return Embedding((centered @ axes).astype(float), axes.T * rounding_variances(z) @ axes), axes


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

"""The internal indices that need only each cluster's center and its scatter about it."""

import numpy as np
from scipy.spatial.distance import cdist

from ssmbc.metrics._pairs import Partition

CENTER_PAIRS_PER_BLOCK = 2**20
# Centers closer than this share of their clusters' radii differ by rounding alone.
COINCIDING = 1e-12


class Centroids:
    """The centers of a partition's clusters, and each row's squared distance to its own."""

    def __init__(self, partition: Partition) -> None:
        X = partition.X
        self._starts, self._sizes = partition.bounds[:-1], partition.sizes
        # Measuring from each cluster's first row survives a large offset, and leaves equal rows exactly no scatter.
        anchors = X[self._starts]
        residuals = X - np.repeat(anchors, self._sizes, axis=0)
        shifts = np.add.reduceat(residuals, self._starts) / self._sizes[:, None]
        residuals -= np.repeat(shifts, self._sizes, axis=0)
        self._centers = anchors - X[0] + shifts
        self._squares = np.einsum("ij,ij->i", residuals, residuals)

    def calinski_harabasz(self) -> float:
        """Between-cluster over within-cluster variance: inf with no scatter, and NaN if all rows are equal."""
        n_rows, n_clusters = len(self._squares), len(self._sizes)
        deviations = self._centers - np.average(self._centers, axis=0, weights=self._sizes)
        between = np.sum(self._sizes * np.square(deviations).sum(axis=1)) / (n_clusters - 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(between / (self._squares.sum() / (n_rows - n_clusters)))

    def davies_bouldin(self) -> float:
        """The mean of each cluster's worst overlap: inf if two centers coincide, and NaN if all rows are equal."""
        radii = np.add.reduceat(np.sqrt(self._squares), self._starts) / self._sizes
        if not (radii.any() or self._centers.any()):
            return np.nan
        total, step = 0.0, max(CENTER_PAIRS_PER_BLOCK // len(radii), 1)
        for start in range(0, len(radii), step):
            spans = radii[start : start + step, None] + radii
            gaps = cdist(self._centers[start : start + step], self._centers)
            np.fill_diagonal(gaps[:, start:], np.inf)
            if (gaps <= COINCIDING * spans).any():
                return np.inf
            total += (spans / gaps).max(axis=1).sum()
        return float(total / len(radii))

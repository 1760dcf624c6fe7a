"""A clustering in a subspace, reduced to the arrays that place a new row in it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ssmbc._methods.constrained.clusters import sum_moments
from ssmbc._typing import Bools, Floats, Ints


@dataclass(frozen=True)
class SubspaceStage:
    """Centers, of which a row takes the nearest. KMF has one stage per known class and one per round of phase 2."""

    subspace: Bools
    centers: Floats
    """Clusters × all features."""
    metric: Floats
    """Over the subspace: a weight per feature, or a matrix."""

    def distances(self, X: Floats) -> Floats:
        """Rows × clusters."""
        rows, centers = X[:, self.subspace], self.centers[:, self.subspace]
        if self.metric.ndim == 1:
            return cdist(rows * np.sqrt(self.metric), centers * np.sqrt(self.metric))
        factor = np.linalg.cholesky(self.metric)
        return cdist(rows @ factor, centers @ factor)

    def nearest(self, X: Floats) -> Ints:
        """Each row's cluster."""
        return self.distances(X).argmin(axis=1)


def cluster_means(X: Floats, labels: Ints) -> Floats:
    """The means of the clusters 0, 1, ... of ``labels``."""
    origins = np.zeros((labels.max() + 1, X.shape[1]))
    return sum_moments(X, labels, origins).about_means(origins)[0]


def subspace_distances(X: Floats, centroids: Floats, subspaces: Bools) -> Floats:
    """Rows × classes: the mean squared difference from each class's centroid, over that class's features."""
    pairs = zip(centroids, subspaces, strict=True)
    return np.array([((X[:, kept] - centroid[kept]) ** 2).mean(axis=1) for centroid, kept in pairs]).T

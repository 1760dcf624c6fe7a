"""The unsupervised baseline as a classifier, so that it can be scored on the same folds as the others."""

from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import AgglomerativeClustering
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin
from sklearn.metrics.cluster import contingency_matrix

from ssmbc._typing import Floats, Ints

N_COMPONENTS = 6
MIN_CORRELATION = 0.7
# Ward's method needs memory for every pair, so larger tables are thinned evenly.
MAX_ROWS = 5000


class WardClassifier(ClassifierMixin, BaseEstimator):
    """Ward's clusters, one per class. Labels only name them, and a new row takes the one with the nearest centroid.

    ``reduction`` is None, "pca" for the first six principal components, or "pca_features" for the features that
    correlate above 0.7 with one of those (the most correlated, if none does). Features must be standardized.
    """

    def __init__(self, reduction: str | None = None) -> None:
        self.reduction = reduction

    def fit(self, X: Floats, y: Ints) -> Self:
        self.axes_, self.columns_ = None, np.arange(X.shape[1])
        if self.reduction is not None:
            pca = PCA(min(N_COMPONENTS, *X.shape), svd_solver="full").fit(X)
            if self.reduction == "pca":
                self.axes_ = pca.components_
            else:
                loadings = np.abs(pca.components_.T) * np.sqrt(pca.explained_variance_)
                correlations = loadings.max(axis=1) / X.std(axis=0, ddof=1)
                self.columns_ = np.flatnonzero(correlations >= min(MIN_CORRELATION, correlations.max()))
        stride = -(-len(X) // MAX_ROWS)
        points, y = self._reduce(X[::stride]), y[::stride]
        self.classes_ = np.unique(y)
        clusters = AgglomerativeClustering(len(self.classes_)).fit_predict(points)
        _, matched = linear_sum_assignment(contingency_matrix(y, clusters), maximize=True)
        self.centroids_ = np.array([points[clusters == cluster].mean(axis=0) for cluster in matched])
        return self

    def predict(self, X: Floats) -> Ints:
        return self.classes_[pairwise_distances_argmin(self._reduce(X), self.centroids_)]

    def _reduce(self, X: Floats) -> Floats:
        return X[:, self.columns_] if self.axes_ is None else X @ self.axes_.T

"""Step 4.1.3: cluster every row in a known class's subspace, and keep the cluster that stands for the class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from ssmbc._methods.constrained.mpckm_estimator import MPCKMeans
from ssmbc._methods.kmf.stage import SubspaceStage, cluster_means
from ssmbc._runtime.convergence import inner_fits
from ssmbc._typing import Bools, Floats, Ints


@dataclass(frozen=True)
class GenuineCluster:
    """The cluster that holds most of a class's labeled rows."""

    stage: SubspaceStage
    index: int
    """Its position among the stage's centers."""
    members: Bools
    n_iter: int
    converged: bool


def find_genuine(X: Floats, subspace: Bools, codes: Ints, code: int, clusterer: BaseEstimator) -> GenuineCluster:
    """The genuine cluster of class ``code``. Ties go to the cluster with fewer rows labeled otherwise."""
    fitted = clone(clusterer)
    features = X[:, subspace]
    with inner_fits():  # KMF warns once for all its fits.
        labels = np.unique(fitted.fit_predict(features, codes), return_inverse=True)[1]
    own, other = (np.bincount(labels, rows) for rows in (codes == code, (codes >= 0) & (codes != code)))
    index = int(np.lexsort((other, -own))[0])
    centers = cluster_means(X, labels)
    stage = SubspaceStage(subspace, centers, _metric(fitted, features - centers[:, subspace][labels]))
    n_iter, converged = getattr(fitted, "n_iter_", 1), getattr(fitted, "converged_", True)
    return GenuineCluster(stage, index, labels == index, int(n_iter), bool(converged))


def _metric(fitted: Any, residuals: Floats) -> Floats:
    """MPCKM's own metric, if it has just one. For any other clusterer, the inverse variances within clusters."""
    if isinstance(fitted, MPCKMeans) and len(fitted.metrics_) == 1:
        return fitted.metrics_[0]
    return 1 / np.maximum((residuals**2).mean(axis=0), 1e-12)

"""Step 4.1.3: cluster every row in a known class's subspace, and keep the cluster that stands for the class."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from ssmbc._methods.constrained.mpckm_estimator import MPCKMeans
from ssmbc._methods.kmf.evidence import STRICT_LEVEL, is_divided, p_fewer_labels
from ssmbc._methods.kmf.stage import Stage, cluster_means
from ssmbc._runtime.convergence import inner_fits
from ssmbc._typing import Bools, Floats, Ints

PATIENCE = 3
"""The search for the number of clusters stops after this many counts in a row bring no gain."""


@dataclass(frozen=True)
class GenuineCluster:
    """The cluster that holds most of a class's labeled rows."""

    stage: Stage
    index: int
    """Its position among the stage's centers."""
    members: Bools
    attracted: Bools
    """The rows nearest to its center. Unlike ``members``, this owes nothing to a row's own label."""
    held_out: Bools
    """The rows that join it when their labels are withheld from the whole fit; ``attracted``, if that was not tried."""
    n_iter: int
    converged: bool


def find_genuine(X: Floats, subspace: Bools, codes: Ints, code: int, clusterer: BaseEstimator) -> GenuineCluster:
    """The genuine cluster of class ``code``. Ties go to the cluster with fewer rows labeled otherwise."""
    fitted, features = clone(clusterer), X[:, subspace]
    with inner_fits():  # KMF warns once for all its fits.
        labels = np.unique(fitted.fit_predict(features, codes), return_inverse=True)[1]
    own, other = (np.bincount(labels, rows) for rows in (codes == code, (codes >= 0) & (codes != code)))
    index = int(np.lexsort((other, -own))[0])
    centers = cluster_means(X, labels)
    stage = Stage(subspace, centers, _metric(fitted, features - centers[:, subspace][labels]))
    n_iter, converged = getattr(fitted, "n_iter_", 1), getattr(fitted, "converged_", True)
    attracted = _attracted(X, stage, labels, index, codes >= 0)
    return GenuineCluster(stage, index, labels == index, attracted, attracted, int(n_iter), bool(converged))


def search_genuine(
    X: Floats, subspace: Bools, codes: Ints, code: int, clusterer: BaseEstimator, counts: range
) -> GenuineCluster:
    """The best genuine cluster among the clusterings with each of ``counts`` clusters.

    With too few clusters it swallows a hidden class, and with too many it loses its own rows.
    """
    candidates = (clone(clusterer).set_params(n_clusters=count) for count in counts)
    chosen = next(candidates)
    best, n_failures = find_genuine(X, subspace, codes, code, chosen), 0
    for candidate in candidates:
        found = find_genuine(X, subspace, codes, code, candidate)
        if _is_better(found.attracted, best.attracted, X[:, subspace], codes == code):
            chosen, best, n_failures = candidate, found, 0
        elif (n_failures := n_failures + 1) == PATIENCE:
            break
    return replace(best, held_out=_cross_fit(X, subspace, codes, code, chosen))


def _is_better(new: Bools, old: Bools, X: Floats, is_own: Bools) -> bool:
    """Whether the rows ``new`` stand for the class better than the rows ``old``.

    Lee and Liu's (2003) score for positive and unlabeled data, recall² over the share of all rows taken, is precision ×
    recall up to a constant. Shedding any part that happens to hold no label raises it, so that takes evidence too.
    """
    new_hits, old_hits = int(np.sum(new & is_own)), int(np.sum(old & is_own))
    if new_hits**2 / max(new.sum(), 1) <= old_hits**2 / max(old.sum(), 1):
        return False
    return new_hits > old_hits or p_fewer_labels(~new[old], is_own[old]) < STRICT_LEVEL or is_divided(X[old])


def _cross_fit(X: Floats, subspace: Bools, codes: Ints, code: int, clusterer: BaseEstimator) -> Bools:
    """Which rows join the genuine cluster when their own half of the labels is withheld, unless it is the only one."""
    folds = np.empty(len(X), dtype=np.int64)
    folds[np.argsort(codes, kind="stable")] = np.arange(len(X)) % 2
    is_sole = np.bincount(codes + 1)[codes + 1] == 1
    halves = (np.where((folds == fold) & ~is_sole, -1, codes) for fold in (0, 1))
    return np.where(folds == 0, *(find_genuine(X, subspace, half, code, clusterer).members for half in halves))


def _attracted(X: Floats, stage: Stage, labels: Ints, index: int, is_labeled: Bools) -> Bools:
    """Which rows are nearest to center ``index``, each labeled row being left out of its own center."""
    distances, rows = stage.distances(X), np.flatnonzero(is_labeled)
    sizes = np.bincount(labels)[labels[rows]]
    distances[rows, labels[rows]] *= sizes / np.maximum(sizes - 1, 1)
    return distances.argmin(axis=1) == index


def _metric(fitted: Any, residuals: Floats) -> Floats:
    """MPCKM's own metric, if it has just one. For any other clusterer, the inverse variances within clusters."""
    if isinstance(fitted, MPCKMeans) and len(fitted.metrics_) == 1:
        return fitted.metrics_[0]
    return 1 / np.maximum((residuals**2).mean(axis=0), 1e-12)

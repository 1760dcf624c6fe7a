"""CLWC: constrained locally weighted clustering."""

import warnings

import numpy as np

from ssmbc._methods.constrained.clusters import Clusters
from ssmbc._methods.constrained.clwc import Clwc
from ssmbc._methods.constrained.estimator import ConstrainedKMeans
from ssmbc._methods.constrained.grouped import GroupedRows
from ssmbc._methods.constrained.iterate import Solution
from ssmbc._runtime.options import check_count
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Seed
from ssmbc.exceptions import OptionError


class CLWC(ConstrainedKMeans):
    """K-means with hard constraints, in which each cluster weights the features (Cheng, Hua and Vu 2008).

    Must-linked rows always share a cluster, and constraints that contradict each other are an error that names a pair.
    A cannot-link is broken only where every cluster is barred; with at least as many clusters as classes, that warns.

    Parameters
    ----------
    n_clusters : int, optional
        By default the number of known classes, so that no new class is found.
    n_init : int
        The number of starts. The one with the least objective is kept.
    max_iter : int
    tol : float
        Stop when no row moves, or when the objective on standardized features changes by less than this much per row.
    n_jobs : int, optional
        Threads. They do not change the result.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Known classes keep their codes, and new ones follow, largest first.
    classes_, n_known_classes_ : the known classes and then the new ones, and how many are known.
    n_clusters_ : int
        The clusters that hold rows. Fewer than asked for only if no free row would fill the others.
    cluster_labels_, cluster_centers_ : each cluster's class, and its center.
    weights_ : ndarray of shape (n_clusters_, n_features)
        In the units of X. A constant feature has 0, and each cluster's other weights have a product of 1.
    scale_ : ndarray of shape (n_features,)
        Each feature's standard deviation (1 for a constant).
    objective_ : float
        The sum of the rows' weighted squared distances to their centers.
    n_iter_, converged_ : of the start that was kept.
    """

    _links_are_hard = True

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_init: int = 10,
        max_iter: int = 300,
        tol: float = 1e-5,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _search(
        self, table: GroupedRows, prices: Floats | None, rng: np.random.Generator, threads: Threads
    ) -> Solution:
        if self.n_clusters is None and not table.links.n_classes:
            raise OptionError("No row is labeled, so CLWC cannot tell the number of clusters. Give n_clusters.")
        n_clusters = table.links.n_classes if self.n_clusters is None else self.n_clusters
        check_count("n_clusters", n_clusters, 1, "None")
        method = Clwc(table, n_clusters)
        solution = self._solve(method, rng, threads)
        n_broken = method.count_broken(solution.labels)
        if n_broken and n_clusters >= table.links.n_classes:
            warnings.warn(
                f"CLWC found no way to keep {n_broken} of the cannot-links with {n_clusters} clusters. "
                "Raise n_clusters, or remove some.",
                stacklevel=3,
            )
        return solution

    def _keep_metrics(self, table: GroupedRows, solution: Solution, clusters: Clusters) -> None:
        typical_variance = np.exp(2 * np.log(table.scale).sum() / max(np.count_nonzero(table.ranges), 1))
        self.objective_ = float(solution.objective * typical_variance)
        self.weights_ = clusters.metrics * (typical_variance / table.scale**2)

    def _fitted_metrics(self) -> tuple[Floats, Floats]:
        return self.weights_, np.zeros(1)

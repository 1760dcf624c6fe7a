"""MPCKMeans: metric pairwise constrained K-means."""

from dataclasses import replace
from typing import Literal

import numpy as np

from ssmbc._discovery.partition import Inquiry, Verdict
from ssmbc._discovery.rule import LABELINGS
from ssmbc._methods.constrained.clusters import Clusters
from ssmbc._methods.constrained.estimator import ConstrainedKMeans
from ssmbc._methods.constrained.grouped import GroupedRows
from ssmbc._methods.constrained.iterate import Solution
from ssmbc._methods.constrained.mpckm import Mpckm, MpckmSettings, measure_spans
from ssmbc._runtime.options import check_amount, check_choice, check_count, check_share
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints, Seed
from ssmbc.exceptions import OptionError

MAX_METRIC_ENTRIES = 25_000_000
"""Clusters × features² for full metrics: each copy of them then takes 200 MB."""
THESIS_CLUSTERS = 20
"""Where the thesis's rule stops by default, since the objective may fall until each row has a cluster."""


class MPCKMeans(ConstrainedKMeans):
    """K-means with soft must-links and cannot-links, and a learned metric (Bilenko, Basu and Mooney 2004).

    Parameters
    ----------
    n_clusters : int, "auto" or "thesis"
        "auto" is the known classes, and the groups that pass the rule for a new class. "thesis" adds a cluster for as
        long as the objective falls, which finds too many.
    alpha : float
        For "auto": the most chance that a table with no new class is given one.
    labeling : {"auto", "random", "picked"}
        How the labeled rows were chosen, as in ``SubspaceMixture``.
    metric : {"diagonal", "full"}
        One weight per feature, or a Mahalanobis matrix.
    per_cluster : bool
        One metric for each cluster instead of one for all. Each cluster then needs many more rows than its metric
        has dimensions.
    must_link_weight, cannot_link_weight : float
        The price of a broken link, relative to a row's distance to its center.
    max_clusters : int, optional
        The most that "auto" or "thesis" may choose. By default the first has no limit, and the second 20.
    n_init : int
        The number of starts. The one with the least objective is kept.
    max_iter : int
    tol : float
        Stop when no row moves, or when the objective changes by less than this much per row.
    n_jobs : int, optional
        Threads. They do not change the result.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Known classes keep their codes, and new ones follow, largest first. A labeled row can leave its class.
    classes_, n_known_classes_ : the known classes and then the new ones, and how many are known.
    n_clusters_ : int
        The clusters that hold rows. Fewer than asked for only if no free row would fill the others.
    cluster_labels_, cluster_centers_ : each cluster's class, and its center.
    cluster_prices_ : ndarray of shape (n_clusters_,)
        What a row pays to join each cluster. It is 0 but for a small class that "auto" found, and keeps that small.
    metrics_ : ndarray of shape (n_metrics, n_features) or (n_metrics, n_features, n_features)
        In the units of X; ``n_metrics`` is ``n_clusters_`` with ``per_cluster``, and 1 without.
    spans_ : ndarray of shape (n_clusters_, n_features)
        A broken cannot-link costs the squared length of its cluster's span, less that of the pair's difference.
    scale_ : ndarray of shape (n_features,)
        Each feature's standard deviation (1 for a constant).
    objective_ : float
    objective_path_ : ndarray of shape (n_tried, 2)
        Each number of clusters that was tried, and its objective.
    candidates_, candidate_of_, detectable_size_ : as in ``SubspaceMixture`` for "auto", and otherwise None.
    labels_are_random_ : bool
        Whether the fit took the labeled rows for a random sample of each class.
    n_iter_, converged_ : of the solution that was kept.
    """

    _links_are_hard = False

    def __init__(
        self,
        n_clusters: int | Literal["auto", "thesis"] = "auto",
        *,
        alpha: float = 0.03,
        labeling: str = "auto",
        metric: Literal["diagonal", "full"] = "diagonal",
        per_cluster: bool = False,
        must_link_weight: float = 1.0,
        cannot_link_weight: float = 1.0,
        max_clusters: int | None = None,
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 1e-5,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.alpha = alpha
        self.labeling = labeling
        self.metric = metric
        self.per_cluster = per_cluster
        self.must_link_weight = must_link_weight
        self.cannot_link_weight = cannot_link_weight
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _seek_classes(self, X: Floats, codes: Ints, groups: Ints | None) -> Verdict | None:
        check_share("alpha", self.alpha)
        check_choice("labeling", self.labeling, LABELINGS)
        if self.max_clusters is not None:
            check_count("max_clusters", self.max_clusters, 1, "None")
        if self.n_clusters != "auto":
            return None
        most_new = self.max_clusters and max(self.max_clusters - codes.max() - 1, 0)
        return Inquiry.of(X, codes, groups).judge(self.alpha, self.labeling, most_new, self.n_jobs)

    def _search(
        self, table: GroupedRows, prices: Floats | None, rng: np.random.Generator, threads: Threads
    ) -> Solution:
        settings = self._settings()
        counts = self._counts(table)
        n_rows, n_features = table.X.shape
        if settings.full and counts[-1] * n_features**2 > MAX_METRIC_ENTRIES:
            raise OptionError(
                f'metric="full" with {counts[-1]} clusters and {n_features:,} features is past the limit of '
                f'{MAX_METRIC_ENTRIES:,} for clusters × features². Use metric="diagonal", or fewer features.'
            )
        best, path = None, []
        for count in counts:
            solution = self._solve(Mpckm(table, count, settings, prices), rng, threads)
            path.append((count, solution.objective))
            if best is not None and solution.objective >= best.objective - 1e-9 * n_rows:
                break
            best = solution
        assert best is not None
        units = 2 * n_rows * np.log(table.scale).sum()
        self.objective_path_ = np.array(path) + np.array([0, units])
        return replace(best, objective=best.objective + units)

    def _settings(self) -> MpckmSettings:
        check_choice("metric", self.metric, ("diagonal", "full"))
        check_choice("per_cluster", self.per_cluster, (True, False))
        check_amount("must_link_weight", self.must_link_weight)
        check_amount("cannot_link_weight", self.cannot_link_weight)
        return MpckmSettings(self.metric == "full", self.per_cluster, self.must_link_weight, self.cannot_link_weight)

    def _counts(self, table: GroupedRows) -> range:
        """The numbers of clusters to try."""
        fewest = max(table.links.n_classes, 1)
        if self.n_clusters == "auto":  # the new classes are linked as the known ones are
            return range(fewest, fewest + 1)
        if self.n_clusters == "thesis":
            return range(fewest, max(fewest, min(self.max_clusters or THESIS_CLUSTERS, len(table.X))) + 1)
        check_count("n_clusters", self.n_clusters, 1, '"auto" or "thesis"')
        return range(self.n_clusters, self.n_clusters + 1)

    def _keep_metrics(self, table: GroupedRows, solution: Solution, clusters: Clusters) -> None:
        self.objective_ = float(solution.objective)
        self.metrics_ = clusters.metrics / (np.outer(table.scale, table.scale) if clusters.full else table.scale**2)
        self.spans_ = measure_spans(table, clusters) * table.scale

    def _fitted_metrics(self) -> tuple[Floats, Floats]:
        if self.metrics_.ndim == 3:
            return self.metrics_, 2 * np.log(np.linalg.cholesky(self.metrics_).diagonal(axis1=1, axis2=2)).sum(axis=1)
        return self.metrics_, np.log(self.metrics_).sum(axis=1)

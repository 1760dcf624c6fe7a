"""The loop that MPCKM and CLWC share: assign the rows, update the centers and metrics, and stop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from ssmbc._methods.constrained.clusters import Clusters, Moments, NearestCenter, sum_moments
from ssmbc._methods.constrained.grouped import GroupedRows
from ssmbc._methods.constrained.start import choose_start
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints


@dataclass(frozen=True)
class Solution:
    """A fit in the table's units and order. ``labels`` are the last assignment, made under ``clusters``."""

    clusters: Clusters
    labels: Ints
    objective: float
    n_iter: int
    converged: bool


class Algorithm(ABC):
    """What sets one constrained K-means apart from another, for one table and one number of clusters."""

    def __init__(self, table: GroupedRows, n_clusters: int, prices: Floats | None = None) -> None:
        """Any ``prices`` are what a row pays to join each linked class. Each class then has one cluster."""
        self.table, self.n_clusters, self.prices = table, n_clusters, prices

    @abstractmethod
    def start(self, centers: Floats, weights: Floats) -> Clusters:
        """Clusters with these centers that all weight the features alike."""

    @abstractmethod
    def assign_linked(self, clusters: Clusters, labels: Ints) -> float:
        """Update the constrained rows' ``labels``, and return the penalty for the links they break."""

    @abstractmethod
    def update(self, centers: Floats, counts: Floats, scatter: Floats) -> Clusters:
        """Clusters with these centers, and the best metrics for the last assignment."""

    def rank(self, solution: Solution) -> tuple[float, ...]:
        """The key by which starts are compared: the least is kept."""
        return (solution.objective,)

    def solve(self, n_init: int, max_iter: int, tol: float, rng: np.random.Generator, threads: Threads) -> Solution:
        """The best solution of ``n_init`` starts."""
        if self.table.links.n_classes >= self.n_clusters:
            n_init = 1  # The classes fix every center, so all starts are the same.
        starts = (choose_start(self.table, self.n_clusters, attempt == 0, rng) for attempt in range(n_init))
        return min((self._iterate(*start, max_iter, tol, threads) for start in starts), key=self.rank)

    def _iterate(
        self, centers: Floats, weights: Floats, seeds: Ints, max_iter: int, tol: float, threads: Threads
    ) -> Solution:
        table, n_linked = self.table, len(self.table.linked)
        clusters = self.start(centers, weights)
        if self.prices is not None:
            clusters = replace(clusters, prices=self.prices[seeds])
        homes = NearestCenter(clusters).assign(table.group_means)[0]
        homes[seeds] = np.arange(len(seeds))
        labels = np.concatenate([np.repeat(homes, table.sizes), np.zeros(len(table.free), dtype=np.int64)])
        objective, n_iter = np.inf, 0
        while True:
            n_iter += 1
            last_labels, last_objective = labels.copy(), objective
            penalty = self.assign_linked(clusters, labels[:n_linked])
            moments = sum_moments(table.linked, labels[:n_linked], clusters.centers, clusters.full)
            moments = NearestCenter(clusters).sweep(table.free, labels[n_linked:], moments, threads)
            objective = (clusters.metrics * moments.scatter).sum() + (moments.counts * clusters.offsets).sum() + penalty
            converged = n_iter > 1 and (
                np.array_equal(labels, last_labels) or abs(last_objective - objective) < tol * len(labels)
            )
            if converged or n_iter == max_iter:
                return Solution(clusters, labels, float(objective), n_iter, bool(converged))
            clusters = self._next_clusters(clusters, moments)

    def _next_clusters(self, clusters: Clusters, moments: Moments) -> Clusters:
        """Update the clusters. An empty one restarts at a worst-fitting free row, with the metric that row had."""
        centers, scatter = moments.about_means(clusters.centers)
        clusters = replace(self.update(centers, moments.counts, scatter), prices=clusters.prices)
        empty = np.flatnonzero(moments.counts == 0)
        if len(empty):
            homes, costs = NearestCenter(clusters).assign(self.table.free)
            misfits = costs - clusters.offsets[homes]
            worst = np.argsort(-misfits, kind="stable")[: len(empty)]
            worst = worst[misfits[worst] > 1e-9]
            empty = empty[: len(worst)]
            clusters.centers[empty] = self.table.free[worst]
            if len(clusters.metrics) > 1:
                clusters.metrics[empty] = clusters.metrics[homes[worst]]
                clusters.log_dets[empty] = clusters.log_dets[homes[worst]]
        return clusters

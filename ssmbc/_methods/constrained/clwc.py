"""CLWC (Cheng, Hua and Vu 2008): links are hard, and each cluster weights the features, with a product of one."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from ssmbc._ext.mpckm import _mpckm
from ssmbc._methods.constrained.clusters import Clusters
from ssmbc._methods.constrained.grouped import GroupedRows
from ssmbc._methods.constrained.iterate import Algorithm, Solution
from ssmbc._typing import Floats, Ints


class Clwc(Algorithm):
    """CLWC's assignment of chunklets (groups that move whole), and its weight update."""

    def __init__(self, table: GroupedRows, n_clusters: int) -> None:
        super().__init__(table, n_clusters)
        self._largest_first = np.argsort(-table.sizes, kind="stable")
        self._neighbors = table.links.cannot.indptr.astype(np.int64), table.links.cannot.indices.astype(np.int64)

    def start(self, centers: Floats, weights: Floats) -> Clusters:
        return self._weigh(centers, np.tile(1 / weights, (self.n_clusters, 1)))

    def assign_linked(self, clusters: Clusters, labels: Ints) -> float:
        table, n_classes = self.table, self.table.links.n_classes
        costs = table.group_scatter @ clusters.metrics.T
        for h, (center, weights) in enumerate(zip(clusters.centers, clusters.metrics, strict=True)):
            costs[:, h] += table.sizes * ((table.group_means - center) ** 2 @ weights)
        homes = np.full(len(costs), -1, dtype=np.int64)
        if n_classes <= self.n_clusters:
            homes[:n_classes] = linear_sum_assignment(costs[:n_classes])[1]
        _mpckm.place_chunklets(costs, self._largest_first, table.sizes, *self._neighbors, homes)
        labels[:] = np.repeat(homes, table.sizes)
        return 0.0

    def update(self, centers: Floats, counts: Floats, scatter: Floats) -> Clusters:
        return self._weigh(centers, np.maximum(scatter / np.maximum(counts, 1)[:, None], self.table.floors))

    def count_broken(self, labels: Ints) -> int:
        """The number of cannot-links between chunklets that share a cluster."""
        homes = labels[self.table.starts[:-1]]
        first, second = self.table.links.cannot.nonzero()
        return int(np.count_nonzero(homes[first] == homes[second])) // 2

    def rank(self, solution: Solution) -> tuple[float, ...]:
        return self.count_broken(solution.labels), solution.objective

    def _weigh(self, centers: Floats, variances: Floats) -> Clusters:
        """Weights in inverse proportion to the variances. A constant feature gets 0 and stays out of the product."""
        varies = self.table.ranges > 0
        typical = np.exp(np.log(variances[:, varies]).sum(axis=1, keepdims=True) / max(varies.sum(), 1))
        return Clusters(centers, varies * typical / variances, np.zeros(self.n_clusters))

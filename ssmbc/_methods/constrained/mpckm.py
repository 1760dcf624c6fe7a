"""MPCKM (Bilenko, Basu and Mooney 2004; eq. 2.27 of the thesis): links are soft, and broken ones shape the metric."""

from dataclasses import dataclass

import numpy as np

from ssmbc._ext.mpckm import _mpckm
from ssmbc._methods.constrained.clusters import Clusters
from ssmbc._methods.constrained.grouped import GroupedRows
from ssmbc._methods.constrained.iterate import Algorithm
from ssmbc._typing import Floats, Ints


@dataclass(frozen=True)
class MpckmSettings:
    """The kind of metric, and the weights of the two kinds of link."""

    full: bool
    per_cluster: bool
    must_weight: float
    cannot_weight: float


class Mpckm(Algorithm):
    """MPCKM's assignment of constrained rows, and its metric update."""

    def __init__(
        self, table: GroupedRows, n_clusters: int, settings: MpckmSettings, prices: Floats | None = None
    ) -> None:
        super().__init__(table, n_clusters, prices)
        self.settings = settings
        self.n_metrics = n_clusters if settings.per_cluster else 1
        self._rows = _mpckm.LinkedRows(
            table.linked, table.starts, table.links.must, table.links.cannot, n_clusters, self.n_metrics, settings.full
        )
        # What the links broken by the last assignment add to each cluster's scatter.
        width = len(table.floors)
        shape = (n_clusters, width, width) if settings.full else (n_clusters, width)
        self._must_scatter: Floats = np.zeros(shape)
        self._cannot_scatter: Floats = np.zeros(shape)

    def start(self, centers: Floats, weights: Floats) -> Clusters:
        metric = np.diag(weights) if self.settings.full else weights
        log_dets = np.full(self.n_metrics, np.log(weights).sum())
        return Clusters(centers, np.repeat(metric[None], self.n_metrics, axis=0), log_dets)

    def assign_linked(self, clusters: Clusters, labels: Ints) -> float:
        if not len(labels):
            return 0.0
        settings = self.settings
        spans = measure_spans(self.table, clusters)
        metrics = clusters.metrics.reshape(self.n_metrics, -1)
        offsets = clusters.squared_norms(clusters.centers) + clusters.offsets
        ceilings = clusters.squared_norms(spans)
        self._rows.assign(
            clusters.centers, metrics, offsets, ceilings, settings.must_weight, settings.cannot_weight, labels
        )

        must: Floats = np.zeros((self.n_clusters, metrics.shape[1]))
        cannot: Floats = np.zeros_like(must)
        n_broken = np.zeros(self.n_clusters)
        self._rows.add_broken_links(labels, must, cannot, n_broken)
        if settings.full:
            must, cannot = (_symmetrize(sums.reshape(self._must_scatter.shape)) for sums in (must, cannot))
            cannot = n_broken[:, None, None] * spans[:, :, None] * spans[:, None, :] - cannot
        else:
            cannot = n_broken[:, None] * spans**2 - cannot
        self._must_scatter, self._cannot_scatter = settings.must_weight / 2 * must, settings.cannot_weight * cannot
        return float((clusters.metrics * (self._must_scatter + self._cannot_scatter)).sum())

    def update(self, centers: Floats, counts: Floats, scatter: Floats) -> Clusters:
        scatter, cannot = scatter + self._must_scatter, self._cannot_scatter
        if not self.settings.per_cluster:
            counts, scatter, cannot = (sums.sum(axis=0, keepdims=True) for sums in (counts, scatter, cannot))
        counts = np.maximum(counts, 1)
        floors = self.table.floors
        if not self.settings.full:
            variances = np.maximum((scatter + cannot) / counts[:, None], floors)
            return Clusters(centers, 1 / variances, -np.log(variances).sum(axis=1))

        if cannot.any():  # Its negative directions would reward a metric for growing without end.
            values, vectors = np.linalg.eigh(cannot)
            scatter = scatter + (vectors * np.maximum(values, 0)[:, None, :]) @ vectors.mT
        units = np.sqrt(np.outer(floors, floors))
        values, vectors = np.linalg.eigh(scatter / counts[:, None, None] / units)
        values = np.maximum(values, np.maximum(1e-12 * values[:, -1:], 1))
        metrics = _symmetrize((vectors / values[:, None, :]) @ vectors.mT / units)
        return Clusters(centers, metrics, -np.log(values * floors).sum(axis=1))


def measure_spans(table: GroupedRows, clusters: Clusters) -> Floats:
    """For each cluster, a vector as long under its metric as the difference of any two constrained rows, or longer.

    It stands in for the farthest pair, which would take quadratic time to find. Under a diagonal metric it is the range
    of each feature. Under a full one it is twice the constrained row farthest from the mean.
    """
    spans, rows = table.ranges, table.linked
    if clusters.full and len(rows):
        spans = 2 * rows[[np.einsum("ij,ij->i", rows @ metric, rows).argmax() for metric in clusters.metrics]]
    return np.broadcast_to(spans, clusters.centers.shape)


def _symmetrize(matrices: Floats) -> Floats:
    return (matrices + matrices.mT) / 2

"""Centers with metrics, and the two passes over rows that every sweep makes: nearest center, and sums by cluster."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ssmbc._ext.mpckm import _mpckm
from ssmbc._runtime.threads import Threads, use_simd
from ssmbc._typing import Floats, Ints

CHUNK_WORK = 2_000_000
"""Multiply-adds per task. Chunks do not depend on the number of threads, so neither do the sums."""


@dataclass(frozen=True)
class Clusters:
    """A row's cost in a cluster is its squared distance to the center, plus a price, less the metric's log det."""

    centers: Floats
    """Clusters × features."""
    metrics: Floats
    """One for all clusters or one for each: their diagonals (2 dimensions) or the full matrices (3)."""
    log_dets: Floats
    """One per metric."""
    prices: Floats | float = 0.0
    """One for each cluster, or one for all."""

    @property
    def offsets(self) -> Floats:
        """What a row costs in each cluster beside its distance."""
        return np.zeros(len(self.centers)) + self.prices - self.log_dets

    @property
    def full(self) -> bool:
        return self.metrics.ndim == 3

    def take(self, kept: Ints) -> "Clusters":
        """Only these clusters, in this order."""
        metrics = kept if len(self.metrics) > 1 else [0]
        prices = np.broadcast_to(self.prices, len(self.centers))
        return Clusters(self.centers[kept], self.metrics[metrics], self.log_dets[metrics], prices[kept])

    def squared_norms(self, vectors: Floats) -> Floats:
        """The squared norm of each cluster's vector under that cluster's metric."""
        if self.full:
            return (vectors[:, None, :] @ self.metrics @ vectors[:, :, None]).ravel()
        return (self.metrics * vectors**2).sum(axis=1)


@dataclass(frozen=True)
class Moments:
    """By cluster: the number of rows, and the sum and the scatter of their offsets from the center."""

    counts: Floats
    sums: Floats
    scatter: Floats

    def __add__(self, other: Self) -> "Moments":
        return Moments(self.counts + other.counts, self.sums + other.sums, self.scatter + other.scatter)

    def about_means(self, centers: Floats) -> tuple[Floats, Floats]:
        """Each cluster's mean (its center, if it is empty), and the scatter about that."""
        shifts = self.sums / np.maximum(self.counts, 1)[:, None]
        excess = shifts[:, :, None] * self.sums[:, None, :] if self.scatter.ndim == 3 else shifts * self.sums
        return centers + shifts, self.scatter - excess


def sum_moments(X: Floats, labels: Ints, centers: Floats, full: bool = False) -> Moments:
    """The moments of the rows about their centers."""
    n_clusters, n_features = centers.shape
    width = n_features**2 if full else n_features
    counts, sums, scatter = np.zeros(n_clusters), np.zeros(centers.shape), np.zeros((n_clusters, width))
    for rows in _chunks(len(X), width):
        _mpckm.add_moments(X[rows], labels[rows], centers, counts, sums, scatter, use_simd())
    return Moments(counts, sums, scatter.reshape(n_clusters, n_features, n_features) if full else scatter)


class NearestCenter:
    """Gives rows under no constraint their cheapest cluster."""

    def __init__(self, clusters: Clusters) -> None:
        self._clusters = clusters
        centers = clusters.centers
        if clusters.full:
            factors = np.ascontiguousarray(np.linalg.cholesky(clusters.metrics).mT)
            centers, weights = (factors @ centers[:, :, None])[:, :, 0], np.ones(centers.shape)
        else:
            factors, weights = np.empty((0, 1, 1)), clusters.metrics * np.ones(centers.shape)
        self._parameters = (centers, weights, factors, clusters.offsets)
        self._row_work = centers.size + factors.size

    def assign(self, X: Floats) -> tuple[Ints, Floats]:
        """Each row's cluster and its cost there."""
        labels, costs = np.empty(len(X), dtype=np.int64), np.empty(len(X))
        for rows in _chunks(len(X), self._row_work):
            _mpckm.nearest_centers(X[rows], *self._parameters, labels[rows], costs[rows], use_simd())
        return labels, costs

    def sweep(self, X: Floats, labels: Ints, moments: Moments, threads: Threads) -> Moments:
        """Fill ``labels``, and return ``moments`` with these rows added, reading each chunk from memory once."""

        def sweep_chunk(rows: slice) -> Moments:
            labels[rows] = self.assign(X[rows])[0]
            return sum_moments(X[rows], labels[rows], self._clusters.centers, self._clusters.full)

        chunks = _chunks(len(X), self._row_work)
        batch = 8 * threads.count  # Bounds the partial sums held at once.
        for first in range(0, len(chunks), batch):
            moments = sum(threads.map(sweep_chunk, chunks[first : first + batch]), start=moments)
        return moments


def _chunks(n_rows: int, row_work: int) -> list[slice]:
    size = max(CHUNK_WORK // row_work, 128)
    return [slice(first, first + size) for first in range(0, n_rows, size)]

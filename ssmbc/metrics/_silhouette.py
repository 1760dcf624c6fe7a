"""The silhouette, from each row's summed distance to its own cluster and its least mean distance to another."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Floats, Ints

WIDE_FEATURES = 64
"""From here on, matrix products are quicker than the kernel's differences."""
BLOCK_ROWS, BLOCK_CELLS = 1024, 2**22
"""A larger block leaves the cache and keeps Ctrl-C waiting, and a smaller one slows the matrix products."""
CANCELLED = 1e-4
"""A squared distance below this share of the rows' squared norms has lost four digits, so it is measured again."""


def mean_width(own: Floats, nearest: Floats, sizes: Ints) -> float:
    """The mean silhouette width. A row alone in its cluster, or at distance 0 from two clusters, scores 0."""
    n_others = np.repeat(sizes - 1, sizes)
    own = own / np.maximum(n_others, 1)
    larger = np.maximum(own, nearest)
    scored = (n_others > 0) & (larger > 0)
    return float(np.sum((nearest - own)[scored] / larger[scored]) / len(own))


def wide_silhouette(X: Floats, bounds: Ints, n_jobs: int | None) -> float:
    """The silhouette of rows sorted by cluster, by BLAS. Each pair of blocks is measured once, and serves both."""
    centered, sums = X - X.mean(axis=0), _ClusterSums(bounds)
    norms = np.einsum("ij,ij->i", centered, centered)
    height = int(np.clip(BLOCK_CELLS // X.shape[1], 1, BLOCK_ROWS))
    blocks = [slice(first, min(first + height, len(X))) for first in range(0, len(X), height)]

    def measure(rows: slice, others: slice) -> Floats:
        squares = centered[rows] @ centered[others].T
        squares *= -2
        squares += norms[rows, None]
        squares += norms[others]
        is_cancelled = squares <= 2 * CANCELLED * norms[rows, None]  # close rows have nearly equal norms
        if others == rows:
            np.fill_diagonal(squares, 0)
            np.fill_diagonal(is_cancelled, False)
        for row in np.flatnonzero(is_cancelled.any(axis=1)):
            squares[row, is_cancelled[row]] = cdist(X[rows][[row]], X[others][is_cancelled[row]], "sqeuclidean")[0]
        distances = np.sqrt(squares, out=squares)
        if others != rows:
            sums.add(others, rows, distances.T)
        return distances

    with single_blas_thread(), Threads(n_jobs) as threads:
        for position, rows in enumerate(blocks):
            for first in range(position, len(blocks), 2 * threads.count):
                batch = blocks[first : first + 2 * threads.count]
                for others, distances in zip(batch, threads.map(partial(measure, rows), batch), strict=True):
                    sums.add(rows, others, distances)
    return mean_width(sums.own, sums.nearest, np.diff(bounds))


class _ClusterSums:
    """Each row must meet the others in order. Then only the sum of the cluster at hand needs keeping."""

    def __init__(self, bounds: Ints) -> None:
        self._bounds, self._cluster = bounds, np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        self._unfinished, self.own = np.zeros((2, bounds[-1]))
        self.nearest = np.full(bounds[-1], np.inf)

    def add(self, rows: slice, others: slice, distances: Floats) -> None:
        met = np.unique(self._cluster[others])
        starts, stops = self._bounds[met], self._bounds[met + 1]
        sums = np.add.reduceat(distances, np.maximum(starts - others.start, 0), axis=1)
        sums[:, 0] += self._unfinished[rows]
        is_finished, is_own = stops <= others.stop, self._cluster[rows, None] == met
        self._unfinished[rows] = 0 if is_finished[-1] else sums[:, -1]
        self.own[rows] += sums.sum(axis=1, where=is_finished & is_own)
        means = (sums / (stops - starts)).min(axis=1, where=is_finished & ~is_own, initial=np.inf)
        self.nearest[rows] = np.minimum(self.nearest[rows], means)

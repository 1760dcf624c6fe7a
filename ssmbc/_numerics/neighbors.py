"""Nearest neighbors."""

import numpy as np

from ssmbc._ext.graph import _graph
from ssmbc._typing import Floats, Ints

BLOCK_CELLS = 1 << 18


def nearest(queries: Floats, points: Floats, count: int) -> Ints:
    """For each query, the positions of the nearest ``count`` points, nearest first."""
    queries, points = queries.astype(np.float32, copy=False), points.astype(np.float32, copy=False)
    norms, doubled = np.einsum("ij,ij->i", points, points), np.ascontiguousarray(-2 * points.T)
    found, height = np.empty((len(queries), min(count, len(points))), dtype=np.int64), BLOCK_CELLS // len(points) + 1
    for start in range(0, len(queries), height):
        _graph.smallest(queries[start : start + height] @ doubled, norms, found[start : start + height])
    return found

"""Nearest neighbors by brute force, from |q - p|^2 = |q|^2 - 2 q'p + |p|^2.

scikit-learn's search is not used, since its OpenMP threads can hang after a fork.
"""

import numpy as np

from ssmbc._ext.graph import _graph
from ssmbc._typing import Floats, Ints

BLOCK_CELLS = 1 << 18  # the distances that are held at once


def nearest(queries: Floats, points: Floats, count: int) -> Ints:
    """Return for each query the positions of the nearest ``count`` points, nearest first, in single precision."""
    queries = queries.astype(np.float32, copy=False)
    points = points.astype(np.float32, copy=False)
    norms = np.einsum("ij,ij->i", points, points)
    doubled = np.ascontiguousarray(-2 * points.T)
    found = np.empty((len(queries), min(count, len(points))), dtype=np.int64)
    for block in _blocks(len(queries), len(points)):
        _graph.smallest(queries[block] @ doubled, norms, found[block])
    return found


def nearest_others(points: Floats, rows: Ints, count: int) -> tuple[Ints, Floats]:
    """Return the positions of the nearest ``count`` other points to each of ``rows``, and their squared distances.

    It works in double precision, to tell near copies apart. No distance is less than its rounding error."""
    norms = np.einsum("ij,ij->i", points, points)
    no_offset = np.zeros(len(points), dtype=np.float32)
    found = np.empty((len(rows), min(count, len(points) - 1)), dtype=np.int64)
    distances = np.empty(found.shape)
    for block in _blocks(len(rows), len(points)):
        own = rows[block]
        squared = -2 * points[own] @ points.T
        squared += norms
        squared += norms[own, None]
        squared[np.arange(len(own)), own] = np.inf
        _graph.smallest(squared.astype(np.float32), no_offset, found[block])
        distances[block] = np.take_along_axis(squared, found[block], axis=1)
    return found, np.maximum(distances, 1e-13 * norms[rows, None] + 1e-100)


def _blocks(n_queries: int, n_points: int) -> list[slice]:
    height = max(BLOCK_CELLS // n_points, 8)  # fewer queries would not pay for reading the points
    return [slice(start, start + height) for start in range(0, n_queries, height)]

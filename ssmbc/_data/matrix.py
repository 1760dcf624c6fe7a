"""Build and inspect the float64 matrix so that it is the only copy of the data."""

from collections.abc import Iterator

import numpy as np

from ssmbc._data.numeric.columns import BLOCK_CELLS, CACHE_LINE
from ssmbc._typing import Bools, Floats, Ints


def tile(n_rows: int, n_columns: int) -> Iterator[tuple[slice, slice]]:
    """The rows and columns of blocks that cover a matrix, and that fit in the cache."""
    width = max(BLOCK_CELLS // max(n_rows, 1), CACHE_LINE**2)
    for first in range(0, n_columns, width):
        yield from ((rows, slice(first, first + width)) for rows in _row_blocks(n_rows, min(width, n_columns)))


def as_indexer(positions: list[int]) -> slice | list[int]:
    """``positions``, as a slice if they are consecutive: it gives a view, and is far quicker to write to."""
    run = range(positions[0], positions[0] + len(positions))
    return slice(run.start, run.stop) if positions == list(run) else positions


def scan_columns(X: Floats) -> tuple[Floats, Floats, Ints]:
    """Each column's least and greatest value (NaN if it has none), and its number of missing values."""
    n_missing = np.zeros(X.shape[1], dtype=np.int64)
    for rows in _row_blocks(*X.shape):
        n_missing += np.isnan(X[rows]).sum(axis=0)
    return np.fmin.reduce(X, initial=np.nan), np.fmax.reduce(X, initial=np.nan), n_missing


def keep_columns(X: Floats, is_kept: Bools) -> Floats:
    """``X[:, is_kept]``, row-major, written over the start of ``X``."""
    if is_kept.all():
        return X
    kept = X.reshape(-1)[: len(X) * is_kept.sum()].reshape(len(X), -1)
    for rows in _row_blocks(*X.shape):
        kept[rows] = X[rows].compress(is_kept, axis=1)
    return kept


def _row_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    step = max(BLOCK_CELLS // n_columns, 1)
    return (slice(start, start + step) for start in range(0, n_rows, step))

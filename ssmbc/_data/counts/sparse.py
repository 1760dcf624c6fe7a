"""Passes over the nonzero values of a table. None makes an array as large as those values."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.numeric.columns import BLOCK_CELLS
from ssmbc._typing import Floats, Ints


class Entries(NamedTuple):
    """The stored values of some consecutive ``rows``. A NaN among them is a missing value."""

    rows: slice
    row: Ints  # of each value, counted from the first of those
    column: Ints
    value: Floats


@np.errstate(over="ignore")
def compact_copy(matrix: Any) -> csr_array:
    """A dense or sparse matrix in eight bytes for each nonzero value, which holds counts up to 16 million."""
    rows = csr_array(matrix)
    index = np.int32 if rows.nnz <= np.iinfo(np.int32).max else np.int64
    copy = csr_array((rows.data.astype(np.float32), rows.indices.astype(index), rows.indptr.astype(index)), rows.shape)
    copy.sum_duplicates()
    copy.eliminate_zeros()
    return copy


def take_columns(matrix: csr_array, columns: Ints) -> csr_array:
    """Those columns, without a copy if they are all."""
    return matrix if np.array_equal(columns, np.arange(matrix.shape[1])) else matrix[:, columns]


def list_entries(matrix: csr_array) -> Iterator[Entries]:
    """All the stored values, in blocks of rows that fit in the cache."""
    first = matrix.indptr
    bounds = np.union1d(first.searchsorted(np.arange(0, matrix.nnz, BLOCK_CELLS)), [0, matrix.shape[0]])
    for start, stop in pairwise(bounds):
        stored = slice(first[start], first[stop])
        row = np.repeat(np.arange(stop - start), np.diff(first[start : stop + 1]))
        yield Entries(
            slice(start, stop), row, matrix.indices[stored].astype(np.int64), matrix.data[stored].astype(float)
        )

"""Passes over the nonzero values of a table, among which a NaN is a missing one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.numeric.columns import BLOCK_CELLS
from ssmbc._ext.counts import _counts
from ssmbc._typing import Floats, Ints


class Facts(NamedTuple):
    """Of each column's values other than 0."""

    top: Floats  # these two leave out the wrong ones
    total: Floats
    n_values: Floats
    n_missing: Floats
    n_wrong: Floats  # negative or infinite
    n_fractions: Floats

    def take(self, columns: Ints) -> "Facts":
        """Those of some columns."""
        return Facts._make(values[columns] for values in self)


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


def as_arrays(matrix: csr_array) -> tuple[Floats, Ints, Ints]:
    """The compressed rows as the kernels take them."""
    return matrix.data.astype(np.float32, copy=False), matrix.indices, matrix.indptr.astype(np.int64)


def map_stored(matrix: csr_array, function: Callable[[Floats, Ints, Ints], Floats]) -> csr_array:
    """The matrix with a ``function`` of the stored values, their rows and their columns. The two share indices."""
    mapped, first = np.empty(matrix.nnz, dtype=np.float32), matrix.indptr
    for rows in np.array_split(np.arange(matrix.shape[0]), min(matrix.nnz // BLOCK_CELLS + 1, len(first))):
        if len(rows):
            at = slice(first[rows[0]], first[rows[-1] + 1])
            mapped[at] = function(matrix.data[at], rows.repeat(first[rows + 1] - first[rows]), matrix.indices[at])
    return csr_array((mapped, matrix.indices, first), matrix.shape)


def survey_sparse(matrix: csr_array) -> Facts:
    """The facts of a matrix that stores no 0."""
    facts = np.zeros((matrix.shape[1], len(Facts._fields)))
    _counts.survey(*as_arrays(matrix), facts)
    return Facts._make(facts.T)

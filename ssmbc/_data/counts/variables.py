"""A table's many plain columns by name, as one sparse matrix."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from ssmbc._data.cells import Cells
from ssmbc._data.columns import read_numbers
from ssmbc._data.counts.depth import Libraries
from ssmbc._data.counts.sparse import compact_copy, take_columns
from ssmbc._data.frame import Frame
from ssmbc._data.missing import blank_numbers
from ssmbc._typing import Floats, Ints

DENSE_CELLS = 1 << 23  # of a DataFrame are read at once
NO_NUMBER = -1.0  # stands for text and for a flag, so that such a column holds no reads


class Variables(NamedTuple):
    """The fitted rows on every column that could be a marker, modeled or not."""

    names: list[Hashable]
    values: Floats  # these three are SciPy's compressed rows
    columns: Ints
    first: Ints
    libraries: Libraries | None  # if the values are counts of reads

    @classmethod
    def of(cls, names: Sequence[Hashable], matrix: csr_array, libraries: Libraries | None) -> Self:
        """The variables of a matrix that nobody else holds."""
        return cls(list(names), matrix.data, matrix.indices, matrix.indptr, libraries)

    @property
    def matrix(self) -> csr_array:
        """Rows × variables."""
        return csr_array((self.values, self.columns, self.first), (len(self.first) - 1, len(self.names)))


def gather(frame: Frame, cells: Cells | None, names: Sequence[Hashable]) -> csr_array:
    """A copy of these variables of the ``cells``, or else of these columns of the frame."""
    if cells is not None and issparse(cells.matrix):
        matrix = compact_copy(take_columns(cells.matrix, cells.find(names)))
        matrix.data = blank_numbers(matrix.data, frame.missing.get(None, ()))
        return matrix
    frame = locate(frame, cells, names)
    step = max(DENSE_CELLS // max(len(frame.data), 1), 1)
    blocks = [compact_copy(read_block(frame, names[at : at + step])) for at in range(0, max(len(names), 1), step)]
    return blocks[0] if len(blocks) == 1 else hstack(blocks, format="csr")


def locate(frame: Frame, cells: Cells | None, names: Sequence[Hashable]) -> Frame:
    """The table that has these columns: the frame, or a dense one of the ``cells``."""
    return frame if cells is None else Frame(cells.to_frame(names), frame.missing)


def read_block(frame: Frame, names: Sequence[Hashable]) -> Floats:
    """Some columns as numbers, however they are held."""
    X = np.empty((len(frame.data), len(names)))
    copied = frame.copy_plain(dict(enumerate(names)), X, kinds="fiu")
    for at in set(range(len(names))) - copied:
        column = frame.column(names[at])
        is_category = column.dtype.kind == "b" or column.dtype == "category"
        X[:, at] = NO_NUMBER if is_category else read_numbers(column, NO_NUMBER)
    return X

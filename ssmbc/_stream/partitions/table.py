"""A Dask DataFrame as a table that is read a chunk at a time."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ssmbc._data import ModelData
from ssmbc._data.counts.axes import Axes
from ssmbc._data.dataset import LabelCodes
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._stream.partitions.passes import Partitions, read_in_place
from ssmbc._stream.partitions.reading import Reader
from ssmbc._stream.table import Arrays, Combine, Result, TableRows, Task
from ssmbc._typing import Ints


@dataclass(frozen=True)
class DaskTable:
    """A ``Table`` whose chunks are read on Dask's workers. The client's threads stay idle."""

    partitions: Partitions
    reader: Reader
    axes: Axes | None  # on which the chunks come

    def __len__(self) -> int:
        return len(self.partitions)

    def fold(self, task: Task[Result], combine: Combine[Result], threads: Threads) -> Result:
        """As ``Table.fold``."""
        return self.partitions.fold(partial(_fold_partition, self.reader, self.axes, task, combine), combine)

    def collect(
        self, task: Task[tuple[Result, Arrays]], combine: Combine[Result], threads: Threads
    ) -> tuple[Result, None]:
        """As ``Table.collect``. The arrays are dropped on the workers."""
        return self.fold(lambda chunk: task(chunk)[0], combine, threads), None


def as_rows(data: ModelData, position: Ints | range, axes: Axes | None = None) -> TableRows:
    """Return the rows that were read at these positions of their table, on any ``axes``."""
    labels = LabelCodes(data.labels.codes, np.empty((0, len(data.labels.classes))))
    weight = np.ones(len(data.X)) if data.weights is None else data.weights.copy()
    rows = TableRows(
        data.X, labels, weight, data.groups, data.covariates, position=pd.Index(position), index=data.index
    )
    return rows if axes is None else axes.place_rows(rows)


def as_model_data(rows: TableRows, like: ModelData) -> ModelData:
    """Return the inverse of ``as_rows``, for any rows of the table that ``like`` was read from."""
    return replace(
        like,
        X=rows.X,
        labels=replace(like.labels, codes=rows.labels.code),
        index=rows.index,
        groups=None if rows.groups is None else pd.factorize(rows.groups)[0],
        weights=None if like.weights is None else rows.weight,
        covariates=rows.covariates,
    )


def _fold_partition(
    reader: Reader,
    axes: Axes | None,
    task: Task[Result],
    combine: Combine[Result],
    frame: pd.DataFrame,
    positions: range,
) -> Result:
    with single_blas_thread():
        rows = as_rows(read_in_place(reader.read, frame, positions), positions, axes)
        return rows.fold(task, combine, Threads())

"""Work on each partition of a Dask DataFrame. Dask does all the scheduling, retrying and spilling."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ssmbc._data.partitions.checksums import Checksums, checksum
from ssmbc._typing import Ints
from ssmbc.exceptions import InputError

Result = TypeVar("Result")

FAN_IN = 8  # results that one task combines


def is_partitioned(data: object) -> bool:
    """Whether ``data`` is a Dask DataFrame."""
    return (type(data).__module__.partition(".")[0], type(data).__name__) == ("dask", "DataFrame")


def map_partitions(table: Any, function: Callable[[pd.DataFrame], pd.Series | pd.DataFrame]) -> Any:
    """The lazy result of a ``function`` that keeps a frame's index. It is tried at once on a frame without rows."""
    return table.map_partitions(function, meta=function(table._meta), enforce_metadata=False)


@dataclass(frozen=True)
class Partitions:
    """A table's partitions that have rows, as delayed frames, and each one's positions in the table."""

    table: Any  # with only the columns that are read
    frames: Sequence[Any]
    positions: Sequence[range]
    checksums: Checksums

    @classmethod
    def measure(
        cls, table: Any, columns: list[Hashable], look: Callable[[pd.DataFrame], Result]
    ) -> tuple["Partitions", list[Result]]:
        """The first pass over these ``columns``, which takes a ``look`` at each partition too.

        The fewer columns Dask reads, the more files it joins into a partition, so the frames are taken before it joins
        any. Where rows move between partitions, joining would shift the cuts, so Dask is not told which columns are
        needed; and such rows may arrive in any order.
        """
        import dask

        if in_order := _is_partitionwise(table):
            table = table[columns]
            frames = table.simplify().to_delayed(optimize_graph=False)
        else:
            table = map_partitions(table, itemgetter(columns))
            frames = table.to_delayed()
        measured = dask.compute(*(dask.delayed(_measure)(frame, in_order, look) for frame in frames))
        lengths, crcs, seen = zip(*measured, strict=True)
        bounds, kept = np.cumsum([0, *lengths]), np.flatnonzero(lengths)
        positions = [range(bounds[at], bounds[at + 1]) for at in kept]
        checksums = Checksums(bounds, crcs, in_order)
        return cls(table, [frames[at] for at in kept], positions, checksums), [seen[at] for at in kept]

    def __len__(self) -> int:
        return sum(map(len, self.positions))

    def fold(
        self, task: Callable[[pd.DataFrame, range], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """A pass: the ``task`` of each frame and its positions, combined in a fixed order."""
        import dask

        shared = dask.delayed(partial(_run, task), traverse=False)  # sent to each worker once
        level = [dask.delayed(_call)(shared, *part) for part in zip(self.frames, self.positions, strict=True)]
        while len(level) > 1:
            level = [dask.delayed(reduce)(combine, level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
        return level[0].compute()

    def map(self, function: Callable[[pd.DataFrame], pd.Series | pd.DataFrame]) -> Any:
        """As ``map_partitions``, but computing the result raises if the table has changed since the first pass."""
        return map_partitions(self.table, partial(_call_if_unchanged, self.checksums, function))


def read_in_place(read: Callable[[pd.DataFrame], Result], frame: pd.DataFrame, positions: range | Ints) -> Result:
    """``read(frame)``. An error gives its row's position in the table too, as each partition may count from 0 again."""
    try:
        return read(frame)
    except InputError as error:
        if frame.index.equals(pd.Index(positions)):
            raise
        unplaced = error
    read(frame.set_axis(list(map(_Place, frame.index.tolist(), map(int, positions)))))
    raise unplaced


@dataclass(frozen=True)
class _Place:
    label: Hashable
    position: int

    def __repr__(self) -> str:
        return f"{self.label!r} (position {self.position})"


def _is_partitionwise(table: Any) -> bool:
    """Whether no step of the table moves rows between partitions, as ``merge`` and ``repartition`` do."""
    return all("Blockwise" in (kind.__name__ for kind in type(step).__mro__) for step in table.expr.walk())


def _measure(frame: pd.DataFrame, in_order: bool, look: Callable[[pd.DataFrame], Result]) -> tuple[int, int, Result]:
    return len(frame), checksum(frame, in_order), look(frame)


def _call_if_unchanged(
    checksums: Checksums,
    function: Callable[[pd.DataFrame], Result],
    frame: pd.DataFrame,
    partition_info: dict[str, Any] | None = None,  # Dask fills it in
) -> Result:
    if partition_info is not None:
        checksums.verify(frame, partition_info["number"])
    return function(frame)


def _call(function: Callable[..., Result], *arguments: object) -> Result:
    return function(*arguments)


def _run(task: Callable[[pd.DataFrame, range], Result], frame: pd.DataFrame, positions: range) -> Result:
    if len(frame) != len(positions):
        raise InputError(
            f"A partition had {len(positions)} rows, and has {len(frame)} when it is read again. A fit reads the table "
            "several times: persist() it, or write it to files first."
        )
    return task(frame, positions)

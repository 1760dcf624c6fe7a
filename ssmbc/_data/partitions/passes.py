"""Work on each partition of a Dask DataFrame. Dask does all the scheduling, retrying and spilling."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import pandas as pd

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
    """The partitions that have rows, as delayed frames, and each one's positions in the table."""

    frames: Sequence[Any]
    positions: Sequence[range]

    @classmethod
    def measure(cls, table: Any, look: Callable[[pd.DataFrame], Result]) -> tuple["Partitions", list[Result]]:
        """The first pass, which takes a ``look`` at each partition too.

        It reads the very frames that later passes do, since Dask may cut a choice of fewer columns otherwise."""
        import dask

        frames = table.to_delayed()
        lengths, seen = zip(*dask.compute(*(dask.delayed(_measure)(frame, look) for frame in frames)), strict=True)
        stops, kept = np.cumsum(lengths).tolist(), np.flatnonzero(lengths)
        positions = [range(stops[at] - lengths[at], stops[at]) for at in kept]
        return cls([frames[at] for at in kept], positions), [seen[at] for at in kept]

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


def _measure(frame: pd.DataFrame, look: Callable[[pd.DataFrame], Result]) -> tuple[int, Result]:
    return len(frame), look(frame)


def _call(function: Callable[..., Result], *arguments: object) -> Result:
    return function(*arguments)


def _run(task: Callable[[pd.DataFrame, range], Result], frame: pd.DataFrame, positions: range) -> Result:
    if len(frame) != len(positions):
        raise InputError(
            f"A partition had {len(positions)} rows, and has {len(frame)} when it is read again. A fit reads the table "
            "several times: persist() it, or write it to files first."
        )
    return task(frame, positions)

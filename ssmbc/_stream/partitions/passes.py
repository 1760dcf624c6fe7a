"""Work on each partition of a Dask DataFrame. Dask does all the scheduling, retrying and spilling."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import compress, pairwise
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ssmbc._stream.partitions.checksums import Checksums, checksum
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
    """A table's partitions as delayed frames, and each one's positions in the table."""

    table: Any  # with only the columns that are read
    frames: Sequence[Any]
    positions: Sequence[range]
    checksums: Checksums

    @classmethod
    def measure(
        cls, table: Any, columns: list[Hashable], look: Callable[[pd.DataFrame], Result]
    ) -> tuple["Partitions", list[Result]]:
        """The first pass over these ``columns``, which takes a ``look`` at each partition that has rows.

        The fewer columns Dask reads, the more files it joins into a partition, so the frames are taken before it joins
        any. Where rows move between partitions, joining would shift the cuts, so Dask is not told which columns are
        needed; and such rows may arrive in any order.
        """
        import dask

        in_order = _is_partitionwise(table)
        if in_order:
            table = table[columns]
            frames = table.simplify().to_delayed(optimize_graph=False)
        else:
            table = map_partitions(table, itemgetter(columns))
            frames = table.to_delayed()
        measured = dask.compute(*(dask.delayed(_measure)(frame, in_order, look) for frame in frames))
        lengths, crcs, seen = zip(*measured, strict=True)
        bounds = np.cumsum([0, *lengths])
        positions = [range(start, stop) for start, stop in pairwise(bounds)]
        return cls(table, frames, positions, Checksums(bounds, crcs, in_order)), list(compress(seen, lengths))

    def __len__(self) -> int:
        return sum(map(len, self.positions))

    def fold(
        self, task: Callable[[pd.DataFrame, range], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """A pass: the ``task`` of each frame that has rows and its positions, combined in a fixed order."""
        import dask

        shared = dask.delayed(partial(_run, task), traverse=False)  # sent to each worker once
        parts = zip(self.frames, self.positions, strict=True)
        level = [dask.delayed(_call)(shared, frame, positions) for frame, positions in parts if positions]
        while len(level) > 1:
            level = [dask.delayed(reduce)(combine, level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
        return level[0].compute()

    def map(self, function: Callable[[pd.DataFrame], pd.Series | pd.DataFrame]) -> Any:
        """As ``map_partitions``, but computing the result raises if the table has changed since the first pass."""
        import dask

        guard = dask.delayed(partial(_Guard, self.checksums, self.frames), traverse=False)()
        guarded = partial(_call_if_unchanged, function)
        return self.table.map_partitions(guarded, guard, meta=function(self.table._meta), enforce_metadata=False)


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


@dataclass
class _Guard:
    """Made anew for each computation of a lazy result. The ``frames`` are the fit's, and delayed."""

    checksums: Checksums
    frames: Sequence[Any]
    is_confirmed: bool = False

    def verify(self, frame: pd.DataFrame, number: int) -> None:
        """Raise if the table has changed.

        An unknown frame proves nothing: Dask cuts others if partitions are picked, or if it moves a filter. So the
        fit's own frames are then read again.
        """
        import dask

        if self.is_confirmed or self.checksums.recognize(frame, number):
            return
        again = [dask.delayed(checksum, pure=True)(own, self.checksums.in_order) for own in self.frames]
        if dask.compute(*again) != self.checksums.crcs:
            raise InputError(
                "The table has changed since the fit read it, so its rows no longer match the fit. Fit it again, or "
                "use predict for the new rows. If no file changed, the table comes out differently each time that it "
                "is computed: persist() it before the fit."
            )
        self.is_confirmed = True


def _call_if_unchanged(
    function: Callable[[pd.DataFrame], Result],
    frame: pd.DataFrame,
    guard: _Guard,
    partition_info: dict[str, Any] | None = None,  # Dask fills it in
) -> Result:
    if partition_info is not None:
        guard.verify(frame, partition_info["number"])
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

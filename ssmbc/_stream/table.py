"""A table that is read a chunk at a time, whether it lies in memory or in partitions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from ssmbc._data.dataset import Dataset
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats

Result = TypeVar("Result")
Task = Callable[["TableRows"], Result]
Combine = Callable[[Result, Result], Result]
Arrays = Sequence[np.ndarray]

CHUNK_CELLS = 1 << 18  # fewer spend more time in Python, and more leave the cache
CHUNK_ROWS = 64, 8192  # the fewest, in a wide table, and the most, in a narrow one


def chunks(n_rows: int, width: int) -> list[slice]:
    """Return the ranges of rows that are worked on at once. They do not depend on the number of threads."""
    height = int(np.clip(CHUNK_CELLS // width, *CHUNK_ROWS))
    return [slice(start, start + height) for start in range(0, n_rows, height)]


class Table(Protocol):
    """All that a pass needs."""

    def __len__(self) -> int: ...

    def fold(self, task: Task[Result], combine: Combine[Result], threads: Threads) -> Result:
        """Return the ``task`` of every chunk, combined in a fixed order."""

    def collect(
        self, task: Task[tuple[Result, Arrays]], combine: Combine[Result], threads: Threads
    ) -> tuple[Result, Arrays | None]:
        """As ``fold``, for a task that also gives arrays of its rows. Only a table in memory returns those, joined."""


@dataclass(frozen=True, kw_only=True)
class TableRows(Dataset):
    """Some or all rows of a table, in memory. They are a ``Table`` themselves."""

    position: pd.Index  # in the whole table
    index: pd.Index  # the user's

    by_row = (*Dataset.by_row, "position", "index")

    def overlaps(self, other: "TableRows") -> bool:
        """Return whether the two share a row."""
        return bool(self.position.isin(other.position).any())

    def without(self, other: "TableRows") -> "TableRows":
        """Return the rows that the other lacks."""
        return self.take(~self.position.isin(other.position))

    def join(self, other: "TableRows") -> "TableRows":
        """Return these rows, and then others of the same table."""
        present = [name for name in Dataset.by_row if getattr(self, name) is not None]
        return TableRows(
            labels=replace(self.labels, code=np.concatenate([self.labels.code, other.labels.code])),
            position=self.position.append(other.position),
            index=self.index.append(other.index),
            **{name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in present},
        )

    def fold(self, task: Task[Result], combine: Combine[Result], threads: Threads) -> Result:
        """As ``Table.fold``."""
        return reduce(combine, self._map(task, threads))

    def collect(
        self, task: Task[tuple[Result, Arrays]], combine: Combine[Result], threads: Threads
    ) -> tuple[Result, Arrays]:
        """As ``Table.collect``. The arrays grow in place, since joining them at the end would take twice the room."""
        parts = self._map(task, threads)
        total, first = next(parts)
        buffers = [bytearray(array.tobytes()) for array in first]
        for result, arrays in parts:
            total = combine(total, result)
            for buffer, array in zip(buffers, arrays, strict=True):
                buffer.extend(array.tobytes())
        pairs = zip(buffers, first, strict=True)
        return total, [np.frombuffer(buffer, like.dtype).reshape(-1, *like.shape[1:]) for buffer, like in pairs]

    def _map(self, task: Task[Result], threads: Threads) -> Iterator[Result]:
        """Yield each chunk's result in order. The threads take one chunk each at a time, so that few are held."""
        ranges = chunks(*self.X.shape)
        for first in range(0, len(ranges), threads.count):
            yield from threads.map(task, map(self.take, ranges[first : first + threads.count]))


class TopRows(NamedTuple):
    """The rows with the highest scores, highest first, and at most ``most`` of them."""

    rows: TableRows
    score: Floats
    most: int

    @classmethod
    def of(cls, rows: TableRows, score: Floats, most: int) -> "TopRows":
        """Return the top of these rows. Those of weight 0 are left out, and ties go to the earlier row."""
        places = np.flatnonzero(rows.weight)
        if len(places) > most:
            lowest = np.partition(score[places], -most)[-most]
            places = places[score[places] >= lowest]
        places = places[np.lexsort((rows.position[places], -score[places]))[:most]]
        return cls(rows.take(places), score[places], most)

    def merge(self, other: "TopRows") -> "TopRows":
        """Return the top of both."""
        if len(self.rows) == self.most and other.score.max(initial=-np.inf) < self.score[-1]:
            return self
        return TopRows.of(self.rows.join(other.rows), np.append(self.score, other.score), self.most)


def merge_tops(first: Sequence[TopRows], second: Sequence[TopRows]) -> list[TopRows]:
    """Return each of the first merged with its like among the second."""
    return list(map(TopRows.merge, first, second))

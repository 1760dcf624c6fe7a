"""A table that is read a chunk at a time, whether it lies in memory or in partitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from ssmbc._data.dataset import Dataset
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats

Result = TypeVar("Result")

CHUNK_ROWS, CHUNK_CELLS = 1 << 14, 1 << 18  # fewer spend more time in Python, and more leave the cache


class Table(Protocol):
    """All that a pass needs."""

    def __len__(self) -> int: ...

    def fold(
        self, task: Callable[["Rows"], Result], combine: Callable[[Result, Result], Result], threads: Threads
    ) -> Result:
        """The ``task`` of every chunk, combined in a fixed order."""


@dataclass(frozen=True, kw_only=True)
class Rows(Dataset):
    """Some rows of a table, in memory."""

    position: pd.Index  # in the whole table
    index: pd.Index  # the user's

    by_row = (*Dataset.by_row, "position", "index")

    def overlaps(self, other: "Rows") -> bool:
        """Whether the two share a row."""
        return bool(self.position.isin(other.position).any())

    def join(self, other: "Rows") -> "Rows":
        """These rows, and then others of the same table."""
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in Dataset.by_row}
        return Rows(
            labels=replace(self.labels, code=np.concatenate([self.labels.code, other.labels.code])),
            position=self.position.append(other.position),
            index=self.index.append(other.index),
            **{name: np.concatenate(pair) for name, pair in pairs.items() if pair[0] is not None},
        )

    def fold(
        self, task: Callable[["Rows"], Result], combine: Callable[[Result, Result], Result], threads: Threads
    ) -> Result:
        """As ``Table.fold``."""
        height = min(max(CHUNK_CELLS // self.X.shape[1], 256), CHUNK_ROWS)
        starts = range(0, len(self), height)
        done: list[Result] = []
        for first in range(0, len(starts), threads.count):  # a round at a time, so that few results are held at once
            chunks = (self.take(slice(start, start + height)) for start in starts[first : first + threads.count])
            done = [reduce(combine, done + threads.map(task, chunks))]
        return done[0]


class Top(NamedTuple):
    """The rows with the highest scores, highest first, and at most ``most`` of them."""

    rows: Rows
    score: Floats
    most: int

    @classmethod
    def of(cls, rows: Rows, score: Floats, most: int) -> "Top":
        """Rows of weight 0 are left out, and ties go to the earlier row."""
        places = np.flatnonzero(rows.weight)
        if len(places) > most:
            places = places[score[places] >= np.partition(score[places], -most)[-most]]
        places = places[np.lexsort((rows.position[places], -score[places]))[:most]]
        return cls(rows.take(places), score[places], most)

    def merge(self, other: "Top") -> "Top":
        """The top of both."""
        if len(self.rows) == self.most and other.score.max(initial=-np.inf) < self.score[-1]:
            return self
        return Top.of(self.rows.join(other.rows), np.append(self.score, other.score), self.most)


def merge_tops(first: Sequence[Top], second: Sequence[Top]) -> list[Top]:
    """Each with its like."""
    return list(map(Top.merge, first, second))

"""The rows that come back from the partitions: those that are drawn, and witnesses to what else there is.

The usual checks run on both. A witness has a column's least or greatest value, its first gap, or one of its words."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data.columns import holds_numbers, read_numbers
from ssmbc._data.compute import MAX_LEVELS
from ssmbc._data.levels import factorize
from ssmbc._typing import Bools, Ints

TIES = 10  # witnesses to an extreme: a code for "not measured" is known by being repeated


class Gathered(NamedTuple):
    """Rows in the table's order, and which of them were drawn."""

    frame: pd.DataFrame
    position: Ints
    is_drawn: Bools

    def thin(self) -> "Gathered":
        """The drawn rows and the witnesses."""
        kept = self.is_drawn.copy()
        for _, column in self.frame.items():
            kept[find_witnesses(column)] = True
        return Gathered(self.frame[kept], self.position[kept], self.is_drawn[kept])

    def join(self, later: "Gathered") -> "Gathered":
        """The same for both."""
        position = np.append(self.position, later.position)
        is_drawn = np.append(self.is_drawn, later.is_drawn)
        return Gathered(stack([self.frame, later.frame]), position, is_drawn).thin()


def find_witnesses(column: pd.Series) -> Ints:
    """Their places. Of words, they have just enough to show that there are too many."""
    if not holds_numbers(column):
        return pd.Series(factorize(column)[0]).drop_duplicates().index.to_numpy()[: MAX_LEVELS + 2]
    values = read_numbers(column)
    extremes = (np.flatnonzero(values == end.reduce(values))[:TIES] for end in (np.fmin, np.fmax))
    return np.concatenate([*extremes, np.flatnonzero(np.isnan(values))[:1]])


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One frame of them all, in which a column is still a Categorical although its categories differed."""
    dtypes = {}
    for name in frames[0]:
        if all(isinstance(frame[name].dtype, pd.CategoricalDtype) for frame in frames):
            dtypes[name] = pd.CategoricalDtype(reduce(pd.Index.union, (frame[name].cat.categories for frame in frames)))
    return pd.concat([frame.astype(dtypes) for frame in frames] if dtypes else frames)

"""The part of a design that brings a table's reads to the common depth."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from ssmbc._data.cells import Cells
from ssmbc._data.columns import read_numbers
from ssmbc._data.counts.depth import Depth, Libraries
from ssmbc._data.counts.normalization import Normalization
from ssmbc._data.counts.variables import Variables, gather
from ssmbc._data.frame import Frame
from ssmbc._data.wording import name_row
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FeatureError

# The columns of note_libraries.
TOTAL, UNIT, LOG_BASE, LEVEL = "ssmbc total", "ssmbc unit", "ssmbc log base", "ssmbc level"


@dataclass(frozen=True)
class Reads:
    """The columns that add up to a row's total, modeled or not, and any column that holds the total instead."""

    names: tuple[Hashable, ...]
    total: Hashable | None
    depth: Depth

    def depth_of(self, names: Iterable[Hashable]) -> Depth:
        """The depth for some of the columns."""
        place = {name: at for at, name in enumerate(self.names)}
        return self.depth.take(np.array([place[name] for name in names], dtype=np.int64))

    def gather(self, frame: Frame, cells: Cells | None = None) -> Variables:
        """The counts that new rows have."""
        is_present = [name in frame for name in self.names] if cells is None else cells.find(self.names) >= 0
        names = [name for name, is_so in zip(self.names, is_present, strict=True) if is_so]
        frame.require(names if cells is None else [])
        totals = None if self.total is None else read_totals(frame, self.total)
        return Variables.of(names, *self.depth_of(names).count(gather(frame, cells, names), totals))

    def measure(self, frame: Frame) -> Libraries:
        """The libraries of new rows: those that were noted in their table, or else those of its own columns."""
        if TOTAL not in frame:
            return cast(Libraries, self.gather(frame).libraries)
        noted = frame.data
        levels = noted[LEVEL].to_numpy() if LEVEL in frame else None
        normalization = Normalization(noted[UNIT].to_numpy(), noted[LOG_BASE].max(), levels) if UNIT in frame else None
        return Libraries(noted[TOTAL].to_numpy(), normalization)

    def equalize(self, frame: Frame, X: Floats, columns: Ints, features: pd.Index) -> None:
        """Bring these columns of new rows to the common depth, in place. Raises if they are no counts."""
        index, rows, depth = frame.data.index, self.measure(frame), self.depth_of(features[columns])
        depth.refuse_other_values(X, columns, rows, lambda row, j: f"{features[j]!r} in {name_row(index, row)}")
        depth.equalize(X, columns, rows)


def note_libraries(table: pd.DataFrame, libraries: Libraries) -> pd.DataFrame:
    """The table with columns that say what all the reads of its rows showed, since it may have only some."""
    totals, normalization = libraries
    parts = zip((TOTAL, UNIT, LOG_BASE, LEVEL), (totals, *(normalization or ())), strict=False)
    noted = {name: values for name, values in parts if values is not None}
    return pd.concat([pd.DataFrame(noted, table.index), table], axis=1)


def read_totals(frame: Frame, name: Hashable) -> Floats:
    """A column of totals."""
    frame.require([name])
    totals = read_numbers(frame.column(name))
    if not (is_valid := np.isfinite(totals) & (totals >= 0)).all():
        row = int(is_valid.argmin())
        raise FeatureError(
            f"{name!r} gives the depth, but is {totals[row]} in {name_row(frame.data.index, row)}. Give each row its "
            "total, of 0 or more."
        )
    return totals

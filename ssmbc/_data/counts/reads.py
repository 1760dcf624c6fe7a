"""The part of a design that brings a table's reads to the common depth."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssmbc._data.cells import Cells
from ssmbc._data.columns import read_numbers
from ssmbc._data.counts.depth import Depth, add_up
from ssmbc._data.counts.variables import Variables, gather
from ssmbc._data.frame import Frame
from ssmbc._data.wording import name_row
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FeatureError

TOTAL = "ssmbc total"  # the column that has the totals in a table that was cut from an AnnData


@dataclass(frozen=True)
class Reads:
    """The columns that add up to a row's total, modeled or not, and any column that holds the total instead."""

    names: tuple[Hashable, ...]
    total: Hashable | None
    depth: Depth

    def gather(self, frame: Frame, cells: Cells | None = None) -> Variables:
        """The reads that new rows have, and their totals."""
        is_present = [name in frame for name in self.names] if cells is None else cells.find(self.names) >= 0
        names = [name for name, is_so in zip(self.names, is_present, strict=True) if is_so]
        frame.require(names if cells is None else [])
        matrix = gather(frame, cells, names)
        totals = add_up(matrix, self.depth.shares[is_present]) if self.total is None else read_totals(frame, self.total)
        return Variables.of(names, matrix, totals)

    def measure(self, frame: Frame) -> Floats:
        """The totals of new rows."""
        total = TOTAL if TOTAL in frame else self.total
        totals = self.gather(frame).totals if total is None else read_totals(frame, total)
        assert totals is not None
        return totals

    def equalize(self, frame: Frame, X: Floats, columns: Ints, features: pd.Index) -> None:
        """Bring these columns of new rows to the common depth, in place. Raises if they are no counts."""
        index = frame.data.index
        self.depth.refuse_other_values(X, columns, lambda row, j: f"{features[j]!r} in {name_row(index, row)}")
        self.depth.equalize(X, columns, self.measure(frame))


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

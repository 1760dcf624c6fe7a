"""The ``'`` that keeps a spreadsheet from running a cell: put on for writing, and taken off on reading."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._typing import Bools


class Escaping(NamedTuple):
    """A number with these marks needs no ``'``, though it starts with a sign."""

    decimal: str
    thousands: str | None

    def put_on(self, cells: pd.Series) -> pd.Series:
        """The cells as they are written."""
        is_live = self._is_live(cells, after="")
        return cells.mask(is_live, "'" + cells) if is_live.any() else cells

    def take_off(self, cells: pd.Series) -> pd.Series:
        """The inverse of ``put_on``. If no cell changes, it returns ``cells`` itself."""
        is_escaped = self._is_live(cells, after="'")
        return cells.mask(is_escaped, cells.str[1:]) if is_escaped.any() else cells

    def _is_live(self, cells: pd.Series, after: str) -> Bools:
        """Which cells start with ``after``, and go on with something that a spreadsheet would run."""
        digits = rf"[0-9][0-9{re.escape(self.thousands or '')}]*"
        point = f"[.{self.decimal}]"
        number = rf"({digits}({point}[0-9]*)?|{point}[0-9]+)(e[+-]?[0-9]+)?|inf"
        harmless = re.compile(rf"{after}([=@+-]|[+-]({number})\s*)", re.IGNORECASE)
        is_live = np.array(cells.str.startswith(tuple(after + sign for sign in "=+-@"), na=False), dtype=bool)
        is_live[is_live] = [not harmless.fullmatch(cell) for cell in cells[is_live].tolist()]
        return is_live

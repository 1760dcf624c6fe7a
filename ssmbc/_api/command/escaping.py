"""The ``'`` that keeps a spreadsheet from running a cell: put on for writing, and taken off on reading."""

import re
from argparse import Namespace

import numpy as np
import pandas as pd

from ssmbc._typing import Bools


def escape(cells: pd.Series, args: Namespace) -> pd.Series:
    """The cells as they are written. A number in the notation of ``args`` needs no ``'``, though it has a sign."""
    is_live = _is_live(cells, args, after="")
    return cells.mask(is_live, "'" + cells) if is_live.any() else cells


def unescape(cells: pd.Series, args: Namespace) -> pd.Series:
    """The inverse of ``escape``. If no cell changes, it returns ``cells`` itself."""
    is_escaped = _is_live(cells, args, after="'")
    return cells.mask(is_escaped, cells.str[1:]) if is_escaped.any() else cells


def _is_live(cells: pd.Series, args: Namespace, after: str) -> Bools:
    """Which cells start with ``after``, and go on with something that a spreadsheet would run."""
    digits = rf"[0-9][0-9{re.escape(args.thousands or '')}]*"
    point = f"[.{args.decimal}]"
    number = rf"({digits}({point}[0-9]*)?|{point}[0-9]+)(e[+-]?[0-9]+)?|inf"
    harmless = re.compile(rf"{after}([=@+-]|[+-]({number})\s*)", re.IGNORECASE)
    is_live = np.array(cells.str.startswith(tuple(after + sign for sign in "=+-@"), na=False), dtype=bool)
    is_live[is_live] = [not harmless.fullmatch(cell) for cell in cells[is_live].tolist()]
    return is_live

"""One table of a summary, and how its values read as plain text."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

MAX_LISTED_NAMES = 8


@dataclass(frozen=True, eq=False)
class Table:
    """A titled table. Nothing in it is escaped in advance: each output format does that.

    Attributes
    ----------
    title : str
    frame : DataFrame
        Only the columns print, so move the index into one with ``reset_index()``. Missing values print blank.
    formats : mapping from column to format specification
        Such as ``".3f"`` or ``".1%"``. Other floats get four significant digits. Numeric columns, and those
        named here (``"s"`` for numbers that are already text), align right.
    note : str
        Printed under the table.
    grouped : bool
        Whether the first column prints only where its value changes.
    topic : {"classes", "features", "candidates", "accuracy", "labels", "method"}
        The section of the HTML report that it belongs in.
    """

    title: str
    frame: pd.DataFrame
    formats: Mapping[Any, str] = field(default_factory=dict)
    note: str = ""
    grouped: bool = False
    topic: str = "method"

    def grid(self) -> "Grid":
        """The table with every value turned into text."""
        columns = [
            [format_value(value, self.formats.get(name)) for value in column] for name, column in self.frame.items()
        ]
        if self.grouped:
            groups = columns[0]
            columns[0] = ["" if row and group == groups[row - 1] else group for row, group in enumerate(groups)]
        aligns = [
            "r" if name in self.formats or dtype.kind in "iuf" else "l" for name, dtype in self.frame.dtypes.items()
        ]
        header = [printable(name) for name in self.frame.columns]
        return Grid(printable(self.title), header, columns, aligns, printable(self.note))


@dataclass(frozen=True)
class Grid:
    """Cells of text, column by column, with ``"l"`` or ``"r"`` for each column. The header may be empty."""

    title: str
    header: list[str]
    columns: list[list[str]]
    aligns: list[str]
    note: str = ""  # a paragraph on each line

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns, strict=True))


def format_value(value: Any, specification: str | None = None) -> str:
    """One cell's text: blank if missing, yes or no for a boolean, and four significant digits for a float."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if specification is not None:
        return printable(format(value, specification))
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 1e3 <= abs(float(value)) < 1e9 else f"{value:.4g}"
    return printable(value)


def format_by_spread(value: float, sd: float) -> str:
    """To the third digit of a standard deviation, so that a large offset hides nothing. NaN is blank."""
    if math.isnan(value):
        return ""
    if not 0 < sd < math.inf:
        return f"{value:.6g}"
    decimals = 2 - math.floor(math.log10(sd))
    if -3 <= decimals <= 5:
        return f"{value:z.{max(decimals, 0)}f}"
    return f"{value:.{min(math.floor(math.log10(max(abs(value), sd))) + decimals, 15)}e}"


def printable(value: object) -> str:
    """``str(value)`` on one line, with control characters spelled out so that they cannot act on a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(value))


def list_names(names: Iterable[object]) -> str:
    """The first few names for a sentence, and how many more there are."""
    texts = [str(name) for name in names]
    n_more = len(texts) - MAX_LISTED_NAMES
    return ", ".join(texts[:MAX_LISTED_NAMES]) + (f" and {n_more} more" if n_more > 0 else "")


def count_of(number: int, noun: str) -> str:
    """Such as "no label", "1 class" or "2 classes"."""
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{plural if number > 1 else ''}" if number else f"no {noun}"


def join_remarks(remarks: Mapping[str, object]) -> str:
    """The sentences whose condition holds, as one note."""
    return " ".join(remark for remark, applies in remarks.items() if applies)

"""Stray quotes, which make one cell of all the cells and lines up to the next quote."""

import csv
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice

from pandas.io.common import get_handle

from ssmbc.exceptions import FileError

NO_QUOTES = "Add --no-quotes if the quotes in this file are ordinary characters, as ditto or inch marks are."
LONGEST_CELL = 2**31 - 1  # the most that the csv module takes on every platform
_NUMBER = re.compile(r"[-+\d.,'\seE]*")


def between_dittos(sep: str) -> str:
    """The pattern of the cell that two ditto marks in one line make: it starts and ends with a separator."""
    return f"^{re.escape(sep)}(?:.*{re.escape(sep)})?$"


def refuse_swallowed_rows(args: Namespace, sep: str, numeric: Sequence[int], blanks: Collection[str]) -> None:
    """Raise for a record that holds several rows, or that is short of the cells between two ditto marks.

    It reads the file again, since pandas tells no line numbers.
    A line is a row if it has as many cells as most do, with a number or a blank in each of the ``numeric`` columns.
    Of the lines of a note, one at most is like that.
    """
    widths: Counter[int] = Counter()
    spread: dict[int, list[str]] = {}  # the records of several lines, by their first line
    dittoed: dict[int, int] = {}  # the widths of the records that may have two ditto marks, by their line
    is_between_dittos = re.compile(between_dittos(sep)).match
    usual_limit = csv.field_size_limit(LONGEST_CELL)
    try:
        with get_handle(args.table.absolute(), "r", encoding=args.encoding, compression="infer") as file:
            records, n_read = csv.reader(islice(file.handle, args.skip_rows, None), delimiter=sep), 0
            for record in records:
                if records.line_num > n_read + 1:
                    spread[args.skip_rows + n_read + 1] = record
                elif any(map(is_between_dittos, record)):
                    dittoed[args.skip_rows + n_read + 1] = len(record)
                elif len(record) > 1:
                    widths[len(record)] += 1
                n_read = records.line_num
    finally:
        csv.field_size_limit(usual_limit)
    if not widths:
        return
    width = max([widths.most_common()[0][0], *(at + 1 for at in numeric)])

    def is_row(line: str) -> bool:
        cells = line.split(sep)
        return len(cells) >= width and all(cells[at] in blanks or _NUMBER.fullmatch(cells[at]) for at in numeric)

    for line, n_cells in dittoed.items():
        if n_cells < width:
            raise FileError(f"a quote on line {line} opens a cell that takes in its neighbors. {NO_QUOTES}")
    for first, record in spread.items():
        # Within one line, a quoted separator parts no cells.
        joined = sep.join(cell if len(f"{cell}.".splitlines()) > 1 else cell.replace(sep, "") for cell in record)
        if (n_rows := sum(map(is_row, joined.splitlines()))) > 1:
            raise FileError(f"a quote on line {first} opens a cell that takes in {n_rows} rows. {NO_QUOTES}")

"""An Excel workbook, with each cell holding what it shows."""

from pathlib import Path
from typing import Any

ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]  # #N/A is a blank


def load_workbook(path: Path, sheet: str | int, header_row: int) -> Any:
    """A workbook for pandas, which by itself reads errors as blanks, and all but the first cell of a merged range."""
    import openpyxl

    book = openpyxl.load_workbook(path, data_only=True, keep_links=False)
    for position, page in enumerate(book.worksheets):
        if sheet not in (position, page.title):
            continue
        for merged in list(page.merged_cells.ranges):
            value = merged.start_cell.value
            page.unmerge_cells(merged.coord)
            for row, column in merged.cells:
                if row > header_row or column == merged.min_col:  # a title is not the name of each column under it
                    page.cell(row, column, value)
        # openpyxl would make every cell up to the last that has a format, which can be a million rows down.
        page._cells = {place: cell for place, cell in page._cells.items() if cell.value is not None}
        for cell in page._cells.values():
            if cell.data_type == "e":
                cell.data_type = "s"
    return book

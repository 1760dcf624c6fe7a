"""A summary as plain text, laid out by statsmodels."""

import textwrap
from dataclasses import replace

from ssmbc._report.table import Grid

MIN_WIDTH = 78
MAX_CELL_WIDTH = 36
COLUMN_GAP = "  "


def render_text(grids: list[Grid], notes: list[str]) -> str:
    """The tables one under another at a common width, then the notes."""
    grids = [replace(grid, columns=[shorten(column) for column in grid.columns]) for grid in grids]
    width = max(MIN_WIDTH, *(_total_width(_column_widths(grid)) for grid in grids))
    blocks = [_render_grid(grid, width) for grid in grids]
    if notes:
        blocks.append("\n".join(["Notes:", *(textwrap.fill(note, width, subsequent_indent="    ") for note in notes)]))
    return "\n\n".join(blocks)


def _render_grid(grid: Grid, width: int) -> str:
    from statsmodels.iolib.table import SimpleTable

    lines = [grid.title.center(width)]
    if grid.rows:
        widths = _column_widths(grid)
        share, remainder = divmod(width - _total_width(widths), len(widths))
        widths = [needed + share + (column < remainder) for column, needed in enumerate(widths)]
        rows = [grid.header, *grid.rows] if grid.header else grid.rows
        # The header goes in as a row, since SimpleTable gives all headers one alignment.
        table = SimpleTable(rows, data_aligns=grid.aligns, colwidths=widths, colsep=COLUMN_GAP, table_dec_below="=")
        lines += table.as_text().split("\n")
        if grid.header:
            lines.insert(3, "-" * width)
    if grid.note:
        lines.append("\n\n".join(textwrap.fill(text, width, break_on_hyphens=False) for text in grid.note.splitlines()))
    return "\n".join(line.rstrip() for line in lines)


def _column_widths(grid: Grid) -> list[int]:
    header = grid.header or [""] * len(grid.columns)
    return [max(map(len, [name, *column])) for name, column in zip(header, grid.columns, strict=True)]


def _total_width(widths: list[int]) -> int:
    return sum(widths) + len(COLUMN_GAP) * (len(widths) - 1)


def shorten(cells: list[str], width: int = MAX_CELL_WIDTH) -> list[str]:
    """The cells with the middle of long ones cut out, unless two would then read the same."""
    end = (width - len("...")) // 2
    short = [cell if len(cell) <= width else f"{cell[:end]}...{cell[-end:]}" for cell in cells]
    return short if len(set(short)) == len(set(cells)) else cells

"""The command's files: never an input, and safe to open in a spreadsheet."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from ssmbc._api.command.reading import EXCEL, PARQUET, UNREAD
from ssmbc._report.page import check_report_target
from ssmbc._runtime.files import check_target
from ssmbc.exceptions import FileError


def check_targets(targets: Mapping[str, Path | None], inputs: list[Path]) -> None:
    """Refuse, before any work, the paths that could not or must not be written. ``targets`` are by flag."""
    taken = dict.fromkeys(inputs, "the input")
    for flag, path in targets.items():
        if path is None:
            continue
        for other, owner in taken.items():
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise FileError(f"{flag} {path} would overwrite {owner}. Give another name.")
            if path.resolve().is_relative_to(other.resolve()):
                raise FileError(f"{flag} {path} is inside {owner}. Give a name outside that folder.")
        (check_report_target if flag == "--report" else check_target)(path)
        if flag == "--out" and path.suffix.lower() in EXCEL + PARQUET + UNREAD:
            raise FileError(f"--out writes CSV, so name the file {path.with_suffix('.csv')}.")
        taken[path] = f"the file of {flag}"


def write_table(path: Path, parts: Iterable[pd.DataFrame], decimal: str, thousands: str | None) -> None:
    """Write a new CSV file. Text that a spreadsheet would run gets a ``'`` in front; numbers have these marks."""
    digits = rf"[0-9][0-9{re.escape(thousands or '')}]*"
    point = f"[.{decimal}]"
    harmless = re.compile(rf"[=@+-]|[+-](({digits}({point}[0-9]*)?|{point}[0-9]+)(e[+-]?[0-9]+)?|inf)\s*", re.I)

    def as_text(cells: pd.Series) -> pd.Series:
        is_live = cells.str.startswith(tuple("=+-@")).to_numpy(dtype=bool, copy=True)
        is_live[is_live] = [not harmless.fullmatch(cell) for cell in cells[is_live].tolist()]
        return cells.mask(is_live, "'" + cells) if is_live.any() else cells

    for number, table in enumerate(parts):
        columns = [column if column.dtype.kind in "bf" else as_text(column) for _, column in table.items()]
        # With both characters in the line end, a cell that holds either is quoted.
        pd.concat(columns, axis=1).to_csv(
            path,
            sep="\t" if path.suffix.lower() == ".tsv" else ",",
            header=False if number else as_text(table.columns.to_series()).tolist(),
            index=False,
            mode="a",
            lineterminator="\r\n",
        )

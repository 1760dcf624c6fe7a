"""The command's files: never an input, never half written, and safe to open in a spreadsheet."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from ssmbc._api.command.reading import EXCEL, PARQUET, UNREAD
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
        if path.exists() and not path.is_file():
            raise FileError(f"{flag} {path} is a folder or a device. Give the name of a file.")
        if not path.resolve().parent.is_dir():
            raise FileError(f"{flag} {path} is in a folder that does not exist.")
        if flag == "--out" and path.suffix.lower() in EXCEL + PARQUET + UNREAD:
            raise FileError(f"--out writes CSV, so name the file {path.with_suffix('.csv')}.")
        taken[path] = f"the file of {flag}"


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A path to write to, whose file takes the place of ``path`` if the block ends without an error."""
    target = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".ssmbc-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def write_table(path: Path, table: pd.DataFrame, decimal: str, thousands: str | None) -> None:
    """Write ``table`` as CSV. Text that a spreadsheet would run gets a ``'`` in front; numbers have these marks."""
    digits = rf"[0-9][0-9{re.escape(thousands or '')}]*"
    point = f"[.{decimal}]"
    harmless = re.compile(rf"[=@+-]|[+-](({digits}({point}[0-9]*)?|{point}[0-9]+)(e[+-]?[0-9]+)?|inf)\s*", re.I)

    def as_text(cells: pd.Series) -> pd.Series:
        is_live = cells.str.startswith(tuple("=+-@")).to_numpy(dtype=bool, copy=True)
        is_live[is_live] = [not harmless.fullmatch(cell) for cell in cells[is_live].tolist()]
        return cells.mask(is_live, "'" + cells) if is_live.any() else cells

    columns = [column if column.dtype.kind in "bf" else as_text(column) for _, column in table.items()]
    # With both characters in the line end, a cell that holds either is quoted.
    pd.concat(columns, axis=1).to_csv(
        path,
        sep="\t" if path.suffix.lower() == ".tsv" else ",",
        header=as_text(table.columns.to_series()).tolist(),
        index=False,
        lineterminator="\r\n",
    )

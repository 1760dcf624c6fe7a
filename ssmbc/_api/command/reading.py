"""A table's file, read both as it is written and as values."""

import re
from argparse import Namespace
from collections.abc import Hashable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from ssmbc._data import did_you_mean
from ssmbc.exceptions import FileError, InputError

PREFIX = "ssmbc_"  # of the columns of results
EXCEL, PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")
UNREAD = (".xls", ".xlsb", ".ods")
# What programs write for a missing value. pandas would add "None", which is as often a category.
BLANKS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>"]
PLAIN_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.0|\.[0-9]*[1-9])?"  # not 01 or 1.10, which as names differ from 1 and 1.1


class Sheet(NamedTuple):
    """The same rows on one index: ``cells`` as text under the file's own header, and ``values`` for a fit."""

    cells: pd.DataFrame
    values: pd.DataFrame

    @classmethod
    def of(cls, values: pd.DataFrame) -> Self:
        """From a file that holds typed values."""
        return cls(values.astype("string").fillna(""), values)

    def with_names(self, columns: Iterable[Hashable], categorical: Iterable[str]) -> pd.DataFrame:
        """``values``, but for ``columns`` that hold names, in which ``007`` is not 7 and ``NA`` is not a blank."""
        data, categories = self.values.copy(deep=False), set(categorical)
        require_columns("--categorical", categories, data.columns)
        for position in data.columns.get_indexer_for(data.columns.intersection([*columns, *categories])):
            column = data.iloc[:, position]
            if not isinstance(column.dtype, pd.CategoricalDtype):
                column = _as_names(self.cells.iloc[:, position])
            data.isetitem(position, column.astype("category") if data.columns[position] in categories else column)
        return data


def read_sheet(args: Namespace) -> Sheet:
    """The table that ``args`` name and describe. A row of blanks is no row, as a blank line is none."""
    path = args.table
    if not path.is_file():
        raise FileError(f"There is no file {path}.")
    if path.suffix.lower() in UNREAD:
        raise FileError(f"Cannot read {path}. Save it as .xlsx or .csv.")
    try:
        cells, values = _read_parquet(path) if path.suffix.lower() in PARQUET else _read_grid(path, args)
    except MemoryError:
        raise
    except Exception as error:  # each reader has its own kinds
        raise FileError(f"Cannot read {path}: {_explain(error, args)}") from error
    values.columns = [name.strip() or f"Unnamed: {position}" for position, name in enumerate(cells.columns)]
    is_filled = values.notna().any(axis=1).to_numpy() | (cells != "").any(axis=1).to_numpy()
    index: pd.Index = pd.RangeIndex(1, is_filled.sum() + 1)
    if args.id is not None:
        require_columns("--id", [args.id], values.columns)
        index = pd.Index(cells.iloc[is_filled, list(values).index(args.id)].tolist())
    is_own = [not is_result(name) for name in values.columns]
    sheet = Sheet(*(part.loc[is_filled, is_own].set_axis(index) for part in (cells, values)))
    if args.decimal == "," and args.thousands is None:
        _refuse_points(sheet.values)
    return sheet


def is_result(name: str) -> bool:
    """Whether a column is from an earlier run. It would give the classes away, and be written twice."""
    return bool(re.fullmatch(f"{PREFIX}(class|labeled|uncertainty|outlier|p_.*)", name))


def require_columns(flag: str, names: Iterable[str], columns: pd.Index) -> None:
    """Refuse a name that the table lacks."""
    for name in names:
        if name not in columns:
            raise InputError(f"{flag} names {name!r}, which is no column.{did_you_mean(name, columns)}")


def _read_grid(path: Path, args: Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    layout: dict[str, Any] = {"skiprows": args.skip_rows, "keep_default_na": False}
    file = path.absolute()  # so that pandas takes no name for a URL
    if path.suffix.lower() in EXCEL:
        read, layout = pd.read_excel, layout | {"sheet_name": args.sheet, "engine": "openpyxl"}
        grid = read(file, header=None, dtype=object, **layout).map(_spell, na_action="ignore").astype("string")
    else:
        sep = args.sep or ("\t" if {".tsv", ".tab"} & {suffix.lower() for suffix in path.suffixes} else ",")
        read, layout = pd.read_csv, layout | {"sep": sep, "encoding": args.encoding, "low_memory": False}
        grid = read(file, header=None, dtype=str, **layout)
    if grid.empty:
        raise FileError("the sheet is empty. Name another with --sheet.")
    grid = grid.fillna("")
    blanks = BLANKS + [code for code in args.missing or () if isinstance(code, str)]
    values = read(file, na_values=blanks, decimal=args.decimal, thousands=args.thousands, **layout)
    return grid.iloc[1:].set_axis(grid.iloc[0].tolist(), axis=1), values


def _spell(value: object) -> str:
    """A spreadsheet's value as text. It holds a date as that day's midnight."""
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def _read_parquet(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    values = pd.read_parquet(path.absolute(), dtype_backend="numpy_nullable").rename(columns=str)
    return Sheet.of(values.reset_index(drop=not any(values.index.names), allow_duplicates=True))


def _as_names(cells: pd.Series) -> pd.Series:
    """Numbers if every cell is written as a plain one, so that class 10 follows class 9, and else the text."""
    names = cells.where(cells.str.strip() != "")
    is_plain = pd.Series(names.dropna().unique(), dtype="string").str.fullmatch(PLAIN_NUMBER)
    return pd.to_numeric(names.astype("string")) if is_plain.all() else names


def _refuse_points(values: pd.DataFrame) -> None:
    """Beside decimal commas, 1.250 stays text, which a fit would read as one and a quarter."""
    for name, column in values.select_dtypes(exclude="number").items():
        texts = column.dropna().astype(str)
        is_grouped = texts.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}")
        if is_grouped.any() and pd.to_numeric(texts, errors="coerce").notna().all():
            raise InputError(
                f"Column {name!r} has {texts[is_grouped].iloc[0]!r} in row {is_grouped.idxmax()}. Add --thousands '.' "
                "if the point parts thousands, or leave out --decimal if it is the decimal mark."
            )


def _explain(error: Exception, args: Namespace) -> str:
    reader = (dict.fromkeys(EXCEL, "openpyxl") | dict.fromkeys(PARQUET, "pyarrow")).get(args.table.suffix.lower())
    if isinstance(error, ImportError) and reader:
        return f"its reader is not installed. Install it with: pip install {reader}"
    if isinstance(error, UnicodeError):
        return f"its encoding is not {args.encoding}. Name it, as in --encoding cp1252 (Windows) or --encoding utf-16."
    if isinstance(error, pd.errors.ParserError):
        fault = str(error).rpartition("error: ")[2].strip()
        return (
            f"its lines do not split into the same columns ({fault}). Name the separator, as in --sep ';' or --sep "
            "tab, or skip the lines above the column names with --skip-rows N."
        )
    return str(error)

"""A table's file, read both as it is written and as values."""

import csv
import re
from argparse import Namespace
from collections.abc import Collection, Hashable, Iterable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ssmbc._api.command.escaping import unescape
from ssmbc._api.command.h5ad import H5AD, is_h5ad, read_h5ad
from ssmbc._api.command.quotes import NO_QUOTES, between_dittos, refuse_swallowed_rows
from ssmbc._api.command.workbook import ERRORS, load_workbook
from ssmbc._data import did_you_mean
from ssmbc._data.cells import is_result, read_cells
from ssmbc.exceptions import FileError, InputError

EXCEL, PARQUET = (".xlsx", ".xlsm"), (".parquet", ".parq", ".pq")
UNREAD = (".xls", ".xlsb", ".ods")
SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
# What programs write for a missing value. pandas would add "None", which is as often a category.
BLANKS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>"]
PLAIN_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.0|\.[0-9]*[1-9])?"  # not 01 or 1.10, which as names differ from 1 and 1.1


class Sheet(NamedTuple):
    """The same rows on one index: ``cells`` as text under the file's own header, and ``values`` for a fit."""

    cells: pd.DataFrame
    values: pd.DataFrame
    results: pd.DataFrame | None = None  # the cells of an earlier run's columns, which the other two lack
    adata: Any = None  # the AnnData whose obs these are

    @classmethod
    def of(cls, cells: pd.DataFrame, values: pd.DataFrame, args: Namespace) -> Self:
        """The sheet whose text ``values`` are as before an earlier run escaped them, with ``NA`` and its like blank."""
        values = values.copy(deep=False)
        for position in np.flatnonzero([dtype.kind == "O" for dtype in values.dtypes]).tolist():
            written, column = cells.iloc[:, position], values.iloc[:, position]
            if isinstance(column.dtype, pd.StringDtype):
                column = without_blanks(column)
            text = unescape(written, args)
            values.isetitem(position, column if text is written else text.where(column.notna().to_numpy()))
        return cls(cells, values)

    def with_variables(self, values: pd.DataFrame, layer: str | None) -> Any:
        """What the library is given for these ``values`` of the sheet's rows."""
        cells = None if self.adata is None else read_cells(self.adata, layer)
        return values if cells is None else cells._replace(obs=values)

    def with_names(self, args: Namespace, columns: Iterable[Hashable], literal: Collection[Hashable]) -> pd.DataFrame:
        """``values``, but for the ``columns`` and categories that hold names, in which ``007`` is not 7.

        The ``literal`` columns hold names too, of which ``NA`` can be one.
        """
        data, categories = self.values.copy(deep=False), set(args.categorical)
        require_columns("--categorical", categories, data.columns)
        for position in data.columns.get_indexer_for(data.columns.intersection([*columns, *literal, *categories])):
            name, column = data.columns[position], data.iloc[:, position]
            if not isinstance(column.dtype, pd.CategoricalDtype):
                cells = unescape(self.cells.iloc[:, position], args)
                column = _as_names(cells.mask(cells == "#N/A") if name in literal else cells.where(column.notna()))
            data.isetitem(position, column.astype("category") if name in categories else column)
        return data


def read_sheet(args: Namespace) -> Sheet:
    """The table that ``args`` name and describe. A row of blanks is no row, as a blank line is none."""
    path = args.table
    if not path.is_file():
        raise FileError(f"There is no file {path}.")
    if path.suffix.lower() in UNREAD:
        raise FileError(f"Cannot read {path}. Save it as .xlsx or .csv.")
    adata = None
    try:
        if is_h5ad(path):
            values, adata = read_h5ad(path)
            cells = as_cells(values)
        else:
            cells, values = _read_parquet(path) if path.suffix.lower() in PARQUET else _read_grid(path, args)
    except MemoryError:
        raise
    except Exception as error:  # each reader has its own kinds
        raise FileError(f"Cannot read {path}: {_explain(error, args)}") from error
    values.columns = name_columns(cells.columns, args)
    is_filled = (cells != "").any(axis=1).to_numpy() | (adata is not None)
    index: pd.Index = pd.RangeIndex(1, is_filled.sum() + 1) if adata is None else adata.obs_names
    if args.id is not None:
        require_columns("--id", [args.id], values.columns)
        index = pd.Index(cells.iloc[is_filled, list(values).index(args.id)].tolist())
    is_own = np.array([not is_result(name) for name in values.columns], dtype=bool)
    sheet = Sheet.of(cells.loc[is_filled, is_own].set_axis(index), values.loc[is_filled, is_own].set_axis(index), args)
    if args.decimal == "," and args.thousands is None:
        _refuse_points(sheet.values)
    return sheet._replace(results=cells.loc[is_filled, ~is_own].set_axis(index), adata=adata)


def separator_of(path: Path) -> str:
    """The separator that a name's ending stands for. That of a compression may follow it."""
    return next((SEPARATORS[ending] for ending in map(str.lower, path.suffixes[::-1]) if ending in SEPARATORS), ",")


def name_columns(header: pd.Index, args: Namespace) -> list[str]:
    """The names by which a formula knows the columns."""
    names = unescape(header.to_series().astype(str), args)
    return [name.strip() or f"Unnamed: {position}" for position, name in enumerate(names)]


def as_cells(values: pd.DataFrame) -> pd.DataFrame:
    """The text of a file that holds typed values."""
    return values.astype("string").fillna("")


def without_blanks(text: pd.Series) -> pd.Series:
    """A column of text in which ``NA`` and its like are missing."""
    return text.mask(text.isin(BLANKS))


def refuse_errors(data: pd.DataFrame, columns: Iterable[Hashable], flag: str, allowed: Iterable[object] | None) -> None:
    """Refuse a spreadsheet's error in these columns, where it would pass for a class or a category."""
    errors = set(ERRORS).difference(allowed or ())
    for name, column in data.loc[:, data.columns.isin(list(columns))].select_dtypes(exclude="number").items():
        found = column[column.isin(errors)]
        if len(found):
            row, error = found.index[0], found.iloc[0]
            raise InputError(
                f"Column {name!r} has the spreadsheet error {error} in row {row}. Correct the cell, or add "
                f"{flag} '{error}' to read it as a blank."
            )


def require_columns(flag: str, names: Iterable[str], columns: pd.Index) -> None:
    """Refuse a name that the table lacks."""
    for name in names:
        if name not in columns:
            raise InputError(f"{flag} names {name!r}, which is no column.{did_you_mean(name, columns)}")


def _read_grid(path: Path, args: Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    blanks = BLANKS + [code for code in args.missing or () if isinstance(code, str)]
    layout = {"skiprows": args.skip_rows, "keep_default_na": False}
    spelling = {"na_values": blanks, "decimal": args.decimal, "thousands": args.thousands}
    read = _read_excel if path.suffix.lower() in EXCEL else _read_text
    grid, values = read(path.absolute(), args, layout, spelling)  # absolute, so that pandas takes no name for a URL
    grid = grid.fillna("")
    return grid.iloc[1:].set_axis(grid.iloc[0].tolist(), axis=1), values


def _read_excel(
    path: Path, args: Namespace, layout: dict[str, Any], spelling: dict[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    book = load_workbook(path, args.sheet, header_row=args.skip_rows + 1)
    read = partial(pd.read_excel, book, sheet_name=args.sheet, engine="openpyxl", **layout)
    grid = read(header=None, dtype=object)
    if grid.empty:
        raise FileError("the sheet is empty. Name another with --sheet.")
    return grid.map(_spell, na_action="ignore").astype("string"), read(**spelling)


def _read_text(
    path: Path, args: Namespace, layout: dict[str, Any], spelling: dict[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    sep, quoting = args.sep or separator_of(path), csv.QUOTE_MINIMAL if args.quotes else csv.QUOTE_NONE
    read = partial(pd.read_csv, path, sep=sep, quoting=quoting, encoding=args.encoding, low_memory=False, **layout)
    try:
        grid, values = read(header=None, dtype=str), read(**spelling)
    except pd.errors.ParserError:
        if args.quotes:
            refuse_swallowed_rows(args, sep, [], [])
        raise
    is_numeric = np.array([dtype.kind in "iuf" for dtype in values.dtypes])
    text = grid.loc[:, ~is_numeric]
    suspect = f"[\r\n]|{between_dittos(sep)}"
    if any(cells.str.contains(suspect).any() for cells in (grid.iloc[0], *(cells for _, cells in text.items()))):
        numeric = np.flatnonzero(is_numeric & values.notna().any().to_numpy()).tolist()
        refuse_swallowed_rows(args, sep, numeric, spelling["na_values"])
    return grid, values


def _spell(value: object) -> str:
    """A spreadsheet's value as text. It holds a date as that day's midnight."""
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def _read_parquet(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    values = pd.read_parquet(path.absolute(), dtype_backend="numpy_nullable").rename(columns=str)
    values = values.reset_index(drop=not any(values.index.names), allow_duplicates=True)
    return as_cells(values), values


def _as_names(cells: pd.Series) -> pd.Series:
    """Numbers if every cell is written as a plain one, so that class 10 follows class 9, and else the text."""
    names = cells.mask(cells.str.strip().isin([""]))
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
    readers = dict.fromkeys(EXCEL, "openpyxl") | dict.fromkeys(PARQUET, "pyarrow") | {H5AD: "anndata"}
    reader = readers.get(args.table.suffix.lower())
    if isinstance(error, ImportError) and reader:
        return f"its reader is not installed. Install it with: pip install {reader}"
    if isinstance(error, UnicodeError):
        return f"its encoding is not {args.encoding}. Name it, as in --encoding cp1252 (Windows) or --encoding utf-16."
    if isinstance(error, pd.errors.ParserError):
        fault = str(error).rpartition("error: ")[2].strip()
        if unclosed := re.fullmatch(r"EOF inside string starting at row (\d+)", fault):
            return f"a quote on line {int(unclosed[1]) + 1} is never closed. {NO_QUOTES}"
        return (
            f"its lines do not split into the same columns ({fault}). Name the separator, as in --sep ';' or --sep "
            "tab, or skip the lines above the column names with --skip-rows N."
        )
    return str(error)

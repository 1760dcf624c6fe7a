"""A folder of Parquet files, which Dask reads a part at a time."""

import glob
import re
import warnings
from argparse import Namespace
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from ssmbc._api.command.escaping import unescape
from ssmbc._api.command.reading import PARQUET, Sheet, as_cells, require_columns, without_blanks
from ssmbc._data.cells import is_result
from ssmbc._data.levels import level_key
from ssmbc._stream.partitions.passes import map_partitions
from ssmbc.exceptions import FileError, OptionError

NO_DASK = 'A folder is read by Dask, which is not installed. Add it with: pip install "dask[dataframe,distributed]"'
_BOOKKEEPING = re.compile(r"\.|_[^.=]*$")  # what writers leave beside the data: .crc, _SUCCESS, _metadata, _temporary


def connect(args: Namespace) -> AbstractContextManager[Any]:
    """The cluster that ``--scheduler`` names. Without one, Dask uses this machine's threads."""
    if args.scheduler is None:
        return nullcontext()
    if not args.table.is_dir():
        raise OptionError(f"--scheduler needs a folder of Parquet files, and {args.table} is none.")
    try:
        from distributed import Client
    except ImportError as error:
        raise FileError(NO_DASK) from error
    return Client(args.scheduler)


def read_folder(args: Namespace) -> Any:
    """The files in the folder as one Dask DataFrame, which has the columns of all but those of an earlier run."""
    try:
        import dask.dataframe
        from dask.utils import natural_sort_key
        from pyarrow.parquet import read_schema
    except ImportError as error:
        raise FileError(NO_DASK) from error

    def schema_of(file: Path) -> Any:
        try:
            return read_schema(file)
        except (ValueError, OSError) as error:
            raise FileError(f"Cannot read {file}: {error} Replace it, or move it out of the folder.") from error

    files = sorted(_list_files(args.table.absolute()), key=lambda file: natural_sort_key(str(file)))
    if not files:
        raise FileError(f"The folder {args.table} holds no Parquet file.")
    tables = []
    for _, alike in groupby(files, schema_of):  # Dask gives all the files of one call the columns of the first
        table = dask.dataframe.read_parquet([glob.escape(str(file)) for file in alike], dtype_backend="numpy_nullable")
        table = table if table.index.name is None else table.reset_index()
        tables.append(table[[name for name in table.columns if not is_result(name)]])
    if len(tables) > 1:
        dtypes = _unify([table.dtypes for table in tables])
        tables = [map_partitions(table.clear_divisions(), partial(_conform, dtypes)) for table in tables]
    table = dask.dataframe.concat(tables)
    require_columns("--categorical", args.categorical, table.columns)
    if args.id is not None:
        require_columns("--id", [args.id], table.columns)
        table = table.map_partitions(_name_rows, args.id)
    return table


def as_values(table: Any, args: Namespace, label: Hashable | None) -> Any:
    """The table for a fit, with its text read as that of a single file is."""
    values = table.copy()
    for name, dtype in table.dtypes.items():
        if isinstance(dtype, pd.StringDtype):
            text = map_partitions(table[name], partial(unescape, args=args))
            values[name] = text if name == label else map_partitions(text, without_blanks)
    return values.astype(dict.fromkeys(args.categorical, "category"))


def as_sheets(table: Any, args: Namespace) -> Iterator[Sheet]:
    """Each partition in turn."""
    for part in table.to_delayed():
        values = part.compute()
        yield Sheet.of(as_cells(values), values, args)


def _list_files(folder: Path) -> Iterator[Path]:
    """The Parquet files in a folder and below it, whatever their names end in."""
    for path in folder.iterdir():
        if _BOOKKEEPING.match(path.name):
            continue
        if path.is_dir():
            yield from _list_files(path)
        elif path.suffix.lower() in PARQUET or _starts_as_parquet(path):
            yield path
        else:
            warnings.warn(f"{path} is no Parquet file, and is left out.", stacklevel=1)


def _starts_as_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _unify(dtypes: list[pd.Series]) -> dict[str, str]:
    """For each column of any file, a dtype that holds the values of all."""
    unified = {}
    for name, found in pd.concat(dtypes).groupby(level=0, sort=False):
        kinds = {dtype.kind for dtype in found}
        if len(set(map(str, found))) == 1:
            unified[name] = str(found.iloc[0])
        else:
            unified[name] = "Int64" if kinds <= set("iu") else "Float64" if kinds <= set("iuf") else "string"
    return unified


def _conform(dtypes: dict[str, str], part: pd.DataFrame) -> pd.DataFrame:
    part = part.reindex(columns=list(dtypes))
    for name in part.select_dtypes("number"):
        if dtypes[name] == "string":  # so that 1.0 is the label "1" of another file
            part[name] = part[name].astype(object).map(level_key, na_action="ignore")
    # Dask joins categories only if they are all of one type.
    return part.astype({name: "string" for name in dtypes if dtypes[name] == "category"}).astype(dtypes)


def _name_rows(part: pd.DataFrame, column: str) -> pd.DataFrame:
    return part.set_index(column, drop=False).rename_axis(None)

"""A folder of Parquet files, which Dask reads a part at a time."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pandas as pd

from ssmbc._api.command.reading import Sheet, is_result, require_columns
from ssmbc.exceptions import FileError, OptionError

NO_DASK = 'A folder is read by Dask, which is not installed. Add it with: pip install "dask[dataframe,distributed]"'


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
    """The Dask DataFrame that ``args`` name and describe, without the columns of an earlier run."""
    try:
        import dask.dataframe

        table = dask.dataframe.read_parquet(args.table.absolute(), dtype_backend="numpy_nullable")
    except ImportError as error:
        raise FileError(NO_DASK) from error
    except (ValueError, OSError) as error:
        raise FileError(f"Cannot read {args.table} as a folder of Parquet files: {error}") from error
    if not len(table.columns):
        raise FileError(f"The folder {args.table} holds no Parquet file.")
    table = table if table.index.name is None else table.reset_index()
    table = table[[name for name in table.columns if not is_result(name)]]
    require_columns("--categorical", args.categorical, table.columns)
    if args.id is not None:
        require_columns("--id", [args.id], table.columns)
        table = table.map_partitions(_name_rows, args.id)
    return table.astype(dict.fromkeys(args.categorical, "category"))


def as_sheets(table: Any) -> Iterator[Sheet]:
    """Each partition in turn."""
    return (Sheet.of(part.compute()) for part in table.to_delayed())


def _name_rows(part: pd.DataFrame, column: str) -> pd.DataFrame:
    return part.set_index(column, drop=False).rename_axis(None)

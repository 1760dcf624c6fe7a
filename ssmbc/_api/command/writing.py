"""The table of ``--out``, which is safe to open in a spreadsheet."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.io.common import get_handle

from ssmbc._api.command.escaping import escape
from ssmbc._api.command.h5ad import is_h5ad, write_h5ad
from ssmbc._api.command.reading import separator_of


def write_table(path: Path, parts: Iterable[pd.DataFrame], args: Namespace, adata: Any = None) -> None:
    """Write one table in the form that the name's endings stand for. An h5ad file is the input's ``adata``."""
    if is_h5ad(path):
        return write_h5ad(path, adata, *parts)
    # One handle for all parts, since a ZIP or TAR file would take each as a member of its own.
    with get_handle(path, "w", encoding="utf-8", compression="infer") as file:
        for number, table in enumerate(parts):
            columns = [column if column.dtype.kind in "bf" else escape(column, args) for _, column in table.items()]
            # With both characters in the line end, a cell that holds either is quoted.
            pd.concat(columns, axis=1).to_csv(
                file.handle,
                sep=separator_of(path),
                header=False if number else escape(table.columns.to_series(), args).tolist(),
                index=False,
                lineterminator="\r\n",
            )

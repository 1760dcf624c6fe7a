"""An AnnData's file: its ``obs`` as a table, and a copy of it with the results."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from ssmbc._data.cells import PREFIX, as_key, is_result, write_results
from ssmbc.exceptions import OptionError

H5AD = ".h5ad"


def is_h5ad(path: Path) -> bool:
    """Whether the name is that of an AnnData's file."""
    return path.suffix.lower() == H5AD


def check_h5ad_flags(args: Namespace) -> None:
    """Refuse the flags that only an h5ad file as the table gives a meaning."""
    flags = {"--layer": args.layer, "--embedding": args.embedding, f"--out {args.out}": args.out and is_h5ad(args.out)}
    for flag in (flag for flag, is_used in flags.items() if is_used and not is_h5ad(args.table)):
        raise OptionError(f"{flag} needs an h5ad file as the table, and {args.table} is none.")


def read_h5ad(path: Path, only_obs: bool = False) -> tuple[pd.DataFrame, Any]:
    """Its ``obs``, with the cells' names in the first column and the classes' as they were given; and the AnnData."""
    import anndata

    adata = anndata.read_h5ad(path, backed="r" if only_obs else None)
    adata.file.close()
    obs = adata.obs.rename(columns=str)
    if PREFIX + "class" in obs:
        keys = [f"{PREFIX}p_{name}" for name in obs[PREFIX + "class"].astype("category").cat.categories]
        obs = obs.rename(columns={as_key(key): key for key in keys})
    name = obs.index.name if obs.index.name not in (None, *obs) else "obs_names"
    return obs.rename_axis(name).reset_index(allow_duplicates=True), adata


def write_h5ad(path: Path, adata: Any, table: pd.DataFrame) -> None:
    """Write the AnnData with the results that a ``table`` of its cells has."""
    import anndata

    results = table.loc[:, list(map(is_result, table))].rename(columns=lambda name: name.removeprefix(PREFIX))
    write_results(adata, results.set_axis(adata.obs_names))
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(path)

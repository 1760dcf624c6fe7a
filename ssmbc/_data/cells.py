"""An AnnData, as a table of cells beside a matrix of variables. ``anndata`` is imported by whoever holds one."""

import sys
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from ssmbc._data.counts.sparse import take_columns
from ssmbc._data.wording import did_you_mean
from ssmbc._typing import Ints
from ssmbc.exceptions import FeatureError, InputError, OptionError

PREFIX = "ssmbc_"  # of the columns of results
_RESULTS = ("class", "labeled", "uncertainty", "outlier", "label_next")


class Cells(NamedTuple):
    """The ``obs`` of an AnnData, and the variables of its ``X`` or of a ``layer``."""

    obs: pd.DataFrame
    names: list[str]
    matrix: Any  # SciPy's rows, NumPy's, or a DataFrame; it may be the user's own
    layer: str | None

    def find(self, names: Iterable[Hashable]) -> Ints:
        """The position of each variable, or -1."""
        own, wanted = pd.Index(self.names), pd.Index(list(map(str, names)), dtype=object)
        if len(repeated := own[own.duplicated()].intersection(wanted)):
            raise FeatureError(
                f"The data has duplicate variables named {repeated[0]!r}. Call its var_names_make_unique() first."
            )
        return np.append(np.flatnonzero(~own.duplicated()), -1)[own.drop_duplicates().get_indexer(wanted)]

    def to_frame(self, names: Iterable[Hashable]) -> pd.DataFrame:
        """``obs`` with those of these variables that there are. Each replaces any column of its name."""
        columns = np.unique(self.find(names))
        columns = columns[columns >= 0]
        if isinstance(self.matrix, pd.DataFrame):
            values = self.matrix.iloc[:, columns]
        else:
            taken = take_columns(self.matrix, columns)
            values = pd.DataFrame(taken.toarray() if issparse(taken) else taken, copy=False)
        values = values.set_axis([self.names[at] for at in columns], axis=1).set_axis(self.obs.index)
        for at, (name, column) in enumerate(self.obs.loc[:, ~self.obs.columns.isin(values.columns)].items()):
            values.insert(at, name, column.array, allow_duplicates=True)
        return values


def is_anndata(data: Any) -> bool:
    """Whether ``data`` is an AnnData."""
    return "anndata" in sys.modules and isinstance(data, sys.modules["anndata"].AnnData)


def read_cells(data: Any, layer: str | None) -> Cells | None:
    """The cells of an AnnData, or None for any other table. A backed matrix is read into memory."""
    if not is_anndata(data):
        return data if isinstance(data, Cells) else None
    keys = [*data.layers, *data.obsm]
    if layer is not None and (not isinstance(layer, str) or layer not in keys):
        raise OptionError(
            f"layer={layer!r} is no key of the data's layers or obsm, which have {keys}.{did_you_mean(layer, keys)} "
            f"Store the matrix there under that name. One in .raw comes out with raw.to_adata()."
        )
    matrix = data.X if layer is None else data.layers[layer] if layer in data.layers else data.obsm[layer]
    if matrix is None:
        raise OptionError(f"The data has no X. Give layer= one of {keys}.")
    if isinstance(matrix, pd.DataFrame):
        return Cells(data.obs, list(map(str, matrix.columns)), matrix, layer)
    for load in ("to_memory", "compute"):
        matrix = getattr(matrix, load)() if hasattr(matrix, load) else matrix
    matrix = csr_array(matrix) if issparse(matrix) else np.asarray(matrix).reshape(len(data.obs), -1)
    has_names = layer is None or layer in data.layers
    names = data.var_names.tolist() if has_names else [f"{layer}_{at + 1}" for at in range(matrix.shape[1])]
    return Cells(data.obs, list(map(str, names)), matrix, layer)


def is_result(name: Hashable) -> bool:
    """Whether a column is from an earlier run. It would give the classes away, and be written twice."""
    text = str(name)
    return text.startswith(PREFIX + "p_") or (text.startswith(PREFIX) and text.removeprefix(PREFIX) in _RESULTS)


def as_key(name: str) -> str:
    """A column's name as an h5ad file can hold it, where a slash would start a group."""
    return name.replace("/", "|")


def write_results(adata: Any, results: pd.DataFrame) -> None:
    """Put the table of ``to_frame`` into ``obs`` in place of any earlier one, and its probabilities into ``obsm``."""
    if not is_anndata(adata):
        raise InputError(f"write_to takes an AnnData, not {type(adata).__name__}. For a table, join to_frame() to it.")
    index = results.index.astype(str)
    if not index.equals(adata.obs_names):
        if not index.is_unique:
            raise InputError("The fitted cells have duplicate names, so write to an AnnData that has their order.")
        if (rows := index.get_indexer(adata.obs_names)).min(initial=0) < 0:
            raise InputError(
                f"The fit has no cell {adata.obs_names[rows.argmin()]!r}. Write to the cells that were fitted, or to "
                "some of them. For others, write the results of annotate."
            )
        results = results.iloc[rows]
    classes = [name.removeprefix("p_") for name in results if name.startswith("p_")]
    keys = pd.Index([as_key(name) for name in results])
    if keys.has_duplicates:
        raise InputError(f"Two classes would both have the column {keys[keys.duplicated()][0]!r}. Rename one.")

    columns = {}
    for key, (_, column) in zip(keys, results.items(), strict=True):
        values = column.to_numpy()
        known = classes if key == "class" else []
        levels = pd.Index(list(dict.fromkeys([*known, *values])), dtype=object) if values.dtype.kind == "O" else None
        columns[PREFIX + key] = values if levels is None else pd.Categorical(values, levels)
    adata.obs = adata.obs.drop(columns=[name for name in adata.obs if is_result(name)]).assign(**columns)
    posterior = results[[f"p_{name}" for name in classes]].to_numpy()
    adata.obsm[PREFIX + "posterior"] = pd.DataFrame(posterior, adata.obs_names, list(map(as_key, classes)))

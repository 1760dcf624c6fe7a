"""An SWC file as any tracing program writes it, brought into the strict form that MorphIO reads correctly."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FileError
from ssmbc.neurons._tracing.soma import Soma
from ssmbc.neurons._tracing.trees import APICAL, AXON, DENDRITE, GLIA, SOMA, UNDEFINED, UNSPECIFIED_NEURITE

_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_N_COLUMNS = 7
_ROOT = -1


def read_swc(path: Path) -> tuple[Soma, str]:
    """The soma, and the trees that leave it as SWC text."""
    table = _read_table(path)
    is_soma = table[:, 1] == SOMA
    order, parent = _grow_from_soma(_parent_rows(table[:, 0], table[:, 6]), is_soma)
    on_soma = (parent != _ROOT) & is_soma[parent]
    if (n_somas := (is_soma & ~on_soma).sum()) > 1:
        raise FileError(f"it holds {n_somas} somas that are not joined. Save each cell, with one soma, as a file.")

    in_soma = order[is_soma[order]]
    soma = Soma(table[in_soma, 2:5], table[in_soma, 5], pd.Index(in_soma).get_indexer(parent[in_soma]))
    parent[on_soma] = _ROOT
    order = order[~is_soma[order]]
    is_standard = np.isin(table[:, 1], [AXON, DENDRITE, APICAL, UNSPECIFIED_NEURITE, GLIA])
    types = np.where(is_standard, table[:, 1], UNDEFINED).astype(int)
    rows = zip(order.tolist(), types[order].tolist(), table[order, 2:6].tolist(), parent[order].tolist(), strict=True)
    return soma, "".join(f"{row} {kind} {x} {y} {z} {r} {up}\n" for row, kind, (x, y, z, r), up in rows)


def _read_table(path: Path) -> Floats:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = [_without_commas(line.partition("#")[0]) for line in text.splitlines()]
    if not any(map(str.strip, lines)):
        raise FileError("it holds no points.")
    try:
        table = np.loadtxt(lines, usecols=range(_N_COLUMNS), ndmin=2)
    except ValueError as error:
        raise FileError(f"a line is not 7 numbers, nor a comment that starts with # ({error})") from None
    if len(bad := np.flatnonzero(~np.isfinite(table).all(axis=1))):
        raise FileError(f"point {table[bad[0], 0]:.0f} has a value that is not a finite number.")
    return table


def _without_commas(line: str) -> str:
    """If spaces already part the columns, a comma is a decimal one between digits, or if too few to part them."""
    if "," in line and len(line.split()) >= _N_COLUMNS:
        line = line.replace(",", ".") if line.count(",") < _N_COLUMNS - 1 else _DECIMAL_COMMA.sub(".", line)
    return line.replace(",", " ")


def _parent_rows(ids: Floats, parent_ids: Floats) -> Ints:
    index = pd.Index(ids)
    if index.has_duplicates:
        raise FileError(f"more than one point has the id {index[index.duplicated()][0]:.0f}.")
    parent = index.get_indexer(parent_ids)
    if len(lost := np.flatnonzero((parent == _ROOT) & (parent_ids > 0))):
        raise FileError(f"point {ids[lost[0]]:.0f} has the parent {parent_ids[lost[0]]:.0f}, which is not in the file.")
    return parent


def _grow_from_soma(parent: Ints, is_soma: np.ndarray) -> tuple[Ints, Ints]:
    """The points with parents first, and their parents, once the tree that holds the soma starts at it."""
    n = len(parent)
    children, roots = np.flatnonzero(parent != _ROOT), np.flatnonzero(parent == _ROOT)
    n_trees, tree = connected_components(_graph(children, parent[children], n), directed=False)
    if n_trees > len(roots):
        raise FileError("some points are their own ancestors.")
    if is_soma.any() and not is_soma[roots].any():
        first = is_soma.argmax()
        roots[tree[roots] == tree[first]] = first
    # One more point, above all the roots, lets a single search reach every tree.
    joined = _graph(np.r_[children, roots], np.r_[parent[children], np.full(len(roots), n)], n + 1)
    order, parent = breadth_first_order(joined, n, directed=False)
    return order[1:], np.where(parent == n, _ROOT, parent)[:n]


def _graph(starts: Ints, ends: Ints, n: int) -> coo_array:
    return coo_array((np.ones(len(starts)), (starts.astype(np.int32), ends.astype(np.int32))), shape=(n, n))

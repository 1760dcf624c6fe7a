"""An SWC file as any tracing program writes it, brought into the strict form that MorphIO reads correctly."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FileError

SOMA, AXON, DENDRITE, APICAL = 1, 2, 3, 4
_OTHER = 0
_ROOT = -1


def read_swc(path: Path) -> tuple[Floats, str]:
    """The soma as rows of x, y, z and radius, and the trees that leave it as SWC text."""
    table = _read_table(path)
    is_soma = table[:, 1] == SOMA
    order, parent = _grow_from_soma(_parent_rows(table[:, 0], table[:, 6]), is_soma)
    on_soma = (parent != _ROOT) & is_soma[parent]
    if (n_somas := (is_soma & ~on_soma).sum()) > 1:
        raise FileError(f"it holds {n_somas} somas that are not joined. Save each cell, with one soma, as a file.")

    soma = order[is_soma[order]]
    if len(soma) == 3 and (parent[soma[1:]] == soma[0]).all():  # NeuroMorpho.Org's way to write a sphere
        soma = soma[:1]
    parent[on_soma] = _ROOT
    order = order[~is_soma[order]]
    types = _resolve_types(table[:, 1], parent, order)
    rows = zip(order.tolist(), types[order].tolist(), table[order, 2:6].tolist(), parent[order].tolist(), strict=True)
    return table[soma, 2:6], "".join(f"{row} {kind} {x} {y} {z} {r} {up}\n" for row, kind, (x, y, z, r), up in rows)


def _read_table(path: Path) -> Floats:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").replace(",", " ").splitlines()
    if not any(line.partition("#")[0].strip() for line in lines):
        raise FileError("it holds no points.")
    try:
        table = np.loadtxt(lines, usecols=range(7), ndmin=2)
    except ValueError as error:
        raise FileError(f"a line is not 7 numbers, nor a comment that starts with # ({error})") from None
    if len(bad := np.flatnonzero(~np.isfinite(table).all(axis=1))):
        raise FileError(f"point {table[bad[0], 0]:.0f} has a value that is not a finite number.")
    return table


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


def _resolve_types(codes: Floats, parent: Ints, order: Ints) -> Ints:
    """Axon, dendrite or other. A custom code, as for a fork or an end, takes the type before it, or else after it."""
    types = np.select([codes == AXON, np.isin(codes, [DENDRITE, APICAL])], [AXON, DENDRITE], _OTHER)
    joined = order[parent[order] != _ROOT]
    for point in joined[types[joined] == _OTHER]:
        types[point] = types[parent[point]]
    for point in joined[types[parent[joined]] == _OTHER][::-1]:
        types[parent[point]] = types[parent[point]] or types[point]
    for point in joined[types[joined] == _OTHER]:
        types[point] = types[parent[point]]
    return types

"""Labels and pairs, turned into groups of rows and links between groups, so that no implied pair is ever listed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ssmbc._typing import Ints
from ssmbc.exceptions import LabelError

MAX_CLASSES = 1000
"""Every two classes are linked, so memory grows with the square of their number."""


@dataclass(frozen=True)
class Links:
    """Groups of rows that belong together. A link between two groups holds for all their pairs of rows."""

    groups: Ints
    """Each row's group, or -1 for a row under no constraint. Group c holds known class c."""
    n_classes: int
    must: csr_array
    cannot: csr_array


def link_rows(codes: Ints, must_link: Ints, cannot_link: Ints, hard: bool, index: pd.Index | None = None) -> Links:
    """Group the rows by the class ``codes`` and the (n, 2) arrays of pairs.

    Rows that a chain of must-links joins form one group. If the chain also holds a cannot-link or two classes, that is
    an error when the constraints are ``hard``. Otherwise nothing is inferred from the chain: its links stay as they
    were given, and the labels overrule any pair of two labeled rows. ``index`` names the rows in that error.
    """
    n_classes = int(codes.max()) + 1
    if n_classes > MAX_CLASSES:
        raise LabelError(
            f"The labels hold {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. Merge rare classes."
        )
    class_pairs = np.column_stack(np.triu_indices(n_classes, k=1))
    if not len(must_link) and not len(cannot_link):
        return Links(codes, n_classes, _graph(must_link, n_classes), _graph(class_pairs, n_classes))

    if not hard:
        must_link, cannot_link = (pairs[(codes[pairs] < 0).any(axis=1)] for pairs in (must_link, cannot_link))
    # A node is a class, or an unlabeled row that some pair names.
    paired = np.union1d(must_link, cannot_link)
    paired = paired[codes[paired] < 0]
    nodes = codes.copy()
    nodes[paired] = n_classes + np.arange(len(paired))
    n_nodes = n_classes + len(paired)
    must, cannot = nodes[must_link], np.concatenate([nodes[cannot_link], class_pairs])

    chains = connected_components(_graph(must, n_nodes), directed=False)[1]
    clashes = np.flatnonzero(chains[cannot[:, 0]] == chains[cannot[:, 1]])
    if hard and len(clashes):
        clash = clashes[0]
        given = clash < len(cannot_link)
        first, second = cannot_link[clash] if given else [np.argmax(codes == code) for code in cannot[clash]]
        named = "" if index is None else ", {!r} and {!r} in the index,".format(*index[[first, second]].tolist())
        raise LabelError(
            f"The pair of rows ({first}, {second}){named} is kept apart by "
            f"{'a cannot-link' if given else 'their labels'}, "
            "but must-links or labels join them. Remove a constraint, or use MPCKMeans, whose links are soft."
        )

    # Each group is named after its first node, which puts the classes first and in order.
    first_nodes = np.unique(chains, return_index=True)[1][chains]
    is_contradicted = np.isin(chains, chains[cannot[clashes, 0]])
    names, groups = np.unique(np.where(is_contradicted, np.arange(n_nodes), first_nodes), return_inverse=True)
    return Links(
        np.where(nodes >= 0, groups[nodes], -1),
        n_classes,
        _graph(groups[must], len(names)),
        _graph(groups[cannot], len(names)),
    )


def _graph(pairs: Ints, n_nodes: int) -> csr_array:
    """The undirected graph of the pairs, without loops or repeated edges."""
    first, second = pairs[pairs[:, 0] != pairs[:, 1]].T
    ends = (np.concatenate([first, second]), np.concatenate([second, first]))
    return csr_array((np.ones(2 * len(first), dtype=bool), ends), shape=(n_nodes, n_nodes))

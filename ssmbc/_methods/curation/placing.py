"""Under which parent a group of rows belongs, by the labels of its rows."""

from collections.abc import Hashable

import numpy as np

from ssmbc._data import Labels
from ssmbc._data.hierarchy import Hierarchy
from ssmbc._typing import Bools, Ints

AGREEMENT = 0.8  # of the labels that speak: more lets a few stray rows at a group's edge keep it from its parent
THINNEST = 0.25  # of a parent's rate of labels: with less, such rows alone place a group that has no label of its own


def find_parent(is_member: Bools, given: Labels, n_under: Ints, tree: Hierarchy) -> Hashable | None:
    """The deepest parent that the members' labels agree on, or None.

    A label under a parent speaks for it, and one beside it against. One above it says nothing. ``n_under`` counts, for
    each of ``tree.parents``, the other rows whose class lies under it."""
    parents = tree.parents
    inside = np.bincount(given.codes[is_member] + 1, minlength=len(given.classes) + 1)[1:]
    is_under, is_above = tree.covers(parents, given.classes), tree.covers(given.classes, parents).T
    n_for, n_against = is_under @ inside, ~(is_under | is_above) @ inside

    is_parent = np.array([name in parents for name in given.classes], dtype=bool)
    everywhere = np.bincount(given.codes + 1, minlength=len(given.classes) + 1)[1:]
    n_expected = (is_under & is_parent) @ everywhere * is_member.sum() / np.maximum(is_member.sum() + n_under, 1)
    is_agreed = (n_for > 0) & (n_for >= AGREEMENT * (n_for + n_against)) & (n_for >= THINNEST * n_expected)
    agreed = [parent for parent, is_so in zip(parents, is_agreed, strict=True) if is_so]
    return max(agreed, key=lambda parent: len(tree.lineage(parent)), default=None)

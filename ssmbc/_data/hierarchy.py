"""Read ``hierarchy=``: parents and their children, as a tree over the names that labels use."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data.labels import as_list, refuse_near_misses
from ssmbc._data.levels import read_name, respell
from ssmbc._typing import Bools
from ssmbc.exceptions import OptionError


@dataclass(frozen=True)
class Hierarchy:
    """A tree of names. One that it does not list has neither a parent nor a child."""

    parent_of: dict[Hashable, Hashable] = field(default_factory=dict)

    @property
    def parents(self) -> list[Hashable]:
        """The names that have a child."""
        return list(dict.fromkeys(self.parent_of.values()))

    @property
    def names(self) -> list[Hashable]:
        """The parents, and then the leaves."""
        return list(dict.fromkeys([*self.parents, *self.parent_of]))

    def lineage(self, name: Hashable | None) -> list[Hashable]:
        """The name, its parent, and so on upward. None stands for the root, whose lineage is empty."""
        line: list[Hashable] = []
        while name is not None:
            if name in line:
                circle = " under ".join(map(repr, [*line[line.index(name) :], name]))
                raise OptionError(f"The hierarchy is no tree: it runs in a circle, with {circle}.")
            line.append(name)
            name = self.parent_of.get(name)
        return line

    def refuse_circles(self) -> None:
        """Raise if a name is its own ancestor."""
        for parent in self.parents:
            self.lineage(parent)

    def covers(self, above: Sequence[Hashable], below: Sequence[Hashable | None]) -> Bools:
        """``above`` × ``below``: whether the first is the second, or one of its ancestors."""
        lineages = [set(self.lineage(name)) for name in below]
        return np.array([[name in line for line in lineages] for name in above], bool).reshape(len(above), len(below))

    def with_children(self, parent_of: Mapping[Hashable, Hashable | None]) -> "Hierarchy":
        """The tree with these names under these parents, or under none."""
        links = {**self.parent_of, **parent_of}
        return Hierarchy({child: parent for child, parent in links.items() if parent is not None})


def read_hierarchy(given: Any, labels: Sequence[Hashable]) -> Hierarchy:
    """The tree of a mapping from parents to children, with each name spelled as among the ``labels``."""
    if given is None:
        return Hierarchy()
    if not isinstance(given, Mapping):
        raise OptionError("hierarchy must map each parent to its children, as in {'MGE': ['Pvalb', 'Sst']}.")
    written = [read_name(name, "hierarchy") for pair in _list_pairs(given) for name in pair]
    names = respell(written, labels)
    refuse_near_misses(names, labels, "The hierarchy, beside the labels,")
    parent_of: dict[Hashable, Hashable] = {}
    for parent, child in zip(names[::2], names[1::2], strict=True):
        if parent_of.setdefault(child, parent) != parent:
            raise OptionError(
                f"The hierarchy is no tree: {child!r} has two parents, {parent_of[child]!r} and {parent!r}. List it "
                "under its nearest parent alone."
            )
    tree = Hierarchy(parent_of)
    tree.refuse_circles()
    return tree


def _list_pairs(children_of: Mapping[Hashable, Any]) -> Iterator[tuple[Hashable, Hashable]]:
    """Each parent with each of its children. Those may be the keys of a further mapping."""
    for parent, children in children_of.items():
        listed: Iterable[Any] = sorted(children, key=str) if isinstance(children, set) else as_list(children)
        yield from ((parent, child) for child in listed if pd.isna(child) is not True)
        if isinstance(children, Mapping):
            yield from _list_pairs(children)

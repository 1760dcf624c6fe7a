"""The names of a fit's classes: the user's own for the known ones, and ours for the rest."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple

import pandas as pd

from ssmbc._data.hierarchy import Hierarchy
from ssmbc._typing import Ints


class Decision(NamedTuple):
    """The classes before and after one naming, merge or split."""

    before: list[Hashable]
    after: list[Hashable]


@dataclass(frozen=True)
class ClassNames:
    """The ``known`` classes, then the ``new`` ones. A class's code is its position in ``all``."""

    known: list[Hashable]
    new: list[str] = field(default_factory=list)
    last_number: int = 0  # that any new class has had, so that no other gets its name
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    decisions: tuple[Decision, ...] = ()  # the user's, in their order
    aliases: dict[Hashable, Hashable] = field(default_factory=dict)  # what each former name has become

    @classmethod
    def of(cls, known: Sequence[Hashable], n_classes: int) -> "ClassNames":
        """These known classes, and new ones up to ``n_classes`` in all."""
        return cls(list(known)).with_new(n_classes - len(known))

    def with_new(self, n: int) -> "ClassNames":
        """The same with ``n`` further new classes."""
        added = self.numbered("new", n, self.last_number + 1)
        last_number = int(added[-1].removeprefix("new_")) if added else self.last_number
        return replace(self, new=[*self.new, *added], last_number=last_number)

    @cached_property
    def all(self) -> list[Hashable]:
        """The classes."""
        return [*self.known, *self.new]

    @property
    def with_parents(self) -> list[Hashable]:
        """The classes, and then the parents."""
        return [*self.all, *self.hierarchy.parents]

    @property
    def decided(self) -> list[Hashable]:
        """The classes that a decision has made."""
        return [name for name in self.known if any(name in decision.after for decision in self.decisions)]

    @property
    def status(self) -> list[str]:
        """Whether each class is known by its labels, new, or the outcome of a decision."""
        decided = self.decided
        return [*("user's" if name in decided else "known" for name in self.known), *["new"] * len(self.new)]

    @property
    def unknown(self) -> str:
        """What a row of no class is called."""
        return self.numbered("unknown", 1)[0] if "unknown" in self._taken else "unknown"

    def present(self, name: Hashable) -> Hashable:
        """What a label stands for: itself, unless a decision has done away with that name."""
        return name if name in self.with_parents else self.aliases.get(name, name)

    def numbered(self, stem: str, n: int, first: int = 1) -> list[str]:
        """The first ``n`` of ``stem_1``, ``stem_2``, ... that no class or parent has."""
        names = (f"{stem}_{number}" for number in count(first))
        return list(islice((name for name in names if name.casefold() not in self._taken), n))

    @property
    def index(self) -> pd.Index:
        """The classes, as the axis of a table."""
        return pd.Index(self.all, name="class", tupleize_cols=False)

    def decode(self, codes: Ints) -> pd.Categorical:
        """The class that each code stands for, or a missing value for -1."""
        return pd.Categorical.from_codes(codes, self.index.rename(None))

    @cached_property
    def _taken(self) -> set[str]:
        return {str(name).casefold() for name in (*self.all, *self.hierarchy.names)}

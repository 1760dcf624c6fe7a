"""How a user's classes are made of a fitted estimator's. The estimator itself never changes.

A part is a class of the estimator, or one that a split has added. The estimator's come first, in its order. Each class
of the user's is the parts that have its name, so naming and merging only change names."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ssmbc._data import Labels
from ssmbc._data.levels import recode
from ssmbc._describe.marginals import Marginals
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.common.names import ClassNames
from ssmbc._methods.common.rows import RowsInMemory, RowSource, Tally
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Bools, Floats, Ints


class Part(NamedTuple):
    """A class of the estimator or of a split."""

    name: Hashable  # of its class, or of the class that was split. It is None while a fit has yet to name it
    parent: Hashable | None = None  # under which it was fitted or found, wherever a merge has taken it since
    is_decided: bool = False  # whether it rests on a decision, and so needs pseudo-labels in a refit


class Split(NamedTuple):
    """A mixture that was fitted to the rows of one class. Its classes are further parts."""

    sources: list[int]  # the parts that they replace
    model: Model
    is_anonymous: bool  # whether it holds nothing of one individual

    def shares(self, X: Floats) -> Floats:
        """Each adjusted row's probability of each of the parts, if it is of the class."""
        with single_blas_thread():
            return self.model.judge(self.model.place(X), Threads()).probabilities


class PartRows(NamedTuple):
    """Each row's part, and its probability of each. A part that was split has neither a row nor any probability."""

    part: Ints
    posterior: Floats

    def divide(self, sources: list[int], shares: Floats) -> "PartRows":
        """The rows after a split of these parts, by the ``shares`` of the new ones. No other row moves."""
        n_parts = self.posterior.shape[1]
        posterior = np.hstack([self.posterior, self.posterior[:, sources].sum(axis=1, keepdims=True) * shares])
        posterior[:, sources] = 0
        return PartRows(np.where(np.isin(self.part, sources), n_parts + shares.argmax(axis=1), self.part), posterior)


class Description(NamedTuple):
    """What is known of the user's classes without the rows."""

    tally: Tally
    profile: ClassProfile
    expected_accuracy: float | None
    entropy: float | None
    marginals: Marginals | None = None  # rows in memory give their own

    @classmethod
    def of(cls, rows: RowSource, profile: ClassProfile) -> "Description":
        """That of these rows' classes, which have this profile."""
        marginals = None if rows.has_rows else rows.marginals
        return cls(rows.tally, profile, rows.expected_accuracy, rows.entropy, marginals)


@dataclass(frozen=True, eq=False)
class Curation:
    """All that stands between an estimator and the classes that the user sees."""

    names: ClassNames
    parts: tuple[Part, ...]
    description: Description
    splits: tuple[Split, ...] = ()
    lead_parents: list[Hashable | None] | None = None  # for each lead of the estimator's
    # These two are None while the estimator's own serve, as they must where the rows are not in memory.
    labels: Labels | None = None  # the user's, whose classes include parents
    rows: PartRows | None = None

    @classmethod
    def none(cls, names: ClassNames, rows: RowSource) -> "Curation":
        """That of a fit on which nothing has been decided."""
        return cls(names, tuple(map(Part, names.all)), Description.of(rows, rows.profile))

    @cached_property
    def class_of_part(self) -> Ints:
        """Each part's class, or -1 if it was split."""
        codes = recode(np.arange(len(self.parts)), [part.name for part in self.parts], self.names.all)
        codes[[source for split in self.splits for source in split.sources]] = -1
        return codes

    @property
    def membership(self) -> Bools:
        """Parts × classes: which part is in which."""
        return self.class_of_part[:, None] == np.arange(len(self.names.all))

    @property
    def n_added(self) -> int:
        """How many parts the splits have added, net of those that they replace."""
        return sum(split.model.n_classes - len(split.sources) for split in self.splits)

    def list_splits(self) -> list[tuple[Split, Ints]]:
        """Each split, with the parts that it has added."""
        sizes = [split.model.n_classes for split in self.splits]
        added = np.split(np.arange(len(self.parts) - sum(sizes), len(self.parts)), np.cumsum(sizes, dtype=int))
        return list(zip(self.splits, added, strict=False))

    @property
    def origins(self) -> Ints:
        """For each class, the first class of the estimator's that it was made from."""
        origin = np.arange(len(self.parts))
        for split, added in self.list_splits():
            origin[added] = origin[split.sources[0]]
        return origin[self.membership.argmax(axis=0)]

    def divide(self, rows: PartRows, X: Floats) -> PartRows:
        """Adjusted rows that have their classes of the estimator's, after every split."""
        for split in self.splits:
            rows = rows.divide(split.sources, split.shares(X))
        return rows

    def part_rows(self, fitted: RowsInMemory) -> PartRows:
        """The parts of the rows that the estimator was fitted to."""
        return self.rows or PartRows(fitted.assigned, fitted.model.posterior())

    def given_labels(self, fitted: RowsInMemory) -> Labels:
        """The user's labels of those rows, under their present names."""
        own = fitted.data.labels
        return self.labels or own.renamed([part.name for part in self.parts[: len(own.classes)]])


def distinct_names(parts: Sequence[Part]) -> list[Hashable]:
    """A name for each part, such as ``A`` and ``A (2)`` for two of one class."""
    names = [part.parent if part.name is None else part.name for part in parts]
    return [f"{name} ({1 + n})" if (n := names[:at].count(name)) else name for at, name in enumerate(names)]

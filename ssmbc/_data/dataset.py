"""The rows that a method is fitted to, with all that is known of them."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ssmbc._data.dependence import Blocks
from ssmbc._typing import Bools, Floats, Ints

FEWEST_ROWS = 5  # of a class


@dataclass(frozen=True)
class LabelCodes:
    """What is known of each row's class."""

    code: Ints  # -1 for nothing, a class below C, or C plus a row of `soft`
    soft: Floats  # rows x C: probabilities of uncertain labels

    @classmethod
    def from_shares(cls, shares: Floats) -> "LabelCodes":
        """Labels from N x C weights. A row of zeros is unlabeled, and a row with one class is sure of it."""
        n_named = np.count_nonzero(shares, axis=1)
        is_sure, is_unsure = n_named == 1, n_named > 1
        code = np.full(len(shares), -1, dtype=np.int64)
        code[is_sure] = np.nonzero(shares[is_sure])[1]
        code[is_unsure] = shares.shape[1] + np.arange(is_unsure.sum())
        return cls(code, shares[is_unsure] / shares[is_unsure].sum(axis=1, keepdims=True))

    @classmethod
    def none(cls, n_rows: int, n_classes: int = 0) -> "LabelCodes":
        """No label on any row."""
        return cls(np.full(n_rows, -1, dtype=np.int64), np.empty((0, n_classes)))

    @property
    def n_classes(self) -> int:
        """C, the number of known classes."""
        return self.soft.shape[1]

    @property
    def strata(self) -> Ints:
        """For each row: 0 if it is unlabeled, 1 + its class, or 1 + C if its label is uncertain."""
        return np.minimum(self.code, self.n_classes) + 1

    def take(self, rows: np.ndarray | slice) -> "LabelCodes":
        """The labels of some rows."""
        return replace(self, code=self.code[rows])

    def shares(self) -> Floats:
        """N x C label probabilities, all zero on an unlabeled row."""
        return np.vstack([np.eye(self.n_classes), self.soft, np.zeros(self.n_classes)])[self.code]

    def totals(self) -> Floats:
        """How many labels each class has; an uncertain label counts by its probabilities."""
        counts = np.bincount(self.code + 1, minlength=1 + self.n_classes + len(self.soft))[1:]
        return counts[: self.n_classes] + counts[self.n_classes :] @ self.soft


@dataclass(frozen=True)
class Dataset:
    """Rows in the user's units. The user declares groups and covariates, and a fit finds units and batches."""

    X: Floats  # NaN for a missing value
    labels: LabelCodes
    weight: Floats
    groups: Ints | None = None  # codes, as of the animal that each row is from
    covariates: Floats | None = None
    units: Ints | None = None  # a code for each set of copies or replicates
    batches: Ints | None = None  # a code for each combination of the covariates' categories
    components: Ints | None = None  # of an earlier fit to these rows, for a search to start from
    label_sets: Bools | None = None  # rows x known classes: those that an unlabeled row may be of, unless it is new
    depths: Floats | None = None  # each row's reads, over those of a usual row
    markers: Floats | None = None  # some of the table's own columns, where X has axes in place of reads

    by_row: ClassVar[tuple[str, ...]] = (
        "X",
        "weight",
        "groups",
        "covariates",
        "units",
        "batches",
        "components",
        "label_sets",
        "depths",
        "markers",
    )

    @classmethod
    def unlabeled(cls, X: Floats, n_classes: int = 0) -> "Dataset":
        """Rows of which nothing else is known."""
        return Dataset(X, LabelCodes.none(len(X), n_classes), np.ones(len(X)))

    def __len__(self) -> int:
        return len(self.X)

    @property
    def labeled(self) -> Bools:
        """Which rows have a label, certain or not."""
        return self.labels.code >= 0

    @property
    def blocks(self) -> Blocks:
        """Which rows depend on each other."""
        units = np.arange(len(self)) if self.units is None else self.units
        return Blocks(units, self.groups, self.batches, depths=self.depths, markers=self.markers)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Some of the rows."""
        taken = {name: values[rows] for name in self.by_row if (values := getattr(self, name)) is not None}
        return replace(self, labels=self.labels.take(rows), **taken)


def is_informed(X: Floats, labeled: Bools) -> Bools:
    """Which rows have a value or a label. The others say nothing of any class."""
    return labeled | ~np.isnan(X).all(axis=1)

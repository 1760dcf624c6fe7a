"""The rows that a search works on, and what is known of their classes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ssmbc._data.numeric.columns import Columns, Scaled
from ssmbc._data.numeric.transforms import apply_transforms, choose_transforms
from ssmbc._typing import Floats, Ints


@dataclass(frozen=True)
class LabelCodes:
    """What is known of each row's class."""

    code: Ints  # -1 for nothing, a class below C, or C plus a row of `soft`
    soft: Floats  # rows x C: probabilities of uncertain labels

    @property
    def n_classes(self) -> int:
        """C, the number of known classes."""
        return self.soft.shape[1]

    def take(self, rows: Ints | slice) -> "LabelCodes":
        """The labels of some rows."""
        return replace(self, code=self.code[rows])

    def shares(self) -> Floats:
        """N x C label probabilities, all zero on an unlabeled row."""
        return np.vstack([np.eye(self.n_classes), self.soft, np.zeros(self.n_classes)])[self.code]

    def totals(self) -> Floats:
        """How many labels each class has; an uncertain label counts by its probabilities."""
        counts = np.bincount(self.code + 1, minlength=1 + self.n_classes + len(self.soft))[1:]
        return counts[: self.n_classes] + counts[self.n_classes :] @ self.soft

    @classmethod
    def from_shares(cls, shares: Floats) -> "LabelCodes":
        """Labels from N x C weights. A row of zeros is unlabeled, and a row with one class is sure of it."""
        n_named = np.count_nonzero(shares, axis=1)
        code = np.full(len(shares), -1, dtype=np.int64)
        sure, unsure = np.nonzero(shares * (n_named == 1)[:, None]), n_named > 1
        code[sure[0]] = sure[1]
        code[unsure] = shares.shape[1] + np.arange(unsure.sum())
        return cls(code, shares[unsure] / shares[unsure].sum(axis=1, keepdims=True))

    @classmethod
    def none(cls, n_rows: int, n_classes: int = 0) -> "LabelCodes":
        """No label on any row."""
        return cls(np.full(n_rows, -1, dtype=np.int64), np.empty((0, n_classes)))


@dataclass(frozen=True)
class Sample:
    """Rows in the user's units, few enough to keep their scaled values, so that trying another transformation is cheap."""

    X: Floats
    columns: Columns
    labels: LabelCodes
    weight: Floats
    keep_wild: bool = False

    def __len__(self) -> int:
        return len(self.X)

    def take(self, rows: Ints | slice) -> "Sample":
        """Some of the rows."""
        return replace(self, X=self.X[rows], labels=self.labels.take(rows), weight=self.weight[rows])

    @cached_property
    def scaled(self) -> Scaled:
        """The numeric columns, centered and scaled."""
        return self.columns.scaled(self.X, self.keep_wild)

    @cached_property
    def levels(self) -> np.ndarray:
        """The discrete columns' levels."""
        return self.columns.levels(self.X)

    @cached_property
    def _chosen(self) -> dict[bytes, tuple[Ints, Floats, float]]:
        return {}

    def choose_transforms(self, groups: Ints) -> tuple[Ints, Floats, float]:
        """The transforms that suit these groups, their floors, and their gain. A search meets the same groups often."""
        groups = pd.factorize(groups)[0]
        if (key := groups.tobytes()) not in self._chosen:
            self._chosen[key] = choose_transforms(self.scaled.z, self.columns, groups, self.weight)
        return self._chosen[key]

    def transformed(self, transform: Ints, which: Ints) -> Floats:
        """A new array of the numeric columns ``which``, scaled and transformed."""
        z = self.scaled.z.take(which, axis=1)
        apply_transforms(z, transform, self.columns, which)
        return z

    def points(self, transform: Ints, used: Ints) -> Floats:
        """The ``used`` ones, in rising order, of the coordinates that the rows have; NaN where a value is missing.

        These are the F transformed values, then an indicator for each level, then the F values again, but with an
        inflated column's point in its place."""
        columns, width = self.columns, len(self.columns.numeric)
        plain, level, whole = np.split(used, np.searchsorted(used, [width, width + columns.first_level[-1]]))
        z = self.transformed(transform, plain)
        if len(plain) == len(used):
            return z
        level, whole = level - width, whole - width - columns.first_level[-1]
        held = self.levels.take(np.searchsorted(columns.first_level, level, side="right") - 1, axis=1)
        inflated, point = self.transformed(transform, whole), columns.point[None, whole]
        apply_transforms(point, transform, columns, whole)
        switch = np.searchsorted(columns.discrete, columns.numeric[whole])
        at_point = self.levels.take(switch, axis=1) == columns.first_level[switch]
        return np.hstack([z, np.where(held < 0, np.nan, held == level), np.where(at_point, point, inflated)])

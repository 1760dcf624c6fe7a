"""Rows to fit or to classify, and their projection onto a view."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ssmbc._data.numeric.columns import BLOCK_CELLS, Columns
from ssmbc._data.numeric.transforms import apply_transforms
from ssmbc._ext.em import _em, _structure
from ssmbc._methods.mixture.model.view import View, plain_view
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints


@dataclass(frozen=True)
class Labels:
    """What is known of each row's class."""

    code: Ints  # -1 for nothing, a class below C, or C plus a row of `soft`
    soft: Floats  # rows x C: probabilities of uncertain labels

    @property
    def n_classes(self) -> int:
        """C, the number of known classes."""
        return self.soft.shape[1]

    def take(self, rows: Ints | slice) -> "Labels":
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
    def from_shares(cls, shares: Floats) -> "Labels":
        """Labels from N x C weights. A row of zeros is unlabeled, and a row with one class is sure of it."""
        n_named = np.count_nonzero(shares, axis=1)
        code = np.full(len(shares), -1, dtype=np.int64)
        sure, unsure = np.nonzero(shares * (n_named == 1)[:, None]), n_named > 1
        code[sure[0]] = sure[1]
        code[unsure] = shares.shape[1] + np.arange(unsure.sum())
        return cls(code, shares[unsure] / shares[unsure].sum(axis=1, keepdims=True))

    @classmethod
    def none(cls, n_rows: int, n_classes: int) -> "Labels":
        """No label on any row."""
        return cls(np.full(n_rows, -1, dtype=np.int64), np.empty((0, n_classes)))


@dataclass(frozen=True)
class Projection:
    """A table's numeric columns under a view."""

    view: View
    x: Floats
    gaps: NDArray[np.uint8]
    jacobian: Floats  # per row: what turns a log density of x into one in the user's units

    @property
    def n_observed(self) -> Ints:
        """How many values each row of x holds."""
        counts, gappy = np.full(len(self.x), self.x.shape[1]), np.flatnonzero(self.gaps)
        for rows in np.split(gappy, range(4096, len(gappy), 4096)):
            counts[rows] -= np.isnan(self.x[rows]).sum(axis=1)
        return counts


class Table:
    """Rows in the user's units, with their labels and weights. It keeps no second copy of the values."""

    def __init__(self, X: Floats, columns: Columns, labels: Labels, weight: Floats, keep_wild: bool = False) -> None:
        self.X, self.columns, self.labels, self.weight, self.keep_wild = X, columns, labels, weight, keep_wild
        self.levels = columns.levels(X)
        self.total_weight = float(weight.sum())
        self.plain = plain_view(columns)

    def __len__(self) -> int:
        return len(self.X)

    def sample(self, rows: Ints) -> "Sample":
        """Some of the rows, ready for a search."""
        return Sample(self.X[rows], self.columns, self.labels.take(rows), self.weight[rows])

    def transformed(self, view: View, rows: slice | Ints) -> tuple[Floats, Floats]:
        """A new array of the scaled and transformed numeric values of ``rows``, and each row's log Jacobian."""
        z, jacobian, _ = self.columns.scaled(self.X[rows], self.keep_wild)
        return z, jacobian + apply_transforms(z, view.transform, self.columns)

    def project(self, view: View, threads: Threads) -> Projection:
        """Every row under ``view``."""
        n, width = len(self), len(view.transform)
        x, gaps, jacobian = np.empty((n, width)), np.empty(n, dtype=np.uint8), np.empty(n)

        def fill(rows: slice) -> None:
            x[rows], jacobian[rows] = self.transformed(view, rows)
            _structure.subtract_parents(x[rows], view.order, view.first_parent, view.parent, view.slope, gaps[rows])

        threads.map(fill, self.blocks())
        return Projection(view, x, gaps, jacobian)

    def points(self, view: View, rows: slice | Ints) -> Floats:
        """``rows`` as points: their transformed values (NaN where missing), then an indicator for each level."""
        z, levels = self.transformed(view, rows)[0], self.levels[rows]
        if not levels.shape[1]:
            return z
        column = np.repeat(np.arange(levels.shape[1]), np.diff(self.columns.first_level))
        return np.hstack([z, np.where(levels[:, column] < 0, np.nan, levels[:, column] == np.arange(len(column)))])

    def blocks(self) -> list[slice]:
        """Ranges of rows that are small enough to work on in cache."""
        height = max(16, BLOCK_CELLS // 4 // max(self.X.shape[1], 1))
        return [slice(start, start + height) for start in range(0, len(self), height)]

    def kernel_rows(self, projection: Projection, labels: Labels | None, weight: Floats | None) -> _em.Rows:
        """The compiled engine's handle on these rows, with other labels or weights if they are given."""
        view, labels, weight = projection.view, labels or self.labels, self.weight if weight is None else weight
        return _em.Rows(
            *(projection.x, projection.gaps, view.floor, view.order, view.first_parent, view.parent, view.slope),
            *(self.levels, self.columns.first_level, labels.code, labels.soft, weight),
        )


class Sample(Table):
    """A table small enough to keep its scaled values, so that trying another view is cheap."""

    def __init__(self, X: Floats, columns: Columns, labels: Labels, weight: Floats) -> None:
        super().__init__(X, columns, labels, weight)
        self.z, self._scale_jacobian, _ = columns.scaled(X)

    @cached_property
    def observed(self) -> Bools | None:
        """Which numeric values are present; None if all are."""
        present = ~np.isnan(self.z)
        return None if present.all() else present

    def transformed(self, view: View, rows: slice | Ints) -> tuple[Floats, Floats]:
        z = self.z[rows].copy()
        return z, self._scale_jacobian[rows] + apply_transforms(z, view.transform, self.columns)

    def blocks(self) -> list[slice]:
        return [slice(0, len(self))]

"""The scale on which components are fitted: a transform of each numeric column, less a regression on its parents."""

from dataclasses import dataclass, replace

import numpy as np

from ssmbc._data.numeric.columns import Columns
from ssmbc._data.numeric.transforms import plain_floor, undo_transforms
from ssmbc._typing import Floats, Ints


@dataclass(frozen=True)
class View:
    """Per numeric column: its transform, its variance floor, and its parents with their slopes."""

    transform: Ints  # a position in transforms.NAMES; 0 for none
    floor: Floats
    order: Ints  # parents come before their children
    first_parent: Ints  # offsets into parent and slope
    parent: Ints
    slope: Floats

    @property
    def df(self) -> int:
        """Free parameters."""
        return len(self.parent) + int(np.count_nonzero(self.transform))

    def penalty(self, n_rows: float) -> float:
        """Half of what the view adds to the BIC: its parameters, and the naming of each parent."""
        return 0.5 * self.df * np.log(n_rows) + len(self.parent) * np.log(max(len(self.transform), 1))

    def without_parents(self) -> "View":
        """The same transforms on independent columns."""
        return replace(
            self, first_parent=np.zeros_like(self.first_parent), parent=self.parent[:0], slope=self.slope[:0]
        )

    def same_as(self, other: "View") -> bool:
        """Whether both have the same transforms and parents, and nearly the same slopes."""
        return self is other or (
            np.array_equal(self.transform, other.transform)
            and np.array_equal(self.first_parent, other.first_parent)
            and np.array_equal(self.parent, other.parent)
            and bool(np.all(np.abs(self.slope - other.slope) < 1e-3))
        )


def plain_view(columns: Columns) -> View:
    """No transforms and no parents."""
    n = len(columns.numeric)
    floor = plain_floor(columns)
    return View(
        np.zeros(n, np.int64), floor, np.arange(n), np.zeros(n + 1, np.int64), np.empty(0, np.int64), np.empty(0)
    )


def undo_view(residuals: Floats, view: View, columns: Columns) -> Floats:
    """The scaled values that have these residuals."""
    z = residuals.copy()
    for j in view.order:
        edges = slice(view.first_parent[j], view.first_parent[j + 1])
        z[:, j] += z[:, view.parent[edges]] @ view.slope[edges]
    undo_transforms(z, view.transform, columns)
    return z

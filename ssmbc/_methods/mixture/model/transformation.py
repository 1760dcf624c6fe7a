"""The scale on which components are fitted: a transform of each numeric column, less a regression on its parents."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Columns, row_blocks
from ssmbc._data.numeric.transforms import apply_transforms, plain_floor, undo_transforms
from ssmbc._ext.em import _structure
from ssmbc._typing import Bools, Floats, Ints


@dataclass(frozen=True)
class Transformation:
    """Per numeric column: its transform, its variance floor, and its parents with their slopes."""

    transform: Ints  # a position in transforms.NAMES; 0 for none
    floor: Floats
    order: Ints  # parents come before their children
    first_parent: Ints  # offsets into parent and slope
    parent: Ints
    slope: Floats

    @cached_property
    def df(self) -> int:
        """Free parameters."""
        return len(self.parent) + int(np.count_nonzero(self.transform))

    @property
    def is_related(self) -> Bools:
        """Per column: whether it has a parent or is one."""
        return np.diff(self.first_parent) + np.bincount(self.parent, minlength=len(self.transform)) > 0

    def penalty(self, n_rows: float) -> float:
        """Half of what the transformation adds to the BIC: its parameters, and the naming of each parent."""
        return 0.5 * self.df * math.log(n_rows) + len(self.parent) * math.log(max(len(self.transform), 1))


class Residuals(NamedTuple):
    """Some rows under a transformation."""

    transformation: Transformation
    x: Floats  # the numeric columns' residuals
    gaps: NDArray[np.uint8]  # per row: 0 unless x holds a NaN
    levels: NDArray[np.int32]
    first_level: Ints
    jacobian: Floats  # per row: what turns a log density of x into one in the user's units
    spread: Floats | None = None  # per row: the factor on every variance

    def take(self, rows: Ints) -> "Residuals":
        """Some of the rows."""
        x, gaps, levels, jacobian = self.x[rows], self.gaps[rows], self.levels[rows], self.jacobian[rows]
        spread = None if self.spread is None else self.spread[rows]
        return Residuals(self.transformation, x, gaps, levels, self.first_level, jacobian, spread)

    def count_observed(self) -> Ints:
        """How many values each row of x holds."""
        counts, gappy = np.full(len(self.x), self.x.shape[1]), np.flatnonzero(self.gaps)
        for block in row_blocks(len(gappy), self.x.shape[1]):
            counts[gappy[block]] -= np.isnan(self.x[gappy[block]]).sum(axis=1)
        return counts


def residualize(data: Encoded, transformation: Transformation) -> Residuals:
    """The rows of ``data`` under ``transformation``: r_j = g_j(x_j) - sum over the parents i of b_ji g_i(x_i)."""
    x = data.scaled.z.copy() if transformation.df else data.scaled.z
    jacobian = data.scaled.jacobian + apply_transforms(x, transformation.transform, data.columns)
    gaps = np.empty(len(data), dtype=np.uint8)
    _structure.subtract_parents(
        x, transformation.order, transformation.first_parent, transformation.parent, transformation.slope, gaps
    )
    return Residuals(transformation, x, gaps, data.levels, data.columns.first_level, jacobian, data.spread)


def plain_transformation(columns: Columns) -> Transformation:
    """No transforms and no parents."""
    n = len(columns.numeric)
    return Transformation(
        transform=np.zeros(n, dtype=np.int64),
        floor=plain_floor(columns),
        order=np.arange(n),
        first_parent=np.zeros(n + 1, dtype=np.int64),
        parent=np.empty(0, dtype=np.int64),
        slope=np.empty(0),
    )


def undo_transformation(residuals: Floats, transformation: Transformation, columns: Columns) -> Floats:
    """The scaled values that have these residuals."""
    z = residuals.copy()
    for j in transformation.order:
        edges = slice(transformation.first_parent[j], transformation.first_parent[j + 1])
        z[:, j] += z[:, transformation.parent[edges]] @ transformation.slope[edges]
    undo_transforms(z, transformation.transform, columns)
    return z

"""The scale on which components are fitted: a power of each numeric column, less a regression on its parents."""

from dataclasses import dataclass, replace

import numpy as np

from ssmbc._drivers.mixture.columns import Columns
from ssmbc._typing import Floats, Ints

POWERS = (1.0, 0.5, 0.0)  # 0 is the logarithm
LEAST_VARIANCE = 1e-24


@dataclass(frozen=True)
class View:
    """Per numeric column: its power, its variance floor, and its parents with their slopes."""

    power: Floats
    floor: Floats
    order: Ints  # parents come before their children
    first_parent: Ints  # offsets into parent and slope
    parent: Ints
    slope: Floats

    @property
    def df(self) -> int:
        """Free parameters."""
        return len(self.parent) + int(np.count_nonzero(self.power != 1))

    def penalty(self, n_rows: float) -> float:
        """Half of what the view adds to the BIC: its parameters, and the naming of each parent."""
        return 0.5 * self.df * np.log(n_rows) + len(self.parent) * np.log(max(len(self.power), 1))

    def without_parents(self) -> "View":
        """The same powers on independent columns."""
        return replace(
            self, first_parent=np.zeros_like(self.first_parent), parent=self.parent[:0], slope=self.slope[:0]
        )

    def same_as(self, other: "View") -> bool:
        """Whether both have the same powers and parents, and nearly the same slopes."""
        return self is other or (
            np.array_equal(self.power, other.power)
            and np.array_equal(self.first_parent, other.first_parent)
            and np.array_equal(self.parent, other.parent)
            and bool(np.all(np.abs(self.slope - other.slope) < 1e-3))
        )


def plain_view(columns: Columns) -> View:
    """No powers and no parents.

    The floor of a rounded column is step² / 2π, a little over step² / 12: at that variance a normal gives one step a
    probability of 1, so a component gains nothing by collapsing on a tied value."""
    n = len(columns.numeric)
    floor = np.maximum(columns.step**2 / (2 * np.pi), LEAST_VARIANCE)
    return View(np.ones(n), floor, np.arange(n), np.zeros(n + 1, np.int64), np.empty(0, np.int64), np.empty(0))


def raise_to(z: Floats, power: float, low: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """The Box-Cox power of scaled columns, and the log of its derivative (0 where missing).

    It has value 0 and slope 1 at the center, and goes on as a straight line below ``low``."""
    inside = np.maximum(z, low)
    base = 1 + inside / origin
    log_base = np.log(base)
    if power == 0:
        value = origin * log_base + (z - inside) / base
    else:
        root = np.sqrt(base)
        value = 2 * origin * (root - 1) + (z - inside) / root
    return value, np.where(np.isnan(z), 0, (power - 1) * log_base)


def apply_powers(z: Floats, powers: Floats, columns: Columns) -> Floats:
    """Raise each column of ``z`` to its power, in place. Returns each row's log Jacobian."""
    jacobian = np.zeros(len(z))
    for power in POWERS[1:]:
        if len(chosen := np.flatnonzero(powers == power)):
            z[:, chosen], log_slope = raise_to(z[:, chosen], power, columns.low[chosen], columns.origin[chosen])
            jacobian += log_slope.sum(axis=1)
    return jacobian


def undo_view(residuals: Floats, view: View, columns: Columns) -> Floats:
    """The scaled values that have these residuals."""
    z = residuals.copy()
    for j in view.order:
        edges = slice(view.first_parent[j], view.first_parent[j + 1])
        z[:, j] += z[:, view.parent[edges]] @ view.slope[edges]
    for power in POWERS[1:]:
        chosen = np.flatnonzero(view.power == power)
        low, origin = columns.low[chosen], columns.origin[chosen]
        edge, log_slope = raise_to(low, power, low, origin)
        inside = np.maximum(z[:, chosen], edge)
        base = np.exp(np.minimum(inside / origin, 200)) if power == 0 else (1 + inside / (2 * origin)) ** 2
        z[:, chosen] = origin * (base - 1) + (z[:, chosen] - inside) / np.exp(log_slope)
    return z

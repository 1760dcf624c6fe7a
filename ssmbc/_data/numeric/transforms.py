"""The monotone maps that can make a scaled column more nearly normal. Each has value 0 and slope 1 at the center."""

from typing import Protocol

import numpy as np

from ssmbc._data.numeric.columns import Columns
from ssmbc._typing import Floats, Ints

BEND = 1.5  # the symmetric and left-skewed maps are about straight within this many robust sd
LARGEST_EXPONENT = 200.0


class Transform(Protocol):
    """A map of scaled columns. ``low`` and ``origin`` are those of ``Columns``."""

    def forward(self, z: Floats, low: Floats, origin: Floats) -> tuple[Floats, Floats]:
        """The values, and the log of the derivative."""

    def inverse(self, values: Floats, low: Floats, origin: Floats) -> Floats:
        """The scaled values that map to these."""


class BoxCox:
    """For right skew: a square root or a logarithm, anchored below the data, and a straight line below ``low``."""

    def __init__(self, root: bool) -> None:
        self.root = root

    def forward(self, z: Floats, low: Floats, origin: Floats) -> tuple[Floats, Floats]:
        inside = np.maximum(z, low)
        base = 1 + inside / origin
        if self.root:
            root = np.sqrt(base)
            return 2 * origin * (root - 1) + (z - inside) / root, -np.log(root)
        log_base = np.log(base)
        return origin * log_base + (z - inside) / base, -log_base

    def inverse(self, values: Floats, low: Floats, origin: Floats) -> Floats:
        edge, log_slope = self.forward(low, low, origin)
        inside = np.maximum(values, edge)
        base = (1 + inside / (2 * origin)) ** 2 if self.root else np.exp(np.minimum(inside / origin, LARGEST_EXPONENT))
        return origin * (base - 1) + (values - inside) / np.exp(log_slope)


class Asinh:
    """For two heavy tails."""

    def forward(self, z: Floats, low: Floats, origin: Floats) -> tuple[Floats, Floats]:
        scaled = z / BEND
        slope = np.sqrt(1 + scaled * scaled)
        return np.copysign(BEND * np.log(np.abs(scaled) + slope), z), -np.log(slope)

    def inverse(self, values: Floats, low: Floats, origin: Floats) -> Floats:
        return BEND * np.sinh(np.clip(values / BEND, -LARGEST_EXPONENT, LARGEST_EXPONENT))


class Square:
    """For left skew: Yeo and Johnson's power 2, which is a square above the center and a logarithm below it."""

    def forward(self, z: Floats, low: Floats, origin: Floats) -> tuple[Floats, Floats]:
        log_base = np.log(1 + np.abs(z) / BEND)
        return np.where(z > 0, z + z * z / (2 * BEND), -BEND * log_base), np.copysign(log_base, z)

    def inverse(self, values: Floats, low: Floats, origin: Floats) -> Floats:
        size = np.abs(values) / BEND
        return BEND * np.where(values > 0, np.sqrt(1 + 2 * size) - 1, -np.expm1(np.minimum(size, LARGEST_EXPONENT)))


# A view names a transform by its position here, and so does a saved file: add new ones at the end.
NAMES = ("none", "square root", "log", "asinh", "square")
TRANSFORMS: dict[int, Transform] = {1: BoxCox(root=True), 2: BoxCox(root=False), 3: Asinh(), 4: Square()}


def apply_transforms(z: Floats, choices: Ints, columns: Columns) -> Floats:
    """Transform each column of ``z`` in place. Returns each row's log Jacobian."""
    jacobian = np.zeros(len(z))
    for number, transform in TRANSFORMS.items():
        if len(chosen := np.flatnonzero(choices == number)):
            z[:, chosen], log_slope = transform.forward(z[:, chosen], columns.low[chosen], columns.origin[chosen])
            jacobian += np.nansum(log_slope, axis=1)
    return jacobian


def undo_transforms(values: Floats, choices: Ints, columns: Columns) -> None:
    """Turn transformed columns back into scaled ones, in place."""
    for number, transform in TRANSFORMS.items():
        chosen = np.flatnonzero(choices == number)
        values[:, chosen] = transform.inverse(values[:, chosen], columns.low[chosen], columns.origin[chosen])

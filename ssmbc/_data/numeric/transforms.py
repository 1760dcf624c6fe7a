"""The monotone maps that can make a scaled column more nearly normal, and the choice among them.

Each has value 0 and slope 1 at the center. With a the column's ``origin`` and b its ``bend``, they map z to

    square root   2a (√(1 + z / a) - 1)      for right skew: powers 1/2 and 0 of Box and Cox (1964), anchored below
    log           a log(1 + z / a)           the data, which go on straight below ``Columns.low``
    asinh         b asinh(z / b)             for two heavy tails
    square        z + z² / 2b if z > 0,      for left skew: power 2 of Yeo and Johnson (2000)
                  else -b log(1 - z / b)
"""

import numpy as np

from ssmbc._data.numeric.columns import BLOCK_CELLS, RARE_SHARE, Columns, sorted_columns
from ssmbc._ext.columns import _transforms
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats, Ints

# A saved file and the kernel name a transform by its position here: add new ones at the end.
NAMES = ("none", "square root", "log", "asinh", "square")
ROOT, LOG, ASINH, SQUARE = range(1, len(NAMES))
LEAST_VARIANCE = 1e-24  # against division by zero
LARGEST_EXPONENT = 200.0  # against overflow


def plain_floor(columns: Columns) -> Floats:
    """Return the least variance that a component may have in each untransformed column.

    The floor of a rounded column is step² / 2π, a little over step² / 12: at that variance a normal gives one step a
    probability of 1, so a component gains nothing by collapsing on a tied value."""
    return np.maximum(columns.step**2 / (2 * np.pi), LEAST_VARIANCE)


def apply_transforms(z: Floats, choices: Ints, columns: Columns, which: Ints | slice = slice(None)) -> Floats:
    """Transform in place ``z``, which holds the numeric columns ``which``. Returns each row's log Jacobian."""
    jacobian = np.zeros(len(z))
    low, origin = columns.low[which], columns.origin[which]
    _transforms.apply(z, choices[which], low, origin, columns.bend, jacobian, use_simd())
    return jacobian


def choose_transforms(z: Floats, columns: Columns, group: Ints, weight: Floats) -> tuple[Ints, Floats, float]:
    """Give each column of ``z`` the transform under which a normal per group fits it best, by the BIC.

    Rows of a negative group are left out. Returns the choices, the variance floor under them, and their gain in
    log-likelihood, net of half a log of the total weight for each."""
    floor = plain_floor(columns)
    choices = np.zeros(len(floor), dtype=np.int64)
    allowed = np.flatnonzero(~np.isnan(columns.origin))
    total_weight = weight[group >= 0].sum()
    if not len(allowed) or total_weight == 0:
        return choices, floor, 0.0
    z = np.ascontiguousarray(z) if len(allowed) == len(floor) else z.take(allowed, axis=1)
    low, origin = columns.low[allowed], columns.origin[allowed]
    floors = _transformed_floors(z, columns, allowed)
    loglik = np.empty_like(floors)
    group = group.astype(np.int64, copy=False)
    _transforms.score(z, group, weight, low, origin, columns.bend, floors, loglik, use_simd())
    loglik[1:] -= 0.5 * np.log(total_weight)
    best = loglik.argmax(axis=0)
    choices[allowed] = best
    floor[allowed] = floors[best, np.arange(len(best))]
    return choices, floor, float((loglik.max(axis=0) - loglik[0]).sum())


def _transformed_floors(z: Floats, columns: Columns, which: Ints) -> Floats:
    """Return the variance floor under each transform, for ``which``, the columns that ``z`` holds.

    A transform stretches a step by its slope, and so the floor by the square. The floor follows the widest of the
    common steps, where a component would otherwise collapse."""
    floors = np.tile(plain_floor(columns)[which], (len(NAMES), 1))
    rounded = np.flatnonzero(columns.step[which] > 0)
    n_rare = int(RARE_SHARE * (len(z) - 1))
    width = max(1, BLOCK_CELLS // len(z))
    for start in range(0, len(rounded), width):
        block = rounded[start : start + width]
        values = z.take(block, axis=1)
        values[np.isnan(values)] = 0
        ordered = sorted_columns(values)
        # The root and the log are steepest at the low end, the square at the high end, and the asinh at the center.
        low = np.maximum(ordered[:, n_rare], columns.low[which[block]])
        high = np.maximum(ordered[:, -1 - n_rare], 0)
        log_slope = -np.log1p(low / columns.origin[which[block]])
        floors[ROOT, block] *= np.exp(log_slope)
        floors[LOG, block] *= np.exp(2 * log_slope)
        floors[SQUARE, block] *= (1 + high / columns.bend) ** 2
    return floors


def undo_transforms(values: Floats, choices: Ints, columns: Columns) -> None:
    """Turn transformed columns back into scaled ones, in place."""
    edge = np.array([columns.low])
    apply_transforms(edge, choices, columns)
    for kind in (ROOT, LOG):
        chosen = choices == kind
        origin = columns.origin[chosen]
        inside = np.maximum(values[:, chosen], edge[:, chosen])
        slope = 1 + inside / (2 * origin) if kind == ROOT else np.exp(np.minimum(inside / origin, LARGEST_EXPONENT))
        base = slope**2 if kind == ROOT else slope  # 1 + z / origin
        values[:, chosen] = origin * (base - 1) + (values[:, chosen] - inside) * slope

    chosen = choices == ASINH
    exponent = np.clip(values[:, chosen] / columns.bend, -LARGEST_EXPONENT, LARGEST_EXPONENT)
    values[:, chosen] = columns.bend * np.sinh(exponent)

    chosen = choices == SQUARE
    size = np.abs(values[:, chosen]) / columns.bend
    above = np.sqrt(1 + 2 * size) - 1
    below = -np.expm1(np.minimum(size, LARGEST_EXPONENT))
    values[:, chosen] = columns.bend * np.where(values[:, chosen] > 0, above, below)

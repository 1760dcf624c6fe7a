"""The rows of one fit, with all that its models share."""

import math
from functools import cached_property

import numpy as np

from ssmbc._numerics.gaussian_em.kernel import TILE, Tiles, tile, tile_blocks
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FeatureError

WIDEST = 1e60  # products of two variances must neither overflow nor vanish


class CenteredRows:
    """Rows that vary in every feature, with their labels from 0 (or -1) and positive weights. ``X`` is not copied.

    A fit works on the rows less their ``center``. They are not scaled, since half of the models depend on the units.
    """

    def __init__(self, X: Floats, labels: Ints, weight: Floats) -> None:
        self.X = X
        self.labels = labels
        self.weight = weight
        self.n = float(weight.sum())
        self.d = X.shape[1]
        self.n_known = int(labels.max()) + 1
        self.n_unlabeled = int(np.count_nonzero(labels < 0))
        self.is_wide = self.d >= len(X)
        if not self.d:
            raise FeatureError("Every feature is constant, so there is nothing to fit.")
        self.blocks = tile_blocks(*X.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            self.center = X[0] + sum(weight[rows] @ (X[rows] - X[0]) for rows in self.blocks) / self.n
            self.variance = np.sum([weight[rows] @ self.centered(rows) ** 2 for rows in self.blocks], axis=0) / self.n
        self.sd = np.sqrt(self.variance)
        is_in_range = (self.sd > 1 / WIDEST) & (self.sd < WIDEST)
        if not is_in_range.all():
            column = is_in_range.argmin()
            raise FeatureError(
                f"The feature whose values reach {np.abs(X[:, column]).max():.3g} has a standard deviation outside "
                f"{1 / WIDEST:g} to {WIDEST:g}. Change its units."
            )

    def centered(self, rows: slice | Ints) -> Floats:
        """Return some of the rows, less the center."""
        return self.X[rows] - self.center

    @cached_property
    def covariance(self) -> Floats:
        """The weighted covariance of all rows."""
        scatter = np.zeros((self.d, self.d))
        for rows in self.blocks:
            centered = self.centered(rows)
            scatter += (self.weight[rows] * centered.T) @ centered
        return scatter / self.n

    @cached_property
    def log_volume(self) -> float:
        """The log volume of the smaller of two boxes around the rows: along the features, or the principal axes."""
        sides = [np.ptp(self.X, axis=0)]
        if not self.is_wide:
            axes = np.linalg.eigh(self.covariance)[1]
            ends = [end(self.centered(rows) @ axes, axis=0) for rows in self.blocks for end in (np.min, np.max)]
            sides.append(np.ptp(ends, axis=0))
        return min(float(np.log(box).sum()) for box in sides if box.all())

    def tiles(self, order: Ints) -> Tiles:
        """Return the rows for the kernel, which is faster if the ``order`` keeps the rows of a component together."""
        values = np.empty((math.ceil(len(order) / TILE), self.d, TILE))
        for rows in self.blocks:
            values[rows.start // TILE : rows.stop // TILE] = tile(self.centered(order[rows]))
        labels = tile(self.labels[order], -1.0) if self.n_known else None
        return Tiles(values, tile(self.weight[order]), labels, self.variance, use_simd())

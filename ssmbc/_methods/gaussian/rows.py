"""The rows of one fit, with all that its models share."""

from functools import cached_property

import numpy as np

from ssmbc._ext.gaussian._gaussian import TILE, Tiles
from ssmbc._methods.gaussian.mixture import row_blocks, tile
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FeatureError

WIDEST = 1e60  # products of two variances must neither overflow nor vanish


class Rows:
    """Rows that vary in every feature, with their labels from 0 (or -1) and positive weights. ``X`` is not copied.

    A fit works on the rows less their ``center``. They are not scaled, since half of the models depend on the units.
    """

    def __init__(self, X: Floats, labels: Ints, weight: Floats) -> None:
        self.X, self.labels, self.weight = X, labels, weight
        self.n, self.d = float(weight.sum()), X.shape[1]
        self.n_known, self.n_unlabeled = int(labels.max()) + 1, int(np.count_nonzero(labels < 0))
        self.is_wide = self.d >= len(X)
        if not self.d:
            raise FeatureError("Every feature is constant, so there is nothing to fit.")
        self.blocks = row_blocks(*X.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            self.center = X[0] + sum(weight[rows] @ (X[rows] - X[0]) for rows in self.blocks) / self.n
            self.variance = np.sum([weight[rows] @ self.centered(rows) ** 2 for rows in self.blocks], axis=0) / self.n
        self.sd = np.sqrt(self.variance)
        for column in np.flatnonzero(~((self.sd > 1 / WIDEST) & (self.sd < WIDEST)))[:1]:
            raise FeatureError(
                f"The feature whose values reach {np.abs(X[:, column]).max():.3g} has a standard deviation outside "
                f"{1 / WIDEST:g} to {WIDEST:g}. Change its units."
            )

    def centered(self, rows: slice | Ints) -> Floats:
        """Some of the rows, less the center."""
        return self.X[rows] - self.center

    @cached_property
    def covariance(self) -> Floats:
        """Of all rows."""
        parts = ((self.weight[rows] * (part := self.centered(rows)).T) @ part for rows in self.blocks)
        return sum(parts, np.zeros((self.d, self.d))) / self.n

    @cached_property
    def log_volume(self) -> float:
        """Of the smaller of two boxes around the rows: along the features, and along the principal axes."""
        sides = [np.ptp(self.X, axis=0)]
        if not self.is_wide:
            axes = np.linalg.eigh(self.covariance)[1]
            ends = [end(self.centered(rows) @ axes, axis=0) for rows in self.blocks for end in (np.min, np.max)]
            sides.append(np.ptp(ends, axis=0))
        return min(float(np.log(box).sum()) for box in sides if box.all())

    def tiles(self, order: Ints) -> Tiles:
        """For the kernels, which are faster if the ``order`` keeps the rows of a component together."""
        values = np.empty((-(-len(order) // TILE), self.d, TILE))
        for rows in self.blocks:
            values[rows.start // TILE : rows.stop // TILE] = tile(self.centered(order[rows]))
        labels = tile(self.labels[order], -1.0) if self.n_known else None
        return Tiles(values, tile(self.weight[order]), labels, self.variance, use_simd())

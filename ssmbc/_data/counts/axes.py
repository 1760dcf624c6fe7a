"""Columns of reads on their principal axes, which is where the default model fits them.

One gene is mostly zeros, and more so in a shallow row. An axis sums many, so it is about normal, and like each of them
it has a mean that depth does not move. What the axes leave over is the row's sampling noise. Its mean square, over
that of a usual row, is the row's spread: the model multiplies every variance by it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ssmbc._data.counts.thinning import MOST_RATIO, draw_values
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.numeric.columns import READS, SPREAD, row_blocks
from ssmbc._numerics.embedding import MOST_AXES, principal_axes
from ssmbc._typing import Floats, Ints

FEWEST_AXES = 10  # so that a class of a query has some room, however few the reference has
LEAST_SPREAD = 1 / 4  # cells differ by more than their sampling, so no depth makes a row tighter than this
FLOOR = 0.5  # of the median variance, added to each: with less, a gene that a few rows have outweighs a common one
RIDGE = 1e-3  # holds a row at the center of an axis whose genes it lacks


@dataclass(frozen=True)
class Axes:
    """The way from a table to the columns that are modeled: its other columns, the axes, and the spread."""

    others: Ints
    reads: Ints  # the next three arrays follow it
    center: Floats
    scale: Floats
    loadings: Floats  # reads x axes, orthonormal
    noise: float  # the mean square that the axes leave of a usual row
    ratio: float  # the value of one read in a usual row

    @classmethod
    def learn(cls, X: Floats, weight: Floats, families: Mapping[int, str]) -> Self | None:
        """The axes that stand out from noise, if the table has reads. A noisy row counts less."""
        is_read = np.array([families.get(j) == READS for j in range(X.shape[1])])
        if not is_read.any():
            return None
        reads = np.flatnonzero(is_read)
        blocks = row_blocks(len(X), len(reads) // 8)
        center, scale = _measure_columns(X, reads, weight)

        def measure(rows: slice) -> Floats:
            values = X[rows].take(reads, axis=1)
            squares = np.square(np.nan_to_num((values - center) / scale)).sum(axis=1)
            return np.array([squares, np.where(values > 0, values, np.inf).min(axis=1)])

        size, one_read = np.hstack([measure(rows) for rows in blocks])
        fitted = np.flatnonzero((weight > 0) & (size > 0))
        fitted = fitted[np.argsort(size[fitted], kind="stable")]  # the axes then owe nothing to the table's order
        usual = np.median(size[fitted])
        weight = weight * (size > 0) / np.maximum(size / usual, LEAST_SPREAD)
        center, scale = _measure_columns(X, reads, weight)

        z = np.empty((len(fitted), len(reads)), dtype=np.float32)
        for rows in blocks:
            some = fitted[rows]
            z[rows] = np.nan_to_num((X[some].take(reads, axis=1) - center) / scale) * np.sqrt(weight[some, None])
        loadings = _leading_axes(z)
        left = (np.einsum("ij,ij->i", z, z) - np.square(z @ loadings).sum(axis=1)) / weight[fitted]
        noise = float(np.median(left)) / len(reads) if loadings.shape[1] < len(reads) else np.inf
        ratio = float(f"{min(np.median(one_read[fitted]), MOST_RATIO):.2g}")
        return cls(np.flatnonzero(~is_read), reads, center, scale, loadings.astype(float), max(noise, 1e-9), ratio)

    @property
    def n_columns(self) -> int:
        """Of the table."""
        return len(self.others) + len(self.reads)

    def declare(self, families: Mapping[int, str]) -> dict[int, str]:
        """The families of the modeled columns, given those of the table's."""
        first, last = len(self.others), len(self.others) + self.loadings.shape[1]
        kept = {at: families[j] for at, j in enumerate(self.others.tolist()) if j in families}
        return kept | dict.fromkeys(range(first, last), "continuous") | {last: SPREAD}

    def place(self, X: Floats) -> Floats:
        """The modeled columns of some rows."""
        placed = np.empty((len(X), len(self.others) + self.loadings.shape[1] + 1))
        for rows in row_blocks(len(X), len(self.reads) // 8):
            z = (X[rows].take(self.reads, axis=1) - self.center) / self.scale
            placed[rows] = np.column_stack([X[rows].take(self.others, axis=1), *self._project(z)])
        return placed

    def lift(self, change: Floats) -> Floats:
        """The change in the table's columns that makes this ``change`` in the modeled ones."""
        lifted = np.empty((len(change), self.n_columns))
        lifted[:, self.others] = change[:, : len(self.others)]
        lifted[:, self.reads] = np.nan_to_num(change[:, len(self.others) : -1]) @ (self.loadings.T * self.scale)
        return lifted

    def expect(self, placed: Floats) -> Floats:
        """The table's columns for modeled ones, with the reads at their means."""
        X = self.lift(placed)
        X[:, self.reads] += self.center
        return X

    def draw(self, placed: Floats, rng: np.random.Generator) -> Floats:
        """The same with the reads drawn, at a usual depth."""
        X = self.expect(placed)
        X[:, self.reads] = draw_values(X[:, self.reads], self.ratio, rng)
        return X

    def _project(self, z: Floats) -> tuple[Floats, Floats]:
        """Standardized rows on the axes, and their spread. One with gaps is placed by least squares on the rest."""
        is_gap = np.isnan(z)
        z[is_gap] = 0
        sums = z @ self.loadings
        scores, inflation = sums.copy(), np.ones(len(z))
        patterns: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(is_gap.any(axis=1)).tolist():
            patterns.setdefault(is_gap[row].tobytes(), []).append(row)
        for rows in patterns.values():
            seen = self.loadings[~is_gap[rows[0]]]
            inverse = np.linalg.inv(seen.T @ seen + RIDGE * np.eye(seen.shape[1]))
            scores[rows], inflation[rows] = sums[rows] @ inverse, inverse.diagonal().mean()
        left = np.einsum("ij,ij->i", z, z) - np.einsum("ij,ij->i", scores, sums)
        n_seen = (~is_gap).sum(axis=1)
        scores[n_seen == 0], inflation[n_seen == 0] = np.nan, 1
        return scores, inflation * np.maximum(left / np.maximum(n_seen, 1) / self.noise, LEAST_SPREAD)


def _measure_columns(X: Floats, reads: Ints, weight: Floats) -> tuple[Floats, Floats]:
    """The weighted mean of each column of reads, and its standard deviation with the floor."""
    total, first, second = np.zeros((3, X.shape[1]))
    for rows in row_blocks(*X.shape):
        is_gap = np.isnan(X[rows])
        values = np.where(is_gap, 0, X[rows])
        total += weight[rows] @ ~is_gap
        first += weight[rows] @ values
        second += weight[rows] @ np.square(values)
    mean, square = np.array([first[reads], second[reads]]) / np.maximum(total[reads], 1e-300)
    variance = np.maximum(square - mean**2, 0)
    return mean, np.sqrt(variance + FLOOR * np.median(variance) + 1e-12)


def _leading_axes(z: Floats) -> Floats:
    """The axes whose variance is past the edge that noise reaches (Marchenko and Pastur 1967). Each points to its tail.

    A few columns keep all their axes. No axis rests on fewer than a few rows."""
    n_rows, width = z.shape
    axes = principal_axes(z)
    scores = z @ axes
    if width > MOST_AXES:
        variances = np.square(scores).sum(axis=0, dtype=float)
        noise = (np.einsum("ij,ij->i", z, z).sum(dtype=float) - variances[:FEWEST_AXES].sum()) / width
        count = max(np.count_nonzero(variances > noise * (1 + np.sqrt(width / n_rows)) ** 2), FEWEST_AXES)
        axes = axes[:, : min(count, width // 2, max(n_rows // FEWEST_ROWS, 2))]
    return axes * np.where((scores[:, : axes.shape[1]] ** 3).sum(axis=0) < 0, -1, 1).astype(axes.dtype)

"""Columns of reads on their principal axes, which is where a mixture is fitted to them.

One gene is mostly zeros, and more so in a shallow row. An axis sums many, so it is about normal, and like each of them
it has a mean that depth does not move. What the axes leave over is the row's sampling noise. Its mean square, over
that of a usual row, is the row's spread: the model multiplies every variance by it. Depth explains only so much
noise, so a row that has far more is an outlier, wherever it lies on the axes.

The last few axes are spare. They point nowhere in particular, so the model learns from them what noise looks like on
an axis. For a query they are turned to whatever its rows have and the fitted ones lacked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
from scipy.stats import rankdata

from ssmbc._data.counts.thinning import MOST_RATIO, draw_values
from ssmbc._data.dataset import FEWEST_ROWS, Dataset
from ssmbc._data.numeric.columns import READS, SPREAD, row_blocks, weigh_columns
from ssmbc._data.units import two_digits
from ssmbc._numerics.embedding import MOST_AXES, principal_axes
from ssmbc._numerics.sampling import evenly
from ssmbc._numerics.spikes import extend_axes, leading_axes, point_to_tails
from ssmbc._typing import Floats, Ints

SPARE_AXES = 4  # more tell more new classes of a query apart, and add noise to every fit
FEWEST_AXES = 2
MARKERS = 200  # genes, which hold the best one of each class
LEAST_SPREAD = 1 / 4  # cells differ by more than their sampling, so no depth makes a row tighter than this
MOST_NOISE = 4.0  # times what a row's depth explains: 99% of real cells have less, and most with shuffled genes more
NOISE_COLUMNS = 2
FLOOR = 0.5  # of the median variance, added to each: with less, a gene that a few rows have outweighs a common one
RIDGE = 1e-3  # holds a row at the center of an axis whose genes it lacks
STEP = 8  # times the usual block of rows, which is too short for the products here
GAUGED_ROWS = 200  # show the usual depth
SINGLE_READS = 0.1  # of a row's counts above 0 are taken to be 1
QUERY_EDGE = 1.5  # times the edge of the noise: with less, a fluke of a query's rows sets them apart

Rows = TypeVar("Rows", bound=Dataset)


@dataclass(frozen=True)
class Axes:
    """The way from a table to the columns that are modeled: its other columns, the axes, and two of noise.

    Those are the spread and the surplus, which is over 1 for a row with more noise than its depth explains."""

    others: Ints
    reads: Ints  # the next three arrays follow it
    center: Floats
    scale: Floats
    loadings: Floats  # reads x axes, orthonormal. A few reads keep all their axes, and have no spare one
    shrinkage: Floats  # per axis: how far out new rows lie, beside those that it was drawn through
    n_spare: int
    noise: float  # the mean square that the axes leave of a usual row; infinite if they leave nothing
    ratio: float  # the value of one read in a usual row

    @classmethod
    def learn(cls, X: Floats, weight: Floats, families: Mapping[int, str]) -> Self | None:
        """The axes that stand out from noise, if the table has reads that vary."""
        is_read = np.array([families.get(j) == READS for j in range(X.shape[1])])
        if not is_read.any():
            return None
        reads = np.flatnonzero(is_read)
        rows, weight = _weigh_rows(X, reads, weight, *_measure_columns(X, reads, weight))
        if len(rows) < 2:
            return None
        center, scale = _measure_columns(X, reads, weight)
        z = _standardize(X, reads, rows, weight, center, scale)
        if len(reads) <= MOST_AXES:
            loadings, n_spare, noise = point_to_tails(axes := principal_axes(z), z @ axes), 0, np.inf
            shrinkage = np.ones(loadings.shape[1])
        else:
            leading, shrunk = leading_axes(z, FEWEST_AXES)
            rank = np.lexsort((scale, center)).argsort()  # which owes nothing to the order of the columns
            loadings = extend_axes(leading, np.random.default_rng(0).normal(size=(len(reads), SPARE_AXES))[rank])
            shrinkage, n_spare = np.append(shrunk, np.ones(SPARE_AXES)), SPARE_AXES
            left = np.einsum("ij,ij->i", z, z) - np.square(z @ loadings.astype(np.float32)).sum(axis=1)
            noise = max(float(np.median(left / weight[rows])) / len(reads), 1e-9)
        usual = min(float(np.median(_measure_ratios(X[rows[evenly(len(rows), GAUGED_ROWS)]], reads))), MOST_RATIO)
        ratio = two_digits(usual)
        return cls(np.flatnonzero(~is_read), reads, center, scale, loadings, shrinkage, n_spare, noise, ratio)

    @property
    def n_columns(self) -> int:
        """Of the table."""
        return len(self.others) + len(self.reads)

    @property
    def n_leading(self) -> int:
        """The axes that are not spare."""
        return self.loadings.shape[1] - self.n_spare

    def declare(self, families: Mapping[int, str]) -> dict[int, str]:
        """The families of the modeled columns, given those of the table's."""
        first, last = len(self.others), len(self.others) + self.loadings.shape[1]
        kept = {at: families[j] for at, j in enumerate(self.others.tolist()) if j in families}
        return kept | dict.fromkeys(range(first, last), "continuous") | {last: SPREAD, last + 1: SPREAD}

    def turn_to(self, X: Floats) -> Self:
        """The same with the spare axes along those that stand out in what the others leave of these rows.

        Those are then spare no longer, and these rows count as the fitted ones. A gap leaves nothing over: at the
        center, it would pass for a change in every marker that the rows lack."""
        leading, spare = np.split(self.loadings, [self.n_leading], axis=1)
        rows, weight = _weigh_rows(X, self.reads, np.ones(len(X)), self.center, self.scale)
        if not self.n_spare or len(rows) < 2 * FEWEST_ROWS or self.are_underdetermined(X):
            return replace(self, shrinkage=np.ones_like(self.shrinkage))
        z = _standardize(X, self.reads, rows, weight, _measure_columns(X, self.reads, weight)[0], self.scale)
        is_gap = np.isnan(X).take(self.reads, axis=1)[rows]
        scores = replace(self, loadings=leading)._project(np.where(is_gap, np.nan, z))[0]
        z -= np.where(is_gap, 0, scores.astype(np.float32) @ leading.T.astype(np.float32))
        is_seen = ~is_gap.all(axis=0)
        seen, shrunk = (values[..., : self.n_spare] for values in leading_axes(z[:, is_seen], 0, QUERY_EDGE))
        found = np.zeros((len(self.reads), len(shrunk)))
        found[is_seen] = seen
        loadings = extend_axes(leading, np.hstack([found, spare[:, len(shrunk) :]]))
        n_spare = self.n_spare - len(shrunk)
        shrinkage = np.concatenate([np.ones(self.n_leading), shrunk, np.ones(n_spare)])
        return replace(self, loadings=loadings, shrinkage=shrinkage, n_spare=n_spare)

    def are_underdetermined(self, X: Floats) -> bool:
        """Whether these rows have too few of the reads for an axis to be a sum of many.

        They then lie on the few points that small counts can give, and each point would pass for a class."""
        n_seen = int(np.count_nonzero(~np.isnan(X).take(self.reads, axis=1).all(axis=0)))
        return 0 < n_seen <= MOST_AXES < len(self.reads)

    def place(self, X: Floats, are_fitted: bool = False) -> Floats:
        """The modeled columns of some rows. Those that the axes were drawn through are put where new ones would be."""
        placed = np.empty((len(X), len(self.others) + self.loadings.shape[1] + NOISE_COLUMNS))
        for rows in row_blocks(len(X), len(self.reads) // STEP):
            scores, spread, noise = self._project(_center(X[rows], self.reads, self.center, self.scale))
            scores *= self.shrinkage if are_fitted else 1
            placed[rows] = np.column_stack([X[rows].take(self.others, axis=1), scores, spread, noise / MOST_NOISE])
        noisy = np.flatnonzero(placed[:, -1] > 1)
        ratios = _measure_ratios(X[noisy], self.reads)  # noise grows like these, and faster once thinning is not exact
        placed[noisy, -1] /= np.maximum(ratios / self.ratio, 1) * np.maximum(ratios / MOST_RATIO, 1)
        return placed

    def place_rows(self, table: Rows, are_fitted: bool = False) -> Rows:
        """The same for a ``table``. It keeps what may have earned a row its label: its depth, and its markers.

        People gate on a gene, whose noise no axis has. The markers are the genes that each axis owes most to, and any
        columns that hold no reads."""
        rank = rankdata(-np.abs(self.loadings[:, : self.n_leading]), axis=0).min(axis=1)
        markers = table.X.take(np.append(self.others, self.reads[rank <= np.sort(rank)[:MARKERS][-1]]), axis=1)
        depths = self.ratio / _measure_ratios(table.X, self.reads)
        return replace(table, X=self.place(table.X, are_fitted), depths=depths, markers=markers.astype(np.float32))

    def lift(self, change: Floats) -> Floats:
        """The change in the table's columns that makes this ``change`` in the modeled ones."""
        slopes = np.zeros((self.loadings.shape[1], self.n_columns))
        slopes[:, self.reads] = self.loadings.T * self.scale
        lifted = np.nan_to_num(change[:, len(self.others) : -NOISE_COLUMNS]) @ slopes
        lifted[:, self.others] = change[:, : len(self.others)]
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

    def _project(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """Standardized rows on the axes, their spread and their noise. One with gaps is placed by least squares."""
        is_gap = np.isnan(z)
        gappy, n_seen = np.flatnonzero(is_gap.any(axis=1)), np.full(len(z), z.shape[1])
        z[is_gap], n_seen[gappy] = 0, (~is_gap[gappy]).sum(axis=1)
        sums = z @ self.loadings
        scores, inflation = sums.copy(), np.ones(len(z))
        patterns: dict[bytes, list[int]] = {}
        for row in gappy.tolist():
            patterns.setdefault(is_gap[row].tobytes(), []).append(row)
        for rows in patterns.values():
            seen = self.loadings[~is_gap[rows[0]]]
            inverse = np.linalg.inv(seen.T @ seen + RIDGE * np.eye(seen.shape[1]))
            scores[rows], inflation[rows] = sums[rows] @ inverse, np.median(inverse.diagonal())
        left = np.einsum("ij,ij->i", z, z) - np.einsum("ij,ij->i", scores, sums)
        scores[n_seen == 0], inflation[n_seen == 0] = np.nan, 1
        noise = left / np.maximum(n_seen, 1) / self.noise if self.noise < np.inf else np.ones(len(z))
        return scores, inflation * np.maximum(noise, LEAST_SPREAD), noise


def _measure_columns(X: Floats, reads: Ints, weight: Floats) -> tuple[Floats, Floats]:
    """The weighted mean of each column of reads, and its standard deviation with the floor."""
    mean, variance = (values[reads] for values in weigh_columns(X, weight))
    return mean, np.sqrt(variance + FLOOR * np.median(variance[variance > 0]) if variance.any() else variance + 1)


def _measure_ratios(X: Floats, reads: Ints) -> Floats:
    """The value of a single read in each row, which is the common depth over its total. A row with none gets 1."""
    ratios = np.ones(len(X))
    for rows in row_blocks(len(X), len(reads) // STEP):
        ordered = np.fmax(_take(X[rows], reads), 0, dtype=np.float32)
        ordered.sort()
        n_nonzero = np.count_nonzero(ordered, axis=1)
        low = ordered[np.arange(len(ordered)), -np.ceil((1 - SINGLE_READS) * n_nonzero).astype(np.int64)]
        ratios[rows] = np.where(n_nonzero, low, 1)
    return ratios


def _weigh_rows(X: Floats, reads: Ints, weight: Floats, center: Floats, scale: Floats) -> tuple[Ints, Floats]:
    """The rows that count, in an order that owes nothing to the table's; and weights by which noisy ones count less."""
    size = np.empty(len(X))
    for block in row_blocks(len(X), len(reads) // STEP):
        z = _center(X[block], reads, center, scale)
        z[np.isnan(z)] = 0
        size[block] = np.einsum("ij,ij->i", z, z)
    rows = np.flatnonzero((weight > 0) & (size > 0))
    usual = np.median(size[rows]) if len(rows) else 1.0
    return rows[np.argsort(size[rows], kind="stable")], weight * (size > 0) / np.maximum(size / usual, LEAST_SPREAD)


def _standardize(X: Floats, reads: Ints, rows: Ints, weight: Floats, center: Floats, scale: Floats) -> Floats:
    """These rows in single precision, each times the root of its weight. A missing value lies at the center."""
    z = np.empty((len(rows), len(reads)), dtype=np.float32)
    for block in row_blocks(len(rows), len(reads) // STEP):
        values = _center(X[rows[block]], reads, center, scale)
        values[np.isnan(values)] = 0
        np.multiply(values, np.sqrt(weight[rows[block], None]), out=z[block])
    return z


def _center(X: Floats, reads: Ints, center: Floats, scale: Floats) -> Floats:
    """A new array of the reads, in their scales from their centers."""
    z = _take(X, reads) - center
    z *= 1 / scale
    return z


def _take(X: Floats, reads: Ints) -> Floats:
    return X if len(reads) == X.shape[1] else X.take(reads, axis=1)

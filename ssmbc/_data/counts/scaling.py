"""Reads whose genes were each scaled or corrected, and an estimate of their counts.

Standardizing, regressing the total out, dividing by a gene's length and taking Pearson residuals all leave about the
same pattern. A gene's zeros lie on a line, and its normalized counts rise from there in steps of its own:

    value[i, j] = zero[j] + slope[j] * level[i] + step[j] * normalized[i, j]

Zeros and single reads are most of a table, so its lower edge shows the lines, and its least rises the steps. Double
reads show the logarithm. Undoing it multiplies any error, so that is done only for small counts, and only where no
correction has blurred the zeros. Other counts come back too low. A value of exactly 0 is always taken for no read,
which keeps a sparse table sparse."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.counts.normalization import SMALL_COUNT, Normalization, add_log, remove_log
from ssmbc._data.counts.sparse import map_stored
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.numeric.columns import LARGEST_READ, column_blocks, row_blocks
from ssmbc._numerics.moments import column_moments
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import FeatureError

LEARNED_ROWS, GAUGES = 1000, 2000  # rows that show the columns' numbers, and columns that show the rows'
ABOVE = 0.15  # the weight of a value above the line, beside one below it: with less, blurred zeros pass for reads
ROUNDS = 6  # of that weighing, and of finding the steps and the units by turns
RIDGE = 1e-4  # holds a slope at 0 where the levels hardly differ
CLEAR = 1 / 2  # standard deviations above its line, from which a value is surely a read
SINGLE = 1 / 4  # the quantile of such values that is taken for one read
LEAST_COUNT = 1 / 4  # anything less is the line's error
LOG_BASES = np.append(0, np.geomspace(0.1, 12, 60))  # any is possible, since a step has no natural size
DOUBLE, JUDGED_RISES = 0.05, 20_000  # how near a count lies to 2, and how many are tried
FEWEST_JUDGED = 100  # values, that show the scale of new rows


class Scaling(NamedTuple):
    """Each column's part of the pattern. A row's level is its median distance from the ``median``, in ``sd``."""

    median: Floats
    sd: Floats
    zero: Floats
    slope: Floats
    step: Floats
    negative: Floats  # the share of such values

    @classmethod
    def learn(cls, matrix: csr_array) -> tuple[Self, float]:
        """The scaling and the ``log_base``, from rows that are chosen whatever the table's order."""
        sums = map_stored(matrix, lambda values, *_: np.nan_to_num(values)).sum(axis=1, dtype=float)
        some = matrix[np.argsort(sums, kind="stable")[evenly(len(sums), LEARNED_ROWS)]].toarray(order="F")
        blocks = column_blocks(*some.shape)
        median = np.nan_to_num(quantiles(some.T, 1 / 2))
        sd = np.concatenate([column_moments(some[:, block].astype(float))[1] for block in blocks])
        levels = quantiles((some - median) / sd, 1 / 2)
        zero, slope = np.hstack([_fit_lower_edge(some[:, block], np.nan_to_num(levels)) for block in blocks])
        scaling = cls(median, sd, zero, slope, np.ones(len(sd)), np.mean(some < 0, axis=0))
        rises = scaling._clear_rises(some, levels).astype(np.float32)
        step = quantiles(rises.T, SINGLE)
        for _ in range(ROUNDS):
            singles = np.nan_to_num(quantiles(rises / step, SINGLE), nan=1)
            step = quantiles(rises.T / singles, SINGLE)
        log_base = _find_log_base(rises / step, singles[:, None]) if has_tied_zeros(some).mean() > 1 / 2 else 0.0
        return scaling._replace(step=np.where(np.isnan(step), np.fmax.reduce(step), step)), log_base

    def take(self, columns: Bools | Ints | slice) -> "Scaling":
        """That of some columns."""
        return Scaling._make(values[columns] for values in self)

    def recover(self, matrix: csr_array, log_base: float) -> tuple[csr_array, Normalization]:
        """The counts of the whole table, and each row's unit and level."""
        gauges = np.lexsort(self)[evenly(len(self.sd), GAUGES)]
        own, (levels, singles) = self.take(gauges), np.empty((2, matrix.shape[0]))
        for rows in row_blocks(len(levels), len(gauges) // 32):
            values = matrix[rows][:, gauges].astype(np.float32).toarray()
            levels[rows] = np.nan_to_num(quantiles((values - own.median) / own.sd, 1 / 2))
            singles[rows] = np.nan_to_num(quantiles(own._clear_rises(values, levels[rows]) / own.step, SINGLE), nan=1)
        found = Normalization(remove_log(singles, log_base), log_base, levels)
        counts = map_stored(matrix, lambda values, rows, columns: self.take(columns).undo(values, rows, found)).copy()
        counts.eliminate_zeros()
        return counts, found

    def refuse_other_scale(self, values: Floats) -> None:
        """Raise if new rows are raw counts, or are centered where the fitted ones were not, or the reverse."""
        is_seen = ~np.isnan(values)
        given = values[is_seen & (values != 0)]
        if len(given) < FEWEST_JUDGED:
            return
        fewer, more = sorted([np.mean(values[is_seen] < 0), np.average(self.negative, weights=is_seen.sum(axis=0))])
        if (fewer == 0 and more > 1 / 10) or np.mean(given == given.round()) > 1 / 2:
            raise FeatureError(
                "The fit was to genes that had each been scaled or corrected, and the new rows are on another scale. "
                "Prepare them in the same way, or give the raw counts or their logarithms for both."
            )

    def undo(self, values: Floats, rows: tuple[slice, None] | Ints, found: Normalization) -> Floats:
        """The counts for values of these ``rows``."""
        assert found.levels is not None
        rises = (values.astype(np.float32) - self.zero - self.slope * found.levels[rows]) / self.step
        bend = add_log(SMALL_COUNT * found.units[rows], found.log_base)
        counts = found.undo(np.minimum(rises, bend), rows) * np.maximum(rises / bend, 1)
        return np.where((counts < LEAST_COUNT) | (values == 0), 0, np.minimum(counts, LARGEST_READ))

    def apply(self, counts: Floats, found: Normalization) -> Floats:
        """Rows of counts as the table would hold them."""
        assert found.levels is not None
        rises = found.apply(np.minimum(counts, SMALL_COUNT)) * np.maximum(counts / SMALL_COUNT, 1)
        values = self.zero + self.slope * found.levels[:, None] + self.step * rises
        return values if self.negative.any() else np.where(counts == 0, 0, np.maximum(values, 0))

    def _clear_rises(self, values: Floats, levels: Floats) -> Floats:
        """How far each value lies above its line, or NaN if it may be no read."""
        rises = values - self.zero - self.slope * levels[:, None]
        return np.where((rises > CLEAR * self.sd) & (values != 0), rises, np.nan)


def has_tied_zeros(values: Floats) -> Bools:
    """Which columns have their least value many times, as a gene has unless its rows were corrected."""
    return np.count_nonzero(values == np.fmin.reduce(values), axis=0) >= FEWEST_ROWS


def _fit_lower_edge(values: Floats, levels: Floats) -> Floats:
    """The intercepts and the slopes of the columns' lines, by asymmetric least squares (Newey and Powell 1987).

    A line that has only one value below it is put through that."""
    is_seen, values = ~np.isnan(values), np.nan_to_num(values.astype(float))
    powers, weight = levels ** np.arange(3)[:, None], is_seen * 1.0
    for _ in range(ROUNDS):
        (total, first, second), (mean, product) = powers @ weight + 1e-12, powers[:2] @ (weight * values)
        slope = (product - first * mean / total) / (second - first**2 / total + RIDGE * len(levels))
        zero = (mean - slope * first) / total
        weight = np.where(values > zero + slope * levels[:, None], ABOVE, 1) * is_seen
    below = np.where(weight == 1, values, np.nan)
    is_exact = (least := np.fmin.reduce(below)) == np.fmax.reduce(below)
    return np.array([np.where(is_exact, least, zero), np.where(is_exact, 0, slope)])


@np.errstate(over="ignore", invalid="ignore")
def _find_log_base(rises: Floats, singles: Floats) -> float:
    """The one under which the most rises are twice their row's single read, or 0 unless that is clearly more."""
    at = np.flatnonzero((rises > (1 + DOUBLE) * singles) & (rises < 3 * singles))
    rises, singles = rises.ravel()[at], singles.ravel()[at // rises.shape[1]]
    order = np.argsort(rises)[evenly(len(rises), JUDGED_RISES)]
    counts = [remove_log(rises[order], base) / remove_log(singles[order], base) for base in LOG_BASES]
    n_doubles = np.count_nonzero(np.abs(np.array(counts) - 2) < DOUBLE, axis=1)
    return float(LOG_BASES[np.argmax(n_doubles * np.where(LOG_BASES, 1, 3 / 2))])


def quantiles(values: Floats, share: float) -> Floats:
    """Of each row's values other than NaN, without interpolation. NumPy's ``nanquantile`` loops in Python."""
    ordered = np.sort(values.astype(np.float32, order="C"))
    at = share * np.count_nonzero(~np.isnan(ordered), axis=1)
    return ordered[np.arange(len(ordered)), at.astype(np.int64)].astype(float)

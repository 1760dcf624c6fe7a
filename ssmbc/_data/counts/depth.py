"""Which columns hold reads, and how their rows are brought to a common depth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.counts.sparse import list_entries
from ssmbc._data.counts.thinning import MOST_RATIO, thin
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.numeric.columns import row_blocks
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import FeatureError

FEWEST_COLUMNS = 100  # of counts: fewer are measurements of their own, whose sum means nothing
PROBED_COLUMNS = 16  # of a dense table, which spare most tables a pass over all
# Pixels and scores lie on a scale with a top, and reads have a long tail. Each pair is a part of such a top, and the
# share of a table that lies above it on such a scale, and not with reads.
OWN_TOP = 3 / 4, 1 / 3  # of each column's greatest value, and of the table's sum
COMMON_TOP = 1 / 3, 1 / 2  # of the greatest value that a few columns reach, and of the values above 0
COMMON_FACTOR = 0.3  # the correlation of the log totals of two halves of the columns, from which they share one
# The common depth is this share of the median total, so that a query with a tenth of the reads is thinned exactly.
# A lower one leaves more of the values on a linear scale.
COMMON_SHARE = 0.2
SHALLOW_SHARE = 0.02  # of the fitted rows, which may be too shallow for that
CHECKED_ROWS = 1000  # of new ones are enough to tell logarithms from counts


@dataclass(frozen=True)
class Depth:
    """What a fit has learned of its columns of reads."""

    shares: Floats  # of the reads, in each column. It is 0 for one that only a few rows have, and would give away
    common: float  # the total that rows are brought to
    usual: float  # about the median total
    is_whole: bool  # whether the counts were whole numbers

    @classmethod
    def of(cls, counts: csr_array, totals: Floats | None, is_whole: bool) -> tuple[Self, Floats]:
        """The depth of a table, and its rows' totals if they are not given."""
        n_rows, width = counts.shape
        sums, n_stored, n_missing = np.zeros((3, width))
        for _, _, column, value in list_entries(counts):
            sums += np.bincount(column, np.nan_to_num(value), width)
            n_stored += np.bincount(column, minlength=width)
            n_missing += np.bincount(column[np.isnan(value)], minlength=width)
        means = sums / np.maximum(n_rows - n_missing, 1)
        is_shared = n_stored - n_missing >= min(FEWEST_ROWS, (n_stored - n_missing).max())
        shares = means * is_shared / (means @ is_shared)
        totals = add_up(counts, shares) if totals is None else totals
        # Two digits are enough, and are no one row's.
        shallow, usual = (float(f"{total:.2g}") for total in np.quantile(totals[totals > 0], [SHALLOW_SHARE, 0.5]))
        return cls(shares, min(COMMON_SHARE * usual, MOST_RATIO * shallow), usual, is_whole), totals

    def ratios(self, totals: Floats) -> Floats:
        """The share of each row's reads that the common depth keeps."""
        return self.common / np.where(totals > 0, totals, self.usual)

    def refuse_other_values(self, X: Floats, columns: Ints, name_cell: Callable[[int, int], str]) -> None:
        """Raise if these columns of new rows are no counts. A few fractions may have been filled in."""
        step = len(X) // CHECKED_ROWS + 1
        some = X[::step].take(columns, axis=1)
        is_fraction = np.floor(some) < some
        if (np.fmin.reduce(X, initial=0)[columns] < 0).any():
            row, at = np.argwhere(X[:, columns] < 0)[0]
        elif self.is_whole and is_fraction.sum() > (some > 0).sum() / 2:
            row, at = np.argwhere(is_fraction)[0] * [step, 1]
        else:
            return
        raise FeatureError(
            f"The fit was to raw counts, but {name_cell(row, columns[at])} is {X[row, columns[at]]:.4g}. Give the raw "
            "counts, with no logarithm and no scaling."
        )

    def equalize(self, X: Floats, columns: Ints, totals: Floats) -> None:
        """Turn these columns of counts into their values at the common depth. A row with no read has no value."""
        for rows in row_blocks(len(X), len(columns) // 8):
            block = X[rows].take(columns, axis=1)
            stored = np.flatnonzero(block > 0)
            block.put(stored, thin(block.take(stored), stored // len(columns), self.ratios(totals[rows])))
            block[totals[rows] == 0] = np.nan
            X[rows, columns] = block


def add_up(counts: csr_array, shares: Floats) -> Floats:
    """Each row's total. It allows for the reads in missing values, and in any columns that these ``shares`` lack."""
    sums, seen = np.zeros(counts.shape[0]), np.full(counts.shape[0], shares.sum())
    for rows, row, column, value in list_entries(counts):
        is_gap, n_rows = np.isnan(value), rows.stop - rows.start
        sums[rows] = np.bincount(row, np.where(is_gap, 0, value), n_rows)
        seen[rows] -= np.bincount(row[is_gap], shares[column[is_gap]], n_rows)
    return np.where(seen > 1e-9, sums / np.maximum(seen.round(12), 1e-9), 0)


def may_be_reads(probed: Floats) -> bool:
    """Whether most of these few columns hold counts."""
    return bool((~((probed < 0) | (np.floor(probed) < probed)).any(axis=0)).mean() > 1 / 2)


def find_reads(matrix: csr_array, is_free: Bools, is_declared: bool) -> tuple[Ints, bool]:
    """Those of the free columns that hold reads, and whether they are whole numbers.

    Where reads are declared, they may be fractions, as those are that were estimated or cleaned."""
    width = matrix.shape[1]
    top, sums, n_stored = np.zeros((3, width))
    is_usable, is_whole = is_free.copy(), np.ones(width, dtype=bool)
    for _, _, column, value in list_entries(matrix):
        is_usable[column[(value < 0) | (value == np.inf)]] = False
        is_whole[column[np.floor(value) < value]] = False
        size = np.where(np.isfinite(value), value, 0)
        np.maximum.at(top, column, size)
        sums += np.bincount(column, size, width)
        n_stored += np.bincount(column[size != 0], minlength=width)
    is_count = is_usable & is_whole
    if n_stored @ is_count <= n_stored @ is_free / 2:
        return np.flatnonzero(is_usable & (is_declared and n_stored @ is_usable > n_stored @ is_free / 2)), False
    are_reads = is_declared or (
        np.count_nonzero(is_count & (sums > 0)) >= FEWEST_COLUMNS and _vary_as_reads(matrix, is_count, top, sums)
    )
    return np.flatnonzero(is_count & are_reads), True


def _vary_as_reads(matrix: csr_array, is_count: Bools, top: Floats, sums: Floats) -> bool:
    """Whether the counts have no top, and their totals vary by a factor that all columns share."""
    half = np.empty(len(top), dtype=np.int64)
    half[np.lexsort((top, sums))] = np.arange(len(top)) % 2
    common_top, totals = np.sort(top[is_count])[-FEWEST_ROWS], np.zeros((matrix.shape[0], 2))
    near_own, near_common, n_values = -(top @ is_count), 0, 0  # a column's greatest value itself says nothing
    for rows, row, column, value in list_entries(matrix):
        value = np.where(is_count[column] & ~np.isnan(value), value, 0)
        near_own += value @ (value > OWN_TOP[0] * top[column])
        near_common += np.count_nonzero(value > COMMON_TOP[0] * common_top)
        n_values += np.count_nonzero(value)
        totals[rows] = np.bincount(2 * row + half[column], value, totals[rows].size).reshape(-1, 2)
    has_top = near_own >= OWN_TOP[1] * ((sums - top) @ is_count) or near_common >= COMMON_TOP[1] * n_values
    (first, shared), (_, second) = np.cov(np.log1p(totals).T)
    return bool(not has_top and shared > COMMON_FACTOR * np.sqrt(first * second))

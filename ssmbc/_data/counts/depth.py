"""Which columns hold reads, and how their rows are brought to a common depth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.counts.sparse import Facts, as_arrays, survey_sparse
from ssmbc._data.counts.thinning import MOST_RATIO, thin
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._ext.counts import _counts
from ssmbc._numerics.sampling import evenly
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
CHECKED_ROWS = 1000  # are enough to tell what a table holds


@dataclass(frozen=True)
class Depth:
    """What a fit has learned of its columns of reads."""

    shares: Floats  # of the reads, in each column. It is 0 for one that only a few rows have, and would give away
    common: float  # the total that rows are brought to
    usual: float  # about the median total
    is_whole: bool  # whether the counts were whole numbers

    @classmethod
    def of(cls, counts: csr_array, facts: Facts, totals: Floats | None) -> tuple[Self, Floats]:
        """The depth of a table, and its rows' totals if they are not given."""
        means = facts.total / np.maximum(counts.shape[0] - facts.n_missing, 1)
        is_shared = facts.n_values >= min(FEWEST_ROWS, facts.n_values.max())
        shares, is_whole = means * is_shared / (means @ is_shared), not facts.n_fractions.any()
        totals = add_up(counts, shares) if totals is None else totals
        if not totals.any():
            raise FeatureError("The column that depth names is 0 in every row. Give each row its total.")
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
        thin(X, columns, self.ratios(totals))
        X[np.ix_(totals == 0, columns)] = np.nan


def add_up(counts: csr_array, shares: Floats) -> Floats:
    """Each row's total. It allows for the reads in missing values, and in any columns that these ``shares`` lack."""
    by_row = np.empty((counts.shape[0], 2))
    _counts.add_up(*as_arrays(counts), shares, by_row)
    sums, seen = by_row[:, 0], shares.sum() - by_row[:, 1]
    return np.where(seen > 1e-9, sums / np.maximum(seen.round(12), 1e-9), 0)


def may_be_reads(probed: Floats) -> bool:
    """Whether most of these few columns hold counts."""
    return bool((~((probed < 0) | (np.floor(probed) < probed)).any(axis=0)).mean() > 1 / 2)


def find_reads(matrix: csr_array, facts: Facts, is_free: Bools, is_declared: bool) -> Ints:
    """Those of the free columns that hold reads.

    Where reads are declared, they may be fractions, as those are that were estimated or cleaned."""
    is_usable = is_free & (facts.n_wrong == 0)
    is_count, half = is_usable & (facts.n_fractions == 0), facts.n_values @ is_free / 2
    if facts.n_values @ is_count <= half:
        return np.flatnonzero(is_usable & (is_declared and facts.n_values @ is_usable > half))
    counts = np.flatnonzero(is_count)
    if is_declared:
        return counts
    is_wide, some = np.count_nonzero(facts.total[counts]) >= FEWEST_COLUMNS, evenly(matrix.shape[0], CHECKED_ROWS)
    return counts if is_wide and _vary_as_reads(matrix[some][:, counts]) else counts[:0]


def _vary_as_reads(counts: csr_array) -> bool:
    """Whether the counts have no top, and their totals vary by a factor that all columns share."""
    counts.data[np.isnan(counts.data)] = 0
    top, sums, *_ = survey_sparse(counts)
    values, common_top = counts.data.astype(float), np.sort(top)[-FEWEST_ROWS]
    near_own = values @ (values > OWN_TOP[0] * top[counts.indices]) - top.sum()  # the greatest itself says nothing
    near_common = np.count_nonzero(values > COMMON_TOP[0] * common_top)
    has_top = near_own >= OWN_TOP[1] * (sums - top).sum() or near_common >= COMMON_TOP[1] * np.count_nonzero(values)
    halves = np.eye(2)[np.lexsort((top, sums)).argsort() % 2]
    (first, shared), (_, second) = np.cov(np.log1p(counts @ halves).T)
    return bool(not has_top and shared > COMMON_FACTOR * np.sqrt(first * second))

"""How rows of reads are brought to a common depth."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.counts.detection import CHECKED_ROWS
from ssmbc._data.counts.normalization import Normalization, recognize
from ssmbc._data.counts.scaling import Scaling
from ssmbc._data.counts.sparse import Facts, as_arrays
from ssmbc._data.counts.thinning import MOST_RATIO, thin
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.numeric.columns import row_blocks
from ssmbc._data.units import two_digits
from ssmbc._ext.counts import _counts
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import FeatureError

# The common depth is this share of the median total, so that a query with a tenth of the reads is thinned exactly.
# A lower one leaves more of the values on a linear scale.
COMMON_SHARE = 0.2
SHALLOW_SHARE = 0.02  # of the fitted rows, which may be too shallow for that


class Libraries(NamedTuple):
    """Of some rows of reads: each one's total, and what was done to its counts if they are not raw."""

    totals: Floats
    normalization: Normalization | None


@dataclass(frozen=True)
class Depth:
    """What a fit has learned of its columns of reads."""

    shares: Floats  # of the reads, in each column. It is 0 for one that only a few rows have, and would give away
    common: float  # the total that rows are brought to
    usual: float  # about the median total
    is_whole: bool  # whether the counts were whole numbers
    normalization: Normalization | None  # of a usual row
    scaling: Scaling | None  # if the counts are estimates

    @classmethod
    def of(
        cls,
        counts: csr_array,
        facts: Facts,
        totals: Floats | None,
        normalization: Normalization | None,
        scaling: Scaling | None,
    ) -> tuple[Self, Libraries]:
        """The depth of a table of counts, and its rows. Their totals are the counts' sums unless they are given."""
        means = facts.total / np.maximum(counts.shape[0] - facts.n_missing, 1)
        is_shared = facts.n_values >= min(FEWEST_ROWS, facts.n_values.max())
        shares = means * is_shared / (means @ is_shared)
        totals = add_up(counts, shares) if totals is None else totals
        if not totals.any():
            raise FeatureError("The column that depth names is 0 in every row. Give each row its total.")
        shallow, usual = map(two_digits, np.quantile(totals[totals > 0], [SHALLOW_SHARE, 0.5]))
        common = min(COMMON_SHARE * usual, MOST_RATIO * shallow)
        is_whole = normalization is not None or not facts.n_fractions.any()
        depth = cls(shares, common, usual, is_whole, normalization and normalization.usual, scaling)
        return depth, Libraries(totals, normalization)

    def take(self, columns: Bools | Ints | slice) -> Self:
        """The same for some of the columns."""
        return replace(self, shares=self.shares[columns], scaling=self.scaling and self.scaling.take(columns))

    def count(self, matrix: csr_array, totals: Floats | None = None) -> tuple[csr_array, Libraries]:
        """The counts of new rows. Any normalization may be undone, but no scaling except that of the fit."""
        normalization: Normalization | None
        if self.scaling is not None and self.normalization is not None:
            counts, normalization = self.scaling.recover(matrix, self.normalization.log_base)
        else:
            normalization = recognize(matrix, self.normalization)
            counts = matrix if normalization is None else normalization.recover(matrix)
        return counts, Libraries(add_up(counts, self.shares) if totals is None else totals, normalization)

    def ratios(self, totals: Floats) -> Floats:
        """The share of each row's reads that the common depth keeps."""
        return self.common / np.where(totals > 0, totals, self.usual)

    def refuse_other_values(
        self, X: Floats, columns: Ints, libraries: Libraries, name_cell: Callable[[int, int], str]
    ) -> None:
        """Raise if these columns of new rows are no counts. A few fractions may have been filled in."""
        step = len(X) // CHECKED_ROWS + 1
        some = X[::step].take(columns, axis=1)
        if self.scaling is not None:
            return self.scaling.refuse_other_scale(some)
        is_fraction = np.floor(some) < some
        if (np.fmin.reduce(X, initial=0)[columns] < 0).any():
            row, at = np.argwhere(X[:, columns] < 0)[0]
        elif self.is_whole and libraries.normalization is None and is_fraction.sum() > (some > 0).sum() / 2:
            row, at = np.argwhere(is_fraction)[0] * [step, 1]
        else:
            return
        raise FeatureError(
            f"The fit was to counts, but {name_cell(row, columns[at])} is {X[row, columns[at]]:.4g}. Give the raw "
            "counts or their logarithms, with no gene scaled or corrected. A fit with depth=False takes any numbers."
        )

    def equalize(self, X: Floats, columns: Ints, libraries: Libraries) -> None:
        """Turn these columns of reads into their values at the common depth. A row with no read has no value."""
        totals, normalization = libraries
        if normalization is not None:
            for rows in row_blocks(*X.shape):
                values, at = X[rows].take(columns, axis=1), (rows, None)
                X[rows, columns] = (
                    normalization.undo(values, at)
                    if self.scaling is None
                    else self.scaling.undo(values, at, normalization)
                )
        thin(X, columns, self.ratios(totals))
        X[np.ix_(totals == 0, columns)] = np.nan

    def restore(self, counts: Floats, normalization: Normalization | None) -> Floats:
        """Rows of counts as the user's table would hold them."""
        if normalization is None:
            return counts
        return normalization.apply(counts) if self.scaling is None else self.scaling.apply(counts, normalization)


def add_up(counts: csr_array, shares: Floats) -> Floats:
    """Each row's total. It allows for the reads in missing values, and in any columns that these ``shares`` lack."""
    by_row = np.empty((counts.shape[0], 2))
    _counts.add_up(*as_arrays(counts), shares, by_row)
    sums, seen = by_row[:, 0], shares.sum() - by_row[:, 1]
    return np.where(seen > 1e-9, sums / np.maximum(seen.round(12), 1e-9), 0)

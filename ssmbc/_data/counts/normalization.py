"""Counts that were normalized, and the way back to them.

Normalizing multiplies a row's counts by one factor, its unit, and may then take log(1 + x). That hides the row's depth
and leaves the effect of it. But the values still lie on a lattice: without the logarithm they are whole multiples of
the unit, which is the least of them."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.counts.sparse import as_arrays, map_stored
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.numeric.columns import LARGEST_READ
from ssmbc._data.units import two_digits
from ssmbc._ext.counts import _counts
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats

LOG_BASES = (0.0, 1.0, float(np.log(2)), float(np.log(10)))  # no logarithm, and those to the bases e, 2 and 10
LARGEST_LOG = 25.0  # of a count, to the base 2
TOLERANCE = 0.1  # of a read. By chance a fifth of all values lie so near a whole number
ON_LATTICE = 3 / 4  # of the small counts must, which leaves room for values that were rounded
SMALL_COUNT = 8.5  # rounding blurs larger ones
SHOWN_ROWS = 200  # are enough to show a lattice


class Normalization(NamedTuple):
    """A count x of row i stands in the table as log(1 + units[i] * x) / log_base, or as units[i] * x if that is 0."""

    units: Floats
    log_base: float
    levels: Floats | None = None  # of the rows, if their genes have a Scaling too

    @classmethod
    def of(cls, matrix: csr_array, log_base: float, usual: "Normalization | None" = None) -> Self:
        """Each row's unit. It is its least value that occurs twice, so that a gap that was filled in is none."""
        least = np.empty(matrix.shape[0])
        values, _, first = as_arrays(matrix)
        _counts.find_least_repeated(values, first, least)
        units = remove_log(least, log_base)
        if not units.all():
            units[units == 0] = np.median(units[units > 0]) if units.any() else 1 if usual is None else usual.units[0]
        return cls(units, log_base)

    @property
    def usual(self) -> "Normalization":
        """That of a row of the median depth."""
        unit = np.array([two_digits(float(np.median(self.units)))])
        return Normalization(unit, self.log_base, None if self.levels is None else np.zeros(1))

    def apply(self, counts: Floats) -> Floats:
        """Rows of counts as the table would hold them."""
        return add_log(counts * self.units[:, None], self.log_base)

    def undo(self, values: Floats, rows: slice | tuple[slice, None] | np.ndarray) -> Floats:
        """The counts for values of these ``rows``. One that is not near a whole number stays a fraction."""
        counts = np.minimum(remove_log(values, self.log_base) / self.units[rows], LARGEST_READ)
        whole = np.maximum(counts.round(), 1)
        return np.where(np.abs(counts - whole) < TOLERANCE, whole, counts)

    def recover(self, matrix: csr_array) -> csr_array:
        """The counts of the whole table."""
        return map_stored(matrix, lambda values, rows, _: self.undo(values, rows))


def find_normalized(matrix: csr_array, is_free: Bools, has_fractions: Bools) -> tuple[Bools, float] | None:
    """Those of the free columns that hold normalized counts, and their ``log_base``; or None if the table has none."""
    some = matrix[evenly(matrix.shape[0], SHOWN_ROWS)]
    if (log_base := _find_log_base(fractions := some[:, is_free & has_fractions])) is None:
        return None
    normalization = Normalization.of(fractions, log_base)
    steps = normalization.units / normalization.units.min()
    if not log_base and np.allclose(steps, steps.round(), rtol=1e-5):
        return None  # one lattice holds all rows, so these are measurements that were rounded

    # Another kind of column, such as an age, is off the lattice and shares no fraction with another.
    rows, columns, values = _list_values(some)
    counts = normalization.undo(values, rows)
    _, copy_of, n_copies = np.unique(rows + 1j * values, return_inverse=True, return_counts=True)
    fits = ((counts == counts.round()) & (counts < LARGEST_READ)) | ((n_copies[copy_of] > 1) & has_fractions[columns])
    excess = np.bincount(columns, np.where(fits, -1, 1), some.shape[1])
    return is_free & (excess < min(FEWEST_ROWS, some.shape[0] / 2)), log_base


def recognize(matrix: csr_array, usual: Normalization | None) -> Normalization | None:
    """What was done to new rows of reads, or None if they are raw, or if nothing explains them.

    Rows that show no lattice, as smoothed ones do, are taken to be normalized like the ``usual`` one of the fit."""
    some = matrix[evenly(matrix.shape[0], SHOWN_ROWS)]
    values = _list_values(some)[2]
    if np.count_nonzero(values == values.round()) > len(values) / 2:
        return None
    log_base = _find_log_base(some)
    if log_base is None and usual and (not len(values) or (values.max() < LARGEST_LOG) == (usual.log_base > 0)):
        log_base = usual.log_base
    return None if log_base is None else Normalization.of(matrix, log_base, usual)


@np.errstate(invalid="ignore", over="ignore")
def _find_log_base(some: csr_array) -> float | None:
    """The one under which the values just above each row's unit are nearest to 2, 3, ... times it, if they are near.

    2 must be among them, as it is not where coarse rounding mimics a lattice."""
    rows, _, values = _list_values(some)
    mean_misses = {}
    for log_base in LOG_BASES:
        counts = remove_log(values, log_base) / Normalization.of(some, log_base).units[rows]
        counts = counts[(counts > 1 + 1e-6) & (counts < SMALL_COUNT)]
        misses = np.abs(counts - np.maximum(counts.round(), 2))
        near = counts[misses < TOLERANCE].round()
        if len(near) > ON_LATTICE * len(counts) and np.mean(near == 2) > 1 / (2 * SMALL_COUNT):
            mean_misses[log_base] = misses.mean()
    return min(mean_misses, key=mean_misses.__getitem__, default=None)


def _list_values(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, Floats]:
    """The rows, the columns and the sizes of the values above 0."""
    listed = matrix.tocoo()
    is_positive = listed.data > 0
    return listed.row[is_positive], listed.col[is_positive], listed.data[is_positive].astype(np.float32)


@np.errstate(over="ignore")
def remove_log(values: Floats, log_base: float) -> Floats:
    """The inverse of ``add_log``."""
    values = np.asarray(values, dtype=np.float64)
    return np.expm1(values * log_base) if log_base else values


def add_log(values: Floats, log_base: float) -> Floats:
    """log(1 + values) / log_base, or the values if that is 0."""
    return np.log1p(values) / log_base if log_base else values

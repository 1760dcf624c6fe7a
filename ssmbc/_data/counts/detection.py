"""Which columns of a table hold reads: raw, normalized or scaled."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.counts.normalization import ON_LATTICE, TOLERANCE, Normalization, find_normalized
from ssmbc._data.counts.scaling import SINGLE, has_tied_zeros, quantiles
from ssmbc._data.counts.sparse import Facts, compact_copy, survey_sparse
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._numerics.moments import column_moments
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats, Ints

FEWEST_COLUMNS = 100  # of counts: fewer are measurements of their own, whose sum means nothing
PROBED_COLUMNS = 16  # of a dense table, which spare most tables a pass over all
# Pixels and scores lie on a scale with a top, and reads have a long tail. Each pair is a part of such a top, and the
# share of a table that lies above it on such a scale, and not with reads.
OWN_TOP = 3 / 4, 1 / 3  # of each column's greatest value, and of the table's sum
COMMON_TOP = 1 / 3, 1 / 2  # of the greatest value that a few columns reach, and of the values above 0
COMMON_FACTOR = 0.3  # the correlation of two halves of the columns, summed as logarithms, from which they share one
CHECKED_ROWS, CHECKED_COLUMNS = 1000, 500  # are enough to tell what a table holds
RARE = 0.01  # of the rows: a gene in fewer is scaled past 10, where it is often clipped
FEWEST_HIGH = 10  # values of a column that are no zeros, for it to be judged
MOSTLY_LOW = 0.4  # a column has less than this share of its values above its mean
NORMALIZED = 0.15  # the correlation that shows it: other tables reach 0.1, and most reads 0.2 to 0.9
BY_CHANCE = 5.0  # over the root of the number of values: four standard errors of a median correlation


def may_be_reads(shape: tuple[int, int], read: Callable[[Ints, Ints], Floats]) -> bool:
    """Whether the rows and columns that are ``read`` hold counts, the zeros of normalized ones, or scaled ones."""
    rows, width = evenly(shape[0], CHECKED_ROWS), shape[1]
    if width < FEWEST_COLUMNS:
        return False
    probed = read(rows, evenly(width, PROBED_COLUMNS))
    is_counted = ~(np.floor(probed) < probed).any(axis=0) | (probed == 0).any(axis=0)
    if (is_counted & ~(probed < 0).any(axis=0)).mean() > 1 / 2:
        return True
    has_zeros = has_tied_zeros(probed).any() or _split_at_zeros(probed)[0].size > 0
    return has_zeros and _are_scaled(read(rows, evenly(width, CHECKED_COLUMNS)))


def find_reads(matrix: csr_array, facts: Facts, is_free: Bools, is_declared: bool) -> tuple[Ints, float | None]:
    """Those of the free columns that hold reads, and their ``log_base`` if they are normalized.

    Where reads are declared, they may be any fractions, as those are that were estimated or cleaned."""
    is_usable, half = is_free & (facts.n_wrong == 0), facts.n_values @ is_free / 2
    is_read, log_base = is_usable & (facts.n_fractions == 0), None
    if facts.n_values @ is_read <= half:
        is_read, log_base = find_normalized(matrix, is_usable, ~is_read) or (is_usable & is_declared, None)
    reads = np.flatnonzero(is_read & (facts.n_values @ is_read > half))
    if is_declared:
        return reads, log_base
    if np.count_nonzero(facts.total[reads]) >= FEWEST_COLUMNS:
        some = matrix[evenly(matrix.shape[0], CHECKED_ROWS)][:, reads]
        if _vary_as_reads(some if log_base is None else Normalization.of(some, log_base).recover(some)):
            return reads, log_base
    return reads[:0], None


def _vary_as_reads(counts: csr_array) -> bool:
    """Whether the counts have no top, and their totals vary by a factor that all columns share."""
    counts.data[np.isnan(counts.data)] = 0
    top, sums, *_ = survey_sparse(counts)
    values, common_top = counts.data.astype(float), np.sort(top)[-FEWEST_ROWS]
    near_own = values @ (values > OWN_TOP[0] * top[counts.indices]) - top.sum()  # the greatest itself says nothing
    near_common = np.count_nonzero(values > COMMON_TOP[0] * common_top)
    has_top = near_own >= OWN_TOP[1] * (sums - top).sum() or near_common >= COMMON_TOP[1] * np.count_nonzero(values)
    has_top = has_top or np.count_nonzero(top == top.max()) >= max(len(top) / 20, FEWEST_ROWS)  # even if seldom reached
    halves = np.eye(2)[np.lexsort((top, sums)).argsort() % 2]
    (first, shared), (_, second) = np.cov(np.log1p(counts.log1p() @ halves).T)  # so that no one gene is the sum
    return bool(not has_top and shared > COMMON_FACTOR * np.sqrt(first * second))


def find_scaled(matrix: csr_array, facts: Facts, is_free: Bools) -> Ints:
    """Those of the free columns that hold reads whose genes were each scaled or corrected. There may be none.

    A column of whole numbers is none of them, unless it is nearly all zeros. Nor are a few that are not negative like
    the others, or a few that lack the ties of a gene's zeros."""
    is_rare = facts.n_values <= RARE * matrix.shape[0]
    is_read = is_free & ((facts.n_fractions > 0) | (facts.n_wrong > 0) | is_rare)
    if facts.n_values @ is_read <= facts.n_values @ is_free / 2 or np.count_nonzero(is_read) < FEWEST_COLUMNS:
        return np.arange(0)
    some, reads = matrix[evenly(matrix.shape[0], CHECKED_ROWS)], np.flatnonzero(is_read)
    if not _are_scaled(some[:, reads[evenly(len(reads), CHECKED_COLUMNS)]].toarray()):
        return np.arange(0)
    is_signed, n_values = facts.n_wrong[reads] > 0, facts.n_values[reads]
    is_like = is_rare[reads] | (is_signed == (n_values @ is_signed > n_values.sum() / 2))
    has_zeros = has_tied_zeros(some[:, reads].toarray())
    is_odd = np.array([~is_like, ~has_zeros])
    return reads[~is_odd[is_odd.sum(axis=1) < FEWEST_COLUMNS].any(axis=0)]


@np.errstate(all="ignore")
def _are_scaled(some: Floats) -> bool:
    """Whether the columns that seem to have zeros show a row's depth.

    A deep row has more values that are no zeros, and normalizing has made its single reads the least of them. A common
    factor of any other kind raises them. Counts that were scaled and never normalized are whole steps above their
    least."""
    values, is_high = _split_at_zeros(some)
    are_flags = ((some == 0) | (some == np.fmax.reduce(some, axis=1)[:, None]) | np.isnan(some)).all()
    n_judged = np.count_nonzero((some > column_moments(some)[0]).sum(axis=0) >= FEWEST_HIGH)
    if are_flags or values.shape[1] < max(FEWEST_COLUMNS / 4, n_judged / 10):
        return False
    depth, singles = np.log1p(is_high.sum(axis=1))[:, None], quantiles(np.where(is_high, values, np.nan).T, SINGLE)
    by_chance = BY_CHANCE / np.sqrt(min(is_high.sum(), 4 * len(some)))  # the values of a row depend on each other
    if _correlate(np.minimum(values, singles), depth, is_high) < -max(NORMALIZED, by_chance):
        return True
    rises = np.nan_to_num(values - np.fmin.reduce(values))
    counts = rises / (steps := np.where(rises > 0, rises, np.inf).min(axis=0))
    if len(np.unique(np.log(steps).round(3))) < len(steps) / 10:
        return False  # the columns share their steps, so they were rounded
    is_whole = np.abs(counts - counts.round())[counts > 0] < TOLERANCE
    are_counts = is_whole.mean() > ON_LATTICE and np.mean(counts == 0) > 1 / 5
    return bool(are_counts and _vary_as_reads(compact_copy(counts.round())))


@np.errstate(all="ignore")
def _split_at_zeros(some: Floats) -> tuple[Floats, Bools]:
    """The columns that seem to have zeros, and which of their values are none.

    Where most of a column lies below its mean, those are its zeros, which a correction may have blurred. Otherwise they
    must be tied."""
    center, sd = column_moments(some := some.astype(float))
    z = (some - center) / sd
    is_low = np.count_nonzero(z > 0, axis=0) < MOSTLY_LOW * np.count_nonzero(~np.isnan(z), axis=0)
    is_high = z > np.where(is_low, 0, np.fmin.reduce(z))
    has_zeros = (is_high.sum(axis=0) >= FEWEST_HIGH) & (is_low | has_tied_zeros(some))
    return some[:, has_zeros], is_high[:, has_zeros]


def _correlate(values: Floats, other: Floats, is_counted: Bools) -> float:
    """The median over the columns of their correlation with the ``other``, in the rows that each counts."""
    a, b = (
        np.where(is_counted, x - np.where(is_counted, x, 0).sum(axis=0) / is_counted.sum(axis=0), 0)
        for x in (values, other)
    )
    tiny = 1e-10 * np.nanmax(np.square(values), axis=0) + 1e-300  # outweighs the rounding of tied values
    return float(np.median((a * b).sum(axis=0) / np.sqrt((a * a + tiny).sum(axis=0) * (b * b + 1e-12).sum(axis=0))))

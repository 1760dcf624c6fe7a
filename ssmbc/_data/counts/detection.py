"""Which columns of a table hold reads, raw or normalized."""

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.counts.normalization import Normalization, find_normalized
from ssmbc._data.counts.sparse import Facts, survey_sparse
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats, Ints

FEWEST_COLUMNS = 100  # of counts: fewer are measurements of their own, whose sum means nothing
PROBED_COLUMNS = 16  # of a dense table, which spare most tables a pass over all
# Pixels and scores lie on a scale with a top, and reads have a long tail. Each pair is a part of such a top, and the
# share of a table that lies above it on such a scale, and not with reads.
OWN_TOP = 3 / 4, 1 / 3  # of each column's greatest value, and of the table's sum
COMMON_TOP = 1 / 3, 1 / 2  # of the greatest value that a few columns reach, and of the values above 0
COMMON_FACTOR = 0.3  # the correlation of two halves of the columns, summed as logarithms, from which they share one
CHECKED_ROWS = 1000  # are enough to tell what a table holds


def may_be_reads(probed: Floats) -> bool:
    """Whether most of these few columns hold counts, or have the zeros that normalizing leaves."""
    is_counted = ~(np.floor(probed) < probed).any(axis=0) | (probed == 0).any(axis=0)
    return bool((is_counted & ~(probed < 0).any(axis=0)).mean() > 1 / 2)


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
    halves = np.eye(2)[np.lexsort((top, sums)).argsort() % 2]
    (first, shared), (_, second) = np.cov(np.log1p(counts.log1p() @ halves).T)  # so that no one gene is the sum
    return bool(not has_top and shared > COMMON_FACTOR * np.sqrt(first * second))

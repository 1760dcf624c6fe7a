"""Each class's sums on each column, and from them the probability that it has a distribution of its own there."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint8_t

from ssmbc._ext.checks cimport are_offsets, require

import numpy as np


cdef extern from "moments.h" nogil:
    void add_row(int simd, int64_t F, const double *z, double share, double *sums)


cdef extern from "relevance.h" nogil:
    enum: EM_LANES

    ctypedef struct class_sums:
        int64_t K, F, D, L
        const double *sums
        const double *floor
        const double *counts
        const int64_t *first_level
        const double *entry
        const double *choice
        double half_log_rows
        uint8_t *own
        double *relevance

    double em_larger(double a, double b)
    void fill_choice(int64_t K, double *choice)
    int64_t width_of(const int64_t *first_level, int64_t n)
    int64_t columns_size(int64_t K, int64_t width)
    void weigh_columns(bint simd, const class_sums *s, int64_t j, int n, double *scratch)

cdef double NEGLIGIBLE = 1e-12  # a probability
cdef int64_t SLOW_COLUMNS = 1 << 16  # classes^2 x sums, from which Ctrl-C is looked for after each few columns


def add_moments(
    const double[:, ::1] z, const int64_t[:] assigned, const double[:, :] posterior, const double[:] weight,
    const double[:, :, ::1] bounds, double[:, :, ::1] sums, bint simd=True,
):
    """Add the weight, sum and sum of squares of the values that are not NaN to `sums` (K x 3 x F).

    If `posterior` is None, a row counts only for its assigned class. `bounds` (K x 2 x F), unless None, clips each
    row to the bounds of its assigned class."""
    cdef Py_ssize_t i, j, k, N = z.shape[0], F = z.shape[1], K = sums.shape[0]
    cdef bint soft = posterior is not None, clipped = bounds is not None
    cdef const double *row
    cdef double value
    if not (assigned.shape[0] == weight.shape[0] == N and sums.shape[1] == 3 and sums.shape[2] == F):
        raise ValueError("each row of z needs a class and a weight, and each column three sums for each class")
    if soft and not (posterior.shape[0] == N and posterior.shape[1] == K):
        raise ValueError("posterior must be rows x classes")
    if clipped and not (bounds.shape[0] == K and bounds.shape[1] == 2 and bounds.shape[2] == F):
        raise ValueError("bounds must be classes x 2 x columns")
    for i in range(N):
        if not 0 <= assigned[i] < K:
            raise ValueError(f"there is no class {assigned[i]}")
    cdef double[::1] inside = np.empty(F)
    with nogil:
        for i in range(N if F else 0):
            row, k = &z[i, 0], assigned[i]
            if clipped:
                for j in range(F):
                    value = em_larger(bounds[k, 0, j], row[j])  # NaN passes both
                    inside[j] = bounds[k, 1, j] if bounds[k, 1, j] < value else value
                row = &inside[0]
            if not soft:
                add_row(simd, F, row, weight[i], &sums[k, 0, 0])
            for k in range(K if soft else 0):
                if posterior[i, k] > NEGLIGIBLE:
                    add_row(simd, F, row, weight[i] * posterior[i, k], &sums[k, 0, 0])


def add_levels(
    const int32_t[:, ::1] levels, const double[:, :] posterior, const double[:] weight, double[:, ::1] counts
):
    """Add each row's shares to the `counts` (K x levels) of its levels. A negative level is missing."""
    cdef Py_ssize_t i, d, k
    cdef double share
    if not (posterior.shape[0] == weight.shape[0] == levels.shape[0] and posterior.shape[1] == counts.shape[0]):
        raise ValueError("each row needs a weight and a posterior, and each class its counts")
    if np.max(levels, initial=-1) >= counts.shape[1]:
        raise ValueError("each level needs a count")
    with nogil:
        for i in range(levels.shape[0]):
            for k in range(counts.shape[0]):
                share = weight[i] * posterior[i, k]
                for d in range(levels.shape[1] if posterior[i, k] > NEGLIGIBLE else 0):
                    if levels[i, d] >= 0:
                        counts[k, levels[i, d]] += share


def weigh(
    const double[:, :, ::1] sums, const double[::1] floor, const double[:, ::1] counts, const int64_t[::1] first_level,
    double total_weight, const double[::1] entry, uint8_t[:, ::1] own, double[:, ::1] relevance, bint simd=True,
):
    """Choose the switches `own` (K x columns) of the numeric columns of `sums`, then the discrete ones of `counts`.

    `entry` is each column's cost of having any switch on. `relevance` receives the probability that each switch is on.
    If it is None, the choice is a quick one."""
    cdef int64_t n, j = 0, K = sums.shape[0], F = sums.shape[2], D = first_level.shape[0] - 1
    require(K == counts.shape[0] == own.shape[0] > 0 and sums.shape[1] == 3, "each class's sums, counts and switches")
    require(floor.shape[0] == F and entry.shape[0] == own.shape[1] == F + D, "each column's floor, entry and switches")
    require(relevance is None or np.shape(relevance) == np.shape(own), "a relevance for each switch")
    require(are_offsets(first_level, D, counts.shape[1]), "counts for each discrete column")
    cdef int64_t width = width_of(&first_level[0], D)
    cdef double[::1] choice = np.empty(K + 1), scratch = np.empty(columns_size(K, width))
    cdef class_sums given = class_sums(
        K=K, F=F, D=D, L=counts.shape[1], sums=&sums[0, 0, 0], floor=&floor[0], counts=&counts[0, 0],
        first_level=&first_level[0], entry=&entry[0], choice=&choice[0], half_log_rows=0.5 * log(max(total_weight, 1)),
        own=&own[0, 0], relevance=NULL,
    )
    if relevance is not None:
        given.relevance = &relevance[0, 0]
    fill_choice(K, &choice[0])
    with nogil:
        while j < F + D:
            n = min((F if j < F else F + D) - j, <int64_t> EM_LANES)
            weigh_columns(simd, &given, j, n, &scratch[0])
            j += n
            if K * K * width > SLOW_COLUMNS:
                with gil:
                    PyErr_CheckSignals()

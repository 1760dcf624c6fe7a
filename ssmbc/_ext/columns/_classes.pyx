"""Each class's sums on each column, and from them the probability that it has a distribution of its own there."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, lgamma, log
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from ssmbc._ext.em.em_switches cimport (
    Column, choose_switches, consider, fit_coefficients, larger, loglik_of, set_prior
)

import numpy as np


cdef extern from "moments.h" nogil:
    void add_row(int simd, int64_t F, const double *z, double share, double *sums)

cdef double NEGLIGIBLE = 1e-12  # a probability
cdef int64_t SLOW_COLUMN = 1 << 16  # classes^2 x sums, from which Ctrl-C is looked for after each column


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
                    value = larger(bounds[k, 0, j], row[j])  # NaN passes both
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


cdef bint any_on(const Column *c) noexcept nogil:
    cdef int64_t k
    for k in range(c.K):
        if c.best[k]:
            return True
    return False


cdef int64_t best_partner(Column *c, int64_t k) noexcept nogil:
    """The class that loses least by sharing a distribution with class k alone."""
    cdef int64_t other, s, best = -1
    cdef double change, most = -INFINITY
    for other in range(c.K):
        if other != k:
            for s in range(c.width):
                c.total[s] = c.sums[k * c.width + s] + c.sums[other * c.width + s]
            fit_coefficients(c, c.total, c.coefficients)
            change = loglik_of(c, k) + loglik_of(c, other) - c.alone[other]
            if best < 0 or change > most:
                best, most = other, change
    return best


cdef void weigh_column(Column *c, uint8_t *chosen) noexcept nogil:
    """Fill `best_on` and `best_off`, from the M-step's trials, each class's best pool of two, and each flip of the best
    switches."""
    cdef int64_t k, other
    for k in range(c.K):
        c.best_on[k] = c.best_off[k] = -INFINITY
    memset(chosen, 0, c.K)
    choose_switches(c, chosen, True)
    for k in range(c.K):
        other = best_partner(c, k)
        memset(c.trial, 1, c.K)
        c.trial[k] = c.trial[other] = 0
        consider(c)
    memcpy(chosen, c.best, c.K)
    for k in range(c.K):
        memcpy(c.trial, chosen, c.K)
        c.trial[k] ^= 1
        consider(c)


def weigh(
    const double[:, :, :] sums, const double[:] floor, const double[:, :] counts, const int64_t[:] first_level,
    double total_weight, const double[:] entry, uint8_t[:, :] own, double[:, :] relevance,
):
    """Choose the switches `own` (K x columns) of the numeric columns of `sums`, then the discrete ones of `counts`.

    `entry` is each column's cost of having any switch on. `relevance` receives the probability that each switch is on.
    If it is None, the choice is a quick one."""
    cdef Py_ssize_t j, k, s, K = sums.shape[0], F = sums.shape[2], D = first_level.shape[0] - 1, widest = 4
    cdef bint weighed = relevance is not None
    cdef double gain
    if not (K == counts.shape[0] == own.shape[0] > 0 and sums.shape[1] == 3 and floor.shape[0] == F and D >= 0):
        raise ValueError("each class needs its sums, counts and switches, and each numeric column a floor")
    if not entry.shape[0] == own.shape[1] == F + D or (weighed and np.shape(relevance) != np.shape(own)):
        raise ValueError("entry, own and relevance need a column for each numeric and each discrete one")
    for j in range(D):
        if not 0 <= first_level[j] < first_level[j + 1] <= counts.shape[1]:
            raise ValueError("each discrete column needs counts")
        widest = max(widest, first_level[j + 1] - first_level[j])
    cdef double[:, ::1] by_class = np.empty((5, K + 1)), by_level = np.empty((K + 3, widest))
    cdef uint8_t[:, ::1] switches = np.zeros((3, K), dtype=np.uint8)
    cdef Column c
    c.K, c.choice, c.alone, c.shared = K, &by_class[0, 0], &by_class[1, 0], &by_class[2, 0]
    c.prior_level, c.total, c.coefficients, c.sums = &by_level[0, 0], &by_level[1, 0], &by_level[2, 0], &by_level[3, 0]
    c.trial, c.best = &switches[0, 0], &switches[1, 0]
    for k in range(K + 1):
        c.choice[k] = log(K) + lgamma(K + 1) - lgamma(k + 1) - lgamma(K - k + 1)
    with nogil:
        for j in range(F + D):
            c.discrete = j >= F
            c.width = first_level[j - F + 1] - first_level[j - F] if c.discrete else 4
            c.cost = 0.5 * (c.width - 1 if c.discrete else 2) * log(larger(total_weight, 1))
            c.entry, c.floor = entry[j], 0 if c.discrete else floor[j]
            for k in range(K):
                for s in range(c.width):
                    if c.discrete:
                        c.sums[k * c.width + s] = counts[k, first_level[j - F] + s]
                    else:  # with no weights for heavy tails, the first two sums are equal
                        c.sums[k * c.width + s] = sums[k, max(s - 1, 0), j]
            set_prior(&c)
            c.best_on = c.best_off = NULL
            memset(&switches[2, 0], 0, K)
            choose_switches(&c, &switches[2, 0], False)
            if weighed:
                gain = -c.best_value - 2 * c.cost - c.entry  # no switches beat the best by more
                for k in range(K):
                    gain += c.alone[k]
                    relevance[k, j] = 0
                if K > 1 and (gain > log(NEGLIGIBLE) or any_on(&c)):
                    c.best_on, c.best_off = &by_class[3, 0], &by_class[4, 0]
                    weigh_column(&c, &switches[2, 0])
                    for k in range(K):
                        relevance[k, j] = 1 / (1 + exp(c.best_off[k] - c.best_on[k]))
            for k in range(K):
                own[k, j] = c.best[k]
            if K * K * c.width > SLOW_COLUMN:
                with gil:
                    PyErr_CheckSignals()

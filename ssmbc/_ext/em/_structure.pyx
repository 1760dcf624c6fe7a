"""The loops around EM: choosing each column's parents, forming residuals, and finding where to cut."""
from libc.math cimport NAN, isnan, sqrt
from libc.stdint cimport int64_t, uint8_t

from ssmbc._ext.checks cimport require
from ssmbc._ext.em.em_parents cimport check_parents
from ssmbc._ext.em.em_sweep cimport EM_MISSING, EM_ORPHAN, em_log

import numpy as np


def choose_parents(const double[:, ::1] cross, const double[::1] spread, const double[::1] floor,
                   const double[::1] rows, double cost, int64_t[:, ::1] parent, double[:, ::1] slope):
    """Regress each column on a few earlier ones, adding the best while it gains more than ``cost``.

    ``cross`` (F x P) holds the covariances of every column with the first P, ``spread`` the variances, ``floor`` the
    variances below which nothing is gained, and ``rows`` the degrees of freedom. ``parent`` (filled with -1) and
    ``slope`` receive the result, one row per column.
    """
    cdef int64_t P = cross.shape[1], most = parent.shape[1], j, p, q, n, best, earlier
    require(P <= cross.shape[0] == spread.shape[0] == floor.shape[0] == rows.shape[0], "the same columns throughout")
    require(parent.shape[0] == slope.shape[0] == cross.shape[0] and slope.shape[1] == most, "a slope for each parent")
    cdef double[:, ::1] basis = np.empty((most, P))
    cdef double[::1] link = np.empty(P), rest = np.empty(P), loading = np.empty(most)
    cdef double left, drop, best_drop, root, value
    with nogil:
        for j in range(cross.shape[0]):
            earlier, left, n = min(j, P), spread[j], 0
            for p in range(earlier):
                link[p], rest[p] = cross[j, p], spread[p]
            while n < most and left > floor[j]:
                best, best_drop = -1, 0
                for p in range(earlier):
                    if link[p] * link[p] > best_drop * rest[p] and rest[p] > floor[p]:
                        drop = link[p] * link[p] / rest[p]
                        if drop < left + floor[j]:  # covariances from different rows can claim more than there is
                            best, best_drop = p, drop
                if best < 0 or 0.5 * (rows[j] - n - 1) * em_log(left / max(left - best_drop, floor[j])) <= cost:
                    break
                root = sqrt(rest[best])
                loading[n] = link[best] / root
                for p in range(earlier):
                    value = cross[best, p]
                    for q in range(n):
                        value -= basis[q, best] * basis[q, p]
                    basis[n, p] = value / root
                    link[p] -= basis[n, p] * loading[n]
                    rest[p] -= basis[n, p] * basis[n, p]
                parent[j, n] = best
                left -= best_drop
                n += 1
            for q in range(n - 1, -1, -1):
                value = loading[q]
                for p in range(q + 1, n):
                    value -= basis[q, parent[j, p]] * slope[j, p]
                slope[j, q] = value / basis[q, parent[j, q]]


def subtract_parents(double[:, ::1] x, const int64_t[::1] order, const int64_t[::1] first_parent,
                     const int64_t[::1] parent, const double[::1] slope, uint8_t[::1] gaps):
    """Replace each column by its residual, in place, and mark the rows' gaps as em_types.h describes.

    A missing parent stands at the value that its own parents predict."""
    cdef int64_t F = x.shape[1], i, j, e, child
    require(gaps.shape[0] == x.shape[0], "a mark for each row")
    check_parents(F, order, first_parent, parent, slope)
    cdef const int64_t[::1] children = np.asarray(order)[np.diff(first_parent)[order] > 0]
    cdef double[::1] value = np.empty(F)
    cdef double predicted
    cdef int64_t missing
    with nogil:
        for i in range(x.shape[0]):
            missing = 0
            for j in range(F):
                missing += x[i, j] != x[i, j]
            gaps[i] = EM_MISSING if missing else 0
            if children.shape[0] == 0:
                continue
            for e in range(parent.shape[0] if missing else 0):
                if isnan(x[i, parent[e]]):
                    gaps[i] |= EM_ORPHAN
                    break
            for j in range(F):
                value[j] = x[i, j] if x[i, j] == x[i, j] else 0
            for child in range(children.shape[0]):
                j, predicted = children[child], 0
                for e in range(first_parent[j], first_parent[j + 1]):
                    predicted += slope[e] * value[parent[e]]
                if isnan(x[i, j]):
                    value[j] = predicted
                x[i, j] -= predicted


def best_cuts(const double[:, ::1] ordered, double[::1] gain, double[::1] threshold):
    """For each sorted row of ``ordered`` (NaN last): what two normals gain over one at the best cut, and that cut.

    The cut is the largest value of the lower side. Each side keeps 3 values or more; without a cut it is NaN."""
    cdef int64_t j, i, n, stride, wait
    cdef double first, second, low_first, low_second, center, prior, value, low, high, whole, x
    require(gain.shape[0] == threshold.shape[0] == ordered.shape[0], "a gain and a threshold for each row")
    with nogil:
        for j in range(ordered.shape[0]):
            n = ordered.shape[1]
            while n and isnan(ordered[j, n - 1]):
                n -= 1
            gain[j], threshold[j] = -1e300, NAN
            if n < 6 or ordered[j, 0] == ordered[j, n - 1]:
                continue
            center, first, second, low_first, low_second = ordered[j, n // 2], 0, 0, 0, 0
            for i in range(n):
                first += ordered[j, i] - center
                second += (ordered[j, i] - center) ** 2
            prior = 0.5 * (second - first * first / n) / n
            whole = n * em_log((2 * prior * n + prior) / (n + 1) / (<double> n * n))
            stride, wait = 1 + n // 32, 0
            for i in range(1, n - 2):
                x = ordered[j, i - 1] - center
                low_first += x
                low_second += x * x
                wait -= 1
                # Values close together give nearly the same cut, so try every gap but only some of the rest.
                x = ordered[j, i] - ordered[j, i - 1]
                if i < 3 or x == 0 or (wait > 0 and 25 * x * x < prior):
                    continue
                wait = stride
                low = (max(low_second - low_first * low_first / i, 0) + prior) / (i + 1)
                high = (max(second - low_second - (first - low_first) ** 2 / (n - i), 0) + prior) / (n - i + 1)
                value = whole - i * em_log(low / (<double> i * i)) - (n - i) * em_log(high / (<double> (n - i) ** 2))
                if value > 2 * gain[j]:
                    gain[j], threshold[j] = 0.5 * value, ordered[j, i - 1]

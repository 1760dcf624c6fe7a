"""Model-based agglomeration (Fraley 1998), for spherical clusters, in memory linear in the rows."""

from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t

import numpy as np


cdef extern from "gaussian_tree.h" nogil:
    ctypedef struct Clusters:
        int64_t n, d
        double *centers
        double *sizes
        double *traces
        double *costs
        double ridge
    void price_merges(int simd, const Clusters *c, int64_t a, int64_t live, double *prices)


cdef inline int64_t find_least(const double *values, int64_t n) noexcept nogil:
    cdef int64_t best = 0, at
    cdef double least = values[0]
    for at in range(1, n):
        if values[at] < least:
            best, least = at, values[at]
    return best


cdef inline void renew(
    bint simd, const Clusters *c, int64_t a, int64_t live, double *prices, double *bound, int64_t *partner
) noexcept nogil:
    price_merges(simd, c, a, live, prices)
    prices[a] = INFINITY
    partner[a] = find_least(prices, live)
    bound[a] = prices[partner[a]]


def agglomerate(const double[:, ::1] X not None, double ridge, bint simd):
    """Merge the two clusters that least raise the sum of size x log((trace of the scatter + ridge) / size), until one
    is left. With a ridge of 0 the clusters have equal volumes, and it is the sum of the traces, as for Ward.

    Returns the merges in order, as (rows - 1) x 2: the first row of each cluster, the lower one first.
    """
    cdef int64_t n = X.shape[0], d = X.shape[1], live = n, a, b, i
    if n < 1 or d < 1 or not 0 <= ridge < INFINITY or not np.isfinite(np.square(X).sum() * n):
        raise ValueError("X must have rows and columns of finite values, and the ridge must not be negative.")
    merges = np.empty((n - 1, 2), dtype=np.int64)
    cdef int64_t[:, ::1] out = merges
    cdef double[:, ::1] centers = np.array(X.T, order="C")
    cdef double[::1] sizes = np.ones(n), traces = np.zeros(n), costs = np.full(n, log(ridge)), prices = np.empty(n)
    # The live clusters fill the first slots. No merge is priced below the bounds of both its clusters. A bound is the
    # price of the merge with `partner`; if that has gone it is -1, and the bound is renewed once it is the least.
    cdef double[::1] bound = np.empty(n)
    cdef int64_t[::1] partner = np.full(n, -1, dtype=np.int64), name = np.arange(n, dtype=np.int64)
    cdef Clusters c = Clusters(n, d, &centers[0, 0], &sizes[0], &traces[0], &costs[0], ridge)
    cdef double share, gap
    with nogil:
        for a in range(n):
            renew(simd, &c, a, live, &prices[0], &bound[0], &partner[0])
        while live > 1:
            a = find_least(&bound[0], live)
            if partner[a] < 0:
                renew(simd, &c, a, live, &prices[0], &bound[0], &partner[0])
                continue
            a, b = min(a, partner[a]), max(a, partner[a])
            out[n - live, 0], out[n - live, 1] = min(name[a], name[b]), max(name[a], name[b])
            name[a], share = out[n - live, 0], sizes[b] / (sizes[a] + sizes[b])
            live -= 1
            traces[a] += traces[b]
            for i in range(d):
                gap = centers[i, b] - centers[i, a]
                traces[a] += sizes[a] * share * gap * gap
                centers[i, a] += share * gap
                centers[i, b] = centers[i, live]
            sizes[a] += sizes[b]
            costs[a] = sizes[a] * log((traces[a] + ridge) / sizes[a])
            sizes[b], traces[b], costs[b] = sizes[live], traces[live], costs[live]
            bound[b], partner[b], name[b] = bound[live], partner[live], name[live]
            for i in range(live):
                partner[i] = -1 if partner[i] == a or partner[i] == b else b if partner[i] == live else partner[i]
            renew(simd, &c, a, live, &prices[0], &bound[0], &partner[0])
    return merges

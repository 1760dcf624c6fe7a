"""The loops of a neighbor graph: each point's nearest others, the links that a growing region cuts, and distances."""
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef extern from "graph.h" nogil:
    void add_block_distances(int simd, const float *a, const float *b, ptrdiff_t width, ptrdiff_t m, float *out)
    int any_below(const float *values, const float *offset, ptrdiff_t n, float bound)
    float bound_least(const float *values, const float *offset, ptrdiff_t n, ptrdiff_t k)


cdef enum:
    RUN = 16  # values that are compared with the bound at once


def smallest(const float[:, ::1] values, const float[::1] offset, int64_t[:, ::1] found):
    """Fill each row of ``found`` with the positions of the least of ``values + offset``, in order. Ties keep theirs."""
    cdef Py_ssize_t n = values.shape[1], k = found.shape[1], i, j, at, start, stop
    cdef float value
    if found.shape[0] != values.shape[0] or offset.shape[0] != n or not 0 < k <= n:
        raise ValueError("found needs a row for each of values, and from one position to as many as there are offsets")
    cdef float[::1] kept = np.empty(k, dtype=np.float32)
    with nogil:
        for i in range(values.shape[0]):
            value = bound_least(&values[i, 0], &offset[0], n, k)
            for j in range(k):
                kept[j], found[i, j] = value, j
            start = 0
            while start < n:
                stop = min(start + RUN, n)
                if any_below(&values[i, start], &offset[start], stop - start, kept[k - 1]):
                    for j in range(start, stop):
                        value, at = values[i, j] + offset[j], k - 1
                        if value < kept[at]:
                            while at and value < kept[at - 1]:
                                kept[at], found[i, at] = kept[at - 1], found[i, at - 1]
                                at -= 1
                            kept[at], found[i, at] = value, j
                start = stop


def sweep_cuts(const int32_t[::1] first, const int32_t[::1] neighbor, const int64_t[:, ::1] rank, double[:, ::1] cut):
    """For each row of ``rank``, an order of the points: how many links leave the first 1, 2, ... of them.

    ``first`` and ``neighbor`` are a symmetric graph in compressed rows, in which a link may be listed twice."""
    cdef Py_ssize_t n = rank.shape[1], s, i, e
    cdef int64_t own, change
    if first.shape[0] != n + 1 or cut.shape[0] != rank.shape[0] or cut.shape[1] != n:
        raise ValueError("rank and cut need a column for each point of the graph")
    if first[0] != 0 or first[n] != neighbor.shape[0] or np.diff(first).min(initial=0) < 0:
        raise ValueError("first must rise from 0 to the number of links")
    for indices in (np.asarray(neighbor), np.asarray(rank)):
        if indices.size and not 0 <= indices.min() <= indices.max() < n:
            raise ValueError("neighbor and rank must hold positions of points")
    with nogil:
        for s in range(rank.shape[0]):
            for i in range(n):
                cut[s, i] = 0
            for i in range(n):
                own, change = rank[s, i], 0
                for e in range(first[i], first[i + 1]):
                    change += (rank[s, neighbor[e]] > own) - (rank[s, neighbor[e]] < own)
                cut[s, own] = change
            for i in range(1, n):
                cut[s, i] += cut[s, i - 1]


def block_distances(const float[:, ::1] points, const float[:, ::1] anchors, float[:, ::1] out, bint simd):
    """The city-block distance from each row of ``points`` to each column of ``anchors``."""
    cdef Py_ssize_t i
    if points.shape[1] != anchors.shape[0] or out.shape[0] != points.shape[0] or out.shape[1] != anchors.shape[1]:
        raise ValueError("out needs a row for each point, and a column for each anchor of the same width")
    out[:, :] = 0
    if anchors.shape[0] and anchors.shape[1]:
        with nogil:
            for i in range(points.shape[0]):
                add_block_distances(simd, &points[i, 0], &anchors[0, 0], points.shape[1], out.shape[1], &out[i, 0])

"""A table's values as scaled numbers and as levels."""

from libc.math cimport NAN, fabs, isnan, log
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np


cdef enum:  # the rows of `facts`: `near` is the distance within which a value is at the point
    CENTER, SCALE, LOWER, UPPER, POINT, NEAR, N_FACTS

cdef enum:  # how a value finds its level
    BY_POINT, BY_NEAREST, BY_MATCH


cdef inline double scaled(double value, double center, double scale, double farthest) noexcept nogil:
    value = (value - center) / scale
    value = farthest if value > farthest else value
    return -farthest if value < -farthest else value


cdef check(const double[:, ::1] X, const int64_t[:] source, const double[:, ::1] facts):
    cdef Py_ssize_t j
    if facts.shape[0] != N_FACTS or facts.shape[1] != source.shape[0]:
        raise ValueError("facts needs six rows, and a column for each source")
    for j in range(source.shape[0]):
        if not 0 <= source[j] < X.shape[1]:
            raise ValueError(f"X has no column {source[j]}")


def scale(
    const double[:, ::1] X, const int64_t[::1] source, const double[:, ::1] facts, double farthest, bint keep_wild,
    double[:, ::1] z, double[::1] jacobian, uint8_t[::1] wild,
):
    """Center and scale the `source` columns into z. Each row gets its log Jacobian, and whether a value is wild.

    The fences and the point are scaled. A value at the point becomes NaN, and so does a wild one unless `keep_wild`."""
    cdef Py_ssize_t i, j, F = source.shape[0]
    cdef double value, whole = 0, lost
    cdef bint at_point, beyond, absent, any_wild
    check(X, source, facts)
    if not (z.shape[0] == jacobian.shape[0] == wild.shape[0] == X.shape[0] and z.shape[1] == F):
        raise ValueError("z, jacobian and wild need a row for each of X, and z a column for each source")
    cdef double[::1] log_scale = np.empty(F)
    cdef double[2] kept = [0, NAN]
    with nogil:
        for j in range(F):
            log_scale[j] = log(facts[SCALE, j])
            whole -= log_scale[j]
        for i in range(X.shape[0]):
            for j in range(F):
                z[i, j] = X[i, source[j]]
            lost = 0
            for j in range(F):
                value = z[i, j] = scaled(z[i, j], facts[CENTER, j], facts[SCALE, j], farthest)
                beyond = (value < facts[LOWER, j]) | (value > facts[UPPER, j])
                lost = 1 if beyond | (value != value) | (fabs(value - facts[POINT, j]) <= facts[NEAR, j]) else lost
            any_wild, absent, lost = False, lost > 0, 0
            for j in range(F if absent else 0):
                value = z[i, j]
                at_point = fabs(value - facts[POINT, j]) <= facts[NEAR, j]
                beyond = ((value < facts[LOWER, j]) | (value > facts[UPPER, j])) & (not at_point)
                absent = at_point | (value != value) | (beyond & (not keep_wild))
                any_wild |= beyond
                z[i, j] = value + kept[absent]
                lost += absent * log_scale[j]
            jacobian[i], wild[i] = whole + lost, any_wild


def tame(const double[:, :] X, const double[:, ::1] facts, double farthest, double[:, ::1] z):
    """Center and scale every column into z, with NaN for a wild value. The fences and the point are not scaled."""
    cdef Py_ssize_t i, j
    cdef double value, out
    if not (facts.shape[0] == NEAR and facts.shape[1] == z.shape[1] == X.shape[1] and z.shape[0] == X.shape[0]):
        raise ValueError("z needs the shape of X, and facts five rows of its width")
    with nogil:
        for i in range(X.shape[0]):
            for j in range(X.shape[1]):
                z[i, j] = X[i, j]
            for j in range(X.shape[1]):
                value = z[i, j]
                out = (value - facts[CENTER, j]) / facts[SCALE, j]
                z[i, j] = out if (
                    (((value >= facts[LOWER, j]) & (value <= facts[UPPER, j])) | (value == facts[POINT, j]))
                    & (fabs(out) < farthest)
                ) else NAN


cdef inline int64_t nearest(const double *known, int64_t n, double value) noexcept nogil:
    """The position of the nearest of n ascending values; -1 if two are as near, or the value is NaN."""
    cdef int64_t half, at = 0, left = n - 1
    cdef double below, above
    while left > 1:
        half = left // 2
        at += half * (known[at + half] <= value)
        left -= half
    below, above = value - known[at], known[at + 1] - value
    return at + (below > above) if (below < above) | (below > above) else -1


def levels(
    const double[:, ::1] X, const int64_t[::1] source, const double[:, ::1] facts, double farthest,
    const int64_t[::1] rule, const int64_t[::1] first_level, const double[::1] level_value, int32_t[:, ::1] out,
):
    """Each `source` column's level, counted across all of them, or -1.

    By point, the level is 0 at the point and 1 elsewhere. By nearest, a value beyond the fences has none. By match, a
    value has the level that it equals in single precision."""
    cdef Py_ssize_t i, d, D = source.shape[0]
    cdef int64_t level
    cdef double value, known
    check(X, source, facts)
    if not (out.shape[0] == X.shape[0] and out.shape[1] == rule.shape[0] == first_level.shape[0] - 1 == D):
        raise ValueError("out needs a row for each of X, and each source a column, a rule and its levels")
    for d in range(D):
        if not 0 <= first_level[d] <= first_level[d + 1] - 2 <= level_value.shape[0] - 2:
            raise ValueError("each source needs two levels or more")
    with nogil:
        for i in range(X.shape[0]):
            for d in range(D):
                value = X[i, source[d]]
                if isnan(value):
                    level = -1
                elif rule[d] == BY_POINT:
                    value = scaled(value, facts[CENTER, d], facts[SCALE, d], farthest)
                    level = fabs(value - facts[POINT, d]) > facts[NEAR, d]
                else:
                    level = nearest(&level_value[first_level[d]], first_level[d + 1] - first_level[d], value)
                    if rule[d] == BY_NEAREST:
                        level = level if facts[LOWER, d] <= value <= facts[UPPER, d] else -1
                    elif level >= 0:
                        known = level_value[first_level[d] + level]
                        # Large whole numbers that differ can be equal in single precision.
                        level = level if <float>value == <float>known and fabs(value - known) < 1 else -1
                out[i, d] = first_level[d] + level if level >= 0 else -1

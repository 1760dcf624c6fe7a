"""Sums over the stored values of compressed rows, and the thinning that _data/counts/thinning.py defines.

A stored NaN is a missing value."""

from libc.math cimport INFINITY, NAN, exp, floor, log
from libc.stdint cimport int32_t, int64_t

from ssmbc._ext.checks cimport are_offsets, require, within

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    SUMMED = 32  # terms of a value. An integral stands for the rest, with an error below 1e-4 up to a ratio of 1.9

cdef enum:
    LEAST_TRIED = 8  # values of a row, among which one must occur twice

cdef enum:  # what `survey` gives each column
    TOP, SUM, N_VALUES, N_MISSING, N_WRONG, N_FRACTIONS, N_FACTS

cdef struct Thinning:
    double value[SUMMED + 1]  # of each small count
    double decay              # -log(1 - ratio)
    double rest               # a large count's value, less Ein(decay * (count + 1/2)); NaN until one is met


cdef double ein(double mean) noexcept nogil:
    """The mean harmonic number of a Poisson count."""
    cdef double chance = exp(-mean), harmonic = 0, total = 0, k = 0
    if mean > 25:
        return log(mean) + 0.5772156649015329
    while k < mean or chance > 1e-14:
        k += 1
        chance *= mean / k
        harmonic += 1 / k
        total += chance * harmonic
    return total


cdef void prepare(Thinning *t, double wanted, double most) noexcept nogil:
    """A row past the `most` ratio gets what makes its mean right for rare genes and for common ones."""
    cdef double ratio = min(wanted, most), stretch = log(wanted / ratio), power = 1, total = 0
    cdef int k
    t.value[0], t.decay, t.rest = 0, -log(max(1 - ratio, 1e-9)), NAN
    for k in range(1, SUMMED + 1):
        power *= 1 - ratio
        total += (1 - power) / k
        t.value[k] = total + stretch + (wanted - ratio - stretch) / (k * k)


cdef inline double thinned(Thinning *t, double count) noexcept nogil:
    """The value of a count above 0. Fractions are interpolated."""
    cdef int whole
    if count < SUMMED:
        whole = <int>count
        return t.value[whole] + (count - whole) * (t.value[whole + 1] - t.value[whole])
    if t.rest != t.rest:
        t.rest = t.value[SUMMED] - ein(t.decay * (SUMMED + 0.5))
    return t.rest + ein(t.decay * (count + 0.5))


cdef check_rows(const float[::1] values, const index[::1] columns, const int64_t[::1] first, int64_t width):
    cdef Py_ssize_t at
    cdef bint outside = False
    require(values.shape[0] == columns.shape[0], "a column for each value")
    require(are_offsets(first, first.shape[0] - 1, values.shape[0]), "offsets of the rows")
    for at in range(columns.shape[0]):
        outside |= (columns[at] < 0) | (columns[at] >= width)
    require(not outside, "columns within the table")


def thin(double[:, ::1] X, const int64_t[::1] columns, const double[::1] ratios, double most):
    """Turn the counts above 0 in these columns into their values, under each row's ratio."""
    cdef Py_ssize_t i, j
    cdef Thinning t
    require(within(columns, 0, X.shape[1]), "columns within the table")
    require(ratios.shape[0] == X.shape[0], "a ratio for each row")
    with nogil:
        for i in range(X.shape[0]):
            prepare(&t, ratios[i], most)
            for j in range(columns.shape[0]):
                if X[i, columns[j]] > 0:
                    X[i, columns[j]] = thinned(&t, X[i, columns[j]])


def survey(const float[::1] values, const index[::1] columns, const int64_t[::1] first, double[:, ::1] facts):
    """Add to each column's row of `facts`: the top and the sum of its finite values above 0, its number of values,
    and how many are missing, negative or infinite, and fractions."""
    cdef Py_ssize_t at
    cdef double value
    cdef double *own
    require(facts.shape[1] == N_FACTS, "six facts for each column")
    check_rows(values, columns, first, facts.shape[0])
    with nogil:
        for at in range(values.shape[0]):
            value, own = values[at], &facts[columns[at], 0]
            own[N_VALUES if value == value else N_MISSING] += 1
            if 0 <= value < INFINITY:
                own[TOP] = max(own[TOP], value)
                own[SUM] += value
                own[N_FRACTIONS] += value != <int64_t>value if value < 1e9 else value != floor(value)
            elif value == value:
                own[N_WRONG] += 1


def add_up(const float[::1] values, const index[::1] columns, const int64_t[::1] first, const double[::1] shares,
           double[:, ::1] sums):
    """Give each row the sum of its values, and that of the `shares` of its missing ones."""
    cdef Py_ssize_t i, at
    cdef double total, lost
    check_rows(values, columns, first, shares.shape[0])
    require(sums.shape[0] == first.shape[0] - 1 and sums.shape[1] == 2, "two sums for each row")
    with nogil:
        for i in range(sums.shape[0]):
            total = lost = 0
            for at in range(first[i], first[i + 1]):
                if values[at] == values[at]:
                    total += values[at]
                else:
                    lost += shares[columns[at]]
            sums[i, 0], sums[i, 1] = total, lost


def find_least_repeated(const float[::1] values, const int64_t[::1] first, double[::1] found):
    """Give each row the least value above 0 that it has twice. If that is none of its least few, give it the least."""
    cdef Py_ssize_t i, at, n_copies
    cdef float above, least
    require(first.shape[0] == found.shape[0] + 1, "a result for each row")
    require(are_offsets(first, found.shape[0], values.shape[0]), "offsets of the rows")
    with nogil:
        for i in range(found.shape[0]):
            found[i] = above = 0
            for _ in range(LEAST_TRIED):
                least, n_copies = INFINITY, 0
                for at in range(first[i], first[i + 1]):
                    if above < values[at] < least:
                        least, n_copies = values[at], 0
                    n_copies += values[at] == least
                if least < INFINITY and (n_copies > 1 or above == 0):
                    found[i] = least
                if n_copies != 1:
                    break
                above = least


def moments(const float[::1] values, const index[::1] columns, const int64_t[::1] first, const double[::1] weight,
            const double[::1] ratios, double most, double[:, ::1] sums):
    """Add to each column the weight of its missing values, and the weighted sums of its values and of their squares.

    With `ratios`, the values are those of thinned counts."""
    cdef Py_ssize_t i, at
    cdef bint thins = ratios is not None
    cdef double value
    cdef double *own
    cdef Thinning t
    check_rows(values, columns, first, sums.shape[0])
    require(sums.shape[1] == 3, "three sums for each column")
    require(weight.shape[0] == first.shape[0] - 1, "a weight for each row")
    require(not thins or ratios.shape[0] == weight.shape[0], "a ratio for each row")
    with nogil:
        for i in range(weight.shape[0]):
            if thins:
                prepare(&t, ratios[i], most)
            for at in range(first[i], first[i + 1]):
                value, own = values[at], &sums[columns[at], 0]
                if value != value:
                    own[0] += weight[i]
                    continue
                if thins and value > 0:
                    value = thinned(&t, value)
                own[1] += weight[i] * value
                own[2] += weight[i] * value * value

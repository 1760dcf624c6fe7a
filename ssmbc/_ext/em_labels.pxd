# How components give labels. A row of known class c is labeled with probability rate[c]; a label is wrong with
# probability `error`; and a row of a component without a known class (owner below 0) is labeled only by such a mistake.
from libc.math cimport log
from libc.stdint cimport int64_t

from ssmbc._ext.em_switches cimport larger


cdef struct Labeling:
    int64_t K, C
    bint modeled        # if not, a label only rules out the other classes' components
    int64_t *owner      # K
    double *rate        # C
    double error, least_error, most_error


cdef inline void emission(const Labeling *g, int64_t owner, double *out) noexcept nogil:
    """The chance of no label, then of each label, for a component of class `owner`."""
    cdef int64_t c
    cdef double rate = 0, stray = g.error / larger(g.C - 1, 1)
    if not g.modeled:
        out[0] = 1
        for c in range(g.C):
            out[c + 1] = c == owner
        return
    if owner < 0:
        for c in range(g.C):
            rate += g.rate[c] / g.C
        out[0] = 1 - rate * g.error
        for c in range(g.C):
            out[c + 1] = rate * g.error / g.C
        return
    out[0] = 1 - g.rate[owner]
    for c in range(g.C):
        out[c + 1] = g.rate[owner] * (1 - stray * (g.C - 1) if c == owner else stray)


cdef inline void fit_rates(Labeling *g, const double *votes) noexcept nogil:
    cdef int64_t c, k, label
    cdef double labeled, rows, wrong = 0, total = 0
    for c in range(-1, g.C):
        labeled = rows = 0
        for k in range(g.K):
            if max(g.owner[k], -1) == c:
                rows += votes[k * (g.C + 1)]
                for label in range(g.C):
                    labeled += votes[k * (g.C + 1) + label + 1]
                    wrong += votes[k * (g.C + 1) + label + 1] * (label != c)
        total += labeled
        if c >= 0:
            g.rate[c] = (labeled + 0.01) / (labeled + rows + 0.02)
    g.error = larger(-larger(-wrong / larger(total, 1), -g.most_error), g.least_error)


cdef inline void choose_owners(Labeling *g, const double *votes, int64_t fewest_new, bint allow_new,
                               double *table) noexcept nogil:
    """Give each component to the class that best explains its labels. No class gives up its last component.

    `table` is scratch for (C + 1) x (C + 1) values."""
    cdef int64_t k, c, other, peers, best, width = g.C + 1
    cdef double value, best_value
    for c in range(-1, g.C):
        emission(g, c, table + (c + 1) * width)
    for c in range(width * width):
        table[c] = log(table[c])
    for k in range(g.K):
        peers = 0
        for other in range(g.K):
            peers += g.owner[other] == g.owner[k]
        if peers <= (1 if g.owner[k] >= 0 else fewest_new):
            continue
        best, best_value = g.owner[k], -1e300
        for c in range(-1 if allow_new else 0, g.C):
            value = 0
            for other in range(width):
                value += votes[k * width + other] * table[(c + 1) * width + other]
            if value > best_value:
                best, best_value = c, value
        g.owner[k] = best

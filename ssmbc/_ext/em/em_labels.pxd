# How components give labels. A row of known class c is labeled with probability rate[c]; a label is wrong with
# probability `error`; and a row of a component without a known class (owner below 0) is labeled only by such a mistake.
from libc.math cimport log
from libc.stdint cimport int64_t

from ssmbc._ext.em.em_switches cimport larger


cdef enum:
    RATE_PRIOR_ROWS = 30  # how firmly a class's label rate is drawn to the common one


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


cdef inline double count_labels(const Labeling *g, const double *votes, int64_t c) noexcept nogil:
    cdef int64_t k
    cdef double total = 0
    for k in range(g.K):
        total += votes[k * (g.C + 1) + c + 1]
    return total


cdef inline void fit_rates(Labeling *g, const double *votes) noexcept nogil:
    """A class's rate counts its labels wherever they lie: one that had lost them would else never want them back."""
    cdef int64_t c, k, width = g.C + 1
    cdef double labeled, unlabeled, common, wrong = 0, total = 0, rows = 0
    for k in range(g.K):
        rows += votes[k * width] * (g.owner[k] >= 0)
        for c in range(g.C):
            total += votes[k * width + c + 1]
            wrong += votes[k * width + c + 1] * (g.owner[k] != c)
    common = (total + 0.01) / (total + rows + 0.02)
    for c in range(g.C):
        labeled, unlabeled = count_labels(g, votes, c), 0
        for k in range(g.K):
            unlabeled += votes[k * width] * (g.owner[k] == c)
        g.rate[c] = (labeled + RATE_PRIOR_ROWS * common) / (labeled + unlabeled + RATE_PRIOR_ROWS)
    g.error = larger(-larger(-wrong / larger(total, 1), -g.most_error), g.least_error)


cdef inline void choose_owners(Labeling *g, const double *votes, int64_t fewest_new, bint allow_new,
                               double *table) noexcept nogil:
    """Give each component to the class that best explains its labels. No class gives up its last component, and a
    component that holds most of a class's labels is not new.

    `table` is scratch for (C + 1) x (C + 1) values."""
    cdef int64_t k, c, other, peers, best, width = g.C + 1
    cdef double value, best_value
    cdef bint may_be_new
    for c in range(-1, g.C):
        emission(g, c, table + (c + 1) * width)
    for c in range(width * width):
        table[c] = log(table[c])
    for k in range(g.K):
        peers = 0
        for other in range(g.K):
            peers += g.owner[other] == g.owner[k]
        if peers <= (1 if g.owner[k] >= 0 else fewest_new) or (g.owner[k] < 0 and not allow_new):
            continue
        best, best_value, may_be_new = g.owner[k], -1e300, allow_new
        for c in range(g.C):
            if votes[k * width + c + 1] > 1.5 and 2 * votes[k * width + c + 1] > count_labels(g, votes, c):
                may_be_new = False
        for c in range(-1 if may_be_new else 0, g.C):
            value = 0
            for other in range(width):
                value += votes[k * width + other] * table[(c + 1) * width + other]
            if value > best_value:
                best, best_value = c, value
        g.owner[k] = best

# How components give labels. A row of known class c is labeled with probability rate[c]; a label is wrong with
# probability `error`; and a row of a component without a known class (owner below 0) is labeled only by such a mistake.
from libc.math cimport log
from libc.stdint cimport int64_t
from libc.string cimport memset

from ssmbc._ext.em.em_sweep cimport em_emission, em_larger, em_smaller


cdef enum:
    RATE_PRIOR_ROWS = 30  # how firmly a class's label rate is drawn to the common one


cdef struct Labeling:
    int64_t K, C
    bint modeled        # if not, a label only rules out the other classes' components
    const int64_t *owner  # K
    double *rate        # C
    double error, least_error, most_error
    double *labels      # C: each class's labels, wherever they lie
    double *unlabeled   # C: the unlabeled rows of its components


cdef inline em_emission emission(const Labeling *g, int64_t owner) noexcept nogil:
    """The chances of the labels, for a component of class `owner`."""
    cdef int64_t c
    cdef double rate = 0, stray = g.error / em_larger(g.C - 1, 1)
    if not g.modeled:
        return em_emission(none=1, own=1, stray=0)
    if owner >= 0:
        rate = g.rate[owner]
        return em_emission(none=1 - rate, own=rate * (1 - stray * (g.C - 1)), stray=rate * stray)
    for c in range(g.C):
        rate += g.rate[c]
    rate *= g.error / em_larger(g.C, 1)
    stray = rate / em_larger(g.C, 1)
    return em_emission(none=1 - rate, own=stray, stray=stray)


cdef inline em_emission log_of(em_emission chance) noexcept nogil:
    return em_emission(none=log(chance.none), own=log(chance.own), stray=log(chance.stray))


cdef inline void fit_rates(Labeling *g, const double *votes) noexcept nogil:
    """A class's rate counts its labels wherever they lie: one that had lost them would else never want them back."""
    cdef int64_t c, k, width = g.C + 1
    cdef double common, right = 0, total = 0, rows = 0
    memset(g.labels, 0, g.C * sizeof(double))
    memset(g.unlabeled, 0, g.C * sizeof(double))
    for k in range(g.K):
        for c in range(g.C):
            g.labels[c] += votes[k * width + c + 1]
        if g.owner[k] >= 0:
            g.unlabeled[g.owner[k]] += votes[k * width]
            right += votes[k * width + g.owner[k] + 1]
    for c in range(g.C):
        total += g.labels[c]
        rows += g.unlabeled[c]
    common = (total + 0.01) / (total + rows + 0.02)
    for c in range(g.C):
        g.rate[c] = (g.labels[c] + RATE_PRIOR_ROWS * common) / (g.labels[c] + g.unlabeled[c] + RATE_PRIOR_ROWS)
    g.error = em_larger(em_smaller((total - right) / em_larger(total, 1), g.most_error), g.least_error)


cdef inline bint has_spare(const Labeling *g, int64_t k, int64_t fewest_new) noexcept nogil:
    """Whether the class of component k has enough components without it."""
    cdef int64_t other, peers = 0
    for other in range(g.K):
        peers += g.owner[other] == g.owner[k]
    return peers > (1 if g.owner[k] >= 0 else fewest_new)

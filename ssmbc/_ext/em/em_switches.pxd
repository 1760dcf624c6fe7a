# em_switches.h, one column at a time: which components pool into its background, and which keep their own.
#
# A component's sums are (n, sum u, sum u x, sum u x^2) for a numeric column and the level counts for a discrete one.
# Its log-likelihood under any distribution is then the dot product of its sums with that distribution's coefficients.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from ssmbc._ext.em.em_sweep cimport EM_LOG_2PI, em_log


cdef enum:
    PRIOR_ROWS = 2


cdef struct Column:
    int64_t K, width
    bint discrete
    double prior_var, floor
    double cost             # of one distribution's parameters
    double entry            # of being a column with any switch on
    double *choice          # K + 1: the cost of naming which `a` components are switched on
    double *sums            # K x width
    double *prior_level     # width
    double *total           # width: scratch
    double *coefficients    # width: scratch
    double *alone           # K: log-likelihood under the component's own distribution
    double *shared          # K: log-likelihood under the last pool's
    double *best_on         # K: the best value seen with the switch on
    double *best_off        # K: and with it off
    uint8_t *trial          # K: 1 where the switch is on
    uint8_t *best
    double best_value


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline double scatter(const double *sums) noexcept nogil:
    return larger(sums[3] - sums[2] * sums[2] / larger(sums[1], 1e-12), 0)


cdef inline void fit_normal(const Column *c, const double *sums, double *mean, double *var) noexcept nogil:
    mean[0] = sums[2] / larger(sums[1], 1e-12)
    var[0] = (scatter(sums) + PRIOR_ROWS * c.prior_var) / (sums[0] + PRIOR_ROWS)
    var[0] = larger(var[0], larger(c.floor, 1e-12 * mean[0] * mean[0]))  # the sums resolve nothing finer


cdef inline void fit_coefficients(const Column *c, const double *sums, double *out) noexcept nogil:
    cdef double mean, var, n = 0
    cdef int64_t s
    if c.discrete:
        for s in range(c.width):
            n += sums[s]
        for s in range(c.width):
            out[s] = em_log((sums[s] + PRIOR_ROWS * c.prior_level[s]) / (n + PRIOR_ROWS))
    else:
        fit_normal(c, sums, &mean, &var)
        out[0] = -0.5 * (EM_LOG_2PI + em_log(var))
        out[3] = -0.5 / var
        out[2] = -2 * mean * out[3]
        out[1] = mean * mean * out[3]


cdef inline double loglik_of(const Column *c, int64_t k) noexcept nogil:
    cdef const double *sums = c.sums + k * c.width
    cdef double total = 0
    cdef int64_t s
    for s in range(c.width):
        total += sums[s] * c.coefficients[s]
    return total


cdef inline void set_prior(Column *c) noexcept nogil:
    """Level shares over all rows; or the middle fifth, by rows, of the components' variances."""
    cdef int64_t k, other, s
    cdef double n = 0, below, low, high, var, spread = 0
    if c.discrete:
        for s in range(c.width):
            c.prior_level[s] = 0.5
            for k in range(c.K):
                c.prior_level[s] += c.sums[k * c.width + s]
            n += c.prior_level[s]
        for s in range(c.width):
            c.prior_level[s] /= n
        return
    cdef double *rows = c.alone
    cdef double *variance = c.shared
    for k in range(c.K):
        rows[k] = larger(c.sums[4 * k] - 1, 0)
        variance[k] = scatter(c.sums + 4 * k) / larger(rows[k], 1e-12)
        n += rows[k]
    if n < 1:
        c.prior_var = 1
        return
    for k in range(c.K):
        var, below = variance[k], 0
        for other in range(c.K):
            below += rows[other] * ((variance[other] < var) | ((variance[other] == var) & (other < k)))
        low, high = larger(below, 0.4 * n), -larger(-below - rows[k], -0.6 * n)
        spread += var * larger(high - low, 0)
    c.prior_var = spread / (0.2 * n)


cdef inline int64_t pool(Column *c, const uint8_t *on) noexcept nogil:
    """Add the switched-off components' sums into `total`, and count them."""
    cdef int64_t k, s, pooled = 0
    memset(c.total, 0, c.width * sizeof(double))
    for k in range(c.K):
        if not on[k]:
            pooled += 1
            for s in range(c.width):
                c.total[s] += c.sums[k * c.width + s]
    return pooled


cdef inline double consider(Column *c) noexcept nogil:
    """Value the switches in `trial`, and keep them if they are the best so far. A background needs two components."""
    cdef int64_t k, pooled = pool(c, c.trial)
    cdef double value = -c.cost * (c.K - pooled + (pooled > 0))
    if pooled:
        fit_coefficients(c, c.total, c.coefficients)
        for k in range(c.K):
            c.shared[k] = loglik_of(c, k)
    if pooled == 1 and c.K > 1:
        return -INFINITY
    for k in range(c.K):
        value += c.alone[k] if c.trial[k] else c.shared[k]
    if pooled < c.K:
        value -= c.entry + c.choice[c.K - pooled]
    if value > c.best_value:
        c.best_value = value
        memcpy(c.best, c.trial, c.K)
    if c.best_on != NULL:
        for k in range(c.K):
            if c.trial[k]:
                c.best_on[k] = larger(c.best_on[k], value)
            else:
                c.best_off[k] = larger(c.best_off[k], value)
    return value


cdef inline void grow_pool(Column *c) noexcept nogil:
    """Consider `trial`, then twice let each component join the background if its own distribution does not pay."""
    cdef int64_t k, _
    cdef bint changed, on
    consider(c)
    for _ in range(2):
        changed = False
        for k in range(c.K):
            on = c.alone[k] - c.shared[k] > c.cost
            changed |= on != c.trial[k]
            c.trial[k] = on
        if not changed:
            break
        consider(c)


cdef inline void choose_switches(Column *c, const uint8_t *current, bint thorough) noexcept nogil:
    """Leave in `best` the best of: all off, all on, the current switches, and the pools grown from them and, if
    `thorough`, from each single component."""
    cdef int64_t k
    cdef double gain = 0
    c.best_value = -INFINITY
    for k in range(c.K):
        fit_coefficients(c, c.sums + k * c.width, c.coefficients)
        c.alone[k] = loglik_of(c, k)
    memset(c.trial, 0, c.K)
    consider(c)
    for k in range(c.K):
        gain += c.alone[k] - c.shared[k]
    if c.K == 1 or (gain < c.cost + c.entry and c.best_on == NULL):
        return
    memcpy(c.trial, current, c.K)
    grow_pool(c)
    memset(c.trial, 1, c.K)
    consider(c)
    for k in range(c.K if thorough else 0):
        memset(c.trial, 1, c.K)
        c.trial[k] = 0
        grow_pool(c)

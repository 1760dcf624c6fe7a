/* The M-step of a column: which components pool into its background, and which keep a distribution of their own.
 * EM_LANES columns of one kind are fitted together, each in a lane.
 *
 * A component's sums are (n, sum u, sum u x, sum u x^2) for a numeric column and the level counts for a discrete one.
 * Its log-likelihood under any distribution is then the dot product of its sums with that distribution's coefficients. */
#ifndef SSMBC_EM_SWITCHES_H
#define SSMBC_EM_SWITCHES_H

#include <math.h>

#include "em_math.h"

#define EM_LANES 8
#define EM_PRIOR_ROWS 2.0
#define EM_LEAST_LOG_ODDS (-27.6) /* a switch that cannot reach them has a probability of 0, and not under 1e-12 */
#define EACH_LANE EM_EACH(EM_LANES)

typedef double em_lanes[EM_LANES];

typedef struct {
    int64_t K, width; /* the width is a multiple of 4; a column with fewer levels has zeros for the rest */
    int discrete, weighing;
    const double *choice;           /* K + 1: the cost of naming which `a` components are switched on */
    em_lanes prior_var, floor;
    em_lanes cost;                  /* of one distribution's parameters */
    em_lanes entry;                 /* of being a column with any switch on */
    em_lanes best_value;
    em_lanes *sums;                 /* K x width */
    em_lanes *prior_level;          /* width */
    em_lanes *total, *fitted;       /* width: the sums of a pool, and coefficients */
    em_lanes *shared;               /* width: the coefficients of the last pool that held a component */
    em_lanes *alone;                /* K: log-likelihood under the component's own distribution */
    em_lanes *trial, *best, *start; /* K: 1 where the switch is off, and 0 where it is on */
    em_lanes *best_on, *best_off;   /* K: when weighing, the best value seen with the switch on, and with it off */
} em_columns;

static inline double log_choose(double n, double k) { return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1); }

/* Fill the K + 1 values of `choice` in em_columns. */
static inline void fill_choice(int64_t K, double *choice) {
    choice[0] = 0.0;
    for (int64_t on = 1; on <= K; on++) choice[on] = log((double)K) + log_choose((double)K, (double)on);
}

/* The width that suits a numeric column and n discrete ones, whose levels start at these n + 1 offsets. */
static inline int64_t width_of(const int64_t *first_level, int64_t n) {
    int64_t width = 4;
    for (int64_t d = 0; d < n; d++)
        while (width < first_level[d + 1] - first_level[d]) width += 4;
    return width;
}

static inline int64_t columns_size(int64_t K, int64_t width) { return EM_LANES * ((K + 4) * width + 6 * K + 1); }

/* Columns that have yet to be loaded, in columns_size values of `scratch`. */
SSMBC_INLINE em_columns columns_in(double *scratch, int64_t K, int64_t width, int discrete, const double *choice) {
    em_columns c = {.K = K, .width = width, .discrete = discrete, .choice = choice};
    c.sums = (em_lanes *)(((uintptr_t)scratch + 63) & ~(uintptr_t)63);
    c.prior_level = c.sums + K * width, c.total = c.prior_level + width, c.fitted = c.total + width;
    c.shared = c.fitted + width, c.alone = c.shared + width, c.trial = c.alone + K, c.best = c.trial + K;
    c.start = c.best + K, c.best_on = c.start + K, c.best_off = c.best_on + K;
    return c;
}

/* n values into lanes. The other lanes repeat the last value. */
SSMBC_INLINE void read_lanes(double *restrict lanes, const double *restrict values, int n) {
    if (n == EM_LANES)
        EACH_LANE lanes[i] = values[i];
    else
        for (int i = 0; i < EM_LANES; i++) lanes[i] = values[i < n ? i : n - 1];
}

SSMBC_INLINE int any_lane(const double *amounts) { return em_total(amounts, EM_LANES) > 0.0; }

SSMBC_INLINE void fill_lanes(em_lanes *lanes, int64_t count, double value) {
    for (int64_t k = 0; k < count; k++) EACH_LANE lanes[k][i] = value;
}

/* Load n discrete columns from K x L `counts`. The prior of each is its level shares over all rows. */
SSMBC_INLINE void load_levels(em_columns *c, const double *counts, int64_t L, const int64_t *first_level, int n) {
    em_lanes total = {0};
    fill_lanes(c->sums, c->K * c->width, 0.0), fill_lanes(c->prior_level, c->width, 0.0);
    for (int i = 0; i < EM_LANES; i++) {
        const int64_t *bounds = first_level + (i < n ? i : n - 1), n_levels = bounds[1] - bounds[0];
        for (int64_t level = 0; level < n_levels; level++) c->prior_level[level][i] = 0.5;
        for (int64_t k = 0; k < c->K; k++)
            for (int64_t level = 0; level < n_levels; level++)
                c->prior_level[level][i] += c->sums[k * c->width + level][i] = counts[k * L + bounds[0] + level];
    }
    for (int64_t level = 0; level < c->width; level++) EACH_LANE total[i] += c->prior_level[level][i];
    for (int64_t level = 0; level < c->width; level++) EACH_LANE c->prior_level[level][i] /= em_larger(total[i], 0.5);
}

SSMBC_INLINE void fit_normal(const em_columns *c, em_lanes *sums, double *restrict mean, double *restrict var) {
    EACH_LANE {
        mean[i] = sums[2][i] / em_larger(sums[1][i], 1e-12);
        const double scatter = em_larger(sums[3][i] - sums[2][i] * mean[i], 0.0);
        const double floor = em_larger(c->floor[i], 1e-12 * mean[i] * mean[i]); /* the sums resolve nothing finer */
        var[i] = em_larger((scatter + EM_PRIOR_ROWS * c->prior_var[i]) / (sums[0][i] + EM_PRIOR_ROWS), floor);
    }
}

SSMBC_INLINE void fit_coefficients(const em_columns *c, em_lanes *sums, em_lanes *out) {
    if (c->discrete) {
        em_lanes n = {0};
        for (int64_t s = 0; s < c->width; s++) EACH_LANE n[i] += sums[s][i];
        for (int64_t s = 0; s < c->width; s++)
            EACH_LANE out[s][i] = em_log((sums[s][i] + EM_PRIOR_ROWS * c->prior_level[s][i]) / (n[i] + EM_PRIOR_ROWS));
    } else {
        em_lanes mean, var;
        fit_normal(c, sums, mean, var);
        EACH_LANE {
            const double square = -0.5 / var[i];
            out[0][i] = -0.5 * (EM_LOG_2PI + em_log(var[i]));
            out[1][i] = mean[i] * mean[i] * square, out[2][i] = -2.0 * mean[i] * square, out[3][i] = square;
        }
    }
}

SSMBC_INLINE void loglik_of(const em_columns *c, em_lanes *sums, em_lanes *coefficients, double *restrict out) {
    EACH_LANE out[i] = 0.0;
    for (em_lanes *a = sums, *b = coefficients; a < sums + c->width; a += 4, b += 4)
        EACH_LANE out[i] += a[0][i] * b[0][i] + a[1][i] * b[1][i] + a[2][i] * b[2][i] + a[3][i] * b[3][i];
}

/* The log-likelihood of these sums under the distribution that fits them, which is left in `fitted`. */
SSMBC_INLINE void own_loglik(const em_columns *c, em_lanes *sums, double *restrict out) {
    fit_coefficients(c, sums, c->fitted);
    loglik_of(c, sums, c->fitted, out);
}

/* The mean of the middle fifth, by rows, of the components' variances. */
SSMBC_INLINE void set_prior_var(em_columns *c) {
    em_lanes *rows = c->alone, *variance = c->trial, n = {0}, spread = {0};
    for (int64_t k = 0; k < c->K; k++) {
        em_lanes *sums = c->sums + 4 * k;
        EACH_LANE {
            const double scatter = sums[3][i] - sums[2][i] * sums[2][i] / em_larger(sums[1][i], 1e-12);
            n[i] += rows[k][i] = em_larger(sums[0][i] - 1.0, 0.0);
            variance[k][i] = em_larger(scatter, 0.0) / em_larger(rows[k][i], 1e-12);
        }
    }
    for (int64_t k = 0; k < c->K; k++) {
        em_lanes below = {0};
        for (int64_t other = 0; other < k; other++) EACH_LANE {
            const double count = rows[other][i];
            below[i] += variance[other][i] <= variance[k][i] ? count : 0.0;
        }
        for (int64_t other = k + 1; other < c->K; other++) EACH_LANE {
            const double count = rows[other][i];
            below[i] += variance[other][i] < variance[k][i] ? count : 0.0;
        }
        EACH_LANE {
            const double low = em_larger(below[i], 0.4 * n[i]), high = em_smaller(below[i] + rows[k][i], 0.6 * n[i]);
            spread[i] += variance[k][i] * em_larger(high - low, 0.0);
        }
    }
    EACH_LANE c->prior_var[i] = n[i] < 1.0 ? 1.0 : spread[i] / (0.2 * n[i]);
}

/* Add the switched-off components' sums into `total`. */
SSMBC_INLINE void pool(const em_columns *c, em_lanes *off) {
    for (int64_t s = 0; s < c->width; s += 4) {
        em_lanes a = {0}, b = {0}, d = {0}, e = {0}, *sums = c->sums + s, *total = c->total + s;
        for (int64_t k = 0; k < c->K; k++, sums += c->width) EACH_LANE {
            a[i] += off[k][i] * sums[0][i], b[i] += off[k][i] * sums[1][i];
            d[i] += off[k][i] * sums[2][i], e[i] += off[k][i] * sums[3][i];
        }
        EACH_LANE total[0][i] = a[i], total[1][i] = b[i], total[2][i] = d[i], total[3][i] = e[i];
    }
}

/* Value the switches in `trial`, and keep them if they are the best so far. A background needs two components. */
SSMBC_INLINE void consider(em_columns *c) {
    const int64_t K = c->K;
    em_lanes pooled = {0}, value = {0}, together, naming, better, *trial = c->trial, *best = c->best, *alone = c->alone;
    pool(c, trial);
    for (int64_t k = 0; k < K; k++) EACH_LANE pooled[i] += trial[k][i], value[i] += (1.0 - trial[k][i]) * alone[k][i];
    own_loglik(c, c->total, together);
    for (int64_t s = 0; s < c->width; s++) EACH_LANE {
        const double held = pooled[i] > 0.0 ? 1.0 : 0.0;
        c->shared[s][i] = held * c->fitted[s][i] + (1.0 - held) * c->shared[s][i];
    }
    for (int i = 0; i < EM_LANES; i++) naming[i] = c->choice[K - (int64_t)pooled[i]];
    const double all = (double)K, too_few = K > 1 ? 1.0 : -1.0;
    EACH_LANE {
        const double on = all - pooled[i], background = together[i] - c->cost[i], named = c->entry[i] + naming[i];
        value[i] += (pooled[i] > 0.0 ? background : 0.0) - c->cost[i] * on - (on > 0.0 ? named : 0.0);
        value[i] = pooled[i] == too_few ? -INFINITY : value[i];
        better[i] = value[i] > c->best_value[i] ? 1.0 : 0.0;
        c->best_value[i] = em_larger(value[i], c->best_value[i]);
    }
    if (any_lane(better))
        for (int64_t k = 0; k < K; k++) EACH_LANE best[k][i] += better[i] * (trial[k][i] - best[k][i]);
    for (int64_t k = 0; c->weighing && k < K; k++) EACH_LANE {
        c->best_on[k][i] = em_larger(trial[k][i] > 0.0 ? -INFINITY : value[i], c->best_on[k][i]);
        c->best_off[k][i] = em_larger(trial[k][i] > 0.0 ? value[i] : -INFINITY, c->best_off[k][i]);
    }
}

/* Consider `trial`, then in each round let each component join the background if its own distribution does not pay. */
SSMBC_INLINE void grow_pool(em_columns *c, int n_rounds) {
    for (int round = 0;; round++) {
        em_lanes changed = {0}, joined, *trial = c->trial, *alone = c->alone;
        consider(c);
        if (round == n_rounds) return;
        for (int64_t k = 0; k < c->K; k++) {
            loglik_of(c, c->sums + k * c->width, c->shared, joined);
            EACH_LANE {
                const double off = alone[k][i] - joined[i] > c->cost[i] ? 0.0 : 1.0;
                changed[i] += fabs(off - trial[k][i]);
                trial[k][i] = off;
            }
        }
        EACH_LANE changed[i] = c->best_value[i] < INFINITY ? changed[i] : 0.0;
        if (!any_lane(changed)) return;
    }
}

/* Leave in `best` the best of: all off, all on, the switches in `start`, and the pools grown from them and, if
 * `thorough`, from each single component. Returns whether any but the first were worth a try. */
SSMBC_INLINE int choose_switches(em_columns *c, int thorough) {
    const int64_t K = c->K;
    em_lanes gain = {0}, together, open;
    for (int64_t k = 0; k < K; k++) {
        own_loglik(c, c->sums + k * c->width, c->alone[k]);
        EACH_LANE gain[i] += c->alone[k][i];
    }
    if (c->weighing) fill_lanes(c->best_on, K, -INFINITY), fill_lanes(c->best_off, K, -INFINITY);
    fill_lanes(&c->best_value, 1, -INFINITY), fill_lanes(c->shared, c->width, 0.0);
    fill_lanes(c->trial, K, 1.0), fill_lanes(c->best, K, 1.0);
    consider(c);
    loglik_of(c, c->total, c->shared, together);
    for (int i = 0; i < EM_LANES; i++) { /* where even all switches gain less than one costs, nothing else is tried */
        open[i] = gain[i] - together[i] >= c->cost[i] + c->entry[i] + (c->weighing ? EM_LEAST_LOG_ODDS : 0.0);
        c->best_value[i] = open[i] ? c->best_value[i] : INFINITY;
    }
    if (K == 1 || !any_lane(open)) return 0;
    for (int64_t k = -2; k < (thorough ? K : 0); k++) { /* one loop, so that its large body is compiled once */
        fill_lanes(c->trial, K, 0.0);
        if (k == -2) memcpy(c->trial, c->start, K * sizeof(em_lanes));
        if (k >= 0) fill_lanes(c->trial + k, 1, 1.0);
        grow_pool(c, k == -1 ? 0 : 2);
    }
    return 1;
}

#endif

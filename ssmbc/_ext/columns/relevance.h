/* The probability of each switch, by the M-step's own search and some trials more. */
#ifndef SSMBC_RELEVANCE_H
#define SSMBC_RELEVANCE_H

#include "em/em_switches.h"

/* K classes on F numeric columns, and then on D discrete ones with L levels in all. */
typedef struct {
    int64_t K, F, D, L;
    const double *sums, *floor; /* K x 3 x F: weights, sums and sums of squares; and F */
    const double *counts;       /* K x L */
    const int64_t *first_level; /* D + 1 */
    const double *entry;        /* F + D, and */
    const double *choice;       /* K + 1: as in em_columns */
    double half_log_rows;
    uint8_t *own;      /* K x (F + D): receives the best switches */
    double *relevance; /* likewise their probabilities; or NULL, for a quick choice */
} class_sums;

/* Consider component k in a pool of two with each of its two best partners. The best such pool that holds a given
 * component, and the best that lacks it, are then among those of all k. */
SSMBC_INLINE void consider_pairs(em_columns *c, int64_t k) {
    em_lanes gain[2], partner[2], together;
    fill_lanes(gain, 2, -INFINITY), fill_lanes(partner, 2, k == 0);
    for (int64_t other = 0; other < c->K; other++) {
        if (other == k) continue;
        for (int64_t s = 0; s < c->width; s++)
            EACH_LANE c->total[s][i] = c->sums[k * c->width + s][i] + c->sums[other * c->width + s][i];
        own_loglik(c, c->total, together);
        for (int i = 0; i < EM_LANES; i++) {
            const double value = together[i] - c->alone[other][i];
            if (value > gain[0][i]) {
                gain[1][i] = gain[0][i], partner[1][i] = partner[0][i];
                gain[0][i] = value, partner[0][i] = (double)other;
            } else if (value > gain[1][i]) {
                gain[1][i] = value, partner[1][i] = (double)other;
            }
        }
    }
    for (int rank = 0; rank < 2; rank++) {
        fill_lanes(c->trial, c->K, 0.0), fill_lanes(c->trial + k, 1, 1.0);
        for (int i = 0; i < EM_LANES; i++) c->trial[(int64_t)partner[rank][i]][i] = 1.0;
        consider(c);
    }
}

/* After `choose_switches`, complete `best_on` and `best_off` by the pools of two, and each flip of the best switches. */
SSMBC_INLINE void weigh_switches(em_columns *c) {
    const int64_t K = c->K;
    for (int64_t k = 0; k < K; k++) consider_pairs(c, k);
    memcpy(c->start, c->best, K * sizeof(em_lanes));
    for (int64_t k = 0; k < K; k++) {
        memcpy(c->trial, c->start, K * sizeof(em_lanes));
        EACH_LANE c->trial[k][i] = 1.0 - c->trial[k][i];
        consider(c);
    }
}

/* The most that is gained if at least `fewest` of the classes that are 1 in `is_free` share a distribution. */
SSMBC_INLINE void gain_of_rival_pool(em_columns *c, em_lanes *is_free, const double *fewest, double *restrict most) {
    em_lanes *rival = c->shared;
    EACH_LANE most[i] = -INFINITY;
    for (int64_t first = 0; first < c->K; first++) {
        em_lanes size, loglik, together, joins, gain = {0};
        memcpy(rival, c->sums + first * c->width, c->width * sizeof(em_lanes));
        EACH_LANE size[i] = is_free[first][i], loglik[i] = c->alone[first][i];
        for (int64_t k = first + 1; k < c->K; k++) {
            for (int64_t s = 0; s < c->width; s++) EACH_LANE c->total[s][i] = rival[s][i] + c->sums[k * c->width + s][i];
            own_loglik(c, c->total, together);
            for (int i = 0; i < EM_LANES; i++) {
                const double step = together[i] - loglik[i] - c->alone[k][i] + c->cost[i];
                joins[i] = step > 0.0 ? is_free[first][i] * is_free[k][i] : 0.0;
                if (joins[i] > 0.0) size[i] += 1.0, gain[i] += step, loglik[i] = together[i];
            }
            for (int64_t s = 0; s < c->width; s++) EACH_LANE rival[s][i] += joins[i] * c->sums[k * c->width + s][i];
        }
        EACH_LANE most[i] = size[i] >= fewest[i] ? em_larger(gain[i], most[i]) : most[i];
    }
}

/* If as many other classes share a second distribution, neither is the background, and every switch is on. Without this
 * trial, the two would split the probability between them. A class with no value in the column takes no side. */
SSMBC_INLINE void consider_even_split(em_columns *c) {
    em_lanes *has_values = c->start, *is_free = c->trial, n_pooled = {0}, n_free = {0}, is_open, gain;
    for (int64_t k = 0; k < c->K; k++) {
        em_lanes rows = {0};
        for (int64_t s = 0; s < (c->discrete ? c->width : 1); s++) EACH_LANE rows[i] += c->sums[k * c->width + s][i];
        EACH_LANE {
            has_values[k][i] = rows[i] > 0.5 ? 1.0 : 0.0;
            n_pooled[i] += has_values[k][i] * c->best[k][i];
            n_free[i] += is_free[k][i] = has_values[k][i] * (1.0 - c->best[k][i]);
        }
    }
    EACH_LANE is_open[i] = n_pooled[i] >= 2.0 && n_free[i] >= n_pooled[i] ? 1.0 : 0.0;
    if (!any_lane(is_open)) return;
    gain_of_rival_pool(c, is_free, n_pooled, gain);
    for (int64_t k = 0; k < c->K; k++)
        for (int i = 0; i < EM_LANES; i++) {
            if (is_open[i] == 0.0 || gain[i] == -INFINITY) continue;
            double *best_value = has_values[k][i] > 0.0 ? c->best_on[k] : c->best_off[k];
            best_value[i] = c->best_value[i] + gain[i];
            c->best[k][i] = 1.0 - has_values[k][i];
        }
}

/* Weigh the n columns from j on, which are all of one kind. */
SSMBC_INLINE void weigh_columns_body(const class_sums *s, int64_t j, int n, double *scratch) {
    const int64_t K = s->K, F = s->F, *bounds = s->first_level + (j < F ? 0 : j - F);
    em_columns c = columns_in(scratch, K, j < F ? 4 : width_of(bounds, n), j >= F, s->choice);
    c.weighing = s->relevance != NULL;
    read_lanes(c.entry, s->entry + j, n), fill_lanes(c.start, K, 1.0), fill_lanes(&c.cost, 1, 2.0 * s->half_log_rows);
    if (c.discrete) {
        for (int i = 0; i < n; i++) c.cost[i] = s->half_log_rows * (double)(bounds[i + 1] - bounds[i] - 1);
        load_levels(&c, s->counts, s->L, bounds, n);
    } else {
        for (int64_t k = 0; k < K; k++) /* with no weights for heavy tails, the first two sums are equal */
            for (int at = 0; at < 4; at++) read_lanes(c.sums[4 * k + at], s->sums + (3 * k + at - (at > 0)) * F + j, n);
        read_lanes(c.floor, s->floor + j, n);
        set_prior_var(&c);
    }
    if (choose_switches(&c, c.weighing) && c.weighing) weigh_switches(&c), consider_even_split(&c);
    for (int64_t k = 0; k < K; k++)
        for (int i = 0; i < n; i++) {
            const int64_t cell = k * (F + s->D) + j + i;
            s->own[cell] = c.best[k][i] == 0.0;
            if (c.weighing) s->relevance[cell] = 1.0 / (1.0 + exp(c.best_off[k][i] - c.best_on[k][i]));
        }
}
SSMBC_DISPATCH(weigh_columns, (const class_sums *s, int64_t j, int n, double *scratch), (s, j, n, scratch))

#endif

/* Plain maximum likelihood: normal components with every switch on, no parents and no prior. Its posteriors are seldom
 * near 0, so a sweep sums all of them, a whole tile at a time. It leaves nothing for each row. */
#ifndef SSMBC_EM_PLAIN_H
#define SSMBC_EM_PLAIN_H

#include "em_sweep.h"
#include "em_fused.h"

#define EM_TRACE 1e-12 /* of a row, at each level: the log of a probability of 0 stays finite */

/* Add the numeric columns of a tile, whose `resp` holds the rows' weights in each component. */
SSMBC_INLINE void sum_numbers(const em_rows *rows, int64_t K, const em_sums *sums, const em_tile *t) {
    for (int64_t j = 0; j < rows->F; j++) {
        const double *column = t->columns + j * EM_TILE;
        double x[EM_TILE], gap[EM_TILE];
        EM_EACH(EM_TILE) x[i] = em_unless_nan(column[i], column[i]), gap[i] = em_unless_nan(column[i], 1.0) - 1.0;
        for (int64_t k = 0, cell = j; k < K; k++, cell += rows->F) {
            const double *r = t->resp + k * EM_TILE;
            double first[4] = {0}, second[4] = {0}, lost[4] = {0};
            for (int64_t at = 0; at < EM_TILE; at += 4) EM_EACH(4) {
                const double weighted = r[at + i] * x[at + i];
                first[i] += weighted, second[i] += weighted * x[at + i], lost[i] += r[at + i] * gap[at + i];
            }
            sums->first[cell] += em_total(first, 4), sums->second[cell] += em_total(second, 4);
            if (t->gaps) sums->part[cell] += em_total(lost, 4);
        }
    }
}

/* And its discrete columns, for four components at a time. */
SSMBC_INLINE void sum_levels(const em_rows *rows, int64_t K, const em_sums *sums, const em_tile *t) {
    const int64_t D = rows->D;
    for (int64_t k = 0; k < K; k += 4) {
        double *table = sums->levels + k * (1 + rows->L) + 4, by_row[4 * EM_TILE];
        const double *four[4];
        for (int64_t at = 0; at < 4; at++) four[at] = t->resp + (k + at < K ? k + at : k) * EM_TILE;
        for (int64_t i = 0; i < EM_TILE; i += 4) transpose_block(four, i, by_row + 4 * i, 4);
        const int32_t *level = rows->levels + t->row * D;
        for (int64_t row = 0; row < t->n; row++, level += D) {
            double r[4];
            memcpy(r, by_row + 4 * row, sizeof r);
            for (int64_t d = 0; d < D; d++) add_quad(table + 4 * (int64_t)level[d], r);
        }
    }
}

/* As em_sweep, for `rows` that are fused. */
SSMBC_INLINE void em_sweep_plain_body(const em_rows *rows, const em_model *m, int64_t start, int64_t stop,
                                      double *buffer, double *scratch) {
    const int64_t K = m->K;
    const em_sums sums = em_sums_at(buffer, rows, m);
    em_tile t = tile_in(scratch, rows, K);
    memset(buffer, 0, sizeof(double) * em_sums_size(rows, m));
    for (int64_t row = start; row < stop; row += EM_TILE) {
        double observed[EM_TILE], weight[EM_TILE], density[EM_TILE];
        t.row = row, t.n = stop - row < EM_TILE ? (int)(stop - row) : EM_TILE;
        if (rows->F || rows->C) load_tile(rows, row, stop, &t);
        if (rows->F)
            numeric_densities(rows, m, &t, observed);
        else
            for (int64_t k = 0; k < K; k++) EM_EACH(EM_TILE) t.resp[k * EM_TILE + i] = m->log_weight[k];
        if (rows->C) add_labels(rows, m, &t, t.resp);
        if (rows->D) add_levels(rows, K, m->fused_table, &t, t.resp);
        normalize(K, t.resp, density);

        if (t.n == EM_TILE)
            EM_EACH(EM_TILE) weight[i] = rows->weight[row + i];
        else
            for (int64_t i = 0; i < EM_TILE; i++) weight[i] = i < t.n ? rows->weight[row + i] : 0.0;
        EM_EACH(EM_TILE) density[i] *= weight[i];
        *sums.loglik += em_total(density, EM_TILE);
        for (int64_t k = 0; k < K; k++) {
            double *r = t.resp + k * EM_TILE;
            EM_EACH(EM_TILE) r[i] *= weight[i];
            sums.mass[k] += em_total(r, EM_TILE);
        }
        sum_numbers(rows, K, &sums, &t);
        if (rows->D) sum_levels(rows, K, &sums, &t);
    }
}

SSMBC_DISPATCH(em_sweep_plain,
               (const em_rows *rows, const em_model *m, int64_t start, int64_t stop, double *buffer, double *scratch),
               (rows, m, start, stop, buffer, scratch))

/* The parameters of K components as one point: the roots of the shares and of the levels' probabilities, then the means
 * and the standard deviations. Their squares cannot be negative, so every point stands for a mixture. */
static inline int64_t em_point_size(const em_rows *rows, int64_t K) { return K * (1 + rows->L + 2 * rows->F); }

/* The M-step, from the sums to the point `to`. A component with no value in a column keeps its distribution there. */
SSMBC_INLINE void em_maximize_plain_body(const em_rows *rows, const em_fused *fused, const em_model *m, const em_sums *s,
                                         double *to) {
    const int64_t K = m->K, F = rows->F, L = rows->L;
    double *root = to + K, *mean = root + K * L, *sd = mean + K * F;
    em_relink(fused, L, K, 1, s->levels, m->counts);
    for (int64_t k = 0; k < K; k++) {
        const double *counts = m->counts + (k / 4 * (1 + L) + 1) * 4 + k % 4;
        to[k] = (s->mass[k] + EM_TRACE) / rows->total_weight;
        for (int64_t d = 0; d < rows->D; d++) {
            const int64_t first = rows->first_level[d], last = rows->first_level[d + 1];
            double total = 0.0;
            for (int64_t level = first; level < last; level++) total += counts[4 * level] + EM_TRACE;
            total = 1.0 / total;
            for (int64_t level = first; level < last; level++) root[k * L + level] = (counts[4 * level] + EM_TRACE) * total;
        }
        for (int64_t cell = k * F; cell < (k + 1) * F; cell++) {
            const double count = s->mass[k] + (rows->gappy ? s->part[cell] : 0.0);
            const int is_seen = count > 1e-9 * s->mass[k] + EM_TRACE;
            mean[cell] = is_seen ? s->first[cell] / count : m->mean[cell];
            sd[cell] = sqrt(is_seen ? em_larger(s->second[cell] / count - mean[cell] * mean[cell], 0.0) : m->var[cell]);
        }
    }
    for (int64_t cell = 0; cell < K * (1 + L); cell++) to[cell] = sqrt(to[cell]);
}

SSMBC_DISPATCH(em_maximize_plain,
               (const em_rows *rows, const em_fused *fused, const em_model *m, const em_sums *s, double *to),
               (rows, fused, m, s, to))

SSMBC_INLINE void em_prepare_fused_body(const em_rows *rows, const em_fused *fused, em_model *m) {
    em_relink(fused, rows->L, m->K, 0, m->level_table, m->fused_table);
}

SSMBC_DISPATCH(em_prepare_fused, (const em_rows *rows, const em_fused *fused, em_model *m), (rows, fused, m))

/* n probabilities, in proportion to the squares of `root`. */
SSMBC_INLINE void square_shares(const double *root, int64_t n, double *shares) {
    double total = 0.0;
    for (int64_t i = 0; i < n; i++) total += shares[i] = root[i] * root[i] + EM_TRACE * EM_TRACE;
    total = 1.0 / total;
    for (int64_t i = 0; i < n; i++) shares[i] *= total;
}

/* Give the model and the components' `weight` the parameters of a point. */
SSMBC_INLINE void em_move_to_body(const em_rows *rows, em_model *m, const double *point, double *weight) {
    const int64_t K = m->K, F = rows->F, L = rows->L, *first = rows->first_level;
    const double *root = point + K, *mean = root + K * L, *sd = mean + K * F;
    double *log_level = m->log_level;
    square_shares(point, K, weight);
    for (int64_t k = 0; k < K; k++) {
        for (int64_t d = 0; d < rows->D; d++)
            square_shares(root + k * L + first[d], first[d + 1] - first[d], log_level + k * L + first[d]);
        for (int64_t j = 0, cell = k * F; j < F; j++, cell++) {
            const double floor = em_larger(rows->floor[j], 1e-12 * mean[cell] * mean[cell]); /* as in fit_normal */
            m->mean[cell] = mean[cell], m->var[cell] = em_larger(sd[cell] * sd[cell], floor);
        }
    }
    for (int64_t cell = 0; cell < K * L; cell++) log_level[cell] = em_log(log_level[cell]);
}

SSMBC_DISPATCH(em_move_to, (const em_rows *rows, em_model *m, const double *point, double *weight),
               (rows, m, point, weight))

/* The squared extrapolation of Varadhan and Roland (2008). `path` holds three points of n values, each an EM step from
 * the one before. With the first difference r and the second v, the first point moves by 2 a r + a^2 v, where a is
 * |r| / |v|, but from 1 to `longest`. At 1 that is the third point. Returns a. */
static inline double em_extrapolate(int64_t n, double *path, double longest) {
    const double *second = path + n, *third = second + n;
    double speed = 0.0, bend = 0.0;
    for (int64_t i = 0; i < n; i++) {
        const double r = second[i] - path[i], v = third[i] - second[i] - r;
        speed += r * r, bend += v * v;
    }
    const double a = speed < longest * longest * bend ? em_larger(sqrt(speed / bend), 1.0) : longest;
    for (int64_t i = 0; i < n; i++) {
        const double r = second[i] - path[i], v = third[i] - second[i] - r;
        path[i] += a * (2.0 * r + a * v);
    }
    return a;
}

#endif

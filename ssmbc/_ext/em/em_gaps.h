/* Rows in which a parent is missing, EM_HALF at a time, each in a lane.
 *
 * A missing column is integrated out. Its children, the orphans, had their residuals formed as if its own residual were
 * 0, so within each component they gain its mean and its variance, times the slope and the squared slope.
 * The sweep first takes an orphan for any other value, and what follows puts that right. */
#ifndef SSMBC_EM_GAPS_H
#define SSMBC_EM_GAPS_H

#include <math.h>

#include "em_math.h"
#include "em_quad.h"
#include "em_types.h"

#define EM_FACTORS 8 /* shares of a variance that are multiplied before a logarithm; they would underflow at 1e-38 each */

/* Memory for the rows' values, and for the means and the variances that their missing values hand down. */
typedef struct {
    double *x, *mean, *var; /* F x EM_HALF */
    uint8_t *kind;          /* F: EM_MISSING and EM_ORPHAN, if they hold in some lane */
} em_gaps;

/* `scratch` holds 4 F x EM_HALF values. */
SSMBC_INLINE em_gaps load_gaps(const em_rows *rows, const double *const *x, double *scratch) {
    const int64_t size = rows->F * EM_HALF;
    const em_gaps g = {scratch, scratch + size, scratch + 2 * size, (uint8_t *)(scratch + 3 * size)};
    gather_columns(x, EM_HALF, 0, rows->F, g.x);
    for (int64_t position = 0; position < rows->F; position++) {
        const int64_t j = rows->order[position];
        const double *values = g.x + j * EM_HALF;
        int64_t missing = 0, parents = 0;
        EM_EACH(EM_HALF) missing |= values[i] != values[i];
        for (int64_t e = rows->first_parent[j]; e < rows->first_parent[j + 1]; e++) parents |= g.kind[rows->parent[e]];
        g.kind[j] = (uint8_t)(missing * EM_MISSING + (parents & EM_MISSING) * EM_ORPHAN);
        if (!missing) EM_EACH(EM_HALF) g.mean[j * EM_HALF + i] = g.var[j * EM_HALF + i] = 0.0;
    }
    return g;
}

/* Column j's mean and variance in each lane: its own, plus what missing parents hand down. It hands them on in turn. */
SSMBC_INLINE void inherit(const em_rows *rows, const em_gaps *g, int64_t j, double own_mean, double own_var,
                          double *restrict mean, double *restrict var) {
    const double *x = g->x + j * EM_HALF;
    EM_EACH(EM_HALF) mean[i] = own_mean, var[i] = own_var;
    for (int64_t e = rows->first_parent[j]; e < rows->first_parent[j + 1]; e++) {
        const double slope = rows->slope[e], *parent_mean = g->mean + rows->parent[e] * EM_HALF;
        const double *parent_var = g->var + rows->parent[e] * EM_HALF;
        EM_EACH(EM_HALF) mean[i] += slope * parent_mean[i], var[i] += slope * slope * parent_var[i];
    }
    if (g->kind[j] & EM_MISSING) EM_EACH(EM_HALF) {
        g->mean[j * EM_HALF + i] = x[i] == x[i] ? 0.0 : mean[i];
        g->var[j * EM_HALF + i] = x[i] == x[i] ? 0.0 : var[i];
    }
}

/* Correct the rows' squared distances and half log determinants, in which components lie at a stride of EM_TILE. */
SSMBC_INLINE void correct_distances(const em_rows *rows, const em_model *m, const double *const *rows_x, double *scratch,
                                    double *restrict distance, double *restrict half_log_det) {
    const em_gaps g = load_gaps(rows, rows_x, scratch);
    for (int64_t k = 0; k < m->K; k++, distance += EM_TILE, half_log_det += EM_TILE) {
        double product[EM_HALF], mean[EM_HALF], var[EM_HALF];
        int n_factors = 0;
        EM_EACH(EM_HALF) product[i] = 1.0;
        for (int64_t position = 0; position < rows->F; position++) {
            const int64_t j = rows->order[position], cell = k * rows->F + j;
            const double *x = g.x + j * EM_HALF, own_mean = m->mean[cell], own_var = m->var[cell];
            const double precision = m->precision[cell];
            if (g.kind[j]) inherit(rows, &g, j, own_mean, own_var, mean, var);
            if (!(g.kind[j] & EM_ORPHAN)) continue;
            EM_EACH(EM_HALF) {
                const double error = x[i] - mean[i], taken = x[i] - own_mean, inverse = 1.0 / var[i];
                distance[i] += em_unless_nan(x[i], error * error * inverse - taken * taken * precision);
                product[i] *= x[i] == x[i] ? own_var * inverse : 1.0;
            }
            if (++n_factors % EM_FACTORS == 0)
                EM_EACH(EM_HALF) half_log_det[i] -= 0.5 * em_log(product[i]), product[i] = 1.0;
        }
        if (n_factors % EM_FACTORS) EM_EACH(EM_HALF) half_log_det[i] -= 0.5 * em_log(product[i]);
    }
}

/* Correct component k's sums for rows of weights r and ru. An orphan counts by the share of its variance that is its
 * own, shrunk to that variance; before there are parameters (`fitted` is 0) it is left out. */
SSMBC_INLINE void correct_sums(const em_rows *rows, const em_model *m, const double *const *rows_x, const double *r,
                               const double *ru, int64_t k, int fitted, const em_sums *sums, double *scratch) {
    const em_gaps g = load_gaps(rows, rows_x, scratch);
    for (int64_t position = 0; position < rows->F; position++) {
        const int64_t j = rows->order[position], cell = k * rows->F + j;
        const double *x = g.x + j * EM_HALF, own_mean = m->mean[cell], own_var = m->var[cell];
        double value[EM_HALF], share[EM_HALF], mean[EM_HALF], var[EM_HALF], terms[4][EM_HALF];
        if (fitted && g.kind[j]) inherit(rows, &g, j, own_mean, own_var, mean, var);
        if (!(g.kind[j] & EM_ORPHAN)) continue;
        if (fitted) {
            EM_EACH(EM_HALF) share[i] = own_var / var[i], value[i] = own_mean + (x[i] - mean[i]) * sqrt(share[i]);
        } else {
            EM_EACH(EM_HALF) share[i] = 1.0, value[i] = x[i];
            for (int64_t e = rows->first_parent[j]; e < rows->first_parent[j + 1]; e++)
                EM_EACH(EM_HALF) share[i] = em_unless_nan(g.x[rows->parent[e] * EM_HALF + i], share[i]);
        }
        EM_EACH(EM_HALF) {
            const double counted = share[i] * value[i], lost = em_unless_nan(x[i], share[i] - 1.0);
            terms[0][i] = ru[i] * em_unless_nan(x[i], counted - x[i]);
            terms[1][i] = ru[i] * em_unless_nan(x[i], counted * value[i] - x[i] * x[i]);
            terms[2][i] = lost * r[i], terms[3][i] = lost * ru[i];
        }
        sums->first[cell] += em_total(terms[0], EM_HALF), sums->second[cell] += em_total(terms[1], EM_HALF);
        sums->part[cell] += em_total(terms[2], EM_HALF), sums->part_a[cell] += em_total(terms[3], EM_HALF);
    }
}

#endif

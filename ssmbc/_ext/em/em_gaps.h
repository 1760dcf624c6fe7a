/* Rows with missing numeric values, EM_HALF at a time, each in a lane.
 *
 * A missing column is integrated out. Its children, the orphans, had their residuals formed as if its own residual were
 * 0, so within each component they gain its mean and its variance, times the slope and the squared slope. */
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
    uint8_t *kind;          /* F */
} em_gaps;

enum { EM_MISSING = 1, EM_ORPHAN = 2 }; /* in some lane */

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
        if (!missing && rows->first_parent[rows->F]) EM_EACH(EM_HALF) g.mean[j * EM_HALF + i] = g.var[j * EM_HALF + i] = 0.0;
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
    if (rows->first_parent[rows->F]) EM_EACH(EM_HALF) {
        g->mean[j * EM_HALF + i] = x[i] == x[i] ? 0.0 : mean[i];
        g->var[j * EM_HALF + i] = x[i] == x[i] ? 0.0 : var[i];
    }
}

/* Each row's number of observed columns; and its squared distance and half log determinant per component, which lie at
 * a stride of EM_TILE. */
SSMBC_INLINE void gap_distances(const em_rows *rows, const em_model *m, const double *const *rows_x, double *scratch,
                                double *restrict observed, double *restrict distance, double *restrict half_log_det) {
    const int64_t F = rows->F;
    const em_gaps g = load_gaps(rows, rows_x, scratch);
    for (const double *x = g.x; x < g.x + F * EM_HALF; x += EM_HALF) EM_EACH(EM_HALF) observed[i] -= x[i] == x[i] ? 0.0 : 1.0;
    for (int64_t k = 0; k < m->K; k++) {
        double squares[EM_HALF], det[EM_HALF], product[EM_HALF], mean[EM_HALF], var[EM_HALF];
        int n_factors = 0;
        EM_EACH(EM_HALF) squares[i] = det[i] = 0.0, product[i] = 1.0;
        for (int64_t position = 0; position < F; position++) {
            const int64_t j = rows->order[position], cell = k * F + j;
            const double *x = g.x + j * EM_HALF, own_mean = m->mean[cell], own_var = m->var[cell];
            const double precision = m->precision[cell], half_log_var = m->half_log_var[cell];
            EM_EACH(EM_HALF) det[i] += x[i] == x[i] ? half_log_var : 0.0;
            if (g.kind[j] & EM_ORPHAN) {
                inherit(rows, &g, j, own_mean, own_var, mean, var);
                EM_EACH(EM_HALF) {
                    const double error = x[i] == x[i] ? x[i] - mean[i] : 0.0, inverse = 1.0 / var[i];
                    squares[i] += error * error * inverse;
                    product[i] *= x[i] == x[i] ? own_var * inverse : 1.0;
                }
                if (++n_factors % EM_FACTORS == 0) EM_EACH(EM_HALF) det[i] -= 0.5 * em_log(product[i]), product[i] = 1.0;
            } else {
                if (g.kind[j] && rows->first_parent[F]) inherit(rows, &g, j, own_mean, own_var, mean, var);
                EM_EACH(EM_HALF) {
                    const double error = x[i] == x[i] ? x[i] - own_mean : 0.0;
                    squares[i] += error * error * precision;
                }
            }
        }
        if (n_factors % EM_FACTORS) EM_EACH(EM_HALF) det[i] -= 0.5 * em_log(product[i]);
        EM_EACH(EM_HALF) distance[k * EM_TILE + i] = squares[i], half_log_det[k * EM_TILE + i] = det[i];
    }
}

/* Add rows of weights r and ru to component k's sums. An orphan counts by the share of its variance that is its own,
 * shrunk to that variance; before there are parameters (`fitted` is 0) it is left out. */
SSMBC_INLINE void gap_sums(const em_rows *rows, const em_model *m, const double *const *rows_x, const double *r,
                           const double *ru, int64_t k, int fitted, const em_sums *sums, double *scratch) {
    const em_gaps g = load_gaps(rows, rows_x, scratch);
    for (int64_t position = 0; position < rows->F; position++) {
        const int64_t j = rows->order[position], cell = k * rows->F + j;
        const double *x = g.x + j * EM_HALF, own_mean = m->mean[cell], own_var = m->var[cell];
        double value[EM_HALF], share[EM_HALF], mean[EM_HALF], var[EM_HALF], terms[4][EM_HALF];
        if (fitted && g.kind[j] & EM_ORPHAN) {
            inherit(rows, &g, j, own_mean, own_var, mean, var);
            EM_EACH(EM_HALF) {
                share[i] = x[i] == x[i] ? own_var / var[i] : 0.0;
                value[i] = x[i] == x[i] ? own_mean + (x[i] - mean[i]) * sqrt(share[i]) : 0.0;
            }
        } else {
            if (fitted && g.kind[j] && rows->first_parent[rows->F]) inherit(rows, &g, j, own_mean, own_var, mean, var);
            EM_EACH(EM_HALF) share[i] = x[i] == x[i] ? 1.0 : 0.0, value[i] = x[i] == x[i] ? x[i] : 0.0;
            for (int64_t e = rows->first_parent[j]; !fitted && e < rows->first_parent[j + 1]; e++) {
                const double *parent = g.x + rows->parent[e] * EM_HALF;
                EM_EACH(EM_HALF) share[i] *= parent[i] == parent[i] ? 1.0 : 0.0;
            }
        }
        EM_EACH(EM_HALF) {
            terms[0][i] = ru[i] * share[i] * value[i], terms[1][i] = terms[0][i] * value[i];
            terms[2][i] = (share[i] - 1.0) * r[i], terms[3][i] = (share[i] - 1.0) * ru[i];
        }
        sums->first[cell] += em_total(terms[0], EM_HALF), sums->second[cell] += em_total(terms[1], EM_HALF);
        sums->part[cell] += em_total(terms[2], EM_HALF), sums->part_a[cell] += em_total(terms[3], EM_HALF);
    }
}

#endif

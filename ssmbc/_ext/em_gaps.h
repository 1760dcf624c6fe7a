/* Rows with missing numeric values, one at a time.
 *
 * A missing column is integrated out. Its children's residuals were formed as if its own residual were 0, so within
 * each component they gain its mean and its variance, times the slope and the squared slope. */
#ifndef SSMBC_EM_GAPS_H
#define SSMBC_EM_GAPS_H

#include <math.h>

#include "em_math.h"
#include "em_types.h"

/* Column j's mean and variance in components [from, to), written to F x K tables. Returns whether a parent is missing. */
SSMBC_INLINE int gap_moments(const em_rows *rows, const em_model *m, const double *x, int64_t j, int64_t from,
                             int64_t to, double *mean, double *var) {
    const int64_t K = m->K, F = rows->F;
    int orphan = 0;
    for (int64_t k = from; k < to; k++) {
        mean[j * K + k] = m->mean[k * F + j];
        var[j * K + k] = m->var[k * F + j];
    }
    for (int64_t e = rows->first_parent[j]; e < rows->first_parent[j + 1]; e++) {
        const int64_t p = rows->parent[e];
        const double slope = rows->slope[e];
        if (x[p] == x[p]) continue;
        orphan = 1;
        for (int64_t k = from; k < to; k++) {
            mean[j * K + k] += slope * mean[p * K + k];
            var[j * K + k] += slope * slope * var[p * K + k];
        }
    }
    return orphan;
}

/* One row's squared distance and half log determinant per component, at a stride of EM_TILE. Returns the number of
 * observed columns. `mean` and `var` are F x K scratch. */
SSMBC_INLINE int64_t gap_distances(const em_rows *rows, const em_model *m, const double *x, double *distance,
                                   double *half_log_det, double *mean, double *var) {
    const int64_t K = m->K, F = rows->F;
    int64_t observed = 0;
    for (int64_t k = 0; k < K; k++) distance[k * EM_TILE] = half_log_det[k * EM_TILE] = 0.0;
    for (int64_t position = 0; position < F; position++) {
        const int64_t j = rows->order[position];
        const int orphan = gap_moments(rows, m, x, j, 0, K, mean, var);
        if (x[j] != x[j]) continue;
        observed++;
        for (int64_t k = 0; k < K; k++) {
            const double error = x[j] - mean[j * K + k], v = var[j * K + k];
            distance[k * EM_TILE] += error * error * (orphan ? 1.0 / v : m->precision[k * F + j]);
            half_log_det[k * EM_TILE] += orphan ? 0.5 * em_log(v) : m->half_log_var[k * F + j];
        }
    }
    return observed;
}

/* Add one row to component k's sums. A value with a missing parent counts by the share of its variance that is its
 * own, shrunk to that variance; before there are parameters (`fitted` is 0) it is left out. */
SSMBC_INLINE void gap_add(const em_rows *rows, const em_model *m, const double *x, int64_t k, double r, double ru,
                          int fitted, const em_sums *sums, double *mean, double *var) {
    const int64_t K = m->K, F = rows->F;
    for (int64_t position = 0; position < F; position++) {
        const int64_t j = rows->order[position], cell = k * F + j;
        const int orphan = gap_moments(rows, m, x, j, k, k + 1, mean, var);
        double value = x[j], share = 1.0;
        if (value != value || (orphan && !fitted)) continue;
        if (orphan) {
            share = m->var[cell] / var[j * K + k];
            value = m->mean[cell] + (value - mean[j * K + k]) * sqrt(share);
        }
        sums->part[cell] += share * r;
        sums->part_a[cell] += share * ru;
        sums->first[cell] += share * ru * value;
        sums->second[cell] += share * ru * value * value;
    }
}

#endif

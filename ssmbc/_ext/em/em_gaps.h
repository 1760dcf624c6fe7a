/* Rows with missing numeric values. The sweep treats a missing value as 0, and these functions take that back, at a
 * cost that grows with the number of values concerned.
 *
 * A missing column is integrated out. Its children, the orphans, had their residuals formed as if its own residual were
 * 0, so within each component they gain its mean and its variance, times the slope and the squared slope. */
#ifndef SSMBC_EM_GAPS_H
#define SSMBC_EM_GAPS_H

#include <math.h>

#include "em_math.h"
#include "em_types.h"

/* List a row's missing columns and orphans, parents first, and count them. */
SSMBC_INLINE int64_t gap_columns(const em_rows *rows, const double *restrict x, int64_t *restrict listed) {
    int64_t n = 0, parents = 0;
    for (int64_t position = 0; position < rows->F; position++) {
        const int64_t j = rows->order[position];
        int64_t concerned = x[j] != x[j];
        if (parents)
            for (int64_t e = rows->first_parent[j]; e < rows->first_parent[j + 1]; e++)
                concerned |= x[rows->parent[e]] != x[rows->parent[e]];
        parents |= concerned & rows->is_parent[j];
        listed[n] = j;
        n += concerned;
    }
    return n;
}

/* Column j's mean and variance in components [from, to), written to F x K tables. */
SSMBC_INLINE void gap_moments(const em_rows *rows, const em_model *m, const double *x, int64_t j, int64_t from,
                              int64_t to, double *restrict mean, double *restrict var) {
    const int64_t K = m->K;
    const double *own = m->by_column + 4 * j * K;
    for (int64_t k = from; k < to; k++) {
        mean[j * K + k] = own[k];
        var[j * K + k] = own[K + k];
    }
    for (int64_t e = rows->first_parent[j]; e < rows->first_parent[j + 1]; e++) {
        const int64_t p = rows->parent[e];
        const double slope = rows->slope[e];
        if (x[p] == x[p]) continue;
        for (int64_t k = from; k < to; k++) {
            mean[j * K + k] += slope * mean[p * K + k];
            var[j * K + k] += slope * slope * var[p * K + k];
        }
    }
}

/* Correct one row's squared distance and half log determinant per component, held at a stride of EM_TILE. Returns the
 * number of observed columns. `scratch` holds (2 F + 2) x K values. */
SSMBC_INLINE int64_t gap_distances(const em_rows *rows, const em_model *m, const double *x, const int64_t *listed,
                                   int64_t n_listed, double *distance, double *half_log_det, double *scratch) {
    const int64_t K = m->K;
    double *restrict more_distance = scratch, *restrict more_det = scratch + K;
    double *mean = scratch + 2 * K, *var = mean + rows->F * K;
    int64_t observed = rows->F;
    memset(scratch, 0, sizeof(double) * 2 * K);
    for (int64_t at = 0; at < n_listed; at++) {
        const int64_t j = listed[at];
        const double value = x[j] == x[j] ? x[j] : 0.0, *restrict own = m->by_column + 4 * j * K;
        gap_moments(rows, m, x, j, 0, K, mean, var);
        for (int64_t k = 0; k < K; k++) {
            more_distance[k] -= (value - own[k]) * (value - own[k]) * own[2 * K + k];
            more_det[k] -= own[3 * K + k];
        }
        if (x[j] != x[j])
            observed--;
        else
            for (int64_t k = 0; k < K; k++) {
                more_distance[k] += (value - mean[j * K + k]) * (value - mean[j * K + k]) / var[j * K + k];
                more_det[k] += 0.5 * em_log(var[j * K + k]);
            }
    }
    for (int64_t k = 0; k < K; k++) {
        const double total = distance[k * EM_TILE] + more_distance[k];
        distance[k * EM_TILE] = total > 0.0 && observed ? total : 0.0;
        half_log_det[k * EM_TILE] += more_det[k];
    }
    return observed;
}

/* Correct one row's part in component k's sums. An orphan counts by the share of its variance that is its own, shrunk
 * to that variance; before there are parameters (`fitted` is 0) it is left out. */
SSMBC_INLINE void gap_sums(const em_rows *rows, const em_model *m, const double *x, const int64_t *listed,
                           int64_t n_listed, int64_t k, double r, double ru, int fitted, const em_sums *sums,
                           double *scratch) {
    const int64_t K = m->K, F = rows->F;
    double *mean = scratch, *var = scratch + F * K;
    for (int64_t at = 0; at < n_listed; at++) {
        const int64_t j = listed[at], cell = k * F + j;
        double value = 0.0, share = 0.0;
        if (fitted) gap_moments(rows, m, x, j, k, k + 1, mean, var);
        if (x[j] == x[j]) {
            if (fitted) {
                share = m->var[cell] / var[j * K + k];
                value = m->mean[cell] + (x[j] - mean[j * K + k]) * sqrt(share);
            }
            sums->first[cell] += ru * (share * value - x[j]);
            sums->second[cell] += ru * (share * value * value - x[j] * x[j]);
        }
        sums->part[cell] += (share - 1.0) * r;
        sums->part_a[cell] += (share - 1.0) * ru;
    }
}

#endif

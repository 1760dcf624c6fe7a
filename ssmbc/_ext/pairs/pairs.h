/* Euclidean distances from a panel of rows to the other rows, one SIMD lane for each row of the panel.
 *
 * Each distance adds its squares in feature order, with no fused multiply-add. So every processor and both kernel
 * paths find the same ties, which Gamma counts. They are those of SciPy's pdist and R's dist on x86-64. */
#ifndef SSMBC_PAIRS_H
#define SSMBC_PAIRS_H

#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
/* Unroll-and-jam would move the running sums out of registers. */
#pragma GCC optimize("fp-contract=off", "no-loop-unroll-and-jam")
#endif

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "simd.h"

#define PANEL_ROWS 32

/* A pair's key is its distance's bits, then one bit that is set if the pair lies between clusters. Keys sort by
 * distance, and among equal distances the within-cluster pairs come first. They are signed, which sorts faster. */
#define KEY_OFFSET (INT64_C(1) << 62)

SSMBC_INLINE int64_t pair_key(double distance, int64_t is_between) {
    int64_t bits;
    memcpy(&bits, &distance, sizeof bits);
    return (bits - KEY_OFFSET) * 2 + is_between;
}

SSMBC_INLINE double key_distance(int64_t key) {
    double distance;
    const int64_t bits = (key >> 1) + KEY_OFFSET;
    memcpy(&distance, &bits, sizeof distance);
    return distance;
}

/* `panel` holds rows `first` and up, as n_features x PANEL_ROWS. Cluster k is rows bounds[k] to bounds[k + 1] of X.
 * Unless NULL, `keys` receives the key of each pair of a panel row and a later row, and `own` and `nearest` each panel
 * row's summed distance to its own cluster and least mean distance to another. */
SSMBC_INLINE void sweep_panel_body(const double *X, int64_t n_features, const int64_t *bounds, int64_t n_clusters,
                                   const double *panel, int64_t first, double *own, double *nearest, int64_t *keys) {
    for (int64_t k = 0; k < n_clusters; k++) {
        const int64_t start = bounds[k], stop = bounds[k + 1];
        double total[PANEL_ROWS];
        int64_t is_between[PANEL_ROWS];
        for (int lane = 0; lane < PANEL_ROWS; lane++) {
            total[lane] = 0.0;
            is_between[lane] = (first + lane < start) | (first + lane >= stop);
        }
        for (int64_t row = own || start > first ? start : first; row < stop; row++) {
            double distance[PANEL_ROWS];
            const double *x = X + row * n_features;
            for (int lane = 0; lane < PANEL_ROWS; lane++) distance[lane] = (panel[lane] - x[0]) * (panel[lane] - x[0]);
            for (int64_t feature = 1; feature < n_features; feature++) {
                const double *column = panel + feature * PANEL_ROWS;
                for (int lane = 0; lane < PANEL_ROWS; lane++) {
                    const double difference = column[lane] - x[feature];
                    distance[lane] += difference * difference;
                }
            }
            for (int lane = 0; lane < PANEL_ROWS; lane++) {
                distance[lane] = sqrt(distance[lane]);
                total[lane] += distance[lane];
            }
            if (keys && row > first) {
                int64_t row_keys[PANEL_ROWS];
                const int64_t n_earlier = row - first < PANEL_ROWS ? row - first : PANEL_ROWS;
                for (int lane = 0; lane < PANEL_ROWS; lane++)
                    row_keys[lane] = pair_key(distance[lane], is_between[lane]);
                if (n_earlier == PANEL_ROWS) memcpy(keys, row_keys, sizeof row_keys);
                else memcpy(keys, row_keys, n_earlier * sizeof *keys);
                keys += n_earlier;
            }
        }
        if (!own) continue;
        for (int lane = 0; lane < PANEL_ROWS; lane++) {
            const double mean = total[lane] / (double)(stop - start);
            own[lane] = is_between[lane] ? own[lane] : total[lane];
            nearest[lane] = is_between[lane] && mean < nearest[lane] ? mean : nearest[lane];
        }
    }
}

SSMBC_DISPATCH(sweep_panel,
               (const double *X, int64_t n_features, const int64_t *bounds, int64_t n_clusters, const double *panel,
                int64_t first, double *own, double *nearest, int64_t *keys),
               (X, n_features, bounds, n_clusters, panel, first, own, nearest, keys))

#endif

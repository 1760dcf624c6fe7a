/* The vectorized loops of MPCKM and CLWC: nearest centers, and sums by cluster. */
#ifndef SSMBC_MPCKM_H
#define SSMBC_MPCKM_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "simd.h"

/* Rows are taken this many at a time and transposed, so that vectors run across rows whatever the number of features. */
#define MPCKM_TILE 32

/* Four partial sums, because the compiler may not reorder one. */
SSMBC_INLINE double mpckm_dot(const double *a, const double *b, ptrdiff_t n) {
    double lanes[4] = {0};
    ptrdiff_t j = 0;
    for (; j + 4 <= n; j += 4)
        for (int lane = 0; lane < 4; lane++) lanes[lane] += a[j + lane] * b[j + lane];
    for (; j < n; j++) lanes[0] += a[j] * b[j];
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
}

/* rotated = factor @ tile, for an upper triangular factor. */
SSMBC_INLINE void mpckm_rotate(const double *factor, const double *tile, ptrdiff_t n_features, double *rotated) {
    for (ptrdiff_t j = 0; j < n_features; j++) {
        double sum[MPCKM_TILE] = {0};
        for (ptrdiff_t k = j; k < n_features; k++)
            for (int r = 0; r < MPCKM_TILE; r++) sum[r] += factor[j * n_features + k] * tile[k * MPCKM_TILE + r];
        for (int r = 0; r < MPCKM_TILE; r++) rotated[j * MPCKM_TILE + r] = sum[r];
    }
}

/* `scratch` holds 2 * MPCKM_TILE * n_features zeros. The other arguments are those of `nearest_centers`. */
SSMBC_INLINE void mpckm_nearest_body(const double *X, ptrdiff_t n_rows, ptrdiff_t n_features, const double *centers,
                                     ptrdiff_t n_clusters, const double *weights, const double *factors,
                                     ptrdiff_t n_factors, const double *offsets, double *scratch, int64_t *labels,
                                     double *costs) {
    double *tile = scratch, *rotated = n_factors ? scratch + MPCKM_TILE * n_features : scratch;
    for (ptrdiff_t first = 0; first < n_rows; first += MPCKM_TILE) {
        ptrdiff_t size = n_rows - first < MPCKM_TILE ? n_rows - first : MPCKM_TILE;
        for (ptrdiff_t r = 0; r < size; r++)
            for (ptrdiff_t j = 0; j < n_features; j++) tile[j * MPCKM_TILE + r] = X[(first + r) * n_features + j];

        double least[MPCKM_TILE], nearest[MPCKM_TILE] = {0};
        for (int r = 0; r < MPCKM_TILE; r++) least[r] = INFINITY;
        for (ptrdiff_t h = 0; h < n_clusters; h++) {
            if (h < n_factors) mpckm_rotate(factors + h * n_features * n_features, tile, n_features, rotated);
            double cost[MPCKM_TILE];
            for (int r = 0; r < MPCKM_TILE; r++) cost[r] = offsets[h];
            for (ptrdiff_t j = 0; j < n_features; j++) {
                double center = centers[h * n_features + j], weight = weights[h * n_features + j];
                for (int r = 0; r < MPCKM_TILE; r++) {
                    double gap = rotated[j * MPCKM_TILE + r] - center;
                    cost[r] += weight * gap * gap;
                }
            }
            for (int r = 0; r < MPCKM_TILE; r++) {
                nearest[r] = cost[r] < least[r] ? (double)h : nearest[r];
                least[r] = cost[r] < least[r] ? cost[r] : least[r];
            }
        }
        for (ptrdiff_t r = 0; r < size; r++) {
            labels[first + r] = (int64_t)nearest[r];
            costs[first + r] = least[r];
        }
    }
}

SSMBC_DISPATCH(mpckm_nearest,
               (const double *X, ptrdiff_t n_rows, ptrdiff_t n_features, const double *centers, ptrdiff_t n_clusters,
                const double *weights, const double *factors, ptrdiff_t n_factors, const double *offsets,
                double *scratch, int64_t *labels, double *costs),
               (X, n_rows, n_features, centers, n_clusters, weights, factors, n_factors, offsets, scratch, labels, costs))

/* The arguments are those of `add_moments`. */
SSMBC_INLINE void mpckm_moments_body(const double *X, ptrdiff_t n_rows, ptrdiff_t n_features, const int64_t *labels,
                                     const double *centers, int full, double *counts, double *__restrict sums,
                                     double *__restrict scatter) {
    for (ptrdiff_t i = 0; i < n_rows; i++) {
        ptrdiff_t cluster = labels[i] * n_features;
        const double *x = X + i * n_features, *center = centers + cluster;
        counts[labels[i]] += 1;
        if (full) {
            for (ptrdiff_t j = 0; j < n_features; j++) {
                double gap = x[j] - center[j];
                sums[cluster + j] += gap;
                for (ptrdiff_t k = 0; k < n_features; k++)
                    scatter[(cluster + j) * n_features + k] += gap * (x[k] - center[k]);
            }
        } else {
            for (ptrdiff_t j = 0; j < n_features; j++) {
                double gap = x[j] - center[j];
                sums[cluster + j] += gap;
                scatter[cluster + j] += gap * gap;
            }
        }
    }
}

SSMBC_DISPATCH(mpckm_moments,
               (const double *X, ptrdiff_t n_rows, ptrdiff_t n_features, const int64_t *labels, const double *centers,
                int full, double *counts, double *__restrict sums, double *__restrict scatter),
               (X, n_rows, n_features, labels, centers, full, counts, sums, scatter))

#endif

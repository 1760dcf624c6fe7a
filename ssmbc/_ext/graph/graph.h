/* The inner loops of _graph.pyx. */
#ifndef SSMBC_GRAPH_H
#define SSMBC_GRAPH_H

#include <math.h>
#include <stddef.h>

#include "simd.h"

/* Add to out[j] the distance from the point a to column j of the width x m matrix b. */
SSMBC_INLINE void add_block_distances_body(const float *restrict a, const float *restrict b, ptrdiff_t width,
                                           ptrdiff_t m, float *restrict out) {
    ptrdiff_t f = 0;
    for (; f + 2 <= width; f += 2)
        for (ptrdiff_t j = 0; j < m; j++) out[j] += fabsf(a[f] - b[f * m + j]) + fabsf(a[f + 1] - b[(f + 1) * m + j]);
    for (ptrdiff_t j = 0; j < m && f < width; j++) out[j] += fabsf(a[f] - b[f * m + j]);
}
SSMBC_DISPATCH(add_block_distances, (const float *a, const float *b, ptrdiff_t width, ptrdiff_t m, float *out),
               (a, b, width, m, out))

/* Whether any sum of a value and its offset is below the bound. It has no branch, so that it is vectorized. */
static inline int any_below(const float *values, const float *offset, ptrdiff_t n, float bound) {
    int below = 0;
    for (ptrdiff_t j = 0; j < n; j++) below |= values[j] + offset[j] < bound;
    return below;
}

#define GRAPH_LANES 32

/* A bound that at least k of those sums are below, and few more: just over the kth of the least in each lane. */
static inline float bound_least(const float *values, const float *offset, ptrdiff_t n, ptrdiff_t k) {
    float least[GRAPH_LANES], bound = -INFINITY;
    for (int j = 0; j < GRAPH_LANES; j++) least[j] = INFINITY;
    for (ptrdiff_t start = 0; start + GRAPH_LANES <= n; start += GRAPH_LANES)
        for (int j = 0; j < GRAPH_LANES; j++) {
            const float value = values[start + j] + offset[start + j];
            least[j] = value < least[j] ? value : least[j];
        }
    for (int j = 0; j < GRAPH_LANES; j++) {
        int rank = 0;
        for (int other = 0; other < GRAPH_LANES; other++) rank += least[other] < least[j];
        bound = rank < k && least[j] > bound ? least[j] : bound;
    }
    return k <= GRAPH_LANES ? nextafterf(bound, INFINITY) : INFINITY;
}

#endif

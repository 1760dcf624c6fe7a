/* Four doubles at a time, for the loops that compilers do not vectorize well by themselves. */
#ifndef SSMBC_EM_QUAD_H
#define SSMBC_EM_QUAD_H

#include <stdint.h>

#include "simd.h"

#if defined(__has_builtin)
#if __has_builtin(__builtin_shufflevector)
#define EM_HAS_QUADS
#endif
#endif

#ifdef EM_HAS_QUADS
typedef double em_quad __attribute__((vector_size(32), aligned(8), may_alias));
#define EM_QUAD(address) (*(em_quad *)(address))
#endif

/* Transpose a 4 x 4 block. */
SSMBC_INLINE void transpose_block(const double *from, int64_t from_stride, double *to, int64_t to_stride) {
#ifdef EM_HAS_QUADS
    const em_quad a = EM_QUAD(from), b = EM_QUAD(from + from_stride);
    const em_quad c = EM_QUAD(from + 2 * from_stride), d = EM_QUAD(from + 3 * from_stride);
    const em_quad low_ac = __builtin_shufflevector(a, c, 0, 1, 4, 5), high_ac = __builtin_shufflevector(a, c, 2, 3, 6, 7);
    const em_quad low_bd = __builtin_shufflevector(b, d, 0, 1, 4, 5), high_bd = __builtin_shufflevector(b, d, 2, 3, 6, 7);
    EM_QUAD(to) = __builtin_shufflevector(low_ac, low_bd, 0, 4, 2, 6);
    EM_QUAD(to + to_stride) = __builtin_shufflevector(low_ac, low_bd, 1, 5, 3, 7);
    EM_QUAD(to + 2 * to_stride) = __builtin_shufflevector(high_ac, high_bd, 0, 4, 2, 6);
    EM_QUAD(to + 3 * to_stride) = __builtin_shufflevector(high_ac, high_bd, 1, 5, 3, 7);
#else
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) to[j * to_stride + i] = from[i * from_stride + j];
#endif
}

/* The squared distances of four rows of F values from `mean`. */
SSMBC_INLINE void four_distances(int64_t F, const double *x, const double *mean, const double *precision, double *out) {
    double total[4] = {0};
    int64_t j = 0;
#ifdef EM_HAS_QUADS
    em_quad lanes[4] = {{0}}, across[4];
    for (; j + 4 <= F; j += 4)
        for (int i = 0; i < 4; i++) {
            const em_quad error = EM_QUAD(x + i * F + j) - EM_QUAD(mean + j);
            lanes[i] += error * error * EM_QUAD(precision + j);
        }
    transpose_block((const double *)lanes, 4, (double *)across, 4);
    EM_QUAD(total) = (across[0] + across[1]) + (across[2] + across[3]);
#endif
    for (; j < F; j++)
        for (int i = 0; i < 4; i++) total[i] += (x[i * F + j] - mean[j]) * (x[i * F + j] - mean[j]) * precision[j];
    for (int i = 0; i < 4; i++) out[i] = total[i];
}

#endif

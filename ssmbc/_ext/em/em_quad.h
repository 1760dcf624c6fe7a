/* Four doubles at a time, for the loops that compilers do not vectorize well by themselves. */
#ifndef SSMBC_EM_QUAD_H
#define SSMBC_EM_QUAD_H

#include <stdint.h>

#include "em_types.h"
#include "simd.h"

#if defined(__has_builtin)
#if __has_builtin(__builtin_shufflevector)
#define EM_HAS_QUADS
#endif
#endif

#ifdef EM_HAS_QUADS
typedef double em_quad __attribute__((vector_size(32), aligned(8), may_alias));
typedef double em_pair __attribute__((vector_size(16), aligned(8), may_alias));
#define EM_QUAD(address) (*(em_quad *)(address))
#define EM_JOIN(low, high) __builtin_shufflevector(*(const em_pair *)(low), *(const em_pair *)(high), 0, 1, 2, 3)
#endif

SSMBC_INLINE void add_quad(double *restrict total, const double *restrict values) {
#ifdef EM_HAS_QUADS
    EM_QUAD(total) += EM_QUAD(values);
#else
    for (int i = 0; i < 4; i++) total[i] += values[i];
#endif
}

/* Transpose the 4 x 4 block that starts at column j of four rows. */
SSMBC_INLINE void transpose_block(const double *const *x, int64_t j, double *to, int64_t to_stride) {
#ifdef EM_HAS_QUADS
    const double *a = x[0] + j, *b = x[1] + j, *c = x[2] + j, *d = x[3] + j;
    const em_quad low_ac = EM_JOIN(a, c), high_ac = EM_JOIN(a + 2, c + 2);
    const em_quad low_bd = EM_JOIN(b, d), high_bd = EM_JOIN(b + 2, d + 2);
    EM_QUAD(to) = __builtin_shufflevector(low_ac, low_bd, 0, 4, 2, 6);
    EM_QUAD(to + to_stride) = __builtin_shufflevector(low_ac, low_bd, 1, 5, 3, 7);
    EM_QUAD(to + 2 * to_stride) = __builtin_shufflevector(high_ac, high_bd, 0, 4, 2, 6);
    EM_QUAD(to + 3 * to_stride) = __builtin_shufflevector(high_ac, high_bd, 1, 5, 3, 7);
#else
    for (int i = 0; i < 4; i++)
        for (int at = 0; at < 4; at++) to[at * to_stride + i] = x[i][j + at];
#endif
}

/* Transpose the columns from j on of n rows, into F x n `columns`. */
SSMBC_INLINE void gather_columns(const double *const *x, int64_t n, int64_t j, int64_t F, double *restrict columns) {
    for (; j + 4 <= F; j += 4)
        for (int64_t first = 0; first < n; first += 4) transpose_block(x + first, j, columns + j * n + first, n);
    for (; j < F; j++)
        for (int64_t i = 0; i < n; i++) columns[j * n + i] = x[i][j];
}

/* Transpose four columns from j on of a tile into `to`, and add the squares of (scale * x - shift) to `total`. */
SSMBC_INLINE void gather_squares(const double *const *x, int64_t j, const double *scale, const double *shift,
                                 double *restrict to, double *restrict total) {
#ifdef EM_HAS_QUADS
    const double s0 = scale[0], s1 = scale[1], s2 = scale[2], s3 = scale[3];
    const double m0 = shift[0], m1 = shift[1], m2 = shift[2], m3 = shift[3];
    for (int64_t first = 0; first < EM_TILE; first += 4) {
        em_quad block[4];
        transpose_block(x + first, j, (double *)block, 4);
        for (int at = 0; at < 4; at++) EM_QUAD(to + at * EM_TILE + first) = block[at];
        const em_quad a = block[0] * s0 - m0, b = block[1] * s1 - m1, c = block[2] * s2 - m2, d = block[3] * s3 - m3;
        EM_QUAD(total + first) = EM_QUAD(total + first) + a * a + b * b + c * c + d * d;
    }
#else
    for (int at = 0; at < 4; at++)
        for (int i = 0; i < EM_TILE; i++) {
            const double error = (to[at * EM_TILE + i] = x[i][j + at]) * scale[at] - shift[at];
            total[i] += error * error;
        }
#endif
}

#endif

/* Small dense matrices, row-major. At these sizes a call to LAPACK costs more than the arithmetic, and it could not
 * start from the last iteration's eigenvectors. */
#ifndef SSMBC_GAUSSIAN_MATRIX_H
#define SSMBC_GAUSSIAN_MATRIX_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "simd.h"

/* A feature is a combination of the others if they leave less than this share of its variance, which is about what
 * rounding leaves after sums over a million rows. */
#define COLLINEAR 1e-12
#define MOST_PASSES 30 /* of Jacobi's method, which converges quadratically and needs fewer than ten */

SSMBC_INLINE void add_scaled(double *restrict to, double scale, const double *restrict from, int64_t n) {
    for (int64_t i = 0; i < n; i++) to[i] += scale * from[i];
}

SSMBC_INLINE void set_scaled(double *to, double scale, const double *from, int64_t n) {
    for (int64_t i = 0; i < n; i++) to[i] = scale * from[i];
}

SSMBC_INLINE double dot(const double *a, const double *b, int64_t n) {
    double part[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= n; i += 4)
        for (int lane = 0; lane < 4; lane++) part[lane] += a[i + lane] * b[i + lane];
    for (; i < n; i++) part[0] += a[i] * b[i];
    return (part[0] + part[1]) + (part[2] + part[3]);
}

/* The sum of the logs of every `step`th value, with few calls of log. Not finite if a value is not positive. */
SSMBC_INLINE double add_logs(const double *values, int64_t n, int64_t step) {
    double total = 0.0, product = 1.0;
    for (int64_t i = 0; i < n; i++) {
        const double value = values[i * step], next = product * value;
        if (next > 1e-300 && next < 1e300) product = next;
        else total += log(value);
    }
    return total + log(product);
}

/* The lower Cholesky factor, with reciprocals on its diagonal. Returns the log determinant, or NaN if singular. */
SSMBC_INLINE double cholesky(const double *A, double *L, int64_t d) {
    for (int64_t j = 0; j < d; j++) {
        const double pivot = A[j * d + j] - dot(L + j * d, L + j * d, j);
        if (!(pivot > COLLINEAR * A[j * d + j] && pivot > 0)) return NAN;
        const double scale = L[j * d + j] = 1 / sqrt(pivot);
        for (int64_t i = j + 1; i < d; i++) L[i * d + j] = (A[i * d + j] - dot(L + i * d, L + j * d, j)) * scale;
    }
    return -2 * add_logs(L, d, d + 1);
}

/* The inverse of L L', from such a factor, which is overwritten. */
SSMBC_INLINE void invert(double *L, double *inverse, int64_t d) {
    for (int64_t i = 0; i < d; i++) {
        memset(inverse, 0, i * sizeof(double));
        for (int64_t j = 0; j < i; j++) add_scaled(inverse, L[i * d + j], L + j * d, j + 1);
        set_scaled(L + i * d, -L[i * d + i], inverse, i);
    }
    memset(inverse, 0, d * d * sizeof(double));
    for (int64_t i = 0; i < d; i++)
        for (int64_t j = 0; j <= i; j++) add_scaled(inverse + j * d, L[i * d + j], L + i * d, i + 1);
}

/* x = (L L')^-1 b, from such a factor, by forward and back substitution. */
SSMBC_INLINE void solve(const double *L, const double *b, double *x, int64_t d) {
    for (int64_t i = 0; i < d; i++) x[i] = (b[i] - dot(L + i * d, x, i)) * L[i * d + i];
    for (int64_t i = d - 1; i >= 0; i--) {
        x[i] *= L[i * d + i];
        add_scaled(x, -x[i], L + i * d, i);
    }
}

SSMBC_INLINE void set_identity(double *A, int64_t d) {
    memset(A, 0, d * d * sizeof(double));
    for (int64_t i = 0; i < d; i++) A[i * d + i] = 1.0;
}

/* turned = axes W axes': the symmetric W in the coordinates of the axes. `row` is scratch. */
SSMBC_INLINE void turn_to(const double *axes, const double *W, double *turned, double *row, int64_t d) {
    for (int64_t i = 0; i < d; i++) {
        for (int64_t j = 0; j < d; j++) row[j] = dot(axes + i * d, W + j * d, d);
        for (int64_t j = 0; j <= i; j++) turned[i * d + j] = turned[j * d + i] = dot(row, axes + j * d, d);
    }
}

/* A = axes' diag(spreads) axes. */
SSMBC_INLINE void compose(const double *axes, const double *spreads, double *A, int64_t d) {
    memset(A, 0, d * d * sizeof(double));
    for (int64_t i = 0; i < d; i++) {
        for (int64_t a = 0; a < d; a++) add_scaled(A + i * d, spreads[a] * axes[a * d + i], axes + a * d, d);
        for (int64_t j = 0; j < i; j++) A[j * d + i] = A[i * d + j];
    }
}

SSMBC_INLINE void rotate_rows(double *restrict a, double *restrict b, double c, double s, int64_t d) {
    for (int64_t i = 0; i < d; i++) {
        const double first = a[i], second = b[i];
        a[i] = c * first + s * second;
        b[i] = c * second - s * first;
    }
}

/* Turn the axes i and j of the symmetric T through the angle with cosine c and sine s. */
SSMBC_INLINE void rotate(double *T, int64_t i, int64_t j, double c, double s, int64_t d) {
    double *a = T + i * d, *b = T + j * d;
    const double ii = a[i], ij = a[j], jj = b[j];
    rotate_rows(a, b, c, s, d);
    a[i] = c * c * ii + 2 * c * s * ij + s * s * jj;
    b[j] = s * s * ii - 2 * c * s * ij + c * c * jj;
    a[j] = b[i] = c * s * (jj - ii) + (c * c - s * s) * ij;
    for (int64_t r = 0; r < d; r++) {
        const double first = a[r], second = b[r];
        T[r * d + i] = first;
        T[r * d + j] = second;
    }
}

/* The cosine and sine of the angle t that maximizes p cos 2t + q sin 2t. */
SSMBC_INLINE void best_angle(double p, double q, double *c, double *s) {
    const double far = sqrt(p * p + q * q) + fabs(p), scale = 1 / sqrt(far * far + q * q);
    *c = (p >= 0 ? far : q) * scale;
    *s = (p >= 0 ? q : far) * scale;
}

/* Jacobi's method: turn T and the axes until T's diagonal falls, and no squared correlation in it exceeds `least`. */
SSMBC_INLINE void diagonalize(double *T, double *axes, double least, int64_t d) {
    for (int pass = 0, has_turned = 1; has_turned && pass < MOST_PASSES; pass++) {
        has_turned = 0;
        for (int64_t i = 0; i < d; i++)
            for (int64_t j = i + 1; j < d; j++) {
                const double ii = T[i * d + i], ij = T[i * d + j], jj = T[j * d + j];
                if (ii >= jj && ij * ij <= least * fabs(ii * jj)) continue;
                double c, s;
                best_angle(0.5 * (ii - jj), ij, &c, &s);
                rotate(T, i, j, c, s, d);
                rotate_rows(axes + i * d, axes + j * d, c, s, d);
                has_turned = 1;
            }
    }
}

#endif

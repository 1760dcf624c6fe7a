/* The passes over rows that logistic regression makes. X holds one feature per line, and `n`, the length of a line,
 * is a multiple of LOGISTIC_LANES. Sums run in that many separate lanes, which lets the compiler vectorize them. */
#ifndef SSMBC_LOGISTIC_H
#define SSMBC_LOGISTIC_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "simd.h"

#define LOGISTIC_LANES 16

/* exp(x) for x <= 0, to a relative error below 1e-12. */
SSMBC_INLINE double logistic_exp(double x) {
    const double shifter = 6755399441055744.0 + 1023.0; /* Adding it leaves the biased exponent in the low bits. */
    x = x < -700.0 ? -700.0 : x;
    double power = x * 1.4426950408889634 + shifter;
    const double r = x - (power - shifter) * 0.6931471805599453, r2 = r * r, r4 = r2 * r2;
    const double low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
    const double middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
    const double high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800);
    uint64_t bits;
    memcpy(&bits, &power, sizeof bits);
    bits <<= 52;
    memcpy(&power, &bits, sizeof bits);
    return (low + r4 * (middle + r4 * high)) * power;
}

SSMBC_INLINE double logistic_dot(const double *a, const double *b, int64_t n) {
    double lanes[LOGISTIC_LANES] = {0.0};
    int64_t i = 0;
    for (; i + LOGISTIC_LANES <= n; i += LOGISTIC_LANES)
        for (int lane = 0; lane < LOGISTIC_LANES; lane++) lanes[lane] += a[i + lane] * b[i + lane];
    double sum = 0.0;
    for (; i < n; i++) sum += a[i] * b[i];
    for (int lane = 0; lane < 4; lane++) sum += (lanes[lane] + lanes[lane + 4]) + (lanes[lane + 8] + lanes[lane + 12]);
    return sum;
}

/* out[j] = X[columns[j]] . values, for j < d. */
SSMBC_INLINE void project_body(const double *X, const int64_t *columns, int64_t d, int64_t n, const double *values,
                               double *out) {
    for (int64_t j = 0; j < d; j++) out[j] = logistic_dot(X + columns[j] * n, values, n);
}
SSMBC_DISPATCH(project, (const double *X, const int64_t *columns, int64_t d, int64_t n, const double *values,
                         double *out), (X, columns, d, n, values, out))

/* out = the sum of coefficients[j] * X[columns[j]], over j < d. */
SSMBC_INLINE void combine_body(const double *X, const int64_t *columns, int64_t d, int64_t n,
                               const double *coefficients, double *__restrict out) {
    int64_t j = 0;
    memset(out, 0, n * sizeof *out);
    for (; j + 4 <= d; j += 4) {
        const double *x0 = X + columns[j] * n, *x1 = X + columns[j + 1] * n;
        const double *x2 = X + columns[j + 2] * n, *x3 = X + columns[j + 3] * n, *c = coefficients + j;
        for (int64_t i = 0; i < n; i++) out[i] += c[0] * x0[i] + c[1] * x1[i] + c[2] * x2[i] + c[3] * x3[i];
    }
    for (; j < d; j++)
        for (int64_t i = 0; i < n; i++) out[i] += coefficients[j] * X[columns[j] * n + i];
}
SSMBC_DISPATCH(combine, (const double *X, const int64_t *columns, int64_t d, int64_t n, const double *coefficients,
                         double *out), (X, columns, d, n, coefficients, out))

/* Add step * direction to the m lines of scores, and write the probabilities there and weights * (probabilities -
 * targets). One line stands for two classes. `scratch` holds 2 n values. */
SSMBC_INLINE void move_scores_body(int64_t m, int64_t n, double step, const double *direction, const double *targets,
                                   const double *weights, double *__restrict scores, double *__restrict probabilities,
                                   double *__restrict residuals, double *__restrict scratch) {
    if (m == 1) {
        for (int64_t i = 0; i < n; i++) {
            const double score = scores[i] + step * direction[i], odds = logistic_exp(-fabs(score));
            scores[i] = score;
            probabilities[i] = (score > 0.0 ? 1.0 : odds) / (1.0 + odds);
            residuals[i] = weights[i] * (probabilities[i] - targets[i]);
        }
        return;
    }
    double *largest = scratch, *total = scratch + n;
    for (int64_t i = 0; i < n; i++) largest[i] = -HUGE_VAL, total[i] = 0.0;
    for (int64_t line = 0; line < m * n; line += n)
        for (int64_t i = 0; i < n; i++) {
            scores[line + i] += step * direction[line + i];
            largest[i] = scores[line + i] > largest[i] ? scores[line + i] : largest[i];
        }
    for (int64_t line = 0; line < m * n; line += n)
        for (int64_t i = 0; i < n; i++) {
            probabilities[line + i] = logistic_exp(scores[line + i] - largest[i]);
            total[i] += probabilities[line + i];
        }
    for (int64_t line = 0; line < m * n; line += n)
        for (int64_t i = 0; i < n; i++) {
            probabilities[line + i] /= total[i];
            residuals[line + i] = weights[i] * (probabilities[line + i] - targets[line + i]);
        }
}
SSMBC_DISPATCH(move_scores, (int64_t m, int64_t n, double step, const double *direction, const double *targets,
                             const double *weights, double *scores, double *probabilities, double *residuals,
                             double *scratch),
               (m, n, step, direction, targets, weights, scores, probabilities, residuals, scratch))

/* The lower triangle of the unpenalized Hessian, of side m d. `scratch` holds 2 n values. */
SSMBC_INLINE void fill_hessian_body(const double *X, const int64_t *columns, int64_t d, int64_t m, int64_t n,
                                    const double *weights, const double *probabilities, double *hessian,
                                    double *__restrict scratch) {
    double *curvature = scratch, *weighted = scratch + n;
    const int64_t size = m * d;
    for (int64_t a = 0; a < m; a++)
        for (int64_t b = 0; b <= a; b++) {
            double *block = hessian + a * d * size + b * d;
            const double same = a == b;
            for (int64_t i = 0; i < n; i++)
                curvature[i] = weights[i] * probabilities[a * n + i] * (same - probabilities[b * n + i]);
            for (int64_t j = 0; j < d; j++) {
                for (int64_t i = 0; i < n; i++) weighted[i] = curvature[i] * X[columns[j] * n + i];
                project_body(X, columns, j + 1, n, weighted, block + j * size);
                for (int64_t k = 0; k < j; k++) block[k * size + j] = block[j * size + k];
            }
        }
}
SSMBC_DISPATCH(fill_hessian, (const double *X, const int64_t *columns, int64_t d, int64_t m, int64_t n,
                              const double *weights, const double *probabilities, double *hessian, double *scratch),
               (X, columns, d, m, n, weights, probabilities, hessian, scratch))

/* Overwrite a lower triangle with its Cholesky factor. Pivots are kept positive: the factor only steers the search. */
SSMBC_INLINE void factorize_body(double *matrix, int64_t size) {
    for (int64_t i = 0; i < size; i++) {
        double *line = matrix + i * size;
        for (int64_t j = 0; j < i; j++)
            line[j] = (line[j] - logistic_dot(line, matrix + j * size, j)) / matrix[j * size + j];
        const double pivot = line[i] - logistic_dot(line, line, i), least = 1e-10 * line[i] + 1e-30;
        line[i] = sqrt(pivot > least ? pivot : least);
    }
}
SSMBC_DISPATCH(factorize, (double *matrix, int64_t size), (matrix, size))

/* Overwrite `vector` with the solution of factor factor' x = vector. */
SSMBC_INLINE void solve_body(const double *factor, int64_t size, double *__restrict vector) {
    for (int64_t i = 0; i < size; i++)
        vector[i] = (vector[i] - logistic_dot(factor + i * size, vector, i)) / factor[i * size + i];
    for (int64_t i = size - 1; i >= 0; i--) {
        const double value = vector[i] /= factor[i * size + i];
        for (int64_t j = 0; j < i; j++) vector[j] -= value * factor[i * size + j];
    }
}
SSMBC_DISPATCH(solve, (const double *factor, int64_t size, double *vector), (factor, size, vector))

#endif

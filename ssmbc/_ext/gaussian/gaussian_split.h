/* Starts with one component more: a component is cut in half across one of its long axes. */
#ifndef SSMBC_GAUSSIAN_SPLIT_H
#define SSMBC_GAUSSIAN_SPLIT_H

#include "gaussian_matrix.h"
#include "gaussian_state.h"

#define POWER_STEPS 8                /* an axis need not be exact: any direction gives a sound cut */
#define HALF_MEAN 0.7978845608028654 /* of the upper half of a standard normal */

/* One standard deviation along each of the leading axes of C, a covariance of standardized features, which is whole
 * or its diagonal alone. Each axis is taken out of C in turn. `v` is scratch. */
static inline void find_long_axes(double *C, int is_full, int64_t d, int64_t n_axes, double *steps, double *v) {
    const int64_t stride = is_full ? d + 1 : 1;
    memset(steps, 0, n_axes * d * sizeof(double));
    for (double *step = steps; step < steps + n_axes * d; step += d) {
        int64_t widest = 0; /* the first of those that tie but for rounding */
        for (int64_t i = 1; i < d; i++) widest = C[i * stride] > (1 + 1e-9) * C[widest * stride] ? i : widest;
        if (!(C[widest * stride] > 0)) return;
        if (!is_full) {
            step[widest] = sqrt(C[widest]);
            C[widest] = 0.0;
            continue;
        }
        step[widest] = 1.0;
        for (int power = 0; power < POWER_STEPS; power++) {
            memcpy(v, step, d * sizeof(double));
            for (int64_t i = 0; i < d; i++) step[i] = dot(C + i * d, v, d);
            const double variance = dot(step, v, d);
            set_scaled(step, variance > 0 ? 1 / sqrt(variance) : 0.0, step, d);
        }
        for (int64_t i = 0; i < d; i++) add_scaled(C + i * d, -step[i], step, d);
    }
}

/* Write m's sums from those of one component fewer, whose scatters have `size` entries. Component k is cut in half as
 * a normal one would be, and its second half comes last. */
static inline void split_sums(
    EMState *m, const double *counts, const double *centers, const double *scatters, int64_t size, int64_t k,
    const double *step
) {
    const int64_t last = m->G - 1, d = m->d, stride = size == m->size ? 1 : d + 1;
    memcpy(m->counts, counts, last * sizeof(double));
    memcpy(m->centers, centers, last * d * sizeof(double));
    for (int64_t c = 0; c < last; c++)
        for (int64_t i = 0; i < m->size; i++) m->scatters[c * m->size + i] = scatters[c * size + i * stride];
    double *scatter = m->scatters + k * m->size;
    const double half = counts[k] / 2, between = half * HALF_MEAN * HALF_MEAN;
    m->counts[k] = m->counts[last] = half;
    m->counts[last + 1] = counts[last];
    set_scaled(scatter, 0.5, scatter, m->size);
    for (int64_t i = 0; i < d; i++) {
        m->centers[k * d + i] = centers[k * d + i] - HALF_MEAN * step[i];
        m->centers[last * d + i] = centers[k * d + i] + HALF_MEAN * step[i];
        if (m->orientation == 'I') scatter[i] -= between * step[i] * step[i];
        else add_scaled(scatter + i * d, -between * step[i], step, d);
    }
    memcpy(m->scatters + last * m->size, scatter, m->size * sizeof(double));
}

#endif

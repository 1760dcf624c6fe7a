/* A short way through EM for EEE without noise, which is linear discriminant analysis with soft classes.
 *
 * With one covariance S, the log density of x in component k is  x' S^-1 mean_k - mean_k' S^-1 mean_k / 2  plus a term
 * that all components share, and S is the rows' total scatter less that between the means. A row then costs G d and
 * not G d^2. No component's own scatter is known, and the subtraction loses the digits of far components, so this
 * serves only a run that asks for it. */
#ifndef SSMBC_GAUSSIAN_POOLED_H
#define SSMBC_GAUSSIAN_POOLED_H

#include "gaussian_matrix.h"
#include "gaussian_state.h"

/* The M-step's covariances, once the proportions and means are set. */
SSMBC_INLINE void fit_pooled(EMState *m) {
    const int64_t G = m->G, d = m->d, size = m->size;
    memcpy(m->covariances, m->second_moment, size * sizeof(double));
    if (m->ridge) add_scaled(m->covariances, 1.0, m->ridge, size);
    EACH_COMPONENT {
        const double *mean = m->means + k * d;
        for (int64_t i = 0; i < d; i++) add_scaled(m->covariances + i * d, -m->proportions[k] * mean[i], mean, d);
    }
    for (int64_t k = 1; k < G; k++) memcpy(m->covariances + k * size, m->covariances, size * sizeof(double));
}

/* Write each component's slopes S^-1 mean_k, and take mean_k' S^-1 mean_k / 2 from its offset. The shared term
 * x' S^-1 x / 2 is taken too, as its mean over the rows, so that the log-likelihood comes out whole. A ridge counts
 * there as spread of the rows. */
SSMBC_INLINE void find_discriminants(EMState *m, double *offsets) {
    const int64_t G = m->G, d = m->d;
    double shared = d;
    EACH_COMPONENT {
        solve(m->factors, m->means + k * d, m->slopes + k * d, d);
        const double length = dot(m->slopes + k * d, m->means + k * d, d);
        offsets[k] -= 0.5 * length;
        shared += m->proportions[k] * length;
    }
    EACH_COMPONENT offsets[k] -= 0.5 * shared;
}

/* out = offset + slopes' x, for the rows x of a tile. */
SSMBC_INLINE void score_tile_linearly(const EMState *m, int64_t k, const lanes *x, double offset, lanes *out) {
    lanes score[PACKS];
    EACH_PACK score[p] = (lanes){0} + offset;
    for (int64_t i = 0; i < m->d; i++) {
        const double slope = m->slopes[k * m->d + i];
        EACH_PACK score[p] += slope * x[i * PACKS + p];
    }
    EACH_PACK out[p] = score[p];
}

#endif

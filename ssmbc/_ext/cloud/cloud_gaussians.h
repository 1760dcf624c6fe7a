/* EM for one Gaussian mixture on whitened points, in single precision, CLOUD_TILE rows at a time.
 *
 * A row is its T terms: 1, its W coordinates and, if each component has its own shape, their products in pairs. A log
 * density is then a dot product with the terms, and the M-step needs only their weighted sums. */
#ifndef SSMBC_CLOUD_GAUSSIANS_H
#define SSMBC_CLOUD_GAUSSIANS_H

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-loop-unroll-and-jam", "no-tree-loop-distribute-patterns", "no-trapping-math", "no-math-errno")
#endif

#include <math.h>

#include "em/em_math.h"

#define CLOUD_TILE 64
#define CLOUD_LANES 8
#define CLOUD_NEGLIGIBLE (-16.0f) /* a log posterior that single precision cannot tell from 0 beside the best one */
#define CLOUD_FAR (-40.0f)        /* a component that stays below this in all rows of a tile sits out */
#define CLOUD_REST 3              /* for so many sweeps there */
#define EACH_ROW EM_EACH(CLOUD_TILE)

typedef struct {
    int64_t N, K, W, T;
    int own_shapes;
    const float *terms;          /* tiles x T x CLOUD_TILE; all 0 past the last row */
    const double *total, *floor; /* W x W: the points' scatter about 0, and what is added to each covariance */
    float *resp;                 /* K x N */
    double *size, *mean, *cov;   /* K, K x W, and W x W for each component or for all */
    float *sums, *coefficients;  /* K x T x CLOUD_LANES, and K x T */
    float *log_p;                /* K x CLOUD_TILE */
    double *square, *overall;    /* W x W: scratch, and the inverse of the covariance of all the points */
    double *line;                /* W */
    uint8_t *rest;               /* tiles x K: the sweeps that a component has yet to sit out */
} cloud_mixture;

/* exp(x) for x <= 0, to about 3e-7, and exactly 0 below CLOUD_NEGLIGIBLE. */
SSMBC_INLINE float cloud_exp(float x) {
    const float rounder = 12582912.0f, held = x > CLOUD_NEGLIGIBLE ? x : CLOUD_NEGLIGIBLE; /* as in em_exp_held */
    float power = held * 1.44269504f + rounder;
    const float r = held - (power - rounder) * 0.693147181f, r2 = r * r;
    const float series = (1 + r) + r2 * ((0.5f + r * (1.0f / 6)) + r2 * (1.0f / 24 + r * (1.0f / 120) + r2 * (1.0f / 720)));
    uint32_t bits;
    memcpy(&bits, &power, sizeof bits);
    bits = (bits + 127) << 23;
    memcpy(&power, &bits, sizeof bits);
    return x > CLOUD_NEGLIGIBLE ? series * power : 0.0f;
}

SSMBC_INLINE void subtract_multiple(double *restrict to, double factor, const double *restrict from, int64_t n) {
    int64_t j = 0;
    for (; j + 8 <= n; j += 8) EM_EACH(8) to[j + i] -= factor * from[j + i];
    for (; j < n; j++) to[j] -= factor * from[j];
}

/* Invert a positive definite matrix in place by Gauss and Jordan's elimination. Returns its log determinant. */
SSMBC_INLINE double invert(double *matrix, int64_t W) {
    double log_det = 0.0;
    for (int64_t p = 0; p < W; p++) {
        double *line = matrix + p * W;
        const double pivot = em_larger(line[p], 1e-12), inverse = 1.0 / pivot;
        log_det += em_log(pivot), line[p] = 1.0;
        for (int64_t j = 0; j < W; j++) line[j] *= inverse;
        for (double *other = matrix; other < matrix + W * W; other += W) {
            const double factor = other[p];
            if (other == line) continue;
            subtract_multiple(other, factor, line, W);
            other[p] = -factor * inverse;
        }
    }
    return log_det;
}

/* The product of a symmetric matrix and a vector, in `out`. Returns its dot product with the vector. */
SSMBC_INLINE double multiply(const double *matrix, const double *vector, int64_t W, double *restrict out) {
    double form = 0.0;
    memset(out, 0, W * sizeof(double));
    for (int64_t a = 0; a < W; a++) subtract_multiple(out, -vector[a], matrix + a * W, W);
    for (int64_t a = 0; a < W; a++) form += out[a] * vector[a];
    return form;
}

/* The inverse of the shared covariance, which is that of all points less a term for each mean (Sherman and Morrison). */
SSMBC_INLINE void invert_shared(const cloud_mixture *m, double *precision) {
    const int64_t W = m->W;
    memcpy(precision, m->overall, W * W * sizeof(double));
    for (int64_t k = 0; k < m->K; k++) {
        const double share = m->size[k] / m->N, form = multiply(precision, m->mean + k * W, W, m->line);
        const double factor = -share / em_larger(1.0 - share * form, 1e-12);
        for (int64_t a = 0; a < W; a++) subtract_multiple(precision + a * W, factor * m->line[a], m->line, W);
    }
}

/* Take the sum of one term out of its lanes. */
SSMBC_INLINE double take_sum(const cloud_mixture *m, int64_t k, int64_t term) {
    float *lanes = m->sums + (k * m->T + term) * CLOUD_LANES;
    const float sum = ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) + ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
    EM_EACH(CLOUD_LANES) lanes[i] = 0.0f;
    return sum;
}

/* From the sums to sizes, means and covariances. One of a component's own counts W + 2 rows of the pooled one.
 * A shared one is needed only at the `last`. */
SSMBC_INLINE void fit_moments(const cloud_mixture *m, int last) {
    const int64_t W = m->W;
    double *restrict within = m->square;
    memcpy(within, m->total, W * W * sizeof(double));
    for (int64_t k = 0; k < m->K; k++) {
        double *restrict mean = m->mean + k * W;
        const double size = m->size[k] = em_larger(take_sum(m, k, 0), 1e-6);
        for (int64_t a = 0; a < W; a++) mean[a] = take_sum(m, k, 1 + a) / size;
        for (int64_t a = 0; a < W && (last || m->own_shapes); a++)
            subtract_multiple(within + a * W, size * mean[a], mean, W);
    }
    if (last && !m->own_shapes)
        for (int64_t cell = 0; cell < W * W; cell++) m->cov[cell] = within[cell] / m->N + m->floor[cell];
    for (int64_t k = 0; k < m->K && m->own_shapes; k++) {
        const double *mean = m->mean + k * W, size = m->size[k], prior = (W + 2.0) / m->N, share = 1.0 / (size + W + 2);
        double *cov = m->cov + k * W * W;
        for (int64_t a = 0, term = 1 + W; a < W; a++)
            for (int64_t b = a; b < W; b++, term++) {
                const double scatter = take_sum(m, k, term) - size * mean[a] * mean[b];
                cov[a * W + b] = cov[b * W + a] = (scatter + prior * within[a * W + b]) * share + m->floor[a * W + b];
            }
    }
}

/* From the moments to the coefficients. What a shared covariance adds to every component alike is left out. */
SSMBC_INLINE void fit_coefficients(const cloud_mixture *m) {
    const int64_t W = m->W;
    double *precision = m->square, log_det = 0.0;
    if (!m->own_shapes) invert_shared(m, precision);
    for (int64_t k = 0; k < m->K; k++) {
        float *coefficient = m->coefficients + k * m->T;
        if (m->own_shapes) log_det = invert(memcpy(precision, m->cov + k * W * W, W * W * sizeof(double)), W);
        const double form = multiply(precision, m->mean + k * W, W, m->line);
        coefficient[0] = (float)(em_log(m->size[k] / m->N) - 0.5 * (log_det + form));
        for (int64_t a = 0, term = 1 + W; a < W; a++) {
            coefficient[1 + a] = (float)m->line[a];
            for (int64_t b = a; b < W && m->own_shapes; b++)
                coefficient[term++] = (float)(precision[a * W + b] * (a == b ? -0.5 : -1.0));
        }
    }
}

/* Add a tile's terms, weighted by its posteriors, to one component's sums. */
SSMBC_INLINE void add_tile(const float *restrict x, int64_t T, const float *restrict resp, float *restrict sums) {
    float r[CLOUD_TILE];
    EACH_ROW r[i] = resp[i];
    for (int64_t term = 0; term < T; term++, x += CLOUD_TILE, sums += CLOUD_LANES) EM_EACH(CLOUD_LANES) {
        const float low = r[i] * x[i] + r[i + 8] * x[i + 8] + r[i + 16] * x[i + 16] + r[i + 24] * x[i + 24];
        const float high = r[i + 32] * x[i + 32] + r[i + 40] * x[i + 40] + r[i + 48] * x[i + 48] + r[i + 56] * x[i + 56];
        sums[i] += low + high;
    }
}

SSMBC_INLINE int any_above(const float *values, float bound) {
    int above = 0;
    EACH_ROW above |= values[i] > bound;
    return above;
}

/* The E-step of a tile, and its share of the next sums. The `last` sweep rests no component, keeps the posteriors, and
 * returns the tile's log-likelihood. */
SSMBC_INLINE double sweep_tile(const cloud_mixture *m, int64_t tile, int last) {
    const int64_t K = m->K, T = m->T, row = tile * CLOUD_TILE, n = m->N - row < CLOUD_TILE ? m->N - row : CLOUD_TILE;
    const float *terms = m->terms + tile * T * CLOUD_TILE;
    uint8_t *rest = m->rest + tile * K;
    float top[CLOUD_TILE], total[CLOUD_TILE];
    double loglik = 0.0;
    EACH_ROW top[i] = -INFINITY, total[i] = 0.0f;
    for (int64_t k = 0; k < K; k++) {
        const float *coefficient = m->coefficients + k * T;
        float log_p[CLOUD_TILE], *kept = m->log_p + k * CLOUD_TILE;
        if ((rest[k] = last || !rest[k] ? 0 : rest[k] - 1)) continue;
        EACH_ROW log_p[i] = 0.0f;
        for (int64_t term = 0; term < T; term++) EACH_ROW log_p[i] += coefficient[term] * terms[term * CLOUD_TILE + i];
        EACH_ROW kept[i] = log_p[i], top[i] = log_p[i] > top[i] ? log_p[i] : top[i];
    }
    for (int64_t k = 0; k < K; k++) {
        float *p = m->log_p + k * CLOUD_TILE;
        if (rest[k]) continue;
        EACH_ROW p[i] -= top[i];
        if (any_above(p, CLOUD_NEGLIGIBLE))
            EACH_ROW total[i] += p[i] = cloud_exp(p[i]);
        else
            rest[k] = any_above(p, CLOUD_FAR) ? 1 : 1 + CLOUD_REST;
    }
    for (int64_t i = 0; i < n && last; i++) loglik += top[i] + em_log(total[i]);
    EACH_ROW total[i] = 1.0f / total[i];
    for (int64_t k = 0; k < K; k++) {
        float *p = m->log_p + k * CLOUD_TILE;
        if (!rest[k]) {
            EACH_ROW p[i] *= total[i];
            add_tile(terms, T, p, m->sums + k * T * CLOUD_LANES);
        }
        for (int64_t i = 0; i < n && last; i++) m->resp[k * m->N + row + i] = rest[k] ? 0.0f : p[i];
    }
    return loglik;
}

/* Iterate from the posteriors, and leave the last ones with their moments. Adds up the log-likelihood. */
SSMBC_INLINE void cloud_run_body(const cloud_mixture *m, int64_t sweeps, double *loglik) {
    const int64_t n_tiles = (m->N + CLOUD_TILE - 1) / CLOUD_TILE;
    for (int64_t k = 0; k < m->K; k++)
        for (int64_t tile = 0, row = 0; tile < n_tiles; tile++, row += CLOUD_TILE) {
            float resp[CLOUD_TILE] = {0};
            memcpy(resp, m->resp + k * m->N + row, (m->N - row < CLOUD_TILE ? m->N - row : CLOUD_TILE) * sizeof(float));
            if (any_above(resp, 0.0f)) add_tile(m->terms + row * m->T, m->T, resp, m->sums + k * m->T * CLOUD_LANES);
        }
    for (int64_t cell = 0; cell < m->W * m->W; cell++) m->overall[cell] = m->total[cell] / m->N + m->floor[cell];
    invert(m->overall, m->W);
    for (int64_t sweep = 0;; sweep++) {
        fit_moments(m, sweep == sweeps);
        if (sweep == sweeps) return;
        fit_coefficients(m);
        for (int64_t tile = 0; tile < n_tiles; tile++) *loglik += sweep_tile(m, tile, sweep == sweeps - 1);
    }
}
SSMBC_DISPATCH(cloud_run, (const cloud_mixture *m, int64_t sweeps, double *loglik), (m, sweeps, loglik))

#endif

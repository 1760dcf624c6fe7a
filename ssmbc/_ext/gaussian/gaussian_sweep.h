/* The E-step and the sums for the next M-step, in one pass over the rows. All 14 models share it. */
#ifndef SSMBC_GAUSSIAN_SWEEP_H
#define SSMBC_GAUSSIAN_SWEEP_H

#include <math.h>
#include <string.h>

#include "em/em_math.h"
#include "gaussian_pooled.h"
#include "gaussian_state.h"
#include "simd.h"

#define IMPOSSIBLE (-1e300)
#define NEGLIGIBLE 1e-14 /* a tile with less weight than this in a component is left out of that component's sums */

static inline int64_t count_totals(int64_t d, int is_diagonal) { return 1 + d + (is_diagonal ? d : d * (d + 1) / 2); }

SSMBC_INLINE double add_lanes(const double *values) {
    double total = 0.0;
    for (int lane = 0; lane < LANES; lane++) total += values[lane];
    return total;
}

/* out = offset - (the squared Mahalanobis distance) / 2, by forward substitution. */
SSMBC_INLINE void score_tile(const EMState *m, int64_t k, const lanes *x, double offset, lanes *out) {
    const int64_t d = m->d;
    const double *mean = m->means + k * d, *factor = m->factors + k * m->size;
    lanes *y = (lanes *)m->y, squares[PACKS], rest[PACKS];
    EACH_PACK squares[p] = (lanes){0};
    if (m->orientation == 'I') {
        for (int64_t i = 0; i < d; i++) {
            const double center = mean[i], scale = factor[i];
            EACH_PACK {
                const lanes scaled = (x[i * PACKS + p] - center) * scale;
                squares[p] += scaled * scaled;
            }
        }
    } else {
        for (int64_t i = 0; i < d; i++) {
            const double center = mean[i], *row = factor + i * d, scale = row[i];
            EACH_PACK rest[p] = x[i * PACKS + p] - center;
            for (int64_t j = 0; j < i; j++) {
                const double entry = row[j];
                EACH_PACK rest[p] -= entry * y[j * PACKS + p];
            }
            EACH_PACK y[i * PACKS + p] = rest[p] * scale;
        }
        for (int64_t i = 0; i < d; i++) EACH_PACK squares[p] += y[i * PACKS + p] * y[i * PACKS + p];
    }
    EACH_PACK out[p] = offset - 0.5 * squares[p];
}

SSMBC_INLINE void add_products(lanes *total, const lanes *a, const lanes *b) {
    lanes even = *total, odd = (lanes){0};
    for (int p = 0; p < PACKS; p += 2) {
        even += a[p] * b[p];
        odd += a[p + 1] * b[p + 1];
    }
    *total = even + odd;
}

/* Add to a component's first and second moments. They are taken about its mean, so that nothing cancels. The short
 * way needs only the first, about 0. */
SSMBC_INLINE void add_moments(const EMState *m, int64_t k, const lanes *x, const lanes *z, lanes *first) {
    const int64_t d = m->d;
    lanes *y = (lanes *)m->y, *second = first + d, weighted[PACKS];
    if (m->second_moment) {
        EACH_PACK weighted[p] = z[p]; /* a copy stays in registers */
        for (int64_t i = 0; i < d; i++) add_products(first + i, weighted, x + i * PACKS);
        return;
    }
    for (int64_t i = 0; i < d; i++) {
        const double center = m->means[k * d + i];
        lanes total = first[i];
        EACH_PACK {
            const lanes centered = x[i * PACKS + p] - center;
            y[i * PACKS + p] = centered;
            weighted[p] = centered * z[p];
            total += weighted[p];
        }
        first[i] = total;
        for (int64_t j = m->orientation == 'I' ? i : 0; j <= i; j++) add_products(second++, weighted, y + j * PACKS);
    }
}

/* Turn a component's totals over the lanes into its center and scatter. */
SSMBC_INLINE void finish_sums(EMState *m, int64_t k, const double *totals) {
    const int64_t d = m->d;
    const double count = m->counts[k], share = count > 0 ? 1 / count : 0, *second = totals + (1 + d) * LANES;
    double *shift = m->centers + k * d, *scatter = m->scatters + k * m->size;
    for (int64_t i = 0; i < d; i++) {
        shift[i] = add_lanes(totals + (1 + i) * LANES) * share;
        if (m->second_moment) continue;
        for (int64_t j = m->orientation == 'I' ? i : 0; j <= i; j++, second += LANES) {
            const double entry = add_lanes(second) - count * shift[i] * shift[j];
            if (m->orientation == 'I') scatter[i] = entry;
            else scatter[i * d + j] = scatter[j * d + i] = entry;
        }
    }
    if (!m->second_moment) add_scaled(shift, 1.0, m->means + k * d, d);
}

/* Write the log-likelihood, the entropy and the sums. If `scores` is not NULL, write only that: each row's log of
 * proportion times density, (G + 1) x n_tiles x TILE. */
SSMBC_INLINE void sweep_rows_body(const TiledRows *table, EMState *m, double *scores) {
    const int64_t G = m->G, d = m->d, n_totals = m->second_moment ? 1 + d : count_totals(d, m->orientation == 'I');
    const int64_t n_parts = G + (m->proportions[G] > 0 || scores);
    double *restrict z = m->z, *offsets = m->n;
    const double noise = m->proportions[G] > 0 ? log(m->proportions[G]) + m->log_noise : IMPOSSIBLE;
    double tops[TILE] = {0}, entropies[TILE] = {0}, top[TILE], sum[TILE];
    EACH_COMPONENT offsets[k] = log(m->proportions[k]) - 0.5 * (m->log_dets[k] + d * EM_LOG_2PI);
    if (m->second_moment) find_discriminants(m, offsets);
    memset(m->totals, 0, (G + 1) * n_totals * LANES * sizeof(double));

    for (int64_t t = 0; t < table->n_tiles; t++) {
        const lanes *x = (const lanes *)(table->tiles + t * d * TILE);
        const double *weight = table->weight + t * TILE, *label = table->label ? table->label + t * TILE : NULL;
        EACH_COMPONENT {
            if (m->second_moment) score_tile_linearly(m, k, x, offsets[k], (lanes *)(z + k * TILE));
            else score_tile(m, k, x, offsets[k], (lanes *)(z + k * TILE));
        }
        if (n_parts > G) EACH_ROW z[G * TILE + r] = noise;
        if (scores) {
            for (int64_t k = 0; k <= G; k++)
                memcpy(scores + (k * table->n_tiles + t) * TILE, z + k * TILE, TILE * sizeof(double));
            continue;
        }

        /* The posteriors, by a softmax over the components that the labels allow. */
        EACH_ROW top[r] = IMPOSSIBLE, sum[r] = 0.0;
        for (int64_t k = 0; k < n_parts; k++) {
            double *own = z + k * TILE;
            const double code = (double)k;
            if (label) EACH_ROW own[r] = (label[r] < 0) | (label[r] == code) ? own[r] : IMPOSSIBLE;
            EACH_ROW top[r] = own[r] > top[r] ? own[r] : top[r];
        }
        for (int64_t k = 0; k < n_parts; k++) EACH_ROW sum[r] += z[k * TILE + r] = em_exp(z[k * TILE + r] - top[r]);
        EACH_ROW {
            tops[r] += weight[r] * top[r];
            entropies[r] += weight[r] * em_log(sum[r]);
            sum[r] = weight[r] / sum[r];
        }

        /* Their weighted moments. */
        for (int64_t k = 0; k < n_parts; k++) {
            lanes *own = (lanes *)(z + k * TILE), *totals = (lanes *)m->totals + k * n_totals, count = {0};
            EACH_PACK count += own[p] *= ((const lanes *)sum)[p];
            if (add_lanes((const double *)&count) < NEGLIGIBLE) continue;
            *totals += count;
            if (k < G) add_moments(m, k, x, own, totals + 1);
        }
    }
    if (scores) return;
    m->loglik = m->entropy = 0.0;
    EACH_ROW m->loglik += tops[r] + entropies[r], m->entropy += entropies[r];
    for (int64_t k = 0; k <= G; k++) {
        m->counts[k] = add_lanes(m->totals + k * n_totals * LANES);
        if (k < G) finish_sums(m, k, m->totals + k * n_totals * LANES);
    }
}
SSMBC_DISPATCH(sweep_rows, (const TiledRows *table, EMState *m, double *scores), (table, m, scores))

#endif

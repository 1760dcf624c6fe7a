/* The second half of a sweep: a tile's rows, weighted by their posteriors, go into the sums of the M-step. */
#ifndef SSMBC_EM_SUMS_H
#define SSMBC_EM_SUMS_H

#include "em_gaps.h"
#include "em_thesis.h"

#if defined(_MSC_VER)
#include <intrin.h>
#define EM_PREFETCH(address)
SSMBC_INLINE int lowest_bit(uint32_t bits) {
    unsigned long position;
    _BitScanForward(&position, bits);
    return (int)position;
}
#else
#define EM_PREFETCH(address) __builtin_prefetch(address, 0, 2)
SSMBC_INLINE int lowest_bit(uint32_t bits) { return __builtin_ctz(bits); }
#endif

#define EM_NEGLIGIBLE 1e-7 /* a posterior below this adds nothing to a component's sums */

/* Rows that wait to be added to one component's moments, EM_HALF at a time. */
typedef struct {
    int64_t n;
    uint8_t gaps[EM_HALF + EM_TILE];
    const double *x[EM_HALF + EM_TILE];
    double r[EM_HALF + EM_TILE], ru[EM_HALF + EM_TILE];
} em_queue;

/* The tile of rows at hand, and the memory to work on it. A tile of fewer rows repeats its first one. */
typedef struct {
    int64_t row;
    int n, gaps; /* as in em_rows, of all its rows */
    uint32_t present, sure, uncertain; /* a bit for each row, and for each with a label of either kind */
    const double *x[EM_TILE];
    double label[EM_TILE];     /* C for any uncertain one */
    double unlabeled[EM_TILE]; /* the weight of a row without a label, or else 0 */
    int64_t step;              /* how many values to fetch ahead for each component */
    int64_t ahead, ahead_stop; /* the values of the next tile that have yet to be fetched into the cache */
    double *columns;           /* F x EM_TILE, and as much again for gaps */
    double *resp, *u;          /* K x EM_TILE posteriors, and t precisions or else squared distances */
    em_queue *queue;           /* K */
} em_tile;

/* Fetch some values of the next tile. Three loops each fetch a third, so that memory is busy all the while. */
SSMBC_INLINE void fetch_ahead(const em_rows *rows, em_tile *t, int64_t n_values) {
    const int64_t wanted = t->ahead + n_values;
    const int64_t stop = wanted < t->ahead_stop ? wanted : t->ahead_stop;
    int64_t at = t->ahead;
    for (; at < stop; at += 8) EM_PREFETCH(rows->x + at);
    t->ahead = at;
}

/* The chance that component k gives a row's uncertain label, as if it were of class c. */
SSMBC_INLINE double soft_share(const em_rows *rows, const em_model *m, int64_t row, int64_t k, int64_t c) {
    return rows->soft[(rows->label[row] - rows->C) * rows->C + c] * (c == m->owner[k] ? m->emit[k].own : m->emit[k].stray);
}

SSMBC_INLINE double soft_chance(const em_rows *rows, const em_model *m, int64_t row, int64_t k) {
    double chance = 0.0;
    for (int64_t c = 0; c < rows->C; c++) chance += soft_share(rows, m, row, k, c);
    return chance;
}

/* Add n weighted rows to the moments of `width` columns from j on. */
#define EM_DEFINE_MOMENTS(width, each)                                                                        \
    SSMBC_INLINE void add_moments_##width(int64_t j, int64_t n, const double *const *x, const double *weight, \
                                          double *restrict first, double *restrict second) {                  \
        double sum[width], squares[width];                                                                    \
        each sum[i] = first[j + i], squares[i] = second[j + i];                                               \
        for (int64_t at = 0; at < n; at++) {                                                                  \
            const double *values = x[at] + j, w = weight[at];                                                 \
            each sum[i] += w * values[i], squares[i] += w * values[i] * values[i];                            \
        }                                                                                                     \
        each first[j + i] = sum[i], second[j + i] = squares[i];                                               \
    }
EM_DEFINE_MOMENTS(16, EM_EACH(16))
EM_DEFINE_MOMENTS(8, EM_EACH(8))
EM_DEFINE_MOMENTS(4, EM_EACH(4))
EM_DEFINE_MOMENTS(2, EM_EACH(2))
EM_DEFINE_MOMENTS(1, EM_EACH(1))

/* The same for rows with gaps, whose weights r and ru are taken out of the counts `part` and `part_u`. */
#define EM_DEFINE_GAPPY_MOMENTS(width, each)                                                                          \
    SSMBC_INLINE void add_gappy_##width(int64_t j, int64_t n, const double *const *x, const double *r, const double *ru, \
                                        const em_sums *sums, int64_t cell) {                                          \
        double sum[width] = {0}, squares[width] = {0}, lost[width] = {0}, lost_u[width] = {0};                        \
        for (int64_t at = 0; at < n; at++) {                                                                          \
            const double *values = x[at] + j, plain = r[at], w = ru[at];                                              \
            each {                                                                                                    \
                const double value = em_unless_nan(values[i], values[i]), gap = em_unless_nan(values[i], 1.0) - 1.0;  \
                sum[i] += w * value, squares[i] += w * value * value, lost[i] += plain * gap, lost_u[i] += w * gap;   \
            }                                                                                                         \
        }                                                                                                             \
        each sums->first[cell + j + i] += sum[i], sums->second[cell + j + i] += squares[i];                           \
        each sums->part[cell + j + i] += lost[i], sums->part_a[cell + j + i] += lost_u[i];                            \
    }
EM_DEFINE_GAPPY_MOMENTS(8, EM_EACH(8))
EM_DEFINE_GAPPY_MOMENTS(1, EM_EACH(1))

/* Add the last rows of component k's queue to its moments: EM_HALF of them, or all if there are fewer. */
SSMBC_INLINE void drain(const em_rows *rows, const em_model *m, const em_sums *sums, const em_tile *t, int64_t k,
                        int fitted) {
    em_queue *q = t->queue + k;
    const int64_t F = rows->F, n = q->n < EM_HALF ? q->n : EM_HALF, from = q->n -= n;
    double *first = sums->first + k * F, *second = sums->second + k * F;
    int gaps = 0;
    for (int64_t at = from; rows->gappy && at < from + n; at++) gaps |= q->gaps[at];
    for (int64_t at = n; at < EM_HALF; at++) q->x[at] = q->x[0], q->r[at] = q->ru[at] = 0.0;
    const double *const *x = q->x + from;
    const double *r = q->r + from, *ru = q->ru + from, mass_u = em_total(ru, EM_HALF);
    sums->mass[k] += em_total(r, EM_HALF), sums->mass_u[k] += mass_u, *sums->precision += mass_u;
    if (gaps) {
        for (int64_t j = 0; j + 8 <= F; j += 8) add_gappy_8(j, n, x, r, ru, sums, k * F);
        for (int64_t j = F & ~7; j < F; j++) add_gappy_1(j, n, x, r, ru, sums, k * F);
        if (gaps & EM_ORPHAN) correct_sums(rows, m, x, r, ru, k, fitted, sums, t->columns);
        return;
    }
    for (int64_t j = 0; j + 16 <= F; j += 16) add_moments_16(j, n, x, ru, first, second);
    if (F & 8) add_moments_8(F & ~15, n, x, ru, first, second);
    if (F & 4) add_moments_4(F & ~7, n, x, ru, first, second);
    if (F & 2) add_moments_2(F & ~3, n, x, ru, first, second);
    if (F & 1) add_moments_1(F - 1, n, x, ru, first, second);
}

/* The rows in which a component's posterior counts, as bits. */
SSMBC_INLINE uint32_t active_rows(const double *resp) {
    static const uint64_t bit[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    uint64_t lanes[8], bits = 0;
    EM_EACH(8) lanes[i] = 0;
    for (int64_t first = 0; first < EM_TILE; first += 8)
        EM_EACH(8) lanes[i] |= (bit[i] << first) & -(uint64_t)(resp[first + i] > EM_NEGLIGIBLE);
    EM_EACH(8) bits |= lanes[i];
    return (uint32_t)bits;
}

/* Add a tile to the sums, one component at a time. After the `last` tile no row is left waiting. */
SSMBC_INLINE void sum_tile(const em_rows *rows, const em_model *m, const em_sums *sums, em_tile *t, int fitted, int last) {
    const int64_t F = rows->F, C = rows->C, D = rows->D;
    const int damped = m->nu > 0.0 || !fitted;
    const double *weight = rows->weight + t->row;
    for (int64_t k = 0; k < m->K; k++) {
        const double *resp = t->resp + k * EM_TILE, *u = t->u + k * EM_TILE;
        const uint32_t active = active_rows(resp) & t->present;
        double *votes = sums->votes + k * (C + 1), unlabeled = 0.0;
        em_queue *q = t->queue + k;
        int64_t n = q->n;
        for (uint32_t left = rows->gappy ? active : 0, at = (uint32_t)n; left; left &= left - 1)
            q->gaps[at++] = rows->gaps[t->row + lowest_bit(left)];
        for (uint32_t left = active; left; left &= left - 1, n++) {
            const int64_t i = lowest_bit(left);
            const double r = resp[i] * weight[i];
            q->x[n] = t->x[i], q->r[n] = r, q->ru[n] = damped ? r * u[i] : r;
            unlabeled += resp[i] * t->unlabeled[i];
        }
        for (uint32_t left = rows->spread ? active : 0, at = (uint32_t)q->n; left; left &= left - 1, at++) {
            const double ru = q->ru[at];
            q->ru[at] /= rows->spread[t->row + lowest_bit(left)];
            *sums->precision += ru - q->ru[at]; /* drain adds the rest */
        }
        q->n = n, votes[0] += unlabeled;
        for (uint32_t left = active & t->sure; left; left &= left - 1) {
            const int64_t i = lowest_bit(left);
            votes[1 + rows->label[t->row + i]] += resp[i] * weight[i];
        }
        for (uint32_t left = active & t->uncertain; left; left &= left - 1) {
            const int i = lowest_bit(left);
            const double chance = soft_chance(rows, m, t->row + i, k);
            for (int64_t c = 0; chance > 0.0 && c < C; c++)
                votes[c + 1] += resp[i] * weight[i] * soft_share(rows, m, t->row + i, k, c) / chance;
        }
        for (uint32_t left = D ? active : 0; left; left &= left - 1) {
            const int i = lowest_bit(left);
            const int32_t *level = rows->levels + (t->row + i) * D;
            const double r = resp[i] * weight[i];
            for (int64_t d = 0; d < D; d++)
                if (level[d] >= 0) sums->levels[k * rows->L + level[d]] += r;
        }
        for (uint32_t left = m->thesis && fitted ? active : 0; left; left &= left - 1) {
            const int64_t i = lowest_bit(left), cell = k * F;
            thesis_add(F, m->K * F, t->x[i], resp[i] * weight[i], m->mean + cell, m->precision + cell,
                       m->half_log_var + cell, sums->part + cell, sums->part_a + cell, sums->part_b + cell);
        }
        fetch_ahead(rows, t, t->step);
        while (q->n >= (last ? 1 : EM_HALF)) drain(rows, m, sums, t, k, fitted);
    }
}

#endif

/* One fused EM pass over a range of rows: log densities, posteriors, then the M-step's sums, a tile at a time. */
#ifndef SSMBC_EM_SWEEP_H
#define SSMBC_EM_SWEEP_H

#if defined(_MSC_VER)
#define restrict __restrict
#define EM_PREFETCH(address)
#else
#define EM_PREFETCH(address) __builtin_prefetch(address)
#endif

#include "em_gaps.h"
#include "em_thesis.h"

#define EM_NEGLIGIBLE 1e-7 /* a posterior below this adds nothing to a component's sums */

static inline int64_t em_scratch_size(const em_rows *rows, int64_t K) {
    return EM_TILE * (3 * rows->F + 3 * K + 2) + 2 * K * (rows->F + 1) + 16;
}

/* The tile of rows at hand, and the memory to work on it. */
typedef struct {
    int64_t row;
    int n;
    const double *x;       /* n x F, with 0 for a missing value */
    double *filled;        /* where x lies if some value is missing */
    double *columns;       /* the used columns, EM_TILE values each */
    double *resp, *u;      /* K x EM_TILE posteriors and t precisions */
    double *gap_scratch;
    int64_t *active;       /* the cells of resp that count */
    int64_t *first_listed; /* n + 1 offsets into `listed`, which holds each row's gap_columns */
    int64_t *listed;
} em_tile;

SSMBC_INLINE em_tile tile_in(double *scratch, int64_t F, int64_t K) {
    em_tile t;
    t.columns = (double *)(((uintptr_t)scratch + 63) & ~(uintptr_t)63);
    t.resp = t.columns + EM_TILE * F;
    t.u = t.resp + EM_TILE * K;
    t.filled = t.u + EM_TILE * K;
    t.gap_scratch = t.filled + EM_TILE * F;
    t.active = (int64_t *)(t.gap_scratch + 2 * K * (F + 1));
    t.first_listed = t.active + EM_TILE * K + 1;
    t.listed = t.first_listed + EM_TILE + 1;
    return t;
}

SSMBC_INLINE void load_tile(const em_rows *rows, int64_t row, int64_t stop, em_tile *t) {
    const int64_t F = rows->F;
    const double *restrict x = rows->x + row * F;
    int64_t n_listed = 0;
    t->row = row;
    t->n = stop - row < EM_TILE ? (int)(stop - row) : EM_TILE;
    for (int i = 0; i < t->n; i++) {
        t->first_listed[i] = n_listed;
        if (rows->gaps[row + i]) n_listed += gap_columns(rows, x + i * F, t->listed + n_listed);
    }
    t->first_listed[t->n] = n_listed;
    t->x = n_listed ? t->filled : x;
    if (n_listed) {
        double *restrict filled = t->filled;
        for (int64_t cell = 0, cells = t->n * F; cell < cells; cell++) filled[cell] = x[cell] == x[cell] ? x[cell] : 0.0;
    }
}

/* Copy the used columns of n rows into slots of EM_TILE values, padded with zeros. */
SSMBC_INLINE void gather_tile(const em_model *m, const double *restrict x, int64_t F, int n, double *restrict tile) {
    for (int64_t slot = 0; slot < m->n_used; slot++) {
        const double *column = x + m->used[slot];
        double *out = tile + slot * EM_TILE;
        if (n == EM_TILE)
            for (int i = 0; i < EM_TILE; i++) out[i] = column[i * F];
        else
            for (int i = 0; i < EM_TILE; i++) out[i] = i < n ? column[i * F] : 0.0;
    }
}

SSMBC_INLINE double shared_distance(int64_t F, const double *restrict x, const double *restrict mean,
                                    const double *restrict precision) {
    double lane[8] = {0}, rest = 0.0;
    int64_t j = 0;
    for (; j + 8 <= F; j += 8)
        for (int l = 0; l < 8; l++) lane[l] += (x[j + l] - mean[j + l]) * (x[j + l] - mean[j + l]) * precision[j + l];
    for (; j < F; j++) rest += (x[j] - mean[j]) * (x[j] - mean[j]) * precision[j];
    return rest + ((lane[0] + lane[4]) + (lane[2] + lane[6])) + ((lane[1] + lane[5]) + (lane[3] + lane[7]));
}

/* K x EM_TILE squared distances and half log determinants, as if no value were missing. */
SSMBC_INLINE void tile_distances(const em_model *m, const double *x, int64_t F, int n, const double *restrict tile,
                                 double *restrict distance, double *restrict half_log_det) {
    double shared[EM_TILE] = {0};
    for (int i = 0; i < n; i++) shared[i] = shared_distance(F, x + i * F, m->shared_mean, m->shared_precision);
    for (int64_t k = 0; k < m->K; k++) {
        double total[EM_TILE];
        for (int i = 0; i < EM_TILE; i++) total[i] = shared[i] + m->offset[k];
        for (int64_t t = m->first_term[k]; t < m->first_term[k + 1]; t++) {
            const double *column = tile + m->terms[t].slot * EM_TILE;
            const double square = m->terms[t].square, linear = m->terms[t].linear;
            for (int i = 0; i < EM_TILE; i++) total[i] += (square * column[i] + linear) * column[i];
        }
        for (int i = 0; i < EM_TILE; i++) {
            distance[k * EM_TILE + i] = total[i] > 0.0 ? total[i] : 0.0;
            half_log_det[k * EM_TILE + i] = m->half_log_det[k];
        }
    }
}

/* Turn the half log determinants in `log_p` into log densities. */
SSMBC_INLINE void tile_densities(const em_model *m, const double *restrict distance, const double *restrict observed,
                                 double *restrict log_p) {
    double log_norm[EM_TILE];
    const double nu = m->nu;
    for (int i = 0; i < EM_TILE; i++) log_norm[i] = m->log_norm[(int64_t)observed[i]];
    for (int64_t k = 0; k < m->K; k++, distance += EM_TILE, log_p += EM_TILE) {
        const double log_weight = m->log_weight[k];
        if (nu > 0.0)
            for (int i = 0; i < EM_TILE; i++)
                log_p[i] = log_weight + log_norm[i] - log_p[i] -
                           0.5 * (nu + observed[i]) * em_log(1.0 + distance[i] * (1.0 / nu));
        else
            for (int i = 0; i < EM_TILE; i++) log_p[i] = log_weight + log_norm[i] - log_p[i] - 0.5 * distance[i];
    }
}

/* The chance that a component with emission row `emit` gives an uncertain label. */
SSMBC_INLINE double soft_chance(const em_rows *rows, int64_t label, const double *emit) {
    const double *agreement = rows->soft + (label - rows->C) * rows->C;
    double chance = 0.0;
    for (int64_t c = 0; c < rows->C; c++) chance += agreement[c] * emit[c + 1];
    return chance;
}

/* Add one row's label and discrete columns to its log densities, at a stride of EM_TILE. */
SSMBC_INLINE void add_discrete(const em_rows *rows, const em_model *m, int64_t row, double *restrict log_p) {
    const int64_t label = rows->label[row], width = rows->C + 1, K = m->K;
    if (label < rows->C)
        for (int64_t k = 0; k < K; k++) log_p[k * EM_TILE] += m->log_emit[k * width + label + 1];
    else
        for (int64_t k = 0; k < K; k++) log_p[k * EM_TILE] += log(soft_chance(rows, label, m->emit + k * width));
    for (int64_t d = 0; d < rows->D; d++) {
        const int64_t level = rows->levels[row * rows->D + d];
        if (level >= 0)
            for (int64_t k = 0; k < K; k++) log_p[k * EM_TILE] += m->log_level[k * rows->L + level];
    }
}

/* Turn K x EM_TILE log densities into posteriors, and give each row's log total. */
SSMBC_INLINE void normalize(int64_t K, double *restrict p, double *restrict density) {
    double top[EM_TILE], total[EM_TILE] = {0};
    for (int i = 0; i < EM_TILE; i++) top[i] = p[i];
    for (int64_t k = 1; k < K; k++)
        for (int i = 0; i < EM_TILE; i++) top[i] = p[k * EM_TILE + i] > top[i] ? p[k * EM_TILE + i] : top[i];
    for (int64_t k = 0; k < K; k++)
        for (int i = 0; i < EM_TILE; i++) total[i] += p[k * EM_TILE + i] = em_exp(p[k * EM_TILE + i] - top[i]);
    for (int i = 0; i < EM_TILE; i++) {
        density[i] = top[i] + em_log(total[i]);
        total[i] = 1.0 / total[i];
    }
    for (int64_t k = 0; k < K; k++)
        for (int i = 0; i < EM_TILE; i++) p[k * EM_TILE + i] *= total[i];
}

/* The E-step of one tile, which fills its `resp` and `u`. */
SSMBC_INLINE void expect_tile(const em_rows *rows, const em_model *m, const em_outputs *out, const em_sums *sums,
                              const em_tile *t) {
    const int64_t F = rows->F, K = m->K, row = t->row, *first = t->first_listed;
    const int n = t->n;
    const double *x = t->x, nu = m->nu;
    double *tile = t->columns, *restrict resp = t->resp, *restrict u = t->u;
    double observed[EM_TILE], density[EM_TILE], mean_distance[EM_TILE] = {0}, mean_u[EM_TILE] = {0}, loglik = 0.0;
    for (int i = 0; i < EM_TILE; i++) observed[i] = (double)F;
    gather_tile(m, x, F, n, tile);
    if (m->thesis) {
        thesis_densities(rows, m, tile, resp);
        memset(u, 0, sizeof(double) * K * EM_TILE);
    } else {
        tile_distances(m, x, F, n, tile, u, resp);
        for (int i = 0; i < n; i++)
            if (rows->gaps[row + i])
                observed[i] = (double)gap_distances(rows, m, rows->x + (row + i) * F, t->listed + first[i],
                                                    first[i + 1] - first[i], u + i, resp + i, t->gap_scratch);
        tile_densities(m, u, observed, resp);
    }
    for (int i = 0; i < n; i++) add_discrete(rows, m, row + i, resp + i);
    normalize(K, resp, density);
    for (int64_t cell = 0; cell < K * EM_TILE; cell += EM_TILE) {
        for (int i = 0; i < EM_TILE; i++) mean_distance[i] += resp[cell + i] * u[cell + i];
        if (nu > 0.0)
            for (int i = 0; i < EM_TILE; i++) u[cell + i] = (nu + observed[i]) / (nu + u[cell + i]);
        else
            for (int i = 0; i < EM_TILE; i++) u[cell + i] = 1.0;
        for (int i = 0; i < EM_TILE; i++) mean_u[i] += resp[cell + i] * u[cell + i];
    }
    for (int i = 0; i < n; i++) {
        for (int64_t k = 0; k < K; k++) out->resp[(row + i) * K + k] = resp[k * EM_TILE + i];
        loglik += rows->weight[row + i] * density[i];
    }
    memcpy(out->density + row, density, sizeof(double) * n);
    memcpy(out->distance + row, mean_distance, sizeof(double) * n);
    memcpy(out->precision + row, mean_u, sizeof(double) * n);
    *sums->loglik += loglik;
}

SSMBC_INLINE void add_moments(int64_t F, const double *restrict x, double weight, double *restrict first,
                              double *restrict second) {
    for (int64_t j = 0; j < F; j++) {
        first[j] += weight * x[j];
        second[j] += weight * x[j] * x[j];
    }
}

/* Add one row, with weight r, to component k's votes and level counts. */
SSMBC_INLINE void add_counts(const em_rows *rows, const em_model *m, const em_sums *sums, int64_t row, int64_t k,
                             double r) {
    const int64_t C = rows->C, label = rows->label[row];
    double *votes = sums->votes + k * (C + 1);
    if (label < C) {
        votes[label + 1] += r;
    } else {
        const double *emit = m->emit + k * (C + 1), chance = soft_chance(rows, label, emit);
        if (chance > 0.0)
            for (int64_t c = 0; c < C; c++) votes[c + 1] += r * rows->soft[(label - C) * C + c] * emit[c + 1] / chance;
    }
    for (int64_t d = 0; d < rows->D; d++)
        if (rows->levels[row * rows->D + d] >= 0) sums->levels[k * rows->L + rows->levels[row * rows->D + d]] += r;
}

/* Sum rows [start, stop) into `buffer`. With `fitted`, the posteriors come from the model and are written to `out`;
 * without, they and the precisions are read from `out`. */
SSMBC_INLINE void em_sweep_body(const em_rows *rows, const em_model *m, const em_outputs *out, int64_t start,
                                int64_t stop, int fitted, double *buffer, double *scratch) {
    const int64_t F = rows->F, K = m->K;
    const em_sums sums = em_sums_at(buffer, rows, K);
    em_tile t = tile_in(scratch, F, K);
    double *resp = t.resp, *u = t.u;
    int64_t *active = t.active;
    memset(buffer, 0, sizeof(double) * em_sums_size(rows, K));
    for (int64_t row = start; row < stop; row += EM_TILE) {
        load_tile(rows, row, stop, &t);
        const int n = t.n;
        const int64_t ahead = row + 2 * EM_TILE <= stop ? EM_TILE * F : 0;
        int64_t n_active = 0;
        double precision = 0.0;
        if (fitted) {
            expect_tile(rows, m, out, &sums, &t);
        } else {
            for (int64_t k = 0; k < K; k++)
                for (int i = 0; i < n; i++) {
                    resp[k * EM_TILE + i] = out->resp[(row + i) * K + k];
                    u[k * EM_TILE + i] = out->precision[row + i];
                }
        }
        for (int i = 0; i < n; i++)
            for (int64_t k = 0; k < K; k++) {
                active[n_active] = k * EM_TILE + i;
                n_active += resp[k * EM_TILE + i] > EM_NEGLIGIBLE;
            }
        for (int64_t a = 0; a < n_active; a++) {
            const int64_t k = (uint64_t)active[a] / EM_TILE, at = (uint64_t)active[a] % EM_TILE;
            const int64_t i = row + at, cell = k * F, *first = t.first_listed + at;
            const double r = resp[active[a]] * rows->weight[i], ru = r * u[active[a]], *x = t.x + at * F;
            for (int64_t j = 0; j < F; j += 8) EM_PREFETCH(rows->x + i * F + ahead + j);
            sums.mass[k] += r;
            sums.mass_u[k] += ru;
            precision += ru;
            add_counts(rows, m, &sums, i, k, r);
            add_moments(F, x, ru, sums.first + cell, sums.second + cell);
            if (rows->gaps[i])
                gap_sums(rows, m, rows->x + i * F, t.listed + first[0], first[1] - first[0], k, r, ru, fitted, &sums,
                         t.gap_scratch);
            if (m->thesis && fitted)
                thesis_add(F, K * F, x, r, m->mean + cell, m->precision + cell, m->half_log_var + cell,
                           sums.part + cell, sums.part_a + cell, sums.part_b + cell);
        }
        *sums.precision += precision;
    }
}

SSMBC_DISPATCH(em_sweep,
               (const em_rows *rows, const em_model *m, const em_outputs *out, int64_t start, int64_t stop, int fitted,
                double *buffer, double *scratch),
               (rows, m, out, start, stop, fitted, buffer, scratch))

#endif

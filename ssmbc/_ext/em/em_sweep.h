/* One fused EM pass over a range of rows: log densities, posteriors, then the M-step's sums, a tile at a time. */
#ifndef SSMBC_EM_SWEEP_H
#define SSMBC_EM_SWEEP_H

#if defined(_MSC_VER)
#define EM_PREFETCH(address)
#else
#define EM_PREFETCH(address) __builtin_prefetch(address)
#endif

#include "em_gaps.h"
#include "em_quad.h"
#include "em_thesis.h"

#define EM_NEGLIGIBLE 1e-7 /* a posterior below this adds nothing to a component's sums */

static inline int64_t em_scratch_size(const em_rows *rows, int64_t K) {
    return EM_TILE * (3 * rows->F + 3 * K + 2) + 2 * K * (rows->F + 1) + 9 * K + 16;
}

/* Rows that wait to be added to one component's moments, four at a time. */
typedef struct {
    int64_t n;
    const double *x[4];
    double weight[4];
} em_queue;

/* The tile of rows at hand, and the memory to work on it. */
typedef struct {
    int64_t row;
    int n, gappy;
    const double *next;    /* rows to fetch into the cache meanwhile */
    const double *x;       /* EM_TILE x F, with 0 for a missing value and after row n */
    double *filled;        /* where x lies if it has such zeros */
    double *columns;       /* F x EM_TILE: the used columns of x */
    double *resp, *u;      /* K x EM_TILE posteriors, and t precisions or else squared distances */
    double *gap_scratch;
    int64_t *active;       /* the cells of resp that count */
    int64_t *first_listed; /* n + 1 offsets into `listed`, which holds each row's gap_columns */
    int64_t *listed;
    em_queue *queue;       /* K */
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
    t.queue = (em_queue *)(t.listed + EM_TILE * F);
    for (int64_t k = 0; k < K; k++) t.queue[k].n = 0;
    return t;
}

SSMBC_INLINE void load_tile(const em_rows *rows, int64_t row, int64_t stop, em_tile *t) {
    const int64_t F = rows->F;
    const double *restrict x = rows->x + row * F;
    int64_t n_listed = 0;
    t->row = row;
    t->n = stop - row < EM_TILE ? (int)(stop - row) : EM_TILE;
    uint8_t gappy = 0;
    for (int i = 0; i < t->n; i++) gappy |= rows->gaps[row + i];
    t->gappy = gappy;
    for (int i = 0; gappy && i < t->n; i++) {
        t->first_listed[i] = n_listed;
        if (rows->gaps[row + i]) n_listed += gap_columns(rows, x + i * F, t->listed + n_listed);
    }
    t->first_listed[t->n] = n_listed;
    t->x = x;
    t->next = row + 2 * EM_TILE <= rows->N ? x + EM_TILE * F : row + EM_TILE <= rows->N ? x : t->filled;
    if (n_listed || t->n < EM_TILE) {
        double *restrict filled = t->filled;
        const int64_t cells = t->n * F;
        for (int64_t cell = 0; cell < cells; cell++) filled[cell] = x[cell] == x[cell] ? x[cell] : 0.0;
        memset(filled + cells, 0, sizeof(double) * (EM_TILE * F - cells));
        t->x = filled;
    }
}

/* Transpose the used columns of a tile, and their neighbors. */
SSMBC_INLINE void gather_tile(const em_model *m, const double *restrict x, int64_t F, double *restrict columns) {
    for (int64_t at = 0, done = 0; at < m->n_used; at++) {
        int64_t j = m->used[at];
        if (F < 4) {
            for (int i = 0; i < EM_TILE; i++) columns[j * EM_TILE + i] = x[i * F + j];
        } else if (j >= done) {
            j = j < F - 4 ? j : F - 4;
            for (int i = 0; i < EM_TILE; i += 4) transpose_block(x + i * F + j, F, columns + j * EM_TILE + i, EM_TILE);
            done = j + 4;
        }
    }
}

/* One component's squared distances: the background's, plus its own terms. */
SSMBC_INLINE void add_terms(const em_term *term, const em_term *end, double offset, const double *restrict shared,
                            const double *restrict columns, double *restrict distance) {
#ifdef EM_HAS_QUADS
    em_quad total[EM_TILE / 4];
    for (int q = 0; q < EM_TILE / 4; q++) total[q] = EM_QUAD(shared + 4 * q) + offset;
    for (; term < end; term++) {
        const em_quad *column = (const em_quad *)(columns + term->column * EM_TILE);
        for (int q = 0; q < EM_TILE / 4; q++) total[q] += (term->square * column[q] + term->linear) * column[q];
    }
    for (int q = 0; q < EM_TILE / 4; q++) EM_QUAD(distance + 4 * q) = total[q];
#else
    for (int i = 0; i < EM_TILE; i++) distance[i] = shared[i] + offset;
    for (; term < end; term++) {
        const double *column = columns + term->column * EM_TILE;
        for (int i = 0; i < EM_TILE; i++) distance[i] += (term->square * column[i] + term->linear) * column[i];
    }
#endif
}

/* K x EM_TILE squared distances and half log determinants, as if no value were missing. */
SSMBC_INLINE void tile_distances(const em_model *m, const double *x, int64_t F, const double *restrict columns,
                                 double *restrict distance, double *restrict half_log_det) {
    double shared[EM_TILE];
    for (int i = 0; i < EM_TILE; i += 4) four_distances(F, x + i * F, m->shared_mean, m->shared_precision, shared + i);
    for (int64_t k = 0; k < m->K; k++, distance += EM_TILE, half_log_det += EM_TILE) {
        add_terms(m->terms + m->first_term[k], m->terms + m->first_term[k + 1], m->offset[k], shared, columns, distance);
        for (int i = 0; i < EM_TILE; i++) {
            distance[i] = distance[i] > 0.0 ? distance[i] : 0.0;
            half_log_det[i] = m->half_log_det[k];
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

/* Add the labels and the discrete columns of n rows to their log densities. */
SSMBC_INLINE void add_discrete(const em_rows *rows, const em_model *m, int64_t row, int n, double *restrict log_p) {
    const int64_t width = rows->C + 1, K = m->K;
    int labeled[EM_TILE], n_labeled = 0;
    for (int i = 0; i < n; i++) {
        labeled[n_labeled] = i;
        n_labeled += rows->label[row + i] >= 0;
    }
    for (int64_t k = 0; k < K; k++) {
        const double *log_emit = m->log_emit + k * width, unlabeled = log_emit[0];
        double *cells = log_p + k * EM_TILE;
        for (int i = 0; i < EM_TILE; i++) cells[i] += unlabeled;
    }
    for (int at = 0; at < n_labeled; at++) {
        const int64_t i = labeled[at], label = rows->label[row + i];
        if (label < rows->C)
            for (int64_t k = 0; k < K; k++)
                log_p[k * EM_TILE + i] += m->log_emit[k * width + label + 1] - m->log_emit[k * width];
        else
            for (int64_t k = 0; k < K; k++)
                log_p[k * EM_TILE + i] += log(soft_chance(rows, label, m->emit + k * width)) - m->log_emit[k * width];
    }
    for (int64_t d = 0; d < rows->D; d++)
        for (int i = 0; i < n; i++) {
            const int64_t level = rows->levels[(row + i) * rows->D + d];
            if (level >= 0)
                for (int64_t k = 0; k < K; k++) log_p[k * EM_TILE + i] += m->log_level[k * rows->L + level];
        }
}

/* Turn K x EM_TILE log densities into posteriors, and give each row's log total. Where every row has a clear winner,
 * that takes no exponentials. */
SSMBC_INLINE void normalize(int64_t K, double *restrict p, double *restrict top) {
    double second[EM_TILE], total[EM_TILE];
    int64_t close = 0;
    for (int i = 0; i < EM_TILE; i++) {
        top[i] = p[i];
        second[i] = -INFINITY;
    }
    for (int64_t k = 1; k < K; k++)
        for (int i = 0; i < EM_TILE; i++) {
            const double value = p[k * EM_TILE + i], lower = value < top[i] ? value : top[i];
            top[i] = value > top[i] ? value : top[i];
            second[i] = lower > second[i] ? lower : second[i];
        }
    for (int i = 0; i < EM_TILE; i++) close += second[i] - top[i] > EM_LEAST_EXPONENT;
    if (!close) {
        for (int64_t k = 0; k < K; k++)
            for (int i = 0; i < EM_TILE; i++) p[k * EM_TILE + i] = p[k * EM_TILE + i] == top[i] ? 1.0 : 0.0;
        return;
    }
    for (int i = 0; i < EM_TILE; i++) total[i] = p[i] = em_exp(p[i] - top[i]);
    for (int64_t k = 1; k < K; k++)
        for (int i = 0; i < EM_TILE; i++) total[i] += p[k * EM_TILE + i] = em_exp(p[k * EM_TILE + i] - top[i]);
    for (int i = 0; i < EM_TILE; i++) {
        top[i] += em_log(total[i]);
        total[i] = 1.0 / total[i];
    }
    for (int64_t k = 0; k < K; k++)
        for (int i = 0; i < EM_TILE; i++) p[k * EM_TILE + i] *= total[i];
}

/* Each row's average of K x EM_TILE values over its posteriors. */
SSMBC_INLINE void average(int64_t K, const double *restrict resp, const double *restrict values, double *restrict out) {
    for (int i = 0; i < EM_TILE; i++) out[i] = resp[i] * values[i];
    for (int64_t k = 1; k < K; k++)
        for (int i = 0; i < EM_TILE; i++) out[i] += resp[k * EM_TILE + i] * values[k * EM_TILE + i];
}

/* The E-step of one tile, which fills its `resp` and `u`. */
SSMBC_INLINE void expect_tile(const em_rows *rows, const em_model *m, const em_outputs *out, const em_sums *sums,
                              const em_tile *t) {
    const int64_t F = rows->F, K = m->K, row = t->row, *first = t->first_listed;
    const int n = t->n;
    const double *x = t->x, nu = m->nu;
    double *tile = t->columns, *restrict resp = t->resp, *restrict u = t->u;
    double observed[EM_TILE], density[EM_TILE], mean_distance[EM_TILE], mean_u[EM_TILE], loglik = 0.0;
    for (int i = 0; i < EM_TILE; i++) observed[i] = (double)F;
    gather_tile(m, x, F, tile);
    if (m->thesis) {
        thesis_densities(rows, m, tile, resp);
        memset(u, 0, sizeof(double) * K * EM_TILE);
    } else {
        tile_distances(m, x, F, tile, u, resp);
        for (int i = 0; t->gappy && i < n; i++)
            if (rows->gaps[row + i])
                observed[i] = (double)gap_distances(rows, m, rows->x + (row + i) * F, t->listed + first[i],
                                                    first[i + 1] - first[i], u + i, resp + i, t->gap_scratch);
        tile_densities(m, u, observed, resp);
    }
    add_discrete(rows, m, row, n, resp);
    normalize(K, resp, density);
    average(K, resp, u, mean_distance);
    if (nu > 0.0) {
        for (int64_t cell = 0; cell < K * EM_TILE; cell += EM_TILE)
            for (int i = 0; i < EM_TILE; i++) u[cell + i] = (nu + observed[i]) / (nu + u[cell + i]);
        average(K, resp, u, mean_u);
    } else {
        for (int i = 0; i < EM_TILE; i++) mean_u[i] = 1.0;
    }
    if (n == EM_TILE && K >= 4)
        for (int64_t first_k = 0; first_k < K; first_k += 4)
            for (int64_t i = 0, k = first_k < K - 4 ? first_k : K - 4; i < EM_TILE; i += 4)
                transpose_block(resp + k * EM_TILE + i, EM_TILE, out->resp + (row + i) * K + k, K);
    else
        for (int i = 0; i < n; i++)
            for (int64_t k = 0; k < K; k++) out->resp[(row + i) * K + k] = resp[k * EM_TILE + i];
    for (int i = 0; i < n; i++) {
        out->density[row + i] = density[i];
        out->distance[row + i] = mean_distance[i];
        out->precision[row + i] = mean_u[i];
    }
    for (int i = 0; i < n; i++) loglik += rows->weight[row + i] * density[i];
    *sums->loglik += loglik;
}

/* Add the rows of a queue to a component's moments, and empty it. */
SSMBC_INLINE void add_moments(int64_t F, em_queue *queue, double *restrict first, double *restrict second) {
    for (int64_t at = queue->n; at < 4; at++) {
        queue->x[at] = queue->x[0];
        queue->weight[at] = 0.0;
    }
    const double *restrict a = queue->x[0], *restrict b = queue->x[1], *restrict c = queue->x[2];
    const double *restrict d = queue->x[3];
    const double wa = queue->weight[0], wb = queue->weight[1], wc = queue->weight[2], wd = queue->weight[3];
    for (int64_t j = 0; j < F; j++) {
        const double ta = wa * a[j], tb = wb * b[j], tc = wc * c[j], td = wd * d[j];
        first[j] += (ta + tb) + (tc + td);
        second[j] = second[j] + ta * a[j] + tb * b[j] + tc * c[j] + td * d[j];
    }
    queue->n = 0;
}

/* List the cells of a tile's posteriors that count, and count them. Most rows have just one. */
SSMBC_INLINE int64_t list_active(int64_t K, int n, const double *restrict resp, int64_t *restrict active) {
    double count[EM_TILE], last[EM_TILE];
    int64_t n_active = 0;
    for (int i = 0; i < EM_TILE; i++) {
        count[i] = resp[i] > EM_NEGLIGIBLE ? 1.0 : 0.0;
        last[i] = 0.0 * count[i];
    }
    for (int64_t k = 1; k < K; k++)
        for (int i = 0; i < EM_TILE; i++) {
            const double counts = resp[k * EM_TILE + i] > EM_NEGLIGIBLE ? 1.0 : 0.0;
            count[i] += counts;
            last[i] += counts * (double)k;
        }
    for (int i = 0; i < n; i++) {
        if (count[i] == 1.0)
            active[n_active++] = (int64_t)last[i] * EM_TILE + i;
        else
            for (int64_t k = 0; k < K; k++) {
                active[n_active] = k * EM_TILE + i;
                n_active += resp[k * EM_TILE + i] > EM_NEGLIGIBLE;
            }
    }
    return n_active;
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
    const int weighted = m->nu > 0.0 || !fitted;
    memset(buffer, 0, sizeof(double) * em_sums_size(rows, K));
    for (int64_t row = start; row < stop; row += EM_TILE) {
        load_tile(rows, row, stop, &t);
        const int n = t.n;
        double precision = 0.0;
        if (fitted) {
            expect_tile(rows, m, out, &sums, &t);
        } else {
            for (int64_t k = 0; k < K; k++)
                for (int i = 0; i < EM_TILE; i++) {
                    resp[k * EM_TILE + i] = i < n ? out->resp[(row + i) * K + k] : 0.0;
                    u[k * EM_TILE + i] = i < n ? out->precision[row + i] : 0.0;
                }
        }
        const int64_t n_active = list_active(K, n, resp, active);
        for (int64_t a = 0; a < n_active; a++) {
            const int64_t k = (uint64_t)active[a] / EM_TILE, at = (uint64_t)active[a] % EM_TILE;
            const int64_t i = row + at, cell = k * F, *first = t.first_listed + at;
            const double r = resp[active[a]] * rows->weight[i], ru = weighted ? r * u[active[a]] : r, *x = t.x + at * F;
            for (int64_t j = 0; j < F; j += 8) EM_PREFETCH(t.next + at * F + j);
            sums.mass[k] += r;
            sums.mass_u[k] += ru;
            precision += ru;
            add_counts(rows, m, &sums, i, k, r);
            em_queue *queue = t.queue + k;
            queue->x[queue->n] = x;
            queue->weight[queue->n] = ru;
            if (++queue->n == 4) add_moments(F, queue, sums.first + cell, sums.second + cell);
            if (t.gappy && rows->gaps[i])
                gap_sums(rows, m, rows->x + i * F, t.listed + first[0], first[1] - first[0], k, r, ru, fitted, &sums,
                         t.gap_scratch);
            if (m->thesis && fitted)
                thesis_add(F, K * F, x, r, m->mean + cell, m->precision + cell, m->half_log_var + cell,
                           sums.part + cell, sums.part_a + cell, sums.part_b + cell);
        }
        *sums.precision += precision;
        if (t.x == t.filled || row + EM_TILE >= stop) /* the next tile would overwrite the waiting rows */
            for (int64_t k = 0; k < K; k++)
                if (t.queue[k].n) add_moments(F, t.queue + k, sums.first + k * F, sums.second + k * F);
    }
}

SSMBC_DISPATCH(em_sweep,
               (const em_rows *rows, const em_model *m, const em_outputs *out, int64_t start, int64_t stop, int fitted,
                double *buffer, double *scratch),
               (rows, m, out, start, stop, fitted, buffer, scratch))

#endif

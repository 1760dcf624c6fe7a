/* One fused EM pass over a range of rows: log densities, posteriors, then the M-step's sums, a tile at a time. */
#ifndef SSMBC_EM_SWEEP_H
#define SSMBC_EM_SWEEP_H

#if defined(__GNUC__) && !defined(__clang__)
/* Either would move running sums out of registers. */
#pragma GCC optimize("no-loop-unroll-and-jam", "no-tree-loop-distribute-patterns", "no-trapping-math", "no-math-errno")
#endif

#include "em_sums.h"

static inline int64_t em_scratch_size(const em_rows *rows, int64_t K) {
    return EM_TILE * ((1 + rows->gappy) * rows->F + 2 * K) + K * (int64_t)(sizeof(em_queue) / sizeof(double)) + 8;
}

SSMBC_INLINE em_tile tile_in(double *scratch, const em_rows *rows, int64_t K) {
    em_tile t;
    t.columns = (double *)(((uintptr_t)scratch + 63) & ~(uintptr_t)63);
    t.resp = t.columns + EM_TILE * rows->F * (1 + rows->gappy);
    t.u = t.resp + EM_TILE * K;
    t.step = EM_TILE * rows->F / (3 * K) + 1;
    t.queue = (em_queue *)(t.u + EM_TILE * K);
    for (int64_t k = 0; k < K; k++) t.queue[k].n = 0;
    return t;
}

SSMBC_INLINE void load_tile(const em_rows *rows, int64_t row, int64_t stop, em_tile *t) {
    const int n = stop - row < EM_TILE ? (int)(stop - row) : EM_TILE;
    const int64_t F = rows->F, C = rows->C, *label = rows->label + row;
    const double *x = rows->x + row * F;
    uint64_t labeled = 0, uncertain = 0;
    uint8_t gaps = 0;
    for (int64_t i = 0; i < n; i++) {
        t->x[i] = x + i * F;
        t->label[i] = (double)(int32_t)(label[i] < C ? label[i] : C);
        t->unlabeled[i] = rows->weight[row + i] * (label[i] < 0 ? 1.0 : 0.0);
        labeled |= (uint64_t)(label[i] >= 0) << i, uncertain |= (uint64_t)(label[i] >= C) << i;
    }
    t->sure = (uint32_t)(labeled & ~uncertain), t->uncertain = (uint32_t)uncertain;
    for (int64_t i = n; i < EM_TILE; i++) t->x[i] = x, t->label[i] = -1.0;
    for (int64_t i = 0; rows->gappy && i < n; i++) gaps |= rows->gaps[row + i];
    t->row = row, t->n = n, t->gaps = gaps, t->present = UINT32_MAX >> (EM_TILE - n);
    t->ahead = (row + n) * rows->F;
    t->ahead_stop = (row + 2 * EM_TILE < rows->N ? row + 2 * EM_TILE : rows->N) * rows->F;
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
    for (int64_t i = 0; i < EM_TILE; i++) distance[i] = shared[i] + offset;
    for (; term < end; term++) {
        const double *column = columns + term->column * EM_TILE;
        for (int64_t i = 0; i < EM_TILE; i++) distance[i] += (term->square * column[i] + term->linear) * column[i];
    }
#endif
}

/* K x EM_TILE squared distances and half log determinants of rows without gaps. */
SSMBC_INLINE void tile_distances(const em_rows *rows, const em_model *m, em_tile *t, double *restrict distance,
                                 double *restrict half_log_det) {
    const int64_t F = rows->F, whole = F / 4 * 4, *on = m->on;
    double shared[EM_TILE], unused[4 * EM_TILE];
    EM_EACH(EM_TILE) shared[i] = 0.0;
    for (int64_t j = 0; j < whole; j += 4) { /* columns that no term reads stay out of the cache */
        double *to = on[j] | on[j + 1] | on[j + 2] | on[j + 3] ? t->columns + j * EM_TILE : unused;
        gather_squares(t->x, j, m->shared_scale + j, m->shared_shift + j, to, shared);
        fetch_ahead(rows, t, 4 * EM_TILE / 3);
    }
    gather_columns(t->x, EM_TILE, whole, F, t->columns);
    for (int64_t j = whole; j < F; j++) EM_EACH(EM_TILE) {
        const double error = t->columns[j * EM_TILE + i] * m->shared_scale[j] - m->shared_shift[j];
        shared[i] += error * error;
    }
    for (int64_t k = 0; k < m->K; k++, distance += EM_TILE, half_log_det += EM_TILE) {
        const double det = m->half_log_det[k];
        add_terms(m->terms + m->first_term[k], m->terms + m->first_term[k + 1], m->offset[k], shared, t->columns, distance);
        EM_EACH(EM_TILE) {
            distance[i] = em_larger(distance[i], 0.0);
            half_log_det[i] = det;
        }
        fetch_ahead(rows, t, t->step);
    }
}

/* As tile_distances, for rows with gaps; and each row's number of observed columns. */
SSMBC_INLINE void gappy_distances(const em_rows *rows, const em_model *m, const em_tile *t, double *restrict observed,
                                  double *restrict distance, double *restrict half_log_det) {
    double shared[EM_TILE], shared_det[EM_TILE];
    EM_EACH(EM_TILE) shared[i] = shared_det[i] = observed[i] = 0.0;
    for (int64_t j = 0; j < rows->F; j++) {
        const double scale = m->shared_scale[j], shift = m->shared_shift[j], half_log_var = m->shared_half_log_var[j];
        const double *x = t->columns + j * EM_TILE;
        if (j % 4 == 0) gather_columns(t->x, EM_TILE, j, j + 4 < rows->F ? j + 4 : rows->F, t->columns);
        EM_EACH(EM_TILE) {
            const double seen = em_unless_nan(x[i], 1.0), error = em_unless_nan(x[i], x[i] * scale - shift);
            shared[i] += error * error, shared_det[i] += seen * half_log_var, observed[i] += seen;
        }
    }
    for (int64_t cell = 0; cell < m->K * EM_TILE; cell += EM_HALF) {
        const int64_t k = cell / EM_TILE, half = cell % EM_TILE;
        double squares[EM_HALF], det[EM_HALF];
        EM_EACH(EM_HALF) squares[i] = shared[half + i], det[i] = shared_det[half + i];
        for (const em_term *at = m->terms + m->first_term[k]; at < m->terms + m->first_term[k + 1]; at++) {
            const em_term term = *at;
            const double *x = t->columns + term.column * EM_TILE + half;
            EM_EACH(EM_HALF) {
                const double value = (term.square * x[i] + term.linear) * x[i] + term.constant;
                squares[i] += em_unless_nan(x[i], value), det[i] += em_unless_nan(x[i], term.half_log_var);
            }
        }
        EM_EACH(EM_HALF) distance[cell + i] = squares[i], half_log_det[cell + i] = det[i];
    }
    for (int64_t half = 0; half < EM_TILE && t->gaps & EM_ORPHAN; half += EM_HALF)
        correct_distances(rows, m, t->x + half, t->columns, distance + half, half_log_det + half);
    for (int64_t cell = 0; cell < m->K * EM_TILE; cell++) distance[cell] = em_larger(distance[cell], 0.0);
}

/* Turn the half log determinants in `log_p` into log densities. */
SSMBC_INLINE void tile_densities(const em_model *m, const double *restrict distance, const double *restrict observed,
                                 const double *restrict log_norm, double *restrict log_p) {
    const double nu = m->nu;
    for (int64_t k = 0; k < m->K; k++, distance += EM_TILE, log_p += EM_TILE) {
        const double log_weight = m->log_weight[k];
        if (nu > 0.0)
            for (int64_t i = 0; i < EM_TILE; i++)
                log_p[i] = log_weight + log_norm[i] - log_p[i] -
                           0.5 * (nu + observed[i]) * em_log(1.0 + distance[i] * (1.0 / nu));
        else
            for (int64_t i = 0; i < EM_TILE; i++) log_p[i] = log_weight + log_norm[i] - log_p[i] - 0.5 * distance[i];
    }
}

/* Fill a tile's `resp` with the log densities of its numeric columns and its `u` with their squared distances, and give
 * each row's number of observed columns. */
SSMBC_INLINE void numeric_densities(const em_rows *rows, const em_model *m, em_tile *t, double *restrict observed) {
    const double whole_norm = m->log_norm[rows->F];
    double log_norm[EM_TILE];
    EM_EACH(EM_TILE) observed[i] = (double)rows->F, log_norm[i] = whole_norm;
    if (t->gaps) {
        gappy_distances(rows, m, t, observed, t->u, t->resp);
        for (int64_t i = 0; i < EM_TILE; i++) log_norm[i] = m->log_norm[(int64_t)observed[i]];
    } else {
        tile_distances(rows, m, t, t->u, t->resp);
    }
    for (int64_t i = 0; rows->spread && i < t->n; i++) {
        const double spread = rows->spread[t->row + i];
        log_norm[i] -= 0.5 * observed[i] * em_log(spread);
        for (int64_t k = 0; k < m->K; k++) t->u[k * EM_TILE + i] /= spread;
    }
    tile_densities(m, t->u, observed, log_norm, t->resp);
}

/* Add the labels of a tile to its log densities. */
SSMBC_INLINE void add_labels(const em_rows *rows, const em_model *m, const em_tile *t, double *restrict log_p) {
    const double C = (double)rows->C;
    for (int64_t k = 0; k < m->K; k++, log_p += EM_TILE) {
        const double none = m->log_emit[k].none, own = m->log_emit[k].own, stray = m->log_emit[k].stray;
        const double owner = (double)m->owner[k];
        EM_EACH(EM_TILE) {
            const double label = t->label[i], sure = label == owner ? own : stray, any = label < C ? sure : 0.0;
            log_p[i] += label < 0.0 ? none : any;
        }
        for (uint32_t left = t->uncertain; left; left &= left - 1)
            log_p[lowest_bit(left)] += log(soft_chance(rows, m, t->row + lowest_bit(left), k));
    }
}

/* And its discrete columns, for four rows and four components at a time. */
SSMBC_INLINE void add_levels(const em_rows *rows, int64_t K, const double *level_table, const em_tile *t,
                             double *restrict log_p) {
    const int64_t D = rows->D;
    for (int64_t first = 0; first < t->n; first += 4) {
        const int32_t *level[4];
        for (int64_t at = 0; at < 4; at++) level[at] = rows->levels + (t->row + (first + at < t->n ? first + at : 0)) * D;
        for (int64_t k = 0; k < K; k += 4) {
            const double *table = level_table + k * (1 + rows->L) + 4;
            double a[4] = {0}, b[4] = {0}, c[4] = {0}, e[4] = {0};
            for (int64_t d = 0; d < D; d++) {
                add_quad(a, table + 4 * (int64_t)level[0][d]), add_quad(b, table + 4 * (int64_t)level[1][d]);
                add_quad(c, table + 4 * (int64_t)level[2][d]), add_quad(e, table + 4 * (int64_t)level[3][d]);
            }
            for (int64_t at = 0; at < 4 && k + at < K; at++) {
                double *cell = log_p + (k + at) * EM_TILE + first;
                cell[0] += a[at], cell[1] += b[at], cell[2] += c[at], cell[3] += e[at];
            }
        }
    }
}

/* Turn K x EM_TILE log densities into posteriors, and give each row's log total. A component that wins each row or
 * loses it clearly takes no exponentials. */
SSMBC_INLINE void normalize(int64_t K, double *restrict p, double *restrict top) {
    double total[EM_TILE];
    EM_EACH(EM_TILE) top[i] = p[i], total[i] = 0.0;
    for (int64_t k = 1; k < K; k++) EM_EACH(EM_TILE) top[i] = em_larger(p[k * EM_TILE + i], top[i]);
    for (double *cell = p; cell < p + K * EM_TILE; cell += EM_TILE) {
        int64_t close = 0;
        EM_EACH(EM_TILE) {
            cell[i] -= top[i];
            close |= (cell[i] > EM_LEAST_EXPONENT) & (cell[i] < 0.0);
        }
        if (close)
            for (int64_t i = 0; i < EM_TILE; i++) total[i] += cell[i] = em_exp(cell[i]);
        else
            EM_EACH(EM_TILE) total[i] += cell[i] = cell[i] == 0.0 ? 1.0 : 0.0;
    }
    int64_t shared = 0;
    EM_EACH(EM_TILE) shared |= total[i] > 1.0;
    if (!shared) return;
    for (int64_t i = 0; i < EM_TILE; i++) {
        top[i] += em_log(em_larger(total[i], 1.0));
        total[i] = 1.0 / em_larger(total[i], 1.0);
    }
    for (int64_t k = 0; k < K; k++) EM_EACH(EM_TILE) p[k * EM_TILE + i] *= total[i];
}

/* Each row's average of K x EM_TILE values over its posteriors. */
SSMBC_INLINE void average(int64_t K, const double *restrict resp, const double *restrict values, double *restrict out) {
    for (int64_t i = 0; i < EM_TILE; i++) out[i] = resp[i] * values[i];
    for (int64_t k = 1; k < K; k++)
        for (int64_t i = 0; i < EM_TILE; i++) out[i] += resp[k * EM_TILE + i] * values[k * EM_TILE + i];
}

/* The E-step of one tile, which fills its `resp` and `u`. */
SSMBC_INLINE void expect_tile(const em_rows *rows, const em_model *m, const em_outputs *out, const em_sums *sums,
                              em_tile *t) {
    const int64_t F = rows->F, K = m->K, row = t->row;
    const int n = t->n;
    const double nu = m->nu;
    double *resp = t->resp, *u = t->u;
    double observed[EM_TILE], density[EM_TILE], mean_distance[EM_TILE], mean_u[EM_TILE];
    EM_EACH(EM_TILE) observed[i] = (double)F, mean_u[i] = 1.0;
    if (m->thesis) {
        gather_columns(t->x, EM_TILE, 0, F, t->columns);
        thesis_densities(rows, m, t->columns, resp);
        memset(u, 0, sizeof(double) * K * EM_TILE);
    } else {
        numeric_densities(rows, m, t, observed);
    }
    add_labels(rows, m, t, resp);
    if (rows->D) add_levels(rows, K, m->level_table, t, resp);
    normalize(K, resp, density);
    average(K, resp, u, mean_distance);
    if (nu > 0.0) {
        for (int64_t cell = 0; cell < K * EM_TILE; cell += EM_TILE)
            for (int64_t i = 0; i < EM_TILE; i++) u[cell + i] = (nu + observed[i]) / (nu + u[cell + i]);
        average(K, resp, u, mean_u);
    }
    if (n == EM_TILE && K >= 4)
        for (int64_t first = 0; first < K; first += 4) {
            const int64_t k = first < K - 4 ? first : K - 4;
            const double *from = resp + k * EM_TILE;
            const double *const four[4] = {from, from + EM_TILE, from + 2 * EM_TILE, from + 3 * EM_TILE};
            for (int64_t i = 0; i < EM_TILE; i += 4) transpose_block(four, i, out->resp + (row + i) * K + k, K);
        }
    else
        for (int64_t i = 0; i < n; i++)
            for (int64_t k = 0; k < K; k++) out->resp[(row + i) * K + k] = resp[k * EM_TILE + i];
    double loglik[EM_TILE];
    EM_EACH(EM_TILE) loglik[i] = 0.0;
    for (int64_t i = 0; i < n; i++) loglik[i] = rows->weight[row + i] * density[i];
    *sums->loglik += em_total(loglik, EM_TILE);
    for (int64_t i = 0; i < n; i++) out->density[row + i] = density[i];
    for (int64_t i = 0; i < n; i++) out->distance[row + i] = mean_distance[i];
    for (int64_t i = 0; i < n; i++) out->precision[row + i] = mean_u[i];
}

/* Sum rows [start, stop) into `buffer`. With `fitted`, the posteriors come from the model and are written to `out`;
 * without, they and the precisions are read from `out`. */
SSMBC_INLINE void em_sweep_body(const em_rows *rows, const em_model *m, const em_outputs *out, int64_t start,
                                int64_t stop, int fitted, double *buffer, double *scratch) {
    const int64_t K = m->K;
    const em_sums sums = em_sums_at(buffer, rows, m);
    em_tile t = tile_in(scratch, rows, K);
    memset(buffer, 0, sizeof(double) * em_sums_size(rows, m));
    for (int64_t row = start; row < stop; row += EM_TILE) {
        load_tile(rows, row, stop, &t);
        if (fitted)
            expect_tile(rows, m, out, &sums, &t);
        else
            for (int64_t k = 0; k < K; k++)
                for (int64_t i = 0; i < EM_TILE; i++) {
                    t.resp[k * EM_TILE + i] = i < t.n ? out->resp[(row + i) * K + k] : 0.0;
                    t.u[k * EM_TILE + i] = i < t.n ? out->precision[row + i] : 0.0;
                }
        sum_tile(rows, m, &sums, &t, fitted, row + EM_TILE >= stop);
    }
}

SSMBC_DISPATCH(em_sweep,
               (const em_rows *rows, const em_model *m, const em_outputs *out, int64_t start, int64_t stop, int fitted,
                double *buffer, double *scratch),
               (rows, m, out, start, stop, fitted, buffer, scratch))

#endif

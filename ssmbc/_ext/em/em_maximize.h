/* From a sweep's sums to the parameters of every column, and from those to the tables that the next sweep reads. */
#ifndef SSMBC_EM_MAXIMIZE_H
#define SSMBC_EM_MAXIMIZE_H

#include "em_switches.h"
#include "em_types.h"

#define EM_FAR 1e8 /* a squared distance past which subtracting the background's term would lose digits */

/* What an M-step needs beside the rows, the model and the sums. */
typedef struct {
    double *choice;       /* as in em_columns */
    double *scratch;      /* em_step_size values */
    int fitted;           /* whether the sums came from the model, and not from given posteriors */
    int thorough;
} em_step;

static inline int64_t em_step_size(const em_rows *rows, int64_t K) {
    return columns_size(K, width_of(rows->first_level, rows->D));
}

/* The free parameters of one distribution of column j. */
static inline int64_t em_parameters(const em_rows *rows, int64_t j) {
    return j < rows->F ? 2 : rows->first_level[j - rows->F + 1] - rows->first_level[j - rows->F] - 1;
}

SSMBC_INLINE void count_switches(const em_rows *rows, em_model *m) {
    const int64_t n_columns = rows->F + rows->D;
    int64_t *restrict on = m->on, n_switched = 0;
    memset(on, 0, n_columns * sizeof *on);
    for (int64_t k = 0; k < m->K; k++) {
        const uint8_t *restrict own = m->own + k * n_columns;
        for (int64_t j = 0; j < n_columns; j++) on[j] += own[j] != 0;
    }
    for (int64_t j = 0; j < n_columns; j++) n_switched += on[j] > 0;
    m->n_switched = n_switched;
}

SSMBC_INLINE void write_lanes(double *restrict values, const double *restrict lanes, int n) {
    if (n == EM_LANES)
        EACH_LANE values[i] = lanes[i];
    else
        for (int i = 0; i < n; i++) values[i] = lanes[i];
}

SSMBC_INLINE void load_numeric(const em_rows *rows, const em_model *m, const em_sums *s, int64_t j, int n, em_columns *c) {
    double mass = 0.0;
    for (int64_t k = 0; k < m->K; k++) mass += s->mass[k];
    /* t precisions that average 1 reach the same optimum in fewer sweeps */
    const double rescale = *s->precision > 0.0 ? mass / *s->precision : 1.0;
    for (int64_t k = 0; k < m->K; k++) {
        const int64_t cell = k * rows->F + j;
        const double count = s->mass[k], count_u = s->mass_u[k];
        em_lanes lost = {0}, lost_u = {0}, first, second, *sums = c->sums + 4 * k;
        if (rows->gappy) read_lanes(lost, s->part + cell, n), read_lanes(lost_u, s->part_a + cell, n);
        read_lanes(first, s->first + cell, n), read_lanes(second, s->second + cell, n);
        EACH_LANE { /* of a column of gaps, only rounding errors are left */
            const double left = rescale * em_larger(count_u + lost_u[i], 0.0), kept = left < 1e-9 * count_u ? 0.0 : 1.0;
            sums[0][i] = kept * em_larger(count + lost[i], 0.0), sums[1][i] = kept * left;
            sums[2][i] = kept * rescale * first[i], sums[3][i] = kept * rescale * second[i];
        }
    }
    read_lanes(c->floor, rows->floor + j, n);
    set_prior_var(c);
}

/* The sums, priors, costs and switches of the n columns from j on, which are all of one kind. */
SSMBC_INLINE em_columns load_columns(const em_rows *rows, const em_model *m, const em_sums *sums, const em_step *step,
                                     int64_t j, int n, int discrete) {
    const int64_t K = m->K, n_columns = rows->F + rows->D;
    const int64_t width = discrete ? width_of(rows->first_level + j - rows->F, n) : 4;
    const double half_log_rows = 0.5 * em_log(em_larger(rows->total_weight, 1.0));
    em_columns c = columns_in(step->scratch, K, width, discrete, step->choice);
    for (int i = 0; i < EM_LANES; i++) {
        const int64_t column = j + (i < n ? i : n - 1);
        c.cost[i] = half_log_rows * (double)em_parameters(rows, column);
        c.entry[i] = (double)(m->n_switched - (m->on[column] > 0));
        for (int64_t k = 0; k < K; k++) c.start[k][i] = !m->own[k * n_columns + column];
    }
    EACH_LANE c.entry[i] = em_log(((double)n_columns - c.entry[i]) / (c.entry[i] + 1.0));
    if (discrete)
        load_levels(&c, sums->levels, rows->L, rows->first_level + j - rows->F, n);
    else
        load_numeric(rows, m, sums, j, n, &c);
    return c;
}

/* Give each component the distribution of its own sums or, where its best switch is off, of the pool's. */
SSMBC_INLINE void fit_switched(const em_rows *rows, em_model *m, const em_columns *c, int64_t j, int n) {
    em_lanes mean, var, *chosen = c->shared;
    pool(c, c->best);
    for (int64_t k = 0; k < c->K; k++) {
        for (int64_t s = 0; s < c->width; s++) EACH_LANE {
            const double pooled = c->total[s][i], own = c->sums[k * c->width + s][i];
            chosen[s][i] = c->best[k][i] > 0.0 ? pooled : own;
        }
        if (c->discrete) {
            const int64_t *bounds = rows->first_level + j - rows->F;
            fit_coefficients(c, chosen, c->fitted);
            for (int i = 0; i < n; i++)
                for (int64_t level = bounds[i]; level < bounds[i + 1]; level++)
                    m->log_level[k * rows->L + level] = c->fitted[level - bounds[i]][i];
        } else {
            fit_normal(c, chosen, mean, var);
            write_lanes(m->mean + k * rows->F + j, mean, n), write_lanes(m->var + k * rows->F + j, var, n);
        }
    }
}

/* Eqs. 5.26 to 5.31 of the thesis. The first step fits only theta, to the starting rows. */
SSMBC_INLINE void fit_thesis(const em_rows *rows, em_model *m, const em_sums *s, const em_columns *c, int64_t j, int n,
                             int fitted) {
    for (int64_t k = 0; k < c->K; k++) {
        const int64_t cell = k * rows->F + j, lambda = cell + c->K * rows->F;
        em_lanes theta[4], rest[4], mean, var, *sums = c->sums + 4 * k;
        read_lanes(theta[0], s->part + cell, n), read_lanes(theta[1], s->part + cell, n);
        read_lanes(theta[2], s->part_a + cell, n), read_lanes(theta[3], s->part_b + cell, n);
        fit_normal(c, fitted ? theta : sums, mean, var);
        write_lanes(m->mean + cell, mean, n), write_lanes(m->var + cell, var, n);
        if (!fitted) continue;
        for (int at = 0; at < 4; at++) EACH_LANE rest[at][i] = sums[at][i] - theta[at][i];
        fit_normal(c, rest, mean, var);
        for (int i = 0; i < n; i++) {
            if (rest[0][i] > 1e-6) m->mean[lambda + i] = mean[i], m->var[lambda + i] = var[i];
            m->rho[cell + i] = em_smaller(em_larger(theta[0][i] / em_larger(sums[0][i], 1e-12), 1e-9), 1.0 - 1e-9);
        }
    }
}

SSMBC_INLINE void em_maximize_body(const em_rows *rows, em_model *m, const em_sums *sums, const em_step *step) {
    const int64_t n_columns = rows->F + rows->D;
    count_switches(rows, m);
    for (int64_t j = 0, n; j < n_columns; j += n) {
        const int64_t left = (j < rows->F ? rows->F : n_columns) - j;
        n = left < EM_LANES ? left : EM_LANES;
        em_columns c = load_columns(rows, m, sums, step, j, (int)n, j >= rows->F);
        if (m->thesis) {
            fit_thesis(rows, m, sums, &c, j, (int)n, step->fitted);
            continue;
        }
        choose_switches(&c, step->thorough);
        fit_switched(rows, m, &c, j, (int)n);
        for (int64_t k = 0; k < c.K; k++)
            for (int i = 0; i < n; i++) m->own[k * n_columns + j + i] = c.best[k][i] == 0.0;
    }
}

SSMBC_DISPATCH(em_maximize, (const em_rows *rows, em_model *m, const em_sums *sums, const em_step *step),
               (rows, m, sums, step))

/* Split each component's squared distance into the background's and the terms of its switched-on columns. */
SSMBC_INLINE void prepare_terms(const em_rows *rows, em_model *m) {
    const int64_t F = rows->F, K = m->K, n_columns = F + rows->D;
    double *restrict mean = m->shared_mean, *restrict precision = m->shared_precision;
    int64_t n_terms = 0;
    for (int64_t j = 0; j < F; j++) {
        int64_t off = K - 1;
        while (off >= 0 && m->own[off * n_columns + j]) off--;
        mean[j] = off < 0 ? 0.0 : m->mean[off * F + j];
        precision[j] = off < 0 ? 0.0 : m->precision[off * F + j];
        m->shared_half_log_var[j] = off < 0 ? 0.0 : m->half_log_var[off * F + j];
    }
    for (int64_t k = 0; k < K; k++) {
        const double *restrict own_mean = m->mean + k * F, *restrict own_var = m->var + k * F;
        const int64_t *restrict on = m->on;
        for (int64_t j = 0; j < F; j++) {
            const double distance = ((own_mean[j] - mean[j]) * (own_mean[j] - mean[j]) + own_var[j]) * precision[j];
            precision[j] *= (distance > EM_FAR) & (on[j] > 0) ? 0.0 : 1.0;
        }
    }
    for (int64_t j = 0; j < F; j++) m->shared_shift[j] = mean[j] * (m->shared_scale[j] = sqrt(precision[j]));
    for (int64_t k = 0; k < K; k++) {
        const double *own_mean = m->mean + k * F, *own_precision = m->precision + k * F;
        const uint8_t *own = m->own + k * n_columns;
        em_term *terms = m->terms;
        double offset = 0.0, half_log_det = em_total(m->half_log_var + k * F, F / 4 * 4);
        for (int64_t j = F / 4 * 4; j < F; j++) half_log_det += m->half_log_var[k * F + j];
        for (int64_t j = 0; j < F; j++) {
            terms[n_terms].column = j;
            n_terms += (own[j] != 0) | ((precision[j] == 0.0) & (m->on[j] > 0));
        }
        for (em_term *term = terms + m->first_term[k]; term < terms + n_terms; term++) {
            const int64_t j = term->column;
            term->square = own_precision[j] - precision[j];
            term->linear = 2.0 * (precision[j] * mean[j] - own_precision[j] * own_mean[j]);
            offset += term->constant = own_precision[j] * own_mean[j] * own_mean[j] - precision[j] * mean[j] * mean[j];
            term->half_log_var = m->half_log_var[k * F + j] - m->shared_half_log_var[j];
        }
        m->first_term[k + 1] = n_terms, m->offset[k] = offset, m->half_log_det[k] = half_log_det;
    }
}

SSMBC_INLINE void em_prepare_body(const em_rows *rows, em_model *m) {
    const int64_t cells = m->K * rows->F, all_cells = m->thesis ? 2 * cells : cells;
    const double *restrict var = m->var, *restrict rho = m->rho;
    double *restrict precision = m->precision, *restrict half_log_var = m->half_log_var;
    count_switches(rows, m);
    for (int64_t cell = 0; cell < all_cells; cell++) {
        precision[cell] = 1.0 / var[cell];
        half_log_var[cell] = 0.5 * em_log(var[cell]);
    }
    for (int64_t k = 0; k < m->K; k++)
        for (int64_t level = 0; level < rows->L; level++)
            m->level_table[(k / 4 * (1 + rows->L) + 1 + level) * 4 + k % 4] = m->log_level[k * rows->L + level];
    if (m->thesis)
        for (int64_t cell = 0; cell < cells; cell++) {
            half_log_var[cell] = em_log(rho[cell]) - half_log_var[cell];
            half_log_var[cell + cells] = em_log(1.0 - rho[cell]) - half_log_var[cell + cells];
        }
    else
        prepare_terms(rows, m);
}

SSMBC_DISPATCH(em_prepare, (const em_rows *rows, em_model *m), (rows, m))

#endif

/* The M-steps. Component k has the covariance  volume_k D_k' A_k D_k,  with orthogonal axes D_k and a diagonal shape
 * A_k of determinant 1. Given counts n_k and scatters W_k, each model minimizes
 *
 *     cost = sum over k of  n_k log |Sigma_k| + trace(W_k Sigma_k^-1)
 *
 * under its constraints (Celeux and Govaert 1995, "Gaussian parsimonious clustering models"). Once the volumes are
 * the best, the traces add up to a constant, so the functions here compare the first term alone. */
#ifndef SSMBC_GAUSSIAN_MODELS_H
#define SSMBC_GAUSSIAN_MODELS_H

#include "gaussian_matrix.h"
#include "gaussian_pooled.h"
#include "gaussian_state.h"

#define MOST_ROUNDS 200 /* in one M-step that has no closed form; the next goes on from there */
#define MOST_TURNING 1e8 /* and so much work, G d^3 to a round, in turning shared axes, so that Ctrl-C is seen */
/* A component with less than this share of a feature's variance holds one tied value, and rounding. */
#define COLLAPSED 1e-22
#define LEAST_COUNT 1e-6 /* rows, which an empty component keeps where it needs none of its own for a covariance */

/* The models with fixed axes: from each component's scatter along them, its variance along them. Returns the cost. */
SSMBC_INLINE double fit_spreads(EMState *m, double total, double slack) {
    const int64_t G = m->G, d = m->d;
    const double *along = m->along, *n = m->n;
    double *spreads = m->spreads, *volumes = m->volumes, *shape = m->spare, cost = 0.0;
    if (m->shape == 'I') {
        double pooled = 0.0;
        EACH_COMPONENT {
            volumes[k] = 0.0;
            for (int64_t i = 0; i < d; i++) volumes[k] += along[k * d + i] / d;
            pooled += volumes[k] / total;
        }
        EACH_COMPONENT
            for (int64_t i = 0; i < d; i++) spreads[k * d + i] = m->volume == 'E' ? pooled : volumes[k] / n[k];
    } else if (m->shape == 'V') {
        double pooled = 0.0;
        EACH_COMPONENT pooled += (volumes[k] = exp(add_logs(along + k * d, d, 1) / d)) / total;
        EACH_COMPONENT {
            const double scale = m->volume == 'E' ? pooled / volumes[k] : 1 / n[k];
            set_scaled(spreads + k * d, scale, along + k * d, d);
            cost += n[k] * d * log(scale * volumes[k]);
        }
    } else {
        for (int round = 0; round < MOST_ROUNDS; round++) {
            memset(shape, 0, d * sizeof(double));
            EACH_COMPONENT add_scaled(shape, 1 / (total * volumes[k]), along + k * d, d);
            if (m->volume == 'E') break;
            const double last = cost;
            cost = total * add_logs(shape, d, 1);
            EACH_COMPONENT {
                double trace = 0.0;
                for (int64_t i = 0; i < d; i++) trace += along[k * d + i] / shape[i];
                cost += n[k] * d * log(volumes[k] = trace / (d * n[k]));
            }
            if (round && !(last - cost > slack)) break;
        }
        EACH_COMPONENT set_scaled(spreads + k * d, volumes[k], shape, d);
    }
    return cost;
}

/* EEE and VEE: one matrix, times each component's volume. */
SSMBC_INLINE void fit_proportional(EMState *m, double total, double slack) {
    const int64_t G = m->G, d = m->d, size = m->size;
    double *shared = m->turned, *factor = m->spare, *inverse = m->spare + size, cost = 0.0;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        memset(shared, 0, size * sizeof(double));
        EACH_COMPONENT add_scaled(shared, 1 / (total * m->volumes[k]), m->W + k * size, size);
        if (m->volume == 'E') break;
        const double last = cost;
        if (isnan(cost = total * cholesky(shared, factor, d))) break;
        invert(factor, inverse, d);
        EACH_COMPONENT cost += m->n[k] * d * log(m->volumes[k] = dot(m->W + k * size, inverse, size) / (d * m->n[k]));
        if (round && !(last - cost > slack)) break;
    }
    EACH_COMPONENT set_scaled(m->covariances + k * size, m->volumes[k], shared, size);
}

/* EVV and VVV: each component's own scatter, scaled. */
SSMBC_INLINE void fit_free(EMState *m, double total) {
    const int64_t G = m->G, d = m->d, size = m->size;
    double pooled = 0.0;
    if (m->volume == 'E') EACH_COMPONENT pooled += m->volumes[k] = exp(cholesky(m->W + k * size, m->spare, d) / d);
    EACH_COMPONENT {
        const double scale = m->volume == 'E' ? pooled / (total * m->volumes[k]) : 1 / m->n[k];
        set_scaled(m->covariances + k * size, scale, m->W + k * size, size);
    }
}

SSMBC_INLINE void read_diagonals(EMState *m) {
    const int64_t G = m->G, d = m->d;
    EACH_COMPONENT for (int64_t i = 0; i < d; i++) m->along[k * d + i] = m->turned[k * m->size + i * (d + 1)];
}

/* EEV and VEV: each component's axes are its scatter's eigenvectors, in the order of the eigenvalues. A squared
 * correlation r left between two axes costs about n r. */
SSMBC_INLINE void fit_own_axes(EMState *m, double total, double slack) {
    const int64_t G = m->G, d = m->d, size = m->size;
    EACH_COMPONENT {
        if (!m->is_warm) set_identity(m->axes + k * size, d);
        turn_to(m->axes + k * size, m->W + k * size, m->turned + k * size, m->spare, d);
        diagonalize(m->turned + k * size, m->axes + k * size, slack / (total * d * d), d);
    }
    read_diagonals(m);
    fit_spreads(m, total, slack);
    EACH_COMPONENT compose(m->axes + k * size, m->spreads + k * d, m->covariances + k * size, d);
}

/* EVE and VVE: shared axes, from the pooled scatter's eigenvectors. With the spreads held, the best turn of two axes
 * in their plane has a closed form, so the rounds alternate between the spreads and a turn of every pair. */
SSMBC_INLINE void fit_shared_axes(EMState *m, double total, double slack) {
    const int64_t G = m->G, d = m->d, size = m->size;
    double *precisions = m->spreads;
    if (!m->is_warm) {
        memset(m->turned, 0, size * sizeof(double));
        EACH_COMPONENT add_scaled(m->turned, 1.0, m->W + k * size, size);
        set_identity(m->axes, d);
        diagonalize(m->turned, m->axes, COLLINEAR, d);
    }
    EACH_COMPONENT turn_to(m->axes, m->W + k * size, m->turned + k * size, m->spare, d);
    read_diagonals(m);
    double cost = fit_spreads(m, total, slack), last = INFINITY;
    const double n_rounds = fmin(MOST_ROUNDS, MOST_TURNING / ((double)G * d * size));
    for (int round = 0; round < n_rounds && last - cost > slack; round++) {
        for (int64_t i = 0; i < G * d; i++) precisions[i] = 1 / m->spreads[i];
        for (int64_t i = 0; i < d; i++)
            for (int64_t j = i + 1; j < d; j++) {
                double p = 0.0, q = 0.0, c, s;
                EACH_COMPONENT {
                    const double *T = m->turned + k * size, gap = precisions[k * d + j] - precisions[k * d + i];
                    p += gap * 0.5 * (T[i * d + i] - T[j * d + j]);
                    q += gap * T[i * d + j];
                }
                if (p >= 0 && q * q * d * d <= p * slack) continue; /* the turn would gain q q / 2 p at most */
                best_angle(p, q, &c, &s);
                EACH_COMPONENT rotate(m->turned + k * size, i, j, c, s, d);
                rotate_rows(m->axes + i * d, m->axes + j * d, c, s, d);
            }
        read_diagonals(m);
        last = cost;
        cost = fit_spreads(m, total, slack);
    }
    EACH_COMPONENT compose(m->axes, m->spreads + k * d, m->covariances + k * size, d);
}

/* Factor the covariances for a sweep. `is_sound` is false if one is singular. */
SSMBC_INLINE void factor_covariances_body(const TiledRows *table, EMState *m, int *is_sound) {
    const int64_t G = m->G, d = m->d, size = m->size, step = m->orientation == 'I' ? 1 : d + 1;
    const int is_shared = m->volume == 'E' && m->shape == 'E' && m->orientation == 'E';
    *is_sound = 0;
    EACH_COMPONENT {
        const double *covariance = m->covariances + k * size;
        double *factor = m->factors + k * size;
        for (int64_t i = 0; i < d; i++)
            if (!(covariance[i * step] > COLLAPSED * table->variance[i])) return;
        if (m->orientation == 'I') {
            for (int64_t i = 0; i < d; i++) factor[i] = 1 / sqrt(covariance[i]);
            m->log_dets[k] = add_logs(covariance, d, 1);
        } else if (is_shared && k > 0) {
            memcpy(factor, m->factors, size * sizeof(double));
            m->log_dets[k] = m->log_dets[0];
        } else {
            m->log_dets[k] = cholesky(covariance, factor, d);
        }
        if (!isfinite(m->log_dets[k]) || !(m->proportions[k] > 0)) return;
    }
    *is_sound = 1;
}
SSMBC_DISPATCH(factor_covariances, (const TiledRows *table, EMState *m, int *is_sound), (table, m, is_sound))

/* Whether component k, in some direction, has no more variance than these shares of the pooled and the table's. */
static inline int is_narrow(const TiledRows *table, EMState *m, int64_t k, double of_pooled, double of_table) {
    const int64_t d = m->d, size = m->size, step = size == d ? 1 : d + 1;
    double *excess = m->spare;
    memcpy(excess, m->covariances + k * size, size * sizeof(double));
    for (int64_t j = 0; j < m->G; j++)
        add_scaled(excess, -of_pooled * m->proportions[j], m->covariances + j * size, size);
    for (int64_t i = 0; i < d; i++)
        if (!((excess[i * step] -= of_table * table->variance[i]) > 0)) return 1;
    return size > d && isnan(cholesky(excess, m->spare + size, d));
}

/* Add the conjugate prior to the scatters (Fraley and Raftery 2007, "Bayesian regularization for normal mixture
 * estimation and model-based clustering"). */
SSMBC_INLINE void add_prior(EMState *m) {
    const int64_t G = m->G, d = m->d, size = m->size;
    EACH_COMPONENT {
        const double *center = m->centers + k * d;
        const double pull = m->shrinkage * (m->counts[k] / (m->counts[k] + m->shrinkage));
        double *W = m->W + k * size;
        add_scaled(W, 1.0, m->prior_scatter, size);
        for (int64_t i = 0; i < d; i++) {
            if (m->orientation == 'I') W[i] += pull * center[i] * center[i];
            else add_scaled(W + i * d, pull * center[i], center, d);
        }
    }
}

/* Change the counts and scatters so that a free covariance becomes
 *
 *     (W_k + pooled_rows S) / (n_k + pooled_rows) + ridge,    where S is the pooled covariance,
 *
 * much as in Friedman's (1989) regularized discriminant analysis. */
SSMBC_INLINE void regularize(EMState *m, double n_rows) {
    const int64_t G = m->G, size = m->size;
    double *pooled = m->spare;
    memset(pooled, 0, size * sizeof(double));
    EACH_COMPONENT add_scaled(pooled, 1 / n_rows, m->W + k * size, size);
    EACH_COMPONENT {
        m->n[k] += m->pooled_rows;
        add_scaled(m->W + k * size, m->pooled_rows, pooled, size);
        add_scaled(m->W + k * size, m->n[k], m->ridge, size);
    }
}

/* The M-step: the parameters from the sums. Iterations stop when one lowers the cost by less than `slack`. */
SSMBC_INLINE void maximize_body(EMState *m, double slack) {
    const int64_t G = m->G, d = m->d, size = m->size;
    double n_rows = m->counts[G], total = 0.0;
    EACH_COMPONENT {
        if (m->ridge) m->counts[k] = fmax(m->counts[k], LEAST_COUNT);
        n_rows += m->counts[k];
        m->n[k] = m->counts[k] + m->prior_count;
        set_scaled(m->means + k * d, m->counts[k] / (m->counts[k] + m->shrinkage), m->centers + k * d, d);
        if (!m->is_warm) m->volumes[k] = 1.0;
    }
    set_scaled(m->proportions, 1 / n_rows, m->counts, G + 1);
    if (m->second_moment) {
        fit_pooled(m);
        return;
    }

    memcpy(m->W, m->scatters, G * size * sizeof(double));
    if (m->prior_scatter) add_prior(m);
    if (m->ridge) regularize(m, n_rows);
    EACH_COMPONENT total += m->n[k];
    if (m->orientation == 'I') {
        memcpy(m->along, m->W, G * d * sizeof(double));
        fit_spreads(m, total, slack);
        memcpy(m->covariances, m->spreads, G * d * sizeof(double));
    } else if (m->shape == m->orientation) {
        if (m->shape == 'E') fit_proportional(m, total, slack);
        else fit_free(m, total);
    } else {
        if (m->shape == 'E') fit_own_axes(m, total, slack);
        else fit_shared_axes(m, total, slack);
    }
    m->is_warm = 1;
}
SSMBC_DISPATCH(maximize, (EMState *m, double slack), (m, slack))

#endif

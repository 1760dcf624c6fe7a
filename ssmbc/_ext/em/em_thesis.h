/* The thesis's model (eqs. 5.11 to 5.31): each cell is a mixture of a relevant normal, theta, and another, lambda. */
#ifndef SSMBC_EM_THESIS_H
#define SSMBC_EM_THESIS_H

#include <math.h>

#include "em_math.h"
#include "em_types.h"

/* log(rho) or log(1 - rho), plus the log density without its 2 pi. */
SSMBC_INLINE double thesis_branch(double x, double mean, double precision, double log_scale) {
    return log_scale - 0.5 * precision * (x - mean) * (x - mean);
}

/* K x EM_TILE log densities, from a tile that holds every column. */
SSMBC_INLINE void thesis_densities(const em_rows *rows, const em_model *m, const double *restrict tile,
                                   double *restrict log_p) {
    const int64_t F = rows->F, block = m->K * F;
    for (int64_t k = 0; k < m->K; k++) {
        double total[EM_TILE], product[EM_TILE], gap[EM_TILE];
        for (int i = 0; i < EM_TILE; i++) total[i] = m->log_weight[k] + m->log_norm[F];
        for (int64_t from = 0; from < F; from += 512) { /* 512 factors of at most 2 cannot overflow */
            for (int i = 0; i < EM_TILE; i++) product[i] = 1.0;
            for (int64_t j = from; j < F && j < from + 512; j++) {
                const int64_t t = k * F + j, l = t + block;
                const double mean_t = m->mean[t], precision_t = m->precision[t], scale_t = m->half_log_var[t];
                const double mean_l = m->mean[l], precision_l = m->precision[l], scale_l = m->half_log_var[l];
                for (int i = 0; i < EM_TILE; i++) {
                    const double a = thesis_branch(tile[j * EM_TILE + i], mean_t, precision_t, scale_t);
                    const double b = thesis_branch(tile[j * EM_TILE + i], mean_l, precision_l, scale_l);
                    total[i] += a > b ? a : b;
                    gap[i] = -fabs(a - b);
                }
                /* A loop of its own, so that the constants of each fit in the registers. */
                for (int i = 0; i < EM_TILE; i++) product[i] += product[i] * em_exp_held(gap[i]);
            }
            for (int i = 0; i < EM_TILE; i++) total[i] += em_log(product[i]);
        }
        for (int i = 0; i < EM_TILE; i++) log_p[k * EM_TILE + i] = total[i];
    }
}

/* Add one row to the sums of a component's theta, each cell weighted by eq. 5.14. The model's arrays start at that
 * component, and lambda lies `block` further on. */
SSMBC_INLINE void thesis_add(int64_t F, int64_t block, const double *restrict x, double r, const double *restrict mean,
                             const double *restrict precision, const double *restrict log_scale,
                             double *restrict count, double *restrict first, double *restrict second) {
    for (int64_t j = 0; j < F; j++) {
        const double a = thesis_branch(x[j], mean[j], precision[j], log_scale[j]);
        const double b = thesis_branch(x[j], mean[j + block], precision[j + block], log_scale[j + block]);
        const double ratio = em_exp(-fabs(a - b));
        const double share = r * (a > b ? 1.0 : ratio) / (1.0 + ratio);
        count[j] += share;
        first[j] += share * x[j];
        second[j] += share * x[j] * x[j];
    }
}

#endif

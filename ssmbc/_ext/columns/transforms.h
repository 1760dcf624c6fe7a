/* The monotone maps of a scaled column, and the sums that choose among them. Each has value 0 and slope 1 at 0. */
#ifndef SSMBC_TRANSFORMS_H
#define SSMBC_TRANSFORMS_H

#include <math.h>

#include "em/em_switches.h"

enum { TR_NONE, TR_ROOT, TR_LOG, TR_ASINH, TR_SQUARE, TR_COUNT };
enum { TR_TILE = 32 }; /* cells mapped at once */

typedef struct {
    double value, log_slope;
} tr_point;

/* What one group's rows add up to in a tile of columns, under each map. */
typedef struct {
    double n[TR_TILE], first[TR_COUNT][TR_TILE], second[TR_COUNT][TR_TILE];
} tr_sums;

/* The root and the log are anchored `origin` below 0, and go on straight below `low`. The others bend at `bend`. */
SSMBC_INLINE tr_point tr_map(int kind, double z, double low, double origin, double bend) {
    const double inside = z > low ? z : low, base = 1 + inside / origin, size = fabs(z) * (1 / bend);
    tr_point out = {z, 0};
    if (kind == TR_ROOT) {
        const double root = sqrt(base);
        out.value = 2 * origin * (root - 1) + (z - inside) * root * (1 / base);
        out.log_slope = -0.5 * em_log(base);
    } else if (kind == TR_LOG) {
        out.value = origin * em_log(base) + (z - inside) * (1 / base);
        out.log_slope = -em_log(base);
    } else if (kind == TR_ASINH) {
        const double square = 1 + size * size;
        out.value = copysign(bend * em_log(size + sqrt(square)), z);
        out.log_slope = -0.5 * em_log(square);
    } else if (kind == TR_SQUARE) {
        const double log_base = em_log(1 + size);
        out.value = z > 0 ? z + 0.5 * z * size : -bend * log_base;
        out.log_slope = copysign(log_base, z);
    }
    return out;
}

SSMBC_INLINE void tr_run(int kind, int n, double *restrict z, double low, double origin, double bend,
                         double *restrict jacobian) {
    for (int i = 0; i < n; i++) {
        const double x = z[i];
        const tr_point mapped = tr_map(kind, x == x ? x : 0, low, origin, bend);
        z[i] = x == x ? mapped.value : x;
        jacobian[i] += mapped.log_slope;
    }
}

/* Map `n` cells of one column in place, and add their log slopes to `jacobian`. NaN stays, and adds nothing. */
SSMBC_INLINE void tr_apply_body(int kind, int n, double *z, double low, double origin, double bend, double *jacobian) {
    if (kind == TR_ROOT) tr_run(TR_ROOT, n, z, low, origin, bend, jacobian);
    if (kind == TR_LOG) tr_run(TR_LOG, n, z, low, origin, bend, jacobian);
    if (kind == TR_ASINH) tr_run(TR_ASINH, n, z, low, origin, bend, jacobian);
    if (kind == TR_SQUARE) tr_run(TR_SQUARE, n, z, low, origin, bend, jacobian);
}
SSMBC_DISPATCH(tr_apply, (int kind, int n, double *z, double low, double origin, double bend, double *jacobian),
               (kind, n, z, low, origin, bend, jacobian))

SSMBC_INLINE void tr_count(int kind, int j, tr_point mapped, double weight, tr_sums *restrict sums,
                           double *restrict jacobian) {
    sums->first[kind][j] += weight * mapped.value;
    sums->second[kind][j] += weight * mapped.value * mapped.value;
    jacobian[kind * TR_TILE + j] += weight * mapped.log_slope;
}

/* Add `n` cells of one row to its group's sums, and their log slopes to `jacobian` (TR_COUNT x TR_TILE). */
SSMBC_INLINE void tr_add_body(int n, const double *restrict z, double weight, const double *restrict low,
                              const double *restrict origin, double bend, tr_sums *restrict sums,
                              double *restrict jacobian) {
    for (int j = 0; j < n; j++) {
        const double x = z[j] == z[j] ? z[j] : 0;
        sums->n[j] += z[j] == z[j] ? weight : 0;
        tr_count(TR_NONE, j, tr_map(TR_NONE, x, low[j], origin[j], bend), weight, sums, jacobian);
        tr_count(TR_ROOT, j, tr_map(TR_ROOT, x, low[j], origin[j], bend), weight, sums, jacobian);
        tr_count(TR_LOG, j, tr_map(TR_LOG, x, low[j], origin[j], bend), weight, sums, jacobian);
        tr_count(TR_ASINH, j, tr_map(TR_ASINH, x, low[j], origin[j], bend), weight, sums, jacobian);
        tr_count(TR_SQUARE, j, tr_map(TR_SQUARE, x, low[j], origin[j], bend), weight, sums, jacobian);
    }
}
SSMBC_DISPATCH(tr_add,
               (int n, const double *restrict z, double weight, const double *restrict low,
                const double *restrict origin, double bend, tr_sums *restrict sums, double *restrict jacobian),
               (n, z, weight, low, origin, bend, sums, jacobian))

#endif

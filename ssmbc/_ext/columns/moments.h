/* The sums of one row. */
#ifndef SSMBC_MOMENTS_H
#define SSMBC_MOMENTS_H

#include <stdint.h>

#include "simd.h"

/* Add the weight, value and square of each of a row's F cells that is not NaN to `sums` (3 x F). */
SSMBC_INLINE void add_row_body(int64_t F, const double *restrict z, double share, double *restrict sums) {
    double *restrict first = sums + F, *restrict second = sums + 2 * F;
    for (int64_t j = 0; j < F; j++) {
        const double x = z[j] == z[j] ? z[j] : 0;
        sums[j] += z[j] == z[j] ? share : 0;
        first[j] += share * x;
        second[j] += share * x * x;
    }
}
SSMBC_DISPATCH(add_row, (int64_t F, const double *restrict z, double share, double *restrict sums), (F, z, share, sums))

#endif

/* One region's log likelihood ratio for its lack of labels, as a base plus a slope for each row that has a label. */
#ifndef SSMBC_CLOUD_GAP_H
#define SSMBC_CLOUD_GAP_H

#include "em/em_math.h"

#define CLOUD_FACTORS 8 /* that are multiplied before a logarithm; each is within 1e-4 and 1e4 */

/* As em_log, to about 2e-7. */
SSMBC_INLINE float cloud_log(float x) {
    const uint32_t root_half = 0x3F3504F3u, one = 0x3F800000u;
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits += one - root_half;
    const float exponent = (float)((int32_t)(bits >> 23) - 127);
    bits = (bits & 0x007FFFFFu) + root_half;
    memcpy(&x, &bits, sizeof bits);
    const float s = (x - 1) / (x + 1), s2 = s * s;
    return exponent * 0.693147181f + s * (2 + s2 * (2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7))));
}

/* From n rows' chances of a label in the region's model and in the null model. `ratio` is room for n values. */
SSMBC_INLINE void cloud_odds_body(int64_t n, const float *restrict chance, const float *restrict null,
                                  float *restrict ratio, float *restrict slope, double *base) {
    const int64_t part = n / CLOUD_FACTORS;
    for (int64_t i = 0; i < n; i++) {
        ratio[i] = (1 - chance[i]) / (1 - null[i]);
        slope[i] = cloud_log(chance[i] / (null[i] * ratio[i]));
    }
    for (int64_t factor = 1; factor < CLOUD_FACTORS; factor++) {
        const float *other = ratio + factor * part;
        for (int64_t i = 0; i < part; i++) ratio[i] *= other[i];
    }
    for (int64_t i = part; i < part + n % CLOUD_FACTORS; i++) ratio[i] = ratio[i + (CLOUD_FACTORS - 1) * part];
    double total = 0.0;
    for (int64_t i = 0; i < part + n % CLOUD_FACTORS; i++) ratio[i] = cloud_log(ratio[i]);
    for (int64_t i = 0; i < part + n % CLOUD_FACTORS; i++) total += ratio[i];
    *base = total;
}
SSMBC_DISPATCH(cloud_odds, (int64_t n, const float *chance, const float *null, float *ratio, float *slope, double *base),
               (n, chance, null, ratio, slope, base))

#endif

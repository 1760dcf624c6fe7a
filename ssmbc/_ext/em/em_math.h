/* exp and log without calls or branches, so that loops over them vectorize. Both are good to about 1e-15. */
#ifndef SSMBC_EM_MATH_H
#define SSMBC_EM_MATH_H

#include <stdint.h>
#include <string.h>

#include "simd.h"

#define EM_LEAST_EXPONENT (-45.0)
#define EM_LN2 0.6931471805599453094
#define EM_LOG_2PI 1.8378770664093454836

/* A loop over n independent lanes i. GCC would unroll a short one first and then fail to vectorize it; held to n / 4
 * copies, it vectorizes first and then keeps the lanes in registers. */
#if defined(__GNUC__) && !defined(__clang__)
#define EM_PRAGMA(text) _Pragma(#text)
#define EM_EACH(n) EM_PRAGMA(GCC ivdep) EM_PRAGMA(GCC unroll ((n) + 3) / 4) for (int64_t i = 0; i < (n); i++)
#else
#define EM_EACH(n) for (int64_t i = 0; i < (n); i++)
#endif

SSMBC_INLINE double em_larger(double a, double b) { return a > b ? a : b; }

SSMBC_INLINE double em_smaller(double a, double b) { return a < b ? a : b; }

SSMBC_INLINE uint64_t em_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SSMBC_INLINE double em_double(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* `value`, or 0 where x is NaN. It is a mask, so that compilers make no branch of it. */
SSMBC_INLINE double em_unless_nan(double x, double value) { return em_double(em_bits(value) & -(uint64_t)(x == x)); }

/* The sum of n values, n being a multiple of 4. */
SSMBC_INLINE double em_total(const double *values, int64_t n) {
    double part[4] = {0};
    for (int64_t first = 0; first < n; first += 4) EM_EACH(4) part[i] += values[first + i];
    return (part[0] + part[2]) + (part[1] + part[3]);
}

/* exp(x) for x <= 0, held at EM_LEAST_EXPONENT, below which adding it to 1 changes nothing. */
SSMBC_INLINE double em_exp_held(double x) {
    const double rounder = 6755399441055744.0; /* 1.5 * 2^52: adding it leaves an integer in the low bits */
    double bounded = x > EM_LEAST_EXPONENT ? x : EM_LEAST_EXPONENT;
    double shifted = bounded * 1.4426950408889634074 + rounder;
    double r = bounded - (shifted - rounder) * EM_LN2, r2 = r * r, r4 = r2 * r2;
    double low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
    double middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
    double high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800));
    return (low + r4 * (middle + r4 * high)) * em_double((em_bits(shifted) + 1023) << 52);
}

/* exp(x) for x <= 0, and exactly 0 below EM_LEAST_EXPONENT. */
SSMBC_INLINE double em_exp(double x) {
    const double value = em_exp_held(x);
    return x > EM_LEAST_EXPONENT ? value : 0.0;
}

/* log(x) for a positive, normal x, through the series of atanh on a mantissa near 1. */
SSMBC_INLINE double em_log(double x) {
    const uint64_t root_half = 0x3FE6A09E667F3BCDULL, one = 0x3FF0000000000000ULL;
    uint64_t bits = em_bits(x) + (one - root_half);
    double exponent = em_double((bits >> 52) | 0x4330000000000000ULL) - (4503599627370496.0 + 1023.0);
    double mantissa = em_double((bits & 0x000FFFFFFFFFFFFFULL) + root_half);
    double s = (mantissa - 1.0) / (mantissa + 1.0), s2 = s * s, s4 = s2 * s2, s8 = s4 * s4;
    double low = (1.0 + s2 * (1.0 / 3)) + s4 * (1.0 / 5 + s2 * (1.0 / 7));
    double high = (1.0 / 9 + s2 * (1.0 / 11)) + s4 * (1.0 / 13 + s2 * (1.0 / 15)) + s8 * (1.0 / 17);
    return exponent * EM_LN2 + 2.0 * s * (low + s8 * high);
}

#endif

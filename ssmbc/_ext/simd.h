/* One C body, compiled twice: for the baseline CPU, and for AVX2+FMA where the compiler can target it.
 *
 * Write the body as `SSMBC_INLINE void name_body(...)`. Then SSMBC_DISPATCH(name, (parameters), (arguments)) defines
 * `name(int simd, parameters)`, which runs the AVX2 copy if `simd` is set and the CPU has it. */
#ifndef SSMBC_SIMD_H
#define SSMBC_SIMD_H

#if defined(_MSC_VER)
#define SSMBC_INLINE static __forceinline
#else
#define SSMBC_INLINE static inline __attribute__((always_inline))
#endif

#if defined(__x86_64__) && defined(__GNUC__)
#define SSMBC_AVX2 __attribute__((target("avx2,fma")))
static inline int ssmbc_has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
#else
#define SSMBC_AVX2
static inline int ssmbc_has_avx2(void) { return 0; }
#endif

#define SSMBC_UNWRAP(...) __VA_ARGS__
#define SSMBC_DISPATCH(name, parameters, arguments)                    \
    SSMBC_AVX2 static void name##_avx2 parameters { name##_body arguments; } \
    static inline void name(int simd, SSMBC_UNWRAP parameters) {       \
        if (simd && ssmbc_has_avx2()) name##_avx2 arguments;           \
        else name##_body arguments;                                    \
    }

#endif

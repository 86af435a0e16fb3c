/* The same SLEEF functions as in kernels/vector_math.h, for those operations that gain from AVX-512's
 * instructions for exponents. SIMDe cannot stand in for a library. */
#include "cpu/elementwise/kernels/apply.h"

#ifdef WN_SIMDE
bool wn_apply_avx512(wn_op op, wn_dtype compute, void *out, const void *in, int64_t count) {
    (void)op, (void)compute, (void)out, (void)in, (void)count;
    return false;
}
#else
#include "cpu/elementwise/kernels/vector_math.h"

/* A row is X(id, its sixteen floats, its eight doubles), of the input a. */
/* clang-format off */
#define OPS(X) \
    X(WN_OP_EXP,     Sleef_expf16_u10avx512f(a),   Sleef_expd8_u10avx512f(a)) \
    X(WN_OP_LOG,     Sleef_logf16_u35avx512f(a),   Sleef_logd8_u10avx512f(a)) \
    X(WN_OP_LOG1P,   Sleef_log1pf16_u10avx512f(a), Sleef_log1pd8_u10avx512f(a)) \
    X(WN_OP_TANH,    Sleef_tanhf16_u35avx512f(a),  Sleef_tanhd8_u10avx512f(a)) \
    X(WN_OP_SIGMOID, 1.0F / (1.0F + Sleef_expf16_u10avx512f(-a)), 1.0 / (1.0 + Sleef_expd8_u10avx512f(-a))) \
    X(WN_OP_SILU,    a / (1.0F + Sleef_expf16_u10avx512f(-a)),    a / (1.0 + Sleef_expd8_u10avx512f(-a)))

/* For the floats of these, kernels/vector_series.h is quicker. */
#define DOUBLE_OPS(X) \
    X(WN_OP_EXPM1, , Sleef_expm1d8_u10avx512f(a)) \
    X(WN_OP_LOG2,  , Sleef_log2d8_u10avx512f(a)) \
    X(WN_OP_LOG10, , Sleef_log10d8_u10avx512f(a))

#define RUN(id, floats, doubles) case id: run_as(id, compute, out, in, count); return true;
/* clang-format on */

enum { INFINITIES = 0x18 };

WN_SHARED __m512 of_floats(wn_op op, __m512 a) {
    switch ((int)op) { OPS(WN_FLOATS_CASE) }
    __builtin_unreachable();
}

WN_SHARED __m512d of_doubles(wn_op op, __m512d a) {
    switch ((int)op) { OPS(WN_DOUBLES_CASE) DOUBLE_OPS(WN_DOUBLES_CASE) }
    __builtin_unreachable();
}

WN_SHARED void run_as(wn_op op, wn_dtype compute, void *out, const void *in, int64_t count) {
    for (int64_t at = 0; compute == WN_FLOAT32 && at < count; at += 16) {
        __mmask16 used = (__mmask16)((1U << wn_min(16, count - at)) - 1);
        __m512 a = _mm512_maskz_loadu_ps(used, (const float *)in + at), result = of_floats(op, a);
        unsigned left = wn_overflows_early(op, compute) ? _mm512_fpclass_ps_mask(result, INFINITIES) : 0;
        for (; left; left &= left - 1)
            result[__builtin_ctz(left)] = (float)wn_second_opinion(op, a[__builtin_ctz(left)], 0, 0);
        _mm512_mask_storeu_ps((float *)out + at, used, result);
    }
    for (int64_t at = 0; compute == WN_FLOAT64 && at < count; at += 8) {
        __mmask8 used = (__mmask8)((1U << wn_min(8, count - at)) - 1);
        __m512d a = _mm512_maskz_loadu_pd(used, (const double *)in + at), result = of_doubles(op, a);
        unsigned left = wn_overflows_early(op, compute) ? _mm512_fpclass_pd_mask(result, INFINITIES) : 0;
        for (; left; left &= left - 1)
            result[__builtin_ctz(left)] = wn_second_opinion(op, a[__builtin_ctz(left)], 0, 0);
        _mm512_mask_storeu_pd((double *)out + at, used, result);
    }
}

bool wn_apply_avx512(wn_op op, wn_dtype compute, void *out, const void *in, int64_t count) {
    switch ((int)op) { OPS(RUN) }
    if (compute != WN_FLOAT64) return false;
    switch ((int)op) { DOUBLE_OPS(RUN) }
    return false;
}
#endif

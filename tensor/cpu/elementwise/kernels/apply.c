/* One loop for each row of the op list and each dtype that it computes in, all made from one pattern. */
#include "cpu/elementwise/kernels/apply.h"

#include "cpu/elementwise/kernels/values.h"

#ifdef WN_BUILD_AVX2
#include "cpu/elementwise/kernels/vector_math.h"
#endif

/* Constant in each loop, so that all but one of its paths fold away. One of the meanings is set. */
typedef struct row {
    wn_op op;
    int kinds;
    wn_typing typing;
    wn_value (*unary)(wn_value);
    wn_value (*binary)(wn_value, wn_value);
    wn_value (*ternary)(wn_value, wn_value, wn_value);
} row;

WN_SHARED void loop(row r, wn_dtype compute, void *out, const void *const *inputs, int64_t count) {
    if (!(r.kinds & wn_kind_of(compute))) return;
    const void *a = inputs[0], *b = r.unary ? a : inputs[1], *c = r.ternary ? inputs[2] : a;
#ifdef WN_BUILD_AVX2
    if (wn_has_vector_math(r.op, compute)) {
        wn_vector_loop(r.op, compute, out, a, b, c, count);
        return;
    }
#endif
    WN_IN_STEP
    for (int64_t k = 0; k < count; k++) {
        wn_value x = wn_load_value(compute, a, k), y = wn_load_value(compute, b, k),
                 z = wn_load_value(compute, c, k);
        wn_value result = r.unary ? r.unary(x) : r.binary ? r.binary(x, y) : r.ternary(x, y, z);
        if (r.typing == WN_TESTS) {
            ((uint8_t *)out)[k] = wn_value_is_true(compute, result);
        } else {
            wn_store_value(compute, out, k, result);
        }
    }
}

/* clang-format off */
#define MEANING_1(meaning) meaning, NULL, NULL
#define MEANING_2(meaning) NULL, meaning, NULL
#define MEANING_3(meaning) NULL, NULL, meaning
#define LOOP(id, name, meaning, arity, kinds, typing, in_place) \
    case id: loop((row){id, kinds, typing, MEANING_##arity(meaning)}, compute, out, inputs, count); break;
/* clang-format on */

WN_SHARED void run_as(wn_op op, wn_dtype compute, void *out, const void *const *inputs, int64_t count) {
    switch (op) { WN_OPS(LOOP) }
}

static void run(wn_op op, wn_dtype compute, void *out, const void *const *inputs, int64_t count) {
    switch (compute) {
    case WN_BOOL: run_as(op, WN_BOOL, out, inputs, count); break;
    case WN_INT32: run_as(op, WN_INT32, out, inputs, count); break;
    case WN_INT64: run_as(op, WN_INT64, out, inputs, count); break;
    case WN_FLOAT32: run_as(op, WN_FLOAT32, out, inputs, count); break;
    default: run_as(op, WN_FLOAT64, out, inputs, count);
    }
}

const wn_apply_kernels WN_BUILT_AS(wn_apply_portable, wn_apply_avx2) = {run};

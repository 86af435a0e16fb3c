/* One loop for each row of the op list and each dtype that it computes in, all made from one pattern. */
#include "cpu/elementwise/kernels/apply.h"

#include "cpu/elementwise/kernels/by_constant.h"
#include "cpu/elementwise/kernels/in_lanes.h"
#include "cpu/elementwise/kernels/values.h"
#include "cpu/iterator/iterator.h"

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

/* The loops of 8- and 16-bit integers take whole vectors only, which keeps them small. */
enum { NARROW_STEP = 32 };

WN_SHARED bool is_narrow(wn_dtype compute) {
    return wn_is_integer(compute) && wn_width(compute) < 4;
}

/* Whether the operation gives the same bits for uint8 as for int8. */
WN_SHARED bool ignores_sign(wn_op op) {
    return op == WN_OP_ADD || op == WN_OP_SUB || op == WN_OP_MUL || op == WN_OP_NEG || op == WN_OP_SQUARE ||
           op == WN_OP_ADD_SCALED || op == WN_OP_SUB_SCALED || op == WN_OP_EQ || op == WN_OP_NE ||
           op == WN_OP_WHERE || op == WN_OP_BITWISE_NOT || op == WN_OP_BITWISE_AND ||
           op == WN_OP_BITWISE_OR || op == WN_OP_BITWISE_XOR;
}

/* Those that gain from narrow lanes. */
WN_SHARED bool has_narrow_loop(wn_op op, wn_dtype compute) {
    if (ignores_sign(op)) return compute != WN_INT8;
    return op == WN_OP_ABS || op == WN_OP_SIGN || op == WN_OP_RELU || op == WN_OP_MINIMUM ||
           op == WN_OP_MAXIMUM || op == WN_OP_CLAMP || op == WN_OP_CLAMP_MIN || op == WN_OP_CLAMP_MAX ||
           op == WN_OP_LT || op == WN_OP_LE || op == WN_OP_GT || op == WN_OP_GE;
}

WN_SHARED void loop(row r, wn_dtype compute, void *out, const void *const *inputs, int64_t count) {
    if (!(r.kinds & wn_kind_of(compute)) || (is_narrow(compute) && !has_narrow_loop(r.op, compute))) return;
    if (is_narrow(compute)) count &= -NARROW_STEP;
    const void *a = inputs[0], *b = r.unary ? a : inputs[1], *c = r.ternary ? inputs[2] : a;
#ifdef WN_BUILD_AVX2
    if (wn_has_vector_math(r.op, compute)) {
        if (wn_isa_in_use == WN_ISA_AVX512 && wn_apply_avx512(r.op, compute, out, a, count)) return;
        wn_vector_loop(r.op, compute, out, a, b, c, count);
        return;
    }
#endif
    WN_IN_STEP
    for (int64_t k = 0; k < count; k++) {
        wn_value x = wn_load_value(compute, a, k), y = wn_load_value(compute, b, k),
                 z = wn_load_value(compute, c, k);
        wn_value result = r.unary ? r.unary(x) : r.binary ? r.binary(x, y) : r.ternary(x, y, z);
        if (wn_has_lane_form(r.op, compute))
            result.i = wn_in_lanes(r.op, compute, (int32_t)x.i, (int32_t)y.i);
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

static void run(wn_op op, wn_dtype compute, void *out, const void *const *inputs, int64_t count);

/* Elements [first, end) of narrow integers, by way of int32. */
static __attribute__((noinline)) void run_widened(wn_op op, wn_dtype compute, char *out,
                                                  const void *const *inputs, int64_t first, int64_t end) {
    int32_t wide[WN_MAX_INPUTS][WN_TILE];
    for (; first < end; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, end - first);
        for (int i = 0; i < wn_op_inputs(op); i++)
            wn_cast(wide[i], WN_INT32, (const char *)inputs[i] + first * wn_width(compute), compute, count);
        bool tests = wn_op_typing(op) == WN_TESTS;
        run(op, WN_INT32, tests ? (void *)(out + first) : wide[0],
            (const void *[]){wide[0], wide[1], wide[2]}, count);
        if (!tests) wn_cast(out + first * wn_width(compute), compute, wide[0], WN_INT32, count);
    }
}

static void run_narrow(wn_op op, wn_dtype compute, void *out, const void *const *inputs, int64_t count) {
    wn_dtype lanes = compute == WN_INT8 && ignores_sign(op) ? WN_UINT8 : compute;
    int64_t done = has_narrow_loop(op, lanes) ? count & -NARROW_STEP : 0;
    if (lanes == WN_UINT8) run_as(op, WN_UINT8, out, inputs, done);
    if (lanes == WN_INT8) run_as(op, WN_INT8, out, inputs, done);
    if (lanes == WN_INT16) run_as(op, WN_INT16, out, inputs, done);
    if (done < count) run_widened(op, compute, out, inputs, done, count);
}

static void run(wn_op op, wn_dtype compute, void *out, const void *const *inputs, int64_t count) {
#ifdef WN_BUILD_AVX2
    if (wn_is_integer(compute) && wn_gains_from_constant(op) &&
        wn_by_constant(op, compute, out, inputs[0], inputs[1], count))
        return;
#endif
    switch (compute) {
    case WN_UINT8:
    case WN_INT8:
    case WN_INT16: run_narrow(op, compute, out, inputs, count); break;
    case WN_BOOL: run_as(op, WN_BOOL, out, inputs, count); break;
    case WN_INT32: run_as(op, WN_INT32, out, inputs, count); break;
    case WN_INT64: run_as(op, WN_INT64, out, inputs, count); break;
    case WN_FLOAT32: run_as(op, WN_FLOAT32, out, inputs, count); break;
    default: run_as(op, WN_FLOAT64, out, inputs, count);
    }
}

const wn_apply_kernels WN_BUILT_AS(wn_apply_portable, wn_apply_avx2) = {run};

/* A shortcut computes with the meanings of core/op_math.h, so it gives the bits that the general loop gives.
 */
#include "cpu/lazy/kernels/strips.h"

#include "cpu/elementwise/kernels/values.h"
#include "cpu/iterator/kernels/rows.h"
#include "cpu/iterator/kernels/widths.h"

static void gather(char *to, const char *data, wn_pieces pieces, int width) {
    int64_t bytes = pieces.length * width;
    for (int64_t i = pieces.count; i < pieces.count + pieces.ahead; i++) {
        const char *row = data + pieces.firsts[i] * width;
        for (int64_t at = 0; at < bytes; at += WN_CACHE_LINE) wn_prefetch(row, at);
        wn_prefetch(row, bytes - 1);
    }
    wn_rows()->gather(to, &(wn_scattered){(char *)data, pieces.firsts, width, pieces.count, bytes, false},
                      false);
}

WN_SPECIALISED void repeat_as(char *to, const char *data, wn_pieces pieces, int width) {
    int64_t bytes = pieces.length * width;
    for (int64_t i = 0; i < pieces.ahead; i++) wn_prefetch(data, pieces.firsts[pieces.count + i] * width);
    for (int64_t i = 0; i < pieces.count; i++, to += bytes) {
        uint64_t one = wn_repeated(data + pieces.firsts[i] * width, width);
        uint64_t many __attribute__((vector_size(32))) = {one, one, one, one};
        if (bytes < 32) {
            for (int64_t k = 0; k < pieces.length; k++) wn_set_lane(to, k, width, one);
            continue;
        }
        for (int64_t at = 0; at < bytes - 32; at += 32) wn_move32(to + at, &many);
        wn_move32(to + bytes - 32, &many);
    }
}

static void repeat(char *to, const char *data, wn_pieces pieces, int width) {
    switch (width) {
    case 1: repeat_as(to, data, pieces, 1); break;
    case 2: repeat_as(to, data, pieces, 2); break;
    case 4: repeat_as(to, data, pieces, 4); break;
    default: repeat_as(to, data, pieces, 8);
    }
}

typedef wn_value binary_meaning(wn_value, wn_value);

WN_SPECIALISED void with_constant(binary_meaning *meaning, bool is_test, void *out, const float *values,
                                  float constant, bool is_first, int64_t count) {
    WN_IN_STEP
    for (int64_t k = 0; k < count; k++) {
        wn_value x = wn_float_value(values[k], 0), y = wn_float_value(constant, 0);
        wn_value result = is_first ? meaning(y, x) : meaning(x, y);
        if (is_test) {
            ((uint8_t *)out)[k] = result.f != 0;
        } else {
            ((float *)out)[k] = result.f;
        }
    }
}

WN_SPECIALISED bool with_any_constant(wn_op op, void *out, const float *values, float constant, bool is_first,
                                      int64_t count) {
    switch ((int)op) {
    case WN_OP_ADD: with_constant(wn_op_add, false, out, values, constant, is_first, count); return true;
    case WN_OP_SUB: with_constant(wn_op_sub, false, out, values, constant, is_first, count); return true;
    case WN_OP_MUL: with_constant(wn_op_mul, false, out, values, constant, is_first, count); return true;
    case WN_OP_DIV: with_constant(wn_op_div, false, out, values, constant, is_first, count); return true;
    case WN_OP_LT: with_constant(wn_op_lt, true, out, values, constant, is_first, count); return true;
    case WN_OP_LE: with_constant(wn_op_le, true, out, values, constant, is_first, count); return true;
    case WN_OP_GT: with_constant(wn_op_gt, true, out, values, constant, is_first, count); return true;
    case WN_OP_GE: with_constant(wn_op_ge, true, out, values, constant, is_first, count); return true;
    default: return false;
    }
}

/* `other` is NULL for the constant. */
WN_SPECIALISED void choose(float *out, const uint8_t *condition, const float *input, const float *other,
                           float constant, int64_t count) {
    WN_IN_STEP
    for (int64_t k = 0; k < count; k++) {
        float chosen = input[k], rejected = other ? other[k] : constant;
        out[k] = condition[k] ? chosen : rejected;
    }
}

static bool shortcut(const wn_step *step, void *out, const void *const *inputs, int64_t count) {
    const wn_argument *a = step->arguments, *b = a + 1, *c = a + 2;
    if (step->count < 2 || step->compute != WN_FLOAT32 || b->dtype != WN_FLOAT32) return false;
    if (step->op == WN_OP_WHERE && a->dtype == WN_BOOL && inputs[1] && c->dtype == WN_FLOAT32) {
        if (inputs[2]) choose(out, inputs[0], inputs[1], inputs[2], 0, count);
        if (!inputs[2]) choose(out, inputs[0], inputs[1], NULL, c->constant.f32, count);
        return true;
    }
    if (step->count != 2 || a->dtype != WN_FLOAT32 || !inputs[0] == !inputs[1]) return false;
    return inputs[0] ? with_any_constant(step->op, out, inputs[0], b->constant.f32, false, count)
                     : with_any_constant(step->op, out, inputs[1], a->constant.f32, true, count);
}

static int64_t count_nonzero(const uint8_t *bytes, int64_t count) {
    uint16_t sum = 0;
    for (int64_t k = 0; k < count; k++) sum += bytes[k] != 0;
    return sum;
}

const wn_strip_kernels WN_BUILT_AS(wn_strips_portable, wn_strips_avx2) = {gather, repeat, shortcut,
                                                                          count_nonzero};

/* Bindings of packed sequences and of the norms. Those with no kernel are written in Lua. */
#include "composed.h"
#include "internal/lengths.h"

#include <float.h>

#define PACKED "winnow.composed.packed"

static const vm_composed composed[] = {
    {PACKED, "pack", "input, lengths: Index, *total: Length", 0},
    {PACKED, "unpack", "input, lengths: Index, *maxlen: Length, *fill_value: Operand", 0},
    {PACKED, "segment_ids", "lengths: Index, *total: Length", 0},
    {PACKED, "segment_positions", "lengths: Index, *total: Length", 0},
    {PACKED, "group_by", "keys: Index", VM_ALSO_METHOD},
    {PACKED, "segment_expand", "input, lengths: Index, *total: Length", 0},
    {PACKED, "segment_argsort", "input, lengths: Index, *descending: boolean", 0},
    {0},
};

typedef wn_tensor *segment_function(wn_context *cx, const wn_tensor *x, const wn_tensor *lengths);

static wn_tensor *tensor_or_null(vm_call *call, int slot) {
    return vm_given(call, slot) ? vm_tensor(call, slot) : NULL;
}

/* private.segment_ends(lengths, longest, total, is_of_input) */
static int segment_ends(vm_call *call) {
    wn_tensor *lengths = vm_tensor(call, 1);
    int64_t longest = vm_length(call, 2), total = vm_length(call, 3);
    wn_total_of source = vm_boolean_or(call, 4, false) ? WN_TOTAL_OF_INPUT : WN_TOTAL_GIVEN;
    return vm_result(call, wn_segment_ends(call->cx, lengths, longest, total, source));
}

/* x:segment_softmax(lengths), and so segment_log_softmax and segment_cumsum */
static int within_segments(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1), *lengths = vm_tensor_or_list(call, 2, WN_INT64);
    return vm_result(call, ((segment_function *)call->data)(call->cx, x, lengths));
}

/* wn.packed_attention(q, k, v, lengths, {key_lengths, is_causal, scale}) */
static int packed_attention(vm_call *call) {
    enum { LENGTHS = 4, KEY_LENGTHS, IS_CAUSAL, SCALE };
    wn_tensor *q = vm_tensor(call, 1), *k = vm_tensor(call, 2), *v = vm_tensor(call, 3);
    wn_tensor *lengths = vm_tensor_or_list(call, LENGTHS, WN_INT64);
    wn_tensor *key_lengths =
        vm_given(call, KEY_LENGTHS) ? vm_tensor_or_list(call, KEY_LENGTHS, WN_INT64) : NULL;
    bool is_causal = vm_boolean_or(call, IS_CAUSAL, false);
    double scale = vm_real_or(call, SCALE, 0);
    return vm_result(call, wn_packed_attention(call->cx, q, k, v, lengths, key_lengths, is_causal,
                                               vm_given(call, SCALE) ? &scale : NULL));
}

/* x:layer_norm(normalized_shape, weight, bias, eps) */
static int layer_norm(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1);
    vm_integers shape = vm_shape(call, 2);
    wn_tensor *weight = tensor_or_null(call, 3), *bias = tensor_or_null(call, 4);
    double eps = vm_real_or(call, 5, 1e-5);
    return vm_result(call, wn_layer_norm(call->cx, x, shape.count, shape.values, weight, bias, eps));
}

/* x:rms_norm(normalized_shape, weight, eps) */
static int rms_norm(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1);
    vm_integers shape = vm_shape(call, 2);
    wn_tensor *weight = tensor_or_null(call, 3);
    double eps = vm_real_or(call, 4, wn_dtype_of(x) == WN_FLOAT64 ? DBL_EPSILON : FLT_EPSILON);
    return vm_result(call, wn_rms_norm(call->cx, x, shape.count, shape.values, weight, eps));
}

void vm_open_packed(vm_module *module) {
    const vm_function functions[] = {
        {"private.segment_ends", "lengths, longest?, total?, is_of_input?", segment_ends, 0, 0},
        {"segment_softmax", "input, lengths", within_segments, 0, (intptr_t)wn_segment_softmax},
        {"segment_log_softmax", "input, lengths", within_segments, 0, (intptr_t)wn_segment_log_softmax},
        {"segment_cumsum", "input, lengths", within_segments, 0, (intptr_t)wn_segment_cumsum},
        {"packed_attention", "q, k, v, lengths, *key_lengths, *is_causal, *scale", packed_attention, 0, 0},
        {"layer_norm", "input, normalized_shape, weight?, bias?, eps?", layer_norm, 0, 0},
        {"rms_norm", "input, normalized_shape, weight?, eps?", rms_norm, 0, 0},
        {0},
    };
    vm_register_all(module, functions);
    vm_register_composed(module, composed);
}

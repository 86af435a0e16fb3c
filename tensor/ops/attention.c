/* Attention within segments: its checks, empty cases and gradient. Beside the result, the forward pass leaves
 * one number for each query, from which backward makes the weights again, so neither holds a matrix of
 * scores. */
#include "core/attention.h"
#include "grad/record.h"
#include "ops/lengths.h"
#include "ops/typing.h"
#include "view/dense.h"
#include "view/operand.h"
#include "winnow.h"

#include <inttypes.h>
#include <math.h>

static bool check_shapes(wn_context *cx, const wn_tensor *q, const wn_tensor *k, const wn_tensor *v) {
    const int64_t *of_q = wn_shape(q), *of_k = wn_shape(k), *of_v = wn_shape(v);
    const char *rule =
        wn_ndim(q) != 3 || wn_ndim(k) != 3 || wn_ndim(v) != 3 ? "each must be [rows, heads, width]"
        : of_q[2] != of_k[2] || of_q[2] == 0                  ? "q and k must have one width, of at least 1"
        : of_k[0] != of_v[0] || of_k[1] != of_v[1]            ? "k and v must have the same rows and heads"
        : of_k[1] == 0 || of_q[1] % of_k[1] != 0              ? "k's heads must divide q's"
                                                              : NULL;
    return !rule || wn_fail(cx, WN_ERROR_ARGUMENT, "q is %s, k is %s and v is %s, but %s",
                            wn_show_shape(q).text, wn_show_shape(k).text, wn_show_shape(v).text, rule);
}

static bool check_operands(wn_context *cx, const wn_tensor *q, const wn_tensor *k, const wn_tensor *v) {
    if (!wn_given(cx, q) || !wn_given(cx, k) || !wn_given(cx, v) || !check_shapes(cx, q, k, v)) return false;
    wn_dtype dtype = q->array.dtype;
    if (!wn_is_float(dtype) || k->array.dtype != dtype || v->array.dtype != dtype) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "q, k and v must have one float dtype, not %s, %s and %s (convert with to(dtype))",
                       wn_dtype_name(dtype), wn_dtype_name(k->array.dtype), wn_dtype_name(v->array.dtype));
    }
    return wn_check_same_device(cx, q, k) && wn_check_same_device(cx, q, v);
}

static wn_tensor *ends_of_keys(wn_context *cx, const wn_tensor *q, const wn_tensor *k,
                               const wn_tensor *key_lengths, const wn_tensor *query_ends) {
    if (!key_lengths && wn_shape(q)[0] == wn_shape(k)[0]) return wn_retain(query_ends);
    if (!key_lengths) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "q has %" PRId64 " rows and k has %" PRId64 ", so give key_lengths",
                            wn_shape(q)[0], wn_shape(k)[0]);
    }
    WN_OWNED wn_tensor *ends = wn_ends_beside(cx, k, key_lengths, WN_TOTAL_OF_K);
    if (!ends || wn_numel(ends) == wn_numel(query_ends)) return wn_retain(ends);
    return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                        "lengths has %" PRId64 " sequences, but key_lengths has %" PRId64,
                        wn_numel(query_ends), wn_numel(ends));
}

/* What both passes use, in the order in which the tape saves it. */
enum { Q, K, V, QUERY_ENDS, KEY_ENDS, LOG_SUMS, RESULT, USED };

static wn_attention describe(const wn_tensor *const *used, bool is_causal, double scale) {
    return (wn_attention){.q = &used[Q]->array,
                          .k = &used[K]->array,
                          .v = &used[V]->array,
                          .query_ends = &used[QUERY_ENDS]->array,
                          .key_ends = &used[KEY_ENDS]->array,
                          .scale = scale,
                          .is_causal = is_causal,
                          .log_sums = &used[LOG_SUMS]->array};
}

static bool is_empty(const wn_tensor *const *used) {
    return wn_numel(used[Q]) == 0 || wn_numel(used[V]) == 0;
}

static wn_tensor *zeros_for(wn_context *cx, const wn_tensor *x) {
    return wn_filled(cx, wn_backend_of(x), wn_compute_dtype(x->array.dtype), 3, wn_shape(x), wn_integer(0));
}

static bool backward(wn_context *cx, const wn_entry *entry, const wn_tensor *gradient) {
    const wn_tensor *const *used = (const wn_tensor *const *)entry->saved;
    if (is_empty(used)) return true;
    WN_OWNED wn_tensor *products =
        wn_lazy_row(cx, WN_OP_MUL, (const wn_tensor *[]){gradient, used[RESULT], NULL});
    WN_OWNED wn_tensor *dots = wn_sum(cx, products, &(wn_over){1, (const int64_t[]){3}, false}, NULL);
    WN_OWNED wn_tensor *of_q = dots ? zeros_for(cx, used[Q]) : NULL;
    WN_OWNED wn_tensor *of_k = of_q ? zeros_for(cx, used[K]) : NULL;
    WN_OWNED wn_tensor *of_v = of_k ? zeros_for(cx, used[V]) : NULL;
    if (!of_v) return false;
    wn_attention call = describe(used, entry->integers[0], entry->reals[0]);
    call.gradient = &gradient->array;
    call.dots = &dots->array;
    call.q_gradient = &of_q->array;
    call.k_gradient = &of_k->array;
    call.v_gradient = &of_v->array;
    return wn_backend_of(of_q)->attend(cx, &call) && wn_add_gradient(cx, entry, Q, of_q) &&
           wn_add_gradient(cx, entry, K, of_k) && wn_add_gradient(cx, entry, V, of_v);
}

/* `used` lacks its last two. */
static wn_tensor *forward(wn_context *cx, const wn_tensor **used, bool is_causal, double scale) {
    const wn_tensor *q = used[Q], *k = used[K], *v = used[V];
    const wn_backend *backend = wn_backend_of(q);
    const int64_t shape[] = {wn_shape(q)[0], wn_shape(q)[1], wn_shape(v)[2]};
    WN_OWNED wn_tensor *out = is_empty(used) ? wn_filled(cx, backend, q->array.dtype, 3, shape, wn_integer(0))
                                             : wn_tensor_new(cx, backend, q->array.dtype, 3, shape);
    WN_OWNED wn_tensor *log_sums =
        out ? wn_tensor_new(cx, backend, wn_compute_dtype(q->array.dtype), is_empty(used) ? 0 : 2, shape)
            : NULL;
    if (!log_sums) return NULL;
    used[LOG_SUMS] = log_sums;
    used[RESULT] = out;
    wn_attention call = describe(used, is_causal, scale);
    call.out = &out->array;
    if (!is_empty(used) && !backend->attend(cx, &call)) return NULL;
    if (!wn_needs_gradient(cx, q) && !wn_needs_gradient(cx, k) && !wn_needs_gradient(cx, v))
        return wn_retain(out);
    wn_operation operation = {backward, .inputs = {q, k, v}, .integers = {is_causal}, .reals = {scale}};
    for (int i = 0; i < USED; i++) operation.saved[i] = used[i];
    return wn_record(cx, wn_retain(out), &operation);
}

wn_tensor *wn_packed_attention(wn_context *cx, const wn_tensor *q, const wn_tensor *k, const wn_tensor *v,
                               const wn_tensor *lengths, const wn_tensor *key_lengths, bool is_causal,
                               const double *scale) {
    if (!check_operands(cx, q, k, v)) return NULL;
    if (scale && !isfinite(*scale))
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "scale must be a finite number, not %g", *scale);
    WN_OWNED wn_tensor *query_ends = wn_ends_beside(cx, q, lengths, WN_TOTAL_OF_Q);
    WN_OWNED wn_tensor *key_ends = query_ends ? ends_of_keys(cx, q, k, key_lengths, query_ends) : NULL;
    if (!key_ends) return NULL;
    const wn_tensor *used[USED] = {q, k, v, query_ends, key_ends};
    return forward(cx, used, is_causal, scale ? *scale : 1 / sqrt((double)wn_shape(q)[2]));
}

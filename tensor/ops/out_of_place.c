/* Each is its write, made on a clone. */
#include "internal/out_of_place.h"

#include "internal/lazy.h"
#include "ops/typing.h"
#include "view/operand.h"

wn_tensor *wn_masked_filled(wn_context *cx, const wn_tensor *x, const wn_tensor *mask,
                            const wn_tensor *value) {
    if (x->node || mask->node || value->node) return wn_lazy_masked_fill(cx, x, mask, value);
    WN_OWNED wn_tensor *out = wn_clone(cx, x);
    return wn_masked_fill(cx, out, mask, value) ? wn_retain(out) : NULL;
}

wn_tensor *wn_masked_scattered(wn_context *cx, const wn_tensor *x, const wn_tensor *mask,
                               const wn_tensor *source) {
    WN_OWNED wn_tensor *out = wn_clone(cx, x);
    return wn_masked_scatter(cx, out, mask, source) ? wn_retain(out) : NULL;
}

wn_tensor *wn_scattered(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index,
                        const wn_tensor *source, wn_combine how, bool include_self) {
    WN_OWNED wn_tensor *out = wn_clone(cx, x);
    return wn_scatter(cx, out, dim, index, source, how, include_self) ? wn_retain(out) : NULL;
}

wn_tensor *wn_index_scattered(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index,
                              const wn_tensor *source, wn_combine how, bool include_self) {
    WN_OWNED wn_tensor *out = wn_clone(cx, x);
    return wn_index_scatter(cx, out, dim, index, source, how, include_self) ? wn_retain(out) : NULL;
}

static wn_scalar product(wn_scalar a, wn_scalar b) {
    if (a.dtype == WN_FLOAT64 || b.dtype == WN_FLOAT64) return wn_real(wn_scalar_real(a) * wn_scalar_real(b));
    return wn_integer((int64_t)((uint64_t)a.integer * (uint64_t)b.integer));
}

wn_tensor *wn_scaled_source(wn_context *cx, const wn_tensor *source, wn_scalar alpha) {
    if (source->is_number) return wn_number(cx, product(wn_number_value(source), alpha));
    WN_OWNED wn_tensor *factor = wn_number(cx, alpha);
    WN_OWNED wn_tensor *scaled = wn_lazy_row(cx, WN_OP_MUL, (const wn_tensor *[]){source, factor});
    if (scaled) scaled->stands_for_number = source->stands_for_number;
    return wn_retain(scaled);
}

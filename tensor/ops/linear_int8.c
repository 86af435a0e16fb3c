/* Rounding is a permission, not a demand: where it would not pay, on another device or under a gradient,
 * products stay exact. */
#include "core/tensor.h"
#include "cpu/matmul/int8.h"
#include "internal/int8.h"

/* With more vectors, the exact kernel shares each lookup among them and is as fast. */
enum { MOST_VECTORS = 4 };

bool wn_suits_int8(const wn_context *cx, const wn_tensor *x, const wn_tensor *w) {
    if (wn_is_tracked(cx, x) || wn_is_tracked(cx, w)) return false;
    if (wn_device_of(x) != WN_CPU || wn_device_of(w) != WN_CPU || !w->inherited.is_codebook) return false;
    if (wn_ndim(w) != 2 || wn_ndim(x) == 0 || wn_shape(x)[wn_ndim(x) - 1] != wn_shape(w)[1]) return false;
    if (wn_numel(x) == 0 || wn_numel(w) == 0 || wn_numel(x) > MOST_VECTORS * wn_shape(w)[1]) return false;
    return x->array.dtype == WN_FLOAT32 && wn_cpu_suits_int8(&w->array);
}

wn_tensor *wn_linear_int8(wn_context *cx, const wn_tensor *x, const wn_tensor *w) {
    int64_t shape[WN_MAX_DIMS];
    memcpy(shape, wn_shape(x), (size_t)wn_ndim(x) * sizeof *shape);
    shape[wn_ndim(x) - 1] = wn_shape(w)[0];
    WN_OWNED wn_tensor *vectors = wn_contiguous(cx, x);
    WN_OWNED wn_tensor *out =
        vectors ? wn_tensor_new(cx, wn_backend_of(x), WN_FLOAT32, wn_ndim(x), shape) : NULL;
    if (!out) return NULL;
    bool done =
        wn_cpu_linear_int8(cx, wn_data(out), wn_data(vectors), wn_numel(x) / wn_shape(w)[1], &w->array);
    return done ? wn_retain(out) : NULL;
}

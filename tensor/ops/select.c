/* Dense selections by a mask: it is packed into a bitmap, which then yields rows or coordinates. */
#include "winnow/select.h"

#include "grad/record.h"
#include "lazy/evaluate.h"
#include "ops/typing.h"
#include "view/dense.h"
#include "view/mask.h"
#include "view/operand.h"
#include "view/small_selection.h"

#include <inttypes.h>

static wn_tensor *compress(wn_context *cx, const wn_tensor *x, int dims, const wn_map *bitmap) {
    const wn_backend *backend = wn_backend_of(x);
    int64_t shape[WN_MAX_DIMS + 1];
    int ndim = 1;
    shape[0] = bitmap->length;
    for (int d = dims; d < wn_ndim(x); d++) shape[ndim++] = wn_shape(x)[d];
    if (wn_numel(x) == 0) return wn_filled(cx, backend, wn_dtype_of(x), ndim, shape, wn_integer(0));
    wn_tensor *out = wn_tensor_new(cx, backend, wn_dtype_of(x), ndim, shape);
    wn_selection rows = {*bitmap, dims};
    if (!out || bitmap->length == 0) return out;
    if (x->node ? wn_lazy_compress(cx, &out->array, x, &rows)
                : backend->compress(cx, &out->array, &x->array, &rows))
        return out;
    wn_release(out);
    return NULL;
}

/* [count, ndim], or with `by_dimension` its dense transpose. */
static wn_tensor *coordinates(wn_context *cx, const wn_tensor *x, const wn_map *bitmap, int ndim,
                              bool by_dimension, int64_t fill) {
    static const int64_t single = 1;
    const wn_backend *backend = wn_backend_of(x);
    int64_t shape[2] = {by_dimension ? ndim : bitmap->length, by_dimension ? bitmap->length : ndim};
    if (wn_numel(x) == 0) return wn_filled(cx, backend, WN_INT64, 2, shape, wn_integer(fill));
    wn_tensor *out = wn_tensor_new(cx, backend, WN_INT64, 2, shape);
    if (!out || wn_numel(out) == 0) return out;
    wn_array rows;
    wn_array_copy(&rows, &out->array);
    if (by_dimension && ndim > 1) {
        wn_layout_permute(&rows.layout, (const int[]){1, 0});
    } else {
        wn_layout_dense(&rows.layout, 2, (const int64_t[]){bitmap->length, ndim});
    }
    if (backend->coordinates(cx, &rows, bitmap, wn_ndim(x) ? wn_shape(x) : &single, fill)) return out;
    wn_release(out);
    return NULL;
}

/* Copies the true count, which is the bitmap's last rank, beside a result; or fails and drops the result. */
static wn_tensor *with_count(wn_context *cx, wn_tensor *result, const wn_map *bitmap, wn_tensor **count) {
    static const int64_t single = 1;
    if (!result) return NULL;
    wn_array total;
    wn_array_constant(&total, WN_INT64, wn_integer(0), 1, &single);
    if (bitmap->limit) total.data = (char *)(bitmap->ranks + wn_bitmap_blocks(bitmap->limit));
    *count = wn_materialize(cx, wn_backend_of(result), &total, WN_INT64);
    if (*count) return result;
    wn_release(result);
    return NULL;
}

static bool check_bound(wn_context *cx, const char *name, int64_t bound, wn_tensor **count) {
    if (!wn_given(cx, count)) return false;
    *count = NULL;
    if (bound >= 0 && bound <= WN_MAX_ELEMENTS) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "the %s is %" PRId64 "; it must be from 0 to 2^48", name, bound);
}

wn_tensor *wn_masked_select(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, int64_t mask_len) {
    if (!wn_check_mask_fits(cx, x, 0, mask)) return NULL;
    if (wn_needs_gradient(cx, x)) {
        WN_OWNED wn_tensor *view = wn_masked_view(cx, x, mask, mask_len);
        return wn_clone(cx, view);
    }
    wn_tensor *small = mask_len == WN_ABSENT ? wn_small_masked_select(cx, x, mask) : NULL;
    if (small) return small;
    WN_OWNED_MAP wn_map bitmap = {0};
    if (!wn_bitmap_exact(cx, &bitmap, x, mask, WN_MASK_LEN, mask_len)) return NULL;
    return compress(cx, x, wn_ndim(mask), &bitmap);
}

static int split_rows(wn_context *cx, const wn_tensor *rows, int count, wn_tensor **vectors) {
    for (int d = 0; d < count; d++) {
        vectors[d] = wn_select(cx, rows, 1, d + 1);
        if (vectors[d]) continue;
        while (d > 0) wn_release(vectors[--d]);
        return 0;
    }
    return count;
}

/* masked_select_bound as an expression, for its gradient. Padding has coordinates of -1, which no row has. */
static wn_tensor *rows_within_bound(wn_context *cx, const wn_tensor *x, const wn_tensor *mask,
                                    const wn_map *bitmap) {
    WN_OWNED wn_tensor *whole = wn_ndim(mask) ? wn_retain(x) : wn_unsqueeze(cx, x, 1);
    WN_OWNED wn_tensor *near = wn_beside(cx, x, mask, "the mask");
    int dims = (int)wn_max(wn_ndim(mask), 1);
    WN_OWNED wn_tensor *all = whole && near ? coordinates(cx, near, bitmap, dims, true, -1) : NULL;
    wn_tensor *vectors[WN_MAX_DIMS] = {0};
    if (!all || !split_rows(cx, all, dims, vectors)) return NULL;
    wn_key keys[WN_MAX_DIMS];
    for (int d = 0; d < dims; d++) keys[d] = (wn_key){.kind = WN_KEY_TENSOR, .tensor = vectors[d]};
    int64_t column[WN_MAX_DIMS] = {bitmap->length};
    for (int d = 1; d < WN_MAX_DIMS; d++) column[d] = 1;
    WN_OWNED wn_tensor *rows = wn_index(cx, whole, dims, keys);
    WN_OWNED wn_tensor *first = rows ? wn_view(cx, vectors[0], wn_ndim(rows), column) : NULL;
    while (dims) wn_release(vectors[--dims]);
    WN_OWNED wn_tensor *zero = wn_number(cx, wn_integer(0));
    WN_OWNED wn_tensor *is_row = wn_lazy_row(cx, WN_OP_GT, (const wn_tensor *[]){first, zero});
    return wn_lazy_row(cx, WN_OP_WHERE, (const wn_tensor *[]){is_row, rows, zero});
}

wn_tensor *wn_masked_select_bound(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, int64_t bound,
                                  wn_tensor **count) {
    WN_OWNED_MAP wn_map bitmap = {0};
    if (!check_bound(cx, "bound", bound, count) || !wn_given(cx, x) || !wn_check_mask_fits(cx, x, 0, mask))
        return NULL;
    if (!wn_bitmap_beside(cx, &bitmap, x, mask, NULL, bound)) return NULL;
    wn_tensor *out = compress(cx, x, wn_ndim(mask), &bitmap);
    if (out && wn_is_tracked(cx, x) && wn_numel(x) > 0) {
        WN_OWNED wn_tensor *rows = rows_within_bound(cx, x, mask, &bitmap);
        out = wn_record_copy(cx, out, rows);
    }
    return with_count(cx, out, &bitmap, count);
}

int wn_nonzero(wn_context *cx, const wn_tensor *x, int64_t out_len, wn_tensor *vectors[WN_MAX_DIMS]) {
    if (!wn_given_lazy(cx, x) || !wn_given(cx, vectors)) return 0;
    int small = out_len == WN_ABSENT ? wn_small_nonzero(cx, x, vectors) : 0;
    if (small) return small;
    WN_OWNED_MAP wn_map bitmap = {0};
    if (!wn_bitmap_exact(cx, &bitmap, x, x, WN_OUT_LEN, out_len)) return 0;
    int ndim = (int)wn_max(wn_ndim(x), 1);
    WN_OWNED wn_tensor *rows = coordinates(cx, x, &bitmap, ndim, true, 0);
    return rows ? split_rows(cx, rows, ndim, vectors) : 0;
}

wn_tensor *wn_argwhere(wn_context *cx, const wn_tensor *x, int64_t out_len) {
    WN_OWNED_MAP wn_map bitmap = {0};
    if (!wn_given_lazy(cx, x) || !wn_bitmap_exact(cx, &bitmap, x, x, WN_OUT_LEN, out_len)) return NULL;
    return coordinates(cx, x, &bitmap, wn_ndim(x), false, 0);
}

wn_tensor *wn_nonzero_static(wn_context *cx, const wn_tensor *x, int64_t size, int64_t fill,
                             wn_tensor **count) {
    WN_OWNED_MAP wn_map bitmap = {0};
    if (!check_bound(cx, "size", size, count) || !wn_given_lazy(cx, x) ||
        !wn_map_from_mask(cx, &bitmap, x, NULL, size))
        return NULL;
    return with_count(cx, coordinates(cx, x, &bitmap, wn_ndim(x), false, fill), &bitmap, count);
}

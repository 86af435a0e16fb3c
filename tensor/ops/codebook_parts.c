/* A codebook view as the plain tensors that a file holds, and back; and with one part replaced. */
#include "internal/packed_codes.h"
#include "view/codebook.h"
#include "view/operand.h"

/* The layout whose addresses are the positions in its map that a term reads. */
static void layout_of_term(wn_layout *layout, const wn_layout *coded, int term) {
    wn_layout_dense(layout, coded->ndim, coded->shape);
    layout->offset = coded->terms[term].offset;
    memcpy(layout->strides, coded->terms[term].strides, (size_t)coded->ndim * sizeof *layout->strides);
}

/* Whether the map's own bytes are the view's codes, with nothing but zeros after the last. */
static bool codes_are_in_order(const wn_layout *positions, const wn_map *map) {
    int64_t bits = wn_layout_numel(positions) * map->bits;
    return wn_layout_is_dense(positions) && positions->offset == 0 && bits % 8 == 0;
}

static wn_tensor *packed_codes(wn_context *cx, const wn_tensor *x) {
    const wn_map *map = &wn_layout_of(x)->terms[0].map;
    int64_t bytes = wn_code_bytes(wn_numel(x), map->limit);
    if (bytes == 0) return wn_empty(cx, WN_CPU, WN_UINT8, 1, &bytes);
    wn_layout positions, run;
    layout_of_term(&positions, wn_layout_of(x), 0);
    WN_OWNED_MAP wn_map gathered = {0};
    if (!codes_are_in_order(&positions, map)) {
        if (!wn_map_locate(cx, wn_backend_of(x), &gathered, &positions, NULL, map, map->limit, map->bits))
            return NULL;
        map = &gathered;
    }
    wn_layout_dense(&run, 1, &bytes);
    WN_OWNED wn_tensor *on_device = wn_tensor_over(cx, map->storage, WN_UINT8, &run);
    wn_tensor *codes = wn_to_device(cx, on_device, WN_CPU);
    int used = (int)(wn_numel(x) * map->bits % 8);
    if (codes && used) ((uint8_t *)wn_data(codes))[bytes - 1] &= (1U << used) - 1;
    return codes;
}

wn_tensor *wn_packed_codes(wn_context *cx, const wn_tensor *x) {
    WN_OWNED wn_tensor *centroids = wn_centroids(cx, x);
    return centroids ? packed_codes(cx, x) : NULL;
}

static bool check_lent_codes(wn_context *cx, const wn_tensor *codes, int64_t bytes) {
    if (wn_dtype_of(codes) == WN_UINT8 && wn_numel(codes) == bytes && wn_is_contiguous(codes) &&
        wn_data(codes) == codes->storage->data && (uintptr_t)wn_data(codes) % 16 == 0)
        return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "the codes must be %lld contiguous uint8 at a multiple of 16 bytes, not %s %s",
                   (long long)bytes, wn_dtype_name(wn_dtype_of(codes)), wn_show_shape(codes).text);
}

wn_tensor *wn_codebook_of_packed(wn_context *cx, const wn_tensor *centroids, const wn_tensor *codes,
                                 int64_t rows, int64_t columns, int64_t group) {
    _Static_assert(WN_CODES_MARGIN >= 7 + WN_MAP_PADDING + 8, "a map's padding and `spoiled` word must fit");
    const int64_t shape[] = {rows, columns};
    if (!wn_given(cx, centroids) || !wn_given(cx, codes) || !wn_check_same_device(cx, centroids, codes) ||
        !wn_check_shape(cx, 2, shape))
        return NULL;
    int64_t k = wn_ndim(centroids) ? wn_shape(centroids)[wn_ndim(centroids) - 1] : 0;
    int64_t count = group > 0 ? wn_ceil_div(rows, group) : 1;
    if (k != INT64_C(1) << wn_code_bits(k) || wn_numel(centroids) != count * k) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "centroids must be %lld codebooks of 2, 4, ... 256 or 65536 values, not %s",
                            (long long)count, wn_show_shape(centroids).text);
    }
    int64_t bytes = wn_code_bytes(rows * columns, k);
    WN_OWNED wn_tensor *dense =
        check_lent_codes(cx, codes, bytes + WN_CODES_MARGIN) ? wn_contiguous(cx, centroids) : NULL;
    if (!dense) return NULL;
    wn_map map = {.storage = codes->storage,
                  .data = wn_data(codes),
                  .spoiled = (int32_t *)(codes->storage->data + (bytes + 7) / 8 * 8 + WN_MAP_PADDING),
                  .length = rows * columns,
                  .limit = k,
                  .encoding = WN_PACKED,
                  .bits = wn_code_bits(k)};
    return wn_codebook_by_rows(cx, dense, &map, group > 0 ? group : WN_ABSENT, 2, shape);
}

static wn_dtype narrowest_dtype(int64_t highest) {
    if (highest <= UINT8_MAX) return WN_UINT8;
    return highest <= INT16_MAX ? WN_INT16 : highest <= INT32_MAX ? WN_INT32 : WN_INT64;
}

static wn_tensor *group_numbers(wn_context *cx, const wn_tensor *x) {
    const wn_map *map = &wn_layout_of(x)->terms[1].map;
    wn_dtype dtype = narrowest_dtype(map->limit - 1);
    if (wn_numel(x) == 0) return wn_empty(cx, WN_CPU, dtype, wn_ndim(x), wn_shape(x));
    wn_layout positions, dense;
    layout_of_term(&positions, wn_layout_of(x), 1);
    wn_layout_unexpand(&positions);
    WN_OWNED_MAP wn_map numbers = {0};
    if (!wn_map_locate(cx, wn_backend_of(x), &numbers, &positions, NULL, map, map->limit,
                       8 * wn_width(dtype))) {
        return NULL;
    }
    wn_layout_dense(&dense, positions.ndim, positions.shape);
    WN_OWNED wn_tensor *on_device = wn_tensor_over(cx, numbers.storage, dtype, &dense);
    return wn_to_device(cx, on_device, WN_CPU);
}

void wn_codebook_parts_release(wn_codebook_parts *parts) {
    wn_release(parts->centroids);
    wn_release(parts->codes);
    wn_release(parts->groups);
    *parts = (wn_codebook_parts){0};
}

bool wn_codebook_split(wn_context *cx, const wn_tensor *x, wn_codebook_parts *parts) {
    WN_OWNED wn_tensor *centroids = wn_centroids(cx, x);
    *parts = (wn_codebook_parts){.centroids = wn_to_device(cx, centroids, WN_CPU)};
    if (parts->centroids) parts->codes = packed_codes(cx, x);
    if (parts->codes && wn_ndim(centroids) == 1) return true;
    if (parts->codes) parts->groups = group_numbers(cx, x);
    if (parts->groups) return true;
    wn_codebook_parts_release(parts);
    return false;
}

static bool check_packed_codes(wn_context *cx, const wn_map *codes) {
    if (codes->limit == INT64_C(1) << codes->bits) return true;
    for (int64_t i = 0; i < codes->length; i++) {
        if (i % (1 << 20) == 0 && !wn_may_continue(cx)) return false;
        int64_t code = wn_packed_entry(codes, i);
        if (code >= codes->limit) {
            return wn_fail(cx, WN_ERROR_INDEX, "a stored code is %lld, but %lld centroids allow 0 to %lld",
                           (long long)code, (long long)codes->limit, (long long)codes->limit - 1);
        }
    }
    return true;
}

static void complain_of_group(wn_context *cx, const wn_rule *rule, int64_t group) {
    wn_fail(cx, WN_ERROR_INDEX, "a stored group is %lld, but there are %lld codebooks, counted from 0",
            (long long)group, (long long)rule->high + 1);
}

static bool pack_groups(wn_context *cx, wn_map *map, const wn_tensor *groups, int64_t count) {
    wn_rule rule = {.low = 0, .high = count - 1, .complain = complain_of_group};
    if (!wn_check_integers(cx, groups, "groups") || !wn_check_values(cx, groups, &rule)) return false;
    if (!wn_map_new(cx, wn_backend_of(groups), map, wn_numel(groups), count, wn_bits_for(count)))
        return false;
    *map->spoiled = 0;
    /* A narrowing cast wraps, which leaves the bits of the unsigned entry. */
    wn_array entries = {.data = map->data,
                        .dtype = narrowest_dtype((int64_t)(UINT64_MAX >> (65 - map->bits)))};
    wn_layout_dense(&entries.layout, wn_ndim(groups), wn_shape(groups));
    return map->length == 0 || wn_backend_of(groups)->copy(cx, &entries, &groups->array);
}

static wn_tensor *join_grouped(wn_context *cx, const wn_tensor *centroids, const wn_map *codes,
                               const wn_tensor *groups, int ndim, const int64_t *shape) {
    wn_layout positions;
    wn_layout_dense(&positions, wn_ndim(groups), wn_shape(groups));
    if (positions.ndim > ndim || !wn_layout_broadcast(&positions, ndim, shape)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "groups %s do not broadcast to the shape %s",
                            wn_show_shape(groups).text, wn_show_sizes(ndim, shape).text);
    }
    WN_OWNED_MAP wn_map map = {0};
    if (!pack_groups(cx, &map, groups, wn_shape(centroids)[0])) return NULL;
    return wn_codebook_over(cx, centroids, codes, &map, positions.strides, ndim, shape);
}

wn_tensor *wn_codebook_join(wn_context *cx, const wn_tensor *centroids, const wn_map *codes,
                            const wn_tensor *groups, int ndim, const int64_t *shape) {
    if (!wn_given(cx, centroids)) return NULL;
    int rank = groups ? 2 : 1;
    if (wn_ndim(centroids) != rank || wn_shape(centroids)[rank - 1] != codes->limit) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "centroids must be [%s%lld], not %s",
                            groups ? "groups, " : "", (long long)codes->limit, wn_show_shape(centroids).text);
    }
    if (!check_packed_codes(cx, codes)) return NULL;
    WN_OWNED wn_tensor *own = wn_clone(cx, centroids);
    if (!own) return NULL;
    return groups ? join_grouped(cx, own, codes, groups, ndim, shape)
                  : wn_codebook_over(cx, own, codes, NULL, NULL, ndim, shape);
}

wn_tensor *wn_with_centroids(wn_context *cx, const wn_tensor *x, const wn_tensor *centroids) {
    WN_OWNED wn_tensor *old = wn_centroids(cx, x);
    if (!old || !wn_given(cx, centroids) || !wn_check_same_device(cx, x, centroids)) return NULL;
    if (!wn_layout_same_shape(wn_layout_of(old), wn_layout_of(centroids))) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "centroids must be %s, like those that they replace, not %s",
                            wn_show_shape(old).text, wn_show_shape(centroids).text);
    }
    WN_OWNED wn_tensor *dense = wn_contiguous(cx, centroids);
    if (!dense) return NULL;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    layout.offset = wn_layout_of(dense)->offset;
    wn_tensor *view = wn_tensor_view(cx, dense, &layout, true);
    if (view) view->inherited.is_codebook = true;
    return view;
}

/* The g for which row r is in group r / g, of `count` groups in all; or 0. `groups` is from group_numbers. */
static int64_t rows_in_each(const wn_tensor *groups, int64_t rows, int64_t count) {
    if (count == 1) return wn_max(rows, 1);
    if (wn_ndim(groups) == 0 || wn_numel(groups) != rows || wn_shape(groups)[0] != rows) return 0;
    const char *numbers = wn_data(groups);
    wn_dtype dtype = groups->array.dtype;
    int64_t size = 0;
    while (size < rows && wn_load_integer(numbers + size * wn_width(dtype), dtype) == 0) size++;
    if (size == 0 || wn_ceil_div(rows, size) != count) return 0;
    for (int64_t row = size; row < rows; row++) {
        if (wn_load_integer(numbers + row * wn_width(dtype), dtype) != row / size) return 0;
    }
    return size;
}

bool wn_group_size(wn_context *cx, const wn_tensor *x, int64_t *group) {
    WN_OWNED wn_tensor *centroids = wn_centroids(cx, x);
    if (!centroids || !wn_given(cx, group)) return false;
    *group = WN_ABSENT;
    if (wn_ndim(centroids) == 1) return true;
    int64_t rows = wn_ndim(x) > 0 ? wn_shape(x)[0] : 1, count = wn_shape(centroids)[0];
    WN_OWNED wn_tensor *groups = group_numbers(cx, x);
    if (!groups) return false;
    /* With no elements, any size that gives so many groups will do. */
    *group =
        wn_numel(x) > 0 ? rows_in_each(groups, rows, count) : wn_max(wn_ceil_div(rows, wn_max(count, 1)), 1);
    return *group > 0 || wn_fail(cx, WN_ERROR_ARGUMENT,
                                 "this view's rows do not take its %lld codebooks in equal runs (ask the "
                                 "tensor that it is a view of)",
                                 (long long)count);
}

/* Making codebook views and reading their parts. Every code is below k and every group below the number of
 * codebooks, so every address is a centroid's. */
#include "view/codebook.h"

#include "view/operand.h"

int wn_code_bits(int64_t k) {
    if (k > 256) return 16;
    int bits = 1;
    while (INT64_C(1) << bits < k) bits++;
    return bits;
}

int64_t wn_code_bytes(int64_t count, int64_t k) {
    return wn_ceil_div(count * wn_code_bits(k), 8);
}

bool wn_check_centroid_count(wn_context *cx, int64_t k) {
    if (k >= 1 && k <= WN_MAX_CENTROIDS) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "a codebook has from 1 to %d centroids, not %lld", WN_MAX_CENTROIDS,
                   (long long)k);
}

bool wn_count_groups(wn_context *cx, const wn_tensor *x, int64_t group, int64_t *count) {
    *count = 1;
    if (group == WN_ABSENT) return true;
    if (group < 1) {
        return wn_fail(cx, WN_ERROR_ARGUMENT, "group must be at least 1 row, not %lld", (long long)group);
    }
    if (wn_ndim(x) == 0)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "a tensor with no dimensions has no rows to group");
    *count = wn_ceil_div(wn_shape(x)[0], group);
    return true;
}

bool wn_codes_new(wn_context *cx, const wn_backend *backend, wn_map *codes, int64_t k, int ndim,
                  const int64_t *shape) {
    codes->storage = NULL;
    if (!wn_check_centroid_count(cx, k) || !wn_check_shape(cx, ndim, shape)) return false;
    wn_layout layout;
    wn_layout_dense(&layout, ndim, shape);
    if (!wn_map_new(cx, backend, codes, wn_layout_numel(&layout), k, wn_code_bits(k))) return false;
    if (backend->is_host) *codes->spoiled = 0;
    return true;
}

static void add_term(wn_layout *layout, const wn_map *map, int64_t scale, const int64_t *strides) {
    wn_term *term = &layout->terms[layout->term_count++];
    *term = (wn_term){.map = *map, .scale = scale};
    memcpy(term->strides, strides, (size_t)layout->ndim * sizeof *strides);
}

wn_tensor *wn_codebook_over(wn_context *cx, const wn_tensor *centroids, const wn_map *codes,
                            const wn_map *groups, const int64_t *group_strides, int ndim,
                            const int64_t *shape) {
    wn_layout layout;
    wn_layout_dense(&layout, ndim, shape);
    add_term(&layout, codes, 1, layout.strides);
    if (groups) add_term(&layout, groups, codes->limit, group_strides);
    memset(layout.strides, 0, sizeof layout.strides);
    layout.offset = wn_layout_of(centroids)->offset;
    wn_tensor *view = wn_tensor_view(cx, centroids, &layout, true);
    if (view) view->inherited.is_codebook = true;
    return view;
}

/* Entry r is r / group. */
static bool map_rows_to_groups(wn_context *cx, const wn_backend *backend, wn_map *map, int64_t rows,
                               int64_t group) {
    int64_t count = wn_ceil_div(rows, group);
    if (count == 0) return wn_map_new(cx, backend, map, 0, 0, 8);
    wn_layout steps = {.ndim = 2, .shape = {count, wn_min(group, rows)}, .strides = {1, 0}};
    return wn_map_locate(cx, backend, map, &steps, NULL, NULL, count, wn_bits_for(count));
}

wn_tensor *wn_codebook_by_rows(wn_context *cx, const wn_tensor *centroids, const wn_map *codes, int64_t group,
                               int ndim, const int64_t *shape) {
    if (group == WN_ABSENT) return wn_codebook_over(cx, centroids, codes, NULL, NULL, ndim, shape);
    WN_OWNED_MAP wn_map groups = {0};
    if (!map_rows_to_groups(cx, wn_backend_of(centroids), &groups, shape[0], group)) return NULL;
    const int64_t by_row[WN_MAX_DIMS] = {1};
    return wn_codebook_over(cx, centroids, codes, &groups, by_row, ndim, shape);
}

static void complain_of_code(wn_context *cx, const wn_rule *rule, int64_t code) {
    wn_fail(cx, WN_ERROR_INDEX, "code %lld is out of range for %lld centroids (codes start at 1)",
            (long long)code, (long long)rule->high);
}

wn_rule wn_code_rule(int64_t k) {
    return (wn_rule){.low = 1, .high = k, .complain = complain_of_code};
}

static bool check_centroids(wn_context *cx, const wn_tensor *centroids, const wn_tensor *codes,
                            int64_t group) {
    int64_t count;
    if (!wn_count_groups(cx, codes, group, &count)) return false;
    if (group == WN_ABSENT && wn_ndim(centroids) != 1) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "centroids must be [k], or [groups, k] with the group option, not %s",
                       wn_show_shape(centroids).text);
    }
    if (group != WN_ABSENT && (wn_ndim(centroids) != 2 || wn_shape(centroids)[0] != count)) {
        return wn_fail(cx, WN_ERROR_ARGUMENT, "%lld rows in groups of %lld need centroids [%lld, k], not %s",
                       (long long)wn_shape(codes)[0], (long long)group, (long long)count,
                       wn_show_shape(centroids).text);
    }
    return true;
}

wn_tensor *wn_codebook(wn_context *cx, const wn_tensor *centroids, const wn_tensor *codes, int64_t group) {
    if (!wn_given(cx, centroids) || !wn_check_integers(cx, codes, "codes")) return NULL;
    if (!check_centroids(cx, centroids, codes, group)) return NULL;
    const wn_backend *backend = wn_backend_of(centroids);
    int64_t k = wn_shape(centroids)[wn_ndim(centroids) - 1];
    WN_OWNED_MAP wn_map packed = {0};
    if (!wn_codes_new(cx, backend, &packed, k, wn_ndim(codes), wn_shape(codes))) return NULL;
    WN_OWNED wn_tensor *near = wn_beside(cx, centroids, codes, "codes");
    if (!near) return NULL;
    wn_rule rule = wn_code_rule(k);
    if (packed.length > 0 && !backend->pack_index(cx, &packed, &near->array, &rule)) return NULL;
    WN_OWNED wn_tensor *dense = wn_contiguous(cx, centroids);
    return dense ? wn_codebook_by_rows(cx, dense, &packed, group, wn_ndim(codes), wn_shape(codes)) : NULL;
}

bool wn_is_codebook(const wn_tensor *x) {
    return x->inherited.is_codebook;
}

static bool check_is_codebook(wn_context *cx, const wn_tensor *x) {
    if (!wn_given(cx, x)) return false;
    return x->inherited.is_codebook ||
           wn_fail(cx, WN_ERROR_ARGUMENT,
                   "the tensor is not a codebook view (cluster and codebook make them)");
}

wn_tensor *wn_centroids(wn_context *cx, const wn_tensor *x) {
    if (!check_is_codebook(cx, x)) return NULL;
    const wn_layout *coded = wn_layout_of(x);
    int64_t shape[2];
    for (int t = 0; t < coded->term_count; t++) shape[coded->term_count - 1 - t] = coded->terms[t].map.limit;
    wn_layout layout;
    wn_layout_dense(&layout, coded->term_count, shape);
    layout.offset = coded->offset;
    wn_tensor *centroids = wn_tensor_view(cx, x, &layout, true);
    if (!centroids) return NULL;
    centroids->inherited.is_codebook = false;
    wn_set_origin(centroids, (wn_origin){0});
    centroids->inherited.would_be_copy.line = 0;
    return centroids;
}

/* The codes are the elements of a view that has the same codes and the centroids 1, 2, ... k. */
wn_tensor *wn_codes(wn_context *cx, const wn_tensor *x) {
    if (!check_is_codebook(cx, x)) return NULL;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    layout.term_count = 1;
    layout.offset = 0;
    wn_layout counting = {.ndim = 1, .offset = 1, .shape = {layout.terms[0].map.limit}, .strides = {1}};
    WN_OWNED_MAP wn_map numbers = {0};
    if (!wn_map_locate(cx, wn_backend_of(x), &numbers, &counting, NULL, NULL, counting.shape[0] + 1, 64)) {
        return NULL;
    }
    WN_OWNED wn_tensor *view = wn_tensor_over(cx, numbers.storage, WN_INT64, &layout);
    return wn_clone(cx, view);
}

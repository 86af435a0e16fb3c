/* Clustering, on any device: the device sorts each group, the host finds centroids from the sorted values or
 * a summary of them, and the device gives each value the code of its nearest centroid. */
#include "cpu/cluster/kmeans.h"
#include "ops/summary.h"
#include "view/codebook.h"
#include "view/dense.h"

#include <math.h>

enum {
    /* Small groups are sorted together, about so many values at a time. */
    SLAB = 1 << 20,
    /* Codes are packed so many at a time, which is whole words at any width. */
    CODES_AT_ONCE = 1 << 17
};

/* x is dense, and each group is `length` of its elements; the last may be fewer. */
typedef struct clustering {
    const wn_tensor *x;
    int64_t k, groups, length;
} clustering;

/* Part of a dense tensor, as a vector. */
static wn_array span_of(const wn_tensor *x, int64_t first, int64_t count) {
    wn_array span = {.data = x->array.data, .dtype = x->array.dtype};
    wn_layout_dense(&span.layout, 1, &count);
    span.layout.offset = wn_layout_of(x)->offset + first;
    return span;
}

static wn_tensor *on_host(wn_context *cx, const wn_tensor *x, const wn_layout *part) {
    WN_OWNED wn_tensor *view = wn_tensor_view(cx, x, part, true);
    WN_OWNED wn_tensor *dense = wn_contiguous(cx, view);
    return wn_to_device(cx, dense, WN_CPU);
}

/* The position of the first NaN or infinity in a dense host tensor, or -1. */
static int64_t first_not_finite(const wn_tensor *x, double *value) {
    const char *data = wn_data(x);
    for (int64_t i = 0, count = wn_numel(x); i < count; i++) {
        *value = wn_load_real(data + i * wn_width(x->array.dtype), x->array.dtype);
        if (!isfinite(*value)) return i;
    }
    return -1;
}

/* `sorted` holds x's elements from `first` on, so any that are not finite are at the ends of its rows. */
static bool check_finite(wn_context *cx, const wn_tensor *x, const wn_tensor *sorted, int64_t first) {
    int64_t length = wn_shape(sorted)[1];
    wn_layout row_ends = {.ndim = 2, .shape = {wn_shape(sorted)[0], 2}, .strides = {length, length - 1}};
    WN_OWNED wn_tensor *ends = on_host(cx, sorted, &row_ends);
    double value = 0;
    if (!ends || first_not_finite(ends, &value) < 0) return ends != NULL;

    wn_array slab = span_of(x, first, wn_numel(sorted));
    WN_OWNED wn_tensor *unsorted = on_host(cx, x, &slab.layout);
    if (!unsorted) return false;
    int64_t index = first + first_not_finite(unsorted, &value), position[WN_MAX_DIMS];
    for (int d = wn_ndim(x) - 1; d >= 0; d--) {
        position[d] = index % wn_shape(x)[d] + 1;
        index /= wn_shape(x)[d];
    }
    const char *name = isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
    return wn_fail(cx, WN_ERROR_ARGUMENT, "the value at position %s is %s, but all must be finite",
                   wn_show_sizes(wn_ndim(x), position).text, name);
}

static wn_tensor *sort_rows(wn_context *cx, const wn_tensor *x, int64_t first, const int64_t shape[2]) {
    const wn_backend *backend = wn_backend_of(x);
    wn_array rows = span_of(x, first, shape[0] * shape[1]);
    wn_layout_reshape(&rows.layout, 2, shape);
    WN_OWNED wn_tensor *sorted = wn_tensor_new(cx, backend, rows.dtype, 2, shape);
    WN_OWNED wn_tensor *positions = sorted ? wn_tensor_new(cx, backend, WN_INT64, 2, shape) : NULL;
    if (!positions || !backend->sort(cx, &sorted->array, &positions->array, &rows, false)) return NULL;
    return wn_retain(sorted);
}

static bool solve_rows(wn_context *cx, const wn_tensor *sorted, int64_t k, double *centroids) {
    int64_t groups = wn_shape(sorted)[0], length = wn_shape(sorted)[1], count = wn_summary_size(length, k);
    if (count == length) {
        WN_OWNED wn_tensor *values = wn_to_device(cx, sorted, WN_CPU);
        if (!values) return false;
        return wn_kmeans(cx,
                         &(wn_kmeans_problems){wn_data(values), values->array.dtype, NULL, groups, count, k},
                         centroids);
    }
    WN_OWNED wn_tensor *points = wn_empty(cx, WN_CPU, WN_FLOAT64, 3, (const int64_t[]){2, groups, count});
    if (!points) return false;
    double *values = wn_data(points), *weights = values + groups * count;
    for (int64_t g = 0; g < groups; g++) {
        if (!wn_summarize(cx, sorted, g, k, values + g * count, weights + g * count)) return false;
    }
    return wn_kmeans(cx, &(wn_kmeans_problems){(char *)values, WN_FLOAT64, weights, groups, count, k},
                     centroids);
}

static bool find_centroids(wn_context *cx, const clustering *c, double *centroids) {
    int64_t total = wn_numel(c->x);
    for (int64_t first = 0; first < total;) {
        int64_t length = wn_min(c->length, total - first);
        int64_t shape[2] = {wn_min(wn_max(SLAB / length, 1), (total - first) / length), length};
        WN_OWNED wn_tensor *sorted = sort_rows(cx, c->x, first, shape);
        if (!sorted || !check_finite(cx, c->x, sorted, first)) return false;
        if (!solve_rows(cx, sorted, c->k, centroids + first / c->length * c->k)) return false;
        first += shape[0] * length;
    }
    return true;
}

/* The largest value of a compute dtype that is no nearer to `high` than to `low`. */
static double boundary_between(double low, double high, wn_dtype dtype) {
    double middle = low / 2 + high / 2;
    if (dtype == WN_FLOAT32 && (float)middle > middle) middle = nextafterf((float)middle, -INFINITY);
    return middle > low && middle < high ? middle : low;
}

/* For each of the host's centroids, the largest value that takes its code. */
static wn_tensor *boundaries_of(wn_context *cx, const wn_tensor *centroids, int64_t k) {
    wn_dtype dtype = wn_compute_dtype(centroids->array.dtype);
    WN_OWNED wn_tensor *wide = wn_copy_as(cx, centroids, WN_FLOAT64);
    if (!wide) return NULL;
    for (double *row = wn_data(wide), *end = row + wn_numel(wide); row < end; row += k) {
        for (int64_t i = 0; i < k - 1; i++) row[i] = boundary_between(row[i], row[i + 1], dtype);
        row[k - 1] = INFINITY;
    }
    return wn_to_dtype(cx, wide, dtype);
}

/* The codes of x's elements [first, end), into `numbers`. */
static bool search_groups(wn_context *cx, const clustering *c, const wn_tensor *boundaries, int64_t first,
                          int64_t end, const wn_tensor *numbers) {
    for (int64_t at = first, count; at < end; at += count) {
        int64_t group = at / c->length;
        count = wn_min((group + 1) * c->length, end) - at;
        wn_array out = span_of(numbers, at - first, count), values = span_of(c->x, at, count);
        wn_array own = span_of(boundaries, group * c->k, c->k);
        if (!wn_backend_of(c->x)->search(cx, &out, &values, &own, false)) return false;
    }
    return true;
}

static bool assign_codes(wn_context *cx, const clustering *c, const wn_tensor *centroids,
                         const wn_map *codes) {
    const wn_backend *backend = wn_backend_of(c->x);
    int64_t most = wn_min(codes->length, CODES_AT_ONCE);
    WN_OWNED wn_tensor *host_boundaries = boundaries_of(cx, centroids, c->k);
    WN_OWNED wn_tensor *boundaries = wn_to_device(cx, host_boundaries, backend->device);
    WN_OWNED wn_tensor *numbers = boundaries ? wn_tensor_new(cx, backend, WN_INT64, 1, &most) : NULL;
    if (!numbers) return false;
    wn_rule rule = wn_code_rule(c->k);
    for (int64_t first = 0; first < codes->length; first += most) {
        wn_map part = *codes;
        part.data = (char *)codes->data + first * codes->bits / 8;
        part.length = wn_min(most, codes->length - first);
        wn_array found = span_of(numbers, 0, part.length);
        if (!search_groups(cx, c, boundaries, first, first + part.length, numbers)) return false;
        if (!backend->pack_index(cx, &part, &found, &rule)) return false;
    }
    return true;
}

/* On the host, in x's dtype. */
static wn_tensor *centroids_of(wn_context *cx, const clustering *c, bool grouped) {
    const int64_t shape[2] = {c->groups, c->k};
    WN_OWNED wn_tensor *exact =
        wn_empty(cx, WN_CPU, WN_FLOAT64, grouped ? 2 : 1, grouped ? shape : shape + 1);
    if (!exact) return NULL;
    if (wn_numel(c->x) == 0 && c->groups > 0)
        memset(wn_data(exact), 0, (size_t)wn_numel(exact) * sizeof(double));
    return find_centroids(cx, c, wn_data(exact)) ? wn_to_dtype(cx, exact, c->x->array.dtype) : NULL;
}

wn_tensor *wn_cluster(wn_context *cx, const wn_tensor *x, int64_t k, int64_t group) {
    if (!wn_given(cx, x)) return NULL;
    if (!wn_is_float(x->array.dtype)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "needs floats, not %s (convert with to(dtype))",
                            wn_dtype_name(x->array.dtype));
    }
    clustering c = {.k = k, .length = wn_numel(x)};
    if (!wn_count_groups(cx, x, group, &c.groups)) return NULL;
    if (c.groups > 1) c.length = c.length / wn_shape(x)[0] * group;
    WN_OWNED_MAP wn_map codes = {0};
    if (!wn_codes_new(cx, wn_backend_of(x), &codes, k, wn_ndim(x), wn_shape(x))) return NULL;
    WN_OWNED wn_tensor *dense = wn_contiguous(cx, x);
    if (!dense) return NULL;
    c.x = dense;
    WN_OWNED wn_tensor *found = centroids_of(cx, &c, group != WN_ABSENT);
    if (!found || (codes.length > 0 && !assign_codes(cx, &c, found, &codes))) return NULL;
    WN_OWNED wn_tensor *centroids = wn_to_device(cx, found, wn_device_of(x));
    return centroids ? wn_codebook_by_rows(cx, centroids, &codes, group, wn_ndim(x), wn_shape(x)) : NULL;
}

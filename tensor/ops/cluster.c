/* Clustering, on any device: the device sorts each group, the host finds centroids from the sorted values or
 * a summary of them, and the device gives each value the code of its nearest centroid. For a Hessian
 * those centroids are only a start, and everything is done on the host. */
#include "cpu/cluster/hessian.h"
#include "cpu/cluster/kmeans.h"
#include "ops/cluster_weights.h"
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
    const wn_tensor *weights;  /* NULL, or from wn_cluster_weights */
    const wn_hessian *hessian; /* or NULL */
    bool keep_zeros;
} clustering;

/* Part of a dense tensor, as a vector. */
static wn_array span_of(const wn_tensor *x, int64_t first, int64_t count) {
    wn_array span = {.data = x->array.data, .dtype = x->array.dtype};
    wn_layout_dense(&span.layout, 1, &count);
    span.layout.offset = wn_layout_of(x)->offset + first;
    return span;
}

static wn_array rows_of(const wn_tensor *x, int64_t first, int64_t count, int64_t length) {
    wn_array rows = span_of(x, first, count * length);
    wn_layout_reshape(&rows.layout, 2, (const int64_t[]){count, length});
    return rows;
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

/* Values in ascending order in each row, and their weights: NULL, or float64 on the host. */
static bool solve_points(wn_context *cx, const clustering *c, const wn_tensor *sorted,
                         const wn_tensor *weights, double *centroids) {
    WN_OWNED wn_tensor *values = wn_to_device(cx, sorted, WN_CPU);
    if (!values) return false;
    wn_kmeans_problems problems = {
        wn_data(values),     values->array.dtype, weights ? wn_data(weights) : NULL,
        wn_shape(values)[0], wn_shape(values)[1], c->k,
        c->keep_zeros};
    return wn_kmeans(cx, &problems, centroids);
}

static bool solve_summaries(wn_context *cx, const clustering *c, const wn_tensor *sorted, double *centroids) {
    int64_t shape[2] = {wn_shape(sorted)[0], wn_summary_size(wn_shape(sorted)[1], c->k)};
    WN_OWNED wn_tensor *values = wn_empty(cx, WN_CPU, WN_FLOAT64, 2, shape);
    WN_OWNED wn_tensor *weights = values ? wn_empty(cx, WN_CPU, WN_FLOAT64, 2, shape) : NULL;
    if (!weights) return false;
    double *value = wn_data(values), *weight = wn_data(weights);
    for (int64_t g = 0; g < shape[0]; g++) {
        if (!wn_summarize(cx, sorted, g, c->k, value + g * shape[1], weight + g * shape[1])) return false;
    }
    return solve_points(cx, c, values, weights, centroids);
}

/* The centroids of shape[0] groups of shape[1] elements, from element `first` on. */
static bool solve_slab(wn_context *cx, const clustering *c, int64_t first, const int64_t shape[2],
                       double *centroids) {
    const wn_backend *backend = wn_backend_of(c->x);
    wn_array rows = rows_of(c->x, first, shape[0], shape[1]);
    WN_OWNED wn_tensor *sorted = wn_tensor_new(cx, backend, rows.dtype, 2, shape);
    WN_OWNED wn_tensor *positions = sorted ? wn_tensor_new(cx, backend, WN_INT64, 2, shape) : NULL;
    if (!positions || !backend->sort(cx, &sorted->array, &positions->array, &rows, false)) return false;
    if (!check_finite(cx, c->x, sorted, first)) return false;
    if (c->weights || c->hessian) {
        const wn_hessian *h = c->hessian;
        WN_OWNED wn_tensor *weights =
            wn_sorted_weights(cx, c->weights, h ? h->costs : NULL, h ? h->size : 1, positions, first);
        return weights && solve_points(cx, c, sorted, weights, centroids);
    }
    /* A summary could hide a zero. */
    if (c->keep_zeros || wn_summary_size(shape[1], c->k) == shape[1])
        return solve_points(cx, c, sorted, NULL, centroids);
    return solve_summaries(cx, c, sorted, centroids);
}

static bool find_centroids(wn_context *cx, const clustering *c, double *centroids) {
    int64_t total = wn_numel(c->x);
    for (int64_t first = 0; first < total;) {
        int64_t length = wn_min(c->length, total - first);
        int64_t shape[2] = {wn_min(wn_max(SLAB / length, 1), (total - first) / length), length};
        if (!solve_slab(cx, c, first, shape, centroids + first / c->length * c->k)) return false;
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

/* The codes of x's elements [first, end), into `numbers`. Whole groups are searched together. */
static bool search_groups(wn_context *cx, const clustering *c, const wn_tensor *boundaries, int64_t first,
                          int64_t end, const wn_tensor *numbers) {
    for (int64_t at = first, count; at < end; at += count) {
        int64_t group = at / c->length;
        int64_t length = wn_min((group + 1) * c->length, end) - at;
        int64_t groups = length < c->length ? 1 : (end - at) / length;
        count = groups * length;
        wn_array out = rows_of(numbers, at - first, groups, length),
                 values = rows_of(c->x, at, groups, length);
        wn_array own = rows_of(boundaries, group * c->k, groups, c->k);
        if (!wn_backend_of(c->x)->search(cx, &out, &values, &own, false)) return false;
    }
    return true;
}

/* The same from what wn_hessian_solve gave. */
static void read_solved(const wn_hessian *hessian, const uint16_t *solved, int64_t first, int64_t count,
                        int64_t *numbers) {
    int64_t column = first % hessian->size;
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = solved[first + i - column + hessian->ranks[column]] + 1;
        if (++column == hessian->size) column = 0;
    }
}

/* Where codes come from: the nearest centroids by their `boundaries`, or else `solved`. */
typedef struct code_source {
    const wn_tensor *boundaries;
    const uint16_t *solved;
} code_source;

static bool pack_codes(wn_context *cx, const clustering *c, code_source source, const wn_map *codes) {
    const wn_backend *backend = wn_backend_of(c->x);
    int64_t most = wn_min(codes->length, CODES_AT_ONCE);
    WN_OWNED wn_tensor *numbers = wn_tensor_new(cx, backend, WN_INT64, 1, &most);
    if (!numbers) return false;
    wn_rule rule = wn_code_rule(c->k);
    for (int64_t first = 0; first < codes->length; first += most) {
        wn_map part = *codes;
        part.data = (char *)codes->data + first * codes->bits / 8;
        part.length = wn_min(most, codes->length - first);
        wn_array found = span_of(numbers, 0, part.length);
        if (!source.boundaries) {
            read_solved(c->hessian, source.solved, first, part.length, wn_data(numbers));
        } else if (!search_groups(cx, c, source.boundaries, first, first + part.length, numbers)) {
            return false;
        }
        if (!backend->pack_index(cx, &part, &found, &rule)) return false;
    }
    return true;
}

/* This and the next fill `codes`, and give the centroids on x's device. */
static wn_tensor *code_nearest(wn_context *cx, const clustering *c, const wn_tensor *centroids,
                               const wn_map *codes) {
    if (codes->length > 0) {
        WN_OWNED wn_tensor *host_boundaries = boundaries_of(cx, centroids, c->k);
        WN_OWNED wn_tensor *boundaries = wn_to_device(cx, host_boundaries, wn_device_of(c->x));
        if (!boundaries || !pack_codes(cx, c, (code_source){.boundaries = boundaries}, codes)) return NULL;
    }
    return wn_to_device(cx, centroids, wn_device_of(c->x));
}

static wn_tensor *code_for_hessian(wn_context *cx, const clustering *c, const wn_tensor *start,
                                   const wn_map *codes) {
    WN_OWNED wn_tensor *centroids = wn_copy_as(cx, start, WN_FLOAT64);
    WN_OWNED wn_tensor *solved = centroids ? wn_empty(cx, WN_CPU, WN_INT16, 2, wn_shape(c->x)) : NULL;
    if (!solved) return NULL;
    wn_hessian_problem problem = {.hessian = c->hessian,
                                  .values = wn_data(c->x),
                                  .dtype = c->x->array.dtype,
                                  .row_weights = c->weights ? wn_data(c->weights) : NULL,
                                  .weight_step = c->weights ? wn_layout_of(c->weights)->strides[0] : 0,
                                  .rows = wn_shape(c->x)[0],
                                  .group = c->length / c->hessian->size,
                                  .k = c->k,
                                  .keep_zeros = c->keep_zeros,
                                  .centroids = wn_data(centroids),
                                  .codes = wn_data(solved)};
    if (!wn_hessian_solve(cx, &problem) || !pack_codes(cx, c, (code_source){.solved = problem.codes}, codes))
        return NULL;
    return wn_to_dtype(cx, centroids, problem.dtype);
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

static wn_tensor *cluster(wn_context *cx, clustering c, int64_t group) {
    const wn_tensor *x = c.x;
    WN_OWNED_MAP wn_map codes = {0};
    if (!wn_codes_new(cx, wn_backend_of(x), &codes, c.k, wn_ndim(x), wn_shape(x))) return NULL;
    WN_OWNED wn_tensor *dense = wn_contiguous(cx, x);
    if (!dense) return NULL;
    c.x = dense;
    WN_OWNED wn_tensor *found = centroids_of(cx, &c, group != WN_ABSENT);
    if (!found) return NULL;
    WN_OWNED wn_tensor *centroids = (c.hessian ? code_for_hessian : code_nearest)(cx, &c, found, &codes);
    return centroids ? wn_codebook_by_rows(cx, centroids, &codes, group, wn_ndim(x), wn_shape(x)) : NULL;
}

static wn_tensor *cluster_for_hessian(wn_context *cx, clustering c, int64_t group, const wn_tensor *given) {
    WN_OWNED wn_tensor *matrix = wn_to_device(cx, given, WN_CPU);
    WN_OWNED wn_tensor *x = matrix ? wn_to_device(cx, c.x, WN_CPU) : NULL;
    if (!x) return NULL;
    wn_device device = wn_device_of(c.x);
    wn_hessian hessian;
    bool is_ready = wn_hessian_prepare(cx, &hessian, &matrix->array);
    WN_OWNED_STORAGE wn_storage *storage = hessian.storage;
    c.x = x;
    c.hessian = &hessian;
    WN_OWNED wn_tensor *result = is_ready ? cluster(cx, c, group) : NULL;
    return wn_to_device(cx, result, device);
}

static bool check_hessian(wn_context *cx, const wn_tensor *x, const wn_tensor *hessian) {
    if (!wn_given(cx, hessian)) return false;
    bool fits = wn_ndim(x) == 2 && wn_ndim(hessian) == 2 && wn_shape(hessian)[0] == wn_shape(x)[1] &&
                wn_shape(hessian)[1] == wn_shape(x)[1];
    return fits || wn_fail(cx, WN_ERROR_ARGUMENT,
                           "input %s and hessian %s must be [outputs, inputs] and [inputs, inputs]",
                           wn_show_shape(x).text, wn_show_shape(hessian).text);
}

wn_tensor *wn_cluster_weighted(wn_context *cx, const wn_tensor *x, int64_t k, int64_t group,
                               const wn_tensor *weights, const wn_tensor *hessian, bool keep_zeros) {
    if (!wn_given(cx, x)) return NULL;
    if (!wn_is_float(x->array.dtype)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "needs floats, not %s (convert with to(dtype))",
                            wn_dtype_name(x->array.dtype));
    }
    clustering c = {.x = x, .k = k, .length = wn_numel(x), .keep_zeros = keep_zeros};
    if (!wn_count_groups(cx, x, group, &c.groups) || !wn_check_centroid_count(cx, k)) return NULL;
    if (c.groups > 1) c.length = c.length / wn_shape(x)[0] * group;
    if (hessian && !check_hessian(cx, x, hessian)) return NULL;
    WN_OWNED wn_tensor *checked = weights ? wn_cluster_weights(cx, x, weights, hessian != NULL) : NULL;
    if (weights && !checked) return NULL;
    c.weights = checked;
    return hessian && c.length > 0 ? cluster_for_hessian(cx, c, group, hessian) : cluster(cx, c, group);
}

wn_tensor *wn_cluster(wn_context *cx, const wn_tensor *x, int64_t k, int64_t group) {
    return wn_cluster_weighted(cx, x, k, group, NULL, NULL, false);
}

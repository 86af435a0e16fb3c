/* Sorting and ranking. A backend sorts along the last dimension, so another is first moved there as a view.
 */
#include "grad/record.h"
#include "view/operand.h"
#include "winnow.h"

#include <inttypes.h>

/* Either may be NULL. */
typedef struct ranking {
    wn_tensor *values, *positions;
} ranking;

static void release_ranking(ranking *both) {
    wn_release(both->values);
    wn_release(both->positions);
}

#define OWNED_RANKING __attribute__((cleanup(release_ranking), unused))

static int64_t size_along(const wn_tensor *x, int dim) {
    return wn_ndim(x) > 0 ? wn_shape(x)[dim] : 1;
}

/* What is wanted of the first k. */
typedef enum wanted { POSITIONS, BOTH, BOTH_OF_LAST } wanted;

/* The host can find a k-th element alone, though the first few of a long line are sifted out sooner. */
static bool keeps_only_last(const wn_tensor *x, int dim, int64_t k) {
    enum { SIFTED_SHARE = 4096 };
    return wn_backend_of(x)->is_host && k > size_along(x, dim) / SIFTED_SHARE;
}

/* A result, of which the last dimension may be a single element that takes all k in turn. */
static const wn_array *taking(wn_array *array, const wn_tensor *result, int64_t k) {
    if (!result) return NULL;
    wn_array_copy(array, &result->array);
    int last = array->layout.ndim - 1;
    if (array->layout.shape[last] < k) array->layout.shape[last] = k, array->layout.strides[last] = 0;
    return array;
}

/* The first k of each line along `dim`, with that dimension last. With no dimensions, x is one line of one.
 */
static bool rank(wn_context *cx, ranking *made, const wn_tensor *x, int dim, int64_t k, bool descending,
                 wanted what) {
    bool needs_values = what != POSITIONS;
    wn_array lines;
    wn_array_copy(&lines, &x->array);
    wn_layout_begin(&lines.layout, wn_layout_of(x));
    for (int d = 0; d < wn_ndim(x); d++)
        if (d != dim) wn_layout_append(&lines.layout, wn_layout_of(x), d);
    if (wn_ndim(x) > 0) {
        wn_layout_append(&lines.layout, wn_layout_of(x), dim);
    } else {
        wn_layout_append_constant(&lines.layout, 1);
    }
    int ndim = lines.layout.ndim;
    int64_t shape[WN_MAX_DIMS];
    memcpy(shape, lines.layout.shape, (size_t)ndim * sizeof *shape);
    shape[ndim - 1] = what == BOTH_OF_LAST && keeps_only_last(x, dim, k) ? 1 : k;
    const wn_backend *backend = wn_backend_of(x);
    made->positions = wn_tensor_new(cx, backend, WN_INT64, ndim, shape);
    made->values =
        made->positions && needs_values ? wn_tensor_new(cx, backend, x->array.dtype, ndim, shape) : NULL;
    if (!made->positions || (needs_values && !made->values)) return false;
    wn_array values, positions;
    return wn_numel(made->positions) == 0 ||
           backend->sort(cx, taking(&values, made->values, k), taking(&positions, made->positions, k), &lines,
                         descending);
}

/* A dense result of `rank`, with its last dimension back where it was in x. */
static wn_tensor *restore(wn_context *cx, const wn_tensor *ranked, const wn_tensor *x, int dim) {
    int ndim = wn_ndim(x);
    if (ndim == 0) return wn_view(cx, ranked, 0, wn_shape(x));
    if (dim == ndim - 1) return wn_retain(ranked);
    int64_t order[WN_MAX_DIMS];
    for (int d = 0; d < ndim; d++) order[d] = d < dim ? d + 1 : d == dim ? ndim : d;
    WN_OWNED wn_tensor *moved = wn_permute(cx, ranked, ndim, order);
    return wn_contiguous(cx, moved);
}

/* Takes over both. The values are x's at those positions. */
static wn_tensor *with_positions(wn_context *cx, wn_tensor *values, wn_tensor *found, const wn_tensor *x,
                                 int dim, wn_tensor **positions) {
    OWNED_RANKING ranking both = {values, found};
    wn_tensor *out = found ? wn_record_gather(cx, wn_retain(values), x, dim, found) : NULL;
    if (out && positions) *positions = wn_retain(found);
    return out;
}

static wn_tensor *first_k(wn_context *cx, const wn_tensor *x, int dim, int64_t k, bool descending,
                          wn_tensor **positions) {
    OWNED_RANKING ranking made = {0};
    if (!rank(cx, &made, x, dim, k, descending, BOTH)) return NULL;
    wn_tensor *values = restore(cx, made.values, x, dim);
    if (!values || (!positions && !wn_is_tracked(cx, x))) return values;
    return with_positions(cx, values, restore(cx, made.positions, x, dim), x, dim, positions);
}

static bool begin(wn_context *cx, const wn_tensor *x, int64_t dim, int *along, wn_tensor **positions) {
    if (positions) *positions = NULL;
    return wn_given(cx, x) && wn_resolve_dim(cx, dim, wn_ndim(x), along);
}

static bool check_k(wn_context *cx, int64_t k, int64_t lowest, const wn_tensor *x, int dim) {
    if (k >= lowest && k <= size_along(x, dim)) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "k = %" PRId64 " is out of range for dimension %d of size %" PRId64 "%s", k, dim + 1,
                   size_along(x, dim), k == 0 ? " (k starts at 1)" : "");
}

wn_tensor *wn_sort(wn_context *cx, const wn_tensor *x, int64_t dim, bool descending, wn_tensor **positions) {
    int along;
    if (!begin(cx, x, dim, &along, positions)) return NULL;
    return first_k(cx, x, along, size_along(x, along), descending, positions);
}

wn_tensor *wn_argsort(wn_context *cx, const wn_tensor *x, int64_t dim, bool descending) {
    int along;
    OWNED_RANKING ranking made = {0};
    if (!begin(cx, x, dim, &along, NULL) ||
        !rank(cx, &made, x, along, size_along(x, along), descending, POSITIONS))
        return NULL;
    return restore(cx, made.positions, x, along);
}

wn_tensor *wn_topk(wn_context *cx, const wn_tensor *x, int64_t k, int64_t dim, bool largest,
                   wn_tensor **positions) {
    int along;
    if (!begin(cx, x, dim, &along, positions) || !check_k(cx, k, 0, x, along)) return NULL;
    /* A result with no dimensions cannot be empty. */
    return first_k(cx, x, along, wn_ndim(x) > 0 ? k : 1, largest, positions);
}

/* Copied, so that the result does not keep the other k - 1 alive. */
static wn_tensor *last_of(wn_context *cx, const wn_tensor *ranked, const wn_tensor *x, int dim,
                          bool keepdim) {
    WN_OWNED wn_tensor *last = wn_select(cx, ranked, -1, -1);
    WN_OWNED wn_tensor *shaped =
        keepdim && wn_ndim(x) > 0 ? wn_unsqueeze(cx, last, dim + 1) : wn_retain(last);
    return wn_clone(cx, shaped);
}

wn_tensor *wn_kthvalue(wn_context *cx, const wn_tensor *x, int64_t k, int64_t dim, bool keepdim,
                       wn_tensor **positions) {
    int along;
    OWNED_RANKING ranking made = {0};
    if (!begin(cx, x, dim, &along, positions) || !check_k(cx, k, 1, x, along) ||
        !rank(cx, &made, x, along, k, false, BOTH_OF_LAST))
        return NULL;
    wn_tensor *values = last_of(cx, made.values, x, along, keepdim);
    if (!values) return NULL;
    return with_positions(cx, values, last_of(cx, made.positions, x, along, keepdim), x, along, positions);
}

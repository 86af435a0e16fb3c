/* Tensors computed from lengths or positions alone: sequence masks and coordinates. */
#include "winnow/select.h"

#include "view/map.h"
#include "view/operand.h"
#include "winnow/reduce.h"

#include <inttypes.h>

static bool longest(wn_context *cx, const wn_tensor *lengths, int64_t *maxlen) {
    wn_scalar largest = wn_integer(0);
    if (wn_numel(lengths) > 0) {
        WN_OWNED wn_tensor *reduced = wn_amax(cx, lengths, NULL);
        if (!wn_item(cx, reduced, &largest)) return false;
    }
    *maxlen = wn_max(largest.integer, 0);
    return true;
}

wn_tensor *wn_sequence_mask(wn_context *cx, const wn_tensor *lengths, int64_t maxlen, bool time_major) {
    if (!wn_check_integers(cx, lengths, "the lengths")) return NULL;
    if (maxlen == WN_ABSENT && !longest(cx, lengths, &maxlen)) return NULL;
    if (maxlen < 0)
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "maxlen is %" PRId64 "; it must be 0 or more", maxlen);
    int64_t shape[WN_MAX_DIMS + 1], batch = wn_numel(lengths);
    for (int d = 0; d < wn_ndim(lengths); d++) shape[d + time_major] = wn_shape(lengths)[d];
    shape[time_major ? 0 : wn_ndim(lengths)] = maxlen;
    const wn_backend *backend = wn_backend_of(lengths);
    WN_OWNED wn_tensor *mask = wn_tensor_new(cx, backend, WN_BOOL, wn_ndim(lengths) + 1, shape);
    if (!mask) return NULL;
    wn_rule rule = wn_length_rule();
    if (wn_numel(mask) == 0) return wn_check_values(cx, lengths, &rule) ? wn_retain(mask) : NULL;
    wn_array matrix;
    wn_array_copy(&matrix, &mask->array);
    wn_layout_dense(&matrix.layout, 2,
                    (const int64_t[]){time_major ? maxlen : batch, time_major ? batch : maxlen});
    return backend->sequence_mask(cx, &matrix, &lengths->array, time_major, &rule) ? wn_retain(mask) : NULL;
}

/* Coordinate `dim` of a position is its address in a layout that steps along that dimension only. */
static bool write_coordinate(wn_context *cx, const wn_tensor *out, const wn_selection *positions,
                             const int64_t *shape, int dim) {
    const wn_backend *backend = wn_backend_of(out);
    wn_array from, to;
    wn_array_constant(&from, WN_INT64, wn_integer(0), positions->dims, shape);
    from.layout.strides[dim] = from.layout.offset = 1;
    WN_OWNED_MAP wn_map located = {0};
    if (!wn_map_locate(cx, backend, &located, &from.layout, positions, NULL, shape[dim] + 1, 64))
        return false;
    from.data = located.data;
    wn_layout_dense(&from.layout, 1, &located.length);
    wn_array_copy(&to, &from);
    to.data = out->array.data;
    to.layout.offset = dim * located.length;
    return backend->copy(cx, &to, &from);
}

wn_tensor *wn_unravel_index(wn_context *cx, const wn_tensor *index, int ndim, const int64_t *shape) {
    if (!wn_check_integers(cx, index, "the index") || !wn_check_shape(cx, ndim, shape)) return NULL;
    int64_t sizes[WN_MAX_DIMS + 1] = {ndim}, count = 1;
    for (int d = 0; d < wn_ndim(index); d++) sizes[d + 1] = wn_shape(index)[d];
    for (int d = 0; d < ndim; d++) count *= shape[d];
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, wn_backend_of(index), WN_INT64, wn_ndim(index) + 1, sizes);
    wn_rule rule = wn_position_rule(count, -1);
    WN_OWNED_MAP wn_map positions = {0};
    if (!out || !wn_map_from_index(cx, wn_backend_of(index), &positions, &index->array, &rule)) return NULL;
    for (int d = 0; d < ndim && positions.length; d++) {
        if (!write_coordinate(cx, out, &(wn_selection){positions, ndim}, shape, d)) return NULL;
    }
    return wn_retain(out);
}

/* The algebra of layouts. Whatever is done to a dimension's stride is done to its stride in every term. */
#include "core/layout.h"

#include <stdlib.h>

void wn_layout_dense(wn_layout *layout, int ndim, const int64_t *shape) {
    layout->ndim = ndim;
    layout->term_count = 0;
    layout->offset = 0;
    int64_t stride = 1;
    for (int d = ndim - 1; d >= 0; d--) {
        layout->shape[d] = shape[d];
        layout->strides[d] = stride;
        stride *= wn_max(layout->shape[d], 1);
    }
}

void wn_layout_computed(wn_layout *layout, int ndim, const int64_t *shape) {
    wn_layout_dense(layout, ndim, shape);
    wn_term *term = &layout->terms[layout->term_count++];
    int64_t count = wn_layout_numel(layout);
    term->map = (wn_map){.length = count, .limit = wn_max(count, 1), .encoding = WN_COMPUTED};
    term->scale = 1;
    term->offset = 0;
    for (int d = 0; d < ndim; d++) term->strides[d] = layout->strides[d], layout->strides[d] = 0;
}

/* Sets dimension `at` of one layout from dimension `dim` of another, or of itself, with the same maps. */
static inline void move_dim(wn_layout *to, int at, const wn_layout *from, int dim) {
    to->shape[at] = from->shape[dim];
    to->strides[at] = from->strides[dim];
    for (int t = 0; t < from->term_count; t++) to->terms[t].strides[at] = from->terms[t].strides[dim];
}

static inline void scale_dim(wn_layout *layout, int dim, int64_t factor) {
    layout->strides[dim] *= factor;
    for (int t = 0; t < layout->term_count; t++) layout->terms[t].strides[dim] *= factor;
}

static inline void set_constant_dim(wn_layout *layout, int dim, int64_t size) {
    layout->shape[dim] = size;
    layout->strides[dim] = 0;
    for (int t = 0; t < layout->term_count; t++) layout->terms[t].strides[dim] = 0;
}

void wn_layout_begin(wn_layout *to, const wn_layout *from) {
    to->ndim = 0;
    to->offset = from->offset;
    to->term_count = from->term_count;
    for (int t = 0; t < from->term_count; t++)
        memcpy(&to->terms[t], &from->terms[t], offsetof(wn_term, strides));
}

void wn_layout_append(wn_layout *to, const wn_layout *from, int dim) {
    move_dim(to, to->ndim++, from, dim);
}

void wn_layout_append_constant(wn_layout *to, int64_t size) {
    set_constant_dim(to, to->ndim++, size);
}

void wn_layout_copy(wn_layout *to, const wn_layout *from) {
    if (to == from) return;
    wn_layout_begin(to, from);
    to->ndim = from->ndim;
    for (int d = 0; d < from->ndim; d++) move_dim(to, d, from, d);
}

void wn_array_copy(wn_array *to, const wn_array *from) {
    to->data = from->data;
    to->dtype = from->dtype;
    to->constant = from->constant;
    wn_layout_copy(&to->layout, &from->layout);
}

void wn_array_constant(wn_array *array, wn_dtype dtype, wn_scalar value, int ndim, const int64_t *shape) {
    array->data = NULL;
    array->dtype = dtype;
    array->constant.i64 = 0;
    wn_store_scalar(&array->constant, dtype, value);
    array->layout.ndim = ndim;
    array->layout.term_count = 0;
    array->layout.offset = 0;
    for (int d = 0; d < ndim; d++) set_constant_dim(&array->layout, d, shape[d]);
}

bool wn_layout_is_dense(const wn_layout *layout) {
    if (layout->term_count) return false;
    int64_t stride = 1;
    for (int d = layout->ndim - 1; d >= 0; d--) {
        if (layout->shape[d] != 1 && layout->strides[d] != stride) return wn_layout_numel(layout) == 0;
        stride *= layout->shape[d];
    }
    return true;
}

bool wn_layout_same_shape(const wn_layout *a, const wn_layout *b) {
    if (a->ndim != b->ndim) return false;
    for (int d = 0; d < a->ndim; d++) {
        if (a->shape[d] != b->shape[d]) return false;
    }
    return true;
}

bool wn_layout_is_mapped(const wn_layout *layout, int dim) {
    for (int t = 0; t < layout->term_count; t++) {
        if (layout->terms[t].strides[dim] != 0 && layout->shape[dim] > 1) return true;
    }
    return false;
}

void wn_layout_bounds(const wn_layout *layout, int64_t *low, int64_t *high) {
    *low = *high = layout->offset;
    for (int d = 0; d < layout->ndim; d++) {
        int64_t extent = layout->strides[d] * (layout->shape[d] - 1);
        *(extent < 0 ? low : high) += extent;
    }
    for (int t = 0; t < layout->term_count; t++) {
        int64_t extent = layout->terms[t].scale * (layout->terms[t].map.limit - 1);
        *(extent < 0 ? low : high) += extent;
    }
}

void wn_layout_slice(wn_layout *layout, int dim, int64_t first, int64_t count, int64_t step) {
    layout->shape[dim] = count;
    if (count == 0) return;
    layout->offset += first * layout->strides[dim];
    for (int t = 0; t < layout->term_count; t++)
        layout->terms[t].offset += first * layout->terms[t].strides[dim];
    /* A step that is never taken may be too large to multiply. */
    if (count > 1) scale_dim(layout, dim, step);
}

void wn_layout_remove(wn_layout *layout, int dim) {
    layout->ndim--;
    for (int d = dim; d < layout->ndim; d++) move_dim(layout, d, layout, d + 1);
}

void wn_layout_insert(wn_layout *layout, int dim, int64_t size) {
    for (int d = layout->ndim++; d > dim; d--) move_dim(layout, d, layout, d - 1);
    set_constant_dim(layout, dim, size);
}

void wn_layout_permute(wn_layout *layout, const int *order) {
    wn_layout old;
    wn_layout_copy(&old, layout);
    for (int d = 0; d < old.ndim; d++) move_dim(layout, d, &old, order[d]);
}

bool wn_layout_broadcast(wn_layout *layout, int ndim, const int64_t *shape) {
    int added = ndim - layout->ndim;
    if (added < 0) return false;
    for (int d = added; d < ndim; d++) {
        if (layout->shape[d - added] != shape[d] && layout->shape[d - added] != 1) return false;
    }
    for (int d = ndim - 1; d >= 0; d--) {
        if (d >= added && layout->shape[d - added] == shape[d]) {
            move_dim(layout, d, layout, d - added);
        } else {
            set_constant_dim(layout, d, shape[d]);
        }
    }
    layout->ndim = ndim;
    return true;
}

void wn_layout_unexpand(wn_layout *layout) {
    for (int d = 0; d < layout->ndim; d++) {
        if (layout->shape[d] > 1 && layout->strides[d] == 0 && !wn_layout_is_mapped(layout, d))
            layout->shape[d] = 1;
    }
}

/* Whether one step of `outer` is a whole pass of `inner`. */
static inline bool continues(const wn_layout *layout, int outer, int inner) {
    int64_t size = layout->shape[inner];
    for (int t = 0; t < layout->term_count; t++) {
        if (layout->terms[t].strides[outer] != layout->terms[t].strides[inner] * size) return false;
    }
    return layout->strides[outer] == layout->strides[inner] * size;
}

void wn_layout_coalesce(wn_layout *layout) {
    int kept = 0;
    for (int d = 0; d < layout->ndim; d++) {
        int64_t size = layout->shape[d];
        if (size == 1) continue;
        if (kept && continues(layout, kept - 1, d)) size *= layout->shape[--kept];
        move_dim(layout, kept, layout, d);
        layout->shape[kept++] = size;
    }
    layout->ndim = kept;
    if (kept == 0) {
        wn_layout_append_constant(layout, 1);
        layout->strides[0] = 1;
    }
}

/* Each coalesced dimension must be split into whole new ones, which is done here from the innermost. */
bool wn_layout_reshape(wn_layout *layout, int ndim, const int64_t *shape) {
    wn_layout old, reshaped;
    wn_layout_copy(&old, layout);
    wn_layout_begin(&reshaped, layout);
    wn_layout_coalesce(&old);
    reshaped.ndim = ndim;
    bool is_empty = wn_layout_numel(&old) == 0;
    int source = old.ndim - 1;
    int64_t used = 1;
    for (int d = ndim - 1; d >= 0; d--) {
        if (is_empty) {
            set_constant_dim(&reshaped, d, shape[d]);
            continue;
        }
        if (used == old.shape[source] && source > 0 && shape[d] > 1) {
            source--;
            used = 1;
        }
        if (old.shape[source] % (used * shape[d]) != 0) return false;
        move_dim(&reshaped, d, &old, source);
        scale_dim(&reshaped, d, used);
        reshaped.shape[d] = shape[d];
        used *= shape[d];
    }
    wn_layout_copy(layout, &reshaped);
    return true;
}

double wn_layout_step_length(const wn_layout *layout, int dim) {
    double length = (double)llabs(layout->strides[dim]);
    for (int t = 0; t < layout->term_count; t++) {
        length += (double)llabs(layout->terms[t].scale) * (double)llabs(layout->terms[t].strides[dim]);
    }
    return length;
}

void wn_layout_memory_order(const wn_layout *layout, int *order) {
    double lengths[WN_MAX_DIMS];
    for (int d = 0; d < layout->ndim; d++) {
        lengths[d] = wn_layout_step_length(layout, d);
        int at = d;
        for (; at > 0 && lengths[order[at - 1]] < lengths[d]; at--) order[at] = order[at - 1];
        order[at] = d;
    }
}

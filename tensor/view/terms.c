/* Folding two terms replaces them by one map of their sum, so a layout never runs out of terms. */
#include "view/terms.h"

void wn_layout_release_terms(wn_layout *layout) {
    while (layout->term_count) wn_map_release(&layout->terms[--layout->term_count].map);
}

void wn_layout_append_term(wn_layout *layout, const wn_term *term) {
    layout->terms[layout->term_count++] = *term;
    wn_storage_retain(term->map.storage);
}

uint32_t wn_term_dims(const wn_layout *layout, const wn_term *term) {
    uint32_t dims = 0;
    for (int d = 0; d < layout->ndim; d++)
        dims |= (uint32_t)(layout->shape[d] > 1 && term->strides[d] != 0) << d;
    return dims;
}

void wn_term_set_dense(wn_term *term, int ndim, const int64_t *shape) {
    int64_t stride = 1;
    term->offset = 0;
    for (int d = ndim - 1; d >= 0; d--) {
        term->strides[d] = shape[d] == 1 ? 0 : stride;
        stride *= shape[d];
    }
}

int64_t wn_layout_unit(const wn_layout *layout, int skipped) {
    int64_t unit = 0;
    for (int d = 0; d < layout->ndim; d++) {
        if (d != skipped && layout->shape[d] > 1) unit = wn_gcd(unit, layout->strides[d]);
    }
    for (int t = 0; t < layout->term_count; t++) unit = wn_gcd(unit, layout->terms[t].scale);
    return unit;
}

int64_t wn_layout_normalize(wn_layout *layout, int64_t *shift, int64_t *unit) {
    int64_t high;
    wn_layout_bounds(layout, shift, &high);
    *unit = wn_max(wn_layout_unit(layout, -1), 1);
    layout->offset = (layout->offset - *shift) / *unit;
    for (int d = 0; d < layout->ndim; d++) layout->strides[d] /= *unit;
    for (int t = 0; t < layout->term_count; t++) layout->terms[t].scale /= *unit;
    return (high - *shift) / *unit + 1;
}

bool wn_term_from_layout(wn_context *cx, const wn_backend *backend, wn_term *term, wn_layout *layout,
                         const wn_map *through, int64_t limit) {
    wn_layout_unexpand(layout);
    term->scale = 1;
    wn_term_set_dense(term, layout->ndim, layout->shape);
    int bits = through && through->encoding == WN_PACKED ? through->bits : wn_bits_for(limit);
    return wn_map_locate(cx, backend, &term->map, layout, NULL, through, limit, bits);
}

/* Replaces the layout's term `at` by its sum with another term. */
static bool fold(wn_context *cx, const wn_backend *backend, wn_layout *layout, int at, const wn_term *other) {
    wn_array sum;
    wn_array_constant(&sum, WN_INT64, wn_integer(0), layout->ndim, layout->shape);
    sum.layout.term_count = 2;
    sum.layout.terms[0] = layout->terms[at];
    sum.layout.terms[1] = *other;
    int64_t shift, unit, limit = wn_layout_normalize(&sum.layout, &shift, &unit);
    wn_term folded;
    if (!wn_term_from_layout(cx, backend, &folded, &sum.layout, NULL, limit)) return false;
    folded.scale = unit;
    wn_map_release(&layout->terms[at].map);
    layout->terms[at] = folded;
    layout->offset += shift;
    return true;
}

static int64_t entries_along(const wn_layout *layout, uint32_t dims) {
    int64_t entries = 1;
    for (int d = 0; d < layout->ndim; d++) entries *= dims >> d & 1 ? layout->shape[d] : 1;
    return entries;
}

/* The pair whose sum has the fewest entries, with *a < *b. */
static void cheapest_pair(const wn_layout *layout, const uint32_t *dims, int count, int *a, int *b) {
    int64_t fewest = INT64_MAX;
    for (int i = 0; i < count; i++) {
        for (int j = i + 1; j < count; j++) {
            int64_t entries = entries_along(layout, dims[i] | dims[j]);
            if (entries >= fewest) continue;
            fewest = entries;
            *a = i;
            *b = j;
        }
    }
}

bool wn_layout_add_term(wn_context *cx, const wn_backend *backend, wn_layout *layout, const wn_term *term) {
    uint32_t dims[WN_MAX_TERMS + 1] = {0};
    dims[WN_MAX_TERMS] = wn_term_dims(layout, term);
    for (int t = 0; t < layout->term_count; t++) {
        dims[t] = wn_term_dims(layout, &layout->terms[t]);
        if (dims[t] == dims[WN_MAX_TERMS]) return fold(cx, backend, layout, t, term);
    }
    if (layout->term_count == WN_MAX_TERMS) {
        int a = 0, b = WN_MAX_TERMS;
        cheapest_pair(layout, dims, WN_MAX_TERMS + 1, &a, &b);
        if (b == WN_MAX_TERMS) return fold(cx, backend, layout, a, term);
        if (!fold(cx, backend, layout, a, &layout->terms[b])) return false;
        wn_map_release(&layout->terms[b].map);
        layout->terms[b] = layout->terms[--layout->term_count];
    }
    wn_layout_append_term(layout, term);
    return true;
}

/* A region is read as `lines`: a two-dimensional layout whose second dimension is the contiguous one. */
#include "cpu/matmul/panel.h"

#include "core/matrices.h"
#include "cpu/isa.h"
#include "cpu/iterator/iterator.h"

#include <limits.h>
#include <math.h>

/* A step that does not move gains nothing. */
static double step_length(const wn_layout *layout, int dim) {
    double length = wn_layout_step_length(layout, dim);
    return layout->shape[dim] == 1 ? INFINITY : length == 0 ? 1.5 : length;
}

bool wn_prefers_columns(const wn_layout *layout) {
    return step_length(layout, layout->ndim - 2) < step_length(layout, layout->ndim - 1);
}

static bool has_lines_in_place(const wn_array *array, wn_dtype compute, int along) {
    if (!array->data || array->dtype != compute) return false;
    return array->layout.shape[along] == 1 ||
           (array->layout.strides[along] == 1 && !wn_layout_is_mapped(&array->layout, along));
}

static bool has_usable_step(const wn_layout *layout, int across, int along, bool for_blas) {
    if (wn_layout_is_mapped(layout, across)) return false;
    return !for_blas ||
           (layout->strides[across] >= layout->shape[along] && layout->strides[across] <= INT_MAX);
}

void wn_matrices_prepare(wn_matrices *matrices, wn_dtype compute, bool by_columns, bool for_blas) {
    const wn_array *array = &matrices->array;
    int along = array->layout.ndim - 1 - by_columns, across = array->layout.ndim - 2 + by_columns;
    matrices->compute = compute;
    matrices->by_columns = by_columns;
    if (has_lines_in_place(array, compute, along)) {
        matrices->access =
            has_usable_step(&array->layout, across, along, for_blas) ? WN_PANEL_IN_PLACE : WN_PANEL_LISTED;
    } else {
        bool is_coded = compute == WN_FLOAT32 && wn_has_coded_lines(&array->layout, along);
        matrices->access = is_coded ? WN_PANEL_CODED : WN_PANEL_COPIED;
    }
}

static void corner_of(const wn_layout *layout, const wn_region *region, int64_t *position) {
    int64_t batch = region->batch;
    for (int d = layout->ndim - 3; d > 0; d--) {
        position[d] = batch % layout->shape[d];
        batch /= layout->shape[d];
    }
    position[0] = batch;
    position[layout->ndim - 2] = region->row;
    position[layout->ndim - 1] = region->column;
}

static void lines_of(wn_array *lines, const wn_matrices *matrices, const wn_region *region) {
    int64_t position[WN_MAX_DIMS];
    wn_array_copy(lines, &matrices->array);
    wn_layout *layout = &lines->layout;
    corner_of(layout, region, position);
    int batch_dims = layout->ndim - 2;
    wn_layout_slice(layout, batch_dims, region->row, region->rows, 1);
    wn_layout_slice(layout, batch_dims + 1, region->column, region->columns, 1);
    for (int d = batch_dims - 1; d >= 0; d--) {
        wn_layout_slice(layout, d, position[d], 1, 1);
        wn_layout_remove(layout, d);
    }
    if (matrices->by_columns) wn_layout_permute(layout, (const int[]){1, 0});
}

void wn_coded_walk_begin(wn_coded_walk *walk, const wn_matrices *matrices, const wn_region *region) {
    lines_of(&walk->lines, matrices, region);
    const wn_layout *layout = &walk->lines.layout;
    int64_t lowest, highest;
    wn_layout_bounds(layout, &lowest, &highest);
    walk->run = (wn_coded_lines){.codes = &layout->terms[0].map,
                                 .centroids = walk->lines.data,
                                 .dtype = walk->lines.dtype,
                                 .tables = walk->tables,
                                 .readable = highest + 1,
                                 .first = layout->terms[0].offset,
                                 .step = layout->terms[0].strides[0],
                                 .length = layout->shape[1]};
    walk->line = 0;
}

static void find_tables(const wn_layout *lines, int64_t first, int64_t count, int64_t *restrict tables) {
    for (int64_t i = 0; i < count; i++) tables[i] = lines->offset + (first + i) * lines->strides[0];
    for (int t = 1; t < lines->term_count; t++) {
        const wn_term *term = &lines->terms[t];
        const wn_map map = term->map;
        int64_t step = term->strides[0], entry = term->offset + first * step, scale = term->scale;
        bool is_short = map.encoding == WN_PACKED && map.bits == 16;
        bool is_byte = map.encoding == WN_PACKED && map.bits == 8;
        for (int64_t i = 0; i < count && is_short; i++)
            tables[i] += scale * ((const uint16_t *)map.data)[entry + i * step];
        for (int64_t i = 0; i < count && is_byte; i++)
            tables[i] += scale * ((const uint8_t *)map.data)[entry + i * step];
        for (int64_t i = 0; i < count && !is_short && !is_byte; i++)
            tables[i] += scale * wn_map_entry(&map, entry + i * step);
    }
}

bool wn_coded_walk_next(wn_coded_walk *walk) {
    const wn_layout *layout = &walk->lines.layout;
    wn_coded_lines *run = &walk->run;
    walk->line += run->count;
    run->first += run->count * run->step;
    run->count = wn_min(WN_LINES_AT_ONCE, layout->shape[0] - walk->line);
    find_tables(layout, walk->line, run->count, walk->tables);
    return run->count > 0;
}

static const wn_coded_kernels *coded_kernels(void) {
    return WN_CHOSEN_OF_THREE(wn_coded_portable, wn_coded_avx2, wn_coded_avx512);
}

static void expand_coded(const wn_matrices *matrices, const wn_region *region, float *to) {
    wn_coded_walk walk;
    wn_coded_walk_begin(&walk, matrices, region);
    while (wn_coded_walk_next(&walk)) {
        coded_kernels()->expand(&walk.run, to + walk.line * walk.run.length);
    }
}

void wn_multiply_coded(const wn_product *product, float *vectors, const wn_matrices *b,
                       const wn_region *region) {
    const wn_coded_kernels *kernels = coded_kernels();
    float *sums = product->c;
    wn_coded_walk walk;
    wn_coded_walk_begin(&walk, b, region);
    for (int64_t v = 0; v < product->m; v++) {
        if (kernels->arrange) kernels->arrange(&walk.run, vectors + v * product->k);
        if (!product->accumulate) memset(sums + v * product->c_step, 0, (size_t)product->n * sizeof *sums);
    }
    while (wn_coded_walk_next(&walk))
        kernels->dots(&walk.run, vectors, product->m, sums + walk.line, product->c_step);
}

static void open_lines(wn_iterator *iterator, const wn_matrices *matrices, const wn_region *region) {
    wn_array lines;
    lines_of(&lines, matrices, region);
    wn_iterator_open(iterator, &lines);
}

static wn_panel panel_of(const wn_matrices *matrices, const void *data, int64_t line_step) {
    return matrices->by_columns ? (wn_panel){data, 1, line_step} : (wn_panel){data, line_step, 1};
}

wn_panel wn_panel_read(const wn_matrices *matrices, const wn_region *region, void *scratch) {
    const wn_array *array = &matrices->array;
    if (matrices->access == WN_PANEL_IN_PLACE) {
        int64_t position[WN_MAX_DIMS];
        corner_of(&array->layout, region, position);
        const char *corner =
            array->data + wn_layout_address(&array->layout, position) * wn_width(array->dtype);
        return panel_of(matrices, corner,
                        array->layout.strides[array->layout.ndim - 2 + matrices->by_columns]);
    }
    if (matrices->access == WN_PANEL_CODED) {
        expand_coded(matrices, region, scratch);
    } else {
        wn_iterator iterator;
        open_lines(&iterator, matrices, region);
        wn_iterator_fetch(&iterator, 0, iterator.length, matrices->compute, scratch);
    }
    return panel_of(matrices, scratch, matrices->by_columns ? region->rows : region->columns);
}

wn_panel wn_panel_list(const wn_matrices *matrices, const wn_region *region, int64_t *starts) {
    wn_array firsts;
    lines_of(&firsts, matrices, region);
    wn_layout_remove(&firsts.layout, 1);
    wn_iterator iterator;
    wn_iterator_open(&iterator, &firsts);
    for (int64_t line = 0; line < iterator.length; line += WN_TILE) {
        wn_iterator_addresses(&iterator, line, wn_min(WN_TILE, iterator.length - line), starts + line);
    }
    return panel_of(matrices, iterator.array.data, 0);
}

void wn_panel_write(const wn_matrices *matrices, const wn_region *region, const void *from) {
    wn_iterator iterator;
    open_lines(&iterator, matrices, region);
    wn_iterator_write(&iterator, 0, iterator.length, matrices->compute, from);
}

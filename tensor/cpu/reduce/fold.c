/* Feeds an iterator to the fold kernels so that they always run along something long: along the reduced run
 * when there are few columns, across the columns when there are many, and through a transposed tile when the
 * memory lies the other way. Which way is taken depends on the layout alone. */
#include "cpu/reduce/fold.h"

#include "cpu/iterator/kernels/maps.h"
#include "cpu/lazy/program.h"
#include "cpu/reduce/kernels/selected_sum.h"

enum {
    /* With fewer columns than this, or runs shorter than the next, a vector would be mostly empty. */
    FEW_COLUMNS = 16,
    SHORT_RUN = 16,
    /* Finding a row costs about as much as copying this many elements. */
    ROW_WORTH_FINDING = 32,
    ROW_BATCH = 256,
    /* An expression adds so many rows in float32, as many as a lane of a tile takes. */
    COMPUTED_ROWS = 32,
    /* Elements folded between two looks at the interrupt flag. */
    STRETCH = 1 << 20,
    /* A fold that may stop looks after this many, and then whenever it has seen four times as many. */
    FIRST_LOOK = 256
};

static const wn_fold_kernels *kernels_for(const wn_fold *fold) {
    wn_fold_kind kind = fold->kind;
    if (wn_fold_is_narrow(fold)) return WN_CHOSEN(wn_fold_narrow_portable, wn_fold_narrow_avx2);
    if (kind == WN_FOLD_COMBINER) return WN_CHOSEN(wn_fold_combiner_portable, wn_fold_combiner_avx2);
    if (kind == WN_FOLD_EXP_SUM) return WN_CHOSEN(wn_fold_logsumexp_portable, wn_fold_logsumexp_avx2);
    return WN_CHOSEN(wn_fold_portable, wn_fold_avx2);
}

static void transpose(void *to, const void *from, int64_t rows, int64_t columns, int64_t width) {
    WN_CHOSEN(wn_transpose_portable, wn_transpose_avx2)->run(to, from, rows, columns, width);
}

static wn_dtype reading_dtype(wn_reduction how, wn_fold_kind kind, wn_dtype in, wn_dtype out) {
    if (kind == WN_FOLD_COUNT) return in;
    if (kind == WN_FOLD_EXTREME || kind == WN_FOLD_ARG) return wn_is_float(in) ? wn_keyed_dtype(in) : in;
    if (wn_is_float(in)) return out == WN_FLOAT64 && kind == WN_FOLD_SUM ? WN_FLOAT64 : wn_keyed_dtype(in);
    bool is_real = wn_is_float(out) || how == WN_REDUCE_MEAN || how == WN_REDUCE_VAR;
    return is_real ? WN_FLOAT64 : wn_keyed_dtype(in);
}

void wn_folder_open(wn_folder *folder, const wn_context *cx, wn_reduction how, double correction,
                    const wn_array *in, int64_t inner, wn_dtype out_dtype) {
    wn_fold_kind kind = how == WN_REDUCE_SUM && in->dtype == WN_BOOL ? WN_FOLD_COUNT : wn_fold_kind_of(how);
    wn_ordering ordering = {.flip = how == WN_REDUCE_MIN || how == WN_REDUCE_ARGMIN ? -1 : 0};
    folder->cx = cx;
    folder->fold = (wn_fold){how, kind, reading_dtype(how, kind, in->dtype, out_dtype), ordering, correction};
    folder->kernels = kernels_for(&folder->fold);
    folder->inner = inner;
    wn_iterator_open(&folder->in, in);
}

wn_dtype wn_fold_result_dtype(const wn_fold *fold) {
    bool is_whole = fold->kind == WN_FOLD_COUNT || fold->kind == WN_FOLD_ARG || !wn_is_float(fold->dtype);
    return is_whole ? WN_INT64 : WN_FLOAT64;
}

/* By way of integers, since the rows to prefetch may lie outside the array. */
static void list_even_rows(const void **rows, const void *first, int64_t count, int64_t pitch_bytes) {
    for (int64_t r = 0; r < count + WN_ROWS_AHEAD; r++)
        rows[r] = (const void *)((uintptr_t)first + (uintptr_t)(r * pitch_bytes));
}

bool wn_folds_listed_rows(const wn_folder *folder, int64_t width) {
    const wn_iterator *in = &folder->in;
    return width >= ROW_WORTH_FINDING && in->run % folder->inner == 0 &&
           in->array.dtype == folder->fold.dtype;
}

/* A column of the iterator is an iterator too, whose addresses come in bulk. */
void wn_list_rows(const void **rows, const wn_folder *folder, int64_t first, int64_t count) {
    const wn_iterator *in = &folder->in;
    wn_array column;
    wn_iterator starts;
    int64_t inner = folder->inner, width = wn_width(in->array.dtype), addresses[WN_TILE];
    wn_array_copy(&column, &in->array);
    wn_layout_slice(&column.layout, column.layout.ndim - 1, first % inner, in->run / inner, inner);
    wn_iterator_open(&starts, &column);
    int64_t top = first / inner, found = wn_min(count + WN_ROWS_AHEAD, starts.length - top);
    wn_iterator_addresses(&starts, top, found, addresses);
    for (int64_t r = 0; r < found; r++) rows[r] = column.data + addresses[r] * width;
    for (int64_t r = found; r < count + WN_ROWS_AHEAD; r++) rows[r] = column.data;
}

/* Whether the iterator is float32 elements that lie side by side under a bitmap. A sparse one would be a
 * list.
 */
static bool is_masked_float_sum(const wn_folder *folder) {
    const wn_layout *layout = &folder->in.array.layout;
    const wn_term *term = layout->terms;
    if (layout->term_count != 1 || layout->ndim != 1 || term->map.encoding != WN_BITMAP) return false;
    return folder->fold.kind == WN_FOLD_SUM && folder->fold.dtype == WN_FLOAT32 &&
           folder->in.array.dtype == WN_FLOAT32 && layout->strides[0] == 0 && term->scale == 1 &&
           term->strides[0] == 1;
}

static double sum_under_bitmap(const wn_array *in, int64_t first, int64_t count) {
    const wn_term *term = in->layout.terms;
    int64_t start = wn_maps()->entry(&term->map, term->offset + first);
    int64_t last = wn_maps()->entry(&term->map, term->offset + first + count - 1);
    return WN_CHOSEN(wn_selected_sum_portable, wn_selected_sum_avx2)
        ->floats((const float *)in->data + in->layout.offset, term->map.data, start, last);
}

/* Rows that an index picks are read in place, one to a step, so a later one is fetched meanwhile. */
static void prefetch_later_row(const wn_iterator *in, int64_t first, int64_t count) {
    int64_t later = first + WN_ROWS_AHEAD / 2 * count;
    if (count != in->run || later + count > in->length) return;
    const char *row = wn_iterator_window(in, later, count, in->array.dtype);
    for (int64_t byte = 0; row && byte < count * wn_width(in->array.dtype); byte += 64)
        __builtin_prefetch(row + byte);
}

static bool is_computed_sum(const wn_folder *folder) {
    return folder->fold.kind == WN_FOLD_SUM && folder->fold.dtype == WN_FLOAT32 &&
           wn_sums_as_computed(&folder->in);
}

/* Each of the next three folds some of the `length` rows that start at `first`, and says how many. */

static int64_t fold_one_column(const wn_folder *folder, wn_accumulators into, int64_t seen, int64_t first,
                               int64_t length) {
    wn_tile tile;
    int64_t count = wn_min(length, STRETCH);
    if (length > WN_TILE && wn_fold_may_stop(&folder->fold))
        count = wn_min(count, wn_max(FIRST_LOOK, 3 * seen));
    if (is_masked_float_sum(folder)) {
        into.value->f64 = (seen ? into.value->f64 : 0) + sum_under_bitmap(&folder->in.array, first, count);
        return count;
    }
    if (is_computed_sum(folder)) {
        into.value->f64 = (seen ? into.value->f64 : 0) + wn_compute_sum(&folder->in, first, count);
        return count;
    }
    const void *values = wn_iterator_window(&folder->in, first, count, folder->fold.dtype);
    if (!values) {
        count = wn_iterator_step(&folder->in, first, first + length);
        prefetch_later_row(&folder->in, first, count);
        values = wn_iterator_read(&folder->in, first, count, folder->fold.dtype, &tile);
    }
    folder->kernels->runs(&folder->fold, into, seen, values, 1, count);
    return count;
}

static int64_t fold_few_columns(const wn_folder *folder, wn_accumulators into, int64_t seen, int64_t first,
                                int64_t length) {
    wn_tile tile, turned;
    int64_t inner = folder->inner, count = wn_min(length, WN_TILE / inner);
    const void *values = wn_iterator_read(&folder->in, first, count * inner, folder->fold.dtype, &tile);
    transpose(&turned, values, count, inner, wn_width(folder->fold.dtype));
    folder->kernels->runs(&folder->fold, into, seen, &turned, inner, count);
    return count;
}

static int64_t fold_many_columns(const wn_folder *folder, wn_accumulators into, int64_t seen, int64_t first,
                                 int64_t length, int64_t width) {
    const wn_iterator *in = &folder->in;
    wn_dtype dtype = folder->fold.dtype;
    int64_t inner = folder->inner, count = wn_min(length, ROW_BATCH);
    const void *rows[ROW_BATCH + WN_ROWS_AHEAD];
    wn_tile tile;
    if (width == inner && is_computed_sum(folder) &&
        wn_compute_sums(in, first, wn_min(count, COMPUTED_ROWS), width, NULL, tile.f32)) {
        list_even_rows(rows, &tile, 1, 0);
        folder->kernels->rows(&folder->fold, into, seen, rows, 1, width);
        return wn_min(count, COMPUTED_ROWS);
    }
    const void *all = wn_iterator_window(in, first, (count - 1) * inner + width, dtype);
    if (all) {
        list_even_rows(rows, all, count, inner * wn_width(dtype));
    } else if (wn_folds_listed_rows(folder, width)) {
        wn_list_rows(rows, folder, first, count);
    } else {
        count = width == inner ? wn_min(count, WN_TILE / width) : 1;
        list_even_rows(rows, wn_iterator_read(in, first, count * width, dtype, &tile), count,
                       width * wn_width(dtype));
    }
    folder->kernels->rows(&folder->fold, into, seen, rows, count, width);
    return count;
}

static bool all_are_decided(const wn_fold *fold, const wn_cell *value, int64_t seen, int64_t count) {
    for (int64_t j = 0; j < count; j++)
        if (!wn_fold_is_decided(fold, value[j], seen)) return false;
    return true;
}

static void fold_block(const wn_folder *folder, wn_accumulators into, int64_t first, int64_t length,
                       int64_t width) {
    int64_t seen = 0;
    do {
        int64_t start = first + seen * folder->inner, left = length - seen;
        if (folder->inner == 1) {
            seen += fold_one_column(folder, into, seen, start, left);
        } else if (folder->inner < FEW_COLUMNS) {
            seen += fold_few_columns(folder, into, seen, start, left);
        } else {
            seen += fold_many_columns(folder, into, seen, start, left, width);
        }
    } while (seen < length && !all_are_decided(&folder->fold, into.value, seen, width) &&
             !wn_should_stop(folder->cx));
}

/* [blocks, length, inner] becomes [length, blocks, inner], whose rows are long. */
static void fold_short_blocks(const wn_folder *folder, wn_accumulators into, const char *values,
                              int64_t blocks, int64_t length) {
    wn_tile turned;
    const void *rows[SHORT_RUN + WN_ROWS_AHEAD];
    int width = wn_width(folder->fold.dtype);
    int64_t inner = folder->inner;
    transpose(&turned, values, blocks, length, inner * width);
    list_even_rows(rows, &turned, length, blocks * inner * width);
    folder->kernels->rows(&folder->fold, into, 0, rows, length, blocks * inner);
}

/* Blocks of few columns that together fit one tile. */
static void fold_tile_of_blocks(const wn_folder *folder, wn_accumulators into, int64_t first, int64_t blocks,
                                int64_t length) {
    wn_tile tile, turned;
    int width = wn_width(folder->fold.dtype);
    int64_t inner = folder->inner, size = length * inner;
    const char *values = wn_iterator_read(&folder->in, first, blocks * size, folder->fold.dtype, &tile);
    if (length < SHORT_RUN) {
        fold_short_blocks(folder, into, values, blocks, length);
        return;
    }
    for (int64_t b = 0; inner > 1 && b < blocks; b++) {
        int64_t at = b * size * width;
        transpose(turned.u8 + at, values + at, length, inner, width);
    }
    folder->kernels->runs(&folder->fold, into, 0, inner > 1 ? (void *)&turned : values, blocks * inner,
                          length);
}

void wn_fold_blocks(const wn_folder *folder, wn_accumulators into, int64_t first, int64_t blocks,
                    int64_t length, int64_t width) {
    int64_t size = length * folder->inner;
    if (folder->inner == 1 && is_computed_sum(folder) &&
        wn_compute_sums(&folder->in, first, blocks, length, &into.value->f64, NULL))
        return;
    const void *runs = blocks > 1 && folder->inner == 1 && length >= SHORT_RUN && length <= WN_TILE
                           ? wn_iterator_window(&folder->in, first, blocks * length, folder->fold.dtype)
                           : NULL;
    if (runs) {
        folder->kernels->runs(&folder->fold, into, 0, runs, blocks, length);
        return;
    }
    if (blocks == 1 || folder->inner >= FEW_COLUMNS || size > WN_TILE / 2) {
        for (int64_t b = 0; b < blocks; b++)
            fold_block(folder, wn_accumulators_from(into, b * width), first + b * size, length, width);
        return;
    }
    int64_t batch = WN_TILE / size;
    for (int64_t b = 0; b < blocks; b += batch) {
        fold_tile_of_blocks(folder, wn_accumulators_from(into, b * width), first + b * size,
                            wn_min(batch, blocks - b), length);
    }
}

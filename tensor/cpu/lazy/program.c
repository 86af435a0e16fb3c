/* The steps run one after another over a strip of elements that stays in the first-level cache. A leaf is
 * used where it lies if it can be, and the last step stores straight into the reader's buffer. */
#include "cpu/lazy/program.h"

#include "cpu/elementwise/kernels/apply.h"
#include "cpu/iterator/boxes.h"
#include "cpu/iterator/kernels/maps.h"
#include "cpu/iterator/lines.h"
#include "cpu/lazy/kernels/strips.h"

#include <stdlib.h>

enum {
    STRIP_MEMORY = 48 << 10,
    /* A strip for each argument that must be widened, and one for a result that must be narrowed. */
    SPARE_STRIPS = WN_MAX_INPUTS + 1,
    /* Strips start on a cache line. */
    STRIP_MULTIPLE = 64,
    /* From this length on, a piece is computed as a range of its own. */
    LONG_PIECE = 256
};

wn_cpu_program *wn_cpu_program_open(wn_context *cx, const wn_program *program, const wn_layout *shape,
                                    bool any_order, bool counts, wn_array *computed) {
    int dims[WN_MAX_DIMS];
    const int *order = any_order ? wn_common_order(program->leaves, program->leaf_count, dims) : NULL;
    size_t bytes = sizeof(wn_cpu_program) + (size_t)program->leaf_count * sizeof(wn_iterator);
    wn_cpu_program *open = malloc(bytes);
    if (!open) {
        wn_fail_memory(cx, bytes);
        return NULL;
    }
    open->program = program, open->width = 1, open->counts = counts;
    atomic_init(&open->true_count, 0);
    for (const wn_step *step = program->steps; step < program->steps + program->step_count; step++)
        open->width = (int)wn_max(open->width, wn_max(wn_width(step->dtype), wn_width(step->compute)));
    int64_t room = STRIP_MEMORY / (program->slot_count + SPARE_STRIPS) / open->width;
    open->strip = wn_min(WN_TILE, room / STRIP_MULTIPLE * STRIP_MULTIPLE);

    for (int64_t k = 0; k < program->leaf_count; k++)
        wn_iterator_open_in_order(&open->leaves[k], &program->leaves[k], order);
    open->is_fused = wn_fuse(&open->fused, program, open->leaves, counts);
    int64_t sizes[WN_MAX_DIMS];
    int back[WN_MAX_DIMS];
    for (int d = 0; d < shape->ndim; d++) {
        sizes[d] = shape->shape[order ? order[d] : d];
        back[order ? order[d] : d] = d;
    }
    wn_layout_computed(&computed->layout, shape->ndim, sizes);
    wn_layout_permute(&computed->layout, back);
    computed->data = computed->layout.terms[0].map.data = open;
    computed->dtype = program->steps[program->step_count - 1].dtype;
    computed->constant.i64 = 0;
    return open;
}

static const void *load(const wn_iterator *leaf, const wn_strip *where, void *slot) {
    if (where->pieces.firsts) {
        wn_iterator_gather(leaf, where->pieces, leaf->array.dtype, slot);
        return slot;
    }
    const void *window = wn_iterator_window(leaf, where->first, where->count, leaf->array.dtype);
    if (window) return window;
    wn_iterator_fetch_ahead(leaf, where->first, where->count, slot);
    return slot;
}

/* `values` is NULL for a constant, whose first bytes are its value in any narrower integer that holds it. */
static const void *as_dtype(const wn_argument *argument, const void *values, wn_dtype dtype, int64_t count,
                            void *room) {
    if (values && argument->dtype == dtype) return values;
    if (values) wn_cast(room, dtype, values, argument->dtype, count);
    if (!values) wn_rows()->fill(room, count * wn_width(dtype), &argument->constant, wn_width(dtype));
    return room;
}

/* A step's constants are of its `compute`, but may fit narrower lanes. */
static wn_dtype lanes_for(const wn_step *step) {
    if (step->compute != WN_INT32) return step->compute;
    wn_dtype common = WN_BOOL;
    const wn_argument *end = step->arguments + step->count;
    for (const wn_argument *a = step->arguments; a < end; a++)
        if (a->slot != WN_NO_SLOT) common = wn_promote(common, a->dtype);
    for (const wn_argument *a = step->arguments; a < end; a++) {
        if (a->slot == WN_NO_SLOT &&
            (a->constant.i32 < wn_lowest(common) || a->constant.i32 > wn_highest(common)))
            return WN_INT32;
    }
    return wn_lane_dtype(step->op, WN_INT32, common, step->dtype);
}

static void apply(const wn_step *step, const void **inputs, int64_t count, char *spare, int64_t pitch,
                  void *out) {
    wn_dtype lanes = lanes_for(step), given = wn_op_typing(step->op) == WN_TESTS ? WN_BOOL : lanes;
    void *result = given == step->dtype ? out : spare + WN_MAX_INPUTS * pitch;
    for (int i = 0; i < step->count; i++)
        inputs[i] = as_dtype(&step->arguments[i], inputs[i], lanes, count, spare + i * pitch);
    WN_CHOSEN(wn_apply_portable, wn_apply_avx2)->run(step->op, lanes, result, inputs, count);
    if (result != out) wn_cast(out, step->dtype, result, given, count);
}

/* Returns the count of true conditions, if that is wanted. */
__attribute__((noinline)) static int64_t run_steps(const wn_cpu_program *open, const wn_strip *where,
                                                   char *to) {
    const wn_program *program = open->program;
    const wn_step *last = program->steps + program->step_count - 1;
    _Alignas(64) char memory[STRIP_MEMORY];
    const void *slots[WN_CPU_MAX_SLOTS];
    int64_t pitch = open->strip * open->width, count = where->count, true_count = 0;
    for (const wn_step *step = program->steps; step <= last; step++) {
        char *out = step == last ? to : memory + step->slot * pitch;
        const void *inputs[WN_MAX_INPUTS] = {0}, *result = out;
        for (int i = 0; i < step->count; i++)
            inputs[i] = step->arguments[i].slot == WN_NO_SLOT ? NULL : slots[step->arguments[i].slot];
        if (step == last && open->counts) true_count = wn_strips()->count(inputs[0], count);
        switch (step->kind) {
        case WN_STEP_LOAD: result = load(&open->leaves[step->leaf], where, out); break;
        case WN_STEP_CAST: result = as_dtype(step->arguments, inputs[0], step->dtype, count, out); break;
        case WN_STEP_APPLY:
            apply(step, inputs, count, memory + program->slot_count * pitch, pitch, out);
            break;
        }
        slots[step->slot] = result;
        if (step == last) wn_cast(to, step->dtype, result, step->dtype, count);
    }
    return true_count;
}

static bool run_fused(const wn_cpu_program *open, const wn_strip *where, void *to, wn_totals *totals) {
    wn_dtype dtype = open->program->steps[open->program->step_count - 1].dtype;
    return open->is_fused && where->count % WN_FUSED_BLOCK == 0 &&
           wn_run_fused(&open->fused, open->leaves, where, dtype, to, totals);
}

static void run_strip(wn_cpu_program *open, const wn_strip *where, char *to) {
    wn_totals totals = {0, 0};
    if (!run_fused(open, where, to, &totals)) totals.true_count = run_steps(open, where, to);
    if (open->counts) atomic_fetch_add_explicit(&open->true_count, totals.true_count, memory_order_relaxed);
}

/* From here on, positions count the program's own elements. */

static int result_width(const wn_cpu_program *open) {
    return wn_width(open->program->steps[open->program->step_count - 1].dtype);
}

static void run_range(wn_cpu_program *open, int64_t first, int64_t count, char *to) {
    for (int64_t done = 0; done < count; done += open->strip) {
        wn_strip where = {.first = first + done, .count = wn_min(open->strip, count - done)};
        run_strip(open, &where, to + done * result_width(open));
    }
}

static void run_pieces(wn_cpu_program *open, wn_pieces pieces, char *to) {
    int64_t bytes = pieces.length * result_width(open), most = open->strip / pieces.length;
    if (most == 0 || (pieces.length >= LONG_PIECE && !open->is_fused)) {
        for (int64_t i = 0; i < pieces.count; i++)
            run_range(open, pieces.firsts[i], pieces.length, to + i * bytes);
        return;
    }
    for (int64_t done = 0; done < pieces.count; done += most) {
        int64_t count = wn_min(most, pieces.count - done), later = pieces.count + pieces.ahead - done - count;
        wn_pieces some = {pieces.firsts + done, count, wn_min(2 * most, later), pieces.length};
        run_strip(open, &(wn_strip){some, 0, count * pieces.length}, to + done * bytes);
    }
}

/* Where an iterator's elements are among its program's, as the addresses of a strided layout. */
static wn_cpu_program *positions_in_program(wn_layout *positions, const wn_iterator *iterator) {
    const wn_layout *layout = &iterator->array.layout;
    positions->ndim = layout->ndim;
    positions->term_count = 0;
    positions->offset = layout->terms[0].offset;
    for (int d = 0; d < layout->ndim; d++)
        positions->shape[d] = layout->shape[d], positions->strides[d] = layout->terms[0].strides[d];
    return layout->terms[0].map.data;
}

/* Up to a tile from `first`, of an iterator that is a slice or a permutation of its program: whole short
 * lines, part of one line, or else single elements. Returns how many it took. */
static int64_t run_some(wn_cpu_program *open, const wn_layout *positions, int64_t first, int64_t count,
                        char *to) {
    int last = positions->ndim - 1;
    int64_t firsts[WN_TILE], size = positions->shape[last];
    wn_line line;
    wn_line_at(&line, positions, positions->ndim, first);
    if (line.stride == 1 && (line.count < size || count < 2 * size)) {
        run_range(open, line.address, wn_min(line.count, count), to);
        return wn_min(line.count, count);
    }
    int64_t length = line.stride == 1 ? size : 1;
    int64_t lines = count / length, later = wn_layout_numel(positions) / length - first / length - lines;
    wn_pieces pieces = {firsts, lines, length > 1 ? wn_min(lines, later) : 0, length};
    wn_addresses(firsts, positions, last + (line.stride != 1), first / length, lines + pieces.ahead);
    run_pieces(open, pieces, to);
    return lines * length;
}

void wn_compute_range(const wn_iterator *iterator, int64_t first, int64_t count, char *to) {
    wn_layout positions;
    wn_cpu_program *open = positions_in_program(&positions, iterator);
    if (positions.ndim == 1 && positions.strides[0] == 1) {
        run_range(open, positions.offset + first, count, to);
        return;
    }
    for (int64_t done = 0; done < count;)
        done += run_some(open, &positions, first + done, wn_min(WN_TILE, count - done),
                         to + done * result_width(open));
}

void wn_compute_pieces(const wn_iterator *iterator, wn_pieces pieces, void *to) {
    wn_layout positions;
    wn_cpu_program *open = positions_in_program(&positions, iterator);
    int64_t listed[WN_TILE], firsts[WN_TILE];
    if (positions.strides[positions.ndim - 1] == 1 && wn_pieces_stay_on_lines(&positions, pieces)) {
        memcpy(listed, pieces.firsts, (size_t)(pieces.count + pieces.ahead) * sizeof *listed);
    } else {
        wn_list_elements(listed, pieces);
        pieces = (wn_pieces){NULL, pieces.count * pieces.length, 0, 1};
    }
    wn_addresses_of(firsts, &positions, positions.ndim, listed, pieces.count + pieces.ahead);
    pieces.firsts = firsts;
    run_pieces(open, pieces, to);
}

bool wn_sums_as_computed(const wn_iterator *iterator) {
    const wn_layout *layout = &iterator->array.layout;
    return iterator->is_computed && iterator->array.dtype == WN_FLOAT32 && layout->ndim == 1 &&
           layout->terms[0].strides[0] == 1 && ((const wn_cpu_program *)layout->terms[0].map.data)->is_fused;
}

double wn_compute_sum(const wn_iterator *iterator, int64_t first, int64_t count) {
    const wn_term *term = iterator->array.layout.terms;
    wn_cpu_program *open = term->map.data;
    wn_totals totals = {0, 0};
    int64_t striped = wn_sum_stripes(&open->fused, open->leaves, term->offset + first, count, &totals);
    count -= striped;
    for (wn_strip where = {.first = term->offset + first + striped}; count > 0;
         count -= where.count, where.first += where.count) {
        where.count =
            count < WN_FUSED_BLOCK ? count : wn_min(open->strip, count / WN_FUSED_BLOCK * WN_FUSED_BLOCK);
        if (run_fused(open, &where, NULL, &totals)) continue;
        float values[WN_TILE];
        totals.true_count += run_steps(open, &where, (char *)values);
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a program has at least one step */
        for (int64_t i = 0; i < where.count; i++) totals.sum += values[i];
    }
    if (open->counts) atomic_fetch_add_explicit(&open->true_count, totals.true_count, memory_order_relaxed);
    return totals.sum;
}

bool wn_compute_sums(const wn_iterator *iterator, int64_t first, int64_t rows, int64_t width,
                     double *row_sums, float *column_sums) {
    const wn_term *term = iterator->array.layout.terms;
    wn_cpu_program *open = term->map.data;
    first += term->offset;
    if ((first | width) % WN_FUSED_BLOCK != 0 || width > WN_TILE || !wn_all_in_place(&open->fused))
        return false;
    int64_t true_count =
        wn_add_up_in_place(&open->fused, open->leaves, first, rows, width, row_sums, column_sums);
    if (open->counts) atomic_fetch_add_explicit(&open->true_count, true_count, memory_order_relaxed);
    return true;
}

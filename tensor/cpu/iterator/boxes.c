/* The work goes in the order that suits the most bytes, so x + x of a transpose transposes only its result.
 * The shape is cut into boxes that are long both ways, and each operand that lies crosswise passes through a
 * buffer in the cache. */
#include "cpu/iterator/boxes.h"

#include "core/op_list.h"
#include "cpu/iterator/lines.h"
#include "cpu/pool.h"

#include <stdlib.h>

enum {
    MOST_OPERANDS = 1 + WN_MAX_INPUTS,
    BUFFER_BYTES = 64 << 10,
    /* How much of a crosswise operand lies together in a box. */
    CROSSWISE_BYTES = 256,
    /* Within the cache, narrow elements gain more from long lines than from many. */
    MOST_CACHED_LINES = 64,
    BOXES_PER_TASK = 4,
    /* Short rows that miss the cache are slow to store, so a smaller output than usual bypasses it. */
    BYPASS_BYTES = 3 << 20
};

static int last_long_dim(const wn_layout *layout, const int *order) {
    int at = layout->ndim - 1;
    while (at > 0 && layout->shape[order ? order[at] : at] == 1) at--;
    return order ? order[at] : at;
}

static int64_t crosswise_bytes(const wn_array *arrays, int64_t count, int last) {
    int64_t bytes = 0;
    for (int64_t k = 0; k < count; k++)
        bytes += wn_crosswise_dim(&arrays[k].layout, last) >= 0 ? wn_width(arrays[k].dtype) : 0;
    return bytes;
}

/* Dimensions along which it stays the same go first. */
static void order_of(const wn_layout *layout, int *order) {
    int by_memory[WN_MAX_DIMS], placed = 0;
    wn_layout_memory_order(layout, by_memory);
    for (int moves = 0; moves < 2; moves++) {
        for (int at = 0; at < layout->ndim; at++) {
            int d = by_memory[at];
            if ((layout->shape[d] > 1 && wn_layout_step_length(layout, d) > 0) == moves) order[placed++] = d;
        }
    }
}

/* Among equals the last array wins. */
static int64_t find_leader(const wn_array *arrays, int64_t count, int64_t *fewest) {
    int64_t leader = -1, tried = 0;
    for (int64_t k = count - 1; k >= 0 && *fewest > 0; k--) {
        int order[WN_MAX_DIMS] = {0};
        order_of(&arrays[k].layout, order);
        int last = last_long_dim(&arrays[k].layout, order);
        if (tried >> last & 1 || wn_layout_step_length(&arrays[k].layout, last) == 0) continue;
        tried |= 1 << last;
        int64_t bytes = crosswise_bytes(arrays, count, last);
        if (bytes < *fewest) *fewest = bytes, leader = k;
    }
    return leader;
}

const int *wn_common_order(const wn_array *arrays, int64_t count, int *order) {
    if (count == 0 || arrays->layout.ndim < 2) return NULL;
    int64_t fewest = crosswise_bytes(arrays, count, last_long_dim(&arrays->layout, NULL));
    int64_t leader = find_leader(arrays, count, &fewest);
    if (leader < 0) return NULL;
    order_of(&arrays[leader].layout, order);
    return order;
}

typedef struct boxes {
    wn_array operands[MOST_OPERANDS]; /* the output first, all in the order of the work */
    bool is_crosswise[MOST_OPERANDS], bypasses;
    int count;
    int order[WN_MAX_DIMS]; /* of the first crosswise operand's memory, which the boxes follow */
    int64_t extents[WN_MAX_DIMS], total, per_task;
    wn_box_task *run;
    const void *job;
} boxes;

static void move_box(const wn_array *part, wn_direction direction, char *buffer, bool bypasses) {
    wn_iterator box;
    wn_iterator_open(&box, part);
    if (!box.slab) {
        wn_iterator_move(&box, 0, box.length, direction, buffer);
        return;
    }
    int64_t slabs = box.array.layout.shape[box.crosswise];
    for (int64_t first = 0; first < box.length; first += slabs * box.slab)
        wn_move_slabs(&box, first, slabs, direction, buffer + first * wn_width(part->dtype), bypasses);
}

static void slice_box(wn_array *parts, const boxes *all, int64_t number) {
    const wn_layout *whole = &all->operands->layout;
    for (int k = 0; k < all->count; k++) wn_array_copy(&parts[k], &all->operands[k]);
    for (int at = whole->ndim - 1; at >= 0; at--) {
        int d = all->order[at];
        int64_t extent = all->extents[d], along = wn_ceil_div(whole->shape[d], extent);
        int64_t first = number % along * extent;
        for (int k = 0; k < all->count; k++)
            wn_layout_slice(&parts[k].layout, d, first, wn_min(extent, whole->shape[d] - first), 1);
        number /= along;
    }
}

static void run_box(const boxes *all, int64_t number) {
    _Alignas(64) char buffers[BUFFER_BYTES + MOST_OPERANDS * 64];
    wn_array parts[MOST_OPERANDS], out;
    slice_box(parts, all, number);
    wn_array_copy(&out, parts);
    char *next = buffers;
    for (int k = 0; k < all->count; k++) {
        if (!all->is_crosswise[k]) continue;
        if (k > 0) move_box(&parts[k], WN_READ, next, false);
        parts[k].data = next;
        wn_layout_dense(&parts[k].layout, out.layout.ndim, out.layout.shape);
        next += wn_ceil_div(wn_layout_numel(&out.layout) * wn_width(parts[k].dtype), 64) * 64;
    }
    all->run(all->job, parts, parts + 1, all->bypasses && !all->is_crosswise[0]);
    if (all->is_crosswise[0]) move_box(&out, WN_WRITE, buffers, all->bypasses);
}

static void run_boxes(void *argument, int64_t task, int worker) {
    (void)worker;
    const boxes *all = argument;
    for (int64_t number = task * all->per_task; number < wn_min((task + 1) * all->per_task, all->total);
         number++)
        run_box(all, number);
    if (all->bypasses) wn_rows()->settle();
}

/* A box grows first along the crosswise operand's memory, and then along the work's until the buffer is full.
 */
static void choose_extents(boxes *all, int64_t across, int64_t most) {
    const wn_layout *whole = &all->operands->layout;
    int64_t volume = 1;
    for (int at = whole->ndim - 1; at >= 0; at--) {
        int d = all->order[at];
        all->extents[d] = wn_min(whole->shape[d], wn_max(1, across / volume));
        volume *= all->extents[d];
    }
    all->total = 1;
    for (int d = whole->ndim - 1; d >= 0; d--) {
        int64_t others = volume / all->extents[d], room = most / others;
        /* Whole cache lines, where that can be. */
        room = wn_max(all->extents[d], room > 64 ? room & -64 : room);
        all->extents[d] = wn_min(whole->shape[d], room);
        volume = others * all->extents[d];
        all->total *= wn_ceil_div(whole->shape[d], all->extents[d]);
    }
}

/* Picks from a row, and an expression's leaves, are not prefetched line by line, so their lines must be long.
 */
static bool needs_long_lines(const wn_layout *layout) {
    for (const wn_term *term = layout->terms; term < layout->terms + layout->term_count; term++) {
        if (term->strides[layout->ndim - 1] != 0 &&
            (term->map.encoding == WN_COMPUTED || term->map.bits >= 8))
            return true;
    }
    return false;
}

/* A write under a bitmap stores the unselected elements back, and only overlapping windows can have those
 * belong to another box. */
static bool may_meet(const wn_layout *out) {
    for (const wn_term *term = out->terms; term < out->terms + out->term_count; term++) {
        for (int d = 0; term->map.encoding == WN_BITMAP && d < out->ndim; d++) {
            int64_t steps = out->shape[d] > 1 ? llabs(out->strides[d]) / wn_max(1, llabs(term->scale)) : 0;
            if (steps > 0 && steps < term->map.limit) return true;
        }
    }
    return false;
}

bool wn_over_boxes(wn_context *cx, const wn_array *out, const wn_array *inputs, int count, wn_box_task *run,
                   const void *job) {
    boxes all;
    all.count = 1 + count, all.run = run, all.job = job;
    all.bypasses = wn_layout_numel(&out->layout) * wn_width(out->dtype) >= BYPASS_BYTES;
    wn_array_copy(&all.operands[0], out);
    for (int k = 0; k < count; k++) {
        wn_array_copy(&all.operands[1 + k], &inputs[k]);
        all.bypasses &= inputs[k].data != out->data;
    }
    /* Transposed stores can bypass the cache, so a lone input always leads. */
    int64_t fewest = INT64_MAX,
            leader = count == 1 ? 1 : wn_max(0, find_leader(all.operands, all.count, &fewest));
    int64_t bytes = 0, first = 0;
    order_of(&all.operands[leader].layout, all.order);
    for (int k = count; k >= 0; k--) {
        wn_layout *layout = &all.operands[k].layout;
        wn_layout_permute(layout, all.order);
        all.is_crosswise[k] = wn_crosswise_dim(layout, layout->ndim - 1) >= 0;
        if (all.is_crosswise[k]) first = k, bytes += wn_width(all.operands[k].dtype);
    }
    order_of(&all.operands[first].layout, all.order);
    int64_t width = wn_width(all.operands[first].dtype), across = CROSSWISE_BYTES / width;
    if (needs_long_lines(&all.operands[leader].layout)) across /= 4;
    if (!all.bypasses) across = wn_min(across, MOST_CACHED_LINES);
    choose_extents(&all, across, BUFFER_BYTES / wn_max(bytes, 1));
    all.per_task = may_meet(&out->layout) ? all.total : BOXES_PER_TASK;
    return wn_parallel(cx, wn_ceil_div(all.total, all.per_task), run_boxes, &all);
}

/* Scattering by groups: a counting sort lists the rows of each target, in order, and a task combines whole
 * groups in the first-level cache and writes each target once. Scratch is a few words a row, whatever its
 * width. */
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/iterator/lines.h"
#include "cpu/pool.h"
#include "cpu/reduce/fold.h"
#include "cpu/reduce/kernels/accumulate.h"

#include <inttypes.h>

enum {
    /* With more possible targets than this for each row, those that occur are found by hashing. */
    SLOTS_PER_ROW = 6,
    TASK_ELEMENTS = 1 << 16,
    /* Reading a row costs about as much as this many more elements. */
    ROW_COST = 16
};

typedef struct job {
    wn_groups groups;
    const wn_iterator *in;
    wn_iterator targets; /* gives each row's target, counted from 0 */
    uint32_t *order;     /* the rows, group by group */
    int64_t width, panel_width, panels, rows_per_task;
} job;

/* Takes the first element of each row, and numbers the addresses that it can have. Returns how many those
 * are. */
static int64_t number_targets(job *work, const wn_array *out) {
    wn_array starts;
    wn_array_copy(&starts, out);
    wn_layout *layout = &starts.layout;
    int last = layout->ndim - 1;
    wn_layout_slice(layout, last, 0, layout->shape[last] / work->width, work->width);
    int64_t low, high, step = 0;
    wn_layout_bounds(layout, &low, &high);
    for (int d = 0; d <= last; d++) step = wn_gcd(step, layout->shape[d] > 1 ? layout->strides[d] : 0);
    for (int t = 0; t < layout->term_count; t++) step = wn_gcd(step, layout->terms[t].scale);
    step = wn_max(step, 1);
    layout->offset = (layout->offset - low) / step;
    for (int d = 0; d <= last; d++) layout->strides[d] /= step;
    for (int t = 0; t < layout->term_count; t++) layout->terms[t].scale /= step;
    wn_iterator_open(&work->targets, &starts);
    work->groups.base = out->data + low * wn_width(out->dtype);
    work->groups.step = step * wn_width(out->dtype);
    return (high - low) / step + 1;
}

/* Each target becomes its slot in the hash table, which it takes if it has none yet. */
static void hash_targets(const wn_groups *groups, int64_t *targets, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t slot = wn_home_slot(targets[i], groups->slots);
        while (groups->keys[slot] && groups->keys[slot] != targets[i] + 1)
            slot = (slot + 1) & (groups->slots - 1);
        groups->keys[slot] = targets[i] + 1;
        targets[i] = slot;
    }
}

/* Advances the entry of `ends` of each row's slot, and with `order` lists the row where that entry stood. */
static void tally(const job *work, uint32_t *order) {
    int64_t slots[WN_TILE];
    uint32_t *ends = work->groups.ends;
    for (int64_t first = 0; first < work->targets.length; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, work->targets.length - first);
        wn_iterator_addresses(&work->targets, first, count, slots);
        if (work->groups.keys) hash_targets(&work->groups, slots, count);
        for (int64_t i = 0; !order && i < count; i++) ends[slots[i]]++;
        for (int64_t i = 0; order && i < count; i++) order[ends[slots[i]]++] = (uint32_t)(first + i);
    }
}

static void sort_rows(const job *work) {
    uint32_t *ends = work->groups.ends, start = 0;
    tally(work, NULL);
    for (int64_t slot = 0; slot < work->groups.slots; slot++) {
        uint32_t count = ends[slot];
        ends[slot] = start;
        start += count;
    }
    tally(work, work->order);
}

static int64_t first_slot_from(const wn_groups *groups, int64_t position) {
    int64_t low = 0, high = groups->slots;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (wn_group_start(groups, middle) < position) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* One panel of the groups that start in the task's stretch of the order. */
static void combine_groups(void *argument, int64_t task, int worker) {
    (void)worker;
    const job *work = argument;
    const wn_groups *groups = &work->groups;
    int64_t from = task / work->panels * work->rows_per_task, firsts[WN_TILE];
    int64_t end = wn_group_start(groups, first_slot_from(groups, from + work->rows_per_task));
    wn_group_cursor at;
    at.slot = first_slot_from(groups, from);
    at.position = wn_group_start(groups, at.slot);
    at.column = task % work->panels * work->panel_width;
    at.width = wn_min(work->panel_width, work->width - at.column);
    int64_t batch = wn_min(WN_TILE / at.width, WN_TILE / 2), most_ahead = wn_min(2 * batch, WN_TILE - batch);
    wn_tile tile;
    while (at.position < end) {
        int64_t count = wn_min(batch, end - at.position),
                ahead = wn_min(most_ahead, end - at.position - count);
        for (int64_t i = 0; i < count + ahead; i++)
            firsts[i] = work->order[at.position + i] * work->width + at.column;
        wn_iterator_gather(work->in, (wn_pieces){firsts, count, ahead, at.width}, groups->accumulation.read,
                           &tile);
        WN_CHOSEN(wn_accumulate_portable, wn_accumulate_avx2)->take_rows(groups, &at, &tile, count);
    }
}

bool wn_scatter_by_groups(wn_context *cx, wn_scatter_kind kind, const wn_iterator *out, const wn_iterator *in,
                          int64_t width) {
    int64_t rows = out->length / width;
    if (rows > UINT32_MAX) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "cannot combine %" PRId64 " rows at once: the limit is 2^32 - 1", rows);
    }
    job work;
    wn_groups *groups = &work.groups;
    work.in = in, work.width = width;
    groups->accumulation = wn_accumulation_of(kind, out->array.dtype);
    groups->stride = out->array.layout.strides[out->array.layout.ndim - 1];
    groups->slots = number_targets(&work, &out->array);
    bool hashes = groups->slots > SLOTS_PER_ROW * rows;
    if (hashes) groups->slots = wn_hash_capacity(rows);
    size_t key_bytes = hashes ? (size_t)groups->slots * sizeof(int64_t) : 0;
    size_t table_bytes = key_bytes + (size_t)groups->slots * sizeof(uint32_t);
    WN_OWNED_STORAGE wn_storage *scratch =
        wn_storage_new(cx, &wn_cpu_backend, table_bytes + (size_t)rows * sizeof(uint32_t));
    if (!scratch) return false;
    memset(scratch->data, 0, table_bytes);
    groups->keys = hashes ? (int64_t *)scratch->data : NULL;
    groups->ends = (uint32_t *)(scratch->data + key_bytes);
    work.order = (uint32_t *)(scratch->data + table_bytes);
    sort_rows(&work);
    work.panel_width = wn_panel_width(width);
    work.panels = wn_ceil_div(width, work.panel_width);
    work.rows_per_task = TASK_ELEMENTS / (work.panel_width + ROW_COST);
    return wn_parallel(cx, wn_ceil_div(rows, work.rows_per_task) * work.panels, combine_groups, &work);
}

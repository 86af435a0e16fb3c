/* The entries that look at a layout's addresses and at no element. */
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/iterator/kernels/maps.h"
#include "cpu/iterator/lines.h"
#include "cpu/ranges.h"
#include "cpu/select/selection.h"

typedef struct locate_job {
    wn_layout layout;
    const wn_map *out, *rows, *through;
    int64_t row;
} locate_job;

static void locate_range(void *argument, int64_t first, int64_t end) {
    const locate_job *job = argument;
    int64_t positions[WN_TILE], addresses[WN_TILE];
    for (; first < end; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, end - first);
        if (job->rows) {
            wn_selected_positions(positions, job->rows, job->row, 1, first, count);
            wn_addresses_of(addresses, &job->layout, job->layout.ndim, positions, count);
        } else {
            wn_addresses(addresses, &job->layout, job->layout.ndim, first, count);
        }
        if (job->through) wn_maps()->look_up(addresses, job->through, count);
        wn_maps()->encode(job->out, first, addresses, count);
    }
}

/* Entries of whole bytes are elements like any others, so gathering them is a copy. */
static bool copy_entries(wn_context *cx, const wn_map *out, const wn_layout *layout, const wn_map *through) {
    wn_array from, to;
    from.data = through->data, to.data = out->data;
    from.dtype = to.dtype = out->bits == 8    ? WN_UINT8
                            : out->bits == 16 ? WN_INT16
                            : out->bits == 32 ? WN_INT32
                                              : WN_INT64;
    from.constant = to.constant = (wn_cell){0};
    wn_layout_copy(&from.layout, layout);
    wn_layout_dense(&to.layout, layout->ndim, layout->shape);
    return wn_cpu_copy(cx, &to, &from);
}

bool wn_cpu_locate(wn_context *cx, const wn_map *out, const wn_layout *layout, const wn_selection *rows,
                   const wn_map *through) {
    *out->spoiled = 0;
    if (!rows && through && through->encoding == WN_PACKED && through->bits == out->bits && out->bits >= 8)
        return copy_entries(cx, out, layout, through);
    locate_job job;
    wn_layout_copy(&job.layout, layout);
    wn_layout_coalesce(&job.layout);
    job.out = out, job.through = through;
    job.rows = rows ? &rows->map : NULL;
    job.row = rows ? wn_row_size(layout, rows->dims) : 1;
    return wn_over_ranges(cx, out->length, 16, WN_TILE, locate_range, &job);
}

/* In 64-bit words: 32 MiB at most, and 4 KiB without allocating. */
enum { MOST_SCRATCH = 1 << 22, LOCAL_SCRATCH = 512 };

/* The addresses seen so far: an open hash table of address + 1, or one bit each for a window of the span. */
typedef struct seen_set {
    uint64_t *words;
    int64_t size;
    bool is_hashed;
    int64_t low, next_low; /* this window's start, and the lowest address above it */
} seen_set;

static bool repeats_in_table(const seen_set *seen, const int64_t *addresses, int64_t count) {
    int shift = 64 - __builtin_ctzll((uint64_t)seen->size);
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = (uint64_t)addresses[i] + 1, mixed = key * UINT64_C(0x9E3779B97F4A7C15);
        uint64_t slot = (mixed ^ mixed >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> shift;
        for (; seen->words[slot]; slot = (slot + 1) & (uint64_t)(seen->size - 1)) {
            if (seen->words[slot] == key) return true;
        }
        seen->words[slot] = key;
    }
    return false;
}

static bool repeats_in_window(seen_set *seen, const int64_t *addresses, int64_t count) {
    uint64_t twice = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t bit = addresses[i] - seen->low;
        if (bit >= seen->size * 64) {
            seen->next_low = wn_min(seen->next_low, addresses[i]);
        } else if (bit >= 0) {
            twice |= seen->words[bit >> 6] >> (bit & 63);
            seen->words[bit >> 6] |= UINT64_C(1) << (bit & 63);
        }
    }
    return twice & 1;
}

static bool search(wn_context *cx, const wn_layout *layout, seen_set *seen, bool *found) {
    int64_t length = wn_layout_numel(layout), addresses[WN_TILE];
    for (; seen->low < INT64_MAX && !*found; seen->low = seen->next_low) {
        seen->next_low = INT64_MAX;
        memset(seen->words, 0, (size_t)seen->size * sizeof *seen->words);
        for (int64_t first = 0; first < length && !*found; first += WN_TILE) {
            if (!wn_may_continue(cx)) return false;
            int64_t count = wn_min(WN_TILE, length - first);
            wn_addresses(addresses, layout, layout->ndim, first, count);
            *found = seen->is_hashed ? repeats_in_table(seen, addresses, count)
                                     : repeats_in_window(seen, addresses, count);
        }
    }
    return true;
}

bool wn_cpu_find_repeat(wn_context *cx, const wn_layout *layout, int64_t span, bool *found) {
    int64_t length = wn_layout_numel(layout), slots = 2, words = wn_ceil_div(span, 64);
    *found = length > span;
    if (*found) return true;
    while (slots < 2 * length) slots *= 2;
    uint64_t local[LOCAL_SCRATCH];
    seen_set seen = {local, 0, slots < words && slots <= MOST_SCRATCH, 0, 0};
    seen.size = seen.is_hashed ? slots : wn_min(words, MOST_SCRATCH);
    WN_OWNED_STORAGE wn_storage *scratch = NULL;
    if (seen.size > LOCAL_SCRATCH) {
        scratch = wn_storage_new(cx, &wn_cpu_backend, (size_t)seen.size * sizeof *seen.words);
        if (!scratch) return false;
        seen.words = (uint64_t *)scratch->data;
    }
    wn_layout coalesced;
    wn_layout_copy(&coalesced, layout);
    wn_layout_coalesce(&coalesced);
    return search(cx, &coalesced, &seen, found);
}

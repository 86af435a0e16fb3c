/* The entries that look at a layout's addresses and at no element. */
#include "core/address_set.h"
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

bool wn_cpu_find_repeat(wn_context *cx, const wn_layout *layout, int64_t span, bool *found) {
    int64_t length = wn_layout_numel(layout), addresses[WN_TILE];
    *found = length > span;
    if (*found) return true;
    wn_address_set seen;
    if (!wn_address_set_open(cx, &wn_cpu_backend, &seen, length, span)) return false;
    WN_OWNED_STORAGE wn_storage *scratch = seen.storage;
    wn_layout coalesced;
    wn_layout_copy(&coalesced, layout);
    wn_layout_coalesce(&coalesced);
    while (!*found && wn_address_set_next(&seen)) {
        for (int64_t first = 0; first < length && !*found; first += WN_TILE) {
            if (!wn_may_continue(cx)) return false;
            int64_t count = wn_min(WN_TILE, length - first);
            wn_addresses(addresses, &coalesced, coalesced.ndim, first, count);
            *found = wn_address_set_add(&seen, addresses, count);
        }
    }
    return true;
}

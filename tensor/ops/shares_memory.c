/* Whether two tensors have an element in common. Strides settle the usual cases. For the rest, the addresses
 * of the smaller tensor go into a set and those of the other are looked up, a panel at a time. */
#include "core/address_set.h"
#include "lazy/panels.h"
#include "ops/device.h"
#include "view/sharing.h"
#include "view/terms.h"

#include <stdlib.h>

enum {
    PANEL = 1 << 14,
    /* A device keeps the work to itself if a mark for each element in reach costs no more than this for each
     * position. */
    MARKS_PER_POSITION = 32
};

static bool covers(const wn_tensor *whole, const wn_tensor *part) {
    wn_extent outer = wn_extent_of(whole), inner = wn_extent_of(part);
    return wn_is_contiguous(whole) && outer.start <= inner.start && inner.end <= outer.end;
}

/* A dimension's or a term's step, and how many times it may be taken. */
typedef struct step {
    int64_t length, times;
} step;

static step step_of(const wn_layout *layout, int i) {
    if (i < layout->ndim) return (step){llabs(layout->strides[i]), layout->shape[i] - 1};
    const wn_term *term = &layout->terms[i - layout->ndim];
    return (step){llabs(term->scale), term->map.limit - 1};
}

/* Steps of `least` or more keep an address's remainder by their common divisor, and the others move it only
 * so far. That parts even from odd elements, and one block of columns from another. */
static bool differ_in_remainder(const wn_layout *pair, int64_t least) {
    int64_t period = 0, lows[2], high, reaches[2] = {0, 0};
    for (int k = 0; k < 2; k++) {
        wn_layout_bounds(&pair[k], &lows[k], &high);
        for (int i = 0; i < pair[k].ndim + pair[k].term_count; i++) {
            step s = step_of(&pair[k], i);
            if (s.length < least) reaches[k] += s.length * s.times;
            if (s.length >= least && s.times > 0) period = wn_gcd(period, s.length);
        }
    }
    int64_t gap = period ? ((lows[1] - lows[0]) % period + period) % period : 0;
    return gap > reaches[0] && gap + reaches[1] < period;
}

static bool are_plainly_apart(const wn_layout *pair) {
    for (const wn_layout *layout = pair; layout < pair + 2; layout++) {
        for (int i = 0; i < layout->ndim + layout->term_count; i++) {
            if (differ_in_remainder(pair, step_of(layout, i).length)) return true;
        }
    }
    return false;
}

/* Whether the longest steps first lead from one strided layout's lowest address to the other's. */
static bool reaches_start(const wn_layout *from, const wn_layout *to) {
    if (from->term_count > 0 || to->term_count > 0) return false;
    int64_t start, left, high;
    wn_layout_bounds(from, &start, &high);
    wn_layout_bounds(to, &left, &high);
    left -= start;
    int order[WN_MAX_DIMS];
    wn_layout_memory_order(from, order);
    for (int at = 0; at < from->ndim && left > 0; at++) {
        step s = step_of(from, order[at]);
        if (s.length > 0) left -= wn_min(s.times, left / s.length) * s.length;
    }
    return left == 0;
}

typedef struct search {
    const wn_backend *backend;
    wn_address_set set;
    wn_map located;
    wn_storage *downloaded; /* NULL on the host */
} search;

/* Adds the layout's addresses to the set, or with `found` looks for one of them there. */
static bool visit(wn_context *cx, search *job, const wn_layout *layout, bool *found) {
    wn_array whole = {.layout = *layout}, part;
    wn_box box = {.whole = layout};
    wn_box_begin(&box, WN_ALL_DIMS, PANEL);
    do {
        wn_box_slice(&part, &whole, &box);
        int64_t count = job->located.length = wn_layout_numel(&part.layout), *addresses = job->located.data;
        if (!wn_may_continue(cx) || !job->backend->locate(cx, &job->located, &part.layout, NULL, NULL))
            return false;
        if (job->downloaded) {
            addresses = (int64_t *)job->downloaded->data;
            if (!job->backend->download(cx, addresses, job->located.data, (size_t)count * sizeof *addresses))
                return false;
        }
        if (found) *found = wn_address_set_has_any(&job->set, addresses, count);
        if (!found) wn_address_set_add(&job->set, addresses, count);
    } while (!(found && *found) && wn_box_next(&box, WN_ALL_DIMS));
    return true;
}

static void release_search(search *job) {
    wn_storage_release(job->set.storage);
    wn_storage_release(job->downloaded);
    wn_map_release(&job->located);
}

static bool find_common(wn_context *cx, const wn_backend *backend, const wn_layout *fewer,
                        const wn_layout *more, int64_t span, bool *found) {
    const wn_backend *host = wn_backend_for(cx, WN_CPU);
    __attribute__((cleanup(release_search))) search job = {.backend = backend};
    int64_t panel = wn_min(PANEL, wn_layout_numel(more));
    if (!wn_address_set_open(cx, host, &job.set, wn_layout_numel(fewer), span) ||
        !wn_map_new(cx, backend, &job.located, panel, span, 64))
        return false;
    if (!backend->is_host && !(job.downloaded = wn_storage_new(cx, host, (size_t)panel * sizeof(int64_t))))
        return false;
    for (*found = false; !*found && wn_address_set_next(&job.set);) {
        if (!visit(cx, &job, fewer, NULL) || !visit(cx, &job, more, found)) return false;
    }
    return true;
}

/* x's distinct positions in the order of memory, with addresses that count from the byte `start`. */
static void lay_out(wn_layout *layout, const wn_tensor *x, uintptr_t start) {
    int order[WN_MAX_DIMS];
    wn_layout_copy(layout, wn_layout_of(x));
    layout->offset += (int64_t)((uintptr_t)x->array.data - start) / wn_width(wn_dtype_of(x));
    wn_layout_unexpand(layout);
    wn_layout_memory_order(layout, order);
    wn_layout_permute(layout, order);
    wn_layout_coalesce(layout);
}

bool wn_shares_memory(wn_context *cx, const wn_tensor *a, const wn_tensor *b, bool *shared) {
    if (!wn_given(cx, a) || !wn_given(cx, b) || !wn_given(cx, shared)) return false;
    *shared = wn_may_overlap(a, b);
    if (!*shared || covers(a, b) || covers(b, a) || wn_same_elements(a, b)) return true;
    /* Only a host can lay two widths over one buffer; for those, overlapping bounds must do. */
    if (wn_width(wn_dtype_of(a)) != wn_width(wn_dtype_of(b))) return true;
    wn_extent both = wn_extent_of_both(a, b);
    wn_layout pair[2];
    lay_out(&pair[0], a, both.start);
    lay_out(&pair[1], b, both.start);
    *shared = reaches_start(&pair[0], &pair[1]) || reaches_start(&pair[1], &pair[0]);
    if (*shared || are_plainly_apart(pair)) return true;
    int64_t span = (int64_t)(both.end - both.start) / wn_width(wn_dtype_of(a));
    int64_t counts[2] = {wn_layout_numel(&pair[0]), wn_layout_numel(&pair[1])};
    if (!wn_backend_of(a)->is_host && span <= MARKS_PER_POSITION * (counts[0] + counts[1]))
        return wn_marks_meet(cx, a, b, shared);
    bool is_fewer = counts[0] <= counts[1];
    return find_common(cx, wn_backend_of(a), &pair[!is_fewer], &pair[is_fewer], span, shared);
}

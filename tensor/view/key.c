/* x[{k1, k2, ...}]. One walk over the entries slices the source and gathers picks; then the frame is built.
 * Index tensors and masks broadcast into one block of dimensions, which stands where the first of them stood,
 * or in front if anything but a position comes between two of them. */
#include "view/small_selection.h"
#include "view/mask.h"
#include "view/operand.h"
#include "view/indexer.h"

#include <inttypes.h>

enum { NEW_AXIS = -1 };

typedef struct walk {
    wn_layout source;
    int next; /* the source's first dimension that no entry has reached */
    /* The result's dimensions outside the block: the source's, or NEW_AXIS. */
    int kept[WN_MAX_KEYS + WN_MAX_DIMS], kept_count;
    int block_at; /* among those; -1 while there is no block */
    int block_ndim;
    int64_t block_shape[WN_MAX_DIMS];
    int pick_ndim[WN_MAX_KEYS + WN_MAX_DIMS];
} walk;

static bool is_mask(const wn_tensor *entry) {
    return wn_dtype_of(entry) == WN_BOOL;
}

/* Checks what each entry can be checked for alone, and counts the dimensions that they reach. */
static bool survey(wn_context *cx, int count, const wn_key *keys, int *reached) {
    if (count < 0 || count > WN_MAX_KEYS) {
        return wn_fail(
            cx, WN_ERROR_INDEX,
            "a key cannot have %d entries (at most %d); to list positions write x[wn.tensor{1, 5, 9}]", count,
            WN_MAX_KEYS);
    }
    if (count && !wn_given(cx, keys)) return false;
    int ellipses = 0;
    for (const wn_key *key = keys; key != keys + count; key++) {
        switch (key->kind) {
        case WN_KEY_RANGE:
        case WN_KEY_ALL:
            if (key->step == 0) return wn_fail(cx, WN_ERROR_INDEX, "a range's step cannot be 0");
            /* fall through */
        case WN_KEY_POSITION:
        case WN_KEY_PLACE: ++*reached; break;
        case WN_KEY_TENSOR:
            if (!wn_given(cx, key->tensor)) return false;
            if (!is_mask(key->tensor) && !wn_check_integers(cx, key->tensor, "an index")) return false;
            *reached += is_mask(key->tensor) ? wn_ndim(key->tensor) : 1;
            break;
        case WN_KEY_ELLIPSIS: ellipses++; break;
        case WN_KEY_NEWAXIS: break;
        default: return wn_fail(cx, WN_ERROR_ARGUMENT, "%d is not a kind of key entry", (int)key->kind);
        }
    }
    return ellipses <= 1 || wn_fail(cx, WN_ERROR_INDEX, "a key can hold one wn.ellipsis, not %d", ellipses);
}

static bool fail_too_many(wn_context *cx, const wn_tensor *x, int count, const wn_key *keys, int reached) {
    if (count == 1 && keys[0].kind == WN_KEY_TENSOR && is_mask(keys[0].tensor)) {
        return wn_check_mask_fits(cx, x, 0, keys[0].tensor);
    }
    return wn_fail(cx, WN_ERROR_INDEX,
                   "the key has entries for %d dimensions, but shape %s has %d; to list positions write "
                   "x[wn.tensor{1, 5, 9}]",
                   reached, wn_show_shape(x).text, wn_ndim(x));
}

/* A range's end, from 1 and not yet clipped, in [0, size + 1]. */
static int64_t range_end(int64_t position, int64_t size) {
    return position < 0 ? wn_max(position + size + 1, 0) : wn_min(position, size + 1);
}

static void take_range(walk *w, const wn_key *key) {
    int64_t size = w->source.shape[w->next], low = 1, high = size;
    bool forward = key->step > 0;
    if (key->kind == WN_KEY_RANGE) {
        low = wn_max(low, range_end(forward ? key->first : key->last, size));
        high = wn_min(high, range_end(forward ? key->last : key->first, size));
    }
    int64_t count = wn_max(high - low + 1, 0);
    if (count > 0 && key->step != 1) count = (forward ? high - low : low - high) / key->step + 1;
    wn_layout_slice(&w->source, w->next, (forward ? low : high) - 1, count, key->step);
    w->kept[w->kept_count++] = w->next++;
}

static bool take_position(wn_context *cx, walk *w, const wn_key *key) {
    int64_t place;
    if (!wn_resolve_position(cx, key->first, w->source.shape[w->next], w->next, &place)) return false;
    wn_layout_slice(&w->source, w->next, place, 1, 1);
    if (key->kind == WN_KEY_PLACE) w->kept[w->kept_count++] = w->next;
    w->next++;
    return true;
}

static bool join_block(wn_context *cx, walk *w, int ndim, const int64_t *shape) {
    w->block_at = w->block_at < 0 || w->block_at == w->kept_count ? w->kept_count : 0;
    if (wn_broadcast_sizes(&w->block_ndim, w->block_shape, ndim, shape)) return true;
    return wn_fail(cx, WN_ERROR_INDEX, "indices of shapes %s and %s do not broadcast, so they cannot pair up",
                   wn_show_sizes(w->block_ndim, w->block_shape).text, wn_show_sizes(ndim, shape).text);
}

/* Aims the newest pick at the next dimensions. An index with no dimensions acts as a position does. */
static bool aim(wn_context *cx, walk *w, wn_plan *plan, int dims, int ndim, const int64_t *shape) {
    int first_pick = plan->count - 1;
    if (!wn_plan_aim(cx, plan, &w->source, w->next, dims)) return false;
    for (int p = first_pick; p < plan->count; p++) w->pick_ndim[p] = ndim;
    w->next += dims;
    return ndim == 0 || join_block(cx, w, ndim, shape);
}

static bool take_mask(wn_context *cx, walk *w, wn_plan *plan, const wn_tensor *mask) {
    wn_map bitmap;
    return wn_check_mask_fits(cx, plan->base, w->next, mask) &&
           wn_bitmap_beside(cx, &bitmap, plan->base, mask, NULL, WN_ABSENT) &&
           wn_plan_add_bitmap(cx, plan, &bitmap) && aim(cx, w, plan, wn_ndim(mask), 1, &bitmap.length);
}

static bool take_index(wn_context *cx, walk *w, wn_plan *plan, const wn_tensor *index) {
    wn_rule rule = wn_position_rule(w->source.shape[w->next], w->next);
    return wn_plan_add_index(cx, plan, index, &rule, false) &&
           aim(cx, w, plan, 1, wn_ndim(index), wn_shape(index));
}

static void keep_whole(walk *w, int dims) {
    for (; dims > 0; dims--) w->kept[w->kept_count++] = w->next++;
}

static bool take_entry(wn_context *cx, walk *w, wn_plan *plan, const wn_key *key, int unreached) {
    switch (key->kind) {
    case WN_KEY_POSITION:
    case WN_KEY_PLACE: return take_position(cx, w, key);
    case WN_KEY_TENSOR:
        return is_mask(key->tensor) ? take_mask(cx, w, plan, key->tensor)
                                    : take_index(cx, w, plan, key->tensor);
    case WN_KEY_ELLIPSIS: keep_whole(w, unreached); return true;
    case WN_KEY_NEWAXIS: w->kept[w->kept_count++] = NEW_AXIS; return true;
    default: take_range(w, key); return true;
    }
}

static void append_kept(wn_layout *frame, const walk *w, int first, int end) {
    for (int k = first; k < end; k++) {
        if (w->kept[k] == NEW_AXIS) {
            wn_layout_append_constant(frame, 1);
        } else {
            wn_layout_append(frame, &w->source, w->kept[k]);
        }
    }
}

static bool build_frame(wn_context *cx, const walk *w, wn_plan *plan) {
    if (!wn_check_rank(cx, w->kept_count + w->block_ndim)) return false;
    wn_layout *frame = &plan->frame;
    int block_at = (int)wn_max(w->block_at, 0);
    wn_layout_begin(frame, &w->source);
    append_kept(frame, w, 0, block_at);
    for (int d = 0; d < w->block_ndim; d++) wn_layout_append_constant(frame, w->block_shape[d]);
    append_kept(frame, w, block_at, w->kept_count);
    for (int p = 0; p < plan->count; p++) {
        wn_plan_place(plan, &plan->picks[p], w->pick_ndim[p], block_at + w->block_ndim - w->pick_ndim[p]);
    }
    return plan->count == 0 || wn_check_shape(cx, frame->ndim, frame->shape);
}

wn_tensor *wn_index(wn_context *cx, const wn_tensor *x, int count, const wn_key *keys) {
    wn_tensor *few =
        count == 1 && keys && keys->kind == WN_KEY_TENSOR ? wn_few_view(cx, x, keys->tensor) : NULL;
    if (few) return few;
    int reached = 0;
    if (!wn_given(cx, x) || !survey(cx, count, keys, &reached)) return NULL;
    if (reached > wn_ndim(x)) {
        fail_too_many(cx, x, count, keys, reached);
        return NULL;
    }
    WN_OWNED_PLAN wn_plan plan;
    wn_plan_begin(&plan, x);
    walk w;
    wn_layout_copy(&w.source, wn_layout_of(x));
    w.next = w.kept_count = w.block_ndim = 0;
    w.block_at = -1;
    for (int k = 0; k < count; k++) {
        if (!take_entry(cx, &w, &plan, &keys[k], wn_ndim(x) - reached)) return NULL;
    }
    keep_whole(&w, wn_ndim(x) - w.next);
    return build_frame(cx, &w, &plan) ? wn_plan_view(cx, &plan) : NULL;
}

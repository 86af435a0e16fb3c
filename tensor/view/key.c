/* x[{k1, k2, ...}]. One pass over the entries slices the source and gathers index arrays; then the result is
 * built. Index tensors and masks broadcast into one block of dimensions, which stands where the first of them
 * stood, or in front if anything but an integer comes between two of them. */
#include "lazy/views.h"
#include "view/indexer.h"
#include "view/mask.h"
#include "view/operand.h"
#include "view/small_selection.h"

#include <inttypes.h>

enum { NEW_AXIS = -1 };

typedef struct parser {
    wn_layout source;
    int next; /* the source's first dimension that no entry has reached */
    /* The result's dimensions outside the block: the source's, or NEW_AXIS. */
    int kept[WN_MAX_KEYS + WN_MAX_DIMS], kept_count;
    int block_at; /* among those; -1 while there is no block */
    int block_ndim;
    int64_t block_shape[WN_MAX_DIMS];
    int array_ndim[WN_MAX_KEYS + WN_MAX_DIMS];
} parser;

static bool is_mask(const wn_tensor *entry) {
    return wn_dtype_of(entry) == WN_BOOL;
}

/* Checks what each entry can be checked for alone, and counts the dimensions that they reach. */
static bool check_entries(wn_context *cx, int count, const wn_key *keys, int *reached) {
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
            if (!wn_given_lazy(cx, key->tensor)) return false;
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

static void take_range(parser *parse, const wn_key *key) {
    int64_t size = parse->source.shape[parse->next], low = 1, high = size;
    bool forward = key->step > 0;
    if (key->kind == WN_KEY_RANGE) {
        low = wn_max(low, range_end(forward ? key->first : key->last, size));
        high = wn_min(high, range_end(forward ? key->last : key->first, size));
    }
    int64_t count = wn_max(high - low + 1, 0);
    if (count > 0 && key->step != 1) count = (forward ? high - low : low - high) / key->step + 1;
    wn_layout_slice(&parse->source, parse->next, (forward ? low : high) - 1, count, key->step);
    parse->kept[parse->kept_count++] = parse->next++;
}

static bool take_position(wn_context *cx, parser *parse, const wn_key *key) {
    int64_t position;
    if (!wn_resolve_position(cx, key->first, parse->source.shape[parse->next], parse->next, &position))
        return false;
    wn_layout_slice(&parse->source, parse->next, position, 1, 1);
    if (key->kind == WN_KEY_PLACE) parse->kept[parse->kept_count++] = parse->next;
    parse->next++;
    return true;
}

static bool join_block(wn_context *cx, parser *parse, int ndim, const int64_t *shape) {
    parse->block_at = parse->block_at < 0 || parse->block_at == parse->kept_count ? parse->kept_count : 0;
    if (wn_broadcast_sizes(&parse->block_ndim, parse->block_shape, ndim, shape)) return true;
    return wn_fail(cx, WN_ERROR_INDEX, "indices of shapes %s and %s do not broadcast, so they cannot pair up",
                   wn_show_sizes(parse->block_ndim, parse->block_shape).text,
                   wn_show_sizes(ndim, shape).text);
}

/* Binds the newest index array to the next dimensions. An index with no dimensions acts as an integer. */
static bool bind(wn_context *cx, parser *parse, wn_indexer *indexer, int dims, int ndim,
                 const int64_t *shape) {
    int first_array = indexer->count - 1;
    if (!wn_indexer_bind(cx, indexer, &parse->source, parse->next, dims)) return false;
    for (int a = first_array; a < indexer->count; a++) parse->array_ndim[a] = ndim;
    parse->next += dims;
    return ndim == 0 || join_block(cx, parse, ndim, shape);
}

static bool take_mask(wn_context *cx, parser *parse, wn_indexer *indexer, const wn_tensor *mask) {
    wn_map bitmap;
    return wn_check_mask_fits(cx, indexer->base, parse->next, mask) &&
           wn_bitmap_beside(cx, &bitmap, indexer->base, mask, NULL, WN_ABSENT) &&
           wn_indexer_add_bitmap(cx, indexer, &bitmap) &&
           bind(cx, parse, indexer, wn_ndim(mask), 1, &bitmap.length);
}

static bool take_index(wn_context *cx, parser *parse, wn_indexer *indexer, const wn_tensor *index) {
    wn_rule rule = wn_position_rule(parse->source.shape[parse->next], parse->next);
    return wn_indexer_add_index(cx, indexer, index, &rule, false) &&
           bind(cx, parse, indexer, 1, wn_ndim(index), wn_shape(index));
}

static void keep_whole(parser *parse, int dims) {
    for (; dims > 0; dims--) parse->kept[parse->kept_count++] = parse->next++;
}

static bool take_entry(wn_context *cx, parser *parse, wn_indexer *indexer, const wn_key *key, int unreached) {
    switch (key->kind) {
    case WN_KEY_POSITION:
    case WN_KEY_PLACE: return take_position(cx, parse, key);
    case WN_KEY_TENSOR:
        return is_mask(key->tensor) ? take_mask(cx, parse, indexer, key->tensor)
                                    : take_index(cx, parse, indexer, key->tensor);
    case WN_KEY_ELLIPSIS: keep_whole(parse, unreached); return true;
    case WN_KEY_NEWAXIS: parse->kept[parse->kept_count++] = NEW_AXIS; return true;
    default: take_range(parse, key); return true;
    }
}

static void append_kept(wn_layout *result, const parser *parse, int first, int end) {
    for (int k = first; k < end; k++) {
        if (parse->kept[k] == NEW_AXIS) {
            wn_layout_append_constant(result, 1);
        } else {
            wn_layout_append(result, &parse->source, parse->kept[k]);
        }
    }
}

static bool build_result(wn_context *cx, const parser *parse, wn_indexer *indexer) {
    if (!wn_check_rank(cx, parse->kept_count + parse->block_ndim)) return false;
    wn_layout *result = &indexer->result;
    int block_at = (int)wn_max(parse->block_at, 0);
    wn_layout_begin(result, &parse->source);
    append_kept(result, parse, 0, block_at);
    for (int d = 0; d < parse->block_ndim; d++) wn_layout_append_constant(result, parse->block_shape[d]);
    append_kept(result, parse, block_at, parse->kept_count);
    for (int a = 0; a < indexer->count; a++) {
        wn_indexer_align(indexer, &indexer->arrays[a], parse->array_ndim[a],
                         block_at + parse->block_ndim - parse->array_ndim[a]);
    }
    return indexer->count == 0 || wn_check_shape(cx, result->ndim, result->shape);
}

wn_tensor *wn_index(wn_context *cx, const wn_tensor *x, int count, const wn_key *keys) {
    if (x && x->node) return wn_expression_index(cx, x, count, keys);
    wn_tensor *small =
        count == 1 && keys && keys->kind == WN_KEY_TENSOR ? wn_small_view(cx, x, keys->tensor) : NULL;
    if (small) return small;
    int reached = 0;
    if (!wn_given(cx, x) || !check_entries(cx, count, keys, &reached)) return NULL;
    if (reached > wn_ndim(x)) {
        fail_too_many(cx, x, count, keys, reached);
        return NULL;
    }
    WN_OWNED_INDEXER wn_indexer indexer;
    wn_indexer_begin(&indexer, x);
    parser parse;
    wn_layout_copy(&parse.source, wn_layout_of(x));
    parse.next = parse.kept_count = parse.block_ndim = 0;
    parse.block_at = -1;
    for (int k = 0; k < count; k++) {
        if (!take_entry(cx, &parse, &indexer, &keys[k], wn_ndim(x) - reached)) return NULL;
    }
    keep_whole(&parse, wn_ndim(x) - parse.next);
    return build_result(cx, &parse, &indexer) ? wn_indexer_view(cx, &indexer) : NULL;
}

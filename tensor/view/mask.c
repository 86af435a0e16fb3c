/* A mask covers whole dimensions exactly; it never broadcasts. */
#include "view/mask.h"

#include "lazy/views.h"
#include "view/indexer.h"
#include "view/operand.h"

#include <inttypes.h>

bool wn_check_mask_fits(wn_context *cx, const wn_tensor *x, int first, const wn_tensor *mask) {
    if (!wn_given_lazy(cx, x) || !wn_check_mask(cx, mask)) return false;
    bool fits = first + wn_ndim(mask) <= wn_ndim(x);
    for (int d = 0; fits && d < wn_ndim(mask); d++) fits = wn_shape(mask)[d] == wn_shape(x)[first + d];
    if (fits) return true;
    if (first > 0) {
        return wn_fail(cx, WN_ERROR_INDEX, "mask %s does not match input %s from dimension %d on",
                       wn_show_shape(mask).text, wn_show_shape(x).text, first + 1);
    }
    return wn_fail(cx, WN_ERROR_INDEX,
                   "mask %s does not match the leading dimensions of input %s (masks do not broadcast; "
                   "expand_as does that)",
                   wn_show_shape(mask).text, wn_show_shape(x).text);
}

bool wn_bitmap_beside(wn_context *cx, wn_map *bitmap, const wn_tensor *x, const wn_tensor *mask,
                      const wn_rule *rule, int64_t length) {
    if (wn_backend_of(x) == wn_backend_of(mask)) return wn_map_from_mask(cx, bitmap, mask, rule, length);
    bitmap->storage = NULL;
    /* Counting while the host has the mask spares the device a wait, and reports a wrong count at once. */
    if (wn_backend_of(mask)->is_host && (rule || length == WN_ABSENT)) {
        WN_OWNED_MAP wn_map counted = {0};
        if (!wn_map_from_mask(cx, &counted, mask, rule, length)) return false;
        length = counted.length;
    }
    WN_OWNED wn_tensor *uploaded = wn_beside(cx, x, mask, "the mask");
    return uploaded && wn_map_from_mask(cx, bitmap, uploaded, NULL, length);
}

static void complain_of_promise(wn_context *cx, const wn_rule *rule, int64_t count) {
    bool is_mask = rule->detail == WN_MASK_LEN;
    wn_fail(cx, WN_ERROR_ARGUMENT, "%s is %" PRId64 ", but the number of %s is %" PRId64,
            is_mask ? "mask_len" : "out_len", rule->low, is_mask ? "true positions" : "non-zero elements",
            count);
}

bool wn_bitmap_exact(wn_context *cx, wn_map *bitmap, const wn_tensor *x, const wn_tensor *mask,
                     wn_promise name, int64_t promised) {
    if (promised == WN_ABSENT) return wn_bitmap_beside(cx, bitmap, x, mask, NULL, WN_ABSENT);
    wn_rule rule = {.low = promised, .high = promised, .detail = name, .complain = complain_of_promise};
    /* Nothing may be sized by a number that cannot be right, so then we wait for the error. */
    bool is_possible = promised >= 0 && promised <= wn_numel(mask);
    return wn_bitmap_beside(cx, bitmap, x, mask, &rule, is_possible ? promised : WN_ABSENT);
}

wn_tensor *wn_bitmap_view(wn_context *cx, const wn_tensor *x, int dims, const wn_map *bitmap) {
    if (x->node) return wn_expression_rows(cx, x, dims, bitmap);
    WN_OWNED_INDEXER wn_indexer indexer;
    wn_indexer_begin(&indexer, x);
    wn_layout source;
    wn_layout_copy(&source, wn_layout_of(x));
    bool parsed = wn_indexer_add_bitmap(cx, &indexer, bitmap) &&
                  wn_indexer_bind(cx, &indexer, &source, 0, dims) &&
                  wn_indexer_set_result(cx, &indexer, &source, 0, dims, 1, &bitmap->length);
    return parsed ? wn_indexer_view(cx, &indexer) : NULL;
}

wn_tensor *wn_masked_view(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, int64_t mask_len) {
    wn_map bitmap;
    if (!wn_check_mask_fits(cx, x, 0, mask) || !wn_bitmap_exact(cx, &bitmap, x, mask, WN_MASK_LEN, mask_len))
        return NULL;
    return wn_bitmap_view(cx, x, wn_ndim(mask), &bitmap);
}

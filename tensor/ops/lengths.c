/* Lengths are checked by rules, so a device need not wait. They are never clipped to fit. */
#include "ops/lengths.h"

#include "view/operand.h"
#include "winnow.h"

#include <inttypes.h>

static void complain_of_length(wn_context *cx, const wn_rule *rule, int64_t value) {
    if (value < 0) {
        wn_fail(cx, WN_ERROR_ARGUMENT, "a length cannot be negative, but one is %" PRId64, value);
    } else if (rule->high == WN_MAX_ELEMENTS) {
        wn_fail(cx, WN_ERROR_ARGUMENT, "lengths of %" PRId64 " rows are past the limit of 2^48", value);
    } else {
        wn_fail(cx, WN_ERROR_ARGUMENT, "a length is %" PRId64 ", but the padded size is %" PRId64, value,
                rule->high);
    }
}

static void complain_of_total(wn_context *cx, const wn_rule *rule, int64_t total) {
    static const char *const sources[] = {[WN_TOTAL_GIVEN] = "total is",
                                          [WN_TOTAL_OF_INPUT] = "dimension 1 of input has size",
                                          [WN_TOTAL_OF_Q] = "dimension 1 of q has size",
                                          [WN_TOTAL_OF_K] = "dimension 1 of k has size"};
    wn_fail(cx, WN_ERROR_ARGUMENT, "%s add up to %" PRId64 ", but %s %" PRId64,
            rule->detail == WN_TOTAL_OF_K ? "key_lengths" : "lengths", total, sources[rule->detail],
            rule->low);
}

static bool check_total(wn_context *cx, const wn_tensor *ends, int64_t total, wn_total_of source) {
    wn_rule rule = {.low = total, .high = total, .detail = source, .complain = complain_of_total};
    if (total < 0 || total > WN_MAX_ELEMENTS)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "total must be from 0 to 2^48, not %" PRId64, total);
    if (wn_numel(ends) == 0) {
        if (total != 0) complain_of_total(cx, &rule, 0);
        return total == 0;
    }
    WN_OWNED wn_tensor *last = wn_narrow(cx, ends, 1, -1, 1);
    return last && wn_check_values(cx, last, &rule);
}

wn_tensor *wn_segment_ends(wn_context *cx, const wn_tensor *lengths, int64_t longest, int64_t total,
                           wn_total_of source) {
    const char *role = source == WN_TOTAL_OF_K ? "key_lengths" : "lengths";
    if (!wn_check_integers(cx, lengths, role)) return NULL;
    if (wn_ndim(lengths) != 1) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "%s must have one dimension, not shape %s", role,
                            wn_show_shape(lengths).text);
    }
    wn_rule any = {.low = 0, .high = WN_MAX_ELEMENTS, .complain = complain_of_length}, each = any;
    if (longest != WN_ABSENT) each.high = wn_min(longest, WN_MAX_ELEMENTS);
    if (!wn_check_values(cx, lengths, &each)) return NULL;
    wn_dtype whole = WN_INT64;
    WN_OWNED wn_tensor *ends = wn_cumsum(cx, lengths, 1, &whole);
    /* No end can wrap without an earlier one breaking this rule. */
    if (!ends || !wn_check_values(cx, ends, &any)) return NULL;
    return total == WN_ABSENT || check_total(cx, ends, total, source) ? wn_retain(ends) : NULL;
}

wn_tensor *wn_ends_beside(wn_context *cx, const wn_tensor *x, const wn_tensor *lengths, wn_total_of source) {
    if (wn_ndim(x) == 0) return wn_fail_null(cx, WN_ERROR_ARGUMENT, "input must have at least one dimension");
    WN_OWNED wn_tensor *ends = wn_segment_ends(cx, lengths, WN_ABSENT, wn_shape(x)[0], source);
    return wn_beside(cx, x, ends, source == WN_TOTAL_OF_K ? "key_lengths" : "lengths");
}

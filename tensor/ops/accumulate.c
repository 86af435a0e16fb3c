/* The scatter that takes any key. */
#include "internal/accumulate.h"

#include "ops/masked_write.h"
#include "ops/write.h"

bool wn_accumulate(wn_context *cx, wn_tensor *x, int count, const wn_key *keys, const wn_tensor *source) {
    if (!wn_check_writable(cx, x) || !wn_check_source_dtype(cx, x, source)) return false;
    WN_OWNED wn_tensor *view = wn_index(cx, x, count, keys);
    if (!view) return false;
    /* Nobody else sees this view: the write is one through x. */
    wn_set_origin(view, x->inherited.origin);
    return wn_write(cx, view, source, WN_COMBINE_SUM);
}

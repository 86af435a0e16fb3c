/* How split, chunk and unbind cut a dimension. */
#include "internal/split.h"

#include "core/tensor.h"
#include "winnow/view.h"

#include <inttypes.h>

/* An expanded view can have more rows than memory has room for views: the limit makes that fail at once. */
enum { MOST_PIECES = 1 << 24 };

static bool begin(wn_context *cx, wn_cut *cut, const wn_tensor *x, int64_t dim) {
    *cut = (wn_cut){.x = x, .dim = dim};
    if (!wn_given_lazy(cx, x)) return false;
    return wn_ndim(x) > 0 ? wn_size(cx, x, dim, &cut->size)
                          : wn_fail(cx, WN_ERROR_ARGUMENT, "input has no dimensions");
}

static bool set_count(wn_context *cx, wn_cut *cut, int64_t count) {
    cut->count = count;
    return count <= MOST_PIECES ||
           wn_fail(cx, WN_ERROR_ARGUMENT, "%" PRId64 " pieces are too many; the most is %d", count,
                   MOST_PIECES);
}

static int64_t divide_up(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

bool wn_split(wn_context *cx, wn_cut *cut, const wn_tensor *x, int64_t dim, int64_t length) {
    if (!begin(cx, cut, x, dim)) return false;
    if (length < (cut->size > 0))
        return wn_fail(cx, WN_ERROR_ARGUMENT, "split_size must be positive, not %" PRId64, length);
    cut->length = length;
    return set_count(cx, cut, cut->size > 0 ? divide_up(cut->size, length) : 1);
}

bool wn_split_with_sizes(wn_context *cx, wn_cut *cut, const wn_tensor *x, int64_t dim, int64_t count,
                         const int64_t *lengths) {
    if (!begin(cx, cut, x, dim) || !set_count(cx, cut, count)) return false;
    cut->lengths = lengths;
    int64_t total = 0;
    for (int64_t i = 0; i < count; total += lengths[i++]) {
        if (lengths[i] < 0) return wn_fail(cx, WN_ERROR_ARGUMENT, "size %" PRId64 " is negative", lengths[i]);
        if (lengths[i] > cut->size - total)
            return wn_fail(cx, WN_ERROR_ARGUMENT, "the sizes add up to more than the dimension's %" PRId64,
                           cut->size);
    }
    return total == cut->size ||
           wn_fail(cx, WN_ERROR_ARGUMENT, "the sizes add up to %" PRId64 ", not the dimension's %" PRId64,
                   total, cut->size);
}

bool wn_chunk(wn_context *cx, wn_cut *cut, const wn_tensor *x, int64_t dim, int64_t chunks) {
    if (!begin(cx, cut, x, dim)) return false;
    if (chunks < 1) return wn_fail(cx, WN_ERROR_ARGUMENT, "chunks must be positive, not %" PRId64, chunks);
    cut->length = divide_up(cut->size, chunks);
    return set_count(cx, cut, cut->length > 0 ? divide_up(cut->size, cut->length) : chunks);
}

bool wn_unbind(wn_context *cx, wn_cut *cut, const wn_tensor *x, int64_t dim) {
    if (!begin(cx, cut, x, dim)) return false;
    cut->drops_dim = true;
    return set_count(cx, cut, cut->size);
}

wn_tensor *wn_next_piece(wn_context *cx, wn_cut *cut) {
    int64_t piece = cut->taken++, start = cut->done + 1;
    if (cut->drops_dim) return wn_select(cx, cut->x, cut->dim, piece + 1);
    int64_t length = cut->lengths ? cut->lengths[piece] : wn_min(cut->length, cut->size - cut->done);
    cut->done += length;
    return length == cut->size ? wn_retain(cut->x)
                               : wn_narrow(cx, cut->x, cut->dim, length > 0 ? start : 1, length);
}

/* tril and triu. Their mask is the same along each diagonal, so it is a view of one flag per diagonal. */
#include "ops/typing.h"
#include "view/operand.h"
#include "winnow/create.h"

/* bool [rows, columns]: whether column - row stands in the relation `test` to `diagonal`. */
static wn_tensor *triangle_mask(wn_context *cx, wn_device device, const int64_t *sizes, wn_op test,
                                int64_t diagonal) {
    WN_OWNED wn_tensor *diagonals =
        wn_arange(cx, device, WN_INT64, wn_integer(1 - sizes[0]), wn_integer(sizes[1] - 1), wn_integer(1));
    WN_OWNED wn_tensor *bound = wn_number(cx, wn_integer(diagonal));
    WN_OWNED wn_tensor *flags = wn_apply_row(cx, test, (const wn_tensor *[]){diagonals, bound});
    if (!flags) return NULL;
    wn_layout layout;
    wn_layout_dense(&layout, 2, sizes);
    layout.offset = sizes[0] - 1;
    layout.strides[0] = -1;
    layout.strides[1] = 1;
    return wn_tensor_view(cx, flags, &layout, true);
}

static wn_tensor *triangle(wn_context *cx, const wn_tensor *x, wn_op test, int64_t diagonal) {
    if (!wn_given(cx, x)) return NULL;
    if (wn_ndim(x) < 2)
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "needs at least 2 dimensions, not %s",
                            wn_show_shape(x).text);
    if (wn_numel(x) == 0) return wn_clone(cx, x);
    WN_OWNED wn_tensor *keep =
        triangle_mask(cx, wn_device_of(x), wn_shape(x) + wn_ndim(x) - 2, test, diagonal);
    WN_OWNED wn_tensor *zero = wn_number(cx, wn_boolean(false));
    return wn_apply_row(cx, WN_OP_WHERE, (const wn_tensor *[]){keep, x, zero});
}

wn_tensor *wn_tril(wn_context *cx, const wn_tensor *x, int64_t diagonal) {
    return triangle(cx, x, WN_OP_LE, diagonal);
}

wn_tensor *wn_triu(wn_context *cx, const wn_tensor *x, int64_t diagonal) {
    return triangle(cx, x, WN_OP_GE, diagonal);
}

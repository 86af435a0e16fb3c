/* A mask is packed before anything is written, so it may overlap its target. */
#include "ops/masked_write.h"

#include "grad/record.h"
#include "lazy/expression.h"
#include "ops/typing.h"
#include "ops/write.h"
#include "view/mask.h"
#include "view/operand.h"
#include "view/small_selection.h"
#include "winnow/reduce.h"

#include <inttypes.h>

/* The shape [rows, rest...] of a selection from x's first `dims` dimensions. Returns its rank. */
static int rows_shape(const wn_tensor *x, int dims, int64_t rows, int64_t *shape) {
    shape[0] = rows;
    for (int d = dims; d < wn_ndim(x); d++) shape[1 + d - dims] = wn_shape(x)[d];
    return 1 + wn_ndim(x) - dims;
}

/* One value may be written in any order, so x is taken in the order of its memory. Returns the mask to match.
 */
static wn_tensor *in_memory_order(wn_context *cx, wn_array *x, const wn_tensor *mask) {
    if (wn_ndim(mask) < 2 || wn_ndim(mask) != x->layout.ndim || x->layout.term_count ||
        wn_layout_is_dense(&x->layout))
        return wn_retain(mask);
    int order[WN_MAX_DIMS];
    wn_layout_memory_order(&x->layout, order);
    wn_layout_permute(&x->layout, order);
    wn_layout permuted;
    wn_layout_copy(&permuted, wn_layout_of(mask));
    wn_layout_permute(&permuted, order);
    return wn_strided_view(cx, mask, &permuted, false);
}

typedef struct decompression {
    const wn_backend *backend;
    wn_array out, in;
    wn_selection rows;
} decompression;

static bool store_rows(wn_context *cx, const void *job) {
    const decompression *d = job;
    return d->backend->decompress(cx, &d->out, &d->in, &d->rows);
}

/* As a choice between the old values and the new, which needs no count and so no wait. */
static bool fill_tracked(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, const wn_tensor *source) {
    int64_t shape[WN_MAX_DIMS];
    for (int d = 0; d < wn_ndim(x); d++) shape[d] = d < wn_ndim(mask) ? wn_shape(x)[d] : 1;
    WN_OWNED wn_tensor *condition = wn_reshape(cx, mask, wn_ndim(x), shape);
    WN_OWNED wn_tensor *chosen = wn_lazy_row(cx, WN_OP_WHERE, (const wn_tensor *[]){condition, source, x});
    return chosen && wn_write(cx, x, chosen, WN_COMBINE_REPLACE);
}

/* Through the mask's view, as any other recorded write. */
static bool decompress_tracked(wn_context *cx, const wn_tensor *x, const wn_tensor *mask,
                               const wn_tensor *source, const wn_rule *rule) {
    if (!rule && wn_ndim(mask) > 0) return fill_tracked(cx, x, mask, source);
    bool is_exact = rule && rule->low == rule->high && rule->high <= wn_numel(mask);
    wn_map bitmap;
    if (!wn_bitmap_beside(cx, &bitmap, x, mask, rule, is_exact ? rule->high : WN_ABSENT)) return false;
    WN_OWNED wn_tensor *view = wn_bitmap_view(cx, x, wn_ndim(mask), &bitmap);
    if (!view) return false;
    wn_set_origin(view, x->inherited.origin);
    WN_OWNED wn_tensor *used = rule ? wn_narrow(cx, source, 1, 1, wn_shape(view)[0]) : wn_retain(source);
    return used && wn_write(cx, view, used, WN_COMBINE_REPLACE);
}

/* The source broadcasts to `rows` rows, of which the rule, if any, makes sure that there are enough. */
static bool decompress(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, const wn_tensor *source,
                       int64_t rows, const wn_rule *rule) {
    int64_t shape[WN_MAX_DIMS + 1];
    int ndim = rows_shape(x, wn_ndim(mask), rows, shape);
    WN_OWNED wn_tensor *ready = wn_check_rank(cx, ndim) ? wn_prepare_source(cx, x, source, true) : NULL;
    decompression job;
    job.backend = wn_backend_of(x);
    if (!ready || !wn_operand(cx, &job.in, ready, wn_dtype_of(x), ndim, shape)) return false;
    if (wn_write_needs_gradient(cx, x, ready)) return decompress_tracked(cx, x, mask, ready, rule);
    bool is_fill = !job.in.data && !rule;
    wn_small_fill small;
    /* A write that is logged needs its bitmap. */
    if (is_fill && !wn_write_is_logged(x) && wn_prepare_small_fill(&small, x, mask, job.in.constant))
        return wn_guarded_store(cx, x, wn_all_of(x), wn_store_small_fill, &small);
    wn_array_copy(&job.out, &x->array);
    WN_OWNED wn_tensor *matching = is_fill ? in_memory_order(cx, &job.out, mask) : wn_retain(mask);
    WN_OWNED_MAP wn_map bitmap = {0};
    if (!matching || !wn_bitmap_beside(cx, &bitmap, x, matching, rule, 0)) return false;
    if (wn_numel(x) == 0 || rows == 0) return true;
    job.rows = (wn_selection){bitmap, wn_ndim(mask)};
    return wn_guarded_store(cx, x, (wn_region){&job.out.layout, &job.rows}, store_rows, &job);
}

static void complain_of_rows(wn_context *cx, const wn_rule *rule, int64_t count) {
    wn_fail(cx, WN_ERROR_ARGUMENT,
            "the mask selects %" PRId64 " positions, but the source has %" PRId64 "; it needs as many, or 1",
            count, rule->high);
}

/* An expression goes through the mask's view, since only a device knows where a panel's rows would go. */
static bool compute_into_rows(wn_context *cx, const wn_tensor *x, const wn_tensor *mask,
                              const wn_tensor *source, const wn_rule *exactly) {
    wn_map bitmap;
    if (!wn_bitmap_beside(cx, &bitmap, x, mask, exactly, exactly->high)) return false;
    WN_OWNED wn_tensor *view = wn_bitmap_view(cx, x, wn_ndim(mask), &bitmap);
    if (!view) return false;
    wn_set_origin(view, x->inherited.origin);
    return wn_write(cx, view, source, WN_COMBINE_REPLACE);
}

bool wn_assign_masked(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, const wn_tensor *source) {
    if (!wn_check_mask_fits(cx, x, 0, mask)) return false;
    bool has_rows = wn_ndim(source) > wn_ndim(x) - wn_ndim(mask) && wn_shape(source)[0] != 1;
    if (!has_rows) return decompress(cx, x, mask, source, wn_numel(mask), NULL);
    int64_t rows = wn_shape(source)[0];
    wn_rule rule = {.low = rows, .high = rows, .complain = complain_of_rows};
    if (source->node && rows > 0 && rows <= wn_numel(mask))
        return compute_into_rows(cx, x, mask, source, &rule);
    return decompress(cx, x, mask, source, rows, &rule);
}

wn_tensor *wn_fill_value(wn_context *cx, const wn_tensor *value) {
    if (!wn_given_lazy(cx, value)) return NULL;
    if (wn_numel(value) == 1) return wn_ndim(value) ? wn_view(cx, value, 0, NULL) : wn_retain(value);
    return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                        "the value must be one number, not a tensor of shape %s (x[mask] = v takes many)",
                        wn_show_shape(value).text);
}

bool wn_masked_fill(wn_context *cx, wn_tensor *x, const wn_tensor *mask, const wn_tensor *value) {
    WN_OWNED wn_tensor *single = wn_check_writable(cx, x) ? wn_fill_value(cx, value) : NULL;
    WN_OWNED wn_tensor *full = single ? wn_broadcast_mask(cx, x, mask) : NULL;
    if (!full) return false;
    /* Trailing dimensions along which the mask stays the same are filled as whole rows. */
    wn_layout leading;
    wn_layout_copy(&leading, wn_layout_of(full));
    while (leading.ndim > 1 && wn_shape(mask)[leading.ndim - 1] == 1) leading.ndim--;
    WN_OWNED wn_tensor *rows = wn_strided_view(cx, full, &leading, true);
    return rows && decompress(cx, x, rows, single, wn_numel(rows), NULL);
}

bool wn_check_source_dtype(wn_context *cx, const wn_tensor *target, const wn_tensor *source) {
    if (!wn_given_lazy(cx, source)) return false;
    if (wn_promotes_as_number(source) || wn_dtype_of(source) == wn_dtype_of(target)) return true;
    const char *wanted = wn_dtype_name(wn_dtype_of(target));
    return wn_fail(cx, WN_ERROR_ARGUMENT, "the source is %s but the target is %s; convert it with to(\"%s\")",
                   wn_dtype_name(wn_dtype_of(source)), wanted, wanted);
}

static void complain_of_shortage(wn_context *cx, const wn_rule *rule, int64_t count) {
    wn_fail(cx, WN_ERROR_ARGUMENT,
            "the mask selects %" PRId64 " positions, but the source can fill only %" PRId64, count,
            rule->high);
}

/* The source's first `rows` rows' worth of elements, in the shape of a selection from x. */
static wn_tensor *as_rows(wn_context *cx, const wn_tensor *source, const wn_tensor *x, int dims, int64_t rows,
                          int64_t row_length) {
    int64_t shape[WN_MAX_DIMS + 1];
    int ndim = rows_shape(x, dims, rows, shape);
    if (rows * row_length == wn_numel(source)) return wn_reshape(cx, source, ndim, shape);
    WN_OWNED wn_tensor *flat = wn_flatten(cx, source, 1, -1);
    WN_OWNED wn_tensor *used = wn_narrow(cx, flat, 1, 1, rows * row_length);
    return wn_reshape(cx, used, ndim, shape);
}

/* A source that has no flat view must be copied, so first it loses the slices that will not be read. */
static wn_tensor *slices_in_use(wn_context *cx, const wn_tensor *source, const wn_tensor *mask,
                                int64_t row_length) {
    enum { MOST_COPIED = 4096 };
    if (wn_numel(source) <= MOST_COPIED || source->node || !wn_backend_of(mask)->is_host)
        return wn_retain(source);
    int64_t count = wn_numel(source);
    wn_layout flat;
    wn_layout_copy(&flat, wn_layout_of(source));
    if (wn_layout_reshape(&flat, 1, &count)) return wn_retain(source);
    WN_OWNED wn_tensor *selected = wn_count_nonzero(cx, mask, NULL);
    wn_scalar rows;
    if (!wn_item(cx, selected, &rows)) return NULL;
    int64_t slices = wn_shape(source)[0], needed = wn_ceil_div(rows.integer * row_length, count / slices);
    return wn_narrow(cx, source, 1, 1, wn_min(needed, slices));
}

bool wn_masked_scatter(wn_context *cx, wn_tensor *x, const wn_tensor *mask, const wn_tensor *source) {
    if (!wn_check_writable(cx, x) || !wn_check_mask(cx, mask) || !wn_check_source_dtype(cx, x, source))
        return false;
    WN_OWNED wn_tensor *full = wn_ndim(mask) == wn_ndim(x) ? wn_broadcast_mask(cx, x, mask) : wn_retain(mask);
    if (!full || !wn_check_mask_fits(cx, x, 0, full)) return false;
    mask = full;
    if (source->is_number) {
        return wn_fail(cx, WN_ERROR_ARGUMENT, "the source must be a tensor; masked_fill_ writes one value");
    }
    if (wn_numel(x) == 0) return true;
    int64_t row_length = wn_numel(x) / wn_numel(mask);
    WN_OWNED wn_tensor *used = slices_in_use(cx, source, mask, row_length);
    if (!used) return false;
    int64_t rows = wn_numel(used) / row_length;
    WN_OWNED wn_tensor *shaped = as_rows(cx, used, x, wn_ndim(mask), rows, row_length);
    wn_rule rule = {.low = 0, .high = rows, .complain = complain_of_shortage};
    return shaped && decompress(cx, x, mask, shaped, rows, &rule);
}

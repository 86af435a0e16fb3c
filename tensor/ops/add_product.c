/* The product is made a bounded panel at a time, and each panel is added through the target's layout. The
 * host has faster ways for two layouts: an indexed batch, and a codebook. */
#include "internal/add_product.h"

#include "core/matrices.h"
#include "core/op_list.h"
#include "cpu/matmul/bins.h"
#include "cpu/matmul/grouped.h"
#include "view/dense.h"
#include "view/operand.h"
#include "view/sharing.h"

enum {
    PANEL_ELEMENTS = 1 << 20,
    /* Up to so many elements, a target with repeats is summed in a float64 buffer. */
    MOST_WIDE_ELEMENTS = 1 << 19
};

typedef struct operands {
    wn_array out, a, b;
} operands;

typedef struct panel_job {
    wn_context *cx;
    const wn_backend *backend;
    bool has_repeats;
} panel_job;

/* Moves a batch dimension to just before dimension `inner`, and makes the two one. */
static bool merge_into(wn_layout *layout, int dim, int inner) {
    int order[WN_MAX_DIMS];
    for (int d = 0; d < layout->ndim; d++)
        order[d] = d < dim || d >= inner ? d : d == inner - 1 ? dim : d + 1;
    wn_layout_permute(layout, order);
    int64_t shape[WN_MAX_DIMS] = {0};
    for (int d = 0; d < layout->ndim - 1; d++) shape[d] = layout->shape[d + (d >= inner - 1)];
    shape[inner - 1] *= layout->shape[inner - 1];
    return wn_layout_reshape(layout, layout->ndim - 1, shape);
}

/* A sum over a batch dimension is one product with a longer inner dimension, if both factors allow it. */
static void fold_summed_batches(operands *p) {
    for (int d = p->out.layout.ndim - 3; d >= 0; d--) {
        if (!wn_repeats_along(&p->out.layout, d)) continue;
        wn_layout a = p->a.layout, b = p->b.layout;
        if (!merge_into(&a, d, a.ndim - 1) || !merge_into(&b, d, b.ndim - 2)) continue;
        p->a.layout = a;
        p->b.layout = b;
        wn_layout_remove(&p->out.layout, d);
    }
}

/* Transposes the problem if the target's elements lie closer together down its columns. */
static void orient(operands *p) {
    const wn_layout *layout = &p->out.layout;
    int last = layout->ndim - 1;
    bool by_columns = wn_layout_step_length(layout, last - 1) < wn_layout_step_length(layout, last);
    if (layout->shape[last - 1] == 1 || (layout->shape[last] > 1 && !by_columns)) return;
    operands given = *p;
    wn_copy_transposed(&p->out, &given.out);
    wn_copy_transposed(&p->a, &given.b);
    wn_copy_transposed(&p->b, &given.a);
}

static wn_dtype product_dtype(const operands *p) {
    return wn_promote(p->a.dtype, p->b.dtype);
}

static bool add(const panel_job *job, const wn_array *out, const wn_array *in) {
    wn_dtype compute = wn_compute_dtype(wn_promote(out->dtype, in->dtype));
    return job->backend->apply(job->cx, WN_OP_ADD, compute, out, (const wn_array[]){*out, *in});
}

static bool add_panel(const panel_job *job, const operands *p) {
    wn_context *cx = job->cx;
    const wn_layout *layout = &p->out.layout;
    WN_OWNED wn_tensor *panel =
        wn_tensor_new(cx, job->backend, product_dtype(p), layout->ndim, layout->shape);
    if (!panel || !wn_may_continue(cx) || !job->backend->gemm(cx, &panel->array, &p->a, &p->b)) return false;
    if (!job->has_repeats) return add(job, &p->out, &panel->array);
    WN_OWNED wn_tensor *values = wn_to_dtype(cx, panel, p->out.dtype);
    return values && job->backend->scatter(cx, WN_COMBINE_SUM, &p->out, &values->array);
}

/* Cuts the outermost dimension that has several positions, until the pieces are small enough. */
static bool add_panels(const panel_job *job, const operands *p) {
    if (job->backend->is_host && wn_cpu_has_bins(&p->out, product_dtype(p)))
        return wn_cpu_add_to_bins(job->cx, &p->out, &p->a, &p->b);
    const wn_layout *layout = &p->out.layout;
    int64_t count = wn_layout_numel(layout);
    if (count <= PANEL_ELEMENTS) return add_panel(job, p);
    int dim = 0;
    while (layout->shape[dim] == 1) dim++;
    int64_t size = layout->shape[dim], step = wn_max(1, PANEL_ELEMENTS / (count / size));
    for (int64_t first = 0; first < size; first += step) {
        operands part = *p;
        int64_t taken = wn_min(step, size - first);
        wn_layout_slice(&part.out.layout, dim, first, taken, 1);
        if (dim != layout->ndim - 1) wn_layout_slice(&part.a.layout, dim, first, taken, 1);
        if (dim != layout->ndim - 2) wn_layout_slice(&part.b.layout, dim, first, taken, 1);
        if (!add_panels(job, &part)) return false;
    }
    return true;
}

/* Sums into zeros of a wider dtype that span the target's addresses, and rounds once. */
static bool add_widely(const panel_job *job, operands *p, wn_dtype dtype, int64_t low, int64_t span) {
    WN_OWNED wn_tensor *sums = wn_filled(job->cx, job->backend, dtype, 1, &span, wn_integer(0));
    if (!sums) return false;
    wn_array whole = {.data = p->out.data, .dtype = p->out.dtype};
    wn_layout_dense(&whole.layout, 1, &span);
    whole.layout.offset = low;
    p->out.data = wn_data(sums);
    p->out.dtype = dtype;
    p->out.layout.offset -= low;
    return add_panels(job, p) && add(job, &whole, &sums->array);
}

static bool add_generally(const panel_job *job, operands *p, const wn_storage *storage) {
    int64_t low, high;
    wn_layout_bounds(&p->out.layout, &low, &high);
    low = wn_max(low, 0);
    int64_t span = wn_min(high + 1, (int64_t)storage->bytes / wn_width(p->out.dtype)) - low;
    bool is_crowded = job->has_repeats && span < wn_layout_numel(&p->out.layout);
    if (is_crowded && span <= MOST_WIDE_ELEMENTS && p->out.dtype != WN_FLOAT64)
        return add_widely(job, p, WN_FLOAT64, low, span);
    if (is_crowded && wn_width(p->out.dtype) == 2) return add_widely(job, p, WN_FLOAT32, low, span);
    return add_panels(job, p);
}

/* x with target's batch dimensions. */
static bool take_factor(wn_context *cx, wn_array *factor, const wn_tensor *x, const wn_tensor *target,
                        int64_t rows, int64_t columns) {
    int ndim = wn_ndim(target);
    int64_t shape[WN_MAX_DIMS];
    memcpy(shape, wn_shape(target), (size_t)ndim * sizeof *shape);
    shape[ndim - 2] = rows;
    shape[ndim - 1] = columns;
    return wn_operand(cx, factor, x, wn_dtype_of(x), ndim, shape);
}

bool wn_add_product(wn_context *cx, const wn_tensor *target, const wn_tensor *a, const wn_tensor *b) {
    if (!wn_given(cx, target) || !wn_given(cx, a) || !wn_given(cx, b)) return false;
    int64_t depth = wn_matrix_columns(&a->array);
    if (wn_numel(target) == 0 || depth == 0) return true;
    operands p = {.out = target->array};
    if (!take_factor(cx, &p.a, a, target, wn_matrix_rows(&p.out), depth)) return false;
    if (!take_factor(cx, &p.b, b, target, depth, wn_matrix_columns(&p.out))) return false;
    fold_summed_batches(&p);
    orient(&p);

    panel_job job = {cx, wn_backend_of(target), true};
    bool done = false;
    if (job.backend->is_host && !wn_cpu_add_grouped(cx, &p.out, &p.a, &p.b, &done)) return false;
    if (done) return true;
    /* Whether a map repeats is not worth finding out: a scatter is right either way. */
    if (p.out.layout.term_count == 0) {
        WN_OWNED wn_tensor *folded = wn_tensor_over(cx, target->storage, p.out.dtype, &p.out.layout);
        if (!folded || !wn_has_repeats(cx, folded, &job.has_repeats)) return false;
    }
    return add_generally(&job, &p, target->storage);
}

/* The gradients of matmul. Each is a product too, which flows into the operand's own layout without being
 * stored, unless it can simply become the operand's gradient. */
#include "grad/formula.h"
#include "grad/tape.h"
#include "internal/add_product.h"
#include "winnow.h"

/* The entry's integers are the operands' ranks and the result's dtype. */
enum { LEFT, RIGHT, DTYPE };

static wn_part transposed(wn_formula *f, wn_part x) {
    return wn_hold(f, wn_transpose(f->cx, x, -1, -2));
}

/* A vector is a row on the left and a column on the right. */
static wn_part as_matrices(wn_formula *f, wn_part x, int side) {
    return x && wn_ndim(x) == 1 ? wn_hold(f, wn_unsqueeze(f->cx, x, side == LEFT ? 1 : 2)) : x;
}

/* A codebook stays packed. */
static wn_part widened(wn_formula *f, wn_part x, wn_dtype dtype) {
    if (wn_dtype_of(x) == dtype || !wn_is_codebook(x)) return wn_hold(f, wn_to_dtype(f->cx, x, dtype));
    wn_part centroids = wn_hold(f, wn_to_dtype(f->cx, wn_hold(f, wn_centroids(f->cx, x)), dtype));
    return wn_hold(f, wn_with_centroids(f->cx, x, centroids));
}

/* `edge` is over a stack of matrices, with the batches of a and b. */
static bool add_product(wn_formula *f, const wn_entry *entry, int side, const wn_edge *edge, wn_part a,
                        wn_part b) {
    wn_context *cx = f->cx;
    if (!a || !b) return false;
    wn_dtype dtype = wn_promote(wn_dtype_of(a), wn_dtype_of(b));
    const wn_variable *variable = &entry->tape->variables[edge->variable];
    bool is_first = !variable->gradient && dtype == wn_compute_dtype(variable->dtype);
    wn_edge swapped = *edge;
    int order[WN_MAX_DIMS] = {0}, ndim = edge->layout.ndim;
    for (int d = 0; d < ndim; d++) order[d] = d < ndim - 2 ? d : 2 * ndim - 3 - d;
    wn_layout_permute(&swapped.layout, order);
    wn_part product;
    if (is_first && wn_covers(entry->tape, edge)) {
        product = wn_hold(f, wn_matmul(cx, a, b));
    } else if (is_first && wn_covers(entry->tape, &swapped)) {
        product = transposed(f, wn_hold(f, wn_matmul(cx, transposed(f, b), transposed(f, a))));
    } else {
        wn_part target = wn_hold(f, wn_writable_gradient(cx, entry->tape, edge));
        a = widened(f, a, dtype), b = widened(f, b, dtype);
        return target && a && b && wn_add_product(cx, target, a, b);
    }
    const wn_layout *own = &entry->inputs[side].edges[0].layout;
    return wn_add_gradient(cx, entry, side, wn_hold(f, wn_reshape(cx, product, own->ndim, own->shape)));
}

static bool pass_to(wn_context *cx, const wn_entry *entry, int side, const wn_tensor *gradient) {
    if (!wn_wants(entry, side) || wn_layout_numel(&entry->inputs[side].edges[0].layout) == 0) return true;
    WN_FORMULA(f, cx);
    wn_part other = as_matrices(f, entry->saved[!side], !side), g = gradient;
    if (!other) return false;
    if (entry->integers[RIGHT] == 1) g = wn_hold(f, wn_unsqueeze(cx, g, -1));
    if (entry->integers[LEFT] == 1) g = wn_hold(f, wn_unsqueeze(cx, g, -2));
    g = wn_hold(f, wn_to_dtype(cx, g, (wn_dtype)entry->integers[DTYPE]));
    if (!g) return false;
    wn_edge edge = entry->inputs[side].edges[0];
    if (edge.layout.ndim == 1) wn_layout_insert(&edge.layout, side == LEFT ? 0 : 1, 1);
    int ndim = wn_ndim(g);
    int64_t shape[WN_MAX_DIMS];
    memcpy(shape, wn_shape(g), (size_t)ndim * sizeof *shape);
    memcpy(shape + ndim - 2, edge.layout.shape + edge.layout.ndim - 2, 2 * sizeof *shape);
    int64_t distinct = wn_layout_numel(&edge.layout);
    wn_layout_broadcast(&edge.layout, ndim, shape);
    edge.is_distinct &= wn_layout_numel(&edge.layout) == distinct;
    return side == LEFT ? add_product(f, entry, side, &edge, g, transposed(f, other))
                        : add_product(f, entry, side, &edge, transposed(f, other), g);
}

static bool backward(wn_context *cx, const wn_entry *entry, const wn_tensor *gradient) {
    return pass_to(cx, entry, LEFT, gradient) && pass_to(cx, entry, RIGHT, gradient);
}

wn_tensor *wn_record_matmul(wn_context *cx, wn_tensor *out, const wn_tensor *a, const wn_tensor *b) {
    bool wants_a = wn_needs_gradient(cx, a), wants_b = wn_needs_gradient(cx, b);
    if (!out || (!wants_a && !wants_b)) return out;
    return wn_record(cx, out,
                     &(wn_operation){backward, .inputs = {a, b},
                                     .saved = {wants_b ? a : NULL, wants_a ? b : NULL},
                                     .integers = {wn_ndim(a), wn_ndim(b), wn_dtype_of(out)}});
}

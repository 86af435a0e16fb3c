/* How an operation gets a gradient. One that is composed of other operations needs nothing. One that calls a
 * backend records its result, with a function for the way back:
 *
 *     static bool backward(wn_context *cx, const wn_entry *entry, const wn_tensor *gradient) {
 *         WN_OWNED wn_tensor *part = ...from the gradient and entry->saved[0]...;
 *         return wn_add_gradient(cx, entry, 0, part);
 *     }
 *
 *     if (!wn_needs_gradient(cx, x)) return out;
 *     return wn_record(cx, out, &(wn_operation){backward, .inputs = {x}, .saved = {out}});
 *
 * An input may be any view or expression: wn_add_gradient carries its part on from there. */
#ifndef WN_GRAD_RECORD_H
#define WN_GRAD_RECORD_H

#include "core/tensor.h"
#include "internal/grad.h"
#include "winnow/write.h"

enum { WN_MOST_OPERANDS = 4, WN_MOST_SAVED = 8, WN_MOST_SETTINGS = 4 };

typedef struct wn_entry wn_entry;

/* `gradient` has the result's shape and its wn_compute_dtype. It may be any view, and must not be written. */
typedef bool wn_backward_rule(wn_context *cx, const wn_entry *entry, const wn_tensor *gradient);

/* Any tensor here may be NULL. */
typedef struct wn_operation {
    wn_backward_rule *backward;
    const wn_tensor *inputs[WN_MOST_OPERANDS];
    /* Values that `backward` needs. They are copied only if they are about to be overwritten, so by then
     * their layouts may differ. */
    const wn_tensor *saved[WN_MOST_SAVED];
    int64_t integers[WN_MOST_SETTINGS];
    double reals[WN_MOST_SETTINGS];
    /* A view of the result whose layout, and no value, `backward` needs. */
    const wn_tensor *grouping;
} wn_operation;

/* A layout over a variable's gradient, which holds a reference to each of its maps. */
typedef struct wn_edge {
    int64_t variable;
    bool is_distinct;      /* known to have no repeats */
    wn_tensor *derivative; /* an expression in the input's `seed`; NULL if the input is this view itself */
    wn_layout layout;
} wn_edge;

/* An edge for each tracked leaf of an expression, or the one of a tracked tensor. */
typedef struct wn_input {
    wn_edge *edges;
    int64_t count;
    wn_tensor *seed; /* stands for the gradient of an expression */
} wn_input;

/* An operation on the tape. */
struct wn_entry {
    wn_entry *older;
    wn_tape *tape;
    wn_backward_rule *backward;
    wn_tensor *saved[WN_MOST_SAVED];
    int64_t integers[WN_MOST_SETTINGS];
    double reals[WN_MOST_SETTINGS];
    wn_input inputs[WN_MOST_OPERANDS];
    wn_edge output, *grouping;
    bool is_first; /* to write its output's variable, which nothing older can then reach */
    bool is_write; /* its rule finds the gradient for itself */
    struct wn_saved *protected_values;
};

/* Costs one test outside a differentiated call. Accepts NULL. */
static inline bool wn_needs_gradient(wn_context *cx, const wn_tensor *x) {
    return __builtin_expect(cx->recording, 0) && wn_has_gradient(cx, x);
}

/* Takes over `out`, which is new or a view of part of something new, and returns it tracked; or NULL. */
wn_tensor *wn_record(wn_context *cx, wn_tensor *out, const wn_operation *operation);

static inline bool wn_wants(const wn_entry *entry, int input) {
    return entry->inputs[input].count > 0;
}

/* Adds to an input's gradient. `part` is a float tensor or expression that broadcasts with the input; where
 * it is larger, it is summed. It may be kept, so it must not be written afterwards. Fails for NULL. */
bool wn_add_gradient(wn_context *cx, const wn_entry *entry, int input, const wn_tensor *part);

/* ---- The rules that several operations share. Each takes over `out`, and records only if there is need.
 * ---- */

/* `out` holds x's values in row-major order, in any shape, dtype or device. */
wn_tensor *wn_record_copy(wn_context *cx, wn_tensor *out, const wn_tensor *x);

/* `out` holds the values of an expression of one step, so backward may read it instead of taking that step.
 */
wn_tensor *wn_record_step(wn_context *cx, wn_tensor *out, const wn_tensor *expression);

/* `out` holds x's elements at `positions` along `dim` (from 0). Both may lack that dimension. */
wn_tensor *wn_record_gather(wn_context *cx, wn_tensor *out, const wn_tensor *x, int dim,
                            const wn_tensor *positions);

wn_tensor *wn_record_reduce(wn_context *cx, wn_tensor *out, const wn_tensor *x, wn_reduction how,
                            double correction, uint32_t dims);
wn_tensor *wn_record_segments(wn_context *cx, wn_tensor *out, const wn_tensor *x, wn_reduction how,
                              const wn_tensor *ends);

/* `how` is SUM, PROD or LOGSUMEXP. */
wn_tensor *wn_record_scan(wn_context *cx, wn_tensor *out, const wn_tensor *x, wn_reduction how, int dim);
wn_tensor *wn_record_softmax(wn_context *cx, wn_tensor *out, const wn_tensor *x, int dim, bool logarithm);
wn_tensor *wn_record_matmul(wn_context *cx, wn_tensor *out, const wn_tensor *a, const wn_tensor *b);

/* ---- Writes ---- */

static inline bool wn_write_needs_gradient(wn_context *cx, const wn_tensor *target, const wn_tensor *source) {
    return wn_needs_gradient(cx, target) ||
           (wn_needs_gradient(cx, source) && wn_is_float(target->array.dtype));
}

/* wn_write, recorded. `how` is REPLACE or SUM. */
bool wn_tracked_write(wn_context *cx, const wn_tensor *view, const wn_tensor *source, wn_combine how);

/* Any way of combining a source into `view`, which is a view of a new dense copy; returns what that becomes.
 */
wn_tensor *wn_tracked_combine(wn_context *cx, const wn_tensor *copy, const wn_tensor *view,
                              const wn_tensor *source, wn_combine how, bool include_self);

/* For the gate: copies what backward needs of a storage before some of it is overwritten. */
bool wn_protect_saved(wn_context *cx, const wn_tensor *target, const wn_layout *written);

#endif

/* A tape lists the operations of one differentiated call. Its variables stand for the parameters and for each
 * storage made meanwhile that holds tracked values. A variable's gradient has one element for each of those
 * addresses, so every view, however it was made, is just a layout over that: views are never recorded.
 *
 * Tensors name a tape by its number alone, so they are ordinary once it has ended. */
#ifndef WN_GRAD_TAPE_H
#define WN_GRAD_TAPE_H

#include "grad/record.h"

typedef struct wn_variable {
    const wn_backend *backend;
    wn_dtype dtype;      /* of the values */
    int64_t first, size; /* the addresses that it stands for */
    /* While backward runs: NULL for zeros, or any tensor whose elements in row-major order are the gradient.
     */
    wn_tensor *gradient;
    int64_t additions, added_elements;
    bool is_wide; /* so much has been added that it is summed in float64 */
} wn_variable;

typedef struct wn_parameter {
    int64_t variable;
    wn_layout *layout; /* of its gradient, with no terms */
} wn_parameter;

struct wn_tape {
    wn_variable *variables; /* from 1 */
    wn_parameter *parameters;
    wn_entry **results; /* the one input of each is where backward starts */
    int64_t variable_count, parameter_count, result_count;
    wn_entry *newest;
    int64_t length;
};

/* Makes room for item number `count` of an array that grows by doubling. */
bool wn_grow(wn_context *cx, void *array, int64_t count, size_t item_bytes);

/* A new variable's number, or 0. */
int64_t wn_variable_new(wn_context *cx, const wn_tensor *x, int64_t first, int64_t size);

/* An entry that is on no tape yet, and has no output. `value` is NULL, or what the first input evaluates to.
 */
wn_entry *wn_entry_new(wn_context *cx, const wn_operation *operation, const wn_tensor *value);
void wn_entry_free(wn_entry *entry);

/* Takes over the entry, and puts it on the tape as what wrote `out`, whose storage is tracked from now on. */
bool wn_push_entry(wn_context *cx, wn_entry *entry, const wn_tensor *out);
void wn_pop_entry(wn_tape *tape);

/* Sets all but the derivative. */
void wn_edge_of(const wn_context *cx, wn_edge *edge, const wn_tensor *x);

/* Finds an input's edges, by the chain rule if it is an expression. */
bool wn_connect(wn_context *cx, wn_entry *entry, wn_input *input, const wn_tensor *x, const wn_tensor *value);

/* x's values as they are now, for as long as the entry lasts; an expression's `except` leaf stays as it is.
 */
wn_tensor *wn_save_value(wn_context *cx, wn_entry *entry, const wn_tensor *x, const wn_tensor *except);
void wn_forget_saved(wn_entry *entry);

/* ---- Gradients, while backward runs ---- */

/* Whether the edge visits each of its variable's elements once, in order. */
bool wn_covers(const wn_tape *tape, const wn_edge *edge);

/* What has come back to an edge's elements so far. Its variable has a gradient. */
wn_tensor *wn_gradient_at(wn_context *cx, wn_tape *tape, const wn_edge *edge);

/* The same as a view that may be written, of a buffer that the variable alone holds. */
wn_tensor *wn_writable_gradient(wn_context *cx, wn_tape *tape, const wn_edge *edge);

/* A layout with addresses from 0, over a contiguous tensor. */
wn_tensor *wn_lay_over(wn_context *cx, const wn_tensor *dense, const wn_edge *edge);

/* view += part, where they broadcast together and the view may have repeats. */
bool wn_add_through(wn_context *cx, const wn_tensor *view, const wn_tensor *part);

/* Operations are not recorded until the scope of a variable so marked ends. */
typedef struct wn_pause {
    wn_context *cx;
    bool was_recording;
} wn_pause;

static inline wn_pause wn_pause_recording(wn_context *cx) {
    wn_pause pause = {cx, cx->recording};
    cx->recording = false;
    return pause;
}

static inline void wn_resume_recording(const wn_pause *pause) {
    pause->cx->recording = pause->was_recording;
}

#define WN_PAUSED __attribute__((cleanup(wn_resume_recording), unused))

#endif

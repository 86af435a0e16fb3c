/* Running a program on the CPU. An open program is read through an iterator, like any array, so every entry
 * of the backend that reads a source that way takes an expression, in one pass and on its own threads. */
#ifndef WN_CPU_LAZY_PROGRAM_H
#define WN_CPU_LAZY_PROGRAM_H

#include "core/context.h"
#include "core/program.h"
#include "cpu/lazy/fuse.h"

/* The slots share a fixed part of the stack, so more would leave strips too short to be worth a step. */
enum { WN_CPU_MAX_SLOTS = 60 };

typedef struct wn_cpu_program {
    const wn_program *program;
    int64_t strip; /* the most elements that it computes at a time */
    int width;     /* of the widest dtype that a step gives or computes in */
    /* With `counts`, `true_count` adds up the first argument of the last step, a bool, as the result is read.
     */
    bool counts;
    _Atomic int64_t true_count;
    bool is_fused;
    wn_fused fused;
    wn_iterator leaves[];
} wn_cpu_program;

/* Sets `computed` to the program's result, of the given shape. It is read quickest in row-major order, or
 * with `any_order` in that of the leaves' memory, which its layout then shows. The caller frees the open
 * program. */
wn_cpu_program *wn_cpu_program_open(wn_context *cx, const wn_program *program, const wn_layout *shape,
                                    bool any_order, bool counts, wn_array *computed);

/* Whether each line is a run or one element repeated. */
static inline bool wn_has_plain_lines(const wn_layout *layout) {
    int last = layout->ndim - 1;
    return (layout->strides[last] == 0 || layout->strides[last] == 1) && !wn_layout_is_mapped(layout, last);
}

/* For the iterators: any number of elements, or pieces, in the program's own dtype. */
void wn_compute_range(const wn_iterator *iterator, int64_t first, int64_t count, char *to);
void wn_compute_pieces(const wn_iterator *iterator, wn_pieces pieces, void *to);

/* Whether an iterator is float32 whose sums the program can take in registers; and such a sum, which is as
 * accurate as a fold's. */
bool wn_sums_as_computed(const wn_iterator *iterator);
double wn_compute_sum(const wn_iterator *iterator, int64_t first, int64_t count);

/* For such an iterator: sets the sums of some rows of `width` elements, or else of their columns, which it
 * adds in float32. False, with nothing done, if the rows or the leaves do not suit. */
bool wn_compute_sums(const wn_iterator *iterator, int64_t first, int64_t rows, int64_t width,
                     double *row_sums, float *column_sums);

#endif

/* The sinks of an expression: each is a backend's entry, with an expression that is not empty in the place of
 * its source. The CPU runs a program inside that entry. Other devices, and programs with too many slots for
 * the CPU, go by panels. A zero divisor is found before anything is stored. */
#ifndef WN_LAZY_EVALUATE_H
#define WN_LAZY_EVALUATE_H

#include "lazy/expression.h"
#include "lazy/panels.h"

/* `out` is new memory, of any dtype. */
bool wn_lazy_copy(wn_context *cx, const wn_array *out, const wn_tensor *x);

bool wn_lazy_reduce(wn_context *cx, wn_reduction how, double correction, const wn_array *out,
                    const wn_tensor *x, uint32_t dims);
bool wn_lazy_reduce_segments(wn_context *cx, wn_reduction how, const wn_array *out, const wn_tensor *x,
                             const wn_array *ends);
bool wn_lazy_pack_mask(wn_context *cx, const wn_map *out, const wn_tensor *mask, const wn_rule *rule,
                       int64_t *count);

/* The bitmap's length is the number of its set bits, or else it is spoiled. */
bool wn_lazy_compress(wn_context *cx, const wn_array *out, const wn_tensor *x, const wn_selection *rows);

/* The sum of all of where(condition, a, b), and into the int64 `count` how many conditions were true. */
bool wn_lazy_sum_and_count(wn_context *cx, const wn_array *out, const wn_array *count, const wn_tensor *x);

/* wn_write, for a source that is an expression. */
bool wn_lazy_write(wn_context *cx, const wn_tensor *view, const wn_tensor *source, wn_combine how);

/* An evaluation that has all its memory. It starts as {0}. */
typedef struct wn_evaluation {
    const wn_tensor *expression;
    wn_graph graph;
    wn_program program;
    struct wn_cpu_program *open; /* NULL if it goes by panels */
    wn_array computed;
    wn_panels panels;
} wn_evaluation;

void wn_evaluation_release(wn_evaluation *evaluation);
#define WN_OWNED_EVALUATION __attribute__((cleanup(wn_evaluation_release)))

/* For a write, which waits for the check of its divisors, if it has any. */
bool wn_prepare_store(wn_context *cx, wn_evaluation *evaluation, const wn_tensor *x, bool is_plain);

/* The backend's `copy` if `is_plain`, or else its `scatter`. */
bool wn_run_store(wn_context *cx, const wn_evaluation *evaluation, const wn_array *out, wn_combine how,
                  bool is_plain);

/* Whether a program runs in one pass on the CPU, and not by panels. */
bool wn_runs_in_strips(const wn_tensor *x, const wn_program *program);

#endif

/* The fold of any row of WN_COMBINERS that has no faster one: a double or an int64 takes one element at a
 * time. They come in order, so that a product's early zero is never met by an overflow from later. */
#include "cpu/reduce/fold.h"

#include "cpu/elementwise/kernels/values.h"
#include "cpu/isa.h"
#include "cpu/iterator/kernels/widths.h"

typedef struct request {
    wn_cell *into;
    const void *values;      /* runs, or else */
    const void *const *rows; /* a list of rows */
    int64_t count, size;
} request;

WN_SHARED void take(wn_reduction how, wn_dtype dtype, wn_cell *into, const void *values, int64_t i) {
    const char *value = (const char *)values + i * wn_width(dtype);
    if (wn_is_float(dtype)) {
        into->f64 = wn_combined_reals(how, into->f64, wn_load_real(value, dtype));
    } else {
        into->i64 = wn_combined_integers(how, into->i64, wn_load_integer(value, dtype));
    }
}

WN_SHARED void serve_as(wn_reduction how, wn_dtype dtype, request r) {
    for (int64_t j = 0; !r.rows && j < r.count; j++) {
        wn_cell held = r.into[j];
        for (int64_t i = 0; i < r.size; i++) take(how, dtype, &held, r.values, j * r.size + i);
        r.into[j] = held;
    }
    for (int64_t i = 0; r.rows && i < r.count; i++) {
        const void *row = r.rows[i];
        for (int64_t byte = 0; byte < r.size * wn_width(dtype); byte += WN_CACHE_LINE)
            __builtin_prefetch((const char *)r.rows[i + WN_ROWS_AHEAD] + byte);
        WN_IN_STEP
        for (int64_t j = 0; j < r.size; j++) take(how, dtype, r.into + j, row, j);
    }
}

WN_SHARED void serve_combiner(wn_reduction how, wn_dtype dtype, request r) {
    if (wn_fold_kind_of(how) != WN_FOLD_COMBINER) return;
    if (dtype == WN_FLOAT32) serve_as(how, WN_FLOAT32, r);
    if (dtype == WN_FLOAT64) serve_as(how, WN_FLOAT64, r);
    if (dtype == WN_INT32) serve_as(how, WN_INT32, r);
    if (dtype == WN_INT64) serve_as(how, WN_INT64, r);
}

#define SERVE(id, combiner, identity)                                                                        \
    if (fold->how == (id)) serve_combiner(id, fold->dtype, r);

static void serve(const wn_fold *fold, int64_t seen, request r) {
    wn_cell start = {.i64 = wn_integer_identity(fold->how)};
    if (wn_is_float(fold->dtype)) start.f64 = wn_real_identity(fold->how);
    for (int64_t j = 0; seen == 0 && j < (r.rows ? r.size : r.count); j++) r.into[j] = start;
    WN_COMBINERS(SERVE)
}

static void runs(const wn_fold *fold, wn_accumulators into, int64_t seen, const void *values, int64_t count,
                 int64_t length) {
    serve(fold, seen, (request){into.value, values, NULL, count, length});
}

static void rows(const wn_fold *fold, wn_accumulators into, int64_t seen, const void *const *list,
                 int64_t count, int64_t width) {
    serve(fold, seen, (request){into.value, NULL, list, count, width});
}

static void merge(const wn_fold *fold, wn_accumulators into, int64_t seen, wn_accumulators from, int64_t more,
                  int64_t count) {
    (void)seen, (void)more;
    for (int64_t j = 0; j < count; j++)
        take(fold->how, wn_is_float(fold->dtype) ? WN_FLOAT64 : WN_INT64, into.value + j, from.value, j);
}

static void finish(const wn_fold *fold, wn_accumulators all, int64_t seen, int64_t count) {
    (void)fold, (void)all, (void)seen, (void)count;
}

const wn_fold_kernels WN_BUILT_AS(wn_fold_combiner_portable, wn_fold_combiner_avx2) = {runs, rows, merge,
                                                                                       finish};

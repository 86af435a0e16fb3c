/* Folding: elements go into accumulators, one for each result, always in row-major order.
 * `seen` says how many elements each accumulator already holds; at 0 it is unset. */
#ifndef WN_CPU_REDUCE_FOLD_H
#define WN_CPU_REDUCE_FOLD_H

#include "core/backend.h"
#include "core/context.h"
#include "cpu/iterator/iterator.h"
#include "cpu/sort/order_key.h"

/* What an accumulator holds. */
typedef enum wn_fold_kind {
    WN_FOLD_SUM,      /* a double if the elements are floats, and else an int64 */
    WN_FOLD_COMBINER, /* likewise, for any row of WN_COMBINERS */
    WN_FOLD_EXP_SUM,  /* a wn_exp_sum */
    WN_FOLD_COUNT,    /* the number of elements that are not zero */
    WN_FOLD_EXTREME,  /* the highest key */
    WN_FOLD_ARG,      /* the highest key and, in `extra`, where it first came, from 0 */
    WN_FOLD_MOMENTS   /* the mean and, in `extra`, the sum of squared deviations from it */
} wn_fold_kind;

/* The reductions that have a faster fold than their combiner's, or have no combiner. */
WN_SHARED wn_fold_kind wn_fold_kind_of(wn_reduction how) {
    if (how == WN_REDUCE_SUM || how == WN_REDUCE_MEAN) return WN_FOLD_SUM;
    if (how == WN_REDUCE_COUNT || how == WN_REDUCE_ANY || how == WN_REDUCE_ALL) return WN_FOLD_COUNT;
    if (wn_picks_element(how)) return wn_finds_position(how) ? WN_FOLD_ARG : WN_FOLD_EXTREME;
    if (how == WN_REDUCE_VAR) return WN_FOLD_MOMENTS;
    return how == WN_REDUCE_LOGSUMEXP ? WN_FOLD_EXP_SUM : WN_FOLD_COMBINER;
}

typedef struct wn_fold {
    wn_reduction how;
    wn_fold_kind kind;
    wn_dtype dtype; /* in which elements are read */
    wn_ordering ordering;
    double correction;
} wn_fold;

/* Counts and extremes of elements of one or two bytes have kernels and keys of their own. */
static inline bool wn_fold_is_narrow(const wn_fold *fold) {
    return wn_width(fold->dtype) < 4;
}

static inline int64_t wn_top_key(const wn_fold *narrow) {
    return narrow->dtype == WN_BOOL ? 1 : wn_width(narrow->dtype) == 1 ? UINT8_MAX : UINT16_MAX;
}

/* Whether one element can decide the result, as a true one decides `any`. */
static inline bool wn_fold_may_stop(const wn_fold *fold) {
    return fold->how == WN_REDUCE_ANY || fold->how == WN_REDUCE_ALL ||
           (wn_picks_element(fold->how) && wn_fold_is_narrow(fold));
}

/* Whether such an element is among the `seen`. The accumulator then stands for all the later ones too. */
static inline bool wn_fold_is_decided(const wn_fold *fold, wn_cell value, int64_t seen) {
    if (fold->how == WN_REDUCE_ANY) return value.i64 > 0;
    if (fold->how == WN_REDUCE_ALL) return value.i64 < seen;
    return wn_fold_may_stop(fold) && value.i64 == wn_top_key(fold);
}

typedef struct wn_accumulators {
    wn_cell *value, *extra;
} wn_accumulators;

typedef struct wn_accumulator_tile {
    _Alignas(64) wn_cell value[WN_TILE];
    wn_cell extra[WN_TILE];
} wn_accumulator_tile;

static inline wn_accumulators wn_accumulators_from(wn_accumulators all, int64_t first) {
    return (wn_accumulators){all.value + first, all.extra + first};
}

/* How far down a list of rows the prefetching runs. */
enum { WN_ROWS_AHEAD = 8 };

typedef struct wn_fold_kernels {
    /* Accumulator j takes the j-th of `count` runs that lie end to end. */
    void (*runs)(const wn_fold *fold, wn_accumulators into, int64_t seen, const void *values, int64_t count,
                 int64_t length);
    /* Accumulator j takes element j of each row. The list has WN_ROWS_AHEAD more, which are only prefetched.
     */
    void (*rows)(const wn_fold *fold, wn_accumulators into, int64_t seen, const void *const *rows,
                 int64_t count, int64_t width);
    /* Each accumulator takes its twin in `from`, which holds the next `more` elements. */
    void (*merge)(const wn_fold *fold, wn_accumulators into, int64_t seen, wn_accumulators from, int64_t more,
                  int64_t count);
    /* Leaves the results in `value`, as wn_fold_result_dtype. */
    void (*finish)(const wn_fold *fold, wn_accumulators all, int64_t seen, int64_t count);
} wn_fold_kernels;

extern const wn_fold_kernels wn_fold_portable, wn_fold_avx2;
extern const wn_fold_kernels wn_fold_narrow_portable, wn_fold_narrow_avx2;
extern const wn_fold_kernels wn_fold_combiner_portable, wn_fold_combiner_avx2;
extern const wn_fold_kernels wn_fold_logsumexp_portable, wn_fold_logsumexp_avx2;

typedef struct wn_transpose_kernels {
    /* to[c][r] = from[r][c], for items of `width` bytes. */
    void (*run)(void *to, const void *from, int64_t rows, int64_t columns, int64_t width);
} wn_transpose_kernels;

extern const wn_transpose_kernels wn_transpose_portable, wn_transpose_avx2;

/* An iterator seen as rows of `inner` elements, to be folded down its columns. */
typedef struct wn_folder {
    const wn_context *cx;
    const wn_fold_kernels *kernels;
    wn_fold fold;
    wn_iterator in;
    int64_t inner;
} wn_folder;

/* Enough elements for a task to be worth handing to another thread. */
enum { WN_FOLD_TASK = 1 << 17 };

void wn_folder_open(wn_folder *folder, const wn_context *cx, wn_reduction how, double correction,
                    const wn_array *in, int64_t inner, wn_dtype out_dtype);

/* float64 or int64. */
wn_dtype wn_fold_result_dtype(const wn_fold *fold);

/* Sets [blocks, width] accumulators, at most WN_TILE, each block's from its own `length` rows. The first row
 * starts at element `first`. Only a single block may be narrower than `inner`. Stops early if interrupted. */
void wn_fold_blocks(const wn_folder *folder, wn_accumulators into, int64_t first, int64_t blocks,
                    int64_t length, int64_t width);

/* Whether rows of `width` columns are best folded where they lie, by a list of their addresses. */
bool wn_folds_listed_rows(const wn_folder *folder, int64_t width);

/* Lists `count` such rows and the WN_ROWS_AHEAD after them, at most WN_TILE in all, from element `first`. */
void wn_list_rows(const void **rows, const wn_folder *folder, int64_t first, int64_t count);

/* The width of the fewest equal panels that cover `inner` columns and each fit a tile. */
static inline int64_t wn_panel_width(int64_t inner) {
    if (inner <= WN_TILE) return inner;
    return wn_ceil_div(wn_ceil_div(inner, wn_ceil_div(inner, WN_TILE)), 16) * 16;
}

#endif

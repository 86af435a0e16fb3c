/* The wide accumulators of scatters, as core/wide_sum.h has them: in bins, or one row at a time. */
#ifndef WN_CPU_REDUCE_KERNELS_ACCUMULATE_H
#define WN_CPU_REDUCE_KERNELS_ACCUMULATE_H

#include "cpu/reduce/scatter.h"

typedef struct wn_accumulation {
    wn_scatter_kind kind;
    wn_dtype dtype; /* the target's */
    wn_dtype read;  /* the values': float32, float64 or int64 */
} wn_accumulation;

static inline wn_accumulation wn_accumulation_of(wn_scatter_kind kind, wn_dtype dtype) {
    return (wn_accumulation){kind, dtype, wn_is_float(dtype) ? wn_compute_dtype(dtype) : WN_INT64};
}

static inline bool wn_is_plain_sum(wn_scatter_kind kind) {
    return kind.how == WN_REDUCE_SUM && !kind.is_mean && kind.includes_self;
}

/* `extra` is NULL for float32 values, and `count` for all but a mean. */
typedef struct wn_bins {
    wn_cell *value, *extra, *count;
} wn_bins;

static inline int wn_cells_per_bin(const wn_accumulation *a) {
    return 1 + (a->read != WN_FLOAT32) + a->kind.is_mean;
}

/* Lays out `count` bins in cells enough for them. */
static inline wn_bins wn_bins_in(const wn_accumulation *a, wn_cell *cells, int64_t count) {
    return (wn_bins){cells, a->read != WN_FLOAT32 ? cells + count : NULL,
                     a->kind.is_mean ? cells + count * (wn_cells_per_bin(a) - 1) : NULL};
}

static inline wn_bins wn_bins_from(wn_bins bins, int64_t first) {
    return (wn_bins){bins.value + first, bins.extra ? bins.extra + first : NULL,
                     bins.count ? bins.count + first : NULL};
}

/* Sorted rows. Those of slot s end at ends[s], and go to base + step * s, or with `keys` step * (keys[s] -
 * 1). */
typedef struct wn_groups {
    wn_accumulation accumulation;
    char *base;
    int64_t step;   /* in bytes */
    int64_t stride; /* within a target's row, in elements */
    int64_t slots, *keys;
    uint32_t *ends;
} wn_groups;

static inline int64_t wn_group_start(const wn_groups *groups, int64_t slot) {
    return slot > 0 ? groups->ends[slot - 1] : 0;
}

/* A walk down some columns of the sorted rows. `slot` is that of `position`, or an earlier one. */
typedef struct wn_group_cursor {
    int64_t slot, position, column, width;
    _Alignas(64) wn_cell value[WN_TILE];
    wn_cell extra[WN_TILE];
} wn_group_cursor;

typedef struct wn_accumulate_kernels {
    void (*clear)(const wn_accumulation *a, wn_bins bins, int64_t count);
    /* Adds values to the bins of the rows listed. Bin 0 is that of the address `low`. A product's rows are
     * single elements. */
    void (*add)(const wn_accumulation *a, wn_bins bins, int64_t low, const wn_scattered *to,
                const void *values);
    void (*merge)(const wn_accumulation *a, wn_bins into, wn_bins from, int64_t count);
    /* Element addresses[i] of `target` takes bin i. With no list element i does, unless nothing went into the
     * bin. */
    void (*settle)(const wn_accumulation *a, char *target, const int64_t *addresses, wn_bins bins,
                   int64_t count);
    /* Takes the next `count` sorted rows, and writes the target of each group that ends among them. */
    void (*take_rows)(const wn_groups *groups, wn_group_cursor *at, const void *values, int64_t count);
} wn_accumulate_kernels;

extern const wn_accumulate_kernels wn_accumulate_portable, wn_accumulate_avx2;

#endif

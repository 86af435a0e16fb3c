/* The four ways in which the CPU scatters. An element always takes its values in row-major order, or in parts
 * whose bounds depend on the layout alone. The source is read only through its iterator. */
#ifndef WN_CPU_REDUCE_SCATTER_H
#define WN_CPU_REDUCE_SCATTER_H

#include "core/wide_sum.h"
#include "cpu/iterator/iterator.h"
#include "cpu/iterator/kernels/rows.h"

/* Takes the rows of `out` that `to` lists, whose positions are their addresses, and their values end to end.
 */
typedef void wn_scatter_sink(const void *job, const wn_scattered *to, const void *values);

/* Gives elements [first, end) to the sink, with values of `dtype`. `first` is a multiple of out's run. */
void wn_scatter_range(const wn_iterator *out, const wn_iterator *in, int64_t first, int64_t end,
                      wn_dtype dtype, wn_scatter_sink *sink, const void *job);

/* The same for all elements, on several threads if they can be kept from meeting in one. With no sink it
 * writes. */
bool wn_scatter_all(wn_context *cx, const wn_array *out, const wn_array *in, wn_dtype dtype,
                    wn_scatter_sink *sink, const void *job);

/* Bins for so few addresses stay in a core's own cache, and threads can each have a set. */
enum { WN_FEW_BINS = 1 << 14 };

/* A sum or a mean by way of a wide bin for each of the `span` addresses from `low`. */
bool wn_scatter_into_bins(wn_context *cx, wn_scatter_kind kind, const wn_array *out, const wn_array *in,
                          int64_t low, int64_t span);

/* The same, or a product, with bins for only those of the `span` addresses that occur. */
bool wn_scatter_by_hashing(wn_context *cx, wn_scatter_kind kind, const wn_iterator *out,
                           const wn_iterator *in, int64_t span);

/* A power of two, at most half of which `count` keys fill. */
static inline int64_t wn_hash_capacity(int64_t count) {
    return INT64_C(1) << (64 - __builtin_clzll((uint64_t)(2 * count - 1)));
}

/* The golden ratio spreads evenly spaced keys evenly. */
static inline int64_t wn_home_slot(int64_t key, int64_t capacity) {
    return (int64_t)((uint64_t)key * UINT64_C(0x9E3779B97F4A7C15) >>
                     (__builtin_clzll((uint64_t)capacity) + 1));
}

/* Sorts rows of `width` elements by their target, and combines each group in the first-level cache. Two rows
 * have the same addresses or share none, and the width divides out's last dimension. */
bool wn_scatter_by_groups(wn_context *cx, wn_scatter_kind kind, const wn_iterator *out, const wn_iterator *in,
                          int64_t width);

#endif

/* One block of queries against one block of keys after another, all of one segment and one head of keys.
 * The queries of the heads that share those keys count as separate queries, `group` to each position. */
#ifndef WN_CPU_PACKED_KERNELS_ATTENTION_H
#define WN_CPU_PACKED_KERNELS_ATTENTION_H

#include "core/convert.h"

enum {
    /* The kernels take queries in strips of this many, or of a divisor of it. */
    WN_WIDEST_STRIP = 24,
    /* Large enough that copying the keys again for each block costs little. */
    WN_QUERY_BLOCK = 12 * WN_WIDEST_STRIP,
    /* Their keys, or their values, stay in the first-level cache beside a strip of scores. */
    WN_KEY_BLOCK = 64,
    /* So few queries, as in decoding, would leave most of a register empty. */
    WN_FEW_QUERIES = 4,
    /* The kernels may read and write the rest of a register past the end of any buffer below. */
    WN_ATTENTION_SLACK = 64
};

/* Buffers hold `dtype`. "Rows" are dense, one for each query or key of the block. */
typedef struct wn_attention_block {
    wn_dtype dtype;
    int64_t width, value_width, group;
    double scale;
    int64_t first_query, queries, first_key, keys; /* counted within the segment */
    int64_t lead;                                  /* see wn_attention_lead */

    char *q, *k, *v;       /* rows */
    char *result;          /* rows: the output, or in backward the gradient of q */
    char *log_sums, *dots; /* an element for each query */

    /* For few queries only: NULL, or where each row of k and v starts, in elements. */
    const int64_t *k_starts, *v_starts;

    /* Backward only. The gradients of k and v are rows of the whole arrays, so many elements apart. */
    char *gradient, *k_gradient, *v_gradient;
    int64_t k_pitch, v_pitch;

    /* The kernels' own. Those called strips have the size of the rows that they are named after, and the
     * sums that of a block of keys or values with a register more in each row. */
    char *q_strips, *gradient_strips, *result_strips, *totals, *k_sums, *v_sums;
} wn_attention_block;

/* `begin` takes the queries, `step` each block of keys in turn, and `end` gives the result. */
typedef struct wn_attention_pass {
    void (*begin)(const wn_attention_block *block);
    void (*step)(const wn_attention_block *block);
    void (*end)(const wn_attention_block *block);
} wn_attention_pass;

typedef struct wn_attention_kernels {
    wn_attention_pass forward, forward_few, backward;
} wn_attention_kernels;

extern const wn_attention_kernels wn_attention_portable, wn_attention_avx2;

#endif

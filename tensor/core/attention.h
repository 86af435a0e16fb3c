/* Attention within segments, as a backend is asked for it. Segment s has the queries
 * [query_ends[s - 1], query_ends[s]) and the keys that key_ends gives in the same way. */
#ifndef WN_CORE_ATTENTION_H
#define WN_CORE_ATTENTION_H

#include "core/backend.h"

/* The arrays are [rows, heads, width], of one float dtype unless said otherwise. Each run of
 * q's heads / k's heads neighbouring heads of q shares one head of k and v. */
struct wn_attention {
    const wn_array *q, *k, *v;
    /* Dense int64. A backend that defers errors clamps them to the rows. */
    const wn_array *query_ends, *key_ends;
    double scale;
    bool is_causal;

    /* Dense [q's rows, q's heads] of the compute dtype: the logarithm of the sum of each query's
     * exponentiated scores, or 0 if it sees no key. The forward pass writes it, and backward reads it. */
    const wn_array *log_sums;

    /* The forward pass fills this dense array; a query that sees no key gets zeros. NULL in backward. */
    const wn_array *out;

    /* Backward reads the result's gradient, in the compute dtype, and `dots`, which is like log_sums and
     * holds each row of that gradient dot the same row of the result. The other three are dense zeros of the
     * compute dtype, which become the gradients. */
    const wn_array *gradient, *dots, *q_gradient, *k_gradient, *v_gradient;
};

/* Query i of a segment sees the keys up to i + this: causal masks align at the ends. */
WN_SHARED int64_t wn_attention_lead(bool is_causal, int64_t queries, int64_t keys) {
    return is_causal ? keys - queries : keys;
}

#endif

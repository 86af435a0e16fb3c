/* Attention with an online softmax. Queries lie across the lanes of up to three registers, called a strip,
 * so scores are [keys, strip] and the softmax never adds across a register. Only queries and results are
 * transposed; keys and values are read an element at a time from their rows. A block of few queries instead
 * keeps them as rows, and uses the kernels of matrix products. */
#include "cpu/packed/kernels/attention.h"

#include "cpu/iterator/kernels/crosswise.h"
#include "cpu/matmul/kernels/float_lanes.h"
#include "cpu/matmul/product.h"

#include <float.h>

/* 4 rows of 3 sums, 3 operands and a factor are AVX2's 16 registers. */
enum { VECTORS = 3, ROWS = 4, STRIP = VECTORS * LANE_BYTES };

/* c[rows, vectors] = a[rows, depth] times b[depth, vectors], plus c times `keep` unless that is NULL.
 * Steps are in bytes. */
typedef struct product {
    char *c;
    const char *a, *b;
    int64_t c_step, a_row_step, a_depth_step, b_step, rows, depth;
    int vectors;
    const lanes *keep;
} product;

WN_SHARED void multiply_rows(wn_dtype dtype, const product *p, int64_t first, int rows, int vectors) {
    lanes sums[2 * ROWS][VECTORS] = {0};
    const char *a = p->a + first * p->a_row_step, *b = p->b;
#pragma GCC unroll 2
    for (int64_t left = p->depth; left > 0; left--, a += p->a_depth_step, b += p->b_step) {
        lanes operands[VECTORS];
        for (int v = 0; v < vectors; v++) operands[v] = lanes_load(b + v * LANE_BYTES);
        for (int i = 0; i < rows; i++) {
            lanes factor = lanes_repeat(dtype, a + i * p->a_row_step);
            for (int v = 0; v < vectors; v++)
                sums[i][v] = lanes_multiply_add(dtype, factor, operands[v], sums[i][v]);
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++) {
#pragma GCC unroll 3
        for (int v = 0; v < vectors; v++) {
            char *c = p->c + (first + i) * p->c_step + v * LANE_BYTES;
            lanes_store(c, p->keep ? lanes_multiply_add(dtype, lanes_load(c), p->keep[v], sums[i][v])
                                   : sums[i][v]);
        }
    }
}

WN_SHARED void multiply_vectors(wn_dtype dtype, product p, int vectors) {
    int rows = vectors == 1 ? 2 * ROWS : ROWS;
    int64_t i = 0;
    for (; i + rows <= p.rows; i += rows) multiply_rows(dtype, &p, i, rows, vectors);
    for (; i < p.rows; i++) multiply_rows(dtype, &p, i, 1, vectors);
}

WN_SHARED void multiply_as(wn_dtype dtype, const product *p) {
    switch (p->vectors) {
    case 1: multiply_vectors(dtype, *p, 1); break;
    case 2: multiply_vectors(dtype, *p, 2); break;
    default: multiply_vectors(dtype, *p, VECTORS);
    }
}

__attribute__((noinline)) static void multiply(wn_dtype dtype, const product *p) {
    dtype == WN_FLOAT32 ? multiply_as(WN_FLOAT32, p) : multiply_as(WN_FLOAT64, p);
}

/* Queries [first, first + queries) of a block, and the keys of the block that any of them sees. */
typedef struct strip {
    int64_t first, queries, keys;
    int vectors;
} strip;

typedef lanes scores[WN_KEY_BLOCK][VECTORS];

static int64_t strip_length(const wn_attention_block *b) {
    return STRIP / wn_width(b->dtype);
}

/* Where a strip starts in a buffer that has `width` elements for each query. */
static char *part_of(const wn_attention_block *b, char *buffer, int64_t width, int64_t first) {
    return buffer + first * width * wn_width(b->dtype);
}

static int64_t keys_seen(const wn_attention_block *b, int64_t query) {
    int64_t end = (b->first_query + query) / b->group + b->lead + 1 - b->first_key;
    return wn_max(0, wn_min(end, b->keys));
}

static strip strip_at(const wn_attention_block *b, int64_t first) {
    int64_t queries = wn_min(strip_length(b), b->queries - first);
    return (strip){first, queries, keys_seen(b, first + queries - 1),
                   (int)wn_ceil_div(queries * wn_width(b->dtype), LANE_BYTES)};
}

static void clear_strips(const wn_attention_block *b, char *strips, int64_t width, int64_t first) {
    int64_t count = wn_ceil_div(b->queries - first, strip_length(b));
    memset(part_of(b, strips, width, first), 0, (size_t)(count * width * STRIP));
}

static void to_strips(const wn_attention_block *b, char *strips, char *rows, int64_t width) {
    int size = wn_width(b->dtype);
    clear_strips(b, strips, width, b->queries - b->queries % strip_length(b));
    for (int64_t first = 0; first < b->queries; first += strip_length(b)) {
        wn_transpose_block(part_of(b, strips, width, first), STRIP, part_of(b, rows, width, first),
                           width * size, width, wn_min(strip_length(b), b->queries - first), size);
    }
}

static void from_strips(const wn_attention_block *b, char *rows, char *strips, int64_t width) {
    int size = wn_width(b->dtype);
    for (int64_t first = 0; first < b->queries; first += strip_length(b)) {
        wn_transpose_block(part_of(b, rows, width, first), width * size, part_of(b, strips, width, first),
                           STRIP, wn_min(strip_length(b), b->queries - first), width, size);
    }
}

/* to[key, query] = the key's row dot the query's column of `strips` */
static void dot_rows(const wn_attention_block *b, strip s, scores to, const char *rows, char *strips,
                     int64_t width) {
    int size = wn_width(b->dtype);
    multiply(b->dtype, &(product){(char *)to, rows, part_of(b, strips, width, s.first), STRIP, width * size,
                                  size, STRIP, s.keys, width, s.vectors, NULL});
}

/* Each query's result becomes `keep` times itself, plus the keys' rows in the proportions of `weights`. */
static void mix_rows(const wn_attention_block *b, strip s, scores weights, const char *rows, int64_t width,
                     const lanes *keep) {
    int size = wn_width(b->dtype);
    multiply(b->dtype, &(product){part_of(b, b->result_strips, width, s.first), rows, (char *)weights, STRIP,
                                  size, width * size, STRIP, width, s.keys, s.vectors, keep});
}

WN_SHARED void find_scores(wn_dtype dtype, const wn_attention_block *b, strip s, scores to) {
    dot_rows(b, s, to, b->k, b->q_strips, b->width);
    for (int64_t query = 0, seen; (seen = keys_seen(b, s.first + query)) < s.keys; query++) {
        for (int64_t key = seen; key < s.keys; key++)
            wn_store_real((char *)to[key] + query * wn_width(dtype), dtype, -INFINITY);
    }
}

WN_SHARED void take_queries(wn_dtype dtype, const wn_attention_block *b, int64_t result_width) {
    to_strips(b, b->q_strips, b->q, b->width);
    lanes scale = lanes_of(dtype, b->scale), *q = (lanes *)b->q_strips;
    int64_t count = wn_ceil_div(b->queries, strip_length(b)) * b->width * VECTORS;
    for (int64_t i = 0; i < count; i++) q[i] = lanes_multiply(dtype, q[i], scale);
    clear_strips(b, b->result_strips, result_width, 0);
}

/* Until the end, log_sums holds the largest score so far. It starts finite, so that it can be subtracted
 * from a masked score. */
WN_SHARED void begin_softmax(wn_dtype dtype, const wn_attention_block *b) {
    clear_strips(b, b->totals, 1, 0);
    for (int64_t at = 0; at < b->queries * wn_width(dtype); at += LANE_BYTES)
        lanes_store(b->log_sums + at, lanes_of(dtype, dtype == WN_FLOAT32 ? -FLT_MAX : -DBL_MAX));
}

WN_SHARED void begin_forward_as(wn_dtype dtype, const wn_attention_block *b) {
    take_queries(dtype, b, b->value_width);
    begin_softmax(dtype, b);
}

/* Turns one register's scores into weights, and returns the factor by which the earlier weights shrink. */
WN_SHARED lanes exponentiate(wn_dtype dtype, scores weights, int v, int64_t keys, lanes *top, lanes *total) {
    lanes even = *top, odd = *top, sum = {0};
    for (int64_t key = 0; key < keys; key += 2) {
        even = lanes_maximum(dtype, weights[key][v], even);
        odd = lanes_maximum(dtype, weights[wn_min(key + 1, keys - 1)][v], odd);
    }
    lanes raised = lanes_maximum(dtype, even, odd), shrink = lanes_exp_below(dtype, *top, raised);
    for (int64_t key = 0; key < keys; key++) {
        weights[key][v] = lanes_exp_below(dtype, weights[key][v], raised);
        sum = lanes_add(dtype, sum, weights[key][v]);
    }
    *top = raised;
    *total = lanes_multiply_add(dtype, *total, shrink, sum);
    return shrink;
}

WN_SHARED void step_forward_as(wn_dtype dtype, const wn_attention_block *b) {
    for (int64_t first = 0; first < b->queries; first += strip_length(b)) {
        strip s = strip_at(b, first);
        if (s.keys == 0) continue;
        scores weights;
        lanes keep[VECTORS], *tops = (lanes *)part_of(b, b->log_sums, 1, first);
        lanes *totals = (lanes *)part_of(b, b->totals, 1, first);
        find_scores(dtype, b, s, weights);
        for (int v = 0; v < s.vectors; v++)
            keep[v] = exponentiate(dtype, weights, v, s.keys, &tops[v], &totals[v]);
        mix_rows(b, s, weights, b->v, b->value_width, keep);
    }
}

/* Leaves in `totals` the factor of each query's result. */
WN_SHARED void end_softmax(wn_dtype dtype, const wn_attention_block *b) {
    for (int64_t at = 0; at < b->queries * wn_width(dtype); at += wn_width(dtype)) {
        double total = wn_load_real(b->totals + at, dtype), top = wn_load_real(b->log_sums + at, dtype);
        wn_store_real(b->log_sums + at, dtype, total == 0 ? 0 : top + log(total));
        wn_store_real(b->totals + at, dtype, total == 0 ? 0 : 1 / total);
    }
}

WN_SHARED void end_forward_as(wn_dtype dtype, const wn_attention_block *b) {
    end_softmax(dtype, b);
    for (int64_t first = 0; first < b->queries; first += strip_length(b)) {
        lanes *sums = (lanes *)part_of(b, b->result_strips, b->value_width, first);
        const lanes *factors = (const lanes *)part_of(b, b->totals, 1, first);
        for (int64_t column = 0; column < b->value_width; column++, sums += VECTORS)
            for (int v = 0; v < VECTORS; v++) sums[v] = lanes_multiply(dtype, sums[v], factors[v]);
    }
    from_strips(b, b->result, b->result_strips, b->value_width);
}

WN_SHARED void scale_row(wn_dtype dtype, char *row, int64_t width, lanes factor) {
    for (int64_t left = width * wn_width(dtype); left > 0; left -= LANE_BYTES, row += LANE_BYTES)
        lanes_store_up_to(row, lanes_multiply(dtype, lanes_load(row), factor), left);
}

WN_SHARED void begin_few_as(wn_dtype dtype, const wn_attention_block *b) {
    scale_row(dtype, b->q, b->queries * b->width, lanes_of(dtype, b->scale));
    memset(b->result, 0, (size_t)(b->queries * b->value_width * wn_width(dtype)));
    begin_softmax(dtype, b);
}

/* As `exponentiate`, for one query whose scores lie across the lanes. */
WN_SHARED void exponentiate_row(wn_dtype dtype, const wn_attention_block *b, int64_t query, lanes *weights) {
    int64_t size = wn_width(dtype), count = wn_ceil_div(b->keys * size, LANE_BYTES);
    for (int64_t at = keys_seen(b, query) * size; at < count * LANE_BYTES; at += size)
        wn_store_real((char *)weights + at, dtype, -INFINITY);
    char *top = b->log_sums + query * size, *total = b->totals + query * size;
    lanes raised = lanes_repeat(dtype, top), sum = {0};
    for (int64_t i = 0; i < count; i++) raised = lanes_maximum(dtype, weights[i], raised);
    raised = lanes_largest(dtype, raised);
    for (int64_t i = 0; i < count; i++) {
        weights[i] = lanes_exp_below(dtype, weights[i], raised);
        sum = lanes_add(dtype, sum, weights[i]);
    }
    lanes shrink = lanes_exp_below(dtype, lanes_repeat(dtype, top), raised);
    scale_row(dtype, part_of(b, b->result, b->value_width, query), b->value_width, shrink);
    sum = lanes_multiply_add(dtype, lanes_repeat(dtype, total), shrink, lanes_total(dtype, sum));
    memcpy(total, &sum, (size_t)size);
    memcpy(top, &raised, (size_t)size);
}

WN_SHARED void step_few_as(wn_dtype dtype, const wn_attention_block *b) {
    const wn_product_kernels *kernels = &WN_BUILT_AS(wn_product_portable, wn_product_avx2);
    lanes weights[WN_FEW_QUERIES][WN_KEY_BLOCK * sizeof(double) / LANE_BYTES];
    int64_t pitch = (int64_t)sizeof *weights / wn_width(dtype), d = b->width, e = b->value_width;
    kernels->by_dots(&(wn_product){
        dtype, b->queries, b->keys, d, {b->q, d, 1}, {b->k, 1, d}, b->k_starts, weights, pitch, false});
    for (int64_t query = 0; query < b->queries; query++) exponentiate_row(dtype, b, query, weights[query]);
    kernels->by_rows(&(wn_product){
        dtype, b->queries, e, b->keys, {weights, pitch, 1}, {b->v, e, 1}, b->v_starts, b->result, e, true});
}

WN_SHARED void end_few_as(wn_dtype dtype, const wn_attention_block *b) {
    end_softmax(dtype, b);
    for (int64_t query = 0; query < b->queries; query++) {
        scale_row(dtype, part_of(b, b->result, b->value_width, query), b->value_width,
                  lanes_repeat(dtype, part_of(b, b->totals, 1, query)));
    }
}

WN_SHARED void begin_backward_as(wn_dtype dtype, const wn_attention_block *b) {
    take_queries(dtype, b, b->width);
    to_strips(b, b->gradient_strips, b->gradient, b->value_width);
    lanes_store(part_of(b, b->log_sums, 1, b->queries), (lanes){0});
    lanes_store(part_of(b, b->dots, 1, b->queries), (lanes){0});
}

static int64_t padded_bytes(const wn_attention_block *b, int64_t width) {
    return wn_ceil_div(width * wn_width(b->dtype), LANE_BYTES) * LANE_BYTES;
}

/* Adds to each key's sum the queries' rows, in the proportions of `weights`. A row's last register reaches
 * into the next row, and what that gives falls in the padding of the sums. */
static void add_to_keys(const wn_attention_block *b, strip s, char *sums, scores weights, char *rows,
                        int64_t width, const lanes *ones) {
    int64_t size = wn_width(b->dtype), bytes = padded_bytes(b, width);
    for (int64_t at = 0, vectors; at < bytes; at += vectors * LANE_BYTES) {
        int64_t left = (bytes - at) / LANE_BYTES;
        vectors = wn_ceil_div(left, wn_ceil_div(left, VECTORS));
        multiply(b->dtype,
                 &(product){sums + at, (char *)weights, part_of(b, rows, width, s.first) + at, bytes, STRIP,
                            size, width * size, s.keys, s.queries, (int)vectors, ones});
    }
}

WN_SHARED void deposit(wn_dtype dtype, const wn_attention_block *b, char *to, int64_t pitch, const char *sums,
                       int64_t width) {
    int64_t bytes = width * wn_width(dtype);
    for (int64_t key = 0; key < b->keys;
         key++, to += pitch * wn_width(dtype), sums += padded_bytes(b, width)) {
        for (int64_t at = 0; at < bytes; at += LANE_BYTES) {
            lanes sum = lanes_add(dtype, lanes_load_up_to(to + at, bytes - at), lanes_load(sums + at));
            lanes_store_up_to(to + at, sum, bytes - at);
        }
    }
}

/* From scores and the weights' gradient to weights and the gradient of the scores before scaling. */
WN_SHARED void differentiate_softmax(wn_dtype dtype, const wn_attention_block *b, strip s, scores weights,
                                     scores slopes) {
    lanes scale = lanes_of(dtype, b->scale);
    for (int v = 0; v < s.vectors; v++) {
        lanes log_sum = ((lanes *)part_of(b, b->log_sums, 1, s.first))[v];
        lanes dot = ((lanes *)part_of(b, b->dots, 1, s.first))[v];
        for (int64_t key = 0; key < s.keys; key++) {
            lanes excess = lanes_multiply(dtype, lanes_subtract(dtype, slopes[key][v], dot), scale);
            weights[key][v] = lanes_exp_below(dtype, weights[key][v], log_sum);
            slopes[key][v] = lanes_multiply(dtype, weights[key][v], excess);
        }
    }
}

WN_SHARED void step_backward_as(wn_dtype dtype, const wn_attention_block *b) {
    const lanes one = lanes_of(dtype, 1), ones[VECTORS] = {one, one, one};
    memset(b->k_sums, 0, (size_t)(b->keys * padded_bytes(b, b->width)));
    memset(b->v_sums, 0, (size_t)(b->keys * padded_bytes(b, b->value_width)));
    for (int64_t first = 0; first < b->queries; first += strip_length(b)) {
        strip s = strip_at(b, first);
        if (s.keys == 0) continue;
        scores weights, slopes;
        find_scores(dtype, b, s, weights);
        dot_rows(b, s, slopes, b->v, b->gradient_strips, b->value_width);
        differentiate_softmax(dtype, b, s, weights, slopes);
        add_to_keys(b, s, b->v_sums, weights, b->gradient, b->value_width, ones);
        add_to_keys(b, s, b->k_sums, slopes, b->q, b->width, ones);
        mix_rows(b, s, slopes, b->k, b->width, ones);
    }
    deposit(dtype, b, b->k_gradient, b->k_pitch, b->k_sums, b->width);
    deposit(dtype, b, b->v_gradient, b->v_pitch, b->v_sums, b->value_width);
}

static void begin_forward(const wn_attention_block *b) {
    b->dtype == WN_FLOAT32 ? begin_forward_as(WN_FLOAT32, b) : begin_forward_as(WN_FLOAT64, b);
}

static void step_forward(const wn_attention_block *b) {
    b->dtype == WN_FLOAT32 ? step_forward_as(WN_FLOAT32, b) : step_forward_as(WN_FLOAT64, b);
}

static void end_forward(const wn_attention_block *b) {
    b->dtype == WN_FLOAT32 ? end_forward_as(WN_FLOAT32, b) : end_forward_as(WN_FLOAT64, b);
}

static void begin_few(const wn_attention_block *b) {
    b->dtype == WN_FLOAT32 ? begin_few_as(WN_FLOAT32, b) : begin_few_as(WN_FLOAT64, b);
}

static void step_few(const wn_attention_block *b) {
    b->dtype == WN_FLOAT32 ? step_few_as(WN_FLOAT32, b) : step_few_as(WN_FLOAT64, b);
}

static void end_few(const wn_attention_block *b) {
    b->dtype == WN_FLOAT32 ? end_few_as(WN_FLOAT32, b) : end_few_as(WN_FLOAT64, b);
}

static void begin_backward(const wn_attention_block *b) {
    b->dtype == WN_FLOAT32 ? begin_backward_as(WN_FLOAT32, b) : begin_backward_as(WN_FLOAT64, b);
}

static void step_backward(const wn_attention_block *b) {
    b->dtype == WN_FLOAT32 ? step_backward_as(WN_FLOAT32, b) : step_backward_as(WN_FLOAT64, b);
}

static void end_backward(const wn_attention_block *b) {
    from_strips(b, b->result, b->result_strips, b->width);
}

const wn_attention_kernels WN_BUILT_AS(wn_attention_portable,
                                       wn_attention_avx2) = {{begin_forward, step_forward, end_forward},
                                                             {begin_few, step_few, end_few},
                                                             {begin_backward, step_backward, end_backward}};

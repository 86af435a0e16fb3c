/* The products that BLAS does not do, or not well: integers, a few vectors, and tiny matrices.
 * Block sizes and the dtype are constants after inlining, so a block's sums stay in registers. */
#include "cpu/matmul/product.h"

#include "cpu/isa.h"
#include "cpu/matmul/kernels/multiply_add.h"

enum {
    BLOCK = 4,
    /* A few rows of `a` use each row of `b` once, straight from memory, where few stripes prefetch best. */
    UNCACHED_DEPTH = 8,
    CACHED_DEPTH = 128
};

WN_SHARED lanes load(const char *from, int64_t bytes) {
    return bytes == LANE_BYTES ? lanes_load(from) : lanes_load_part(from, bytes);
}

WN_SHARED void deposit(wn_dtype dtype, char *to, lanes sum, int64_t bytes, bool accumulate) {
    if (accumulate) sum = lanes_add(dtype, sum, load(to, bytes));
    if (bytes == LANE_BYTES) {
        lanes_store(to, sum);
    } else {
        lanes_store_part(to, sum, bytes);
    }
}

WN_SHARED const char *line_of_b(wn_dtype dtype, const wn_product *p, int64_t line, int64_t step) {
    return (const char *)p->b.data + (p->b_starts ? p->b_starts[line] : line * step) * wn_width(dtype);
}

WN_SHARED void dot_step(wn_dtype dtype, lanes *sums, int count, const char *row, const char *const *columns,
                        int64_t at, int64_t bytes) {
    lanes factor = load(row + at, bytes);
    for (int j = 0; j < count; j++) {
        sums[j] = lanes_multiply_add(dtype, factor, load(columns[j] + at, bytes), sums[j]);
    }
}

/* c[i, j] for `count` columns from j. */
WN_SHARED void dot_block(wn_dtype dtype, const wn_product *p, int64_t i, int64_t j, int count) {
    int64_t width = wn_width(dtype), bytes = p->k * width, at = 0;
    const char *row = (const char *)p->a.data + i * p->a.row_step * width;
    const char *columns[BLOCK];
    for (int v = 0; v < count; v++) columns[v] = line_of_b(dtype, p, j + v, p->b.column_step);
    lanes even[BLOCK] = {0}, odd[BLOCK] = {0};
    for (; at + 2 * LANE_BYTES <= bytes; at += 2 * LANE_BYTES) {
        dot_step(dtype, even, count, row, columns, at, LANE_BYTES);
        dot_step(dtype, odd, count, row, columns, at + LANE_BYTES, LANE_BYTES);
    }
    if (at + LANE_BYTES <= bytes) {
        dot_step(dtype, even, count, row, columns, at, LANE_BYTES);
        at += LANE_BYTES;
    }
    if (at < bytes) dot_step(dtype, odd, count, row, columns, at, bytes - at);
    char *c = (char *)p->c + (i * p->c_step + j) * width;
    for (int v = 0; v < count; v++) even[v] = lanes_add(dtype, even[v], odd[v]);
#ifdef WN_BUILD_AVX2
    if (count == BLOCK) {
        deposit(dtype, c, lanes_four_totals(dtype, even), BLOCK * width, p->accumulate);
        return;
    }
#endif
    for (int v = 0; v < count; v++)
        deposit(dtype, c + v * width, lanes_total(dtype, even[v]), width, p->accumulate);
}

WN_SHARED void dots_as(wn_dtype dtype, const wn_product *p) {
    int64_t j = 0;
    for (; j + BLOCK <= p->n; j += BLOCK) {
        for (int64_t i = 0; i < p->m; i++) dot_block(dtype, p, i, j, BLOCK);
    }
    for (; j < p->n; j++) {
        for (int64_t i = 0; i < p->m; i++) dot_block(dtype, p, i, j, 1);
    }
}

/* `rows` rows of c, by `vectors` registers that hold `bytes` each, starting `at` bytes into the rows. */
WN_SHARED void row_block(wn_dtype dtype, const wn_product *p, int rows, int64_t at, int vectors,
                         int64_t bytes) {
    int64_t width = wn_width(dtype);
    lanes sums[2][BLOCK] = {0};
    for (int64_t d = 0; d < p->k; d++) {
        const char *a = (const char *)p->a.data + d * p->a.column_step * width;
        const char *b = line_of_b(dtype, p, d, p->b.row_step) + at;
        lanes first = load(b, bytes), second = vectors == 2 ? load(b + LANE_BYTES, bytes) : first;
        for (int i = 0; i < rows; i++) {
            lanes factor = lanes_repeat(dtype, a + i * p->a.row_step * width);
            sums[0][i] = lanes_multiply_add(dtype, factor, first, sums[0][i]);
            if (vectors == 2) sums[1][i] = lanes_multiply_add(dtype, factor, second, sums[1][i]);
        }
    }
#pragma GCC unroll 4
    for (int i = 0; i < rows; i++) {
        char *c = (char *)p->c + i * p->c_step * width + at;
        deposit(dtype, c, sums[0][i], bytes, p->accumulate);
        if (vectors == 2) deposit(dtype, c + LANE_BYTES, sums[1][i], bytes, p->accumulate);
    }
}

WN_SHARED void row_band(wn_dtype dtype, const wn_product *whole, int64_t first, int rows) {
    int64_t width = wn_width(dtype), bytes = whole->n * width, at = 0;
    wn_product p = *whole;
    p.a.data = (const char *)p.a.data + first * p.a.row_step * width;
    p.c = (char *)p.c + first * p.c_step * width;
    for (; at + 2 * LANE_BYTES <= bytes; at += 2 * LANE_BYTES) row_block(dtype, &p, rows, at, 2, LANE_BYTES);
    if (at + LANE_BYTES <= bytes) row_block(dtype, &p, rows, at, 1, LANE_BYTES);
    int64_t rest = bytes % LANE_BYTES;
    if (rest) row_block(dtype, &p, rows, bytes - rest, 1, rest);
}

WN_SHARED void rows_as(wn_dtype dtype, const wn_product *p) {
    int64_t i = 0;
    for (; i + BLOCK <= p->m; i += BLOCK) row_band(dtype, p, i, BLOCK);
    for (; i < p->m; i++) row_band(dtype, p, i, 1);
}

WN_SHARED void stacked_as(wn_dtype dtype, wn_product p, int64_t count, bool dots) {
    int64_t width = wn_width(dtype);
    for (;;) {
        if (dots) {
            dots_as(dtype, &p);
        } else {
            rows_as(dtype, &p);
        }
        if (--count == 0) return;
        p.a.data = (const char *)p.a.data + p.m * p.k * width;
        p.b.data = (const char *)p.b.data + p.k * p.n * width;
        p.c = (char *)p.c + p.m * p.n * width;
    }
}

static void multiply(const wn_product *p, int64_t count, bool dots) {
    switch (p->dtype) {
    case WN_FLOAT32: stacked_as(WN_FLOAT32, *p, count, dots); break;
    case WN_FLOAT64: stacked_as(WN_FLOAT64, *p, count, dots); break;
    case WN_INT32: stacked_as(WN_INT32, *p, count, dots); break;
    default: stacked_as(WN_INT64, *p, count, dots);
    }
}

static void by_dots(const wn_product *product) {
    multiply(product, 1, true);
}

static void by_rows(const wn_product *product) {
    int64_t width = wn_width(product->dtype), depth = product->m <= BLOCK ? UNCACHED_DEPTH : CACHED_DEPTH;
    if (product->n * width <= 4 * LANE_BYTES) depth = CACHED_DEPTH;
    wn_product p = *product;
    for (int64_t d = 0; d < product->k; d += depth) {
        p.k = wn_min(depth, product->k - d);
        p.a.data = (const char *)product->a.data + d * p.a.column_step * width;
        if (product->b_starts) {
            p.b_starts = product->b_starts + d;
        } else {
            p.b.data = (const char *)product->b.data + d * p.b.row_step * width;
        }
        multiply(&p, 1, false);
        p.accumulate = true;
    }
}

static void stacked(const wn_product *first, int64_t count) {
    multiply(first, count, first->n == 1);
}

const wn_product_kernels WN_BUILT_AS(wn_product_portable, wn_product_avx2) = {by_dots, by_rows, stacked};

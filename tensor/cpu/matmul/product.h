/* Kernels that multiply panels: pieces of matrices in a compute dtype, small enough for a cache. */
#ifndef WN_CPU_MATMUL_PRODUCT_H
#define WN_CPU_MATMUL_PRODUCT_H

#include "core/map.h"

/* Element (i, j) is at data + i * row_step + j * column_step, counted in elements. */
typedef struct wn_panel {
    const void *data;
    int64_t row_step, column_step;
} wn_panel;

/* c[m, n] = a[m, k] times b[k, n], or c plus that if `accumulate`. c's rows are `c_step` elements apart. */
typedef struct wn_product {
    wn_dtype dtype;
    int64_t m, n, k;
    wn_panel a, b;
    /* NULL, or where each contiguous line of b starts, in place of b's step between lines. Not for BLAS. */
    const int64_t *b_starts;
    void *c;
    int64_t c_step;
    bool accumulate;
} wn_product;

typedef struct wn_product_kernels {
    /* For an `a` whose rows are contiguous and a `b` whose columns are. */
    void (*by_dots)(const wn_product *product);
    /* For any `a` and a `b` whose rows are contiguous. */
    void (*by_rows)(const wn_product *product);
    /* So many products of row-major matrices, each of which directly follows the one before. */
    void (*stacked)(const wn_product *first, int64_t count);
} wn_product_kernels;

extern const wn_product_kernels wn_product_portable, wn_product_avx2;

/* `count` lines of `length` values that packed codes of up to 8 bits pick from tables of float32 or 16-bit
 * floats. Line i starts at entry first + i * step, and its table at element tables[i] of `centroids`. */
typedef struct wn_coded_lines {
    const wn_map *codes;
    const char *centroids;
    wn_dtype dtype;
    const int64_t *tables;
    int64_t readable; /* elements of `centroids` up to this one may be loaded, even past a table's end */
    int64_t first, step, count, length;
} wn_coded_lines;

enum { WN_LINES_AT_ONCE = 256 };

WN_SHARED bool wn_has_new_table(const wn_coded_lines *lines, int64_t line) {
    return line == 0 || lines->tables[line] != lines->tables[line - 1];
}

typedef struct wn_coded_kernels {
    /* Writes the lines one after another. */
    void (*expand)(const wn_coded_lines *lines, float *to);
    /* Reorders a vector in place, as `dots` needs it for these lines and any later ones. May be NULL. */
    void (*arrange)(const wn_coded_lines *lines, float *vector);
    /* Adds line i dot vector v to sums[v * sum_step + i]. The arranged vectors follow one another. */
    void (*dots)(const wn_coded_lines *lines, const float *vectors, int64_t vector_count, float *sums,
                 int64_t sum_step);
} wn_coded_kernels;

extern const wn_coded_kernels wn_coded_portable, wn_coded_avx2, wn_coded_avx512;

#endif

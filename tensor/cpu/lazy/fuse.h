/* The quick way to run a program of plain float32 arithmetic: see cpu/lazy/kernels/fused.h. */
#ifndef WN_CPU_LAZY_FUSE_H
#define WN_CPU_LAZY_FUSE_H

#include "core/program.h"
#include "cpu/lazy/kernels/fused.h"

/* False if the program has a step that the interpreter lacks, or is too large for it. With `counts`, it adds
 * up the condition of the last step. */
bool wn_fuse(wn_fused *code, const wn_program *program, const wn_iterator *leaves, bool counts);

/* Returns whether the leaf is then read as one element for each block. */
bool wn_lay_out_blocks(wn_block_layout *blocks, const wn_iterator *leaf);

/* Whether every leaf has a block layout. */
bool wn_all_in_place(const wn_fused *code);

typedef struct wn_totals {
    double sum;
    int64_t true_count;
} wn_totals;

/* The elements that one run of a program computes: some pieces, or with no list those from `first` on. */
typedef struct wn_strip {
    wn_pieces pieces;
    int64_t first, count;
} wn_strip;

/* Computes a strip of whole blocks, at most a tile, as float32 or bool, into `to` or else into the sum. False
 * if it cannot, since a block of a leaf that repeats lies on two lines. */
bool wn_run_fused(const wn_fused *code, const wn_iterator *leaves, const wn_strip *where, wn_dtype dtype,
                  void *to, wn_totals *totals);

/* For code that is all in place, and any number of rows of whole blocks, each at most a tile. One of the sums
 * is wanted, and the other is NULL. Returns the count. */
int64_t wn_add_up_in_place(const wn_fused *code, const wn_iterator *leaves, int64_t first, int64_t rows,
                           int64_t width, double *row_sums, float *column_sums);

/* Sums the most of a range that it can take from several stripes at once, which memory serves faster than
 * one. Returns how many elements that was: none, unless every leaf is one run or one element. */
int64_t wn_sum_stripes(const wn_fused *code, const wn_iterator *leaves, int64_t first, int64_t count,
                       wn_totals *totals);

#endif

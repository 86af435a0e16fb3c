/* Reading a stack of matrices, which may be any view, one bounded panel at a time. */
#ifndef WN_CPU_MATMUL_PANEL_H
#define WN_CPU_MATMUL_PANEL_H

#include "core/layout.h"
#include "cpu/matmul/product.h"

typedef enum wn_panel_access {
    WN_PANEL_IN_PLACE,
    WN_PANEL_LISTED, /* each line is in place, but a map says where */
    WN_PANEL_CODED,  /* each line is a run of packed codes into one table */
    WN_PANEL_COPIED
} wn_panel_access;

/* The last two dimensions of the array are the matrices'. Panels come as contiguous lines, which are their
 * rows, or their columns if `by_columns`. */
typedef struct wn_matrices {
    wn_array array;
    wn_dtype compute; /* of panels */
    bool by_columns;
    wn_panel_access access;
} wn_matrices;

/* Part of matrix number `batch`. */
typedef struct wn_region {
    int64_t batch, row, rows, column, columns;
} wn_region;

/* Whether the matrices' elements lie closer together down a column than along a row. */
bool wn_prefers_columns(const wn_layout *layout);

/* Sets the other fields from the array. With `for_blas`, only steps that BLAS accepts are used in place. */
void wn_matrices_prepare(wn_matrices *matrices, wn_dtype compute, bool by_columns, bool for_blas);

/* The region in the compute dtype: where it lies, or else copied to `scratch`. */
wn_panel wn_panel_read(const wn_matrices *matrices, const wn_region *region, void *scratch);

/* For listed matrices, with no copy: writes where each of the region's lines starts, and returns the origin.
 */
wn_panel wn_panel_list(const wn_matrices *matrices, const wn_region *region, int64_t *starts);

/* The reverse of wn_panel_read, for matrices by rows that are not in place. */
void wn_panel_write(const wn_matrices *matrices, const wn_region *region, const void *from);

/* Walks a region of coded matrices in runs of lines, and finds each line's table. */
typedef struct wn_coded_walk {
    wn_array lines;
    wn_coded_lines run;
    int64_t line; /* the run's first */
    int64_t tables[WN_LINES_AT_ONCE];
} wn_coded_walk;

void wn_coded_walk_begin(wn_coded_walk *walk, const wn_matrices *matrices, const wn_region *region);

/* False after the last run. */
bool wn_coded_walk_next(wn_coded_walk *walk);

/* The product, in which `b` is a region of coded matrices by columns and is never expanded. `a` is
 * `vectors`, whose rows follow one another, and which this reorders. */
void wn_multiply_coded(const wn_product *product, float *vectors, const wn_matrices *b,
                       const wn_region *region);

#endif

/* Adding a product into a codebook's layout, where the many elements of a row fall into a few bins. */
#ifndef WN_CPU_MATMUL_BINS_H
#define WN_CPU_MATMUL_BINS_H

#include "core/context.h"
#include "core/layout.h"

/* Whether `out`, of floats, has coded rows that are long beside their tables, and the product is computed in
 * float32. */
bool wn_cpu_has_bins(const wn_array *out, wn_dtype product);

/* Adds a times b to such an `out`. Each row's sums are taken in double precision. */
bool wn_cpu_add_to_bins(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b);

#endif

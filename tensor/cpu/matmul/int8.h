/* A matrix of codes times a few vectors, with both rounded to bytes. A centroid is off by at most 1/254 of
 * the largest in its codebook, and an element of a vector by 1/126 of the largest among four. */
#ifndef WN_CPU_MATMUL_INT8_H
#define WN_CPU_MATMUL_INT8_H

#include "core/context.h"
#include "core/layout.h"
#include "cpu/matmul/product.h"

enum { WN_ROUNDED_BLOCK = 32, WN_LARGEST_VALUE = 63, WN_LARGEST_CENTROID = 127, WN_ZERO_BYTE = 128 };

/* Part of a vector, in the order in which codes are unpacked. Element i is values[i] * scales[i / 4]. Values
 * have 7 bits, so that two products with unsigned bytes add up within 16. */
typedef struct wn_rounded_block {
    int8_t values[WN_ROUNDED_BLOCK];
    float scales[WN_ROUNDED_BLOCK / 4];
} wn_rounded_block;

typedef struct wn_rounded_vector {
    wn_rounded_block *blocks; /* an even number, aligned to a cache line */
    float sum;
} wn_rounded_vector;

/* For lines of whole blocks that start at whole bytes. The portable table's entries are NULL. */
typedef struct wn_int8_kernels {
    void (*round)(const float *vector, int64_t length, int bits, wn_rounded_vector *to);
    /* Sets sums[i] to line i dot the vector, for at most WN_LINES_AT_ONCE lines. */
    void (*dots)(const wn_coded_lines *lines, const wn_rounded_vector *vector, float *sums);
} wn_int8_kernels;

extern const wn_int8_kernels wn_int8_portable, wn_int8_avx2, wn_int8_avx512;

bool wn_cpu_suits_int8(const wn_array *matrix);

/* out[count, rows] = vectors[count, columns] times the matrix's transpose. */
bool wn_cpu_linear_int8(wn_context *cx, float *out, const float *vectors, int64_t count,
                        const wn_array *matrix);

#endif

/* Plain loops, which the compiler turns into each instruction set's vectors. */
#include "cpu/cluster/rows.h"

#include "cpu/isa.h"

#include <string.h>

static void add_scaled(float *restrict to, const float *restrict from, float factor, int64_t count) {
    for (int64_t i = 0; i < count; i++) to[i] += from[i] * factor;
}

static void sum_by_code(float *restrict sums, int64_t k, const float *restrict matrix, const uint16_t *codes,
                        int64_t n) {
    memset(sums, 0, (size_t)(k * n) * sizeof *sums);
    for (int64_t j = 1; j < n; j++) {
        float *sum = sums + codes[j] * n;
        for (int64_t i = 0; i < j; i++) sum[i] += matrix[j * n + i];
    }
}

const wn_hessian_kernels WN_BUILT_AS(wn_hessian_portable, wn_hessian_avx2) = {add_scaled, sum_by_code};

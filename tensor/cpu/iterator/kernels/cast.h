/* Casts between different dtypes, of elements that lie side by side. */
#ifndef WN_CPU_ITERATOR_KERNELS_CAST_H
#define WN_CPU_ITERATOR_KERNELS_CAST_H

#include "cpu/isa.h"

typedef struct wn_cast_kernels {
    void (*cast)(void *to, wn_dtype to_dtype, const void *from, wn_dtype from_dtype, int64_t count);
} wn_cast_kernels;

extern const wn_cast_kernels wn_cast_portable, wn_cast_avx2;

#endif

/* The loops that a program needs beside those of single operations. No kernel stores past its result. */
#ifndef WN_CPU_LAZY_KERNELS_STRIPS_H
#define WN_CPU_LAZY_KERNELS_STRIPS_H

#include "cpu/isa.h"
#include "cpu/iterator/iterator.h"

typedef struct wn_strip_kernels {
    /* The pieces' `firsts` count elements from `data`. A piece is a run, or its first element repeated. */
    void (*gather)(char *to, const char *data, wn_pieces pieces, int width);
    void (*repeat)(char *to, const char *data, wn_pieces pieces, int width);
    /* How many bytes are not zero. */
    int64_t (*count)(const uint8_t *bytes, int64_t count);
} wn_strip_kernels;

extern const wn_strip_kernels wn_strips_portable, wn_strips_avx2;

static inline const wn_strip_kernels *wn_strips(void) {
    return WN_CHOSEN(wn_strips_portable, wn_strips_avx2);
}

#endif

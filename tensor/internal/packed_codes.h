/* For a host that keeps a codebook's codes in its own memory, packed as in a file. Not public. */
#ifndef WN_INTERNAL_PACKED_CODES_H
#define WN_INTERNAL_PACKED_CODES_H

#include "winnow/types.h"

/* The zero bytes that follow a host's codes. */
enum { WN_CODES_MARGIN = 64 };

/* A codebook view's codes as uint8 on the CPU, with no margin. They may be its own, so only read them. */
WN_API wn_tensor *wn_packed_codes(wn_context *cx, const wn_tensor *x);

/* A codebook matrix that shares `codes`. Each codebook serves `group` rows, or all if that is 0. It has a
 * centroid for every code of its width, so that no code needs checking. */
WN_API wn_tensor *wn_codebook_of_packed(wn_context *cx, const wn_tensor *centroids, const wn_tensor *codes,
                                        int64_t rows, int64_t columns, int64_t group);

#endif

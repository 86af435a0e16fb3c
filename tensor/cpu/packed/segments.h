/* Finding segments by their dense int64 ends, which the engine has checked. */
#ifndef WN_CPU_PACKED_SEGMENTS_H
#define WN_CPU_PACKED_SEGMENTS_H

#include "core/layout.h"

typedef struct wn_segments {
    const int64_t *ends;
    int64_t count;
} wn_segments;

static inline wn_segments wn_segments_of(const wn_array *ends) {
    return (wn_segments){(const int64_t *)ends->data + ends->layout.offset, wn_layout_numel(&ends->layout)};
}

/* For `count` itself, the end of the last. */
static inline int64_t wn_segment_start(wn_segments all, int64_t segment) {
    return segment > 0 ? all.ends[segment - 1] : 0;
}

/* The first segment that starts at this row or later, or `count`. */
static inline int64_t wn_segment_from(wn_segments all, int64_t row) {
    int64_t low = 0, high = all.count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (wn_segment_start(all, middle) < row) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

#endif

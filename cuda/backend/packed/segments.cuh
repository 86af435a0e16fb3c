/* Segments as kernels read them. Lengths are checked by rules, which report late, so ends may be anything.
 * They are clamped so that segments stay within the rows and still cover them all. */
#ifndef WN_CUDA_PACKED_SEGMENTS_CUH
#define WN_CUDA_PACKED_SEGMENTS_CUH

#include "common/addressing.cuh"

struct Range {
    int64_t begin, end;

    __device__ int64_t length() const {
        return end - begin;
    }
};

struct Segments {
    const int64_t *ends;
    int64_t count, rows;

    __device__ int64_t end_of(int64_t segment) const {
        return segment < 0 ? 0 : segment == count - 1 ? rows : wn_max(0, wn_min(ends[segment], rows));
    }

    __device__ Range operator[](int64_t segment) const {
        int64_t begin = end_of(segment - 1);
        return {begin, wn_max(begin, end_of(segment))};
    }

    __device__ int64_t holding(int64_t row) const {
        int64_t low = 0, high = count - 1;
        while (low < high) {
            int64_t middle = low + (high - low) / 2;
            if (end_of(middle) <= row) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }
};

inline Segments segments_of(const wn_array &ends, int64_t rows) {
    return {(const int64_t *)first_element(ends), wn_layout_numel(&ends.layout), rows};
}

#endif

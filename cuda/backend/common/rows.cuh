/* An operand as rows of `width` elements in row-major order. Where a row's elements are evenly spaced, its
 * start is found once, so a map is read once for each row and not for each element. */
#ifndef WN_CUDA_COMMON_ROWS_CUH
#define WN_CUDA_COMMON_ROWS_CUH

#include "common/addressing.cuh"
#include "common/elements.cuh"

struct Rows {
    Operand all;
    int64_t width, step; /* the step is in bytes */
    bool is_even;

    /* What `get` needs of a row: its first element's offset in bytes if it is even, and else its number. */
    __device__ int64_t find(int64_t row) const {
        return is_even ? all.addresses[row * width] * all.width : row * width;
    }

    template <class T> __device__ T get(int64_t found, int64_t column) const {
        return load<T>(is_even ? all.data + found + column * step : all.target(found + column), all.dtype);
    }
};

inline Rows rows_of(const wn_array &array, int64_t width) {
    wn_layout layout = array.layout;
    wn_layout_coalesce(&layout);
    int last = layout.ndim - 1;
    bool is_even = layout.shape[last] % width == 0 && !wn_layout_is_mapped(&layout, last);
    return {operand_of(array), width, layout.strides[last] * wn_width(array.dtype), is_even};
}

#endif

/* Layouts as kernels read them: a row-major position becomes an address by multiplications alone. Each
 * operand is coalesced by itself, so a dense one costs nothing beside a strided one. Kernels take these as
 * __grid_constant__ parameters, which lets them index the arrays without a copy. */
#ifndef WN_CUDA_COMMON_ADDRESSING_CUH
#define WN_CUDA_COMMON_ADDRESSING_CUH

#include "runtime/runtime.cuh"

/* Divides numbers below 2^63 by multiplying with the reciprocal, rounded up. */
class Divisor {
  public:
    Divisor() = default;
    Divisor(int64_t size);

    __host__ __device__ int64_t size() const {
        return (int64_t)(size_and_shift >> 8);
    }

    __device__ int64_t quotient(int64_t n) const {
        return (int64_t)(__umul64hi(2 * (uint64_t)n, reciprocal) >> (size_and_shift & 63));
    }

  private:
    uint64_t reciprocal, size_and_shift;
};

/* The same in 32 bits, for numbers and sizes below 2^31. */
struct NarrowDivisor {
    uint32_t reciprocal, shift;

    NarrowDivisor() = default;
    NarrowDivisor(int64_t size);

    __device__ uint32_t quotient(uint32_t n) const {
        return __umulhi(2 * n, reciprocal) >> shift;
    }
};

/* Out of line, because it is long and every kernel has several places that might need it. */
static __device__ __noinline__ __attribute__((unused)) int64_t bitmap_entry(void *words, int64_t *ranks,
                                                                            int64_t limit, int64_t k) {
    wn_map map = {nullptr, words, ranks, nullptr, 0, limit, WN_BITMAP, 1};
    return wn_bitmap_entry(&map, k);
}

/* The part of a wn_map that reading it needs. */
struct Map {
    void *data;
    int64_t *ranks;
    const int32_t *spoiled;
    int64_t limit;
    wn_encoding encoding;
    int bits;

    __device__ int64_t operator[](int64_t k) const {
        if (encoding == WN_BITMAP) return bitmap_entry(data, ranks, limit, k);
        wn_map map = {
            nullptr, data, nullptr, nullptr, 0, limit, encoding == WN_PACKED ? WN_PACKED : WN_BORROWED, bits};
        return wn_map_entry(&map, k);
    }

    __device__ bool is_spoiled() const {
        return spoiled && *spoiled;
    }
};

struct Term {
    Map map;
    int64_t scale, offset, strides[WN_MAX_DIMS];
};

/* Up to three dimensions and one term, in 32 bits and with no loop. No remainder is taken: position k adds
 * k * stride, and each time that it passes the end of a dimension, a jump. Sums wrap on their way. */
struct Shallow {
    struct alignas(16) Level {
        NarrowDivisor positions; /* in one step of the next dimension out */
        uint32_t jump, entry_jump;
    } levels[2];
    uint32_t stride, entry_stride;
    /* Unless the mask is 0, the map's entries are 2^entry_shift bits each, so none spans two words. */
    uint32_t entry_mask, entry_shift;

    __device__ int64_t address(uint32_t k, int term_count, const Term &term) const {
        uint32_t middle = levels[0].positions.quotient(k), outer = levels[1].positions.quotient(k);
        int64_t sum = (int32_t)(k * stride + middle * levels[0].jump + outer * levels[1].jump);
        if (term_count == 0) return sum;
        uint32_t entry = (uint32_t)term.offset + k * entry_stride + middle * levels[0].entry_jump +
                         outer * levels[1].entry_jump;
        if (!entry_mask) return sum + term.scale * term.map[entry];
        uint32_t word = ((const uint32_t *)term.map.data)[entry >> (5 - entry_shift)];
        return sum + term.scale * (word >> (entry << entry_shift & 31) & entry_mask);
    }
};

/* Dimensions run from the innermost outwards, and the outermost needs no size. */
struct Addressing {
    enum { FLAT, SHALLOW, DEEP } form; /* FLAT has one dimension and no terms */
    int inner_dims, term_count;
    Shallow shallow;
    int64_t offset, strides[WN_MAX_DIMS];
    Divisor sizes[WN_MAX_DIMS - 1];
    Term terms[WN_MAX_TERMS];

    __device__ int64_t operator[](int64_t k) const {
        if (form == FLAT) return offset + k * strides[0];
        return offset + (form == SHALLOW ? shallow.address(k, term_count, terms[0]) : deep_address(k));
    }

    __device__ bool is_spoiled() const {
#pragma unroll 1
        for (int t = 0; t < term_count; t++)
            if (terms[t].map.is_spoiled()) return true;
        return false;
    }

  private:
    __device__ __noinline__ int64_t deep_address(int64_t k) const {
        int64_t sum = dot(strides, k);
#pragma unroll 1
        for (int t = 0; t < term_count; t++)
            sum += terms[t].scale * terms[t].map[terms[t].offset + dot(terms[t].strides, k)];
        return sum;
    }

    __device__ int64_t dot(const int64_t *steps, int64_t k) const {
        int64_t sum = 0;
#pragma unroll 1
        for (int d = 0; d < inner_dims; d++) {
            int64_t outer = sizes[d].quotient(k);
            sum += (k - outer * sizes[d].size()) * steps[d];
            k = outer;
        }
        return sum + k * steps[inner_dims];
    }
};

struct Operand {
    uint4 constant; /* repeated to fill the widest unit */
    char *data;
    wn_dtype dtype;
    int width; /* the bytes at one position: several elements, once widened */
    Addressing addresses;

    __device__ const void *source(int64_t k) const {
        return data ? target(k) : (const void *)&constant;
    }

    __device__ void *target(int64_t k) const {
        return data + addresses[k] * width;
    }
};

Map map_of(const wn_map &map);
Addressing addressing_of(const wn_layout &layout);

/* The array with `unit` bytes at each position, where that is no more than its widest_unit. */
Operand operand_of(const wn_array &array, int unit);

inline Operand operand_of(const wn_array &array) {
    return operand_of(array, wn_width(array.dtype));
}

/* The most bytes, up to 16, that always lie together and aligned, and that divide `run` elements. */
int widest_unit(const wn_array &array, int64_t run);

/* Of `count` positions in all, how many in a row are one stride apart. */
int64_t even_run(const Addressing &addresses, int64_t count);

/* The first element, if the array is dense, and else NULL. */
char *dense_data(const wn_array &array);

/* The first element of an array that has no terms. */
inline char *first_element(const wn_array &array) {
    return array.data + array.layout.offset * wn_width(array.dtype);
}

wn_array dense_array(void *data, wn_dtype dtype, int ndim, const int64_t *shape);

/* Whether the array is all the rows that one bitmap selects, in order. If so, gives what it selects them
 * from. */
bool as_selection(const wn_array &array, wn_array *whole, wn_selection *rows);

/* The dimensions whose bits are set in `dims` moved after the others. */
wn_array moved_last(const wn_array &array, uint32_t dims);

/* If the array lies together along another dimension than its last, as a transpose does, that one; else -1.
 */
int crosswise_dim(const wn_array &array);

/* The product of the sizes of dimensions [first, end). */
int64_t size_between(const wn_layout &layout, int first, int end);

/* Permutes arrays of one shape alike, so that neighbouring threads touch neighbouring elements of the first.
 */
void follow_memory(wn_array *arrays, int count);

#endif

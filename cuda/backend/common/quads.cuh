/* A thread works on a quad: up to four positions of one run, `gap` apart. It finds their address and tests
 * their dtype once. Where they lie together and aligned the gap is 1 and they move as a vector; elsewhere a
 * wider gap leaves neighbouring elements to neighbouring threads. */
#ifndef WN_CUDA_COMMON_QUADS_CUH
#define WN_CUDA_COMMON_QUADS_CUH

#include "common/addressing.cuh"
#include "common/elements.cuh"

enum { QUAD = 4, WHOLE_QUAD = (1 << QUAD) - 1 };

template <class T> struct alignas(QUAD * sizeof(T) < 16 ? QUAD * sizeof(T) : 16) Quad { T at[QUAD]; };

/* The positions first + i * gap for each bit i that is set in `valid`. */
struct Span {
    int64_t first;
    unsigned valid;

    __device__ bool has(int i) const {
        return valid >> i & 1;
    }
};

/* Calls `action` with the number of each valid position, and tests only once in a whole quad. */
template <class Action> __device__ void for_valid(unsigned valid, Action action) {
    if (valid == WHOLE_QUAD) {
#pragma unroll
        for (int i = 0; i < QUAD; i++) action(i);
        return;
    }
#pragma unroll
    for (int i = 0; i < QUAD; i++)
        if (valid >> i & 1) action(i);
}

/* A span of as many positions as are among the next `left`. */
__device__ inline Span span_within(int64_t first, int64_t gap, int64_t left) {
    if (left > (QUAD - 1) * gap) return {first, WHOLE_QUAD};
    return {first, left > 2 * gap ? 7U : left > gap ? 3U : left > 0 ? 1U : 0U};
}

/* Cuts positions into runs of one length, and each run into quads. */
struct Runs {
    int64_t length, gap;
    Divisor quads; /* in a run */

    Runs() = default;
    Runs(int64_t run, bool together)
        : length(run), gap(together ? 1 : wn_ceil_div(run, QUAD)), quads(wn_ceil_div(run, QUAD)) {}

    /* The quads of `count` positions, a whole number of runs. */
    int64_t quads_in(int64_t count) const {
        return count / length * quads.size();
    }

    __device__ Span span(int64_t run, int64_t quad) const {
        int64_t offset = gap == 1 ? quad * QUAD : quad;
        return span_within(run * length + offset, gap, length - offset);
    }

    __device__ Span operator[](int64_t quad) const {
        int64_t run = quads.quotient(quad);
        return span(run, quad - run * quads.size());
    }
};

/* Where the elements of a quad are. */
struct Pointers {
    enum Spacing { VECTOR, SAME, EVEN, ANY };
    char *at[QUAD];
    unsigned valid;
    Spacing spacing;
};

struct QuadOperand : Operand {
    Pointers::Spacing spacing;
    int64_t gap, step; /* between the elements of a quad, in positions and, unless ANY, in bytes */

    __device__ Pointers locate(Span span) const {
        if (spacing == Pointers::ANY) return locate_each(span);
        char *first = (char *)source(span.first);
        if (spacing == Pointers::SAME || (spacing == Pointers::VECTOR && span.valid == WHOLE_QUAD))
            return {{first, first, first, first}, span.valid, spacing};
        return {{first, first + step, first + 2 * step, first + 3 * step}, span.valid, Pointers::EVEN};
    }

  private:
    /* A loop that shifts its results along, so that the code for an address appears once. */
    __device__ Pointers locate_each(Span span) const {
        Pointers found = {{}, span.valid, Pointers::ANY};
#pragma unroll 1
        for (int i = 31 - __clz(span.valid); i >= 0; i--)
            found.at[3] = found.at[2], found.at[2] = found.at[1], found.at[1] = found.at[0],
            found.at[0] = (char *)target(span.first + i * gap);
        return found;
    }
};

/* For the quads that `runs` makes. */
QuadOperand quads_of(const wn_array &array, const Runs &runs);

/* For quads of a given gap that start anywhere, and stay within runs of `length`. */
QuadOperand quads_apart(const wn_array &array, int64_t length, int64_t gap);

/* Runs that divide `length`, itself a product of last dimensions, and suit all the arrays, of one shape. */
Runs runs_for(const wn_array *arrays, int count, int64_t length);

/* Calls `action` with a stored element and the dtype, as a constant. The commonest are tested first. */
template <class Action> __device__ void with_stored(wn_dtype dtype, Action action) {
    if (dtype == WN_FLOAT32) return action(float(), WN_FLOAT32);
    if (dtype == WN_FLOAT16) return action(uint16_t(), WN_FLOAT16);
    if (dtype == WN_BFLOAT16) return action(uint16_t(), WN_BFLOAT16);
    if (dtype == WN_BOOL) return action(uint8_t(), WN_BOOL);
    if (dtype == WN_INT64) return action(int64_t(), WN_INT64);
    if (dtype == WN_INT32) return action(int32_t(), WN_INT32);
    if (dtype == WN_FLOAT64) return action(double(), WN_FLOAT64);
    if (dtype == WN_INT16) return action(int16_t(), WN_INT16);
    return dtype == WN_INT8 ? action(int8_t(), WN_INT8) : action(uint8_t(), WN_UINT8);
}

/* Positions that are not valid give anything. */
template <class Stored> __device__ Quad<Stored> load_stored(const Pointers &from) {
    if (from.spacing == Pointers::VECTOR) return *(const Quad<Stored> *)from.at[0];
    Quad<Stored> stored = {};
    if (from.spacing == Pointers::SAME) {
        Stored element = *(const Stored *)from.at[0];
        return {{element, element, element, element}};
    }
    for_valid(from.valid, [&](int i) { stored.at[i] = *(const Stored *)from.at[i]; });
    return stored;
}

template <class Stored> __device__ void store_stored(const Pointers &to, const Quad<Stored> &stored) {
    if (to.spacing == Pointers::VECTOR) {
        *(Quad<Stored> *)to.at[0] = stored;
        return;
    }
    for_valid(to.valid, [&](int i) { *(Stored *)to.at[i] = stored.at[i]; });
}

/* `read` takes an element's address and its dtype. */
template <class T, class Read> __device__ Quad<T> load_quad(const Pointers &from, wn_dtype dtype, Read read) {
    Quad<T> values;
    with_stored(dtype, [&](auto element, wn_dtype known) {
        auto stored = load_stored<decltype(element)>(from);
#pragma unroll
        for (int i = 0; i < QUAD; i++) values.at[i] = read(&stored.at[i], known);
    });
    return values;
}

template <class T> __device__ Quad<T> load_quad(const Pointers &from, wn_dtype dtype) {
    return load_quad<T>(from, dtype, [](const void *element, wn_dtype known) {
        return std::is_integral_v<T> && wn_is_float(known) ? T() : load<T>(element, known);
    });
}

template <class T> __device__ void store_quad(const Pointers &to, wn_dtype dtype, const Quad<T> &values) {
    with_stored(dtype, [&](auto element, wn_dtype known) {
        Quad<decltype(element)> stored;
#pragma unroll
        for (int i = 0; i < QUAD; i++) store(&stored.at[i], known, values.at[i]);
        store_stored(to, stored);
    });
}

/* The bits of each element, whatever they mean. */
template <class T> __device__ Quad<T> load_quad_bits(const Pointers &from, int width) {
    auto widen = [](auto stored) -> Quad<T> {
        return {{(T)stored.at[0], (T)stored.at[1], (T)stored.at[2], (T)stored.at[3]}};
    };
    if (width == 4) return widen(load_stored<uint32_t>(from));
    if (width == 2) return widen(load_stored<uint16_t>(from));
    return width == 1 || sizeof(T) < 8 ? widen(load_stored<uint8_t>(from))
                                       : widen(load_stored<uint64_t>(from));
}

#endif

/* The meanings of the reductions. A fold has a State, makes one from an element's bits, merges two of them,
 * and stores the result. Floats accumulate in double. Merging commutes, so any split of a line gives the same
 * extreme. */
#ifndef WN_CUDA_REDUCE_FOLDS_CUH
#define WN_CUDA_REDUCE_FOLDS_CUH

#include "common/elements.cuh"

/* Where an element stands: its line, and its position along it from 0. */
struct Spot {
    int64_t line, position;
};

/* SUM, PROD, MEAN, and VAR about given means. */
struct RealFold {
    using State = double;
    wn_reduction how;
    wn_dtype dtype;
    const double *means;
    double correction;

    __device__ State start() const {
        return how == WN_REDUCE_PROD;
    }

    __device__ State lift(uint64_t bits, Spot spot) const {
        double value = decode<double>(bits, dtype);
        if (!means) return value;
        value -= means[spot.line];
        return value * value;
    }

    __device__ State merge(State a, State b) const {
        return how == WN_REDUCE_PROD ? a * b : a + b;
    }

    __device__ void finish(State state, int64_t count, void *out, wn_dtype out_dtype) const {
        if (how == WN_REDUCE_MEAN || how == WN_REDUCE_VAR) state /= fmax(0.0, count - correction);
        store(out, out_dtype, state);
    }
};

/* SUM and PROD of integers, which wrap. */
struct IntegerFold {
    using State = uint64_t;
    bool multiplies;
    wn_dtype dtype;

    __device__ State start() const {
        return multiplies;
    }

    __device__ State lift(uint64_t bits, Spot) const {
        return decode<int64_t>(bits, dtype);
    }

    __device__ State merge(State a, State b) const {
        return multiplies ? a * b : a + b;
    }

    __device__ void finish(State state, int64_t, void *out, wn_dtype out_dtype) const {
        store(out, out_dtype, (int64_t)state);
    }
};

/* COUNT, ANY and ALL. */
struct CountFold {
    using State = int64_t;
    wn_reduction how;
    Format format;

    __device__ State start() const {
        return 0;
    }

    __device__ State lift(uint64_t bits, Spot) const {
        return format.is_nonzero(bits);
    }

    __device__ State merge(State a, State b) const {
        return a + b;
    }

    __device__ void finish(State state, int64_t count, void *out, wn_dtype out_dtype) const {
        store<int64_t>(out, out_dtype,
                       how == WN_REDUCE_ANY   ? state > 0
                       : how == WN_REDUCE_ALL ? state == count
                                              : state);
    }
};

/* MIN, MAX, ARGMIN and ARGMAX. Of equal merits the first position wins. */
struct ExtremeFold {
    struct State {
        uint64_t merit, bits;
        int64_t position;
    };
    bool least, wants_position;
    wn_dtype dtype;
    Format format;

    __device__ State start() const {
        return {0, 0, INT64_MAX};
    }

    __device__ State lift(uint64_t bits, Spot spot) const {

        return {format.merit(bits, least), bits, spot.position};
    }

    __device__ State merge(State a, State b) const {
        return a.merit > b.merit || (a.merit == b.merit && a.position < b.position) ? a : b;
    }

    __device__ void finish(State state, int64_t, void *out, wn_dtype out_dtype) const {
        if (wants_position) return store(out, out_dtype, state.position + 1);
        wn_cell cell = cell_of(state.bits);
        cast(out, out_dtype, &cell, dtype);
    }
};

#endif

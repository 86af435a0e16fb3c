/* The reductions of core/reduction.h as folds. A fold has a State, makes one from an element's bits, merges
 * two of them, and stores the result. Floats accumulate in double. Merging commutes, so any split of a line
 * gives the same extreme. */
#ifndef WN_CUDA_REDUCE_FOLDS_CUH
#define WN_CUDA_REDUCE_FOLDS_CUH

#include "common/combiner.cuh"
#include "common/elements.cuh"

/* Where an element stands: its line, and its position along it from 0. */
struct Spot {
    int64_t line, position;
};

/* Any row of WN_COMBINERS that has no faster fold, by its Combiner. */
template <class C> struct CombinerFold {
    using State = typename C::Value;
    wn_dtype dtype;

    __device__ State start() const {
        return C::identity();
    }

    __device__ State lift(uint64_t bits, Spot) const {
        return decode<State>(bits, dtype);
    }

    __device__ State merge(State a, State b) const {
        return C::combine(a, b);
    }

    __device__ void finish(State state, int64_t, void *out, wn_dtype out_dtype) const {
        store(out, out_dtype, state);
    }
};

/* MEAN, and VAR about given means. */
struct MeanFold {
    using State = double;
    wn_dtype dtype;
    const double *means;
    double correction;

    __device__ State start() const {
        return 0;
    }

    __device__ State lift(uint64_t bits, Spot spot) const {
        double value = decode<double>(bits, dtype);
        if (!means) return value;
        value -= means[spot.line];
        return value * value;
    }

    __device__ State merge(State a, State b) const {
        return a + b;
    }

    __device__ void finish(State state, int64_t count, void *out, wn_dtype out_dtype) const {
        store(out, out_dtype, state / fmax(0.0, count - correction));
    }
};

struct LogSumExpFold {
    using State = wn_exp_sum;
    wn_dtype dtype;

    __device__ State start() const {
        return {wn_real_identity(WN_REDUCE_LOGSUMEXP), 0};
    }

    __device__ State lift(uint64_t bits, Spot) const {
        double value = decode<double>(bits, dtype);
        return {value, isfinite(value) ? 1 : exp(value)};
    }

    __device__ State merge(State a, State b) const {
        return wn_merge_exp_sums(a, b);
    }

    __device__ void finish(State state, int64_t, void *out, wn_dtype out_dtype) const {
        store(out, out_dtype, wn_exp_shift(state.peak) + log(state.sum));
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

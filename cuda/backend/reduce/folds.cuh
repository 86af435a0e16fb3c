/* The reductions of core/reduction.h as folds. A fold reads elements as its Value, which is their bits if it
 * is unsigned. It has a State, makes one from a value, merges two of them, and stores the result. Floats
 * accumulate in double. Merging commutes, so any split of a line gives the same extreme. */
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
    using Value = typename C::Value;
    using State = Value;

    __device__ State start() const {
        return C::identity();
    }

    __device__ State lift(Value value, Spot) const {
        return value;
    }

    __device__ State merge(State a, State b) const {
        return C::combine(a, b);
    }

    __device__ void finish(State state, int64_t, void *out, wn_dtype out_dtype) const {
        store(out, out_dtype, state);
    }
};

/* SUM and MEAN of floats of up to 32 bits. As on the CPU, a few at a time are added in float32, which spares
 * the card's few float64 units. */
struct FloatSumFold {
    using Value = float;
    using State = double;
    bool averages;
    wn_dtype dtype;

    __device__ State start() const {
        return 0;
    }

    template <int N> __device__ State total(const uint4 (&vectors)[N]) const {
        auto of_words = [&](auto of_word) {
            float sum = 0;
#pragma unroll
            for (uint4 v : vectors) sum += (of_word(v.x) + of_word(v.y)) + (of_word(v.z) + of_word(v.w));
            return sum;
        };
        if (dtype == WN_FLOAT32) return of_words([](unsigned word) { return wn_bits_float(word); });
        if (dtype == WN_FLOAT16)
            return of_words([](unsigned word) { return from_float16(word) + from_float16(word >> 16); });
        return of_words([](unsigned word) { return wn_from_bfloat16(word) + wn_from_bfloat16(word >> 16); });
    }

    __device__ State merge(State a, State b) const {
        return a + b;
    }

    __device__ void finish(State state, int64_t count, void *out, wn_dtype out_dtype) const {
        store(out, out_dtype, averages ? state / count : state);
    }
};

/* MEAN, and VAR about given means. */
struct MeanFold {
    using Value = double;
    using State = double;
    const double *means;
    double correction;

    __device__ State start() const {
        return 0;
    }

    __device__ State lift(double value, Spot spot) const {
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
    using Value = double;
    using State = wn_exp_sum;

    __device__ State start() const {
        return {wn_real_identity(WN_REDUCE_LOGSUMEXP), 0};
    }

    __device__ State lift(double value, Spot) const {
        return {value, isfinite(value) ? 1 : exp(value)};
    }

    __device__ __noinline__ static State merge(State a, State b) {
        return wn_merge_exp_sums(a, b);
    }

    __device__ void finish(State state, int64_t, void *out, wn_dtype out_dtype) const {
        store(out, out_dtype, wn_exp_shift(state.peak) + log(state.sum));
    }
};

/* COUNT, ANY and ALL. */
struct CountFold {
    using Value = uint64_t;
    using State = int64_t;
    wn_reduction how;
    Format format;

    /* The sum carries into an element's top bit unless all below it are 0; a float's top bit does not count.
     */
    template <int N> __device__ State total(const uint4 (&vectors)[N]) const {
        uint64_t tops = format.width == 1   ? 0x8080808080808080
                        : format.width == 2 ? 0x8000800080008000
                        : format.width == 4 ? 0x8000000080000000
                                            : 0x8000000000000000;
        uint64_t counted = format.infinity ? 0 : tops;
        auto of_word = [&](uint64_t word) {
            return __popcll((((word & ~tops) + ~tops) & tops) | (word & counted));
        };
        int count = 0;
#pragma unroll
        for (uint4 v : vectors)
            count += of_word((uint64_t)v.y << 32 | v.x) + of_word((uint64_t)v.w << 32 | v.z);
        return count;
    }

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
template <class Bits> struct ExtremeFold {
    using Value = Bits;
    struct State {
        Bits merit, bits;
        int64_t position;
    };
    bool least, wants_position;
    wn_dtype dtype;
    Format format;

    __device__ State start() const {
        return {0, 0, INT64_MAX};
    }

    __device__ State lift(Bits bits, Spot spot) const {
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

/* Whether a fold has `total`: the state of whole vectors of elements, among which zeros count for nothing. */
template <class Fold>
constexpr bool TAKES_VECTORS = std::is_same_v<Fold, FloatSumFold> || std::is_same_v<Fold, CountFold>;

#endif

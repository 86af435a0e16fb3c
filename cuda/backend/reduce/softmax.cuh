/* The softmax of one line: a team reads it three times, for the largest value, the sum and the results. */
#ifndef WN_CUDA_REDUCE_SOFTMAX_CUH
#define WN_CUDA_REDUCE_SOFTMAX_CUH

#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "common/team.cuh"

/* The line is elements start, start + apart, ... before `end`, of which only those for which `counts` holds
 * take part. The whole block must call this together. */
template <class T, class Counts>
__device__ void softmax_line(const Teams &teams, const Operand &in, char *out, int64_t start, int64_t end,
                             int64_t apart, bool logarithm, Counts counts) {
    auto value = [&](int64_t k) { return load<T>(in.source(k), in.dtype); };
    int64_t begin = start + teams.member() * apart, step = teams.members() * apart;

    T largest = -INFINITY;
    for (int64_t k = begin; k < end; k += step)
        if (counts(k)) largest = fmax(largest, value(k));
    largest = teams.merge(largest, [](T a, T b) { return fmax(a, b); });

    double sum = 0;
    for (int64_t k = begin; k < end; k += step)
        if (counts(k)) sum += exp(value(k) - largest);
    T total = (T)teams.merge(sum, [](double a, double b) { return a + b; });
    if (logarithm) total = log(total);

    for (int64_t k = begin; k < end; k += step) {
        T shifted = value(k) - largest;
        T result = logarithm ? shifted - total : counts(k) ? exp(shifted) / total : 0;
        store(out + k * in.width, in.dtype, result);
    }
}

#endif

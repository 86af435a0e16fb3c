/* Sequence masks. A thread writes one unit of up to 16 bytes that lies within a row of the result. */
#include "common/addressing.cuh"
#include "entries.cuh"
#include "runtime/faults.cuh"

namespace {

template <class Unit> struct alignas(Unit) Flags { uint8_t bytes[sizeof(Unit)]; };

/* Every length is read at time 0, so it is judged there. */
__device__ int64_t length_at(const Operand &lengths, int64_t k, int64_t time, const Guard &guard) {
    int64_t length = wn_load_integer(lengths.source(k), lengths.dtype);
    if (time == 0) guard.admits(length);
    return length;
}

template <class Unit>
__global__ void mask_by_batch(Flags<Unit> *out, int64_t units, Divisor row,
                              const __grid_constant__ Operand lengths, const __grid_constant__ Guard guard) {
    for (int64_t k = thread_index(); k < units; k += thread_count()) {
        int64_t sequence = row.quotient(k), time = (k - sequence * row.size()) * (int64_t)sizeof(Unit);
        int ones = (int)wn_min(wn_max(length_at(lengths, sequence, time, guard), time) - time, sizeof(Unit));
        Flags<Unit> flags;
#pragma unroll
        for (int i = 0; i < (int)sizeof(Unit); i++) flags.bytes[i] = i < ones;
        out[k] = flags;
    }
}

/* Moments for which a thread keeps its lengths. */
constexpr int SPAN = 16;

template <class Unit>
__global__ void mask_by_time(Flags<Unit> *out, int64_t maxlen, Divisor row,
                             const __grid_constant__ Operand lengths, const __grid_constant__ Guard guard) {
    for (int64_t k = thread_index(); k < wn_ceil_div(maxlen, SPAN) * row.size(); k += thread_count()) {
        int64_t span = row.quotient(k), column = k - span * row.size(), first = span * SPAN;
        int left[sizeof(Unit)];
#pragma unroll
        for (int i = 0; i < (int)sizeof(Unit); i++)
            left[i] = (int)wn_min(
                wn_max(length_at(lengths, column * sizeof(Unit) + i, first, guard), first) - first, SPAN);
#pragma unroll 1
        for (int time = 0; time < wn_min(SPAN, maxlen - first); time++) {
            Flags<Unit> flags;
#pragma unroll
            for (int i = 0; i < (int)sizeof(Unit); i++) flags.bytes[i] = time < left[i];
            out[(first + time) * row.size() + column] = flags;
        }
    }
}

struct Masking {
    char *out;
    int64_t batch, maxlen;
    Operand lengths;
    Guard guard;

    template <class Unit> bool by_batch(wn_context *cx) const {
        int64_t row = maxlen / sizeof(Unit);
        return launch(cx, mask_by_batch<Unit>, grid_for(batch * row), (Flags<Unit> *)out, batch * row, row,
                      lengths, guard);
    }

    template <class Unit> bool by_time(wn_context *cx) const {
        int64_t row = batch / sizeof(Unit);
        return launch(cx, mask_by_time<Unit>, grid_for(wn_ceil_div(maxlen, SPAN) * row), (Flags<Unit> *)out,
                      maxlen, row, lengths, guard);
    }
};

} // namespace

bool entry::sequence_mask(wn_context *cx, const wn_array *out, const wn_array *lengths, bool time_major,
                          const wn_rule *rule) {
    int64_t batch = wn_layout_numel(&lengths->layout), maxlen = wn_layout_numel(&out->layout) / batch;
    Masking masking = {first_element(*out), batch, maxlen, operand_of(*lengths), {}};
    if (!make_guard(cx, rule, &masking.guard)) return false;
    int unit = widest_unit(*out, time_major ? batch : maxlen);
    bool launched;
    if (time_major) {
        launched = unit >= 4 ? masking.by_time<uint32_t>(cx) : masking.by_time<uint8_t>(cx);
    } else {
        launched = with_unit(unit, [&](auto type) { return masking.by_batch<decltype(type)>(cx); });
    }
    return launched && after_guard(cx);
}

/* Ranges and random numbers: each element depends on its number alone. */
#include "common/quads.cuh"
#include "core/sequence.h"
#include "entries.cuh"

namespace {

__global__ void generate_elements(char *out, wn_dtype dtype, int64_t count,
                                  const __grid_constant__ wn_sequence sequence) {
    int width = wn_width(dtype);
    for (int64_t k = thread_index(); k < count; k += thread_count())
        wn_sequence_store(&sequence, k, out + k * width, dtype);
}

/* From this many elements on, threads make four blocks each, which share the keys of their rounds. */
constexpr int64_t FULL_CARD = 1 << 20;

/* As wn_random_float, but a thread makes all four numbers of a block of random bits. */
__global__ void generate_floats(const __grid_constant__ QuadOperand out, int64_t count,
                                const __grid_constant__ wn_sequence sequence) {
    for (int64_t block = thread_index(); block * QUAD < count; block += thread_count()) {
        wn_random_block bits = wn_philox(sequence.seed, sequence.draw, block);
        Quad<float> values;
        if (sequence.kind == WN_RANDOM_UNIFORM) {
            for (int i = 0; i < QUAD; i++) values.at[i] = wn_uniform_float(bits.words[i], out.dtype);
        } else {
#pragma unroll
            for (int i = 0; i < QUAD; i += 2) {
                float radius = sqrtf(-2 * logf(wn_level_float(bits.words[i]))), sine, cosine;
                /* In half turns, which need no reduction of their range. */
                sincospif(2 * wn_uniform_float(bits.words[i + 1], WN_FLOAT32), &sine, &cosine);
                values.at[i] = radius * cosine, values.at[i + 1] = radius * sine;
            }
        }
        store_quad(out.locate(span_within(block * QUAD, 1, count - block * QUAD)), out.dtype, values);
    }
}

} // namespace

bool entry::generate(wn_context *cx, const wn_array *out, const wn_sequence *sequence) {
    int64_t count = wn_layout_numel(&out->layout);
    bool is_random_real = sequence->kind == WN_RANDOM_UNIFORM || sequence->kind == WN_RANDOM_NORMAL;
    if (is_random_real && out->dtype != WN_FLOAT64)
        return launch(cx, generate_floats, grid_for(count, count < FULL_CARD ? QUAD : 4 * QUAD),
                      quads_of(*out, Runs(count, true)), count, *sequence);
    return launch(cx, generate_elements, grid_for(count), first_element(*out), out->dtype, count, *sequence);
}

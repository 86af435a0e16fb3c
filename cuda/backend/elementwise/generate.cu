/* Ranges and random numbers: each element depends on its number alone. */
#include "common/addressing.cuh"
#include "core/sequence.h"
#include "entries.cuh"

namespace {

__global__ void generate_elements(char *out, wn_dtype dtype, int64_t count,
                                  const __grid_constant__ wn_sequence sequence) {
    int width = wn_width(dtype);
    for (int64_t k = thread_index(); k < count; k += thread_count())
        wn_sequence_store(&sequence, k, out + k * width, dtype);
}

} // namespace

bool entry::generate(wn_context *cx, const wn_array *out, const wn_sequence *sequence) {
    int64_t count = wn_layout_numel(&out->layout);
    return launch(cx, generate_elements, grid_for(count), first_element(*out), out->dtype, count, *sequence);
}

/* Finds how the quads of an operand lie in memory. */
#include "common/quads.cuh"

namespace {

/* Whether each quad that starts at a multiple of four within a run of `length` is an aligned vector. */
bool holds_vectors(const Operand &operand, int64_t length, int64_t count) {
    const Addressing &addresses = operand.addresses;
    int bytes = (int)wn_min(QUAD * operand.width, 16), factor = bytes / operand.width;
    bool is_so = addresses.strides[0] == 1 && is_aligned(operand.data, bytes) &&
                 (length % factor == 0 || length == count);
    for (int d = 1; d <= addresses.inner_dims; d++) is_so &= addresses.strides[d] % factor == 0;
    for (int t = 0; t < addresses.term_count; t++) is_so &= addresses.terms[t].scale % factor == 0;
    return is_so;
}

void space_evenly(QuadOperand *quads) {
    quads->step = quads->addresses.strides[0] * quads->gap * quads->width;
    quads->spacing = quads->step == 0 ? Pointers::SAME : Pointers::EVEN;
}

} // namespace

QuadOperand quads_apart(const wn_array &array, int64_t length, int64_t gap) {
    QuadOperand quads = {operand_of(array), Pointers::ANY, gap, 0};
    if (even_run(quads.addresses, wn_layout_numel(&array.layout)) % length == 0) space_evenly(&quads);
    return quads;
}

QuadOperand quads_of(const wn_array &array, const Runs &runs) {
    QuadOperand quads = quads_apart(array, runs.length, runs.gap);
    if (runs.gap > 1) return quads;
    int64_t count = wn_layout_numel(&array.layout), run = even_run(quads.addresses, count);
    if (runs.length % run == 0 && run % QUAD == 0) space_evenly(&quads);
    if (quads.spacing == Pointers::EVEN && holds_vectors(quads, runs.length, count))
        quads.spacing = Pointers::VECTOR;
    return quads;
}

Runs runs_for(const wn_array *arrays, int count, int64_t length) {
    for (int i = 0; i < count; i++) {
        if (!arrays[i].data) continue;
        int64_t run = even_run(addressing_of(arrays[i].layout), wn_layout_numel(&arrays[i].layout));
        if (run >= QUAD && length % run == 0) length = run;
    }
    Runs together(length, true);
    for (int i = 0; i < count; i++)
        if (quads_of(arrays[i], together).spacing > Pointers::SAME) return Runs(length, false);
    return together;
}

/* Binary search of sorted boundaries, one value to a thread, comparing the keys that sorts use. */
#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "entries.cuh"

namespace {

struct Boundaries {
    const char *data;
    int64_t count;  /* in a row */
    Divisor values; /* that share a row */
    wn_dtype dtype;
    Format format;
};

__global__ void search_values(int64_t *out, const __grid_constant__ Operand values, int64_t count,
                              Boundaries boundaries, bool right) {
    const Format &format = boundaries.format;
    for (int64_t k = thread_index(); k < count; k += thread_count()) {
        wn_cell cell = {};
        uint64_t bits;
        cast(&cell, boundaries.dtype, values.source(k), values.dtype);
        memcpy(&bits, &cell, sizeof bits);
        uint64_t key = format.key(bits & format.all);
        const char *row = boundaries.data + boundaries.values.quotient(k) * boundaries.count * format.width;
        int64_t low = 0, high = boundaries.count;
        while (low < high) {
            int64_t middle = (low + high) >> 1;
            uint64_t boundary = format.key_at(row + middle * format.width);
            if (boundary < key || (right && boundary == key)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        out[k] = low + 1;
    }
}

} // namespace

bool entry::search(wn_context *cx, const wn_array *out, const wn_array *values, const wn_array *boundaries,
                   bool right) {
    int64_t count = wn_layout_numel(&out->layout);
    int64_t rows = size_between(boundaries->layout, 0, boundaries->layout.ndim - 1);
    Boundaries sorted = {first_element(*boundaries), wn_layout_numel(&boundaries->layout) / rows,
                         count / rows, boundaries->dtype, Format(boundaries->dtype)};
    return launch(cx, search_values, grid_for(count), (int64_t *)first_element(*out), operand_of(*values),
                  count, sorted, right);
}

/* Copies and casts. Between equal dtypes, bits move in the widest unit that both layouts allow. */
#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "common/warp.cuh"
#include "entries.cuh"

namespace {

/* Loads that a thread has in flight. */
constexpr int DEPTH = 4;

template <class Unit>
__global__ void copy_units(const __grid_constant__ Operand out, const __grid_constant__ Operand in,
                           int64_t count) {
    if (out.addresses.is_spoiled()) return;
    int64_t tile = blockDim.x * DEPTH;
    for (int64_t first = blockIdx.x * tile + threadIdx.x; first < count; first += gridDim.x * tile) {
        Unit loaded[DEPTH];
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (first + i * blockDim.x < count) loaded[i] = *(const Unit *)in.source(first + i * blockDim.x);
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (first + i * blockDim.x < count) *(Unit *)out.target(first + i * blockDim.x) = loaded[i];
    }
}

/* For rows that are unbroken on both sides: a warp finds the two ends once for each piece of a row. */
template <class Unit>
__global__ void copy_rows(const __grid_constant__ Operand out, const __grid_constant__ Operand in,
                          int64_t rows, int64_t row, Divisor pieces) {
    if (out.addresses.is_spoiled()) return;
    for (int64_t job = thread_index() / WARP; job < rows * pieces.size(); job += thread_count() / WARP) {
        int64_t r = pieces.quotient(job), first = (job - r * pieces.size()) * WARP * DEPTH + lane_index();
        const Unit *from = (const Unit *)in.data + in.addresses[r * row] + first;
        Unit *to = (Unit *)out.data + out.addresses[r * row] + first;
        Unit loaded[DEPTH];
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (first + i * WARP < row) loaded[i] = from[i * WARP];
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (first + i * WARP < row) to[i * WARP] = loaded[i];
    }
}

__global__ void cast_elements(const __grid_constant__ Operand out, const __grid_constant__ Operand in,
                              int64_t count) {
    if (out.addresses.is_spoiled()) return;
    for (int64_t k = thread_index(); k < count; k += thread_count())
        cast(out.target(k), out.dtype, in.source(k), in.dtype);
}

/* How many positions in a row have consecutive addresses, of `count` in all. */
int64_t unbroken_run(const Addressing &addresses, int64_t count) {
    for (int t = 0; t < addresses.term_count; t++)
        if (addresses.terms[t].strides[0] != 0) return 1;
    if (addresses.strides[0] != 1) return 1;
    return addresses.inner_dims > 0 ? addresses.sizes[0].size() : count;
}

template <class Unit> bool copy_bits(wn_context *cx, const Operand &out, const Operand &in, int64_t count) {
    int64_t out_run = unbroken_run(out.addresses, count), in_run = unbroken_run(in.addresses, count);
    int64_t row = wn_min(out_run, in_run), pieces = wn_ceil_div(row, WARP * DEPTH);
    if (row < WARP || wn_max(out_run, in_run) % row != 0)
        return launch(cx, copy_units<Unit>, grid_for(count, DEPTH), out, in, count);
    return launch(cx, copy_rows<Unit>, grid_for(count / row * pieces * WARP), out, in, count / row, row,
                  pieces);
}

} // namespace

bool entry::copy(wn_context *cx, const wn_array *out, const wn_array *in) {
    wn_array arrays[] = {*out, *in};
    follow_memory(arrays, 2);
    int64_t count = wn_layout_numel(&out->layout);
    if (out->dtype != in->dtype)
        return launch(cx, cast_elements, grid_for(count), operand_of(arrays[0]), operand_of(arrays[1]),
                      count);
    /* Walking a bitmap beats searching it for every position. */
    wn_array whole;
    wn_selection rows;
    if (dense_data(*out) && as_selection(*in, &whole, &rows)) return compress(cx, out, &whole, &rows);
    if (as_selection(*out, &whole, &rows)) return decompress(cx, &whole, in, &rows);
    int width = wn_width(out->dtype);
    char *to = dense_data(arrays[0]), *from = dense_data(arrays[1]);
    if (to && from)
        return to == from ||
               succeeded(cx, cudaMemcpyAsync(to, from, count * width, cudaMemcpyDeviceToDevice, STREAM));
    int unit = (int)wn_min(widest_unit(arrays[0], count), widest_unit(arrays[1], count));
    return with_unit(unit, [&](auto type) {
        return copy_bits<decltype(type)>(cx, operand_of(arrays[0], unit), operand_of(arrays[1], unit),
                                         count * width / unit);
    });
}

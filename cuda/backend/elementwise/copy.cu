/* Copies. Between equal dtypes, bits move in the widest unit that both layouts allow, or through a tile if
 * one is the transpose of the other. */
#include "common/quads.cuh"
#include "common/warp.cuh"
#include "elementwise/apply.cuh"
#include "entries.cuh"
#include "select/listing.cuh"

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

/* Each side has the dimension along which it lies second to last, so the two are swapped. */
struct Transposal {
    QuadOperand out, in;
    int64_t rows, columns, tiles; /* of `in` */
    Divisor tiles_down, tiles_across;
};

/* A block moves a square of WARP by WARP elements, which it reads down the columns and writes along the rows.
 */
template <class Unit> __global__ void copy_tiles(const __grid_constant__ Transposal job) {
    static_assert(QUAD * WARPS == WARP);
    __shared__ Unit square[WARP][WARP + 1];
    if (job.out.addresses.is_spoiled()) return;
    int lane = lane_index(), warp = threadIdx.x / WARP;
    for (int64_t tile = blockIdx.x; tile < job.tiles; tile += gridDim.x) {
        int64_t band = job.tiles_across.quotient(tile), matrix = job.tiles_down.quotient(band);
        int64_t left = (tile - band * job.tiles_across.size()) * WARP,
                top = (band - matrix * job.tiles_down.size()) * WARP;
        int64_t start = matrix * job.rows * job.columns;
        if (top + lane < job.rows && left + warp < job.columns) {
            Span span = span_within(start + (top + lane) * job.columns + left + warp, WARPS,
                                    job.columns - left - warp);
            Quad<Unit> loaded = load_stored<Unit>(job.in.locate(span));
            for (int i = 0; i < QUAD; i++) square[lane][warp + i * WARPS] = loaded.at[i];
        }
        __syncthreads();
        if (left + lane < job.columns && top + warp < job.rows) {
            Quad<Unit> turned;
            for (int i = 0; i < QUAD; i++) turned.at[i] = square[warp + i * WARPS][lane];
            Span span =
                span_within(start + (left + lane) * job.rows + top + warp, WARPS, job.rows - top - warp);
            store_stored(job.out.locate(span), turned);
        }
        __syncthreads();
    }
}

bool copy_transposed(wn_context *cx, const wn_array &out, const wn_array &in, int dim) {
    int last = in.layout.ndim - 1;
    int64_t rows = in.layout.shape[dim], columns = in.layout.shape[last];
    int64_t down = wn_ceil_div(rows, WARP), across = wn_ceil_div(columns, WARP);
    int64_t tiles = wn_layout_numel(&in.layout) / (rows * columns) * down * across;
    Transposal job = {quads_apart(moved_last(out, 1U << dim), rows, WARPS),
                      quads_apart(moved_last(in, 1U << dim | 1U << last), columns, WARPS),
                      rows,
                      columns,
                      tiles,
                      down,
                      across};
    return with_unit(wn_width(in.dtype), [&](auto type) {
        using Unit = std::conditional_t<sizeof type <= sizeof(uint64_t), decltype(type), uint64_t>;
        return launch(cx, copy_tiles<Unit>, grid_for(tiles * THREADS), job);
    });
}

/* How many positions in a row have consecutive addresses, of `count` in all. */
int64_t unbroken_run(const Addressing &addresses, int64_t count) {
    return addresses.strides[0] == 1 ? even_run(addresses, count) : 1;
}

template <class Unit> bool copy_bits(wn_context *cx, const Operand &out, const Operand &in, int64_t count) {
    int64_t out_run = unbroken_run(out.addresses, count), in_run = unbroken_run(in.addresses, count);
    int64_t row = wn_min(out_run, in_run), pieces = wn_ceil_div(row, WARP * DEPTH);
    if (row < WARP || wn_max(out_run, in_run) % row != 0)
        return launch(cx, copy_units<Unit>, grid_for(count, DEPTH), out, in, count);
    return launch(cx, copy_rows<Unit>, grid_for(count / row * pieces * WARP), out, in, count / row, row,
                  pieces);
}

/* As integers of the same width, which a cast leaves as they are. */
wn_array as_bits(wn_array array) {
    int width = wn_width(array.dtype);
    array.dtype = width == 1 ? WN_UINT8 : width == 2 ? WN_INT16 : width == 4 ? WN_INT32 : WN_INT64;
    return array;
}

} // namespace

bool entry::copy(wn_context *cx, const wn_array *out, const wn_array *in) {
    if (out->dtype != in->dtype) return convert(cx, *out, *in);
    /* Walking a bitmap beats searching it for every position. */
    wn_array arrays[] = {*out, *in}, whole;
    wn_selection rows;
    Listings listings;
    if (dense_data(*out) && as_selection(*in, &whole, &rows)) return compress(cx, out, &whole, &rows);
    if (!listings.replace_bitmaps(cx, &arrays[1])) return false;
    if (as_selection(arrays[1], &whole, &rows)) return convert(cx, as_bits(*out), as_bits(*in));
    if (as_selection(*out, &whole, &rows)) return decompress(cx, &whole, &arrays[1], &rows);
    if (!listings.replace_bitmaps(cx, &arrays[0])) return false;
    follow_memory(arrays, 2);
    int64_t count = wn_layout_numel(&out->layout);
    int width = wn_width(out->dtype);
    char *to = dense_data(arrays[0]), *from = dense_data(arrays[1]);
    if (to && from)
        return to == from || succeeded(cx, cudaMemcpyAsync(to, from, count * width, cudaMemcpyDeviceToDevice,
                                                           stream_of(cx)));
    if (int dim = crosswise_dim(arrays[1]); dim >= 0) return copy_transposed(cx, arrays[0], arrays[1], dim);
    int unit = (int)wn_min(widest_unit(arrays[0], count), widest_unit(arrays[1], count));
    return with_unit(unit, [&](auto type) {
        return copy_bits<decltype(type)>(cx, operand_of(arrays[0], unit), operand_of(arrays[1], unit),
                                         count * width / unit);
    });
}

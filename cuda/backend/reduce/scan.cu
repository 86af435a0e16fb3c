/* Running reductions. Long lines are cut into chunks: one launch reduces each chunk, those totals are scanned
 * in turn, and a last launch scans each chunk from the total before it. The cuts depend on the shape alone,
 * so float sums are the same on every run, which CUB's single-pass scan does not promise. */
#include "common/addressing.cuh"
#include "common/combiner.cuh"
#include "common/elements.cuh"
#include "common/team.cuh"
#include "common/warp.cuh"
#include "entries.cuh"

namespace {

/* Elements that one thread takes from a chunk, and the number of threads that fills any card. */
constexpr int64_t CHUNK_EACH = 64, WANTED_THREADS = 1 << 18;

/* A chunk belongs to a whole warp if its elements lie together, and else to one thread. */
struct Scan {
    Lines lines;
    int lanes;
    int64_t chunks, chunk_length;
    char *out; /* NULL to leave each chunk's total in `totals` instead */
    wn_dtype out_dtype;
};

/* The reduction over this lane and those below it. */
template <class C, class T> __device__ T scan_warp(T value) {
#pragma unroll
    for (int step = 1; step < WARP; step *= 2) {
        T below = __shfl_up_sync(ALL_LANES, value, step);
        if (lane_index() >= step) value = C::combine(below, value);
    }
    return value;
}

template <class C, class T = typename C::Value>
__global__ void scan_chunks(const __grid_constant__ Operand in, Scan scan, T *totals) {
    int lane = scan.lanes == 1 ? 0 : lane_index();
    for (int64_t job = thread_index() / scan.lanes; job < scan.lines.count * scan.chunks;
         job += thread_count() / scan.lanes) {
        int64_t chunk = job / scan.lines.count, line = job % scan.lines.count, start = scan.lines.start(line);
        int64_t end = wn_min((chunk + 1) * scan.chunk_length, scan.lines.length);
        T carry = scan.out && chunk > 0 ? totals[line * scan.chunks + chunk - 1] : C::identity();
        for (int64_t first = chunk * scan.chunk_length; first < end; first += scan.lanes) {
            int64_t k = start + (first + lane) * scan.lines.step;
            T value = first + lane < end ? load<T>(in.source(k), in.dtype) : C::identity();
            value = C::combine(carry, scan.lanes == 1 ? value : scan_warp<C>(value));
            if (scan.out && first + lane < end)
                store(scan.out + k * wn_width(scan.out_dtype), scan.out_dtype, value);
            carry = scan.lanes == 1 ? value : __shfl_sync(ALL_LANES, value, WARP - 1);
        }
        if (!scan.out && lane == 0) totals[line * scan.chunks + chunk] = carry;
    }
}

template <class C, class T = typename C::Value>
bool scan_as(wn_context *cx, const wn_array &out, const wn_array &in, int dim) {
    Lines lines(in.layout, dim);
    int lanes = lines.step == 1 && lines.length >= WARP / 2 ? WARP : 1;
    int64_t chunk_length = lines.count * lanes >= WANTED_THREADS ? lines.length : CHUNK_EACH * lanes;
    Scan scan = {lines, lanes, wn_ceil_div(lines.length, chunk_length), chunk_length, nullptr, out.dtype};
    Grid grid = grid_for(lines.count * scan.chunks * lanes);
    Operand source = operand_of(in);
    Scratch<T> totals;
    if (scan.chunks > 1) {
        if (!totals.reserve(cx, lines.count * scan.chunks)) return false;
        int64_t shape[] = {lines.count, scan.chunks};
        wn_array partial = dense_array(totals.data, std::is_integral_v<T> ? WN_INT64 : WN_FLOAT64, 2, shape);
        if (!launch(cx, scan_chunks<C>, grid, source, scan, totals.data) ||
            !scan_as<C>(cx, partial, partial, 1))
            return false;
    }
    scan.out = first_element(out);
    return launch(cx, scan_chunks<C>, grid, source, scan, totals.data);
}

} // namespace

bool entry::scan(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in, int dim) {
    return with_combiner(how, wn_is_float(out->dtype),
                         [&](auto combiner) { return scan_as<decltype(combiner)>(cx, *out, *in, dim); });
}

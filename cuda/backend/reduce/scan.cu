/* Running reductions. Long lines are cut into chunks: one launch reduces each chunk, those totals are scanned
 * in turn, and a last launch scans each chunk from the total before it. The cuts depend on the shape alone,
 * so float sums are the same on every run, which CUB's single-pass scan does not promise. */
#include "common/combiner.cuh"
#include "common/quads.cuh"
#include "common/warp.cuh"
#include "entries.cuh"
#include "select/listing.cuh"

namespace {

/* Quads that one thread takes from a chunk, and the number of threads that fills any card. */
constexpr int64_t CHUNK_EACH = 8, WANTED_THREADS = 1 << 18;

/* Operands are [lines, length]. A chunk belongs to a group of up to 32 lanes if its elements lie together,
 * and else to one thread. */
struct Scan {
    QuadOperand in, out;
    Divisor lines;
    int64_t length, chunks, chunk_length;
    int lane_bits;
    bool only_totals; /* leaves each chunk's total in `totals`, instead of starting from those */
};

/* The lanes that share a chunk. */
struct Group {
    int size, lane;
    unsigned mask;

    __device__ explicit Group(int bits) : size(1 << bits), lane(lane_index() & (size - 1)) {
        mask = ALL_LANES >> (WARP - size) << (lane_index() - lane);
    }

    /* The reduction over this lane and those below it. */
    template <class C, class T> __device__ T scan(T value) const {
#pragma unroll 1
        for (int step = 1; step < size; step *= 2) {
            T below = __shfl_up_sync(mask, value, step, size);
            if (lane >= step) value = C::combine(below, value);
        }
        return value;
    }
};

/* The running reduction of a quad, from its own first element. */
template <class C, class T = typename C::Value>
__device__ Quad<T> scan_quad(const QuadOperand &in, Span span) {
    Quad<T> values;
    if (span.valid) values = load_quad<T>(in.locate(span), in.dtype);
#pragma unroll
    for (int i = 0; i < QUAD; i++) {
        T value = span.has(i) ? values.at[i] : C::identity();
        values.at[i] = i == 0 ? value : C::combine(values.at[i - 1], value);
    }
    return values;
}

/* Writes a round's results, and returns what the next round starts from. */
template <class C, class T>
__device__ T finish_round(const QuadOperand &out, Span span, const Group &group, Quad<T> values, T carry) {
    T through = C::combine(carry, group.scan<C>(values.at[QUAD - 1])),
      before = __shfl_up_sync(group.mask, through, 1, group.size);
    if (group.lane == 0) before = carry;
#pragma unroll
    for (int i = 0; i < QUAD - 1; i++) values.at[i] = C::combine(before, values.at[i]);
    values.at[QUAD - 1] = through;
    if (span.valid) store_quad(out.locate(span), out.dtype, values);
    return __shfl_sync(group.mask, through, group.size - 1, group.size);
}

template <class C, class T = typename C::Value>
__global__ void scan_chunks(const __grid_constant__ Scan scan, T *totals) {
    Group group(scan.lane_bits);
    for (int64_t job = thread_index() >> scan.lane_bits; job < scan.lines.size() * scan.chunks;
         job += thread_count() >> scan.lane_bits) {
        int64_t chunk = scan.lines.quotient(job), line = job - chunk * scan.lines.size();
        int64_t start = line * scan.length,
                end = start + wn_min((chunk + 1) * scan.chunk_length, scan.length);
        T carry = !scan.only_totals && chunk > 0 ? totals[line * scan.chunks + chunk - 1] : C::identity();
        for (int64_t first = start + chunk * scan.chunk_length; first < end; first += QUAD * group.size) {
            int64_t k = first + QUAD * group.lane;
            Span span = span_within(k, 1, end - k);
            Quad<T> values = scan_quad<C>(scan.in, span);
            carry = scan.only_totals ? C::combine(carry, values.at[QUAD - 1])
                                     : finish_round<C>(scan.out, span, group, values, carry);
        }
        if (!scan.only_totals) continue;
        carry = group.scan<C>(carry);
        if (group.lane == group.size - 1) totals[line * scan.chunks + chunk] = carry;
    }
}

/* Keeps the long code of logaddexp to one copy. */
template <class C> struct OutOfLine : C {
    static __device__ __noinline__ typename C::Value combine(typename C::Value a, typename C::Value b) {
        return C::combine(a, b);
    }
};

template <class C, class T = typename C::Value>
bool scan_as(wn_context *cx, const wn_array &out, const wn_array &in, int dim) {
    int64_t length = in.layout.shape[dim], lines = wn_layout_numel(&in.layout) / length;
    bool is_along = size_between(in.layout, dim + 1, in.layout.ndim) == 1;
    int lane_bits = is_along ? bits_below(wn_min(wn_ceil_div(length, QUAD), WARP)) : 0;
    int64_t chunk_length = lines << lane_bits >= WANTED_THREADS ? length
                           : is_along                           ? CHUNK_EACH * QUAD * WARP
                                                                : 2 * CHUNK_EACH * QUAD;
    Runs runs(length, true);
    Scan scan = {quads_of(moved_last(in, 1U << dim), runs),
                 quads_of(moved_last(out, 1U << dim), runs),
                 lines,
                 length,
                 wn_ceil_div(length, chunk_length),
                 chunk_length,
                 lane_bits,
                 true};
    Grid grid = grid_for(lines * scan.chunks << lane_bits);
    Scratch<T> totals;
    if (scan.chunks > 1) {
        if (!totals.reserve(cx, lines * scan.chunks)) return false;
        int64_t shape[] = {lines, scan.chunks};
        wn_array partial = dense_array(totals.data, std::is_integral_v<T> ? WN_INT64 : WN_FLOAT64, 2, shape);
        if (!launch(cx, scan_chunks<C>, grid, scan, totals.data) || !scan_as<C>(cx, partial, partial, 1))
            return false;
    }
    scan.only_totals = false;
    return launch(cx, scan_chunks<C>, grid, scan, totals.data);
}

} // namespace

bool entry::scan(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in, int dim) {
    wn_array source = *in;
    Listings listings;
    return listings.replace_bitmaps(cx, &source, 1) &&
           with_combiner(how, wn_is_float(out->dtype), [&](auto combiner) {
               using C = decltype(combiner);
               return scan_as<std::conditional_t<C::how == WN_REDUCE_LOGSUMEXP, OutOfLine<C>, C>>(
                   cx, *out, source, dim);
           });
}

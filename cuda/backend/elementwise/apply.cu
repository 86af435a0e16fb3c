/* Elementwise operations and casts, in one launch that writes. For each kind of arithmetic one kernel numbers
 * quads through the layouts, and another walks the bitmap of a mask view whose rows are short. */
#include "elementwise/apply.cuh"

#include "common/quads.cuh"
#include "common/warp.cuh"
#include "core/op_math.h"
#include "entries.cuh"
#include "select/listing.cuh"

namespace {

/* The output, then the inputs. */
enum { OPERANDS = 1 + WN_MAX_INPUTS };

struct Formula {
    wn_op op;
    bool is_cast; /* with no operation */
    int input_count;
    wn_dtype compute;
};

struct Job {
    Formula formula;
    QuadOperand operands[OPERANDS];
};

template <class T> __device__ __forceinline__ T meaning(wn_op op, T a, T b, T c) {
    if constexpr (std::is_integral_v<T>)
        return wn_evaluate_integer(op, a, b, c);
    else if constexpr (sizeof(T) == sizeof(float))
        return wn_evaluate_float(op, a, b, c);
    else
        return wn_evaluate_double(op, a, b, c);
}

template <class T> __device__ __noinline__ T meaning_out_of_line(wn_op op, T a, T b, T c) {
    return meaning(op, a, b, c);
}

/* These cost less than a call does, so they are chosen once for a quad. */
/* clang-format off */
#define LIGHT_OPS(X) \
    X(ADD) X(SUB) X(MUL) X(NEG) X(ABS) X(SQUARE) X(RELU) X(MINIMUM) X(MAXIMUM) X(WHERE) X(ADD_SCALED) \
    X(EQ) X(NE) X(LT) X(LE) X(GT) X(GE) X(LOGICAL_NOT) X(BITWISE_AND) X(BITWISE_OR) X(LOGICAL_AND) X(LOGICAL_OR)
#define LIGHT_CASE(name) case WN_OP_##name: return each([](T x, T y, T z) { return meaning(WN_OP_##name, x, y, z); });
/* clang-format on */

template <class T> __device__ Quad<T> evaluate(wn_op op, const Quad<T> *in) {
    auto each = [&](auto function) {
        Quad<T> results;
#pragma unroll
        for (int i = 0; i < QUAD; i++) results.at[i] = function(in[0].at[i], in[1].at[i], in[2].at[i]);
        return results;
    };
    switch (op) {
        LIGHT_OPS(LIGHT_CASE)
    default: return each([&](T x, T y, T z) { return meaning_out_of_line(op, x, y, z); });
    }
}

/* Bool and int32 are computed in int64, and brought back to their range on the way in and out. */
template <class T> __device__ void narrow(Quad<T> &values, wn_dtype compute) {
    if constexpr (std::is_integral_v<T>) {
        if (compute == WN_INT32)
            for (T &value : values.at) value = (int32_t)value;
        if (compute == WN_BOOL)
            for (T &value : values.at) value = value != 0;
    }
}

__device__ __noinline__ int64_t integer_from_real(double real, wn_dtype compute) {
    return compute == WN_BOOL ? real != 0 : wn_saturate(real, compute);
}

template <class T> __device__ Quad<T> load_input(const Pointers &from, wn_dtype dtype, wn_dtype compute) {
    Quad<T> values = load_quad<T>(from, dtype, [&](const void *element, wn_dtype known) -> T {
        if (!std::is_integral_v<T> || !wn_is_float(known)) return load<T>(element, known);
        return integer_from_real(load<double>(element, known), compute);
    });
    if (dtype != compute) narrow(values, compute);
    return values;
}

/* `locate` takes the number of an operand. */
template <class T, class Locate> __device__ void apply_quad(const Job &job, Locate locate) {
    const Formula &formula = job.formula;
    Quad<T> in[WN_MAX_INPUTS] = {};
#pragma unroll
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        if (i == 0 || i < formula.input_count)
            in[i] = load_input<T>(locate(i + 1), job.operands[i + 1].dtype, formula.compute);
    Quad<T> results = formula.is_cast ? in[0] : evaluate(formula.op, in);
    if (job.operands[0].dtype != formula.compute) narrow(results, formula.compute);
    store_quad(locate(0), job.operands[0].dtype, results);
}

/* Beside a transposed operand a warp takes a patch of 8 runs by 4 quads, which is whole sectors either way.
 */
enum { PATCH_QUADS = 4, PATCH_RUNS = WARP / PATCH_QUADS };

/* From this many quads on, threads take two each, and share the cost of starting. */
constexpr int64_t FULL_CARD = 1 << 18;

struct Numbering {
    Runs runs;
    int64_t threads, run_count;
    bool in_patches;
    Divisor patches; /* along a run */

    __device__ Span operator[](int64_t thread) const {
        if (!in_patches) return runs[thread];
        int64_t patch = thread / WARP, band = patches.quotient(patch);
        int64_t run = band * PATCH_RUNS + lane_index() / PATCH_QUADS;
        if (run >= run_count) return {};
        return runs.span(run, (patch - band * patches.size()) * PATCH_QUADS + lane_index() % PATCH_QUADS);
    }
};

template <class T>
__global__ void apply_quads(const __grid_constant__ Job job, const __grid_constant__ Numbering numbering) {
    if (job.operands[0].addresses.is_spoiled()) return;
    for (int64_t thread = thread_index(); thread < numbering.threads; thread += thread_count()) {
        Span span = numbering[thread];
        if (span.valid) apply_quad<T>(job, [&](int i) { return job.operands[i].locate(span); });
    }
}

/* An operand whose bit is set in `wholes` is what the bitmap selects from; any other has the selected rows.
 */
struct Walk {
    wn_map map;
    int row;
    NarrowDivisor by_row;
    unsigned wholes;
};

/* A wrong length leaves rows that the bitmap does not have. */
__device__ void clear_surplus(const Operand &out, const Walk &walk) {
    int64_t row = walk.row, first = bitmap_total(walk.map) * row;
    for (int64_t k = first + thread_index(); k < walk.map.length * row; k += thread_count())
        store_bits(out.target(k), out.width, 0);
}

__device__ Pointers locate_selected(const QuadOperand &operand, int64_t start, Quad<int> positions,
                                    unsigned valid) {
    Pointers found = {{}, valid, Pointers::ANY};
    if (operand.addresses.form == Addressing::FLAT) {
        int64_t step = operand.addresses.strides[0] * operand.width;
#pragma unroll
        for (int i = 0; i < QUAD; i++) found.at[i] = operand.data + start * step + positions.at[i] * step;
        return found;
    }
#pragma unroll 1
    for (int i = 0; i < QUAD; i++) {
        found.at[0] = found.at[1], found.at[1] = found.at[2], found.at[2] = found.at[3];
        found.at[3] = (char *)operand.target(start + positions.at[0]);
        positions = {{positions.at[1], positions.at[2], positions.at[3]}};
    }
    return found;
}

template <class T>
__global__ void apply_selected(const __grid_constant__ Job job, const __grid_constant__ Walk walk) {
    __shared__ uint16_t lists[WARPS][WN_BLOCK_BITS];
    uint16_t *rows = lists[threadIdx.x / WARP];
    if (job.operands[0].addresses.is_spoiled() || (walk.wholes & 1 && *walk.map.spoiled)) return;
    int row = walk.row;
    for (int64_t b = thread_index() / WARP; b < wn_bitmap_blocks(walk.map.limit);
         b += thread_count() / WARP) {
        BitBlock block(walk.map, b);
        block.list(rows);
        int count = block.kept(walk.map.length) * row;
        for (int first = lane_index(); first < count; first += QUAD * WARP) {
            Span packed = span_within(block.rank * row + first, WARP, count - first);
            Quad<int> whole;
#pragma unroll
            for (int i = 0; i < QUAD; i++) whole.at[i] = min(first + i * WARP, count - 1);
            if (row == 1) {
                for (int &k : whole.at) k = rows[k];
            } else {
                for (int &k : whole.at) k += (rows[walk.by_row.quotient(k)] - walk.by_row.quotient(k)) * row;
            }
            apply_quad<T>(job, [&](int i) {
                const QuadOperand &operand = job.operands[i];
                return walk.wholes >> i & 1
                           ? locate_selected(operand, b * WN_BLOCK_BITS * row, whole, packed.valid)
                           : operand.locate(packed);
            });
        }
    }
    if (!(walk.wholes & 1)) clear_surplus(job.operands[0], walk);
}

/* Replaces the arrays that are short rows of the first such mask view's bitmap by what they select from. */
bool find_walk(wn_array *arrays, int count, Walk *walk) {
    *walk = {};
    for (int i = 0; i < count; i++) {
        wn_array whole;
        wn_selection rows;
        if (!as_selection(arrays[i], &whole, &rows) || (walk->wholes && rows.map.data != walk->map.data))
            continue;
        int64_t row = size_between(whole.layout, 1, whole.layout.ndim);
        if (row >= LONG_ROW) return false;
        *walk = {rows.map, (int)row, row, walk->wholes | 1U << i};
        arrays[i] = whole;
    }
    return walk->wholes != 0;
}

/* If an input is transposed against the output, brings the dimension along which it lies next to the last. */
bool arrange_patches(wn_array *arrays, int count) {
    int dim = -1;
    for (int i = 1; i < count && dim < 0; i++) dim = crosswise_dim(arrays[i]);
    if (dim < 0) return false;
    for (int i = 0; i < count; i++)
        arrays[i] = moved_last(arrays[i], 1U << dim | 1U << (arrays[i].layout.ndim - 1));
    return true;
}

Numbering number_quads(wn_array *arrays, int count) {
    const wn_layout &layout = arrays[0].layout;
    int64_t positions = wn_layout_numel(&layout);
    if (!arrange_patches(arrays, count)) {
        Runs runs = runs_for(arrays, count, positions);
        return {runs, runs.quads_in(positions), 0, false, Divisor(1)};
    }
    Runs runs(layout.shape[layout.ndim - 1], true);
    int64_t run_count = positions / runs.length, patches = wn_ceil_div(runs.quads.size(), PATCH_QUADS);
    return {runs, wn_ceil_div(run_count, PATCH_RUNS) * patches * WARP, run_count, true, patches};
}

template <class T> bool apply_as(wn_context *cx, const Formula &formula, wn_array *arrays) {
    int count = 1 + formula.input_count;
    Job job = {formula, {}};
    Walk walk;
    if (find_walk(arrays, count, &walk)) {
        for (int i = 0; i < count; i++)
            job.operands[i] = quads_apart(arrays[i], wn_layout_numel(&arrays[i].layout), WARP);
        return launch(cx, apply_selected<T>, grid_for(wn_bitmap_blocks(walk.map.limit) * WARP), job, walk);
    }
    Listings listings;
    for (int i = 0; i < count; i++)
        if (!listings.replace_bitmaps(cx, &arrays[i])) return false;
    follow_memory(arrays, count);
    Numbering numbering = number_quads(arrays, count);
    for (int i = 0; i < count; i++) job.operands[i] = quads_of(arrays[i], numbering.runs);
    return launch(cx, apply_quads<T>, grid_for(numbering.threads, numbering.threads < FULL_CARD ? 1 : 2), job,
                  numbering);
}

bool apply_formula(wn_context *cx, const Formula &formula, const wn_array &out, const wn_array *inputs) {
    wn_array arrays[OPERANDS];
    wn_array_copy(&arrays[0], &out);
    for (int i = 0; i < formula.input_count; i++) wn_array_copy(&arrays[i + 1], &inputs[i]);
    if (formula.compute == WN_FLOAT32) return apply_as<float>(cx, formula, arrays);
    if (formula.compute == WN_FLOAT64) return apply_as<double>(cx, formula, arrays);
    return apply_as<int64_t>(cx, formula, arrays);
}

} // namespace

bool convert(wn_context *cx, const wn_array &out, const wn_array &in) {
    wn_dtype compute = wn_is_float(in.dtype) ? wn_compute_dtype(in.dtype) : WN_INT64;
    return apply_formula(cx, {wn_op(), true, 1, compute}, out, &in);
}

bool entry::apply(wn_context *cx, wn_op op, wn_dtype compute, const wn_array *out, const wn_array *inputs) {
    return apply_formula(cx, {op, false, wn_op_inputs(op), compute}, *out, inputs);
}

/* Elementwise operations. There is one general and one dense kernel for each kind of arithmetic, and both
 * call one function that switches on the operation: beside the memory traffic, the call costs little. */
#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "core/op_math.h"
#include "entries.cuh"

namespace {

struct Formula {
    wn_op op;
    int input_count;
    wn_dtype compute;
};

__device__ int64_t narrow(int64_t value, wn_dtype compute) {
    return compute == WN_BOOL ? value != 0 : compute == WN_INT32 ? (int32_t)value : value;
}

__device__ __noinline__ int64_t evaluate(wn_op op, wn_dtype compute, int64_t a, int64_t b, int64_t c) {
    return narrow(wn_evaluate_integer(op, narrow(a, compute), narrow(b, compute), narrow(c, compute)),
                  compute);
}

__device__ __noinline__ float evaluate(wn_op op, wn_dtype, float a, float b, float c) {
    return wn_evaluate_float(op, a, b, c);
}

__device__ __noinline__ double evaluate(wn_op op, wn_dtype, double a, double b, double c) {
    return wn_evaluate_double(op, a, b, c);
}

template <class T> __device__ T load_input(const void *position, wn_dtype dtype, wn_dtype compute) {
    if (!std::is_integral_v<T> || !wn_is_float(dtype)) return load<T>(position, dtype);
    double real = load<double>(position, dtype);
    return compute == WN_BOOL ? real != 0 : wn_saturate(real, compute);
}

struct Inputs {
    Operand at[WN_MAX_INPUTS];
};

template <class T>
__global__ void apply_anywhere(Formula formula, const __grid_constant__ Operand out,
                               const __grid_constant__ Inputs inputs, int64_t count) {
    if (out.addresses.is_spoiled()) return;
    for (int64_t k = thread_index(); k < count; k += thread_count()) {
        T a = 0, b = 0, c = 0;
#pragma unroll 1
        for (int i = formula.input_count - 1; i >= 0; i--) {
            c = b, b = a;
            a = load_input<T>(inputs.at[i].source(k), inputs.at[i].dtype, formula.compute);
        }
        store(out.target(k), out.dtype, evaluate(formula.op, formula.compute, a, b, c));
    }
}

enum { QUAD = 4 };

template <class T> struct alignas(QUAD * sizeof(T) < 16 ? QUAD * sizeof(T) : 16) Quad { T at[QUAD]; };

/* Dense and aligned for a Quad, or with no data a constant. */
struct Run {
    char *data;
    wn_dtype dtype;
    wn_cell constant;
};

struct Runs {
    Run out, inputs[WN_MAX_INPUTS];
};

/* Calls `action` with a stored element and the dtype, as a constant, for the dtypes that runs may have. */
template <class Action> __device__ void with_stored(wn_dtype dtype, Action action) {
    switch (dtype) {
    case WN_FLOAT32: return action(float(), WN_FLOAT32);
    case WN_BOOL: return action(uint8_t(), WN_BOOL);
    case WN_FLOAT16: return action(uint16_t(), WN_FLOAT16);
    case WN_BFLOAT16: return action(uint16_t(), WN_BFLOAT16);
    case WN_INT32: return action(int32_t(), WN_INT32);
    case WN_INT64: return action(int64_t(), WN_INT64);
    default: return action(double(), WN_FLOAT64);
    }
}

template <class T> __device__ Quad<T> load_quad(const Run &run, int64_t q, wn_dtype compute) {
    Quad<T> values;
    if (!run.data) {
        T value = load_input<T>(&run.constant, run.dtype, compute);
        return {{value, value, value, value}};
    }
    with_stored(run.dtype, [&](auto element, wn_dtype dtype) {
        auto stored = ((const Quad<decltype(element)> *)run.data)[q];
#pragma unroll
        for (int i = 0; i < QUAD; i++) values.at[i] = load_input<T>(&stored.at[i], dtype, compute);
    });
    return values;
}

template <class T> __device__ void store_quad(const Run &run, int64_t q, const Quad<T> &values) {
    with_stored(run.dtype, [&](auto element, wn_dtype dtype) {
        Quad<decltype(element)> stored;
#pragma unroll
        for (int i = 0; i < QUAD; i++) store(&stored.at[i], dtype, values.at[i]);
        ((Quad<decltype(element)> *)run.data)[q] = stored;
    });
}

template <class T>
__global__ void apply_dense(Formula formula, const __grid_constant__ Runs runs, int64_t quads) {
    for (int64_t q = thread_index(); q < quads; q += thread_count()) {
        Quad<T> a = {}, b = {}, c = {};
#pragma unroll 1
        for (int i = formula.input_count - 1; i >= 0; i--) {
            c = b, b = a;
            a = load_quad<T>(runs.inputs[i], q, formula.compute);
        }
#pragma unroll
        for (int i = 0; i < QUAD; i++)
            a.at[i] = evaluate(formula.op, formula.compute, a.at[i], b.at[i], c.at[i]);
        store_quad(runs.out, q, a);
    }
}

bool as_run(const wn_array &array, Run *run) {
    *run = {dense_data(array), array.dtype, array.constant};
    if (!array.data) return true;
    bool is_stored = !wn_is_integer(array.dtype) || array.dtype == WN_INT32 || array.dtype == WN_INT64;
    return is_stored && run->data && is_aligned(run->data, (int)wn_min(QUAD * wn_width(array.dtype), 16));
}

/* Below this, one general launch beats a dense one and another for the last few elements. */
constexpr int64_t WORTH_TWO_LAUNCHES = 1 << 12;

/* `arrays` are the output, then the inputs. */
template <class T> bool apply_as(wn_context *cx, const Formula &formula, wn_array *arrays) {
    int64_t count = wn_layout_numel(&arrays[0].layout);
    Runs runs = {};
    bool is_dense = (count % QUAD == 0 || count >= WORTH_TWO_LAUNCHES) && as_run(arrays[0], &runs.out);
    for (int i = 0; i < formula.input_count; i++)
        is_dense = is_dense && as_run(arrays[i + 1], &runs.inputs[i]);
    if (is_dense) {
        int64_t quads = count / QUAD;
        if (!launch(cx, apply_dense<T>, grid_for(quads), formula, runs, quads)) return false;
        count %= QUAD;
        if (count == 0) return true;
        for (int i = 0; i <= formula.input_count; i++) {
            wn_layout_coalesce(&arrays[i].layout);
            wn_layout_slice(&arrays[i].layout, 0, quads * QUAD, count, 1);
        }
    }
    Inputs inputs = {};
    for (int i = 0; i < formula.input_count; i++) inputs.at[i] = operand_of(arrays[i + 1]);
    return launch(cx, apply_anywhere<T>, grid_for(count), formula, operand_of(arrays[0]), inputs, count);
}

} // namespace

bool entry::apply(wn_context *cx, wn_op op, wn_dtype compute, const wn_array *out, const wn_array *inputs) {
    Formula formula = {op, wn_op_inputs(op), compute};
    wn_array arrays[1 + WN_MAX_INPUTS];
    wn_array_copy(&arrays[0], out);
    for (int i = 0; i < formula.input_count; i++) wn_array_copy(&arrays[i + 1], &inputs[i]);
    follow_memory(arrays, 1 + formula.input_count);
    if (compute == WN_FLOAT32) return apply_as<float>(cx, formula, arrays);
    if (compute == WN_FLOAT64) return apply_as<double>(cx, formula, arrays);
    return apply_as<int64_t>(cx, formula, arrays);
}

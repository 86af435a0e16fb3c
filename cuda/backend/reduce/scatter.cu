/* Writes where positions may share an element. A replacement writes only the last position of each address,
 * so its result does not depend on timing; the other combinations commute, and use atomics: on the target
 * itself where its dtype loses nothing. */
#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "entries.cuh"
#include "reduce/scatter_wide.cuh"
#include "select/repeats.cuh"

namespace {

template <class Unit>
__global__ void replace_units(const __grid_constant__ Operand out, const __grid_constant__ Operand in,
                              const __grid_constant__ Operand last, int elements_per_unit, int64_t count) {
    if (out.addresses.is_spoiled()) return;
    for (int64_t k = thread_index(); k < count; k += thread_count())
        if (*(const uint8_t *)last.source(k * elements_per_unit))
            *(Unit *)out.target(k) = *(const Unit *)in.source(k);
}

__device__ float meet(wn_reduction how, float held, float given) {
    return wn_combined(how, wn_float_value(held, 0), wn_float_value(given, 0)).f;
}

/* The new bits of an element. Only as many count as the dtype has, in `held` and in the result. */
__device__ uint64_t combined(wn_reduction how, wn_dtype dtype, uint64_t held, const void *given) {
    if (dtype == WN_FLOAT64)
        return __double_as_longlong(
            wn_combined_reals(how, __longlong_as_double(held), *(const double *)given));
    if (dtype == WN_FLOAT32) return wn_float_bits(meet(how, wn_bits_float(held), *(const float *)given));
    if (dtype == WN_FLOAT16) return to_float16(meet(how, from_float16(held), load<float>(given, dtype)));
    if (dtype == WN_BFLOAT16)
        return to_bfloat16(meet(how, wn_from_bfloat16(held), load<float>(given, dtype)));
    int unused = 64 - 8 * wn_width(dtype);
    int64_t value = dtype == WN_BOOL    ? (uint8_t)held != 0
                    : dtype == WN_UINT8 ? (uint8_t)held
                                        : (int64_t)(held << unused) >> unused;
    int64_t result = wn_combined_integers(how, value, wn_load_integer(given, dtype));
    return dtype == WN_BOOL ? result != 0 : result;
}

/* Swaps the aligned word that holds the element. */
template <class Word>
__device__ void swap_in(wn_reduction how, wn_dtype dtype, void *target, const void *given) {
    int byte = (uintptr_t)target % sizeof(Word);
    Word *word = (Word *)((char *)target - byte), mask = ~Word() >> 8 * (sizeof(Word) - wn_width(dtype))
                                                                        << 8 * byte;
    for (Word held = *(volatile Word *)word;;) {
        Word wanted =
            (held & ~mask) | ((Word)combined(how, dtype, held >> 8 * byte, given) << 8 * byte & mask);
        Word found = wanted == held ? held : atomicCAS(word, held, wanted);
        if (found == held) return;
        held = found;
    }
}

template <class T> __device__ void keep_extreme(wn_reduction how, void *target, const void *given) {
    how == WN_REDUCE_MIN ? atomicMin((T *)target, *(const T *)given)
                         : atomicMax((T *)target, *(const T *)given);
}

__device__ void combine(wn_reduction how, wn_dtype dtype, void *target, const void *given) {
    bool adds = how == WN_REDUCE_SUM;
    if (adds && dtype == WN_INT32) {
        atomicAdd((unsigned *)target, *(const unsigned *)given);
    } else if (adds && dtype == WN_INT64) {
        atomicAdd((unsigned long long *)target, *(const unsigned long long *)given);
    } else if (wn_picks_element(how) && dtype == WN_INT32) {
        keep_extreme<int>(how, target, given);
    } else if (wn_picks_element(how) && dtype == WN_INT64) {
        keep_extreme<long long>(how, target, given);
    } else if (wn_width(dtype) == 8) {
        swap_in<unsigned long long>(how, dtype, target, given);
    } else {
        swap_in<unsigned>(how, dtype, target, given);
    }
}

__global__ void combine_elements(wn_reduction how, const __grid_constant__ Operand out,
                                 const __grid_constant__ Operand in, int64_t count) {
    if (out.addresses.is_spoiled()) return;
    for (int64_t k = thread_index(); k < count; k += thread_count())
        combine(how, out.dtype, out.target(k), in.source(k));
}

bool replace(wn_context *cx, const wn_array &out, const wn_array &in) {
    Scratch<uint8_t> flags;
    wn_array last;
    if (!mark_last_positions(cx, out.layout, &flags, &last)) return false;
    if (!last.data) return entry::copy(cx, &out, &in);
    /* A unit must not span two flags. */
    int64_t count = wn_layout_numel(&out.layout), run = 1;
    for (int d = out.layout.ndim - 1; d >= 0 && (last.layout.strides[d] == 0 || out.layout.shape[d] == 1);
         d--)
        run *= out.layout.shape[d];
    int unit = (int)wn_min(widest_unit(out, run), widest_unit(in, run)),
        elements = unit / wn_width(out.dtype);
    return with_unit(unit, [&](auto type) {
        return launch(cx, replace_units<decltype(type)>, grid_for(count / elements), operand_of(out, unit),
                      operand_of(in, unit), operand_of(last), elements, count / elements);
    });
}

/* The one write of two launches. The status is not that of memory, so that the call is not tried again. A
 * wait tells a lost device from a full one. */
bool fail_half_way(wn_context *cx) {
    return entry::synchronize(cx) &&
           engine.fail(cx, WN_ERROR_DEVICE,
                       "memory ran out half way: the indexed elements have lost their values");
}

} // namespace

bool entry::scatter(wn_context *cx, wn_combine how, const wn_array *out, const wn_array *in) {
    /* With one value, it does not matter which position wins. */
    if (how == WN_COMBINE_REPLACE) return in->data ? replace(cx, *out, *in) : copy(cx, out, in);
    wn_scatter_kind kind = wn_scatter_kind_of(how);
    if (wn_scatter_widens(kind, out->dtype)) return scatter_widely(cx, kind, *out, *in);
    if (!kind.includes_self) {
        wn_array identity;
        wn_array_constant(&identity, out->dtype, wn_identity_in(kind.how, out->dtype), out->layout.ndim,
                          out->layout.shape);
        if (!copy(cx, out, &identity)) return false;
    }
    int64_t count = wn_layout_numel(&out->layout);
    if (launch(cx, combine_elements, grid_for(count), kind.how, operand_of(*out), operand_of(*in), count))
        return true;
    return !kind.includes_self && fail_half_way(cx);
}

/* Scattered sums, means and products in the wide accumulators of core/wide_sum.h. Each address has a slot in
 * a table, which is hashed if the addresses are sparse. Atomics fill the slots, and a last launch writes each
 * target once. */
#include "reduce/scatter_wide.cuh"

#include "common/addressing.cuh"
#include "common/elements.cuh"

namespace {

using Word = unsigned long long;

struct Table {
    wn_scatter_kind kind;
    /* A key is its address less `low`, plus one, or 0 in a free slot. The last two are NULL unless they are
     * needed. */
    Word *keys, *values, *extras, *counts;
    int64_t capacity, low;
    bool is_direct; /* a slot for every address from `low` */

    /* The slot of an address. `is_new` for the one thread that took it. */
    __device__ int64_t claim(int64_t address, bool *is_new) const {
        Word key = address - low + 1;
        /* The golden ratio spreads evenly spaced addresses evenly. */
        int64_t at = is_direct ? key - 1 : __umul64hi(key * UINT64_C(0x9E3779B97F4A7C15), capacity);
        for (;; at = at + 1 == capacity ? 0 : at + 1) {
            Word holder = *(volatile Word *)(keys + at);
            if (holder == 0) holder = atomicCAS(keys + at, 0, key);
            *is_new = holder == 0;
            if (holder == 0 || holder == key) return at;
        }
    }
};

__global__ void start_products(Table table, const __grid_constant__ Operand out, int64_t count) {
    if (out.addresses.is_spoiled()) return;
    for (int64_t k = thread_index(); k < count; k += thread_count()) {
        bool is_new;
        int64_t at = table.claim(out.addresses[k], &is_new);
        if (is_new) *(double *)(table.values + at) = wn_first_factor(table.kind, out.dtype, out.target(k));
    }
}

__device__ void multiply(Word *value, double factor) {
    for (Word held = *(volatile Word *)value;;) {
        Word wanted =
            __double_as_longlong(wn_combined_reals(WN_REDUCE_PROD, __longlong_as_double(held), factor));
        Word found = atomicCAS(value, held, wanted);
        if (found == held) return;
        held = found;
    }
}

/* An atomic addition returns what it added to, from which its carry or its rounding error follows. */
__device__ void accumulate(const Table &table, int64_t at, const void *given, wn_dtype dtype) {
    if (table.counts) atomicAdd(table.counts + at, Word(1));
    if (!wn_is_float(dtype)) {
        int64_t term = load<int64_t>(given, dtype),
                carry = wn_carry(atomicAdd(table.values + at, Word(term)), term);
        if (carry != 0) atomicAdd(table.extras + at, Word(carry));
        return;
    }
    double term = load<double>(given, dtype);
    if (table.kind.how == WN_REDUCE_PROD) return multiply(table.values + at, term);
    double held = atomicAdd((double *)(table.values + at), term);
    if (table.extras) atomicAdd((double *)(table.extras + at), wn_rounding_error(held, term));
}

__global__ void fill_slots(Table table, const __grid_constant__ Operand out,
                           const __grid_constant__ Operand in, int64_t count) {
    if (out.addresses.is_spoiled()) return;
    bool is_new;
    for (int64_t k = thread_index(); k < count; k += thread_count())
        accumulate(table, table.claim(out.addresses[k], &is_new), in.source(k), in.dtype);
}

__global__ void settle_slots(Table table, char *data, wn_dtype dtype) {
    for (int64_t at = thread_index(); at < table.capacity; at += thread_count()) {
        if (table.keys[at] == 0) continue;
        void *target = data + (table.low + (int64_t)table.keys[at] - 1) * wn_width(dtype);
        wn_cell value = cell_of(table.values[at]), extra = cell_of(table.extras ? table.extras[at] : 0);
        wn_settle(table.kind, dtype, target, value, extra, table.counts ? table.counts[at] : 0);
    }
}

} // namespace

bool scatter_widely(wn_context *cx, wn_scatter_kind kind, const wn_array &out, const wn_array &in) {
    int64_t low, high, count = wn_layout_numel(&out.layout);
    wn_layout_bounds(&out.layout, &low, &high);
    /* An operand counts its addresses from its own `data`. */
    Operand target = operand_of(out);
    int64_t skipped = (target.data - out.data) / target.width;
    bool is_direct = high - low < 2 * count, has_extras = wn_compute_dtype(out.dtype) != WN_FLOAT32;
    int64_t capacity = is_direct ? high - low + 1 : 2 * count,
            words = capacity * (2 + has_extras + kind.is_mean);
    Scratch<Word> scratch;
    if (!scratch.reserve(cx, words) || !clear(cx, scratch.data, words * sizeof(Word))) return false;
    Table table = {kind,
                   scratch.data,
                   scratch.data + capacity,
                   has_extras ? scratch.data + 2 * capacity : nullptr,
                   kind.is_mean ? scratch.data + words - capacity : nullptr,
                   capacity,
                   low - skipped,
                   is_direct};
    return (kind.how != WN_REDUCE_PROD ||
            launch(cx, start_products, grid_for(count), table, target, count)) &&
           launch(cx, fill_slots, grid_for(count), table, target, operand_of(in), count) &&
           launch(cx, settle_slots, grid_for(capacity), table, target.data, out.dtype);
}

/* Scattering single elements by way of a wide bin for each address that occurs, which a hash table finds.
 * Bins are numbered in the order in which their addresses first come. An element's only term rounds once
 * without a bin, so a long sum first finds most of those with a filter, and adds them in place. */
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/reduce/kernels/accumulate.h"
#include "cpu/reduce/kernels/combine.h"

enum {
    /* The hash table of fewer elements stays in a core's cache, and is as quick as the filter. */
    LEAST_FILTERED = 1 << 15,
    SLOTS_PER_HASHED_SLOT = 8,
    SLOTS_PER_BYTE = 4
};

/* Two bits for each slot: whether an address has come to it, and whether another has. */
typedef struct filter {
    uint8_t *bits;
    int64_t capacity;
    bool is_exact; /* it has a slot for each possible address */
} filter;

/* The slots' bytes are all asked for before any is used, so that their cache misses overlap. */
static void find_slots(filter f, uint64_t *slots, const int64_t *addresses, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        slots[i] =
            (uint64_t)(f.is_exact ? addresses[i] & (f.capacity - 1) : wn_home_slot(addresses[i], f.capacity));
        __builtin_prefetch(f.bits + slots[i] / SLOTS_PER_BYTE, 0, 2);
    }
}

/* Returns how many elements find their slot taken. */
static int64_t fill_filter(filter f, const wn_iterator *out) {
    int64_t addresses[WN_TILE], clashes = 0;
    uint64_t slots[WN_TILE];
    memset(f.bits, 0, (size_t)f.capacity / SLOTS_PER_BYTE);
    for (int64_t first = 0; first < out->length; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, out->length - first);
        wn_iterator_addresses(out, first, count, addresses);
        find_slots(f, slots, addresses, count);
        for (int64_t i = 0; i < count; i++) {
            uint64_t slot = slots[i], shift = slot % SLOTS_PER_BYTE * 2;
            int is_taken = f.bits[slot / SLOTS_PER_BYTE] >> shift & 1;
            f.bits[slot / SLOTS_PER_BYTE] |= (uint8_t)((1 + 2 * is_taken) << shift);
            clashes += is_taken;
        }
    }
    return clashes;
}

/* Adds the values that have a slot to themselves. The others move to `rest`, and their addresses to the
 * front. Returns how many those are. */
WN_SHARED int64_t add_lone_terms(filter f, wn_dtype dtype, char *target, int64_t *addresses,
                                 const char *values, int64_t count, char *rest) {
    int64_t lone[WN_TILE], left = 0, width = wn_width(dtype);
    uint64_t slots[WN_TILE];
    wn_tile terms;
    find_slots(f, slots, addresses, count);
    for (int64_t i = 0; i < count; i++)
        slots[i] = f.bits[slots[i] / SLOTS_PER_BYTE] >> slots[i] % SLOTS_PER_BYTE * 2 >> 1 & 1;
    for (int64_t i = 0; i < count; i++) {
        __builtin_prefetch(target + addresses[i] * width, 0, 2);
        lone[i - left] = addresses[left] = addresses[i];
        memcpy(terms.u8 + (i - left) * width, values + i * width, (size_t)width);
        memcpy(rest + left * width, values + i * width, (size_t)width);
        left += (int64_t)slots[i];
    }
    WN_CHOSEN(wn_combine_portable, wn_combine_avx2)
        ->combine(WN_REDUCE_SUM, dtype, &(wn_scattered){target, lone, width, count - left, width, true},
                  (char *)terms.u8);
    return left;
}

typedef struct table {
    int64_t *slots; /* a bin's number plus one, or 0 */
    int64_t *addresses, capacity, count;
} table;

/* Each address becomes the number of its bin, which is a new one if it had none. */
static void find_bins(table *bins, int64_t *addresses, int64_t count) {
    table t = *bins;
    for (int64_t i = 0; i < count; i++) __builtin_prefetch(t.slots + wn_home_slot(addresses[i], t.capacity));
    for (int64_t i = 0; i < count; i++) {
        int64_t slot = wn_home_slot(addresses[i], t.capacity);
        while (t.slots[slot] && t.addresses[t.slots[slot] - 1] != addresses[i])
            slot = (slot + 1) & (t.capacity - 1);
        if (!t.slots[slot]) {
            t.addresses[t.count++] = addresses[i];
            t.slots[slot] = t.count;
        }
        addresses[i] = t.slots[slot] - 1;
    }
    bins->count = t.count;
}

/* At most `most` addresses get past the filter, which may have no bits. */
static bool scatter_past(wn_context *cx, wn_accumulation a, const wn_iterator *out, const wn_iterator *in,
                         filter f, int64_t most) {
    const wn_accumulate_kernels *kernels = WN_CHOSEN(wn_accumulate_portable, wn_accumulate_avx2);
    int64_t capacity = wn_hash_capacity(most);
    WN_OWNED_STORAGE wn_storage *scratch = wn_storage_new(
        cx, &wn_cpu_backend, (size_t)(capacity + most * (1 + wn_cells_per_bin(&a))) * sizeof(wn_cell));
    if (!scratch) return false;
    table found = {(int64_t *)scratch->data, (int64_t *)scratch->data + capacity, capacity, 0};
    wn_bins bins = wn_bins_in(&a, (wn_cell *)scratch->data + capacity + most, most);
    memset(found.slots, 0, (size_t)capacity * sizeof *found.slots);
    int64_t numbers[WN_TILE];
    wn_tile tile, rest;
    for (int64_t first = 0; first < out->length; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, out->length - first), known = found.count;
        wn_iterator_addresses(out, first, count, numbers);
        const void *values = wn_iterator_read(in, first, count, a.read, &tile);
        if (f.bits) {
            char *target = out->array.data;
            count = a.dtype == WN_FLOAT32
                        ? add_lone_terms(f, WN_FLOAT32, target, numbers, values, count, (char *)rest.u8)
                        : add_lone_terms(f, WN_FLOAT64, target, numbers, values, count, (char *)rest.u8);
            values = &rest;
        }
        find_bins(&found, numbers, count);
        kernels->clear(&a, wn_bins_from(bins, known), found.count - known);
        for (int64_t b = known; a.kind.how == WN_REDUCE_PROD && b < found.count; b++)
            bins.value[b].f64 =
                wn_first_factor(a.kind, a.dtype, out->array.data + found.addresses[b] * wn_width(a.dtype));
        kernels->add(&a, bins, 0, &(wn_scattered){NULL, numbers, 1, count, 1, false}, values);
    }
    kernels->settle(&a, out->array.data, found.addresses, bins, found.count);
    return true;
}

bool wn_scatter_by_hashing(wn_context *cx, wn_scatter_kind kind, const wn_iterator *out,
                           const wn_iterator *in, int64_t span) {
    wn_accumulation a = wn_accumulation_of(kind, out->array.dtype);
    int64_t most = wn_min(out->length, span);
    if (!wn_is_plain_sum(kind) || a.read != a.dtype || most < LEAST_FILTERED)
        return scatter_past(cx, a, out, in, (filter){0}, most);
    int64_t capacity = wn_min(SLOTS_PER_HASHED_SLOT * wn_hash_capacity(most), wn_hash_capacity(span));
    WN_OWNED_STORAGE wn_storage *bits =
        wn_storage_new(cx, &wn_cpu_backend, (size_t)capacity / SLOTS_PER_BYTE);
    if (!bits) return false;
    filter f = {(uint8_t *)bits->data, capacity, span <= capacity};
    return scatter_past(cx, a, out, in, f, wn_min(most, 2 * fill_filter(f, out) + 1));
}

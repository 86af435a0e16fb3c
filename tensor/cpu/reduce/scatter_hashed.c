/* Scattering single elements by way of a wide bin for each address that occurs, which a hash table finds.
 * Bins are numbered in the order in which their addresses first come. */
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/reduce/kernels/accumulate.h"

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

bool wn_scatter_by_hashing(wn_context *cx, wn_scatter_kind kind, const wn_iterator *out,
                           const wn_iterator *in, int64_t span) {
    const wn_accumulate_kernels *kernels = WN_CHOSEN(wn_accumulate_portable, wn_accumulate_avx2);
    wn_accumulation a = wn_accumulation_of(kind, out->array.dtype);
    int64_t most = wn_min(out->length, span), capacity = wn_hash_capacity(most);
    WN_OWNED_STORAGE wn_storage *scratch = wn_storage_new(
        cx, &wn_cpu_backend, (size_t)(capacity + most * (1 + wn_cells_per_bin(&a))) * sizeof(wn_cell));
    if (!scratch) return false;
    table found = {(int64_t *)scratch->data, (int64_t *)scratch->data + capacity, capacity, 0};
    wn_bins bins = wn_bins_in(&a, (wn_cell *)scratch->data + capacity + most, most);
    memset(found.slots, 0, (size_t)capacity * sizeof *found.slots);
    int64_t numbers[WN_TILE];
    wn_tile tile;
    for (int64_t first = 0; first < out->length; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, out->length - first), known = found.count;
        wn_iterator_addresses(out, first, count, numbers);
        find_bins(&found, numbers, count);
        kernels->clear(&a, wn_bins_from(bins, known), found.count - known);
        for (int64_t b = known; kind.how == WN_REDUCE_PROD && b < found.count; b++)
            bins.value[b].f64 =
                wn_first_factor(kind, a.dtype, out->array.data + found.addresses[b] * wn_width(a.dtype));
        kernels->add(&a, bins, 0, &(wn_scattered){NULL, numbers, 1, count, 1, false},
                     wn_iterator_read(in, first, count, a.read, &tile));
    }
    kernels->settle(&a, out->array.data, found.addresses, bins, found.count);
    return true;
}

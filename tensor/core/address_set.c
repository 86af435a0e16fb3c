/* The table holds address + 1, so that 0 is an empty slot, and is at most half full. */
#include "core/address_set.h"

/* 32 MiB. */
enum { MOST_WORDS = 1 << 22 };

bool wn_address_set_open(wn_context *cx, const wn_backend *host, wn_address_set *set, int64_t count,
                         int64_t span) {
    int64_t slots = 2, words = wn_ceil_div(span, 64);
    while (slots < 2 * count) slots *= 2;
    set->is_hashed = slots < words && slots <= MOST_WORDS;
    set->size = set->is_hashed ? slots : wn_min(words, MOST_WORDS);
    set->span = span, set->next_low = 0;
    set->words = set->local, set->storage = NULL;
    size_t bytes = (size_t)set->size * sizeof *set->words;
    if (bytes <= sizeof set->local) return true;
    set->storage = wn_storage_new(cx, host, bytes);
    if (set->storage) set->words = (uint64_t *)set->storage->data;
    return set->storage != NULL;
}

bool wn_address_set_next(wn_address_set *set) {
    if (set->next_low >= set->span) return false;
    set->low = set->next_low, set->next_low = set->span;
    memset(set->words, 0, (size_t)set->size * sizeof *set->words);
    return true;
}

/* The slot that has the address, or else is to take it. */
static uint64_t *find_slot(const wn_address_set *set, int64_t address) {
    uint64_t key = (uint64_t)address + 1, mixed = key * UINT64_C(0x9E3779B97F4A7C15);
    uint64_t slot =
        (mixed ^ mixed >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - __builtin_ctzll((uint64_t)set->size));
    while (set->words[slot] && set->words[slot] != key) slot = (slot + 1) & (uint64_t)(set->size - 1);
    return &set->words[slot];
}

static bool add_to_table(const wn_address_set *set, const int64_t *addresses, int64_t count) {
    uint64_t known = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t *slot = find_slot(set, addresses[i]);
        known |= *slot;
        *slot = (uint64_t)addresses[i] + 1;
    }
    return known != 0;
}

bool wn_address_set_add(wn_address_set *set, const int64_t *addresses, int64_t count) {
    if (set->is_hashed) return add_to_table(set, addresses, count);
    uint64_t known = 0, *words = set->words;
    int64_t low = set->low, bits = set->size * 64;
    for (int64_t i = 0; i < count; i++) {
        int64_t bit = addresses[i] - low;
        if (bit >= bits) {
            set->next_low = wn_min(set->next_low, addresses[i]);
        } else if (bit >= 0) {
            known |= words[bit >> 6] >> (bit & 63);
            words[bit >> 6] |= UINT64_C(1) << (bit & 63);
        }
    }
    return known & 1;
}

bool wn_address_set_has_any(const wn_address_set *set, const int64_t *addresses, int64_t count) {
    uint64_t known = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bit = (uint64_t)(addresses[i] - set->low);
        if (set->is_hashed) {
            known |= *find_slot(set, addresses[i]) != 0;
        } else if (bit < (uint64_t)set->size * 64) {
            known |= set->words[bit >> 6] >> (bit & 63);
        }
    }
    return known & 1;
}

/* A hash table numbers the distinct addresses, and a counting sort orders the items by those numbers. */
#include "cpu/matmul/groups.h"

#include "core/matrices.h"
#include "cpu/backend.h"
#include "cpu/iterator/iterator.h"

static bool varies(const wn_layout *layout, const wn_term *term, int first, int end) {
    for (int d = first; d < end; d++) {
        if (layout->shape[d] > 1 && term->strides[d] != 0) return true;
    }
    return false;
}

bool wn_may_share_matrices(const wn_layout *layout) {
    int batch_dims = layout->ndim - 2;
    for (int t = 0; t < layout->term_count; t++) {
        const wn_term *term = &layout->terms[t];
        if (varies(layout, term, 0, batch_dims) && varies(layout, term, batch_dims, layout->ndim))
            return false;
    }
    for (int d = 0; d < batch_dims; d++) {
        if (layout->shape[d] > 1 && layout->strides[d] == 0) return true;
    }
    return false;
}

/* Open addressing. A slot holds 0, or 1 + the number of the group whose address is in `addresses`. */
typedef struct numbering {
    int64_t *addresses;
    int32_t *slots, count;
    int bits;
} numbering;

static int32_t number_of(numbering *table, int64_t address) {
    uint64_t slot = (uint64_t)address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - table->bits);
    for (; table->slots[slot]; slot = (slot + 1) & ((UINT64_C(1) << table->bits) - 1)) {
        if (table->addresses[table->slots[slot] - 1] == address) return table->slots[slot] - 1;
    }
    table->addresses[table->count] = address;
    table->slots[slot] = table->count + 1;
    return table->count++;
}

static void sort_items(wn_groups *groups, const int32_t *numbers) {
    int32_t *starts = groups->starts;
    memset(starts, 0, (size_t)(groups->count + 1) * sizeof *starts);
    for (int64_t i = 0; i < groups->items; i++) starts[numbers[i]]++;
    groups->largest = 0;
    for (int64_t g = 0; g < groups->count; g++) {
        groups->largest = wn_max(groups->largest, starts[g]);
        starts[g] += g > 0 ? starts[g - 1] : 0;
    }
    starts[groups->count] = (int32_t)groups->items;
    for (int64_t i = groups->items - 1; i >= 0; i--) groups->order[--starts[numbers[i]]] = (int32_t)i;
}

bool wn_groups_find(wn_context *cx, wn_groups *groups, const wn_array *matrices, int64_t first) {
    wn_array corners;
    wn_array_copy(&corners, matrices);
    for (int i = 0; i < 2; i++) wn_layout_remove(&corners.layout, corners.layout.ndim - 1);
    wn_iterator iterator;
    wn_iterator_open(&iterator, &corners);
    int64_t items = wn_min(iterator.length - first, WN_GROUPED_ITEMS);
    numbering table = {.bits = 1};
    while (INT64_C(1) << table.bits < 2 * items) table.bits++;
    size_t slot_bytes = sizeof(int32_t) << table.bits;

    size_t bytes = (size_t)items * sizeof(int64_t) + slot_bytes + (size_t)(3 * items + 1) * sizeof(int32_t);
    *groups =
        (wn_groups){.storage = wn_storage_new(cx, &wn_cpu_backend, bytes), .first = first, .items = items};
    if (!groups->storage) return false;
    table.addresses = (int64_t *)groups->storage->data;
    table.slots = memset(table.addresses + items, 0, slot_bytes);
    int32_t *numbers = table.slots + (INT64_C(1) << table.bits);
    groups->order = numbers + items;
    groups->starts = groups->order + items;

    for (int64_t done = 0; done < items; done += WN_TILE) {
        int64_t addresses[WN_TILE], count = wn_min(WN_TILE, items - done);
        wn_iterator_addresses(&iterator, first + done, count, addresses);
        for (int64_t i = 0; i < count; i++) numbers[done + i] = number_of(&table, addresses[i]);
    }
    groups->count = table.count;
    sort_items(groups, numbers);
    return true;
}

/* The part of one item's matrix at which the tall matrix's region goes on, after `done` rows. */
static wn_region next_part(const wn_groups *groups, const wn_matrices *matrices, const wn_region *region,
                           int64_t done) {
    int64_t height = wn_matrix_rows(&matrices->array), row = region->row + done;
    return (wn_region){groups->first + groups->order[row / height], row % height,
                       wn_min(height - row % height, region->rows - done), region->column, region->columns};
}

void wn_groups_gather(const wn_groups *groups, const wn_matrices *from, const wn_region *region, void *to) {
    int64_t width = wn_width(from->compute), bytes = region->columns * width;
    for (int64_t done = 0; done < region->rows;) {
        wn_region part = next_part(groups, from, region, done);
        char *rows = (char *)to + done * bytes;
        wn_panel panel = wn_panel_read(from, &part, rows);
        for (int64_t i = 0; i < part.rows && panel.data != rows; i++)
            memcpy(rows + i * bytes, (const char *)panel.data + i * panel.row_step * width, (size_t)bytes);
        done += part.rows;
    }
}

void wn_groups_scatter(const wn_groups *groups, const wn_matrices *to, const wn_region *region,
                       const void *from) {
    int64_t width = wn_width(to->compute), bytes = region->columns * width;
    for (int64_t done = 0; done < region->rows;) {
        wn_region part = next_part(groups, to, region, done);
        const char *rows = (const char *)from + done * bytes;
        if (to->access == WN_PANEL_IN_PLACE) {
            wn_panel panel = wn_panel_read(to, &part, NULL);
            for (int64_t i = 0; i < part.rows; i++)
                memcpy((char *)panel.data + i * panel.row_step * width, rows + i * bytes, (size_t)bytes);
        } else {
            wn_panel_write(to, &part, rows);
        }
        done += part.rows;
    }
}

/* Prepares layouts for kernels. Nothing here changes the address of any row-major position. */
#include "common/addressing.cuh"

Divisor::Divisor(int64_t size) {
    int shift = bits_below(size);
    reciprocal = (uint64_t)(((unsigned __int128)1 << (63 + shift)) / (uint64_t)size) + 1;
    size_and_shift = (uint64_t)size << 8 | shift;
}

NarrowDivisor::NarrowDivisor(int64_t size) : shift(bits_below(size)) {
    reciprocal = (uint32_t)((UINT64_C(1) << (31 + shift)) / (uint64_t)size) + 1;
}

namespace {

wn_layout coalesced(const wn_layout &layout) {
    wn_layout result;
    wn_layout_copy(&result, &layout);
    wn_layout_coalesce(&result);
    return result;
}

/* Whether runs of `factor` positions along the last dimension start at multiples of it, the offset aside. */
bool runs_are_aligned(const wn_layout &layout, int factor) {
    int last = layout.ndim - 1;
    bool aligned = layout.shape[last] % factor == 0;
    for (int d = 0; d < last; d++) aligned &= layout.strides[d] % factor == 0;
    for (int t = 0; t < layout.term_count; t++) aligned &= layout.terms[t].scale % factor == 0;
    return aligned;
}

void widen(wn_layout *layout, int factor) {
    int last = layout->ndim - 1;
    layout->shape[last] /= factor;
    for (int d = 0; d < last; d++) layout->strides[d] /= factor;
    for (int t = 0; t < layout->term_count; t++) layout->terms[t].scale /= factor;
}

bool is_shallow(const wn_layout &layout) {
    int64_t reach = 0;
    for (int d = 0; d < layout.ndim; d++) reach += std::abs(layout.strides[d]) * (layout.shape[d] - 1);
    return layout.ndim <= 3 && layout.term_count <= 1 &&
           wn_max(reach, wn_layout_numel(&layout)) <= INT32_MAX &&
           (layout.term_count == 0 || layout.terms[0].map.length <= INT32_MAX);
}

Shallow shallow_of(const Addressing &addresses) {
    const int64_t *strides = addresses.strides, *entry_strides = addresses.terms[0].strides;
    Shallow shallow = {};
    shallow.stride = strides[0], shallow.entry_stride = entry_strides[0];
    int64_t positions = 1;
    for (int d = 0; d < addresses.inner_dims; d++) {
        int64_t size = addresses.sizes[d].size();
        shallow.levels[d] = {positions *= size, (uint32_t)(strides[d + 1] - size * strides[d]),
                             (uint32_t)(entry_strides[d + 1] - size * entry_strides[d])};
    }
    const Map &map = addresses.terms[0].map;
    if (addresses.term_count > 0 && map.encoding == WN_PACKED && 32 % map.bits == 0 &&
        is_aligned(map.data, 4))
        shallow.entry_mask = UINT32_MAX >> (32 - map.bits), shallow.entry_shift = bits_below(map.bits);
    return shallow;
}

} // namespace

Map map_of(const wn_map &map) {
    return {map.data, map.ranks, map.spoiled, map.limit, map.encoding, map.bits};
}

Addressing addressing_of(const wn_layout &given) {
    wn_layout layout = coalesced(given);
    Addressing addresses = {};
    int last = addresses.inner_dims = layout.ndim - 1;
    addresses.term_count = layout.term_count;
    addresses.offset = layout.offset;
    for (int d = 0; d < last; d++) addresses.sizes[d] = layout.shape[last - d];
    for (int d = 0; d <= last; d++) addresses.strides[d] = layout.strides[last - d];
    for (int t = 0; t < layout.term_count; t++) {
        const wn_term &term = layout.terms[t];
        addresses.terms[t] = {map_of(term.map), term.scale, term.offset, {}};
        for (int d = 0; d <= last; d++) addresses.terms[t].strides[d] = term.strides[last - d];
    }
    if (last == 0 && layout.term_count == 0) return addresses;
    addresses.form = is_shallow(layout) ? Addressing::SHALLOW : Addressing::DEEP;
    if (addresses.form == Addressing::SHALLOW) addresses.shallow = shallow_of(addresses);
    return addresses;
}

Operand operand_of(const wn_array &array, int unit) {
    int width = wn_width(array.dtype);
    Operand operand = {{}, nullptr, array.dtype, unit, {}};
    if (!array.data) {
        for (size_t at = 0; at < sizeof operand.constant; at += width)
            memcpy((char *)&operand.constant + at, &array.constant, width);
        return operand;
    }
    wn_layout layout = coalesced(array.layout);
    operand.data = array.data + layout.offset * width;
    layout.offset = 0;
    widen(&layout, unit / width);
    operand.addresses = addressing_of(layout);
    return operand;
}

int widest_unit(const wn_array &array, int64_t run) {
    int width = wn_width(array.dtype), factor = sizeof(uint4) / width;
    while (run % factor != 0) factor /= 2;
    if (!array.data) return factor * width;
    wn_layout layout = coalesced(array.layout);
    int last = layout.ndim - 1;
    if (layout.strides[last] != 1 || wn_layout_is_mapped(&layout, last)) return width;
    const char *start = array.data + layout.offset * width;
    while (factor > 1 && !(runs_are_aligned(layout, factor) && is_aligned(start, factor * width)))
        factor /= 2;
    return factor * width;
}

int64_t even_run(const Addressing &addresses, int64_t count) {
    for (int t = 0; t < addresses.term_count; t++)
        if (addresses.terms[t].strides[0] != 0) return 1;
    return addresses.inner_dims > 0 ? addresses.sizes[0].size() : count;
}

char *dense_data(const wn_array &array) {
    return array.data && wn_layout_is_dense(&array.layout) ? first_element(array) : nullptr;
}

wn_array dense_array(void *data, wn_dtype dtype, int ndim, const int64_t *shape) {
    wn_array array = {(char *)data, dtype, {}, {}};
    wn_layout_dense(&array.layout, ndim, shape);
    return array;
}

bool as_selection(const wn_array &array, wn_array *whole, wn_selection *rows) {
    const wn_layout &layout = array.layout;
    const wn_term &term = layout.terms[0];
    if (layout.ndim == 0 || layout.term_count != 1 || term.map.encoding != WN_BITMAP) return false;
    if (term.offset != 0 || layout.strides[0] != 0 || layout.shape[0] != term.map.length) return false;
    for (int d = 0; d < layout.ndim; d++)
        if (term.strides[d] != (d == 0)) return false;
    *rows = {term.map, 1};
    *whole = array;
    whole->layout.term_count = 0;
    whole->layout.shape[0] = term.map.limit;
    whole->layout.strides[0] = term.scale;
    return true;
}

wn_array moved_last(const wn_array &array, uint32_t dims) {
    wn_array moved = array;
    wn_layout_begin(&moved.layout, &array.layout);
    for (unsigned is_moved = 0; is_moved < 2; is_moved++)
        for (int d = 0; d < array.layout.ndim; d++)
            if ((dims >> d & 1) == is_moved) wn_layout_append(&moved.layout, &array.layout, d);
    return moved;
}

int crosswise_dim(const wn_array &array) {
    /* Shorter sides would leave most of a tile idle. */
    constexpr int64_t LEAST_SIDE = 8;
    const wn_layout &layout = array.layout;
    int last = layout.ndim - 1;
    if (last < 1 || layout.shape[last] < LEAST_SIDE || wn_layout_step_length(&layout, last) <= 1) return -1;
    for (int d = last - 1; d >= 0; d--)
        if (layout.shape[d] >= LEAST_SIDE && wn_layout_step_length(&layout, d) == 1) return d;
    return -1;
}

int64_t size_between(const wn_layout &layout, int first, int end) {
    int64_t size = 1;
    for (int d = first; d < end; d++) size *= layout.shape[d];
    return size;
}

void follow_memory(wn_array *arrays, int count) {
    if (arrays[0].layout.ndim < 2 || arrays[0].layout.term_count > 0) return;
    int order[WN_MAX_DIMS];
    wn_layout_memory_order(&arrays[0].layout, order);
    for (int i = 0; i < count; i++) wn_layout_permute(&arrays[i].layout, order);
}

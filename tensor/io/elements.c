/* Elements are converted where they land, a piece at a time, so a load takes no memory but its result's. */
#include "io/elements.h"

#include "core/convert.h"
#include "io/failure.h"
#include "ops/device.h"

#include <inttypes.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read and written in the host's order");

static void swap_bytes(void *data, int width, int64_t count) {
    uint16_t *halves = data;
    uint32_t *words = data;
    uint64_t *longs = data;
    for (int64_t i = 0; width == 2 && i < count; i++) halves[i] = __builtin_bswap16(halves[i]);
    for (int64_t i = 0; width == 4 && i < count; i++) words[i] = __builtin_bswap32(words[i]);
    for (int64_t i = 0; width == 8 && i < count; i++) longs[i] = __builtin_bswap64(longs[i]);
}

/* E5M2 is the top byte of a float16. E4M3 has a bias 8 below float16's, no infinity, and one NaN a sign. */
static uint16_t float8_as_bfloat16(uint8_t byte, wn_widening widening) {
    if (widening == WN_E5M2) return wn_to_bfloat16(wn_from_float16((uint16_t)(byte << 8)));
    unsigned sign = (byte & 0x80U) << 8, magnitude = byte & 0x7FU;
    return wn_to_bfloat16(256 *
                          wn_from_float16((uint16_t)(sign | (magnitude == 0x7F ? 0x7E00 : magnitude << 7))));
}

/* This and the next work in place, and so from the end. */
static void widen_floats(void *data, wn_widening widening, int64_t count) {
    uint16_t values[UINT8_MAX + 1];
    for (int byte = 0; byte <= UINT8_MAX; byte++) values[byte] = float8_as_bfloat16((uint8_t)byte, widening);
    for (int64_t i = count - 1; i >= 0; i--) ((uint16_t *)data)[i] = values[((uint8_t *)data)[i]];
}

static bool make_signed(wn_context *cx, void *data, int width, int64_t count) {
    for (int64_t i = count - 1; width == 2 && i >= 0; i--) ((int32_t *)data)[i] = ((uint16_t *)data)[i];
    for (int64_t i = count - 1; width == 4 && i >= 0; i--) ((int64_t *)data)[i] = ((uint32_t *)data)[i];
    for (int64_t i = 0; width == 8 && i < count; i++) {
        uint64_t value = ((uint64_t *)data)[i];
        if (value > INT64_MAX)
            return wn_fail_file(cx, "the uint64 value %" PRIu64 " does not fit int64, the widest dtype",
                                value);
    }
    return true;
}

static bool read_piece(wn_context *cx, wn_source *source, wn_stored stored, void *to, int64_t count) {
    if (!wn_source_read(cx, source, to, count * stored.width, "the data")) return false;
    if (stored.big_endian) swap_bytes(to, stored.width, count);
    if (stored.widening == WN_E4M3 || stored.widening == WN_E5M2) widen_floats(to, stored.widening, count);
    return stored.widening != WN_UNSIGNED || make_signed(cx, to, stored.width, count);
}

static bool fill(wn_context *cx, wn_source *source, wn_stored stored, wn_tensor *x) {
    const wn_backend *backend = wn_backend_of(x);
    int64_t width = wn_width(stored.dtype), total = wn_numel(x), step = wn_min(total, WN_PIECE_BYTES / width);
    WN_OWNED_STORAGE wn_storage *staging = NULL;
    if (!backend->is_host) {
        staging = wn_storage_new(cx, wn_backend_for(cx, WN_CPU), (size_t)(step * width));
        if (!staging) return false;
    }
    for (int64_t first = 0; first < total; first += step) {
        int64_t count = wn_min(step, total - first);
        char *target = x->array.data + first * width;
        if (!read_piece(cx, source, stored, staging ? staging->data : target, count)) return false;
        if (staging && !backend->upload(cx, target, staging->data, (size_t)(count * width))) return false;
    }
    return true;
}

static bool can_map(const wn_source *source, wn_stored stored) {
    bool as_stored = stored.widening == WN_AS_DTYPE && (stored.width == 1 || !stored.big_endian);
    return source->mappable && as_stored && source->offset % stored.width == 0;
}

wn_tensor *wn_read_elements(wn_context *cx, wn_source *source, wn_stored stored, int ndim,
                            const int64_t *shape, const wn_load_options *options) {
    if (!wn_check_shape(cx, ndim, shape)) return NULL;
    wn_layout layout;
    wn_layout_dense(&layout, ndim, shape);
    int64_t bytes = wn_layout_numel(&layout) * stored.width;
    if (!wn_source_holds(cx, source, bytes, "the data")) return NULL;
    if (options->mmap && bytes > 0 && can_map(source, stored)) {
        WN_OWNED_STORAGE wn_storage *pages = wn_input_map(cx, source->mappable, source->offset, bytes);
        return pages ? wn_tensor_over(cx, pages, stored.dtype, &layout) : NULL;
    }
    WN_OWNED wn_tensor *x = wn_tensor_new(cx, wn_backend_for(cx, options->device), stored.dtype, ndim, shape);
    return x && fill(cx, source, stored, x) ? wn_retain(x) : NULL;
}

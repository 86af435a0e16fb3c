/* A few lines on how a tensor is addressed, what it holds and what a copy would take. It reads no element. */
#include "core/tensor.h"
#include "view/terms.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct page {
    char *next;
    size_t room;
} page;

__attribute__((format(printf, 2, 3))) static void say(page *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(out->next, out->room, format, arguments);
    va_end(arguments);
    if (length >= out->room) length = out->room - 1;
    out->next += length;
    out->room -= length;
}

/* Tenths are worked out in integers, since printf's decimal point follows the locale. */
static void say_bytes(page *out, int64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB"};
    if (bytes < 1024) {
        say(out, "%" PRId64 " B", bytes);
        return;
    }
    int unit = (int)wn_min((63 - __builtin_clzll((uint64_t)bytes)) / 10, 5);
    int64_t tenths = (bytes * 10 + (INT64_C(1) << (10 * unit - 1))) >> (10 * unit);
    say(out, "%" PRId64 ".%d %s", tenths / 10, (int)(tenths % 10), units[unit - 1]);
}

static const char *kind_of(const wn_tensor *x) {
    if (x->inherited.is_codebook) return "a codebook view";
    if (wn_layout_of(x)->term_count) return "an index or mask view";
    bool is_whole = wn_numel(x) * wn_width(wn_dtype_of(x)) == wn_storage_bytes(x);
    return is_whole && wn_is_contiguous(x) ? "dense" : "a strided view";
}

static void say_term(page *out, const wn_layout *layout, const wn_term *term) {
    const wn_map *map = &term->map;
    uint32_t dims = wn_term_dims(layout, term);
    say(out, "  map: ");
    if (map->encoding == WN_BITMAP) {
        say(out, "a bitmap with %" PRId64 " of %" PRId64 " positions set", map->length, map->limit);
    } else {
        say(out, "%" PRId64 " entries of %d bits", map->length, map->bits);
    }
    say(out, ", scale %" PRId64 ", %s", term->scale,
        !dims               ? "fixed"
        : dims & (dims - 1) ? "along dimensions"
                            : "along dimension");
    for (int d = 0; d < layout->ndim; d++) {
        if (dims >> d & 1) say(out, " %d", d + 1);
    }
    say(out, "\n");
}

void wn_explain(const wn_tensor *x, char *text, size_t size) {
    if (size == 0) return;
    page out = {text, size};
    const wn_layout *layout = wn_layout_of(x);
    say(&out, "%s %s on %s, %s\n", wn_dtype_name(wn_dtype_of(x)), wn_show_shape(x).text,
        wn_device_name(wn_device_of(x)), kind_of(x));
    say(&out, "  offset %" PRId64 ", strides %s\n", layout->offset,
        wn_show_sizes(layout->ndim, layout->strides).text);
    for (int t = 0; t < layout->term_count; t++) say_term(&out, layout, &layout->terms[t]);
    say(&out, "  holds ");
    say_bytes(&out, wn_storage_bytes(x));
    say(&out, " of %sstorage and ", x->storage->read_only || x->inherited.is_read_only ? "read-only " : "");
    say_bytes(&out, wn_index_bytes(x));
    say(&out, " of index; a copy would take ");
    say_bytes(&out, wn_numel(x) * wn_width(wn_dtype_of(x)));
}

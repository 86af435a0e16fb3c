/* A few lines on how a tensor is addressed, what it holds and what a copy would take. It reads no element. */
#include "core/tensor.h"
#include "lazy/compile.h"
#include "lazy/evaluate.h"
#include "view/operand.h"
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
    } else if (map->encoding == WN_CHAINED) {
        say(out, "%" PRId64 " entries that are worked out when read", map->length);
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

/* clang-format off */
#define OP_ID(id, ...) #id,
static const char *const op_ids[] = {WN_OPS(OP_ID)};
/* clang-format on */

/* Not every row of the list has a public name. */
static void say_op(page *out, const wn_node *node) {
    if (node->kind != WN_NODE_APPLY) {
        say(out, node->kind == WN_NODE_CAST ? "to" : "select");
        return;
    }
    for (const char *c = op_ids[node->op] + strlen("WN_OP_"); *c; c++)
        say(out, "%c", *c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
}

static const wn_tensor *without_casts_to_itself(const wn_tensor *x) {
    bool is_cast = x->node && x->node->kind == WN_NODE_CAST;
    return is_cast && wn_dtype_of(x->node->inputs[0]) == wn_dtype_of(x) ? x->node->inputs[0] : x;
}

enum { MOST_LINES = 24 };

/* A line for each operand and each step, as many as fit. */
typedef struct listing {
    const wn_tensor *lines[MOST_LINES];
    int count;
} listing;

static void say_input(page *out, const listing *list, const wn_tensor *input) {
    if (input->is_number) {
        wn_scalar value = wn_number_value(input);
        if (value.dtype == WN_FLOAT64) say(out, "%g", value.real);
        if (value.dtype == WN_INT64) say(out, "%" PRId64, value.integer);
        if (value.dtype == WN_BOOL) say(out, value.integer ? "true" : "false");
    }
    for (int i = 0; i < list->count; i++) {
        if (list->lines[i] == input) say(out, "$%d", i + 1);
    }
}

static void say_line(page *out, listing *list, const wn_tensor *x) {
    say(out, "  $%d = ", list->count + 1);
    if (x->node) {
        say_op(out, x->node);
        for (int i = 0; i < x->node->count; i++) {
            say(out, i ? ", " : "(");
            say_input(out, list, without_casts_to_itself(x->node->inputs[i]));
        }
        say(out, "), %s\n", wn_dtype_name(wn_dtype_of(x)));
    } else {
        say(out, "%s %s, %s\n", wn_dtype_name(wn_dtype_of(x)), wn_show_shape(x).text, kind_of(x));
    }
    list->lines[list->count++] = x;
}

static void say_steps(page *out, const wn_graph *graph) {
    enum { ROOM_FOR_THE_REST = 640 };
    listing list = {.count = 0};
    int64_t left_out = 0;
    for (int64_t v = 0; v < graph->count; v++) {
        const wn_tensor *x = graph->vertices[v].tensor;
        if (x->is_number || without_casts_to_itself(x) != x) continue;
        if (list.count < MOST_LINES && out->room > ROOM_FOR_THE_REST) {
            say_line(out, &list, x);
        } else {
            left_out++;
        }
    }
    if (left_out) say(out, "  and %" PRId64 " more\n", left_out);
}

static void say_expression(page *out, const wn_tensor *x) {
    say(out, "%s %s%s on %s, a lazy expression\n", wn_dtype_name(wn_dtype_of(x)),
        wn_is_pending(x) ? "at most " : "", wn_show_shape(x).text, wn_device_name(wn_device_of(x)));
    wn_context unheard = {0};
    WN_OWNED_GRAPH wn_graph graph = {0};
    wn_program program = {0};
    if (wn_graph_of(&unheard, &graph, x) && wn_compile(&unheard, &program, &graph)) {
        say_steps(out, &graph);
        if (wn_runs_in_strips(x, &program)) {
            say(out, "  evaluation takes one pass and holds nothing; ");
        } else {
            say(out, "  evaluation goes by panels and holds at most %d MiB; ", WN_SLOTS_BYTES >> 20);
        }
    }
    wn_program_release(&program);
    say(out, "a copy would take ");
    say_bytes(out, wn_numel(x) * wn_width(wn_dtype_of(x)));
}

void wn_explain(const wn_tensor *x, char *text, size_t size) {
    if (size == 0) return;
    page out = {text, size};
    if (x->node) {
        say_expression(&out, x);
        return;
    }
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

/* Reading and writing one element. On the host neither allocates. */
#include "ops/write.h"
#include "view/dense.h"
#include "view/operand.h"

#include <inttypes.h>

static bool resolve_all(wn_context *cx, const wn_tensor *x, const int64_t *positions, int64_t *at) {
    const wn_layout *layout = wn_layout_of(x);
    if (layout->ndim && !wn_given(cx, positions)) return false;
    for (int d = 0; d < layout->ndim; d++) {
        if (!wn_resolve_position(cx, positions[d], layout->shape[d], d, &at[d])) return false;
    }
    return true;
}

/* Only for a tensor whose maps, if it has any, are the host's. */
static char *address_of(const wn_tensor *x, const int64_t *at) {
    return x->array.data + wn_layout_address(wn_layout_of(x), at) * wn_width(x->array.dtype);
}

static void narrow_to(wn_array *element, const wn_tensor *x, const int64_t *at) {
    wn_array_copy(element, &x->array);
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the copy has the rank that `at` has */
    for (int d = 0; d < element->layout.ndim; d++) wn_layout_slice(&element->layout, d, at[d], 1, 1);
}

static bool download(wn_context *cx, const wn_tensor *x, const int64_t *at, wn_cell *cell) {
    const wn_backend *backend = wn_backend_of(x);
    size_t width = (size_t)wn_width(x->array.dtype);
    if (!wn_layout_of(x)->term_count) return backend->download(cx, cell, address_of(x, at), width);
    wn_array element;
    narrow_to(&element, x, at);
    WN_OWNED wn_tensor *dense = wn_materialize(cx, backend, &element, element.dtype);
    return dense && backend->download(cx, cell, dense->array.data, width);
}

static bool read_element(wn_context *cx, const wn_tensor *x, const int64_t *at, wn_scalar *value) {
    wn_cell cell = {0};
    bool is_host = wn_backend_of(x)->is_host;
    if (!is_host && !download(cx, x, at, &cell)) return false;
    *value = wn_load_scalar(is_host ? (const void *)address_of(x, at) : &cell, x->array.dtype);
    return true;
}

bool wn_item(wn_context *cx, const wn_tensor *x, wn_scalar *value) {
    static const int64_t origin[WN_MAX_DIMS];
    if (!wn_given_lazy(cx, x)) return false;
    if (x->node && wn_numel(x) == 1) {
        WN_OWNED wn_tensor *stored = wn_clone(cx, x);
        return wn_item(cx, stored, value);
    }
    if (wn_numel(x) == 1) return read_element(cx, x, origin, value);
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "a tensor of shape %s has %" PRId64 " elements, where one is needed",
                   wn_show_shape(x).text, wn_numel(x));
}

bool wn_get(wn_context *cx, const wn_tensor *x, const int64_t *positions, wn_scalar *value) {
    int64_t at[WN_MAX_DIMS];
    return wn_given(cx, x) && resolve_all(cx, x, positions, at) && read_element(cx, x, at, value);
}

typedef struct host_store {
    char *address;
    wn_dtype dtype;
    wn_scalar value;
} host_store;

static bool store_on_host(wn_context *cx, const void *job) {
    (void)cx;
    const host_store *s = job;
    wn_store_scalar(s->address, s->dtype, s->value);
    return true;
}

bool wn_set(wn_context *cx, wn_tensor *x, const int64_t *positions, wn_scalar value) {
    int64_t at[WN_MAX_DIMS];
    if (!wn_check_writable(cx, x) || !resolve_all(cx, x, positions, at)) return false;
    if (!wn_check_fits(cx, value, x->array.dtype)) return false;
    wn_array element;
    if (!wn_backend_of(x)->is_host) {
        narrow_to(&element, x, at);
        return wn_write_value(cx, x, &element.layout, value);
    }
    element.layout.ndim = element.layout.term_count = 0;
    element.layout.offset = wn_layout_address(wn_layout_of(x), at);
    host_store job = {x->array.data + element.layout.offset * wn_width(x->array.dtype), x->array.dtype,
                      value};
    return wn_guarded_store(cx, x, (wn_region){&element.layout, NULL}, store_on_host, &job);
}

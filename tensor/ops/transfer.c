/* Moving a tensor to another device. A view arrives dense, but a codebook stays packed. */
#include "ops/device.h"
#include "view/dense.h"
#include "view/terms.h"

/* A codebook's bounds are those of its centroids. */
static wn_tensor *transfer_centroids(wn_context *cx, const wn_tensor *x, const wn_backend *backend) {
    const wn_layout *codebook = wn_layout_of(x);
    int64_t count = 1;
    for (int t = 0; t < codebook->term_count; t++) count *= codebook->terms[t].map.limit;
    wn_layout layout;
    wn_layout_dense(&layout, 1, &count);
    layout.offset = codebook->offset;
    WN_OWNED wn_tensor *centroids = wn_tensor_view(cx, x, &layout, false);
    return wn_transfer(cx, centroids, backend);
}

static wn_tensor *transfer_codebook(wn_context *cx, const wn_tensor *x, const wn_backend *backend) {
    WN_OWNED wn_tensor *centroids = transfer_centroids(cx, x, backend);
    if (!centroids) return NULL;
    const wn_layout *old = wn_layout_of(x);
    wn_layout draft;
    wn_layout_copy(&draft, old);
    draft.offset = draft.term_count = 0;
    while (
        draft.term_count < old->term_count &&
        wn_map_transfer(cx, backend, &draft.terms[draft.term_count].map, &old->terms[draft.term_count].map)) {
        draft.term_count++;
    }
    wn_tensor *moved =
        draft.term_count == old->term_count ? wn_tensor_view(cx, centroids, &draft, true) : NULL;
    if (moved) moved->is_codebook = true;
    wn_layout_release_terms(&draft);
    return moved;
}

wn_tensor *wn_to_device(wn_context *cx, const wn_tensor *x, wn_device device) {
    const wn_backend *backend = wn_given(cx, x) ? wn_backend_for(cx, device) : NULL;
    if (!backend) return NULL;
    if (backend == wn_backend_of(x)) return wn_retain(x);
    return x->is_codebook ? transfer_codebook(cx, x, backend) : wn_transfer(cx, x, backend);
}

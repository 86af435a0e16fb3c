/* Moving a tensor to another device. A view arrives dense, but a codebook stays packed. */
#include "ops/device.h"
#include "view/dense.h"
#include "view/terms.h"
#include "winnow/codebook.h"

static wn_tensor *transfer_codebook(wn_context *cx, const wn_tensor *x, const wn_backend *backend) {
    WN_OWNED wn_tensor *own = wn_centroids(cx, x);
    WN_OWNED wn_tensor *centroids = wn_transfer(cx, own, backend);
    if (!centroids) return NULL;
    const wn_layout *old = wn_layout_of(x);
    wn_layout layout;
    wn_layout_copy(&layout, old);
    layout.offset = layout.term_count = 0;
    while (layout.term_count < old->term_count &&
           wn_map_transfer(cx, backend, &layout.terms[layout.term_count].map,
                           &old->terms[layout.term_count].map)) {
        layout.term_count++;
    }
    wn_tensor *moved =
        layout.term_count == old->term_count ? wn_tensor_view(cx, centroids, &layout, true) : NULL;
    if (moved) moved->inherited.is_codebook = true;
    wn_layout_release_terms(&layout);
    return moved;
}

wn_tensor *wn_to_device(wn_context *cx, const wn_tensor *x, wn_device device) {
    const wn_backend *backend = wn_given_lazy(cx, x) ? wn_backend_for(cx, device) : NULL;
    if (!backend) return NULL;
    if (backend == wn_backend_of(x)) return wn_retain(x);
    return x->inherited.is_codebook ? transfer_codebook(cx, x, backend) : wn_transfer(cx, x, backend);
}

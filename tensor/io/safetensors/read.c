/* A user sees each codebook as one tensor, and never its parts. Only what was asked for is read. */
#include "io/failure.h"
#include "io/safetensors/safetensors.h"
#include "ops/device.h"
#include "view/codebook.h"

#include <inttypes.h>

typedef struct reader {
    wn_input *input;
    wn_safetensors_header header;
    const wn_load_options *options;
} reader;

/* One of the two is set. */
typedef struct offer {
    wn_listed listed;
    const wn_described *tensor;
    const wn_described_codebook *codebook;
} offer;

static const int64_t *sizes_from(const reader *job, int64_t first) {
    return (const int64_t *)job->header.sizes.items + first;
}

static bool check_supported(wn_context *cx, const wn_described *tensor) {
    return !tensor->unsupported ||
           wn_fail_file(cx, "the dtype %s is not supported; {names = {...}} loads the others",
                        wn_show_text(tensor->unsupported).text);
}

static wn_tensor *read_tensor(wn_context *cx, reader *job, const wn_described *tensor,
                              const wn_load_options *options) {
    if (!check_supported(cx, tensor)) return NULL;
    int64_t data = job->header.data_offset;
    wn_source source = wn_input_source(job->input, data + tensor->begin, data + tensor->end);
    return wn_read_elements(cx, &source, tensor->stored, tensor->ndim, sizes_from(job, tensor->first_size),
                            options);
}

static bool read_codes(wn_context *cx, reader *job, const wn_described_codebook *codebook, int64_t k,
                       wn_map *codes) {
    const wn_described *packed = codebook->parts[WN_PART_CODES];
    const int64_t *shape = sizes_from(job, codebook->first_size);
    if (!wn_check_centroid_count(cx, k)) return false;
    if (codebook->bits != wn_code_bits(k))
        return wn_fail_file(cx, "its bits must be %d for %" PRId64 " centroids", wn_code_bits(k), k);
    int64_t count = 1;
    for (int d = 0; d < codebook->ndim; d++) count *= shape[d];
    int64_t bytes = wn_code_bytes(count, k);
    if (packed->unsupported || packed->stored.dtype != WN_UINT8 || packed->end - packed->begin != bytes)
        return wn_fail_file(cx, "its codes must be %" PRId64 " bytes of U8 for the shape %s", bytes,
                            wn_show_sizes(codebook->ndim, shape).text);
    return wn_codes_new(cx, wn_backend_for(cx, WN_CPU), codes, k, codebook->ndim, shape) &&
           wn_input_read(cx, job->input, job->header.data_offset + packed->begin, codes->data, bytes);
}

static wn_tensor *read_codebook(wn_context *cx, reader *job, const wn_described_codebook *codebook) {
    static const wn_load_options on_host;
    const wn_described *grouping = codebook->parts[WN_PART_GROUPS];
    WN_OWNED wn_tensor *centroids = read_tensor(cx, job, codebook->parts[WN_PART_CENTROIDS], &on_host);
    if (!centroids) return NULL;
    WN_OWNED wn_tensor *groups = grouping ? read_tensor(cx, job, grouping, &on_host) : NULL;
    if (grouping && !groups) return NULL;
    int64_t k = wn_ndim(centroids) > 0 ? wn_shape(centroids)[wn_ndim(centroids) - 1] : 0;
    WN_OWNED_MAP wn_map codes = {0};
    if (!read_codes(cx, job, codebook, k, &codes)) return NULL;
    WN_OWNED wn_tensor *view = wn_codebook_join(cx, centroids, &codes, groups, codebook->ndim,
                                                sizes_from(job, codebook->first_size));
    return wn_to_device(cx, view, job->options->device);
}

static bool list_offers(wn_context *cx, const wn_safetensors_header *header, wn_list *offers) {
    offer *items = wn_list_extend(cx, offers, header->tensors.count + header->codebooks.count, sizeof *items);
    if (!items) return false;
    offers->count = 0;
    for (int64_t i = 0; i < header->tensors.count; i++) {
        const wn_described *tensor = (wn_described *)header->tensors.items + i;
        if (!tensor->is_part) items[offers->count++] = (offer){tensor->listed, tensor, NULL};
    }
    for (int64_t i = 0; i < header->codebooks.count; i++) {
        const wn_described_codebook *codebook = (wn_described_codebook *)header->codebooks.items + i;
        items[offers->count++] = (offer){{codebook->name, false}, NULL, codebook};
    }
    const char *twice = wn_sort_by_name(offers, sizeof *items);
    return !twice ||
           wn_fail_file(cx, "a tensor and a codebook are both named '%s'", wn_show_text(twice).text);
}

static bool read_offers(wn_context *cx, reader *job, const offer *offers, int64_t count, wn_loaded *loaded) {
    for (int64_t i = 0; i < count; i++) {
        if (offers[i].listed.wanted && offers[i].tensor && !check_supported(cx, offers[i].tensor))
            return wn_fail_in(cx, "tensor", offers[i].listed.name);
    }
    for (int64_t i = 0; i < count; i++) {
        const offer *item = &offers[i];
        if (!item->listed.wanted) continue;
        if (!wn_may_continue(cx)) return false;
        wn_tensor *x = item->tensor ? read_tensor(cx, job, item->tensor, job->options)
                                    : read_codebook(cx, job, item->codebook);
        if (!wn_add_tensor(cx, loaded, item->listed.name, x))
            return wn_fail_in(cx, item->tensor ? "tensor" : "codebook", item->listed.name);
    }
    return true;
}

bool wn_read_safetensors(wn_context *cx, wn_input *input, const wn_request *request, wn_loaded *loaded) {
    const wn_load_options *options = request->options;
    reader job = {.input = input, .options = options};
    WN_OWNED_LIST wn_list offers = {0};
    bool ok = wn_safetensors_header_read(cx, input, &job.header, loaded) &&
              list_offers(cx, &job.header, &offers) && wn_mark_wanted(cx, &offers, sizeof(offer), options) &&
              read_offers(cx, &job, offers.items, offers.count, loaded);
    wn_safetensors_header_free(&job.header);
    return ok;
}

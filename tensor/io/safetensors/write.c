/* Tensors are written widest dtype first and then by name, after a header padded to 8 bytes, so every one is
 * aligned and can be mapped. */
#include "io/failure.h"
#include "io/json.h"
#include "io/pieces.h"
#include "io/safetensors/safetensors.h"
#include "view/codebook.h"

#include <inttypes.h>
#include <stdlib.h>

/* What the file will hold: the caller's contents with each codebook taken apart. */
typedef struct plan {
    wn_list tensors; /* retained */
    wn_list metadata, texts, header;
} plan;

static bool add_tensor(wn_context *cx, plan *file, const char *name, const wn_tensor *x) {
    wn_named_tensor *slot = name ? wn_list_extend(cx, &file->tensors, 1, sizeof *slot) : NULL;
    if (slot) *slot = (wn_named_tensor){name, wn_retain(x)};
    return slot != NULL;
}

static bool add_metadata(wn_context *cx, plan *file, const char *key, const char *value) {
    wn_metadata *slot = key && value ? wn_list_extend(cx, &file->metadata, 1, sizeof *slot) : NULL;
    if (slot) *slot = (wn_metadata){key, value};
    return slot != NULL;
}

static wn_shape_text compact_shape(const wn_tensor *x) {
    wn_shape_text shape = wn_show_shape(x);
    char *to = shape.text;
    for (const char *from = shape.text; *from; from++) {
        if (*from != ' ') *to++ = *from;
    }
    *to = '\0';
    return shape;
}

static bool describe_codebook(wn_context *cx, plan *file, const wn_named_tensor *entry,
                              const wn_codebook_parts *parts) {
    char text[sizeof(wn_shape_text) + 64];
    int64_t k = wn_shape(parts->centroids)[wn_ndim(parts->centroids) - 1];
    snprintf(text, sizeof text, "{\"shape\":%s,\"bits\":%d,\"grouped\":%s}",
             compact_shape(entry->tensor).text, wn_code_bits(k), parts->groups ? "true" : "false");
    const char *key = wn_keep_text(cx, &file->texts, wn_span_of(WN_CODEBOOK_ENTRY_KEY), entry->name);
    return add_metadata(cx, file, key, wn_keep_text(cx, &file->texts, wn_span_of(text), ""));
}

static bool add_codebook(wn_context *cx, plan *file, const wn_named_tensor *entry) {
    wn_codebook_parts parts;
    if (!wn_codebook_split(cx, entry->tensor, &parts)) return false;
    const wn_tensor *tensors[WN_PART_COUNT] = {parts.centroids, parts.codes, parts.groups};
    bool ok = describe_codebook(cx, file, entry, &parts);
    for (int part = 0; ok && part < WN_PART_COUNT && tensors[part]; part++) {
        const char *name = wn_keep_text(cx, &file->texts, wn_span_of(entry->name), wn_part_suffixes[part]);
        ok = add_tensor(cx, file, name, tensors[part]);
    }
    wn_codebook_parts_release(&parts);
    return ok;
}

static bool plan_tensors(wn_context *cx, plan *file, const wn_contents *contents) {
    for (int64_t i = 0; i < contents->tensor_count; i++) {
        const wn_named_tensor *entry = &contents->tensors[i];
        if (strcmp(entry->name, WN_METADATA_NAME) == 0)
            return wn_fail(cx, WN_ERROR_ARGUMENT, "no tensor may be named " WN_METADATA_NAME);
        bool ok = wn_is_codebook(entry->tensor) ? add_codebook(cx, file, entry)
                                                : add_tensor(cx, file, entry->name, entry->tensor);
        if (!ok) return wn_fail_in(cx, "tensor", entry->name);
    }
    const char *twice = wn_sort_by_name(&file->tensors, sizeof(wn_named_tensor));
    if (twice)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "the name '%s' is needed for a part of a codebook",
                       wn_show_text(twice).text);
    return wn_check_tensor_count(cx, (uint64_t)file->tensors.count);
}

static bool plan_metadata(wn_context *cx, plan *file, const wn_contents *contents) {
    bool has_codebooks = file->metadata.count > 0;
    if (has_codebooks && !add_metadata(cx, file, WN_CODEBOOK_VERSION_KEY, WN_CODEBOOK_VERSION)) return false;
    for (int64_t i = 0; i < contents->metadata_count; i++) {
        const wn_metadata *pair = &contents->metadata[i];
        if (strncmp(pair->key, WN_CODEBOOK_KEYS, strlen(WN_CODEBOOK_KEYS)) == 0)
            return wn_fail(cx, WN_ERROR_ARGUMENT,
                           "metadata keys that start with '%s', as '%s' does, are reserved", WN_CODEBOOK_KEYS,
                           wn_show_text(pair->key).text);
        if (!add_metadata(cx, file, pair->key, pair->value)) return false;
    }
    wn_sort_by_name(&file->metadata, sizeof(wn_metadata));
    return true;
}

static int compare_for_writing(const void *a, const void *b) {
    const wn_named_tensor *x = a, *y = b;
    int narrower = wn_width(wn_dtype_of(y->tensor)) - wn_width(wn_dtype_of(x->tensor));
    return narrower ? narrower : strcmp(x->name, y->name);
}

static bool append(wn_context *cx, wn_list *header, const char *text) {
    return wn_list_append(cx, header, text, strlen(text));
}

static bool append_key(wn_context *cx, wn_list *header, const char *key) {
    bool first = ((char *)header->items)[header->count - 1] == '{';
    return wn_may_continue(cx) && (first || append(cx, header, ",")) &&
           wn_json_append_string(cx, header, key) && append(cx, header, ":");
}

static bool append_metadata(wn_context *cx, wn_list *header, const wn_list *metadata) {
    if (metadata->count == 0) return true;
    if (!append_key(cx, header, WN_METADATA_NAME) || !append(cx, header, "{")) return false;
    for (int64_t i = 0; i < metadata->count; i++) {
        const wn_metadata *pair = (wn_metadata *)metadata->items + i;
        if (!append_key(cx, header, pair->key) || !wn_json_append_string(cx, header, pair->value))
            return false;
    }
    return append(cx, header, "}");
}

static bool append_tensor(wn_context *cx, wn_list *header, const wn_named_tensor *entry, int64_t *offset) {
    const wn_tensor *x = entry->tensor;
    int64_t begin = *offset;
    if (__builtin_add_overflow(begin, wn_numel(x) * wn_width(wn_dtype_of(x)), offset))
        return wn_fail_file(cx, "the tensors take more than 2^63 bytes");
    char text[sizeof(wn_shape_text) + 128];
    snprintf(text, sizeof text, "{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%" PRId64 ",%" PRId64 "]}",
             wn_safetensors_dtype_name(wn_dtype_of(x)), compact_shape(x).text, begin, *offset);
    return append_key(cx, header, entry->name) && append(cx, header, text);
}

static bool build_header(wn_context *cx, void *state) {
    plan *file = state;
    wn_list *header = &file->header;
    bool ok = append(cx, header, "{") && append_metadata(cx, header, &file->metadata);
    int64_t offset = 0;
    for (int64_t i = 0; ok && i < file->tensors.count; i++)
        ok = append_tensor(cx, header, (wn_named_tensor *)file->tensors.items + i, &offset);
    ok = ok && append(cx, header, "}");
    while (ok && header->count % WN_SAFETENSORS_PREFIX != 0) ok = append(cx, header, " ");
    if (!ok || header->count <= WN_SAFETENSORS_MAX_HEADER) return ok;
    return wn_fail_file(cx, "a header of %" PRId64 " bytes is beyond the limit of 100,000,000",
                        header->count);
}

static bool write_planned(wn_context *cx, wn_output *output, plan *file) {
    wn_named_tensor *tensors = file->tensors.items;
    if (tensors) qsort(tensors, (size_t)file->tensors.count, sizeof *tensors, compare_for_writing);
    if (!wn_with_json(cx, build_header, file)) return false;
    uint64_t size = (uint64_t)file->header.count;
    if (!wn_output_write(cx, output, &size, sizeof size) ||
        !wn_output_write(cx, output, file->header.items, size))
        return false;
    for (int64_t i = 0; tensors && i < file->tensors.count; i++) {
        if (!wn_write_elements(cx, output, tensors[i].tensor)) return false;
    }
    return true;
}

bool wn_write_safetensors(wn_context *cx, wn_output *output, const wn_contents *contents,
                          const wn_save_options *options) {
    (void)options;
    plan file = {0};
    bool ok = plan_tensors(cx, &file, contents) && plan_metadata(cx, &file, contents) &&
              write_planned(cx, output, &file);
    for (int64_t i = 0; i < file.tensors.count; i++)
        wn_release(((wn_named_tensor *)file.tensors.items)[i].tensor);
    wn_list_free(&file.tensors);
    wn_list_free(&file.metadata);
    wn_list_free(&file.header);
    wn_free_texts(&file.texts);
    return ok;
}

/* After a header is read, its tensors have distinct names and tile the data exactly, each supported one has
 * the bytes that its shape needs, and each codebook has its parts. */
#include "io/failure.h"
#include "io/json.h"
#include "io/safetensors/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>

/* Parsed JSON takes many times the room of its text. A real description is under a hundredth of this. */
enum { MAX_DESCRIPTION_SIZE = 64 << 10 };

const char *const wn_part_suffixes[WN_PART_COUNT] = {".centroids", ".codes", ".groups"};

static const struct {
    const char *name;
    wn_stored stored;
} types[] = {
    [WN_BOOL] = {"BOOL", {WN_BOOL, 1, WN_AS_DTYPE, false}},
    [WN_UINT8] = {"U8", {WN_UINT8, 1, WN_AS_DTYPE, false}},
    [WN_INT8] = {"I8", {WN_INT8, 1, WN_AS_DTYPE, false}},
    [WN_INT16] = {"I16", {WN_INT16, 2, WN_AS_DTYPE, false}},
    [WN_INT32] = {"I32", {WN_INT32, 4, WN_AS_DTYPE, false}},
    [WN_INT64] = {"I64", {WN_INT64, 8, WN_AS_DTYPE, false}},
    [WN_FLOAT16] = {"F16", {WN_FLOAT16, 2, WN_AS_DTYPE, false}},
    [WN_BFLOAT16] = {"BF16", {WN_BFLOAT16, 2, WN_AS_DTYPE, false}},
    [WN_FLOAT32] = {"F32", {WN_FLOAT32, 4, WN_AS_DTYPE, false}},
    [WN_FLOAT64] = {"F64", {WN_FLOAT64, 8, WN_AS_DTYPE, false}},
    {"U16", {WN_INT32, 2, WN_UNSIGNED, false}},
    {"U32", {WN_INT64, 4, WN_UNSIGNED, false}},
    {"U64", {WN_INT64, 8, WN_UNSIGNED, false}},
    {"F8_E4M3", {WN_BFLOAT16, 1, WN_E4M3, false}},
    {"F8_E5M2", {WN_BFLOAT16, 1, WN_E5M2, false}},
};

const char *wn_safetensors_dtype_name(wn_dtype dtype) {
    return types[dtype].name;
}

typedef struct parser {
    wn_span text;
    int64_t data_size;
    wn_safetensors_header *header;
    wn_loaded *loaded;
    bool has_metadata;
} parser;

static json_t *parse_description(wn_context *cx, wn_span text) {
    if (wn_span_size(text) <= MAX_DESCRIPTION_SIZE) return wn_json_parse(cx, text);
    wn_fail_file(cx, "its description is beyond the limit of 64 KiB");
    return NULL;
}

/* -1 for anything but a whole number that is not negative. */
static int64_t count_in(const json_t *value) {
    return json_is_integer(value) ? wn_max(json_integer_value(value), -1) : -1;
}

static bool take_shape(wn_context *cx, const json_t *description, wn_list *sizes, int *ndim, int64_t *first) {
    const json_t *list = json_object_get(description, "shape");
    bool valid = json_is_array(list);
    *ndim = (int)json_array_size(list);
    *first = sizes->count;
    int64_t *shape = wn_list_extend(cx, sizes, *ndim, sizeof *shape);
    if (!shape) return false;
    for (int d = 0; d < *ndim; d++) {
        shape[d] = count_in(json_array_get(list, (size_t)d));
        valid &= shape[d] >= 0;
    }
    return valid ? wn_check_shape(cx, *ndim, shape) : wn_fail_file(cx, "its shape is not a list of sizes");
}

static bool take_offsets(wn_context *cx, const json_t *description, wn_described *tensor) {
    const json_t *offsets = json_object_get(description, "data_offsets");
    tensor->begin = count_in(json_array_get(offsets, 0));
    tensor->end = count_in(json_array_get(offsets, 1));
    if (json_array_size(offsets) == 2 && tensor->begin >= 0 && tensor->end >= tensor->begin) return true;
    return wn_fail_file(cx, "its data_offsets are not a start and an end");
}

static bool take_dtype(wn_context *cx, const json_t *description, wn_described *tensor, wn_list *texts) {
    const char *name = json_string_value(json_object_get(description, "dtype"));
    if (!name) return wn_fail_file(cx, "it has no dtype");
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        tensor->stored = types[i].stored;
        if (strcmp(name, types[i].name) == 0) return true;
    }
    tensor->unsupported = wn_keep_text(cx, texts, wn_span_of(name), "");
    return tensor->unsupported != NULL;
}

static bool check_bytes(wn_context *cx, const wn_described *tensor, const int64_t *shape) {
    int64_t bytes = tensor->stored.width;
    for (int d = 0; d < tensor->ndim; d++) bytes *= shape[d];
    if (tensor->unsupported || bytes == tensor->end - tensor->begin) return true;
    return wn_fail_file(cx, "its shape %s needs %" PRId64 " bytes, but its data_offsets span %" PRId64,
                        wn_show_sizes(tensor->ndim, shape).text, bytes, tensor->end - tensor->begin);
}

static bool parse_tensor(wn_context *cx, parser *job, const char *name, wn_span text) {
    wn_list *sizes = &job->header->sizes;
    wn_described *tensor = wn_list_extend(cx, &job->header->tensors, 1, sizeof *tensor);
    if (!tensor) return false;
    *tensor = (wn_described){.listed.name = name};
    json_t *description = parse_description(cx, text);
    bool ok = description && take_dtype(cx, description, tensor, &job->loaded->texts) &&
              take_shape(cx, description, sizes, &tensor->ndim, &tensor->first_size) &&
              take_offsets(cx, description, tensor) &&
              check_bytes(cx, tensor, (int64_t *)sizes->items + tensor->first_size);
    json_decref(description);
    return ok;
}

static bool is_null(wn_span text) {
    if (!wn_span_take(&text, "null")) return false;
    wn_span_skip_space(&text);
    return text.at == text.end;
}

static bool parse_metadata(wn_context *cx, parser *job, wn_span text) {
    if (job->has_metadata) return wn_fail_file(cx, "the header has " WN_METADATA_NAME " twice");
    job->has_metadata = true;
    if (is_null(text)) return true;
    wn_loaded *loaded = job->loaded;
    wn_json_members members = {.rest = text};
    while (wn_json_next(&members)) {
        wn_metadata *pair = wn_list_extend(cx, &loaded->metadata, 1, sizeof *pair);
        if (!pair || !wn_may_continue(cx)) return false;
        pair->key = wn_json_keep_string(cx, members.key, &loaded->texts);
        if (!pair->key) return false;
        pair->value = wn_json_keep_string(cx, members.value, &loaded->texts);
        if (pair->value) continue;
        if (strcmp(pair->key, "dtype") == 0 || strcmp(pair->key, "shape") == 0)
            wn_fail_file(cx, "expected a string: no tensor may be named " WN_METADATA_NAME);
        return wn_fail_in(cx, "metadata", pair->key);
    }
    const char *twice = wn_sort_by_name(&loaded->metadata, sizeof(wn_metadata));
    if (twice) return wn_fail_file(cx, "the metadata has '%s' twice", wn_show_text(twice).text);
    return wn_json_check_walk(cx, &members, WN_METADATA_NAME);
}

/* A first walk, which costs no memory. */
static bool check_member_count(wn_context *cx, wn_span text) {
    wn_json_members members = {.rest = text};
    uint64_t count = 0;
    while (count <= WN_MAX_FILE_TENSORS && wn_json_next(&members))
        count += !wn_span_take(&members.key, "\"" WN_METADATA_NAME "\"");
    return wn_check_tensor_count(cx, count) && wn_json_check_walk(cx, &members, "the header");
}

static bool parse_members(wn_context *cx, parser *job) {
    wn_json_members members = {.rest = job->text};
    while (wn_json_next(&members)) {
        const char *name = wn_json_keep_string(cx, members.key, &job->loaded->texts);
        if (!name || !wn_may_continue(cx)) return false;
        if (strcmp(name, WN_METADATA_NAME) == 0) {
            if (!parse_metadata(cx, job, members.value)) return false;
        } else if (!parse_tensor(cx, job, name, members.value)) {
            return wn_fail_in(cx, "tensor", name);
        }
    }
    return true;
}

static int compare_offsets(const void *a, const void *b) {
    const wn_described *x = a, *y = b;
    return x->begin != y->begin ? (x->begin > y->begin ? 1 : -1) : (x->end > y->end) - (x->end < y->end);
}

static bool check_tiling(wn_context *cx, wn_list *tensors, int64_t data_size) {
    if (tensors->count > 1)
        qsort(tensors->items, (size_t)tensors->count, sizeof(wn_described), compare_offsets);
    int64_t end = 0;
    for (int64_t i = 0; i < tensors->count; i++) {
        const wn_described *tensor = (wn_described *)tensors->items + i;
        if (tensor->begin != end)
            return wn_fail_file(cx, "tensor '%s' %s: it starts at byte %" PRId64 " of the data, not %" PRId64,
                                wn_show_text(tensor->listed.name).text,
                                tensor->begin < end ? "overlaps another" : "leaves a hole", tensor->begin,
                                end);
        end = tensor->end;
    }
    if (end > data_size)
        return wn_fail_file(cx, "truncated: the data needs %" PRId64 " bytes, but %" PRId64 " are left", end,
                            data_size);
    return end == data_size ||
           wn_fail_file(cx, "%" PRId64 " trailing bytes follow the data", data_size - end);
}

static bool find_part(wn_context *cx, parser *job, wn_described_codebook *codebook, int part) {
    const char *name =
        wn_keep_text(cx, &job->loaded->texts, wn_span_of(codebook->name), wn_part_suffixes[part]);
    if (!name) return false;
    codebook->parts[part] = wn_find_by_name(&job->header->tensors, sizeof(wn_described), name);
    if (!codebook->parts[part])
        return wn_fail_file(cx, "the tensor '%s' is missing", wn_show_text(name).text);
    codebook->parts[part]->is_part = true;
    return true;
}

static bool parse_codebook(wn_context *cx, parser *job, const char *name, const char *text) {
    wn_described_codebook *codebook = wn_list_extend(cx, &job->header->codebooks, 1, sizeof *codebook);
    json_t *description = codebook ? parse_description(cx, wn_span_of(text)) : NULL;
    if (!description) return false;
    int64_t bits = count_in(json_object_get(description, "bits"));
    *codebook = (wn_described_codebook){.name = name, .bits = (int)wn_min(bits, INT_MAX)};
    bool grouped = json_is_true(json_object_get(description, "grouped"));
    bool ok = take_shape(cx, description, &job->header->sizes, &codebook->ndim, &codebook->first_size) &&
              find_part(cx, job, codebook, WN_PART_CENTROIDS) &&
              find_part(cx, job, codebook, WN_PART_CODES) &&
              (!grouped || find_part(cx, job, codebook, WN_PART_GROUPS));
    json_decref(description);
    return ok;
}

static bool check_codebook_version(wn_context *cx, const wn_metadata *version) {
    if (!version) return wn_fail_file(cx, "the metadata has codebooks but no " WN_CODEBOOK_VERSION_KEY);
    if (strcmp(version->value, WN_CODEBOOK_VERSION) == 0) return true;
    return wn_fail_file(cx, "codebook format version %s needs a later winnow: %s reads version %s",
                        wn_show_text(version->value).text, WN_VERSION, WN_CODEBOOK_VERSION);
}

/* Moves the codebooks out of the metadata. */
static bool parse_codebooks(wn_context *cx, parser *job) {
    wn_list *metadata = &job->loaded->metadata;
    wn_metadata *pairs = metadata->items;
    const wn_metadata *version = wn_find_by_name(metadata, sizeof *pairs, WN_CODEBOOK_VERSION_KEY);
    int64_t kept = 0;
    for (int64_t i = 0; i < metadata->count; i++) {
        wn_span key = wn_span_of(pairs[i].key), name = key;
        if (!wn_span_take(&key, WN_CODEBOOK_KEYS)) {
            pairs[kept++] = pairs[i];
            continue;
        }
        /* Reserved keys are neighbours, so none has been overwritten at the first. */
        if (kept == i && !check_codebook_version(cx, version)) return false;
        if (!wn_may_continue(cx)) return false;
        if (wn_span_take(&name, WN_CODEBOOK_ENTRY_KEY) && !parse_codebook(cx, job, name.at, pairs[i].value))
            return wn_fail_in(cx, "codebook", name.at);
    }
    metadata->count = kept;
    return true;
}

static bool parse(wn_context *cx, void *state) {
    parser *job = state;
    wn_list *tensors = &job->header->tensors;
    if (!parse_members(cx, job)) return false;
    const char *twice = wn_sort_by_name(tensors, sizeof(wn_described));
    if (twice) return wn_fail_file(cx, "two tensors are named '%s'", wn_show_text(twice).text);
    if (!check_tiling(cx, tensors, job->data_size)) return false;
    wn_sort_by_name(tensors, sizeof(wn_described));
    return parse_codebooks(cx, job);
}

static bool check_header_size(wn_context *cx, const char *prefix, uint64_t size) {
    if (memcmp(prefix, "version ", WN_SAFETENSORS_PREFIX) == 0)
        return wn_fail_file(cx, "it is a Git LFS pointer, not the file itself: run `git lfs pull`");
    if (size <= WN_SAFETENSORS_MAX_HEADER) return true;
    return wn_fail_file(cx,
                        "damaged or not a .safetensors file: a header of %" PRIu64
                        " bytes is beyond the limit of 100,000,000",
                        size);
}

bool wn_safetensors_header_read(wn_context *cx, wn_input *input, wn_safetensors_header *header,
                                wn_loaded *loaded) {
    *header = (wn_safetensors_header){0};
    wn_source source = wn_input_source(input, 0, input->size);
    char prefix[WN_SAFETENSORS_PREFIX];
    if (!wn_source_read(cx, &source, prefix, sizeof prefix, "the header")) return false;
    uint64_t size = wn_little_endian(prefix, sizeof prefix);
    if (!check_header_size(cx, prefix, size) || !wn_source_holds(cx, &source, (int64_t)size, "the header"))
        return false;
    WN_OWNED_LIST wn_list bytes = {0};
    char *text = wn_list_extend(cx, &bytes, (int64_t)size, 1);
    if (!text || !wn_source_read(cx, &source, text, (int64_t)size, "the header")) return false;
    header->data_offset = source.offset;
    parser job = {{text, text + size}, input->size - source.offset, header, loaded, false};
    return check_member_count(cx, job.text) && wn_with_json(cx, parse, &job);
}

void wn_safetensors_header_free(wn_safetensors_header *header) {
    wn_list_free(&header->tensors);
    wn_list_free(&header->codebooks);
    wn_list_free(&header->sizes);
}

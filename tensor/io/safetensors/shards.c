/* A sharded model's index is JSON whose "weight_map" gives each tensor's file. The index says what the model
 * holds: each tensor comes from the shard that it names, and a shard that holds nothing wanted is not opened.
 */
#include "io/failure.h"
#include "io/json.h"
#include "io/safetensors/safetensors.h"

typedef struct entry {
    wn_listed listed;
    const char *shard;
} entry;

/* An entry as it is sorted by shard. */
typedef struct placed {
    const char *shard, *name;
} placed;

typedef struct index_parser {
    wn_span text;
    wn_list entries;
    bool has_map;
    wn_loaded *loaded;
} index_parser;

/* An index from elsewhere must not reach beyond its own folder. */
static bool check_shard_name(wn_context *cx, const char *shard) {
    const char *extension = strrchr(shard, '.');
    if (!strchr(shard, '/') && extension && wn_span_spells(wn_span_of(extension), ".safetensors"))
        return true;
    return wn_fail_file(cx, "the shard '%s' must be a .safetensors file in the index's own folder",
                        wn_show_text(shard).text);
}

static bool parse_weight_map(wn_context *cx, index_parser *job, wn_span text) {
    wn_list *texts = &job->loaded->texts;
    wn_json_members members = {.rest = text};
    job->has_map = true;
    while (wn_json_next(&members)) {
        if (!wn_may_continue(cx) || !wn_check_tensor_count(cx, (uint64_t)job->entries.count + 1))
            return false;
        const char *name = wn_json_keep_string(cx, members.key, texts);
        if (!name) return false;
        const char *shard = wn_json_keep_string(cx, members.value, texts);
        if (!shard || !check_shard_name(cx, shard)) return wn_fail_in(cx, "tensor", name);
        entry *slot = wn_list_extend(cx, &job->entries, 1, sizeof *slot);
        if (!slot) return false;
        *slot = (entry){{name, false}, shard};
    }
    return wn_json_check_walk(cx, &members, "weight_map");
}

/* A value that is no string, such as total_size, is given as it is written. */
static const char *keep_as_text(wn_context *cx, wn_span value, wn_list *texts) {
    if (value.at < value.end && *value.at == '"') return wn_json_keep_string(cx, value, texts);
    while (value.at < value.end && strchr(" \t\r\n", value.end[-1])) value.end--;
    if (wn_is_utf8(value)) return wn_keep_text(cx, texts, value, "");
    wn_fail_file(cx, "damaged JSON: the metadata is not UTF-8");
    return NULL;
}

static bool parse_metadata(wn_context *cx, wn_loaded *loaded, wn_span text) {
    wn_json_members members = {.rest = text};
    if (wn_span_take(&text, "null")) return true;
    while (wn_json_next(&members)) {
        wn_metadata *pair = wn_list_extend(cx, &loaded->metadata, 1, sizeof *pair);
        if (!pair || !wn_may_continue(cx)) return false;
        pair->key = wn_json_keep_string(cx, members.key, &loaded->texts);
        pair->value = pair->key ? keep_as_text(cx, members.value, &loaded->texts) : NULL;
        if (!pair->value) return false;
    }
    const char *twice = wn_sort_by_name(&loaded->metadata, sizeof(wn_metadata));
    if (twice) return wn_fail_file(cx, "the metadata has '%s' twice", wn_show_text(twice).text);
    return wn_json_check_walk(cx, &members, "metadata");
}

static bool parse_index(wn_context *cx, void *state) {
    index_parser *job = state;
    wn_json_members members = {.rest = job->text};
    while (wn_json_next(&members)) {
        if (wn_span_take(&members.key, "\"weight_map\"") && !parse_weight_map(cx, job, members.value))
            return false;
        if (wn_span_take(&members.key, "\"metadata\"") && !parse_metadata(cx, job->loaded, members.value))
            return false;
    }
    if (!wn_json_check_walk(cx, &members, "the index")) return false;
    if (!job->has_map)
        return wn_fail_file(
            cx, "it has no weight_map: the only JSON that loads is a model.safetensors.index.json");
    const char *twice = wn_sort_by_name(&job->entries, sizeof(entry));
    return !twice || wn_fail_file(cx, "two tensors are named '%s'", wn_show_text(twice).text);
}

static bool read_index(wn_context *cx, wn_input *input, index_parser *job) {
    if (input->size > WN_SAFETENSORS_MAX_HEADER)
        return wn_fail_file(cx, "an index is beyond the limit of 100,000,000 bytes");
    WN_OWNED_LIST wn_list bytes = {0};
    char *text = wn_list_extend(cx, &bytes, input->size, 1);
    if (!text || !wn_input_read(cx, input, 0, text, input->size)) return false;
    job->text = (wn_span){text, text + input->size};
    wn_span_take(&job->text, "\xEF\xBB\xBF");
    return wn_with_json(cx, parse_index, job);
}

static bool move_tensors(wn_context *cx, const wn_loaded *from, wn_loaded *to) {
    for (int64_t i = 0; i < from->tensors.count; i++) {
        const wn_named_tensor *item = (const wn_named_tensor *)from->tensors.items + i;
        const char *name = wn_keep_text(cx, &to->texts, wn_span_of(item->name), "");
        if (!name || !wn_add_tensor(cx, to, name, wn_retain(item->tensor))) return false;
    }
    return true;
}

/* Reads `count` tensors that share a shard. */
static bool read_shard(wn_context *cx, const wn_request *request, const placed *tensors, int64_t count,
                       wn_loaded *loaded) {
    const char *slash = strrchr(request->path, '/');
    wn_span folder = {request->path, slash ? slash + 1 : request->path};
    const char *path = wn_keep_text(cx, &loaded->texts, folder, tensors->shard);
    WN_OWNED_LIST wn_list list = {0};
    const char **names = path ? wn_list_extend(cx, &list, count, sizeof *names) : NULL;
    if (!names) return false;
    for (int64_t i = 0; i < count; i++) names[i] = tensors[i].name;
    wn_load_options options = *request->options;
    options.names = names;
    options.name_count = count;
    wn_loaded shard = {0};
    wn_input input;
    bool ok = wn_input_open(cx, &input, path) &&
              wn_read_safetensors(cx, &input, &(wn_request){path, &options, 0}, &shard) &&
              move_tensors(cx, &shard, loaded);
    wn_input_close(&input);
    wn_loaded_free(&shard);
    return ok || wn_fail_in(cx, "shard", tensors->shard);
}

static bool read_wanted(wn_context *cx, const wn_request *request, const wn_list *entries,
                        wn_loaded *loaded) {
    WN_OWNED_LIST wn_list wanted = {0};
    placed *tensors = wn_list_extend(cx, &wanted, entries->count, sizeof *tensors);
    if (!tensors) return false;
    wanted.count = 0;
    for (int64_t i = 0; i < entries->count; i++) {
        const entry *item = (const entry *)entries->items + i;
        if (item->listed.wanted) tensors[wanted.count++] = (placed){item->shard, item->listed.name};
    }
    wn_sort_by_name(&wanted, sizeof *tensors);
    for (int64_t first = 0, end = 0; first < wanted.count; first = end) {
        while (end < wanted.count && strcmp(tensors[end].shard, tensors[first].shard) == 0) end++;
        if (!read_shard(cx, request, tensors + first, end - first, loaded)) return false;
    }
    return true;
}

bool wn_read_shards(wn_context *cx, wn_input *input, const wn_request *request, wn_loaded *loaded) {
    index_parser job = {.loaded = loaded};
    bool ok = read_index(cx, input, &job) &&
              wn_mark_wanted(cx, &job.entries, sizeof(entry), request->options) &&
              read_wanted(cx, request, &job.entries, loaded);
    wn_list_free(&job.entries);
    return ok;
}

/* Jansson parses the document and bounds its depth, and with it the recursion here. */
#include "internal/json.h"
#include "io/failure.h"
#include "io/json.h"

#include <string.h>

typedef struct flattening {
    wn_span text;
    wn_list items;
} flattening;

static bool add(wn_context *cx, wn_list *items, wn_json_item item, const char *bytes) {
    int64_t further = bytes ? item.count / (int64_t)sizeof item + 1 : 0;
    wn_json_item *room = wn_list_extend(cx, items, 1 + further, sizeof item);
    if (!room) return false;
    *room = item;
    if (bytes) memcpy(room + 1, bytes, (size_t)item.count);
    return true;
}

static bool add_string(wn_context *cx, wn_list *items, const char *bytes, size_t size) {
    return add(cx, items, (wn_json_item){WN_JSON_STRING, (int64_t)size, 0}, bytes);
}

static wn_json_item item_of(const json_t *value) {
    if (json_is_object(value)) return (wn_json_item){WN_JSON_OBJECT, (int64_t)json_object_size(value), 0};
    if (json_is_array(value)) return (wn_json_item){WN_JSON_ARRAY, (int64_t)json_array_size(value), 0};
    if (json_is_integer(value)) return (wn_json_item){WN_JSON_INTEGER, json_integer_value(value), 0};
    if (json_is_real(value)) return (wn_json_item){WN_JSON_REAL, 0, json_real_value(value)};
    return (wn_json_item){json_is_null(value) ? WN_JSON_NULL : WN_JSON_BOOLEAN, json_is_true(value), 0};
}

static bool add_value(wn_context *cx, wn_list *items, json_t *value) {
    if (json_is_string(value))
        return add_string(cx, items, json_string_value(value), json_string_length(value));
    if (!add(cx, items, item_of(value), NULL)) return false;
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!add_value(cx, items, json_array_get(value, i))) return false;
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        if (!add_string(cx, items, key, strlen(key)) || !add_value(cx, items, json_object_iter_value(at)))
            return false;
    }
    return true;
}

/* wn_with_json frees the document. */
static bool flatten(wn_context *cx, void *context) {
    flattening *job = context;
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL, size = wn_span_size(job->text);
    json_error_t error;
    json_t *document = json_loadb(job->text.at, size, flags, &error);
    /* Tokenizers' files say "no limit" with an integer of 31 digits. */
    if (!document && json_error_code(&error) == json_error_numeric_overflow)
        document = json_loadb(job->text.at, size, flags | JSON_DECODE_INT_AS_REAL, &error);
    if (document) return add_value(cx, &job->items, document);
    return wn_fail(cx, WN_ERROR_ARGUMENT, "line %d, column %d: %s", error.line, error.column,
                   wn_show_text(error.text).text);
}

wn_json_item *wn_json_flatten(wn_context *cx, const char *text, size_t size) {
    flattening job = {.text = {text, text + size}};
    wn_span_take(&job.text, "\xEF\xBB\xBF");
    if (wn_with_json(cx, flatten, &job)) return job.items.items;
    wn_list_free(&job.items);
    return NULL;
}

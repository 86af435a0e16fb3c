/* A whole JSON document as a flat list of items, from which a binding can build values outside Jansson. */
#ifndef WN_INTERNAL_JSON_H
#define WN_INTERNAL_JSON_H

#include "winnow/types.h"

typedef enum wn_json_kind {
    WN_JSON_NULL,
    WN_JSON_BOOLEAN,
    WN_JSON_INTEGER,
    WN_JSON_REAL,
    WN_JSON_STRING,
    WN_JSON_ARRAY, /* followed by its values */
    WN_JSON_OBJECT /* followed by each key and its value */
} wn_json_kind;

typedef struct wn_json_item {
    wn_json_kind kind;
    /* An integer's or a boolean's value, a string's bytes, or an array's or an object's members. A string's
     * bytes fill as many further items as they need. */
    int64_t count;
    double real;
} wn_json_item;

/* The caller frees the result with `free`. */
WN_API wn_json_item *wn_json_flatten(wn_context *cx, const char *text, size_t size);

#endif

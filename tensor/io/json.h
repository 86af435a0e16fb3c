/* JSON through Jansson, one small value at a time, so that memory never grows with a whole document. */
#ifndef WN_IO_JSON_H
#define WN_IO_JSON_H

#include "io/list.h"

#include <jansson.h>

/* Runs `work`, inside which alone Jansson may be called. If Jansson runs out of memory, `work` is abandoned
 * on the spot, so whatever else it owns must be reachable from `job`. No json_t outlives it. */
bool wn_with_json(wn_context *cx, bool (*work)(wn_context *cx, void *job), void *job);

/* Walks an object's members, finding only where each key and value lies: parsing them is the caller's. */
typedef struct wn_json_members {
    wn_span rest, key, value;
    bool started, damaged;
} wn_json_members;

/* False at the end, and also if the text is not one object, which sets `damaged`. */
bool wn_json_next(wn_json_members *members);

/* After a walk: fails if it found damage in `what`. */
bool wn_json_check_walk(wn_context *cx, const wn_json_members *members, const char *what);

/* NULL with a message on failure. */
json_t *wn_json_parse(wn_context *cx, wn_span text);

/* The value of a JSON string, kept in a list of texts. */
const char *wn_json_keep_string(wn_context *cx, wn_span text, wn_list *texts);

/* Appends valid UTF-8 to a list of bytes as a JSON string. */
bool wn_json_append_string(wn_context *cx, wn_list *bytes, const char *text);

#endif

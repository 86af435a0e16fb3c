/* A file's errors are worded from the inside out: the cause first, then each thing that holds it. */
#ifndef WN_IO_FAILURE_H
#define WN_IO_FAILURE_H

#include "core/context.h"

/* All that return bool return false. */

/* wn_fail with WN_ERROR_FILE. */
bool wn_fail_file(wn_context *cx, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* "action: " and what errno says. */
bool wn_fail_system(wn_context *cx, const char *action);

/* Put "path: ", or "kind 'name': ", before the cause of the latest failure. */
bool wn_fail_in_file(wn_context *cx, const char *path);
bool wn_fail_in(wn_context *cx, const char *kind, const char *name);

/* Text from a file made fit for a message: cut short, with '?' for control characters and bad UTF-8. */
typedef struct wn_excerpt {
    char text[128];
} wn_excerpt;

wn_excerpt wn_show_bytes(const char *bytes, size_t length);
wn_excerpt wn_show_text(const char *text);

#endif

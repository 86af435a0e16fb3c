/* Messages stay within the context's buffer and stay printable, whatever a file or its path holds. */
#include "io/failure.h"

#include "io/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Only the end of a longer path is shown, so that the cause still fits. */
enum { PATH_SHOWN = 400 };

bool wn_fail_file(wn_context *cx, const char *format, ...) {
    char cause[WN_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return wn_fail(cx, WN_ERROR_FILE, "%s", cause);
}

bool wn_fail_system(wn_context *cx, const char *action) {
    if (errno == ENOMEM) return wn_fail(cx, WN_ERROR_MEMORY, "%s: out of memory", action);
    return wn_fail_file(cx, "%s: %s", action, strerror(errno));
}

static bool fail_within(wn_context *cx, const char *where) {
    char cause[WN_MESSAGE_SIZE];
    size_t label = cx->label ? strlen(cx->label) : 0;
    bool labelled = label && strncmp(cx->message, cx->label, label) == 0 && cx->message[label] == ':';
    snprintf(cause, sizeof cause, "%s", cx->message + (labelled ? label + 2 : 0));
    return wn_fail(cx, cx->status, "%s: %s", where, cause);
}

bool wn_fail_in_file(wn_context *cx, const char *path) {
    char where[PATH_SHOWN + 4];
    size_t length = strlen(path), cut = length > PATH_SHOWN ? length - PATH_SHOWN : 0;
    snprintf(where, sizeof where, "%s%.*s", cut ? "..." : "", PATH_SHOWN, path + cut);
    return fail_within(cx, where);
}

bool wn_fail_in(wn_context *cx, const char *kind, const char *name) {
    char where[2 * sizeof(wn_excerpt)];
    snprintf(where, sizeof where, "%s '%s'", kind, wn_show_text(name).text);
    return fail_within(cx, where);
}

wn_excerpt wn_show_bytes(const char *bytes, size_t length) {
    wn_excerpt shown = {{0}};
    size_t at = 0;
    while (at < length && at < sizeof shown.text - 8) {
        size_t size = wn_utf8_size(bytes + at, length - at);
        bool printable = size > 0 && (unsigned char)bytes[at] >= ' ' && bytes[at] != 0x7F;
        memcpy(shown.text + at, printable ? bytes + at : "?", printable ? size : 1);
        at += printable ? size : 1;
    }
    if (at < length) memcpy(shown.text + at, "...", 4);
    return shown;
}

wn_excerpt wn_show_text(const char *text) {
    return wn_show_bytes(text, strnlen(text, sizeof(wn_excerpt)));
}

/* The inside of a context. Its account of memory is a separate object, because storage can outlive it. */
#ifndef WN_CORE_CONTEXT_H
#define WN_CORE_CONTEXT_H

#include "winnow/context.h"

#include <stdatomic.h>

/* More threads than this gain nothing on work that memory bounds. */
enum { WN_MAX_THREADS = 256 };

/* Room for two shapes of full rank and a path. */
enum { WN_MESSAGE_SIZE = 1024 };

typedef struct wn_account wn_account;

struct wn_context {
    const char *label;
    wn_status status;
    int threads;
    atomic_bool interrupted;
    bool writing; /* a write has begun, so an interrupt must wait for its end */
    bool strict;
    /* The differentiated call that is running, its number (0 if there is none), and whether operations are
     * being recorded on it just now. See grad/tape.h. */
    struct wn_tape *tape;
    uint64_t tape_id;
    bool recording;
    /* The number of the latest attempt, and the writes to storage from before it. See internal/attempt.h. */
    uint64_t attempt, lasting_writes;
    wn_account *account;
    uint64_t seed, random_counter;
    void *plugin_slot;
    char message[WN_MESSAGE_SIZE];
};

/* Whether long work should stop now. Any thread may ask. */
static inline bool wn_should_stop(const wn_context *cx) {
    return atomic_load_explicit(&cx->interrupted, memory_order_relaxed) && !cx->writing;
}

/* False, with the reason recorded, if it should. */
bool wn_may_continue(wn_context *cx);

/* Both return false. */
bool wn_fail_memory(wn_context *cx, size_t bytes);

/* For a NULL argument: keeps the failure that caused it, if there is one. */
bool wn_fail_missing(wn_context *cx);

/* wn_fail for functions that return a pointer. */
void *wn_fail_null(wn_context *cx, wn_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A shape as "[2, 3]", by value, for use inside a call: wn_fail(..., "%s", wn_show_sizes(n, shape).text). */
typedef struct wn_shape_text {
    char text[WN_MAX_DIMS * 22 + 3];
} wn_shape_text;

wn_shape_text wn_show_sizes(int ndim, const int64_t *shape);

#endif

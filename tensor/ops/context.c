/* A context's life and settings. When the process's last context goes, so does the cached memory. */
#include "core/account.h"
#include "core/machine.h"
#include "internal/attempt.h"
#include "internal/memory_limit.h"
#include "ops/device.h"
#include "ops/stream.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

static atomic_int open_contexts;

/* WINNOW_NUM_THREADS: 0 if it is unset and -1 if it is no valid count. */
static int threads_from_environment(void) {
    const char *text = getenv("WINNOW_NUM_THREADS");
    if (!text || !*text) return 0;
    char *end;
    long count = strtol(text, &end, 10);
    return *end == '\0' && count >= 1 && count <= WN_MAX_THREADS ? (int)count : -1;
}

/* WINNOW_STRICT: -1 if it is neither 0 nor 1. */
static int strict_from_environment(void) {
    const char *text = getenv("WINNOW_STRICT");
    return !text || !*text || strcmp(text, "0") == 0 ? 0 : strcmp(text, "1") == 0 ? 1 : -1;
}

static int default_threads(void) {
    int asked = threads_from_environment();
    if (asked > 0) return asked;
    return (int)wn_min(wn_usable_cores(), WN_MAX_THREADS);
}

static uint64_t unrepeatable_seed(const wn_context *cx) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return ((uint64_t)now.tv_sec << 30) ^ (uint64_t)now.tv_nsec ^ ((uint64_t)getpid() << 40) ^ (uintptr_t)cx;
}

wn_context *wn_context_new(void) {
    wn_context *cx = calloc(1, sizeof *cx);
    wn_account *account = cx ? calloc(1, sizeof *account) : NULL;
    if (!account) {
        free(cx);
        return NULL;
    }
    atomic_init(&account->references, 1);
    cx->account = account;
    cx->threads = default_threads();
    cx->strict = strict_from_environment() > 0;
    cx->seed = unrepeatable_seed(cx);
    atomic_fetch_add(&open_contexts, 1);
    return cx;
}

void wn_context_free(wn_context *cx) {
    if (!cx) return;
    wn_leave_stream(cx);
    for (int device = 0; device < WN_DEVICE_COUNT; device++) {
        const wn_backend *backend = wn_backend_in_use(device);
        if (backend) backend->forget(cx);
    }
    wn_account_release(cx->account);
    free(cx);
    if (atomic_fetch_sub(&open_contexts, 1) == 1) wn_backend_in_use(WN_CPU)->empty_cache();
}

uint64_t wn_begin_attempt(wn_context *cx) {
    cx->attempt++;
    return cx->lasting_writes;
}

bool wn_has_written_since(const wn_context *cx, uint64_t mark) {
    return cx->lasting_writes != mark;
}

bool wn_check_environment(wn_context *cx) {
    if (strict_from_environment() < 0) {
        return wn_fail(cx, WN_ERROR_ARGUMENT, "WINNOW_STRICT is \"%.40s\"; it must be 0 or 1",
                       getenv("WINNOW_STRICT"));
    }
    if (threads_from_environment() >= 0) return wn_check_backend_settings(cx);
    return wn_fail(cx, WN_ERROR_ARGUMENT, "WINNOW_NUM_THREADS is \"%.40s\"; it must be from 1 to %d",
                   getenv("WINNOW_NUM_THREADS"), WN_MAX_THREADS);
}

bool wn_set_num_threads(wn_context *cx, int64_t count) {
    if (count < 1 || count > WN_MAX_THREADS) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "cannot use %" PRId64 " threads; the count must be from 1 to %d", count,
                       WN_MAX_THREADS);
    }
    cx->threads = (int)count;
    return true;
}

int wn_num_threads(const wn_context *cx) {
    return cx->threads;
}

void wn_manual_seed(wn_context *cx, uint64_t seed) {
    cx->seed = seed;
    cx->random_counter = 0;
}

wn_memory_use wn_memory(const wn_context *cx, wn_device device) {
    const wn_backend *backend = wn_backend_in_use(device);
    if (!backend) return (wn_memory_use){0};
    return (wn_memory_use){cx->account->live[device], cx->account->peak[device], backend->cached_bytes()};
}

int64_t wn_live_bytes(const wn_context *cx) {
    return wn_account_total(cx->account);
}

void wn_reset_peak(wn_context *cx) {
    for (int device = 0; device < WN_DEVICE_COUNT; device++)
        cx->account->peak[device] = cx->account->live[device];
}

void wn_empty_cache(void) {
    for (int device = 0; device < WN_DEVICE_COUNT; device++) {
        const wn_backend *backend = wn_backend_in_use(device);
        if (backend) backend->empty_cache();
    }
}

static bool set_limit(wn_context *cx, int64_t *limit, int64_t bytes) {
    if (bytes < 0)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "a memory limit of %" PRId64 " bytes is negative", bytes);
    *limit = bytes;
    int64_t host = cx->account->host_limit, script = cx->account->script_limit;
    cx->account->limit = host && script ? wn_min(host, script) : wn_max(host, script);
    return true;
}

bool wn_set_memory_limit(wn_context *cx, int64_t bytes) {
    return set_limit(cx, &cx->account->host_limit, bytes);
}

bool wn_set_script_memory_limit(wn_context *cx, int64_t bytes) {
    return set_limit(cx, &cx->account->script_limit, bytes);
}

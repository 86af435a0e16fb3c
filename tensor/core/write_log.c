/* A log is a queue, oldest first. Threads may write different parts of one storage, so a lock guards it. */
#include "core/write_log.h"

#include "core/chain.h"
#include "core/record.h"

#include <pthread.h>
#include <stdlib.h>

/* Outside strict mode the log must cost little: few writes, and maps of a small share of the storage. */
enum { MOST_WRITES = 32, MOST_STRICT_WRITES = 4096, FREE_MAP_BYTES = 64 << 10, MAP_SHARE = 16 };

typedef struct wn_write_log {
    wn_logged_write *oldest, *newest;
    int64_t count, map_bytes;
} wn_write_log;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t load(const _Atomic uint64_t *value) {
    return atomic_load_explicit(value, memory_order_relaxed);
}

static void store(_Atomic uint64_t *target, uint64_t value) {
    atomic_store_explicit(target, value, memory_order_relaxed);
}

static int64_t map_bytes(const wn_logged_write *write) {
    const wn_storage *rows = write->rows.map.storage;
    return (rows ? (int64_t)rows->bytes : 0) + wn_layout_map_bytes(&write->layout);
}

/* Both return their bytes. */
static int64_t retain_maps(const wn_logged_write *write) {
    if (write->rows.map.storage) wn_storage_retain(write->rows.map.storage);
    for (int t = 0; t < write->layout.term_count; t++) wn_storage_retain(write->layout.terms[t].map.storage);
    return map_bytes(write);
}

static int64_t release_maps(wn_logged_write *write) {
    int64_t bytes = map_bytes(write);
    wn_storage_release(write->rows.map.storage);
    write->rows.map.storage = NULL;
    while (write->layout.term_count)
        wn_storage_release(write->layout.terms[--write->layout.term_count].map.storage);
    return bytes;
}

void wn_logged_write_release(wn_logged_write *write) {
    release_maps(write);
}

/* The oldest two writes become one, of the range that spans them. */
static void merge_oldest(wn_write_log *log) {
    wn_logged_write *older = log->oldest, *kept = older->newer;
    int64_t low, high, other_low, other_high;
    wn_layout_bounds(&older->layout, &low, &high);
    wn_layout_bounds(&kept->layout, &other_low, &other_high);
    log->map_bytes -= release_maps(older) + release_maps(kept);
    low = wn_min(low, other_low);
    wn_layout_dense(&kept->layout, 1, (const int64_t[]){wn_max(high, other_high) - low + 1});
    kept->layout.offset = low;
    kept->writer = (wn_origin){0};
    log->oldest = kept;
    log->count--;
    wn_record_release(older, sizeof *older);
}

static bool is_too_long(const wn_context *cx, const wn_write_log *log, const wn_storage *storage) {
    if (cx->strict) return log->count > MOST_STRICT_WRITES;
    return log->count > MOST_WRITES ||
           (log->count > 1 && log->map_bytes > FREE_MAP_BYTES + (int64_t)storage->bytes / MAP_SHARE);
}

static bool append(const wn_context *cx, wn_storage *storage, wn_logged_write *write) {
    wn_write_log *log = storage->log ? storage->log : calloc(1, sizeof *log);
    if (!log) return false;
    storage->log = log;
    *(log->count++ ? &log->newest->newer : &log->oldest) = write;
    log->newest = write;
    log->map_bytes += retain_maps(write);
    while (is_too_long(cx, log, storage)) merge_oldest(log);
    return true;
}

static bool add_write(wn_context *cx, const wn_tensor *target, wn_region region, uint64_t version) {
    wn_logged_write *write = wn_record_allocate(sizeof *write);
    if (!write) return wn_fail_memory(cx, sizeof *write);
    write->newer = NULL;
    write->version = version;
    write->writer = target->inherited.origin;
    write->rows = region.rows ? *region.rows : (wn_selection){0};
    wn_layout_copy(&write->layout, region.layout);
    pthread_mutex_lock(&lock);
    bool added = append(cx, target->storage, write);
    pthread_mutex_unlock(&lock);
    if (!added) wn_record_release(write, sizeof *write);
    return added || wn_fail_memory(cx, sizeof(wn_write_log));
}

static void extend(wn_streak *streak, uint64_t writer, uint64_t version) {
    if (load(&streak->writer) == writer) return;
    store(&streak->writer, writer);
    store(&streak->since, version);
}

bool wn_log_write(wn_context *cx, const wn_tensor *target, wn_region region) {
    wn_storage *storage = target->storage;
    uint64_t version = load(&storage->version);
    if (wn_write_is_logged(target) && !add_write(cx, target, region, version)) return false;
    extend(&storage->by_view, target->inherited.origin.view, version);
    extend(&storage->by_family, target->inherited.origin.family, version);
    store(&storage->version, version + 1);
    return true;
}

bool wn_next_logged_write(wn_storage *storage, uint64_t version, wn_logged_write *write) {
    pthread_mutex_lock(&lock);
    const wn_logged_write *found = storage->log ? storage->log->oldest : NULL;
    while (found && found->version < version) found = found->newer;
    if (found) {
        *write = *found;
        retain_maps(write);
    }
    pthread_mutex_unlock(&lock);
    return found != NULL;
}

static bool is_streak_of(const wn_streak *streak, const wn_origin *origin) {
    return load(&streak->writer) == origin->view && load(&streak->since) <= origin->born;
}

bool wn_wrote_alone(const wn_tensor *x) {
    const wn_origin *origin = &x->inherited.origin;
    return is_streak_of(&x->storage->by_view, origin) || is_streak_of(&x->storage->by_family, origin);
}

void wn_write_log_clear(wn_storage *storage) {
    pthread_mutex_lock(&lock);
    wn_write_log *log = atomic_exchange(&storage->log, NULL);
    pthread_mutex_unlock(&lock);
    while (log && log->oldest) {
        wn_logged_write *write = log->oldest;
        log->oldest = write->newer;
        release_maps(write);
        wn_record_release(write, sizeof *write);
    }
    free(log);
}

/* Freed blocks wait in lists by size class, because fresh pages cost more than most selections do.
 * The cache never holds more than an eighth of the memory that the process may use, and never lifts it more
 * than SLACK above the most that was in use at once. */
#include "core/allocator.h"

#include "core/machine.h"
#include "core/record.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    SMALLEST_LOG = 10,
    STEP_LOG = 3, /* eight classes to each doubling, so at most an eighth is wasted */
    CLASSES = (64 - SMALLEST_LOG) << STEP_LOG,
    NEIGHBOURS = 2, /* results of one selection vary a little in size, so slightly larger blocks serve too */
    MAPPED_FROM = 1 << 20,
    HUGE_PAGE = 2 << 20,
    SLACK = 32 << 20,
    /* Clearing more takes so long that fresh pages, which may never be needed, are the better bet. */
    MOST_CLEARED = 256 << 20
};

/* Stands in the cache line before the bytes that a caller sees. */
typedef struct block {
    struct block *next;
    int size_class;
    bool is_untouched; /* newly mapped, and so all zeros */
} block;

static struct {
    pthread_mutex_t lock;
    block *waiting[CLASSES];
    size_t cached, used, most_used, bound;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void) {
    pthread_mutex_lock(&cache.lock);
}

static void unlock(void) {
    pthread_mutex_unlock(&cache.lock);
}

__attribute__((constructor)) static void start_cache(void) {
    cache.bound = (size_t)wn_usable_memory() / 8;
    pthread_atfork(lock, unlock, unlock);
}

static size_t capacity_of(int size_class) {
    size_t steps = (1 << STEP_LOG) + (size_class & ((1 << STEP_LOG) - 1));
    return steps << (SMALLEST_LOG - STEP_LOG + (size_class >> STEP_LOG));
}

static int class_for(size_t bytes) {
    if (bytes <= 1 << SMALLEST_LOG) return 0;
    int log = 63 - __builtin_clzll(bytes - 1);
    size_t steps = ((bytes - 1) >> (log - STEP_LOG)) + 1;
    return ((log - SMALLEST_LOG) << STEP_LOG) + (int)steps - (1 << STEP_LOG);
}

/* Maps a huge page too many and trims both ends, since only aligned ranges get huge pages. Those go no
 * further than the `wanted` bytes fill them, so that a block's last few bytes do not cost 2 MiB. */
static void *map_aligned(size_t bytes, size_t wanted) {
    char *start = mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    size_t lead = -(uintptr_t)start & (HUGE_PAGE - 1);
    if (lead) munmap(start, lead);
    munmap(start + lead + bytes, HUGE_PAGE - lead);
    madvise(start + lead, wanted / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return start + lead;
}

static block *fresh_block(int size_class, size_t wanted) {
    size_t capacity = capacity_of(size_class);
    block *fresh =
        capacity >= MAPPED_FROM ? map_aligned(capacity, wanted) : aligned_alloc(WN_ALIGNMENT, capacity);
    if (fresh) *fresh = (block){.size_class = size_class, .is_untouched = capacity >= MAPPED_FROM};
    return fresh;
}

static void free_blocks(block *list) {
    while (list) {
        block *next = list->next;
        size_t capacity = capacity_of(list->size_class);
        WN_ALLOW_ACCESS(list, capacity);
        if (capacity >= MAPPED_FROM) {
            munmap(list, capacity);
        } else {
            free(list);
        }
        list = next;
    }
}

static block *pop(int size_class) {
    block *first = cache.waiting[size_class];
    if (!first) return NULL;
    cache.waiting[size_class] = first->next;
    cache.cached -= capacity_of(size_class);
    return first;
}

/* Takes the largest blocks out until at most `bytes` are cached. The caller frees them, unlocked. */
static block *evict_down_to(size_t bytes) {
    block *evicted = NULL;
    for (int size_class = CLASSES - 1; cache.cached > bytes;) {
        block *victim = pop(size_class);
        if (victim) {
            victim->next = evicted;
            evicted = victim;
        } else {
            size_class--;
        }
    }
    return evicted;
}

static void count_as_used(const block *taken) {
    cache.used += capacity_of(taken->size_class);
    if (cache.used > cache.most_used) cache.most_used = cache.used;
}

static block *reuse_block(int size_class) {
    block *found = NULL;
    lock();
    for (int step = 0; step <= NEIGHBOURS && !found; step++) found = pop(size_class + step);
    if (found) count_as_used(found);
    unlock();
    return found;
}

/* A fresh block's pages are not resident yet, so making room for it afterwards is soon enough. */
static block *add_block(int size_class, size_t wanted) {
    block *fresh = fresh_block(size_class, wanted);
    if (!fresh) {
        wn_host_empty_cache();
        fresh = fresh_block(size_class, wanted);
        if (!fresh) return NULL;
    }
    lock();
    count_as_used(fresh);
    block *evicted = evict_down_to(cache.most_used - cache.used + SLACK);
    unlock();
    free_blocks(evicted);
    return fresh;
}

void *wn_host_allocate(size_t bytes) {
    if (bytes > SIZE_MAX / 8) return NULL;
    int size_class = class_for(bytes + WN_ALIGNMENT);
    block *found = reuse_block(size_class);
    if (!found) found = add_block(size_class, bytes + WN_ALIGNMENT);
    if (!found) return NULL;
    char *memory = (char *)found + WN_ALIGNMENT;
    WN_ALLOW_ACCESS(memory, bytes);
    WN_FORBID_ACCESS(memory + bytes, capacity_of(found->size_class) - WN_ALIGNMENT - bytes);
    return memory;
}

bool wn_host_zero_lazily(void *memory, size_t bytes) {
    if (bytes < MAPPED_FROM) return false;
    block *taken = (block *)((char *)memory - WN_ALIGNMENT), header = *taken;
    if (header.is_untouched) return true;
    if (bytes <= MOST_CLEARED || madvise(taken, bytes + WN_ALIGNMENT, MADV_DONTNEED) != 0) return false;
    *taken = header;
    return true;
}

void wn_host_release(void *memory, size_t bytes) {
    block *freed = (block *)((char *)memory - WN_ALIGNMENT), *evicted = freed;
    size_t capacity = capacity_of(freed->size_class);
    WN_FORBID_ACCESS(memory, bytes);
    freed->next = NULL;
    freed->is_untouched = false;
    lock();
    cache.used -= capacity;
    if (capacity <= cache.bound) {
        evicted = evict_down_to(cache.bound - capacity);
        freed->next = cache.waiting[freed->size_class];
        cache.waiting[freed->size_class] = freed;
        cache.cached += capacity;
    }
    unlock();
    free_blocks(evicted);
}

int64_t wn_host_cached_bytes(void) {
    lock();
    size_t cached = cache.cached;
    unlock();
    return (int64_t)cached;
}

void wn_host_empty_cache(void) {
    wn_record_empty_cache();
    lock();
    block *evicted = evict_down_to(0);
    cache.most_used = cache.used;
    unlock();
    free_blocks(evicted);
}

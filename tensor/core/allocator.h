/* The host's memory for tensors, with the backend table's meaning. Any thread may call these. */
#ifndef WN_CORE_ALLOCATOR_H
#define WN_CORE_ALLOCATOR_H

#include "winnow/types.h"

/* Lets AddressSanitizer see the true end of memory that we round up or keep. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define WN_FORBID_ACCESS ASAN_POISON_MEMORY_REGION
#define WN_ALLOW_ACCESS ASAN_UNPOISON_MEMORY_REGION
#else
#define WN_FORBID_ACCESS(memory, bytes) ((void)(memory), (void)(bytes))
#define WN_ALLOW_ACCESS(memory, bytes) ((void)(memory), (void)(bytes))
#endif

enum { WN_ALIGNMENT = 64 };

void *wn_host_allocate(size_t bytes);
void wn_host_release(void *memory, size_t bytes);
int64_t wn_host_cached_bytes(void);
void wn_host_empty_cache(void);

/* Whether memory that has just been allocated is zeros, or could be made so, without touching its pages. */
bool wn_host_zero_lazily(void *memory, size_t bytes);

#endif

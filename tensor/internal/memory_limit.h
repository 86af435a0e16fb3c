/* A script's own cap on memory. It is kept apart from the host's, so that no script can lift that. */
#ifndef WN_INTERNAL_MEMORY_LIMIT_H
#define WN_INTERNAL_MEMORY_LIMIT_H

#include "winnow/types.h"

/* As wn_set_memory_limit. The lower of the two caps holds. */
WN_API bool wn_set_script_memory_limit(wn_context *cx, int64_t bytes);

#endif

/* For a host whose own threads would compete with the engine's workers. Not public. */
#ifndef WN_INTERNAL_TEAM_H
#define WN_INTERNAL_TEAM_H

#include "winnow/types.h"

/* Calls `body` on up to so many threads, at least one, and waits for them. This is OpenMP's GOMP_parallel. */
typedef void wn_team(void (*body)(void *argument), void *argument, unsigned threads, unsigned flags);

/* All later jobs of the process run on this team; with NULL, on the engine's own workers again. */
WN_API void wn_use_team(wn_team *team);

#endif

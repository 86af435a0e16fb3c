/* The process's worker threads. Work is cut into tasks whose bounds never depend on the thread count. */
#ifndef WN_CPU_POOL_H
#define WN_CPU_POOL_H

#include "core/context.h"

/* `worker` is below wn_workers for this job, and no two tasks run at once with the same one. */
typedef void wn_task(void *job, int64_t task, int worker);

/* How many workers a job of so many tasks may get, for sizing their scratch space. */
static inline int wn_workers(const wn_context *cx, int64_t tasks) {
    return tasks < cx->threads ? (tasks > 1 ? (int)tasks : 1) : cx->threads;
}

/* Runs tasks 0 to count - 1, on the caller alone if there is one task, the pool is busy or it cannot start.
 * A task should take from about 20 microseconds to a few milliseconds, and under 512 KiB of stack.
 * Fails only when interrupted, leaving tasks undone; that never happens during a write. */
bool wn_parallel(wn_context *cx, int64_t count, wn_task *run, void *job);

#endif

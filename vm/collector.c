/* Lua's collector cannot see tensor bytes, so we run it, in full: steps never free an old object in
 * generational mode. A collection takes time in proportion to Lua's heap, and is due when the bytes added
 * since the last one pass either of two allowances:
 * - the soft one, a multiple of the heap, recycles results while they are still in the CPU's cache;
 * - the hard one bounds the peak, and so counts what the coming call is likely to add.
 * In between, steps free what died young, so that a loop's small results reuse memory in the core's own
 * cache. A step also comes before each collection, and often makes it needless. */
#include "collector.h"

#include <limits.h>
#include <time.h>

#include "handle.h"

enum {
    /* A userdata stays in Lua's heap for one more cycle after its finalizer. */
    HANDLE_HEAP_BYTES = 32 + sizeof(vm_handle),
    /* Writing this many bytes takes several times as long as collecting one byte of heap, or a nanosecond. */
    BYTES_PER_HEAP_BYTE = 64,
    BYTES_PER_NANOSECOND = 32,
    /* About this much of a step goes on each tensor that it frees, which waiting would not save. */
    RELEASE_NANOSECONDS = 200,
    /* Beyond its first MiB, each byte of heap lets this many more wait, up to a limit. Otherwise a loop over
     * large tensors beside a large heap would do little but collect. */
    SMALL_HEAP = 1 << 20,
    SLACK_PER_HEAP_BYTE = 7,
    MOST_SLACK = 512 << 20,
    LEAST_STEP_ALLOWANCE = 160 << 10,
    LEAST_SOFT_ALLOWANCE = 4 << 20,
    LEAST_HARD_ALLOWANCE = 64 << 20
};

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Measures the heap that the collector has just left. Returns the garbage that may wait because of it. */
static int64_t set_allowances(lua_State *L, vm_state *state, int64_t tensors_before) {
    vm_pressure *pressure = &state->pressure;
    int64_t finalized = state->skips_finalizers ? 0 : larger(tensors_before - state->tensor_count, 0);
    int64_t heap = larger((int64_t)lua_gc(L, LUA_GCCOUNT) * 1024 - finalized * HANDLE_HEAP_BYTES, 0);
    int64_t waiting = heap + smaller(larger(heap - SMALL_HEAP, 0) * SLACK_PER_HEAP_BYTE, MOST_SLACK);
    pressure->stepped = vm_bytes_in_use(state);
    pressure->soft_allowance = heap * BYTES_PER_HEAP_BYTE;
    pressure->hard_allowance = larger(LEAST_HARD_ALLOWANCE, pressure->survived / 2 + waiting);
    return waiting;
}

static void note_collection(vm_state *state) {
    state->pressure = (vm_pressure){.survived = vm_bytes_in_use(state),
                                    .step_allowance = state->pressure.step_allowance,
                                    .earlier_growth = state->pressure.largest_growth};
}

void vm_collect(lua_State *L, vm_state *state) {
    int64_t tensors_before = state->tensor_count;
    lua_gc(L, LUA_GCCOLLECT);
    note_collection(state);
    int64_t waiting = set_allowances(L, state, tensors_before);
    state->pressure.step_allowance = smaller(state->pressure.step_allowance, waiting);
}

static bool is_due(const vm_pressure *pressure, int64_t added) {
    if (added < LEAST_SOFT_ALLOWANCE) return false;
    int64_t likely = larger(pressure->largest_growth, pressure->earlier_growth);
    return added > pressure->soft_allowance || added + likely > pressure->hard_allowance;
}

static int64_t step_limit(const vm_pressure *pressure) {
    return pressure->stepped + larger(LEAST_STEP_ALLOWANCE, pressure->step_allowance);
}

/* Returns the bytes in use. */
static int64_t note_lows(vm_state *state) {
    vm_pressure *pressure = &state->pressure;
    int64_t in_use = vm_bytes_in_use(state);
    pressure->survived = smaller(pressure->survived, in_use);
    pressure->stepped = smaller(pressure->stepped, in_use);
    pressure->quiet = smaller(step_limit(pressure), pressure->survived + LEAST_SOFT_ALLOWANCE - 1);
    return in_use;
}

/* The step is given a debt that it cannot pay. Lua makes a major collection only when in debt, so steps with
 * none would let its own old garbage grow for ever. In incremental mode the step finishes the cycle.
 * Only the clock tells what it cost: a young collection may skip the heap, or walk a table that fills it. */
static void step(lua_State *L, vm_state *state) {
    vm_pressure *pressure = &state->pressure;
    int64_t tensors_before = state->tensor_count, start = nanoseconds();
    bool was_whole = lua_gc(L, LUA_GCSTEP, INT_MAX) == 1;
    int64_t freeing = (tensors_before - state->tensor_count) * RELEASE_NANOSECONDS;
    int64_t worth = (nanoseconds() - start - freeing) * BYTES_PER_NANOSECOND;
    if (was_whole && !is_due(pressure, vm_bytes_in_use(state) - pressure->survived)) note_collection(state);
    pressure->step_allowance = smaller(worth, set_allowances(L, state, tensors_before));
}

int64_t vm_pressure_review(lua_State *L, vm_state *state) {
    vm_pressure *pressure = &state->pressure;
    int64_t in_use = note_lows(state);
    bool collects = is_due(pressure, in_use - pressure->survived), steps = in_use > step_limit(pressure);
    /* The collector is not running if the user stopped it, or inside a finalizer. */
    if (!(collects || steps) || lua_gc(L, LUA_GCISRUNNING) != 1) return in_use;
    step(L, state);
    if (is_due(pressure, pressure->stepped - pressure->survived)) vm_collect(L, state);
    return note_lows(state);
}

/* A host's buffers are in no account of ours, yet it waits for the collector to get them back. */
void vm_pressure_admit(lua_State *L, vm_state *state, int64_t bytes) {
    vm_pressure *pressure = &state->pressure;
    int64_t allowance = larger(LEAST_HARD_ALLOWANCE, pressure->soft_allowance);
    if (pressure->admitted > allowance && lua_gc(L, LUA_GCISRUNNING) == 1) vm_collect(L, state);
    if (pressure->admitted <= allowance) pressure->admitted += bytes + VM_TENSOR_RECORD_BYTES;
}

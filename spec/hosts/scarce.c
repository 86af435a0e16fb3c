/* Usage: scarce CODE
 * Runs Lua code in a host whose allocations and threads can be made to fail, and which says what it was doing
 * if it crashes or hangs. The module is there to be required. The linker sends our own objects' calls of
 * NAME to __wrap_NAME. */
#include <dlfcn.h>
#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "module.h"

typedef enum source { NO_SOURCE, LUA, ENGINE, THREAD, DEVICE, LAUNCH } source;

/* Requests to the failing source are numbered from 1, and those from `first` to `last` are refused. */
static struct {
    _Atomic source source;
    atomic_llong requests, refusals;
    long long first, last;
} plan;

static size_t heap_bytes, heap_limit = SIZE_MAX;
static int dropped_count;
static char activity[2048];

static bool refuses(source asked) {
    if (plan.source != asked) return false;
    long long request = ++plan.requests;
    if (request < plan.first || request > plan.last) return false;
    plan.refusals++;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void *__real_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset);
void *__real_wn_host_allocate(size_t size);
void *__real_wn_record_allocate(size_t size);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *argument);

void *__wrap_malloc(size_t size) {
    return refuses(ENGINE) ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return refuses(ENGINE) ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size) {
    return refuses(ENGINE) ? NULL : __real_realloc(block, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return refuses(ENGINE) ? NULL : __real_aligned_alloc(alignment, size);
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    return refuses(ENGINE) ? MAP_FAILED : __real_mmap(address, size, protection, flags, file, offset);
}

/* The caches of freed blocks and records would hide most requests. */
void *__wrap_wn_host_allocate(size_t size) {
    return refuses(ENGINE) ? NULL : __real_wn_host_allocate(size);
}

void *__wrap_wn_record_allocate(size_t size) {
    return refuses(ENGINE) ? NULL : __real_wn_record_allocate(size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *),
                          void *argument) {
    return refuses(THREAD) ? EAGAIN : __real_pthread_create(thread, how, run, argument);
}

static void *allocate_for_lua(void *unused, void *block, size_t old_size, size_t size) {
    (void)unused;
    if (!block) old_size = 0;
    if (size > old_size && (size - old_size > heap_limit - heap_bytes || refuses(LUA))) return NULL;
    void *moved = size ? __real_realloc(block, size) : NULL;
    if (size == 0) free(block);
    if (moved || size == 0) heap_bytes += size - old_size;
    return moved;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool device_refuses(void) {
    return refuses(DEVICE);
}

static bool launch_refuses(void) {
    return refuses(LAUNCH);
}

static void hook_simulator(lua_State *L, const char *name, bool (*refuse)(void)) {
    void *simulator = dlopen("libcudart.so.13", RTLD_NOW | RTLD_NOLOAD);
    bool (**hook)(void) = simulator ? dlsym(simulator, name) : NULL;
    if (hook) *hook = refuse;
    if (simulator) dlclose(simulator);
    if (!hook) luaL_error(L, "the CUDA simulator is not loaded");
}

/* fail(source, first, last, f, ...) gives how many requests were refused, then what pcall would. */
static int fail(lua_State *L) {
    static const char *const sources[] = {"lua", "engine", "thread", "device", "launch", NULL};
    source failing = LUA + luaL_checkoption(L, 1, NULL, sources);
    if (failing == DEVICE) hook_simulator(L, "cudasim_refuses_allocation", device_refuses);
    if (failing == LAUNCH) hook_simulator(L, "cudasim_refuses_launch", launch_refuses);
    plan.first = luaL_checkinteger(L, 2);
    plan.last = luaL_checkinteger(L, 3);
    plan.requests = plan.refusals = 0;
    plan.source = failing;
    int status = lua_pcall(L, lua_gettop(L) - 4, LUA_MULTRET, 0);
    plan.source = NO_SOURCE;
    luaL_checkstack(L, 1, NULL);
    lua_pushinteger(L, plan.refusals);
    lua_replace(L, 2);
    lua_pushboolean(L, status == LUA_OK);
    lua_replace(L, 3);
    return lua_gettop(L) - 1;
}

/* Lua needs memory to call a finalizer. If there is none it warns, and never tries that one again. */
static void note_warning(void *unused, const char *piece, int continues) {
    (void)unused, (void)continues;
    dropped_count += strcmp(piece, "not enough memory") == 0;
}

/* dropped_finalizers() */
static int dropped_finalizers(lua_State *L) {
    lua_pushinteger(L, dropped_count);
    return 1;
}

/* limit_tensors(bytes) */
static int limit_tensors(lua_State *L) {
    wn_set_memory_limit(vm_state_of(L)->cx, luaL_checkinteger(L, 1));
    return 0;
}

/* limit_heap(bytes) lets Lua's heap grow by so much. */
static int limit_heap(lua_State *L) {
    heap_limit = heap_bytes + (size_t)luaL_checkinteger(L, 1);
    return 0;
}

/* watch(text, seconds) names what comes next, and ends the process if that takes more CPU time. */
static int watch(lua_State *L) {
    snprintf(activity, sizeof activity, "died in: %.2000s\n", luaL_checkstring(L, 1));
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = luaL_checkinteger(L, 2)}, NULL);
    return 0;
}

static void report_death(int signal_number) {
    ssize_t written = write(STDERR_FILENO, activity, strlen(activity));
    _exit(written < 0 ? EXIT_FAILURE : 128 + signal_number);
}

static void catch_deaths(void) {
    signal(SIGABRT, report_death);
    signal(SIGPROF, report_death);
#ifndef __SANITIZE_ADDRESS__ /* which explains these itself, and then aborts */
    signal(SIGSEGV, report_death);
    signal(SIGBUS, report_death);
    signal(SIGFPE, report_death);
#endif
}

int main(int count, char **words) {
    static const luaL_Reg functions[] = {
        {"fail", fail},   {"limit_tensors", limit_tensors},           {"limit_heap", limit_heap},
        {"watch", watch}, {"dropped_finalizers", dropped_finalizers}, {0},
    };
    if (count != 2) return EXIT_FAILURE;
    catch_deaths();
    lua_State *L = lua_newstate(allocate_for_lua, NULL);
    lua_setwarnf(L, note_warning, NULL);
    luaL_openlibs(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, luaopen_winnow);
    lua_setfield(L, -2, "winnow");
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    luaL_newlib(L, functions);
    lua_setfield(L, -2, "scarce");
    bool failed = luaL_dostring(L, words[1]);
    if (failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A host with Lua states of its own, on one thread. */
#include "lua_cases.h"

#include <malloc.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

static float four[] = {1, 2, 3, 4};

static wn_tensor *wrap_four(wn_context *cx, atomic_int *releases) {
    wn_buffer buffer = counted_floats(four, SIZES(4), releases);
    return wn_wrap(cx, &buffer);
}

static void open_once(void) {
    lua_State *L = luaL_newstate();
    EXPECT(!wn_lua_context(L) && !wn_lua_test(L, 1));
    EXPECT(!wn_lua_open(L) && strstr(lua_tostring(L, 1), "luaL_openlibs"));
    lua_settop(L, 0);
    luaL_openlibs(L);
    wn_context *cx = wn_lua_open(L);
    EXPECT(cx && lua_gettop(L) == 1 && wn_lua_context(L) == cx);
    EXPECT(wn_lua_open(L) == cx && lua_rawequal(L, 1, 2) && lua_getglobal(L, "winnow") == LUA_TNIL);
    EXPECT(wn_lua_context(lua_newthread(L)) == cx);
    lua_settop(L, 1);
    lua_setglobal(L, "wn");
    EXPECT(wn_set_num_threads(cx, 5));
    EXPECT(runs(L, "assert(require 'winnow' == wn and wn.get_num_threads() == 5 and tostring(wn.ones(2)))"));
    lua_close(L);
}

static void report_failed_opening(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    setenv("WINNOW_NUM_THREADS", "many", true);
    EXPECT(!wn_lua_open(L) && lua_gettop(L) == 1 && strstr(lua_tostring(L, 1), "WINNOW_NUM_THREADS"));
    unsetenv("WINNOW_NUM_THREADS");
    EXPECT(!wn_lua_context(L) && wn_lua_open(L));
    lua_close(L);
}

static int count_elements(lua_State *L) {
    lua_pushinteger(L, wn_numel(wn_lua_check(L, 1)));
    return 1;
}

static void check_arguments(void) {
    lua_State *L = new_state();
    lua_register(L, "count", count_elements);
    EXPECT(runs(L, "assert(count(wn.zeros(2, 3)) == 6)"));
    EXPECT(raises(L, "count({1})", "bad argument #1 to 'count' (tensor expected, got table)"));
    EXPECT(raises(L, "count(io.stdout)", "tensor expected, got FILE*"));
    EXPECT(raises(L, "count()", "tensor expected, got no value"));
    EXPECT(raises(L, "local x = wn.ones(1); do local y <close> = x end; count(x)", "has been closed"));

    EXPECT(luaL_dostring(L, "return wn.arange(4)[{{2, 3}}], 5") == LUA_OK && !wn_lua_test(L, -1));
    wn_tensor *kept = wn_retain(wn_lua_test(L, -2));
    EXPECT(kept && lua_gettop(L) == 2);
    lua_close(L);
    wn_context *cx = wn_context_new();
    EXPECT(total_of(cx, kept) == 5);
    wn_release(kept);
    wn_context_free(cx);
}

static void release_after_last_view(void) {
    atomic_int releases = 0;
    lua_State *L = new_state();
    set_tensor(L, "x", wrap_four(wn_lua_context(L), &releases));
    EXPECT(runs(L, "view = x[x:gt(2)]; x = nil; collectgarbage(); assert(view:sum() == 7)") && releases == 0);
    EXPECT(runs(L, "view = nil; collectgarbage()") && releases == 1);
    set_tensor(L, "x", wrap_four(wn_lua_context(L), &releases));
    EXPECT(runs(L, "local x <close> = x") && releases == 2);
    set_tensor(L, "x", wrap_four(wn_lua_context(L), &releases));
    lua_close(L);
    EXPECT(releases == 3);
}

static void *refuse_growth(void *unused, void *block, size_t old_size, size_t size) {
    (void)unused, (void)old_size;
    if (size == 0) free(block);
    return NULL;
}

static void release_when_push_fails(void) {
    atomic_int releases = 0;
    lua_State *L = new_state(), *bare = luaL_newstate();
    wn_context *cx = wn_lua_context(L);
    EXPECT(!wn_lua_push(bare, wrap_four(cx, &releases)) && releases == 1 && lua_gettop(bare) == 0);
    EXPECT(!wn_lua_push(L, wn_empty(cx, WN_CPU, WN_INT8, 1, SIZES(-3))));
    EXPECT(failed_with(cx, WN_ERROR_ARGUMENT, "-3") && lua_gettop(L) == 0);
    lua_setallocf(L, refuse_growth, NULL);
    EXPECT(!wn_lua_push(L, wrap_four(cx, &releases)) && failed_with(cx, WN_ERROR_MEMORY, "out of memory"));
    EXPECT(releases == 2 && lua_gettop(L) == 0);
    lua_close(bare);
    lua_close(L);
}

static void collect_pushed_buffers(void) {
    enum { LENGTH = 4 << 20, FRAMES = 200, MOST_WAITING = 6 };
    static float data[LENGTH];
    atomic_int releases = 0;
    lua_State *L = new_state();
    wn_buffer buffer = counted_floats(data, SIZES(LENGTH), &releases);
    for (int pushed = 1; pushed <= FRAMES; pushed++) {
        set_tensor(L, "frame", wn_wrap(wn_lua_context(L), &buffer));
        EXPECT(pushed - releases <= MOST_WAITING);
    }
    lua_close(L);
    EXPECT(releases == FRAMES);
}

static void cap_script(void) {
    lua_State *L = new_state();
    EXPECT(wn_set_memory_limit(wn_lua_context(L), 1 << 20));
    EXPECT(runs(L, "for i = 1, 50 do assert(wn.ones(100000):sum() == 100000) end"));
    EXPECT(raises(L, "local kept = {}; for i = 1, 50 do kept[i] = wn.ones(100000) end", "limit"));
    EXPECT(runs(L, "assert(wn.ones(200000):sum() == 200000 and wn.memory().peak <= 1 << 20)"));
    EXPECT(raises(L, "wn.set_memory_limit(0); wn.ones(300000)", "limit of 1048576"));
    EXPECT(raises(L, "wn.set_memory_limit(1 << 30); wn.ones(300000)", "limit of 1048576"));
    EXPECT(raises(L, "wn.set_memory_limit(4000); wn.ones(1001)", "limit of 4000"));
    EXPECT(raises(L, "wn.set_memory_limit(-1)", "set_memory_limit: a memory limit of -1 bytes is negative"));
    EXPECT(wn_set_memory_limit(wn_lua_context(L), 0));
    EXPECT(runs(L, "for i = 1, 50 do wn.ones(1000) end"));
    EXPECT(raises(L, "wn.ones(1001)", "limit of 4000"));
    EXPECT(runs(L, "wn.set_memory_limit(0); wn.ones(300000)"));
    lua_close(L);
}

static wn_context *running;

static void on_signal(int number) {
    (void)number;
    wn_interrupt(running); // NOLINT(bugprone-signal-handler): it stores one atomic flag
}

static void interrupt_from_signal(void) {
    static const char *const endless[] = {
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "wn.ones(1):expand(1 << 44):sum()",
    };
    lua_State *L = new_state();
    running = wn_lua_context(L);
    wn_lua_set_interruptible(L, true);
    signal(SIGVTALRM, on_signal);
    for (size_t i = 0; i < sizeof endless / sizeof *endless; i++) {
        EXPECT(runs(L, "count = 0; for i = 1, 5000 do count = count + 1 end"));
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 10000}, NULL);
        EXPECT(raises(L, endless[i], "interrupted"));
        wn_clear_interrupt(running);
        EXPECT(runs(L, "assert(count == 5000 and wn.ones(3):sum() == 3)"));
    }
    wn_lua_set_interruptible(L, false);
    wn_interrupt(running);
    EXPECT(!lua_gethook(L) && runs(L, "for i = 1, 5000 do end"));
    lua_close(L);
}

static void work_in_child(lua_State *L) {
    pid_t child = fork();
    if (child == 0) {
        alarm(120);
        EXPECT(runs(L, "assert(kept:sum() == 10)") && runs(L, pooled_work) && runs(L, blas_work));
        lua_close(L);
        _exit(0);
    }
    int status = 1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void survive_forks(void) {
    lua_State *L = new_state();
    EXPECT(runs(L, "kept = wn.arange(4)"));
    work_in_child(L);
    EXPECT(runs(L, pooled_work));
    work_in_child(L);
    EXPECT(runs(L, blas_work));
    work_in_child(L);
    EXPECT(runs(L, pooled_work) && runs(L, blas_work));
    lua_close(L);
}

static void open_and_close(int times) {
    atomic_int releases = 0;
    for (int i = 0; i < times; i++) {
        lua_State *L = new_state();
        set_tensor(L, "x", wrap_four(wn_lua_context(L), &releases));
        EXPECT(runs(L, "view = x[x:gt(2)]; large = wn.zeros(3000); assert(not pcall(x.view, x, 3))"));
        lua_close(L);
    }
    EXPECT(releases == times);
}

/* The smallest block that malloc gives, lost in each round, would exceed the slack. Under AddressSanitizer
 * its own leak check does the work. */
static void leak_nothing(void) {
    enum { TIMES = 1000, SLACK = 16 * TIMES };
    open_and_close(TIMES / 10);
    size_t before = mallinfo2().uordblks;
    open_and_close(TIMES);
    size_t after = mallinfo2().uordblks;
    if (after > before + SLACK) fprintf(stderr, "%zu bytes in use grew to %zu\n", before, after);
    EXPECT(after <= before + SLACK);
}

int main(int count, char **words) {
    static const host_case cases[] = {
        {"opens the module once, after Lua's libraries", open_once},
        {"returns a message when it cannot open", report_failed_opening},
        {"checks arguments, and keeps a tensor past lua_close", check_arguments},
        {"releases a buffer once Lua has no view of it", release_after_last_view},
        {"releases a buffer that it cannot push", release_when_push_fails},
        {"collects pushed buffers before they pile up", collect_pushed_buffers},
        {"holds a script to the memory cap, collecting first", cap_script},
        {"stops loops, pcall, coroutines and operations from a signal handler", interrupt_from_signal},
        {"works in a child forked before and after the pool and BLAS have run", survive_forks},
        {"opens and closes a thousand times without a leak", leak_nothing},
        {0}};
    return run_cases(cases, count, words);
}

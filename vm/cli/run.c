/* Ctrl-C stops the engine through its context, and Lua code through a hook. The handler is in place only
 * during a call. In a script a second Ctrl-C ends the process, as it does in `lua`. */
#include "run.h"

#include <lauxlib.h>
#include <signal.h>
#include <stdio.h>

#include "composed.h"
#include "module.h"

/* A signal handler can reach nothing else. */
static lua_State *running, *volatile resumed;
static wn_context *running_context;
static volatile sig_atomic_t interrupt_count;

static void stop_running(lua_State *L, lua_Debug *event) {
    (void)event;
    if (interrupt_count < 2) lua_sethook(L, NULL, 0, 0);
    wn_clear_interrupt(running_context);
    luaL_error(L, "interrupted!");
}

static void stop_soon(lua_State *L) {
    lua_sethook(L, stop_running, LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT, 1);
}

static void on_interrupt(int signal_number) {
    (void)signal_number;
    wn_interrupt(running_context);
    interrupt_count++;
    stop_soon(running);
    if (resumed) stop_soon(resumed);
}

static void catch_interrupt(int flags, struct sigaction *earlier) {
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = flags};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, earlier);
}

static int find_hint(lua_State *L) {
    vm_push_part(L, "winnow.hints");
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    return 1;
}

/* The message goes out as it is if the search fails, as it may once the stack has overflowed. */
static const char *with_hint(lua_State *L, const char *message) {
    lua_pushcfunction(L, find_hint);
    lua_pushstring(L, message);
    if (lua_pcall(L, 1, 1, 0) != LUA_OK || !lua_isstring(L, -1)) return message;
    return lua_pushfstring(L, "%s\nhint: %s", message, lua_tostring(L, -1));
}

static int add_traceback(lua_State *L) {
    const char *message = lua_tostring(L, 1);
    if (!message) {
        if (luaL_callmeta(L, 1, "__tostring") && lua_type(L, -1) == LUA_TSTRING) return 1;
        message = lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
    }
    message = with_hint(L, message);
    lua_Debug raiser;
    /* wn.grad keeps the traceback of an error that it raises again. */
    if (lua_getstack(L, 1, &raiser) && lua_getinfo(L, "f", &raiser) &&
        lua_rawget(L, LUA_REGISTRYINDEX) == LUA_TSTRING) {
        lua_pushfstring(L, "%s%s", message, lua_tostring(L, -1));
    } else {
        luaL_traceback(L, L, message, 1);
    }
    return 1;
}

static int call_with(lua_State *L, int argument_count, int result_count, int signal_flags) {
    int handler = lua_gettop(L) - argument_count;
    lua_pushcfunction(L, add_traceback);
    lua_insert(L, handler);
    running = L;
    interrupt_count = 0;
    running_context = vm_state_of(L)->cx;

    struct sigaction earlier;
    catch_interrupt(signal_flags, &earlier);
    int status = lua_pcall(L, argument_count, result_count, handler);
    sigaction(SIGINT, &earlier, NULL);

    /* An interrupt that came too late to stop this call must not stop the next. */
    if (lua_gethook(L) == stop_running) lua_sethook(L, NULL, 0, 0);
    wn_clear_interrupt(running_context);
    lua_remove(L, handler);
    return status;
}

int cli_call(lua_State *L, int argument_count, int result_count) {
    return call_with(L, argument_count, result_count, SA_RESETHAND);
}

int cli_call_at_prompt(lua_State *L, int argument_count, int result_count) {
    return call_with(L, argument_count, result_count, 0);
}

/* Calls the first upvalue, which resumes the second upvalue or, if there is none, its own first argument. */
static int resume_watched(lua_State *L) {
    lua_State *outer = resumed, *coroutine = lua_tothread(L, lua_upvalueindex(2));
    if (!coroutine) luaL_checktype(L, 1, LUA_TTHREAD);
    lua_pushvalue(L, coroutine ? lua_upvalueindex(2) : 1);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_rotate(L, 1, 2); /* the coroutine stays at the bottom, safe from the collector */
    resumed = lua_tothread(L, 1);
    int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
    resumed = outer;
    if (running && lua_gethook(running) == stop_running) stop_soon(L);
    return status == LUA_OK ? lua_gettop(L) - 1 : lua_error(L);
}

static int wrap_watched(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    if (lua_iscfunction(L, -1) && lua_getupvalue(L, -1, 1)) lua_pushcclosure(L, resume_watched, 2);
    return 1;
}

void cli_watch_coroutines(lua_State *L) {
    static const luaL_Reg watched[] = {{"resume", resume_watched}, {"wrap", wrap_watched}};
    bool has_library = lua_getglobal(L, "coroutine") == LUA_TTABLE;
    for (size_t i = 0; has_library && i < sizeof watched / sizeof *watched; i++) {
        lua_getfield(L, -1, watched[i].name);
        lua_pushcclosure(L, watched[i].func, 1);
        lua_setfield(L, -2, watched[i].name);
    }
    lua_pop(L, 1);
}

bool cli_report(lua_State *L, int status) {
    if (status == LUA_OK) return true;
    const char *message = lua_tostring(L, -1);
    fflush(stdout);
    fprintf(stderr, "winnow: %s\n", message ? message : "(error object is not a string)");
    lua_pop(L, 1);
    return false;
}

/* The interpreter: `lua` with the module open as `wn`. The whole command line is checked before any of it
 * runs. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "heap.h"
#include "module.h"
#include "repl.h"
#include "run.h"

static const char usage[] =
    "Usage: winnow [OPTION]... [SCRIPT [ARG]...]\n"
    "Run a Lua 5.4 script with the winnow tensor library as `wn`.\n"
    "With no script and no -e, read and run statements one by one, and print their values.\n"
    "\n"
    "  -e CODE        run CODE first; may be repeated\n"
    "  -i             go on to the prompt afterwards, even after an error\n"
    "  --strict       make errors of silent differences from PyTorch\n"
    "  -              read the script from standard input\n"
    "  --             treat what follows as the script and its arguments\n"
    "  -h, --help     show this text\n"
    "  -v, --version  show the version\n"
    "\n"
    "Environment:\n"
    "  WINNOW_NUM_THREADS    how many threads to use\n"
    "  WINNOW_ISA            portable, avx2 or avx512\n"
    "  WINNOW_STRICT         1 is the same as --strict\n"
    "  WINNOW_CUDA_BLOCKING  1 raises CUDA errors at once\n"
    "  WINNOW_HISTORY        the prompt's history file, by default ~/.winnow_history\n"
    "  NO_COLOR              any value turns colour off\n";

typedef enum action { RUN, SHOW_HELP, SHOW_VERSION, REFUSE } action;

typedef struct command {
    int count;
    char **words;
    int script; /* its index in `words`, or `count` if there is none */
    bool script_is_stdin, has_code, wants_prompt, is_strict;
} command;

static bool is_either(const char *word, const char *short_name, const char *long_name) {
    return strcmp(word, short_name) == 0 || strcmp(word, long_name) == 0;
}

static bool is_code_option(const char *word) {
    return strncmp(word, "-e", 2) == 0;
}

/* The code of the -e at *index, which moves to that option's last word. NULL if there is none. */
static const char *code_at(const command *line, int *index) {
    const char *attached = line->words[*index] + 2;
    return *attached ? attached : line->words[++*index];
}

static action refuse(const char *problem, const char *word) {
    fprintf(stderr, "winnow: %s '%s' (see winnow --help)\n", problem, word);
    return REFUSE;
}

static action parse(command *line) {
    for (line->script = 1; line->script < line->count; line->script++) {
        const char *word = line->words[line->script];
        line->script_is_stdin = strcmp(word, "-") == 0;
        if (word[0] != '-' || line->script_is_stdin) break;
        if (strcmp(word, "--") == 0) {
            line->script++;
            break;
        }
        if (is_either(word, "-h", "--help")) return SHOW_HELP;
        if (is_either(word, "-v", "--version")) return SHOW_VERSION;
        if (strcmp(word, "-i") == 0) {
            line->wants_prompt = true;
            continue;
        }
        if (strcmp(word, "--strict") == 0) {
            line->is_strict = true;
            continue;
        }
        if (!is_code_option(word)) return refuse("unknown option", word);
        if (!code_at(line, &line->script)) return refuse("code must follow", word);
        line->has_code = true;
    }
    return RUN;
}

/* The script is arg[0], or the interpreter is if there is no script. */
static void set_arg(lua_State *L, const command *line) {
    int origin = line->script < line->count ? line->script : 0;
    lua_newtable(L);
    for (int i = 0; i < line->count; i++) {
        lua_pushstring(L, line->words[i]);
        lua_rawseti(L, -2, i - origin);
    }
    lua_setglobal(L, "arg");
}

static bool run_code_options(lua_State *L, const command *line) {
    for (int i = 1; i < line->script; i++) {
        if (!is_code_option(line->words[i])) continue;
        const char *code = code_at(line, &i);
        int status = luaL_loadbuffer(L, code, strlen(code), "=(command line)");
        if (!cli_report(L, status == LUA_OK ? cli_call(L, 0, 0) : status)) return false;
    }
    return true;
}

/* A NULL path is standard input. */
static bool run_file(lua_State *L, const char *path, int argument_count, char **arguments) {
    if (!cli_report(L, luaL_loadfile(L, path))) return false;
    luaL_checkstack(L, argument_count + 2, "too many arguments");
    for (int i = 0; i < argument_count; i++) lua_pushstring(L, arguments[i]);
    return cli_report(L, cli_call(L, argument_count, 0));
}

static bool run_command(lua_State *L, const command *line) {
    if (!run_code_options(L, line)) return false;
    if (line->script >= line->count) return true;
    char **script = line->words + line->script;
    return run_file(L, line->script_is_stdin ? NULL : *script, line->count - line->script - 1, script + 1);
}

static void open_libraries(lua_State *L) {
    luaL_openlibs(L);
    /* So that `require` finds this copy even after package.loaded has been cleared. */
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, luaopen_winnow);
    lua_setfield(L, -2, "winnow");
    lua_pop(L, 1);
    luaL_requiref(L, "winnow", luaopen_winnow, false);
    lua_setglobal(L, "wn");
}

static int protected_main(lua_State *L) {
    const command *line = lua_touserdata(L, 1);
    lua_gc(L, LUA_GCSTOP);
    open_libraries(L);
    if (line->is_strict) wn_set_strict(vm_state_of(L)->cx, true);
    cli_use_quick_heap(L);
    set_arg(L, line);
    lua_gc(L, LUA_GCRESTART);
    lua_gc(L, LUA_GCGEN, 0, 0);
    bool succeeded = run_command(L, line), had_work = line->has_code || line->script < line->count;
    if (line->wants_prompt || !had_work) succeeded = cli_repl(L) && succeeded;
    lua_pushboolean(L, succeeded);
    return 1;
}

static bool run(command *line) {
    lua_State *L = luaL_newstate();
    if (!L) {
        fputs("winnow: out of memory\n", stderr);
        return false;
    }
    lua_pushcfunction(L, protected_main);
    lua_pushlightuserdata(L, line);
    bool succeeded = cli_report(L, lua_pcall(L, 1, 1, 0)) && lua_toboolean(L, -1);
    lua_close(L);
    return succeeded;
}

int main(int count, char **words) {
    command line = {.count = count, .words = words};
    switch (parse(&line)) {
    case SHOW_HELP: fputs(usage, stdout); return EXIT_SUCCESS;
    case SHOW_VERSION: puts("winnow " WN_VERSION " (" LUA_RELEASE ")"); return EXIT_SUCCESS;
    case RUN: return run(&line) ? EXIT_SUCCESS : EXIT_FAILURE;
    default: return EXIT_FAILURE;
    }
}

/* Jansson's lexer ignores a failed allocation and then reads past its buffer, so it must never see one.
 * Its allocator is therefore wrapped: inside wn_with_json, on that thread, blocks are chained together and a
 * failure jumps out and frees them. Everywhere else, such as in a host's own use, calls pass straight on. */
#include "io/json.h"

#include "io/failure.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

typedef struct block {
    struct block *previous, *next;
} block;

typedef struct scope {
    jmp_buf escape;
    block chain;
} scope;

static _Thread_local scope *current;
static json_malloc_t outer_allocate;
static json_free_t outer_release;

static void *allocate(size_t bytes) {
    if (!current) return outer_allocate(bytes);
    block *chain = &current->chain, *fresh = malloc(sizeof *fresh + bytes);
    if (!fresh) longjmp(current->escape, 1);
    *fresh = (block){chain, chain->next};
    chain->next->previous = fresh;
    chain->next = fresh;
    return fresh + 1;
}

static void release(void *memory) {
    if (!current) {
        outer_release(memory);
        return;
    }
    block *old = (block *)memory - 1;
    old->previous->next = old->next;
    old->next->previous = old->previous;
    free(old);
}

static void wrap_allocator(void) {
    json_get_alloc_funcs(&outer_allocate, &outer_release);
    json_set_alloc_funcs(allocate, release);
    json_object_seed(0);
}

static bool run_or_escape(wn_context *cx, bool (*work)(wn_context *cx, void *job), void *job) {
    if (setjmp(current->escape)) return wn_fail(cx, WN_ERROR_MEMORY, "out of memory");
    return work(cx, job);
}

bool wn_with_json(wn_context *cx, bool (*work)(wn_context *cx, void *job), void *job) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, wrap_allocator);
    scope own = {.chain = {&own.chain, &own.chain}};
    current = &own;
    bool ok = run_or_escape(cx, work, job);
    current = NULL;
    for (block *left = own.chain.next, *next; left != &own.chain; left = next) {
        next = left->next;
        free(left);
    }
    return ok;
}

/* Up to the first colon, comma or closing bracket that is in no string, array or object. */
static wn_span take_value(wn_span *text) {
    wn_span_skip_space(text);
    const char *start = text->at, *at = start;
    bool quoted = false;
    for (int64_t depth = 0; at < text->end; at++) {
        if (*at == '"') {
            quoted = !quoted;
        } else if (quoted) {
            at += *at == '\\' && at + 1 < text->end;
        } else if (*at == '{' || *at == '[') {
            depth++;
        } else if (*at == '}' || *at == ']') {
            if (depth-- == 0) break;
        } else if (depth == 0 && (*at == ',' || *at == ':')) {
            break;
        }
    }
    text->at = at;
    return (wn_span){start, at};
}

bool wn_json_next(wn_json_members *members) {
    wn_span *rest = &members->rest;
    bool first = !members->started;
    members->started = members->damaged = true;
    if (first && !wn_span_take_token(rest, "{")) return false;
    if (wn_span_take_token(rest, "}")) {
        wn_span_skip_space(rest);
        members->damaged = rest->at != rest->end;
        return false;
    }
    if (!first && !wn_span_take(rest, ",")) return false;
    members->key = take_value(rest);
    if (!wn_span_take(rest, ":")) return false;
    members->value = take_value(rest);
    members->damaged = false;
    return true;
}

bool wn_json_check_walk(wn_context *cx, const wn_json_members *members, const char *what) {
    if (!members->damaged) return true;
    return wn_fail_file(cx, "damaged JSON: %s is not one whole object, at '%s'", what,
                        wn_show_bytes(members->rest.at, wn_span_size(members->rest)).text);
}

json_t *wn_json_parse(wn_context *cx, wn_span text) {
    json_error_t error;
    json_t *value = json_loadb(text.at, wn_span_size(text), JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &error);
    if (value) return value;
    bool has_zero = json_error_code(&error) == json_error_null_character;
    wn_fail_file(cx, "damaged JSON: %s", has_zero ? "a string holds \\u0000" : wn_show_text(error.text).text);
    return NULL;
}

const char *wn_json_keep_string(wn_context *cx, wn_span text, wn_list *texts) {
    if (text.at == text.end || *text.at != '"') {
        wn_fail_file(cx, "expected a string, not '%s'", wn_show_bytes(text.at, wn_span_size(text)).text);
        return NULL;
    }
    json_t *string = wn_json_parse(cx, text);
    const char *kept = string ? wn_keep_text(cx, texts, wn_span_of(json_string_value(string)), "") : NULL;
    json_decref(string);
    return kept;
}

typedef struct sink {
    wn_context *cx;
    wn_list *bytes;
} sink;

static int append_dumped(const char *bytes, size_t size, void *state) {
    sink *to = state;
    return wn_list_append(to->cx, to->bytes, bytes, size) ? 0 : -1;
}

bool wn_json_append_string(wn_context *cx, wn_list *bytes, const char *text) {
    json_t *string = json_string_nocheck(text);
    if (!string) return wn_fail_memory(cx, strlen(text));
    bool ok = json_dump_callback(string, append_dumped, &(sink){cx, bytes}, JSON_ENCODE_ANY) == 0;
    json_decref(string);
    return ok;
}

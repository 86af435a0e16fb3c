/* Fuzzes the reader of one format, named by FUZZ_EXTENSION. A file must give an error that names it, or
 * tensors whose every element can be read; either way all memory must come back. */
#include "winnow.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef FUZZ_EXTENSION
#define FUZZ_EXTENSION ".npy"
#endif

enum { MEMORY_LIMIT = 64 << 20 };

static char folder[] = "/tmp/winnow-fuzz-XXXXXX", path[64], shard[64];
static int descriptor;

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    abort();
}

static void remove_link(void) {
    unlink(shard);
    unlink(path);
    rmdir(folder);
}

/* For an index to name. */
static void make_shard(void) {
    snprintf(shard, sizeof shard, "%s/1.safetensors", folder);
    wn_context *cx = wn_context_new();
    wn_named_tensor only = {"a", wn_eye(cx, WN_CPU, WN_INT16, 2, 2)};
    require(wn_save_contents(cx, shard, &(wn_contents){.tensors = &only, .tensor_count = 1}, NULL),
            "saving a shard");
    wn_release(only.tensor);
    wn_context_free(cx);
}

/* The input stays in memory; a link gives it a name with the extension. */
static void make_link(void) {
    char target[64];
    descriptor = memfd_create("input", 0);
    require(descriptor >= 0 && mkdtemp(folder), "making the input file");
    snprintf(path, sizeof path, "%s/input%s", folder, FUZZ_EXTENSION);
    snprintf(target, sizeof target, "/proc/self/fd/%d", descriptor);
    require(symlink(target, path) == 0, "linking the input file");
    atexit(remove_link);
    if (strcmp(FUZZ_EXTENSION, ".json") == 0) make_shard();
}

/* The options follow from the input's size, so that every real file is a valid seed. */
static wn_load_options options_for(size_t size) {
    static const wn_column by_position[] = {{NULL, -1}, {NULL, 2}}, by_name[] = {{"b", 0}, {"a", 0}};
    static const wn_dtype int64 = WN_INT64, float16 = WN_FLOAT16, bfloat16 = WN_BFLOAT16;
    static const char *const names[] = {"a"}, *const missing[] = {"-"};
    static const wn_load_options for_tables[] = {
        {.dtype = &int64},
        {.columns = by_position, .column_count = 2, .dtype = &float16},
        {.columns = by_name, .column_count = 2, .missing = missing, .missing_count = 1},
        {.skip = 1, .header = 2, .rows = 3, .decimal = ','},
        {.header = WN_NO_HEADER, .separator = ' '},
        {0},
        {0},
    };
    if (strcmp(FUZZ_EXTENSION, ".csv") == 0)
        return for_tables[size % (sizeof for_tables / sizeof *for_tables)];
    bool picks = strcmp(FUZZ_EXTENSION, ".npy") != 0 && size % 7 == 0;
    bool names_raw = strncmp(FUZZ_EXTENSION, ".np", 3) == 0 && size % 5 == 0;
    return (wn_load_options){.mmap = size % 3 == 0,
                             .names = picks ? names : NULL,
                             .name_count = picks,
                             .dtype = names_raw ? &bfloat16 : NULL};
}

static unsigned table_flags_for(size_t size) {
    static const unsigned flags[] = {0, 0, WN_KEEP_EMPTY_ROWS, WN_NO_QUOTES | WN_COMMENTS,
                                     WN_QUOTES | WN_NO_COMMENTS};
    return strcmp(FUZZ_EXTENSION, ".csv") == 0 ? flags[size % (sizeof flags / sizeof *flags)] : 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Half of the time the header's recorded length follows the input's, or few edits would reach the parser. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    bool is_npy = strcmp(FUZZ_EXTENSION, ".npy") == 0,
         has_length = is_npy || strcmp(FUZZ_EXTENSION, ".safetensors") == 0;
    size_t mutated = LLVMFuzzerMutate(data, size, max_size), place = is_npy ? 8 : 0;
    uint16_t length;
    if (!has_length || seed % 2 || mutated < place + sizeof length) return mutated;
    memcpy(&length, data + place, sizeof length);
    length = (uint16_t)(length + mutated - size);
    memcpy(data + place, &length, sizeof length);
    return mutated;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!*path) make_link();
    require(ftruncate(descriptor, (off_t)size) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size,
            "writing the input file");
    wn_context *cx = wn_context_new();
    require(cx && wn_set_memory_limit(cx, MEMORY_LIMIT) && wn_set_num_threads(cx, 1), "making a context");
    wn_load_options options = options_for(size);
    wn_contents *contents = wn_load_contents_with(cx, path, &options, table_flags_for(size));
    require(contents || strstr(wn_last_error(cx), path), "the error names the file");
    for (int64_t i = 0; contents && i < contents->tensor_count; i++) {
        wn_tensor *copy = wn_clone(cx, contents->tensors[i].tensor);
        require(copy || wn_last_status(cx) == WN_ERROR_MEMORY, "a loaded tensor can be read");
        wn_release(copy);
    }
    wn_contents_free(contents);
    require(wn_live_bytes(cx) == 0, "all tensor memory is released");
    wn_context_free(cx);
    return 0;
}

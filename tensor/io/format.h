/* What each format provides. files.c has checked the options and the device, and names the file in errors. */
#ifndef WN_IO_FORMAT_H
#define WN_IO_FORMAT_H

#include "core/tensor.h"
#include "io/input.h"
#include "io/list.h"
#include "io/output.h"
#include "winnow/files.h"

enum { WN_MAX_FILE_TENSORS = 1000000 };

/* The contents that a reader builds. It owns the tensors, and the texts that the other lists point to. */
typedef struct wn_loaded {
    wn_contents contents; /* set last; it comes first so that a caller's pointer is also one to the whole */
    wn_list tensors, metadata, columns, texts;
} wn_loaded;

/* Takes the tensor, even on failure. A NULL one fails and keeps its reason. */
bool wn_add_tensor(wn_context *cx, wn_loaded *loaded, const char *name, wn_tensor *tensor);

/* Frees what it owns, but not itself. */
void wn_loaded_free(wn_loaded *loaded);

/* The start of each item in a reader's list of what a file holds. */
typedef struct wn_listed {
    const char *name;
    bool wanted;
} wn_listed;

/* Marks the items of a sorted list that the options ask for. */
bool wn_mark_wanted(wn_context *cx, wn_list *sorted, size_t item_size, const wn_load_options *options);

bool wn_check_tensor_count(wn_context *cx, uint64_t count);

/* All that a load was asked. */
typedef struct wn_request {
    const char *path;
    const wn_load_options *options;
    unsigned table_flags;
} wn_request;

typedef bool wn_reader(wn_context *cx, wn_input *input, const wn_request *request, wn_loaded *loaded);

/* Tensors and metadata are sorted, with distinct names. A format of one tensor is given exactly one. */
typedef bool wn_writer(wn_context *cx, wn_output *output, const wn_contents *contents,
                       const wn_save_options *options);

wn_reader wn_read_npy, wn_read_npz, wn_read_safetensors, wn_read_shards, wn_read_csv, wn_read_tsv;
wn_writer wn_write_npy, wn_write_npz, wn_write_safetensors, wn_write_csv, wn_write_tsv, wn_write_png;

#endif

/* The way in to every format. Arguments are checked here before a file is touched, and every failure leaves
 * with the file's name in front. */
#include "io/failure.h"
#include "io/format.h"
#include "ops/device.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct format_traits {
    const char *extension;
    wn_reader *read;
    wn_writer *write;
} format_traits;

static const format_traits formats[] = {
    [WN_FORMAT_NPY] = {".npy", wn_read_npy, wn_write_npy},
    [WN_FORMAT_NPZ] = {".npz", wn_read_npz, wn_write_npz},
    [WN_FORMAT_SAFETENSORS] = {".safetensors", wn_read_safetensors, wn_write_safetensors},
    [WN_FORMAT_CSV] = {".csv", wn_read_csv, wn_write_csv},
    [WN_FORMAT_TSV] = {".tsv", wn_read_tsv, wn_write_tsv},
    [WN_FORMAT_PNG] = {".png", NULL, wn_write_png},
    [WN_FORMAT_TXT] = {".txt", wn_read_csv, NULL},
    [WN_FORMAT_SAFETENSORS_INDEX] = {".json", wn_read_shards, NULL},
};

static bool is_archive(wn_format format) {
    return format == WN_FORMAT_NPZ || format == WN_FORMAT_SAFETENSORS ||
           format == WN_FORMAT_SAFETENSORS_INDEX;
}

static bool is_table(wn_format format) {
    return format == WN_FORMAT_CSV || format == WN_FORMAT_TSV || format == WN_FORMAT_TXT;
}

bool wn_format_of(wn_context *cx, const char *path, wn_format *format) {
    if (!wn_given(cx, path) || !wn_given(cx, format)) return false;
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < sizeof formats / sizeof *formats; i++) {
        *format = (wn_format)i;
        if (wn_span_spells(wn_span_of(extension), formats[i].extension)) return true;
    }
    wn_fail(cx, WN_ERROR_ARGUMENT,
            "the extension picks the format, and must be .npy, .npz, .safetensors, .csv, .tsv or .png; .txt "
            "and .safetensors.index.json also load");
    wn_fail_in_file(cx, *path ? path : "''");
    return false;
}

/* `given` names an option that only the `owners` formats take, or is NULL. */
static bool check_applies(wn_context *cx, const char *given, bool applies, const char *owners) {
    return !given || applies || wn_fail(cx, WN_ERROR_ARGUMENT, "'%s' is only for %s files", given, owners);
}

static bool check_list(wn_context *cx, const void *items, int64_t count, const char *role) {
    if (count >= 0 && count <= WN_MAX_ELEMENTS && (items || count == 0)) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "the list of %s does not hold %" PRId64 " items", role, count);
}

static bool check_text(wn_context *cx, const char *text, const char *role) {
    if (!text) return wn_fail(cx, WN_ERROR_ARGUMENT, "one of the %s is NULL", role);
    if (wn_is_utf8(wn_span_of(text))) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "%s must be UTF-8, and '%s' is not", role, wn_show_text(text).text);
}

static bool check_texts(wn_context *cx, const char *const *texts, int64_t count, const char *role) {
    if (!check_list(cx, texts, count, role)) return false;
    for (int64_t i = 0; texts && i < count; i++) {
        if (!check_text(cx, texts[i], role)) return false;
    }
    return true;
}

static bool check_marks(wn_context *cx, char separator, char decimal) {
    if (separator && !strchr(",;\t |:", separator))
        return wn_fail(cx, WN_ERROR_ARGUMENT, "separator must be one of , ; | : tab and space, not '%s'",
                       wn_show_bytes(&separator, 1).text);
    if (decimal && !strchr(".,", decimal))
        return wn_fail(cx, WN_ERROR_ARGUMENT, "decimal must be '.' or ',', not '%s'",
                       wn_show_bytes(&decimal, 1).text);
    return true;
}

static bool check_table_flags(wn_context *cx, unsigned flags) {
    enum { QUOTES = WN_QUOTES | WN_NO_QUOTES, COMMENTS = WN_COMMENTS | WN_NO_COMMENTS };
    bool known = (flags & ~(unsigned)(WN_KEEP_EMPTY_ROWS | QUOTES | COMMENTS)) == 0;
    if (known && (flags & QUOTES) != QUOTES && (flags & COMMENTS) != COMMENTS) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "the table flags %#x are unknown or contradict each other", flags);
}

/* For NumPy's formats, bfloat16 says what raw elements of two bytes are. */
static bool check_load_dtype(wn_context *cx, wn_format format, const wn_dtype *dtype) {
    if (!dtype) return true;
    bool names_raw = *dtype == WN_BFLOAT16 && (format == WN_FORMAT_NPY || format == WN_FORMAT_NPZ);
    return wn_check_dtype(cx, *dtype) &&
           check_applies(cx, "dtype", is_table(format) || names_raw, ".csv and .tsv");
}

static const char *table_option_in(const wn_load_options *options, unsigned flags) {
    if (flags & WN_KEEP_EMPTY_ROWS) return "keep_empty_rows";
    if (flags) return flags & (WN_QUOTES | WN_NO_QUOTES) ? "quotes" : "comments";
    if (options->columns) return "columns";
    if (options->separator) return "separator";
    if (options->decimal) return "decimal";
    if (options->skip) return "skip";
    if (options->header) return "header";
    if (options->rows) return "rows";
    if (options->encoding) return "encoding";
    return options->missing ? "missing" : NULL;
}

static bool check_load_options(wn_context *cx, wn_format format, const wn_request *request) {
    const wn_load_options *options = request->options;
    if (!formats[format].read)
        return wn_fail_file(cx, "%s files can only be saved", formats[format].extension);
    if (!check_load_dtype(cx, format, options->dtype) || !check_table_flags(cx, request->table_flags))
        return false;
    if (options->skip < 0 || options->rows < 0 || options->header < WN_NO_HEADER)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "skip, header and rows must not be negative");
    if (options->mmap && options->device == WN_CUDA)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "mmap gives CPU tensors: select what you need, then move that");
    return check_applies(cx, options->names ? "names" : NULL, is_archive(format), ".npz and .safetensors") &&
           check_applies(cx, table_option_in(options, request->table_flags), is_table(format),
                         ".csv and .tsv") &&
           check_texts(cx, options->names, options->name_count, "names") &&
           check_texts(cx, options->missing, options->missing_count, "missing values") &&
           check_list(cx, options->columns, options->column_count, "columns") &&
           check_marks(cx, options->separator, options->decimal) && wn_backend_for(cx, options->device);
}

static void publish(wn_loaded *loaded, bool read_only) {
    wn_sort_by_name(&loaded->tensors, sizeof(wn_named_tensor));
    loaded->contents = (wn_contents){loaded->tensors.items,  loaded->tensors.count, loaded->metadata.items,
                                     loaded->metadata.count, loaded->columns.items, loaded->columns.count};
    /* Also what had to be copied: whether a write works must not depend on where the bytes lay. */
    for (int64_t i = 0; read_only && i < loaded->tensors.count; i++)
        loaded->contents.tensors[i].tensor->storage->read_only = true;
}

static wn_contents *load(wn_context *cx, wn_format format, const wn_request *request) {
    if (!check_load_options(cx, format, request)) return NULL;
    wn_loaded *loaded = calloc(1, sizeof *loaded);
    if (!loaded) {
        wn_fail_memory(cx, sizeof *loaded);
        return NULL;
    }
    wn_input input;
    bool ok = wn_input_open(cx, &input, request->path) && formats[format].read(cx, &input, request, loaded);
    wn_input_close(&input);
    publish(loaded, request->options->mmap);
    if (ok) return &loaded->contents;
    wn_contents_free(&loaded->contents);
    return NULL;
}

wn_contents *wn_load_contents_with(wn_context *cx, const char *path, const wn_load_options *options,
                                   unsigned table_flags) {
    static const wn_load_options defaults;
    wn_format format;
    if (!wn_format_of(cx, path, &format)) return NULL;
    wn_contents *contents = load(cx, format, &(wn_request){path, options ? options : &defaults, table_flags});
    if (!contents) wn_fail_in_file(cx, path);
    return contents;
}

wn_contents *wn_load_contents(wn_context *cx, const char *path, const wn_load_options *options) {
    return wn_load_contents_with(cx, path, options, 0);
}

void wn_contents_free(wn_contents *contents) {
    if (contents) wn_loaded_free((wn_loaded *)contents);
    free(contents);
}

wn_tensor *wn_load(wn_context *cx, const char *path, const wn_load_options *options) {
    wn_contents *contents = wn_load_contents(cx, path, options);
    if (!contents) return NULL;
    wn_tensor *x = contents->tensor_count == 1 ? wn_retain(contents->tensors[0].tensor) : NULL;
    if (!x) {
        wn_fail_file(cx, "it holds %" PRId64 " tensors, not one", contents->tensor_count);
        wn_fail_in_file(cx, path);
    }
    wn_contents_free(contents);
    return x;
}

static bool check_save_options(wn_context *cx, wn_format format, const wn_contents *contents,
                               const wn_save_options *options) {
    if (!formats[format].write)
        return wn_fail_file(cx, "%s files can only be loaded", formats[format].extension);
    const char *marks = options->separator ? "separator" : options->decimal ? "decimal" : NULL;
    const char *picture = options->min ? "min" : options->max ? "max" : options->scale ? "scale" : NULL;
    return check_applies(cx, options->compress ? "compress" : NULL, format == WN_FORMAT_NPZ, ".npz") &&
           check_applies(cx, contents->columns ? "columns" : marks, is_table(format), ".csv and .tsv") &&
           check_applies(cx, picture, format == WN_FORMAT_PNG, ".png") &&
           check_applies(cx, contents->metadata_count ? "metadata" : NULL, format == WN_FORMAT_SAFETENSORS,
                         ".safetensors") &&
           check_marks(cx, options->separator, options->decimal);
}

static bool check_contents(wn_context *cx, wn_format format, const wn_contents *contents) {
    if (!check_list(cx, contents->tensors, contents->tensor_count, "tensors") ||
        !wn_check_tensor_count(cx, (uint64_t)contents->tensor_count) ||
        !check_list(cx, contents->metadata, contents->metadata_count, "metadata") ||
        !check_texts(cx, contents->columns, contents->column_count, "column names"))
        return false;
    if (!is_archive(format) && contents->tensor_count != 1)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "this format holds one tensor, not %" PRId64,
                       contents->tensor_count);
    for (int64_t i = 0; i < contents->tensor_count; i++) {
        const wn_named_tensor *entry = &contents->tensors[i];
        if (!wn_given(cx, entry->tensor)) return false;
        if (is_archive(format) && !check_text(cx, entry->name, "names")) return false;
    }
    for (int64_t i = 0; i < contents->metadata_count; i++) {
        if (!check_text(cx, contents->metadata[i].key, "metadata keys") ||
            !check_text(cx, contents->metadata[i].value, "metadata values"))
            return false;
    }
    return true;
}

static bool copy_sorted(wn_context *cx, wn_list *list, const void *items, int64_t count, size_t item_size) {
    if (!wn_list_extend(cx, list, count, item_size)) return false;
    if (count > 0) memcpy(list->items, items, (size_t)count * item_size);
    const char *twice = wn_sort_by_name(list, item_size);
    return !twice || wn_fail(cx, WN_ERROR_ARGUMENT, "the name '%s' is given twice", wn_show_text(twice).text);
}

static bool save(wn_context *cx, const char *path, wn_format format, wn_contents contents,
                 const wn_save_options *options) {
    WN_OWNED_LIST wn_list tensors = {0}, metadata = {0};
    if (!check_save_options(cx, format, &contents, options) || !check_contents(cx, format, &contents) ||
        !copy_sorted(cx, &tensors, contents.tensors, contents.tensor_count, sizeof(wn_named_tensor)) ||
        !copy_sorted(cx, &metadata, contents.metadata, contents.metadata_count, sizeof(wn_metadata)))
        return false;
    contents.tensors = tensors.items;
    contents.metadata = metadata.items;
    wn_output output;
    bool ok = wn_output_open(cx, &output, path) && formats[format].write(cx, &output, &contents, options) &&
              wn_output_commit(cx, &output);
    wn_output_close(&output);
    return ok;
}

bool wn_save_contents(wn_context *cx, const char *path, const wn_contents *contents,
                      const wn_save_options *options) {
    static const wn_save_options defaults;
    wn_format format;
    if (!wn_given(cx, contents) || !wn_format_of(cx, path, &format)) return false;
    return save(cx, path, format, *contents, options ? options : &defaults) || wn_fail_in_file(cx, path);
}

bool wn_save(wn_context *cx, const char *path, const wn_tensor *x, const wn_save_options *options) {
    /* The name that NumPy gives an archive's first unnamed array. */
    wn_named_tensor only = {"arr_0", (wn_tensor *)x};
    wn_contents contents = {.tensors = &only, .tensor_count = 1};
    return wn_given(cx, x) && wn_save_contents(cx, path, &contents, options);
}

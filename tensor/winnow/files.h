/* Loading and saving. A path's extension, in any letter case, picks the format. Texts are UTF-8. */
#ifndef WINNOW_FILES_H
#define WINNOW_FILES_H

#include "types.h"

WN_BEGIN_DECLARATIONS

typedef enum wn_format {
    WN_FORMAT_NPY = 0,
    WN_FORMAT_NPZ = 1,
    WN_FORMAT_SAFETENSORS = 2,
    WN_FORMAT_CSV = 3,
    WN_FORMAT_TSV = 4,
    WN_FORMAT_PNG = 5,
    WN_FORMAT_TXT = 6,              /* loads as .csv does, with the same options */
    WN_FORMAT_SAFETENSORS_INDEX = 7 /* .json: loads the .safetensors files that it lists, as one */
} wn_format;

WN_API bool wn_format_of(wn_context *cx, const char *path, wn_format *format);

typedef struct wn_named_tensor {
    const char *name;
    wn_tensor *tensor;
} wn_named_tensor;

typedef struct wn_metadata {
    const char *key, *value;
} wn_metadata;

/* What a file holds. .npz and .safetensors hold any number of tensors, and the others one, named "". */
typedef struct wn_contents {
    const wn_named_tensor *tensors;
    int64_t tensor_count;
    const wn_metadata *metadata; /* .safetensors */
    int64_t metadata_count;
    const char *const *columns; /* .csv and .tsv: the header's names, or NULL */
    int64_t column_count;
} wn_contents;

/* A column by its name or, if that is NULL, by its position. */
typedef struct wn_column {
    const char *name;
    int64_t position;
} wn_column;

enum { WN_NO_HEADER = -1 };

/* A field that is zero or NULL has its default, and a list that is not NULL is given even when empty.
 * A field that the format has no use for is an error. */
typedef struct wn_load_options {
    wn_device device;
    bool mmap; /* read-only tensors, over the file's own pages where its bytes can serve as they are */

    /* .npz and .safetensors: only these tensors. */
    const char *const *names;
    int64_t name_count;

    /* .csv and .tsv. What is not given is worked out from the file, or refused if it cannot be. */
    const wn_column *columns;
    int64_t column_count;
    const wn_dtype *dtype; /* float64 by default; for .npy and .npz, bfloat16 reads raw 2-byte elements */
    char separator;        /* ' ' stands for any run of spaces and tabs */
    char decimal;          /* '.' or ',' */
    int64_t skip;          /* lines to ignore at the top */
    int64_t header;        /* rows above the data, the first naming the columns; or WN_NO_HEADER */
    int64_t rows;          /* read no more than these */
    const char *encoding;  /* as iconv names it */
    const char *const *missing; /* further spellings of an empty cell */
    int64_t missing_count;
} wn_load_options;

typedef struct wn_save_options {
    bool compress;           /* .npz */
    char separator, decimal; /* .csv and .tsv */
    const double *min, *max; /* .png: the values at the ends of the colour scale */
    int64_t scale;           /* .png: pixels to an element's side */
} wn_save_options;

/* `options` may be NULL throughout. Tensors and metadata come sorted by name. The result owns its texts and
 * tensors: wn_retain those that must outlive wn_contents_free, which accepts NULL. */
WN_API wn_contents *wn_load_contents(wn_context *cx, const char *path, const wn_load_options *options);
WN_API void wn_contents_free(wn_contents *contents);

/* Further options for tables, to be joined with |. Of each pair, neither means that the file must show it. */
enum {
    WN_KEEP_EMPTY_ROWS = 1, /* as rows of missing values */
    WN_QUOTES = 2,          /* a cell in quotes may hold separators and line ends */
    WN_NO_QUOTES = 4,       /* a quote is a character like any other */
    WN_COMMENTS = 8,        /* each line that starts with "# " or "##" is a comment */
    WN_NO_COMMENTS = 16     /* none is */
};

WN_API wn_contents *wn_load_contents_with(wn_context *cx, const char *path, const wn_load_options *options,
                                          unsigned table_flags);

/* Replaces the file at once, or on failure leaves it as it was. Equal contents give equal bytes. */
WN_API bool wn_save_contents(wn_context *cx, const char *path, const wn_contents *contents,
                             const wn_save_options *options);

/* The same for exactly one tensor. */
WN_API wn_tensor *wn_load(wn_context *cx, const char *path, const wn_load_options *options);
WN_API bool wn_save(wn_context *cx, const char *path, const wn_tensor *x, const wn_save_options *options);

WN_END_DECLARATIONS

#endif

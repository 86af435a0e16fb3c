/* The .safetensors format: a header's length in 8 bytes, the header in JSON, then the tensors' bytes with no
 * gaps. A codebook NAME is the ordinary tensors NAME.centroids, NAME.codes and perhaps NAME.groups, which an
 * entry in the metadata ties together; docs/files.md defines it. */
#ifndef WN_IO_SAFETENSORS_SAFETENSORS_H
#define WN_IO_SAFETENSORS_SAFETENSORS_H

#include "io/elements.h"
#include "io/format.h"

enum { WN_SAFETENSORS_MAX_HEADER = 100000000, WN_SAFETENSORS_PREFIX = 8 };

#define WN_METADATA_NAME "__metadata__"

/* Every metadata key of the codebook format starts with the first. */
#define WN_CODEBOOK_KEYS "winnow.codebook"
#define WN_CODEBOOK_VERSION_KEY WN_CODEBOOK_KEYS ".version"
#define WN_CODEBOOK_ENTRY_KEY WN_CODEBOOK_KEYS ":"
#define WN_CODEBOOK_VERSION "1"

enum { WN_PART_CENTROIDS, WN_PART_CODES, WN_PART_GROUPS, WN_PART_COUNT };

extern const char *const wn_part_suffixes[WN_PART_COUNT];

const char *wn_safetensors_dtype_name(wn_dtype dtype);

/* A tensor that the header describes. Its shape is `ndim` of the header's sizes, from `first_size`. */
typedef struct wn_described {
    wn_listed listed;
    const char *unsupported; /* the name of a dtype that cannot be loaded, or NULL */
    wn_stored stored;
    int ndim;
    int64_t first_size;
    int64_t begin, end; /* in the data */
    bool is_part;       /* of a codebook */
} wn_described;

typedef struct wn_described_codebook {
    const char *name;
    wn_described *parts[WN_PART_COUNT]; /* the groups may be NULL */
    int ndim, bits;
    int64_t first_size;
} wn_described_codebook;

typedef struct wn_safetensors_header {
    wn_list tensors; /* sorted by name */
    wn_list codebooks, sizes;
    int64_t data_offset;
} wn_safetensors_header;

/* Reads and checks the header. The user's metadata, and all texts, go to `loaded`. Free the header whether or
 * not this succeeds. */
bool wn_safetensors_header_read(wn_context *cx, wn_input *input, wn_safetensors_header *header,
                                wn_loaded *loaded);
void wn_safetensors_header_free(wn_safetensors_header *header);

#endif

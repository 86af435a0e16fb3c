/* An .npz file is a zip archive of .npy members. No size that it claims is believed beyond what its bytes
 * could hold, and each member is read to its end, where libzip checks the CRC. */
#include "io/format.h"
#include "io/numpy/npy.h"
#include "io/numpy/zip_failure.h"

#include <inttypes.h>

enum {
    /* Deflate cannot do better: a match of 258 bytes takes at least 2 bits. */
    BEST_DEFLATE_RATIO = 1032,
    /* The last records of a zip64 archive with no comment, and where the number of members is in them. */
    ZIP64_END_SIZE = 56 + 20 + 22,
    ZIP64_COUNT_OFFSET = 32,
};

static const char damaged[] = "damaged archive";

typedef struct member {
    wn_listed listed;
    zip_uint64_t index, size, packed_size;
    zip_uint16_t method;
} member;

/* libzip would first read the whole directory into memory. */
static bool check_claimed_count(wn_context *cx, wn_input *input) {
    char end[ZIP64_END_SIZE];
    if (input->size < ZIP64_END_SIZE) return true;
    if (!wn_input_read(cx, input, input->size - ZIP64_END_SIZE, end, sizeof end)) return false;
    return memcmp(end, "PK\6\6", 4) != 0 ||
           wn_check_tensor_count(cx, wn_little_endian(end + ZIP64_COUNT_OFFSET, 8));
}

/* The archive takes over the input's stream. */
static zip_t *open_archive(wn_context *cx, wn_input *input) {
    zip_error_t error;
    zip_error_init(&error);
    errno = 0;
    zip_source_t *source = zip_source_filep_create(input->stream, 0, input->size, &error);
    if (source) input->stream = NULL;
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    if (!archive) {
        wn_fail_zip(cx, "truncated, damaged or not an .npz file", &error);
        zip_source_free(source);
    }
    zip_error_fini(&error);
    return archive;
}

/* Folders, and what macOS adds when it zips one. */
static bool is_clutter(wn_span name) {
    return (name.at < name.end && name.end[-1] == '/') ||
           (wn_span_take(&name, "__MACOSX/") && strstr(name.at - 1, "/._"));
}

static bool list_member(wn_context *cx, const zip_stat_t *status, wn_list *members, wn_loaded *loaded) {
    wn_span name = wn_span_of(status->name);
    if (is_clutter(name)) return true;
    if (wn_span_size(name) >= 4 && strcmp(name.end - 4, ".npy") == 0) name.end -= 4;
    const char *kept = wn_keep_text(cx, &loaded->texts, name, "");
    member *slot = kept ? wn_list_extend(cx, members, 1, sizeof *slot) : NULL;
    if (slot)
        *slot = (member){{kept, false}, status->index, status->size, status->comp_size, status->comp_method};
    return slot != NULL;
}

/* libzip takes a name with a control character for code page 437, and would turn that into a symbol. */
static bool describe_member(zip_t *archive, zip_uint64_t index, zip_stat_t *status) {
    errno = 0;
    if (zip_stat_index(archive, index, ZIP_FL_ENC_RAW, status) != 0) return false;
    return wn_is_utf8(wn_span_of(status->name)) || zip_stat_index(archive, index, 0, status) == 0;
}

static bool list_members(wn_context *cx, zip_t *archive, uint64_t room, wn_list *members, wn_loaded *loaded) {
    zip_uint64_t count = (zip_uint64_t)zip_get_num_entries(archive, 0);
    if (!wn_check_tensor_count(cx, count)) return false;
    for (zip_uint64_t i = 0; i < count; i++) {
        zip_stat_t status;
        if (!describe_member(archive, i, &status)) return wn_fail_zip(cx, damaged, zip_get_error(archive));
        if (status.comp_size > room)
            return wn_fail_file(cx, "%s: its members are larger than the file", damaged);
        room -= status.comp_size;
        if (!list_member(cx, &status, members, loaded)) return false;
    }
    const char *twice = wn_sort_by_name(members, sizeof(member));
    return !twice || wn_fail_file(cx, "two tensors are named '%s'", wn_show_text(twice).text);
}

static bool check_member(wn_context *cx, const member *entry) {
    if (entry->method != ZIP_CM_STORE && entry->method != ZIP_CM_DEFLATE)
        return wn_fail_file(cx,
                            "compression method %d is not supported: only stored and deflated members are",
                            entry->method);
    uint64_t ratio = entry->method == ZIP_CM_STORE ? 1 : BEST_DEFLATE_RATIO;
    if (entry->size <= INT64_MAX && entry->size / ratio <= entry->packed_size) return true;
    return wn_fail_file(cx, "%s: %" PRIu64 " bytes cannot unpack to %" PRIu64, damaged, entry->packed_size,
                        entry->size);
}

static bool read_unpacked(wn_context *cx, void *origin, int64_t offset, void *to, int64_t bytes) {
    (void)offset;
    if (!wn_may_continue(cx)) return false;
    errno = 0;
    zip_int64_t got = zip_fread(origin, to, (zip_uint64_t)bytes);
    if (got < 0) return wn_fail_zip(cx, damaged, zip_file_get_error(origin));
    return got == bytes || wn_fail_file(cx, "%s: the member is shorter than it claims", damaged);
}

static bool read_to_end(wn_context *cx, wn_source *source) {
    char unused[4096];
    while (source->offset < source->end) {
        int64_t bytes = wn_min(sizeof unused, source->end - source->offset);
        if (!wn_source_read(cx, source, unused, bytes, "the member")) return false;
    }
    errno = 0;
    zip_int64_t got = zip_fread(source->origin, unused, 1);
    if (got < 0) return wn_fail_zip(cx, damaged, zip_file_get_error(source->origin));
    return got == 0 || wn_fail_file(cx, "%s: the member is longer than it claims", damaged);
}

static bool read_member(wn_context *cx, zip_t *archive, const member *entry, const wn_load_options *options,
                        wn_loaded *loaded) {
    if (!check_member(cx, entry)) return false;
    errno = 0;
    zip_file_t *file = zip_fopen_index(archive, entry->index, 0);
    if (!file) return wn_fail_zip(cx, "cannot unpack", zip_get_error(archive));
    wn_source source = {read_unpacked, file, NULL, 0, (int64_t)entry->size};
    bool ok = wn_add_tensor(cx, loaded, entry->listed.name, wn_npy_read(cx, &source, options)) &&
              read_to_end(cx, &source);
    zip_fclose(file);
    return ok;
}

bool wn_read_npz(wn_context *cx, wn_input *input, const wn_request *request, wn_loaded *loaded) {
    const wn_load_options *options = request->options;
    zip_t *archive = check_claimed_count(cx, input) ? open_archive(cx, input) : NULL;
    if (!archive) return false;
    WN_OWNED_LIST wn_list members = {0};
    bool ok = list_members(cx, archive, (uint64_t)input->size, &members, loaded) &&
              wn_mark_wanted(cx, &members, sizeof(member), options);
    for (int64_t i = 0; ok && i < members.count; i++) {
        const member *entry = (member *)members.items + i;
        if (entry->listed.wanted && !read_member(cx, archive, entry, options, loaded))
            ok = wn_fail_in(cx, "tensor", entry->listed.name);
    }
    zip_discard(archive);
    return ok;
}

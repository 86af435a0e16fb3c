/* libzip drives the writing of an .npz file: it pulls each member from one callback and pushes the archive
 * into another. It reads one member at a time, so they share one set of pieces. */
#include "io/format.h"
#include "io/numpy/npy.h"
#include "io/numpy/zip_failure.h"
#include "io/pieces.h"

enum {
    /* Every member is dated noon on 1 January 1980, so that equal tensors give equal files. */
    DOS_NOON = 12 << 11,
    DOS_FIRST_DAY = 1 << 5 | 1,
    MAX_NAME_SIZE = UINT16_MAX - 4,
    DEFLATE_LEVEL = 6, /* NumPy's; libzip would take the slowest */
};

typedef struct packer {
    wn_context *cx;
    wn_output *output;
    bool failed; /* in a callback, so the context has the reason */
    zip_error_t error;
    wn_npy_header header;
    wn_pieces pieces;
    wn_span unread; /* of the header or of the latest piece */
} packer;

typedef struct member {
    packer *job;
    const wn_tensor *tensor;
    zip_uint64_t size;
} member;

static zip_int64_t outcome(packer *job, bool ok, zip_int64_t result) {
    if (ok) return result;
    job->failed = true;
    zip_error_set(&job->error, ZIP_ER_CANCELLED, 0);
    return -1;
}

static bool open_member(packer *job, const wn_tensor *x) {
    wn_pieces_close(&job->pieces);
    wn_pieces_open(&job->pieces, x, wn_dtype_of(x));
    bool ok = wn_npy_describe(job->cx, x, &job->header) && wn_may_continue(job->cx);
    job->unread = (wn_span){job->header.bytes, job->header.bytes + job->header.size};
    return ok;
}

static zip_int64_t read_member(packer *job, void *to, zip_uint64_t room) {
    wn_pieces *pieces = &job->pieces;
    if (job->unread.at == job->unread.end && pieces->done < pieces->total) {
        if (!wn_pieces_next(job->cx, pieces)) return outcome(job, false, 0);
        job->unread = (wn_span){pieces->data, pieces->data + pieces->count * wn_width(pieces->dtype)};
    }
    int64_t size = wn_min((int64_t)room, job->unread.end - job->unread.at);
    memcpy(to, job->unread.at, (size_t)size);
    job->unread.at += size;
    return size;
}

static zip_int64_t report_size(zip_stat_t *status, zip_uint64_t size) {
    zip_stat_init(status);
    status->size = size;
    status->valid = ZIP_STAT_SIZE;
    return sizeof *status;
}

static zip_int64_t serve_member(void *state, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    member *entry = state;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT: return report_size(data, entry->size);
    case ZIP_SOURCE_OPEN: return outcome(entry->job, open_member(entry->job, entry->tensor), 0);
    case ZIP_SOURCE_READ: return read_member(entry->job, data, size);
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&entry->job->error, data, size);
    default: return 0;
    }
}

static bool seek_output(packer *job, const zip_source_args_seek_t *to) {
    return fseeko(job->output->stream, to->offset, to->whence) == 0 ||
           wn_fail_system(job->cx, "cannot write");
}

/* The archive starts empty. Committing it or rolling it back is left to the output's owner. */
static zip_int64_t serve_archive(void *state, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    packer *job = state;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: return report_size(data, 0);
    case ZIP_SOURCE_WRITE:
        return outcome(job, wn_output_write(job->cx, job->output, data, size), (int64_t)size);
    case ZIP_SOURCE_SEEK_WRITE: return outcome(job, seek_output(job, data), 0);
    case ZIP_SOURCE_TELL_WRITE: return ftello(job->output->stream);
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&job->error, data, size);
    default: return 0;
    }
}

static bool add_member(packer *job, zip_t *archive, member *entry, const char *name, bool compress) {
    wn_context *cx = job->cx;
    if (strlen(name) > MAX_NAME_SIZE)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "a name in an archive has at most %d bytes", MAX_NAME_SIZE);
    WN_OWNED_TEXTS wn_list texts = {0};
    const char *file_name = wn_keep_text(cx, &texts, wn_span_of(name), ".npy");
    if (!file_name || !wn_npy_describe(cx, entry->tensor, &job->header)) return false;
    entry->size = job->header.size + (size_t)(wn_numel(entry->tensor) * wn_width(wn_dtype_of(entry->tensor)));
    zip_source_t *source = zip_source_function(archive, serve_member, entry);
    zip_int64_t index = source ? zip_file_add(archive, file_name, source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) zip_source_free(source);
    bool ok = index >= 0 &&
              zip_file_set_dostime(archive, (zip_uint64_t)index, DOS_NOON, DOS_FIRST_DAY, 0) == 0 &&
              zip_set_file_compression(archive, (zip_uint64_t)index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                       DEFLATE_LEVEL) == 0;
    return ok || wn_fail_zip(cx, "cannot write", zip_get_error(archive));
}

/* On success the archive is gone. */
static bool pack(packer *job, zip_t *archive, member *members, const wn_contents *contents, bool compress) {
    for (int64_t i = 0; i < contents->tensor_count; i++) {
        const char *name = contents->tensors[i].name;
        members[i] = (member){job, contents->tensors[i].tensor, 0};
        if (!add_member(job, archive, &members[i], name, compress))
            return wn_fail_in(job->cx, "tensor", name);
    }
    if (zip_close(archive) == 0) return true;
    return !job->failed && wn_fail_zip(job->cx, "cannot write", zip_get_error(archive));
}

bool wn_write_npz(wn_context *cx, wn_output *output, const wn_contents *contents,
                  const wn_save_options *options) {
    /* libzip writes nothing for an archive with no members. */
    static const char empty_archive[22] = "PK\5\6";
    if (contents->tensor_count == 0) return wn_output_write(cx, output, empty_archive, sizeof empty_archive);
    WN_OWNED_LIST wn_list members = {0};
    if (!wn_list_extend(cx, &members, contents->tensor_count, sizeof(member))) return false;
    packer job = {.cx = cx, .output = output};
    zip_error_init(&job.error);
    errno = 0;
    zip_source_t *source = zip_source_function_create(serve_archive, &job, &job.error);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, &job.error) : NULL;
    bool ok = archive ? pack(&job, archive, members.items, contents, options->compress)
                      : wn_fail_zip(cx, "cannot write", &job.error);
    if (!archive) zip_source_free(source);
    if (archive && !ok) zip_discard(archive);
    wn_pieces_close(&job.pieces);
    zip_error_fini(&job.error);
    return ok && !job.failed;
}

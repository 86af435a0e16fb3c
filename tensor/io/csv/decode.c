/* A byte-order mark settles the encoding. Without one, zero bytes beside ASCII mean UTF-16, and what is not
 * valid UTF-8 is Windows-1252. The start of the file is judged before the rest is read. */
#include "io/csv/decode.h"

#include "io/failure.h"
#include "ops/device.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>

enum {
    START_SIZE = 4096,
    MAX_GROWTH = 3, /* UTF-8 bytes for each byte of another encoding */
};

static const char *wide_encoding(const char *start, int64_t size) {
    if (size >= 4 && memcmp(start, "\xFF\xFE\0\0", 4) == 0) return "UTF-32LE";
    if (size >= 4 && memcmp(start, "\0\0\xFE\xFF", 4) == 0) return "UTF-32BE";
    if (size >= 2 && memcmp(start, "\xFF\xFE", 2) == 0) return "UTF-16LE";
    if (size >= 2 && memcmp(start, "\xFE\xFF", 2) == 0) return "UTF-16BE";
    int64_t little = 0, big = 0, pairs = size / 2;
    for (int64_t i = 0; i < pairs; i++) {
        little += start[2 * i] && !start[2 * i + 1];
        big += !start[2 * i] && start[2 * i + 1];
    }
    return 4 * little > 3 * pairs ? "UTF-16LE" : 4 * big > 3 * pairs ? "UTF-16BE" : NULL;
}

static bool check_is_text(wn_context *cx, wn_span text) {
    const char *zero = memchr(text.at, 0, wn_span_size(text));
    int64_t line = 1;
    for (const char *at = text.at; zero && at < zero; at++) line += *at == '\n';
    if (wn_span_take(&text, "PK\3\4") || wn_span_take(&text, "\xD0\xCF\x11\xE0"))
        return wn_fail_file(cx, "it is a workbook or an archive, not text: export the sheet as CSV");
    if (wn_span_take(&text, "\x1F\x8B"))
        return wn_fail_file(cx, "it is compressed with gzip: unpack it first");
    return !zero || wn_fail_file(cx, "line %" PRId64 " has a zero byte, so this is not text", line);
}

static bool is_utf8(wn_context *cx, wn_span text) {
    while (text.at < text.end && !wn_should_stop(cx)) {
        const char *stop = text.at + wn_min(WN_PIECE_BYTES, text.end - text.at);
        for (int i = 0; i < 3 && stop < text.end && (*stop & 0xC0) == 0x80; i++) stop++;
        if (!wn_is_utf8((wn_span){text.at, stop})) return false;
        text.at = stop;
    }
    return true;
}

/* Windows-1252 leaves five bytes undefined, which Latin-1 does not. */
static const char *narrow_encoding(wn_span text) {
    for (const char *undefined = "\x81\x8D\x8F\x90\x9D"; *undefined; undefined++) {
        if (memchr(text.at, *undefined, wn_span_size(text))) return "ISO-8859-1";
    }
    return "WINDOWS-1252";
}

static bool convert(wn_context *cx, iconv_t converter, const char *encoding, wn_storage *to, wn_span *text) {
    char *in = (char *)text->at, *out = to->data;
    size_t room = to->bytes;
    while (in < text->end) {
        if (!wn_may_continue(cx)) return false;
        size_t left = (size_t)wn_min(WN_PIECE_BYTES, text->end - in);
        bool last = in + left == text->end;
        if (iconv(converter, &in, &left, &out, &room) == (size_t)-1 && (last || errno != EINVAL))
            return wn_fail_file(cx, "byte %td is not valid %s: pass the right {encoding = ...}",
                                in - text->at + 1, wn_show_text(encoding).text);
    }
    iconv(converter, NULL, NULL, &out, &room);
    *text = (wn_span){to->data, out};
    return true;
}

static wn_storage *to_utf8(wn_context *cx, const char *encoding, wn_span *text) {
    errno = 0;
    /* iconv takes "" for the locale's encoding. */
    iconv_t converter = *encoding ? iconv_open("UTF-8", encoding) : (iconv_t)-1;
    if (converter == (iconv_t)-1 && errno == ENOMEM)
        return wn_fail_null(cx, WN_ERROR_MEMORY, "out of memory");
    if (converter == (iconv_t)-1)
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "the encoding '%s' is not available: `iconv -l` lists them",
                            wn_show_text(encoding).text);
    WN_OWNED_STORAGE wn_storage *converted =
        wn_storage_new(cx, wn_backend_for(cx, WN_CPU), MAX_GROWTH * wn_span_size(*text));
    bool ok = converted && convert(cx, converter, encoding, converted, text);
    iconv_close(converter);
    return ok ? wn_storage_retain(converted) : NULL;
}

wn_storage *wn_read_text(wn_context *cx, wn_input *input, const char *encoding, wn_span *text) {
    char start[START_SIZE];
    int64_t start_size = wn_min(START_SIZE, input->size);
    if (!wn_input_read(cx, input, 0, start, start_size)) return NULL;
    if (!encoding) encoding = wide_encoding(start, start_size);
    if (!encoding && !check_is_text(cx, (wn_span){start, start + start_size})) return NULL;
    WN_OWNED_STORAGE wn_storage *bytes = wn_storage_new(cx, wn_backend_for(cx, WN_CPU), (size_t)input->size);
    if (!bytes || !wn_input_read(cx, input, 0, bytes->data, input->size)) return NULL;
    *text = (wn_span){bytes->data, bytes->data + input->size};
    wn_span_take(text, "\xEF\xBB\xBF");
    if (!encoding && !is_utf8(cx, *text)) encoding = narrow_encoding(*text);
    WN_OWNED_STORAGE wn_storage *utf8 = encoding ? to_utf8(cx, encoding, text) : wn_storage_retain(bytes);
    if (!utf8) return NULL;
    wn_span_take(text, "\xEF\xBB\xBF");
    return check_is_text(cx, *text) ? wn_storage_retain(utf8) : NULL;
}

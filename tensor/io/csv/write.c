/* Every value written reads back as the same value of its dtype, and every name as the same name. */
#include "io/csv/value.h"
#include "io/failure.h"
#include "io/format.h"
#include "io/pieces.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

enum { VALUE_SIZE = 40 };

typedef struct writer {
    wn_context *cx;
    wn_output *output;
    char separator, decimal;
    int64_t columns;
} writer;

static bool put(const writer *job, const char *text) {
    return wn_output_write(job->cx, job->output, text, strlen(text));
}

static bool needs_quotes(const char *name) {
    /* Excel takes a file that starts with ID for another format. */
    bool misleads = *name == '#' || strncmp(name, "ID", 2) == 0;
    return misleads || strpbrk(name, ",;|: \t\"\r\n\xC2");
}

static bool write_name(const writer *job, const char *name, bool last) {
    bool quoted = needs_quotes(name);
    bool ok = put(job, quoted ? "\"" : "") && put(job, wn_name_needs_guard(wn_span_of(name)) ? "'" : "");
    for (const char *at = name; ok && *at; at++) ok = put(job, (char[]){*at, *at == '"' ? '"' : '\0', '\0'});
    return ok && put(job, quoted ? "\"" : "") && put(job, (char[]){last ? '\n' : job->separator, '\0'});
}

static bool is_ascii(const char *const *names, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        for (const char *at = names[i]; *at; at++) {
            if (*at & 0x80) return false;
        }
    }
    return true;
}

static bool write_header(const writer *job, const char *const *names, int64_t count) {
    if (count != job->columns)
        return wn_fail(job->cx, WN_ERROR_ARGUMENT, "%" PRId64 " names were given for %" PRId64 " columns",
                       count, job->columns);
    /* Without a byte-order mark Excel would not read the names as UTF-8. */
    bool ok = put(job, is_ascii(names, count) ? "" : "\xEF\xBB\xBF");
    for (int64_t i = 0; ok && i < count; i++) ok = write_name(job, names[i], i == count - 1);
    return ok;
}

static int format_integer(char *text, int64_t value) {
    char digits[VALUE_SIZE], *first = digits + sizeof digits;
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (value < 0) *--first = '-';
    int length = (int)(digits + sizeof digits - first);
    memcpy(text, first, (size_t)length);
    return length;
}

static bool reads_back(const char *text, int length, wn_dtype dtype, double value) {
    wn_decimal number;
    wn_cell cell;
    wn_parse_decimal((wn_span){text, text + length}, '.', &number);
    wn_store_real(&cell, dtype, wn_decimal_real(&number));
    return wn_load_real(&cell, dtype) == value;
}

/* Tries the few precisions between what the dtype always keeps and what always suffices. */
static int format_real(char *text, double value, wn_dtype dtype) {
    if (!isfinite(value))
        return snprintf(text, VALUE_SIZE, isnan(value) ? "NaN" : value > 0 ? "inf" : "-inf");
    if (value != 0 && fabs(value) < 1e15 && value == trunc(value))
        return format_integer(text, (int64_t)value);
    int precision = dtype == WN_FLOAT64 ? 15 : dtype == WN_FLOAT32 ? 6 : 3, length = 0;
    do length = snprintf(text, VALUE_SIZE, "%.*g", precision, value);
    while (precision++ < 17 && !reads_back(text, length, dtype, value));
    return length;
}

static bool write_value(const writer *job, const char *element, wn_dtype dtype, bool last) {
    char text[VALUE_SIZE];
    int length = wn_is_float(dtype) ? format_real(text, wn_load_real(element, dtype), dtype)
                                    : format_integer(text, wn_load_integer(element, dtype));
    char *point = memchr(text, '.', (size_t)length);
    if (point) *point = job->decimal;
    /* With no separator in sight, a bare decimal comma would be taken for one. */
    bool quoted = point && job->decimal == ',' && job->columns == 1;
    if (quoted) text[length++] = '"';
    text[length++] = last ? '\n' : job->separator;
    return (!quoted || put(job, "\"")) && wn_output_write(job->cx, job->output, text, (size_t)length);
}

static bool write_values(const writer *job, const wn_tensor *x) {
    WN_OWNED_PIECES wn_pieces pieces;
    wn_pieces_open(&pieces, x, wn_dtype_of(x));
    int64_t column = 0;
    while (pieces.done < pieces.total) {
        if (!wn_pieces_next(job->cx, &pieces)) return false;
        for (int64_t i = 0; i < pieces.count; i++) {
            column = column + 1 < job->columns ? column + 1 : 0;
            if (!write_value(job, pieces.data + i * wn_width(pieces.dtype), pieces.dtype, column == 0))
                return false;
        }
    }
    return true;
}

/* uselocale changes this thread alone. */
static bool write_values_in_c_locale(const writer *job, const wn_tensor *x) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return wn_fail_system(job->cx, "cannot write");
    locale_t before = uselocale(plain);
    bool ok = write_values(job, x);
    uselocale(before);
    freelocale(plain);
    return ok;
}

static bool write_table(wn_context *cx, wn_output *output, char usual_separator, const wn_contents *contents,
                        const wn_save_options *options) {
    const wn_tensor *x = contents->tensors[0].tensor;
    writer job = {cx, output, options->separator, options->decimal ? options->decimal : '.',
                  wn_ndim(x) == 2 ? wn_shape(x)[1] : 1};
    if (!job.separator) job.separator = job.decimal == usual_separator ? ';' : usual_separator;
    if (job.separator == job.decimal)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "the separator and the decimal mark cannot both be ','");
    if (wn_ndim(x) > 2)
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "a table needs a matrix or a vector, not %s: reshape it, or use .npy",
                       wn_show_shape(x).text);
    return (!contents->columns || write_header(&job, contents->columns, contents->column_count)) &&
           write_values_in_c_locale(&job, x);
}

bool wn_write_csv(wn_context *cx, wn_output *output, const wn_contents *contents,
                  const wn_save_options *options) {
    return write_table(cx, output, ',', contents, options);
}

bool wn_write_tsv(wn_context *cx, wn_output *output, const wn_contents *contents,
                  const wn_save_options *options) {
    return write_table(cx, output, '\t', contents, options);
}

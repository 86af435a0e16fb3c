/* A table is read in passes over its text: its size and shape are checked, then its decimal mark is settled,
 * and only then is the result made and filled. */
#include "io/csv/decode.h"
#include "io/csv/layout.h"
#include "io/csv/value.h"
#include "io/failure.h"
#include "io/format.h"
#include "ops/device.h"

#include <inttypes.h>
#include <math.h>

enum { NAMES_SHOWN = 6 };

typedef struct table {
    const wn_load_options *options;
    wn_csv_layout layout;
    wn_csv_record record;
    int64_t rows, width;
    wn_list names;  /* of every column, if there is a header */
    wn_list picked; /* int64_t: columns counted from 0 */
    char mark;
    int64_t mark_line; /* where the decimal mark showed, or 0 */
} table;

/* Quotes are part of CSV. Between other separators many writers leave them bare, as in a list of tokens. */
static bool may_be_bare_quotes(wn_csv_dialect dialect) {
    return dialect.separator != ',' && dialect.separator != ';' && !(dialect.flags & WN_QUOTES);
}

static bool next_row(wn_context *cx, table *job, wn_csv_cursor *cursor) {
    const wn_csv_record *record = &job->record;
    if (!wn_csv_next(cx, cursor, job->layout.dialect, &job->record)) return false;
    if (record->bad_quotes)
        return wn_fail_file(
            cx,
            "line %" PRId64
            ": a quote opens and does not close; pass {quotes = false} if quotes are plain text",
            record->start.line);
    if (!record->swallows_row || !may_be_bare_quotes(job->layout.dialect)) return true;
    return wn_fail_file(cx,
                        "line %" PRId64 ": quotes make one cell of what could be several rows: "
                        "pass {quotes = true}, or {quotes = false} if they are plain text",
                        record->start.line);
}

static wn_span cell_text(const table *job, int64_t column) {
    const wn_csv_cell *cell = &job->record.cells[column];
    return cell->quoted ? wn_csv_trim(cell->text) : cell->text;
}

static const char *keep_name(wn_context *cx, wn_list *texts, wn_csv_cell cell) {
    wn_span guarded = cell.text;
    if (wn_span_take(&guarded, "'") && wn_name_needs_guard(guarded)) cell.text = guarded;
    char *name = wn_keep_text(cx, texts, cell.text, ""), *to = name;
    if (!name || !cell.quoted) return name;
    for (const char *from = name; *from; from += 1 + (from[0] == '"' && from[1] == '"')) *to++ = *from;
    *to = '\0';
    return name;
}

static bool read_names(wn_context *cx, table *job, wn_list *texts) {
    wn_csv_cursor cursor = job->layout.header;
    if (!job->layout.has_header) return true;
    if (!next_row(cx, job, &cursor)) return false;
    int64_t unnamed = job->layout.lacks_first_name;
    const char **names = wn_list_extend(cx, &job->names, unnamed + job->record.width, sizeof *names);
    for (int64_t i = 0; names && i < job->names.count; i++) {
        names[i] = i < unnamed ? "" : keep_name(cx, texts, job->record.cells[i - unnamed]);
        if (!names[i]) return false;
    }
    return names != NULL;
}

/* A row's line and its number of cells. */
typedef struct measure {
    int64_t line, cells;
} measure;

static bool fail_ragged(wn_context *cx, measure found, measure expected) {
    return wn_fail_file(cx,
                        "line %" PRId64 " has %" PRId64 " cell%s, but line %" PRId64 " has %" PRId64
                        "; mend it, or pass {separator = ...}, {skip = lines} or {rows = count}",
                        found.line, found.cells, found.cells == 1 ? "" : "s", expected.line, expected.cells);
}

static bool is_total(const table *job) {
    wn_span label = cell_text(job, 0);
    return wn_span_spells(label, "total") || wn_span_spells(label, "totals") ||
           wn_span_spells(label, "sum") || wn_span_spells(label, "grand total");
}

/* Empty columns at the right, which a separator at each line's end makes, do not count. */
static bool measure_table(wn_context *cx, table *job) {
    const wn_csv_record *record = &job->record;
    int64_t limit = job->options->rows ? job->options->rows : INT64_MAX, totals = 0, total_line = 0;
    measure first = {record->start.line, job->names.count}, narrowest = {0, INT64_MAX};
    measure widest = {first.line, job->layout.has_header ? job->layout.lacks_first_name + record->extent : 0};
    for (wn_csv_cursor cursor = job->layout.data; job->rows < limit; job->rows++) {
        if (!next_row(cx, job, &cursor)) return false;
        if (record->width == 0) break;
        measure whole = {record->start.line, record->width}, filled = {whole.line, record->extent};
        if (first.cells == 0) first = whole;
        if (filled.cells > first.cells) return fail_ragged(cx, filled, first);
        if (filled.cells > widest.cells) widest = filled;
        if (whole.cells < narrowest.cells) narrowest = whole;
        if (narrowest.cells < widest.cells) return fail_ragged(cx, narrowest, widest);
        total_line = is_total(job) ? whole.line : 0;
        totals += total_line != 0;
    }
    job->width = widest.cells;
    if (job->width == 0) return wn_fail_file(cx, "it holds no rows");
    if (!total_line || totals > 1 || job->rows == 1 || job->options->rows) return true;
    return wn_fail_file(cx,
                        "line %" PRId64 " looks like a total: pass {rows = %" PRId64
                        "} to leave it out, or {rows = %" PRId64 "} to read it",
                        total_line, job->rows - 1, job->rows);
}

static const char *name_of(const table *job, int64_t column) {
    return job->layout.has_header ? ((const char **)job->names.items)[column] : "";
}

static bool fail_unknown_column(wn_context *cx, const table *job, const char *name) {
    char known[NAMES_SHOWN * (sizeof(wn_excerpt) + 4)] = "";
    size_t length = 0;
    for (int64_t i = 0; i < wn_min(job->width, NAMES_SHOWN); i++) {
        length += (size_t)snprintf(known + length, sizeof known - length, "%s'%s'", i ? ", " : "",
                                   wn_show_text(name_of(job, i)).text);
    }
    return wn_fail_file(cx, "no column is named '%s': the header has %s%s", wn_show_text(name).text, known,
                        job->width > NAMES_SHOWN ? ", ..." : "");
}

typedef struct named_column {
    const char *name;
    int64_t column;
} named_column;

static bool index_names(wn_context *cx, const table *job, wn_list *index) {
    named_column *items = wn_list_extend(cx, index, job->width, sizeof *items);
    if (!items) return false;
    for (int64_t i = 0; i < job->width; i++) items[i] = (named_column){name_of(job, i), i};
    wn_sort_by_name(index, sizeof *items);
    return true;
}

static bool find_in_any_case(wn_context *cx, const table *job, const char *name, int64_t *column) {
    wn_span wanted = wn_span_of(name);
    int64_t matches = 0;
    for (int64_t i = 0; i < job->width; i++) {
        if (!wn_span_spells(wanted, name_of(job, i))) continue;
        *column = i;
        matches++;
    }
    return matches == 1 ? wn_may_continue(cx) : fail_unknown_column(cx, job, name);
}

static bool find_named(wn_context *cx, const table *job, const wn_list *index, const char *name,
                       int64_t *column) {
    if (!job->layout.has_header)
        return wn_fail_file(cx, "with no header, no column is named '%s'", wn_show_text(name).text);
    const named_column *all = index->items, *found = wn_find_by_name(index, sizeof *all, name);
    if (!found) return find_in_any_case(cx, job, name, column);
    *column = found->column;
    bool twice = (found > all && strcmp(found[-1].name, name) == 0) ||
                 (found + 1 < all + index->count && strcmp(found[1].name, name) == 0);
    return !twice ||
           wn_fail_file(cx, "several columns are named '%s': give a position", wn_show_text(name).text);
}

static bool find_numbered(wn_context *cx, const table *job, int64_t position, int64_t *column) {
    *column = wn_from_position(position, job->width);
    if (*column >= 0 && *column < job->width) return true;
    return wn_fail(cx, WN_ERROR_INDEX, "column %" PRId64 " is out of range for %" PRId64 " columns%s",
                   position, job->width, position == 0 ? " (positions start at 1)" : "");
}

static bool pick_columns(wn_context *cx, table *job) {
    const wn_column *asked = job->options->columns;
    int64_t count = asked ? job->options->column_count : job->width;
    int64_t *picked = wn_list_extend(cx, &job->picked, count, sizeof *picked);
    WN_OWNED_LIST wn_list index = {0};
    bool ok = picked && (!asked || index_names(cx, job, &index));
    for (int64_t i = 0; ok && i < count; i++) {
        wn_column column = asked ? asked[i] : (wn_column){NULL, i + 1};
        ok = column.name ? find_named(cx, job, &index, column.name, &picked[i])
                         : find_numbered(cx, job, column.position, &picked[i]);
    }
    return ok;
}

/* "line 3, column 'price': '12 kg' " and then the complaint. */
static bool fail_cell(wn_context *cx, const table *job, int64_t column, const char *complaint) {
    char name[sizeof(wn_excerpt) + 8] = "";
    if (*name_of(job, column))
        snprintf(name, sizeof name, " ('%s')", wn_show_text(name_of(job, column)).text);
    wn_span text = cell_text(job, column);
    return wn_fail_file(cx, "line %" PRId64 ", column %" PRId64 "%s: '%s' %s", job->record.start.line,
                        column + 1, name, wn_show_bytes(text.at, wn_span_size(text)).text, complaint);
}

/* Sets the mark if only one makes the cell a number. Otherwise, says whether the choice would change it. */
static bool is_ambiguous(table *job, wn_span text, char usual) {
    bool has_usual = memchr(text.at, usual, wn_span_size(text));
    bool has_other = memchr(text.at, usual == '.' ? ',' : '.', wn_span_size(text));
    if ((!has_usual && !has_other) || wn_is_missing(text, job->options)) return false;
    wn_decimal number;
    bool with_point = wn_parse_decimal(text, '.', &number), with_comma = wn_parse_decimal(text, ',', &number);
    if (with_point != with_comma) {
        job->mark = with_point ? '.' : ',';
        job->mark_line = job->record.start.line;
    }
    return with_point && with_comma && has_other;
}

/* The first cell that can be read only one way decides. If none does, 1.234 or 1,234 is a fraction where its
 * mark is the one that goes with the separator, and is otherwise refused. */
static bool find_decimal_mark(wn_context *cx, table *job) {
    const int64_t *picked = job->picked.items;
    char usual = job->layout.dialect.separator == ';' ? ',' : '.';
    job->mark = job->options->decimal ? job->options->decimal : usual;
    wn_csv_cursor cursor = job->layout.data, doubt = {{NULL, NULL}, 0};
    int64_t doubtful_column = 0;
    for (int64_t row = 0; !job->options->decimal && row < job->rows; row++) {
        if (!next_row(cx, job, &cursor)) return false;
        for (int64_t i = 0; i < job->picked.count; i++) {
            if (is_ambiguous(job, cell_text(job, picked[i]), usual) && !doubt.line) {
                doubt = job->record.start;
                doubtful_column = picked[i];
            }
            if (job->mark_line) return true;
        }
    }
    if (!doubt.line) return true;
    return next_row(cx, job, &doubt) &&
           fail_cell(cx, job, doubtful_column,
                     "could be a fraction or thousands: pass {decimal = \".\"} or {decimal = \",\"}");
}

static bool fail_not_a_number(wn_context *cx, const table *job, int64_t column) {
    wn_decimal number;
    if (wn_csv_looks_like_comment(job->record.start.rest) && !(job->layout.dialect.flags & WN_NO_COMMENTS))
        return fail_cell(cx, job, column,
                         "is not a number; pass {comments = true} if the line is a comment, or pick the "
                         "numeric columns with {columns = {...}}");
    if (!wn_parse_decimal(cell_text(job, column), job->mark == '.' ? ',' : '.', &number))
        return fail_cell(
            cx, job, column,
            "is not a number; pick the numeric columns with {columns = {...}}, or name what stands "
            "for no value with {missing = {...}}");
    char complaint[128], origin[64] = "that was given";
    if (job->mark_line) snprintf(origin, sizeof origin, "of line %" PRId64, job->mark_line);
    snprintf(complaint, sizeof complaint, "is not a number with the decimal mark '%c' %s", job->mark, origin);
    return fail_cell(cx, job, column, complaint);
}

static bool fail_not_an_integer(wn_context *cx, const table *job, int64_t column, wn_dtype dtype,
                                bool missing) {
    char complaint[128];
    snprintf(complaint, sizeof complaint, "%s %s; load the file with a float dtype",
             missing ? "is a missing value, and there is no NaN in" : "is not a whole number that fits",
             wn_dtype_name(dtype));
    return fail_cell(cx, job, column, complaint);
}

/* Such as a timestamp in nanoseconds. A number with a mark or an exponent was a float already. */
static bool is_rounded_integer(const wn_decimal *number, wn_span text, char mark) {
    int64_t value;
    if (number->digits <= UINT64_C(1) << 53 || number->text.end != text.end) return false;
    if (memchr(text.at, mark, wn_span_size(text)) || !wn_decimal_integer(number, &value)) return false;
    return (double)value >= 0x1p63 || (int64_t)(double)value != value;
}

static bool store_cell(wn_context *cx, const table *job, int64_t column, wn_dtype dtype, char *element) {
    wn_span text = cell_text(job, column);
    wn_decimal number;
    bool missing = wn_is_missing(text, job->options);
    if (!missing && !wn_parse_decimal(text, job->mark, &number)) return fail_not_a_number(cx, job, column);
    if (!missing && !job->options->dtype && is_rounded_integer(&number, text, job->mark))
        return fail_cell(cx, job, column,
                         "is an integer that float64 cannot hold: pass {dtype = \"int64\"}, or {dtype = "
                         "\"float64\"} to round it");
    if (wn_is_float(dtype)) {
        wn_store_real(element, dtype, missing ? NAN : wn_decimal_real(&number));
        return true;
    }
    int64_t value = 0;
    if (missing || !wn_decimal_integer(&number, &value) || value < wn_lowest(dtype) ||
        value > wn_highest(dtype))
        return fail_not_an_integer(cx, job, column, dtype, missing);
    wn_store_integer(element, dtype, value);
    return true;
}

static wn_tensor *read_values(wn_context *cx, table *job) {
    wn_dtype dtype = job->options->dtype ? *job->options->dtype : WN_FLOAT64;
    const int64_t *picked = job->picked.items, shape[] = {job->rows, job->picked.count};
    WN_OWNED wn_tensor *x = wn_tensor_new(cx, wn_backend_for(cx, WN_CPU), dtype, 2, shape);
    if (!x) return NULL;
    wn_csv_cursor cursor = job->layout.data;
    char *element = x->array.data;
    for (int64_t row = 0; row < job->rows; row++) {
        if (!next_row(cx, job, &cursor)) return NULL;
        for (int64_t i = 0; i < job->picked.count; i++, element += wn_width(dtype)) {
            if (!store_cell(cx, job, picked[i], dtype, element)) return NULL;
        }
    }
    return wn_to_device(cx, x, job->options->device);
}

static bool add_names(wn_context *cx, const table *job, wn_list *columns) {
    if (!job->layout.has_header) return true;
    const char **names = wn_list_extend(cx, columns, job->picked.count, sizeof *names);
    for (int64_t i = 0; names && i < job->picked.count; i++)
        names[i] = name_of(job, ((const int64_t *)job->picked.items)[i]);
    return names != NULL;
}

static bool read_table(wn_context *cx, wn_input *input, char usual_separator, const wn_request *request,
                       wn_loaded *loaded) {
    wn_span text;
    WN_OWNED_STORAGE wn_storage *bytes = wn_read_text(cx, input, request->options->encoding, &text);
    table job = {.options = request->options};
    bool ok = bytes && wn_csv_find_layout(cx, text, usual_separator, request, &job.layout) &&
              read_names(cx, &job, &loaded->texts) && measure_table(cx, &job) && pick_columns(cx, &job) &&
              find_decimal_mark(cx, &job) && add_names(cx, &job, &loaded->columns) &&
              wn_add_tensor(cx, loaded, "", read_values(cx, &job));
    wn_list_free(&job.record.list);
    wn_list_free(&job.names);
    wn_list_free(&job.picked);
    return ok;
}

bool wn_read_csv(wn_context *cx, wn_input *input, const wn_request *request, wn_loaded *loaded) {
    return read_table(cx, input, ',', request, loaded);
}

bool wn_read_tsv(wn_context *cx, wn_input *input, const wn_request *request, wn_loaded *loaded) {
    return read_table(cx, input, '\t', request, loaded);
}

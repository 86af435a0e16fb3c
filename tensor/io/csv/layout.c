/* Rows above the data are titles, and the last of them may be a header. A row that could be data is never
 * passed over silently: where two readings are plausible, the error names the option that picks one. */
#include "io/csv/layout.h"

#include "core/shared.h"
#include "io/csv/value.h"
#include "io/failure.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The sample ends at whichever comes first, but not for its size before it has a few rows. */
enum { SAMPLE_ROWS = 200, SAMPLE_BYTES = 1 << 20, FEWEST_SAMPLE_ROWS = 8 };

/* A row of the sample. Its cells' kinds are `width` of the sample's, from `first_kind`. */
typedef struct row {
    wn_csv_cursor start, comment, end;
    int64_t width, extent, first_kind;
    int64_t numbers, number_bytes, texts, filled;
    bool after_gap, counts_up, all_figures, starts_quoted;
} row;

typedef struct sample {
    const wn_load_options *options;
    unsigned flags;
    row rows[SAMPLE_ROWS];
    int count;
    wn_list kinds;         /* of char */
    wn_list votes;         /* an int for each column: above 0 if it holds numbers */
    int64_t width, extent; /* of a row of data */
    wn_csv_record record;
} sample;

/* Like `name,2020,2021` or pandas' `,0,1` and `,0`: labels that are numbers. */
static bool counts_up(const wn_csv_record *record, const char *kinds) {
    if (record->extent == 2) return kinds[0] == WN_CELL_EMPTY && wn_span_is(record->cells[1].text, "0");
    if (record->extent < 3 || (kinds[0] != WN_CELL_TEXT && kinds[0] != WN_CELL_EMPTY)) return false;
    int64_t first = 0;
    for (int64_t i = 1; i < record->extent; i++) {
        wn_decimal number;
        int64_t value = 0;
        if (!wn_parse_decimal(record->cells[i].text, '.', &number) || !wn_decimal_integer(&number, &value))
            return false;
        if (i == 1) first = value;
        if ((first != 0 && (first < 1800 || first > 2100)) || value != first + i - 1) return false;
    }
    return true;
}

/* Digits and no words: whatever is wrong with such a line, it is not a title. */
static bool is_all_figures(const wn_csv_record *record) {
    bool has_digit = false;
    for (const char *at = record->cells[0].text.at; at < record->cells[record->width - 1].text.end; at++) {
        if (!strchr("0123456789.,;:|+-eE\" \t", *at)) return false;
        has_digit |= wn_is_digit(*at);
    }
    return has_digit;
}

/* Reads the next row that has something in it. At the end of the text its width is 0. */
static bool take_row(wn_context *cx, sample *job, wn_csv_cursor *cursor, char separator, row *summary) {
    const wn_csv_record *record = &job->record;
    wn_csv_dialect dialect = {separator, job->flags & ~(unsigned)WN_KEEP_EMPTY_ROWS, 0};
    if (!wn_csv_next(cx, cursor, dialect, &job->record)) return false;
    *summary = (row){record->start,
                     record->comment,
                     *cursor,
                     record->width,
                     record->extent,
                     job->kinds.count,
                     .after_gap = record->after_gap};
    if (record->width == 0) return true;
    char *kinds = wn_list_extend(cx, &job->kinds, record->width, 1);
    if (!kinds) return false;
    for (int64_t i = 0; i < record->width; i++) {
        wn_span text = wn_csv_trim(record->cells[i].text);
        kinds[i] = (char)wn_kind_of_cell(text, job->options);
        summary->filled += kinds[i] != WN_CELL_EMPTY;
        summary->texts += kinds[i] == WN_CELL_TEXT;
        summary->numbers += kinds[i] == WN_CELL_NUMBER;
        if (kinds[i] == WN_CELL_NUMBER) summary->number_bytes += text.end - text.at;
    }
    summary->counts_up = counts_up(record, kinds);
    summary->all_figures = is_all_figures(record);
    summary->starts_quoted = record->cells[0].quoted;
    return true;
}

static bool take_sample(wn_context *cx, sample *job, wn_csv_cursor start, char separator) {
    job->kinds.count = 0;
    wn_csv_cursor cursor = start;
    for (job->count = 0; job->count < SAMPLE_ROWS; job->count++) {
        if (job->count >= FEWEST_SAMPLE_ROWS && cursor.rest.at - start.rest.at > SAMPLE_BYTES) break;
        if (!take_row(cx, job, &cursor, separator, &job->rows[job->count])) return false;
        if (job->record.width == 0) break;
    }
    return true;
}

/* How well a separator fits: first by the bytes that it shows to be numbers, then by the rows that it cuts.
 */
typedef struct fit {
    int64_t bytes, rows;
} fit;

static fit fit_of(const sample *job, bool may_be_absent) {
    fit found = {0, 0};
    for (const row *r = job->rows; r < job->rows + job->count; r++) {
        if (r->width > 1 || may_be_absent) found.bytes += r->number_bytes;
        found.rows += r->width > 1;
    }
    return found;
}

static const char *kinds_of(const sample *job, const row *r) {
    return (const char *)job->kinds.items + r->first_kind;
}

/* The last row holds several cells, and no text but perhaps its name. */
static bool ends_in_numbers(const sample *job) {
    if (job->count == 0) return false;
    const row *last = &job->rows[job->count - 1];
    return last->width > 1 && last->texts == (kinds_of(job, last)[0] == WN_CELL_TEXT);
}

/* Spaces are also found in titles and between thousands, so they must do better on both counts. */
static bool consider_spaces(wn_context *cx, sample *job, wn_csv_cursor start, fit best, char *separator) {
    if (!take_sample(cx, job, start, ' ')) return false;
    fit spaced = fit_of(job, false);
    if (!ends_in_numbers(job) || spaced.rows <= best.rows) return true;
    if (spaced.bytes > best.bytes + best.bytes / 4) {
        *separator = ' ';
        return true;
    }
    if (best.rows > 0 || spaced.rows < job->count) return true;
    return wn_fail_file(cx,
                        "the spaces in line %" PRId64
                        " could part columns or thousands: pass {separator = \" \"} or {separator = \";\"}",
                        job->rows[job->count - 1].start.line);
}

static bool find_separator(wn_context *cx, sample *job, wn_csv_cursor start, char usual, char *separator) {
    if (usual == ',' && job->options->decimal == ',') usual = ';';
    const char candidates[] = {usual, '\t', ';', ',', '|'};
    fit best = {-1, 0};
    for (size_t i = 0; i < sizeof candidates; i++) {
        if (i > 0 && candidates[i] == usual) continue;
        if (!take_sample(cx, job, start, candidates[i])) return false;
        fit found = fit_of(job, i == 0);
        if (found.bytes < best.bytes || (found.bytes == best.bytes && found.rows <= best.rows)) continue;
        *separator = candidates[i];
        best = found;
    }
    return consider_spaces(cx, job, start, best, separator);
}

/* Excel's way to say it: a first line such as `sep=;`. */
static char take_declared_separator(wn_csv_cursor *cursor) {
    wn_span line = cursor->rest;
    wn_span_take(&line, "\"");
    if (!wn_span_take(&line, "sep=") || line.at == line.end || !strchr(",;\t |:", *line.at)) return 0;
    wn_csv_skip_line(cursor);
    return *line.at;
}

/* The commonest width, among the rows with numbers if there are any; of equals, the latest. */
static void find_width(sample *job) {
    int best = 0;
    for (const row *r = job->rows; r < job->rows + job->count; r++) {
        int weight = 0;
        for (const row *other = job->rows; other < job->rows + job->count; other++)
            weight += other->width != r->width ? 0 : other->numbers > 0 ? SAMPLE_ROWS : 1;
        if (weight >= best) job->width = r->width;
        best = weight >= best ? weight : best;
    }
}

/* Only rows with a number vote, so titles and headers have no say. */
static bool find_numeric_columns(wn_context *cx, sample *job) {
    int *votes = wn_list_extend(cx, &job->votes, job->width, sizeof *votes);
    if (!votes) return false;
    memset(votes, 0, (size_t)job->width * sizeof *votes);
    for (const row *r = job->rows; r < job->rows + job->count; r++) {
        if (r->width != job->width || r->numbers == 0) continue;
        job->extent = wn_max(job->extent, r->extent);
        const char *kinds = kinds_of(job, r);
        for (int64_t i = 0; i < r->width; i++)
            votes[i] += kinds[i] == WN_CELL_NUMBER ? 2 : kinds[i] == WN_CELL_TEXT ? -1 : 0;
    }
    return true;
}

static bool has_text_among_numbers(const sample *job, const row *r) {
    const char *kinds = kinds_of(job, r);
    for (int64_t i = 0; i < wn_min(r->width, job->width); i++) {
        if (kinds[i] == WN_CELL_TEXT && ((const int *)job->votes.items)[i] > 0) return true;
    }
    return false;
}

/* It spans the data, and is more than a title that a spreadsheet has padded with empty cells. */
static bool could_be_header(const sample *job, const row *r) {
    int64_t extent = job->extent ? job->extent : job->width;
    return r->width >= extent && (r->extent > 1 || extent == 1);
}

static bool is_data(const sample *job, const row *r, const row *above) {
    if (r->texts == 0) return true;
    bool below_header = above && could_be_header(job, above);
    if (job->extent == 0) return below_header && (job->width == 1 || could_be_header(job, r));
    if (below_header && !r->after_gap && !could_be_header(job, r)) return true;
    if (r->width < job->extent) return r->all_figures;
    if (has_text_among_numbers(job, r)) return below_header && r->numbers > 0;
    return below_header || r->filled > r->texts;
}

static bool names_columns(const wn_load_options *options) {
    for (int64_t i = 0; i < options->column_count; i++) {
        if (options->columns[i].name) return true;
    }
    return false;
}

static bool fail_header_or_data(wn_context *cx, const row *r) {
    int64_t line = r->start.line;
    char skip[48] = "";
    if (line > 1) snprintf(skip, sizeof skip, "skip = %" PRId64 ", ", line - 1);
    wn_csv_cursor next = r->start;
    wn_csv_skip_line(&next);
    while (next.rest.at[-1] == '\n' || next.rest.at[-1] == '\r') next.rest.at--;
    return wn_fail_file(cx,
                        "line %" PRId64 " ('%s') could be a header or data: pass {%sheader = true} or "
                        "{%sheader = false}",
                        line, wn_show_bytes(r->start.rest.at, (size_t)(next.rest.at - r->start.rest.at)).text,
                        skip, skip);
}

static bool check_header(wn_context *cx, const sample *job, const row *header) {
    if (header->numbers > 0 && !names_columns(job->options)) return fail_header_or_data(cx, header);
    const row *above = header > job->rows && !header->after_gap ? header - 1 : NULL;
    if (!above || !could_be_header(job, above)) return true;
    return wn_fail_file(
        cx,
        "lines %" PRId64 " and %" PRId64 " both hold text above the numbers: pass {skip = %" PRId64
        "} if the header is the second, or {skip = %" PRId64 ", header = 2} if it is the first",
        above->start.line, header->start.line, header->start.line - 1, above->start.line - 1);
}

/* The row just above data that has no header. */
static bool check_title(wn_context *cx, const sample *job, const row *title, char separator) {
    const row *data = title + 1;
    if (title->width >= job->extent)
        return has_text_among_numbers(job, title) || data->after_gap || fail_header_or_data(cx, title);
    bool may_be_one_column =
        job->extent == 2 && (separator == ',' || separator == ' ') && !job->options->separator;
    if (data->after_gap || (title->filled == 1 && !may_be_one_column)) return true;
    return wn_fail_file(cx,
                        "line %" PRId64 " has %" PRId64 " cells, but the rows below have %" PRId64
                        ": pass {skip = %" PRId64
                        "} to ignore it, or the right {separator = ...} and {decimal = ...}",
                        title->start.line, title->width, job->extent, title->start.line);
}

/* Whether a header has a name for each cell of the data but the first, which is text. */
static bool lacks_first_name(const sample *job, const row *header, const row *data) {
    bool is_named = data->starts_quoted || kinds_of(job, data)[0] == WN_CELL_TEXT;
    return is_named && header->width == data->width - 1 && header->filled == header->width &&
           !data->after_gap;
}

static bool is_header_without_first_name(const sample *job, const row *above, const row *data) {
    bool is_no_title = above->width > 1 || above->starts_quoted || names_columns(job->options);
    return is_no_title && above->numbers == 0 && !could_be_header(job, above) &&
           lacks_first_name(job, above, data);
}

/* The cells of the comment just above a row, where NumPy's savetxt writes its header. None unless they match
 * the row's. */
static bool read_comment(wn_context *cx, sample *job, const row *data, char separator, row *cells) {
    wn_csv_cursor comment = data->comment;
    *cells = (row){.width = 0};
    if (comment.rest.at && !take_row(cx, job, &comment, separator, cells)) return false;
    if (cells->width != data->width || job->record.bad_quotes) cells->width = 0;
    return true;
}

/* A word piece such as ##ing, at the top of a table with no header. */
static bool check_comment(wn_context *cx, const sample *job, const row *comment) {
    wn_span text = comment->start.rest;
    if (comment->width < 2 || comment->numbers == 0 || job->flags & WN_COMMENTS) return true;
    if (!wn_span_take(&text, "#") || wn_span_take(&text, " ")) return true;
    return wn_fail_file(
        cx, "line %" PRId64 " could be a comment or a row: pass {comments = true} or {comments = false}",
        comment->start.line);
}

static void set_header(wn_csv_layout *layout, const row *header) {
    layout->has_header = true;
    layout->header = header->start;
    layout->data = header->end;
}

/* Comments above the first row of a table with no header stay comments. Empty rows there may be kept. */
static bool start_at(wn_context *cx, sample *job, const row *data, wn_csv_layout *layout) {
    row comment;
    if (!read_comment(cx, job, data, layout->dialect.separator, &comment) ||
        !check_comment(cx, job, &comment))
        return false;
    wn_csv_cursor above = data > job->rows ? data[-1].end : layout->data;
    while (above.rest.at < data->start.rest.at && wn_csv_looks_like_comment(above.rest))
        wn_csv_skip_line(&above);
    layout->data = job->flags & WN_KEEP_EMPTY_ROWS && !data->comment.rest.at ? above : data->start;
    layout->has_header = comment.width > 0 && comment.numbers == 0 && job->options->header != WN_NO_HEADER;
    layout->header = data->comment;
    return true;
}

static bool find_header(wn_context *cx, sample *job, wn_csv_layout *layout) {
    if (!take_sample(cx, job, layout->data, layout->dialect.separator)) return false;
    if (job->count == 0) return wn_fail_file(cx, "it holds no rows");
    find_width(job);
    if (!find_numeric_columns(cx, job)) return false;
    const row *data = job->rows, *above = NULL, *end = job->rows + job->count;
    while (data < end && !is_data(job, data, above)) above = data++;
    layout->lacks_first_name = above && data < end && is_header_without_first_name(job, above, data);
    if (!above || (data < end && !could_be_header(job, above) && !layout->lacks_first_name)) {
        if (above && !check_title(cx, job, above, layout->dialect.separator)) return false;
        if (!start_at(cx, job, data, layout)) return false;
        if (layout->has_header) return true;
        if (!names_columns(job->options)) return !data->counts_up || fail_header_or_data(cx, data);
        above = data;
    } else if (!check_header(cx, job, above)) {
        return false;
    }
    set_header(layout, above);
    return true;
}

/* Taking numbers for the names would lose a row, if the names are in the comment above them. */
static bool check_given_header(wn_context *cx, sample *job, const row *header, char separator) {
    row comment;
    if (header->texts > 0 || job->flags & WN_COMMENTS) return true;
    if (!read_comment(cx, job, header, separator, &comment)) return false;
    if (comment.width == 0 || comment.numbers > 0) return true;
    return wn_fail_file(cx,
                        "line %" PRId64 " could be the header or a comment: leave out header to take it for "
                        "the header, or pass {comments = true}",
                        comment.start.line);
}

/* Below its first row, every row of the header counts, as with `skip`: an empty one, and a comment too. */
static bool skip_rest_of_header(wn_context *cx, sample *job, wn_csv_layout *layout) {
    wn_csv_dialect every_row = {layout->dialect.separator, job->flags | WN_KEEP_EMPTY_ROWS, 1};
    if (!(job->flags & WN_COMMENTS)) every_row.flags |= WN_NO_COMMENTS;
    for (int64_t i = 1; i < job->options->header && job->record.width > 0; i++) {
        if (!wn_csv_next(cx, &layout->data, every_row, &job->record)) return false;
    }
    return job->record.width > 0 || wn_fail_file(cx, "it ends before its header does");
}

static bool take_given_header(wn_context *cx, sample *job, wn_csv_layout *layout) {
    char separator = layout->dialect.separator;
    wn_csv_cursor cursor = layout->data;
    row *first = job->rows, data;
    if (!take_row(cx, job, &cursor, separator, first)) return false;
    if (job->options->header == WN_NO_HEADER) return first->width == 0 || start_at(cx, job, first, layout);
    set_header(layout, first);
    if (!skip_rest_of_header(cx, job, layout) || !check_given_header(cx, job, first, separator)) return false;
    cursor = layout->data;
    if (!take_row(cx, job, &cursor, separator, &data)) return false;
    layout->lacks_first_name =
        data.width > 0 && data.extent == data.width && lacks_first_name(job, first, &data);
    return true;
}

/* A row has the cells of the first that cannot be a comment, or else those of the header. */
static bool find_row_width(wn_context *cx, sample *job, wn_csv_layout *layout) {
    wn_csv_cursor data = layout->data, header = layout->header;
    row first;
    if (!take_row(cx, job, &data, layout->dialect.separator, &first)) return false;
    if (first.width == 0 && layout->has_header &&
        !take_row(cx, job, &header, layout->dialect.separator, &first))
        return false;
    layout->dialect.row_width = first.width;
    return true;
}

bool wn_csv_find_layout(wn_context *cx, wn_span text, char usual, const wn_request *request,
                        wn_csv_layout *layout) {
    const wn_load_options *options = request->options;
    *layout = (wn_csv_layout){.dialect.flags = request->table_flags, .data = {text, 1}};
    wn_csv_cursor *start = &layout->data;
    char declared = take_declared_separator(start), *separator = &layout->dialect.separator;
    *separator = options->separator ? options->separator : declared;
    while (start->line <= options->skip && start->rest.at < start->rest.end) wn_csv_skip_line(start);
    sample job = {.options = options, .flags = request->table_flags};
    bool ok = (*separator || find_separator(cx, &job, *start, usual, separator)) &&
              (options->header ? take_given_header(cx, &job, layout) : find_header(cx, &job, layout)) &&
              find_row_width(cx, &job, layout);
    wn_list_free(&job.kinds);
    wn_list_free(&job.votes);
    wn_list_free(&job.record.list);
    return ok;
}

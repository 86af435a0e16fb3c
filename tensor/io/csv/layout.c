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
    wn_csv_cursor start, comment;
    int64_t width, extent, first_kind;
    int64_t numbers, number_bytes, texts, filled;
    bool after_gap, counts_up, all_figures;
} row;

typedef struct sample {
    const wn_load_options *options;
    row rows[SAMPLE_ROWS];
    int count;
    wn_csv_cursor end;
    wn_list kinds;         /* of char */
    wn_list votes;         /* an int for each column: above 0 if it holds numbers */
    int64_t width, extent; /* of a row of data */
    wn_csv_record record;
} sample;

/* Like `name,2020,2021` or pandas' `,0,1`: labels that are numbers. */
static bool counts_up(const wn_csv_record *record, const char *kinds) {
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

static bool summarise(wn_context *cx, sample *job, row *summary) {
    const wn_csv_record *record = &job->record;
    *summary = (row){record->start,  record->comment,  record->width,
                     record->extent, job->kinds.count, .after_gap = record->after_gap};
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
    summary->all_figures = record->width > 0 && is_all_figures(record);
    return true;
}

static bool take_sample(wn_context *cx, sample *job, wn_csv_cursor start, char separator) {
    job->kinds.count = 0;
    job->end = start;
    for (job->count = 0; job->count < SAMPLE_ROWS; job->count++) {
        if (job->count >= FEWEST_SAMPLE_ROWS && job->end.rest.at - start.rest.at > SAMPLE_BYTES) break;
        if (!wn_csv_next(cx, &job->end, separator, &job->record)) return false;
        if (job->record.width == 0) break;
        if (!summarise(cx, job, &job->rows[job->count])) return false;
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

static bool ends_in_numbers(const sample *job) {
    return job->count > 0 && job->rows[job->count - 1].width > 1 && job->rows[job->count - 1].texts == 0;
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

static const char *kinds_of(const sample *job, const row *r) {
    return (const char *)job->kinds.items + r->first_kind;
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

/* NumPy's savetxt writes its header as a comment. */
static bool take_commented_header(wn_context *cx, sample *job, const row *data, wn_csv_layout *layout) {
    wn_csv_cursor comment = data->comment;
    row header;
    if (!comment.rest.at) return true;
    if (!wn_csv_next(cx, &comment, layout->separator, &job->record) || !summarise(cx, job, &header))
        return false;
    layout->has_header = header.width == data->width && header.numbers == 0 && !job->record.bad_quotes;
    layout->header = data->comment;
    return true;
}

static bool find_header(wn_context *cx, sample *job, wn_csv_layout *layout) {
    if (!take_sample(cx, job, layout->data, layout->separator)) return false;
    if (job->count == 0) return wn_fail_file(cx, "it holds no rows");
    find_width(job);
    if (!find_numeric_columns(cx, job)) return false;
    const row *data = job->rows, *above = NULL, *end = job->rows + job->count;
    while (data < end && !is_data(job, data, above)) above = data++;
    if (!above || (data < end && !could_be_header(job, above))) {
        if (above && !check_title(cx, job, above, layout->separator)) return false;
        layout->data = data->start;
        if (!take_commented_header(cx, job, data, layout)) return false;
        if (layout->has_header) return true;
        if (!names_columns(job->options)) return !data->counts_up || fail_header_or_data(cx, data);
        above = data++;
    } else if (!check_header(cx, job, above)) {
        return false;
    }
    layout->has_header = true;
    layout->header = above->start;
    layout->data = data < end ? data->start : job->end;
    return true;
}

static bool take_given_header(wn_context *cx, sample *job, wn_csv_layout *layout) {
    layout->has_header = job->options->header > 0;
    layout->header = layout->data;
    for (int64_t i = 0; i < job->options->header; i++) {
        if (!wn_csv_next(cx, &layout->data, layout->separator, &job->record)) return false;
        if (job->record.width == 0) return wn_fail_file(cx, "it ends before its header does");
    }
    return true;
}

bool wn_csv_find_layout(wn_context *cx, wn_span text, char usual, const wn_load_options *options,
                        wn_csv_layout *layout) {
    *layout = (wn_csv_layout){.data = {text, 1}};
    wn_csv_cursor *start = &layout->data;
    char declared = take_declared_separator(start);
    layout->separator = options->separator ? options->separator : declared;
    while (start->line <= options->skip && start->rest.at < start->rest.end) wn_csv_skip_line(start);
    sample job = {.options = options};
    bool ok = (layout->separator || find_separator(cx, &job, *start, usual, &layout->separator)) &&
              (options->header ? take_given_header(cx, &job, layout) : find_header(cx, &job, layout));
    wn_list_free(&job.kinds);
    wn_list_free(&job.votes);
    wn_list_free(&job.record.list);
    return ok;
}

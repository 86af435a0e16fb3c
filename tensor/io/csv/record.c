/* A quote is special only at the start of a cell, so 5" in a text needs no escaping. */
#include "io/csv/record.h"

#include <string.h>

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static bool is_padding(char c, char separator) {
    return c == ' ' || (c == '\t' && separator != '\t');
}

static bool ends_cell(char c, char separator) {
    return c == separator || is_line_end(c) || (separator == ' ' && c == '\t');
}

static void skip_padding(wn_span *text, char separator) {
    while (text->at < text->end && is_padding(*text->at, separator)) text->at++;
}

void wn_csv_skip_line(wn_csv_cursor *cursor) {
    wn_span *rest = &cursor->rest;
    while (rest->at < rest->end && !is_line_end(*rest->at)) rest->at++;
    wn_span_take(rest, "\r");
    wn_span_take(rest, "\n");
    cursor->line++;
}

wn_span wn_csv_trim(wn_span text) {
    do skip_padding(&text, 0);
    while (wn_span_take(&text, "\xC2\xA0"));
    while (text.at < text.end) {
        bool no_break = text.end[-1] == '\xA0' && text.end - text.at >= 2 && text.end[-2] == '\xC2';
        if (!no_break && !is_padding(text.end[-1], 0)) break;
        text.end -= 1 + no_break;
    }
    return text;
}

static const char *closing_quote(wn_span text, int64_t *lines) {
    for (const char *at = text.at + 1; at < text.end; at++) {
        bool more = at + 1 < text.end;
        *lines += *at == '\n' || (*at == '\r' && !(more && at[1] == '\n'));
        if (*at != '"') continue;
        if (!more || at[1] != '"') return at;
        at++;
    }
    return NULL;
}

/* False if the cell is not wholly in quotes, and so is to be taken as it stands. */
static bool take_quoted(wn_csv_cursor *cursor, char separator, wn_csv_record *record, wn_csv_cell *cell) {
    int64_t lines = 0;
    const char *close = closing_quote(cursor->rest, &lines);
    wn_span after = {close ? close + 1 : cursor->rest.end, cursor->rest.end};
    if (separator != ' ') skip_padding(&after, separator);
    if (!close || (after.at < after.end && !ends_cell(*after.at, separator))) {
        record->bad_quotes |= !close || lines > 0;
        return false;
    }
    *cell = (wn_csv_cell){{cursor->rest.at + 1, close}, true};
    record->swallows_row |= lines > 0 && memchr(cell->text.at, separator, wn_span_size(cell->text));
    cursor->rest = after;
    cursor->line += lines;
    return true;
}

static wn_csv_cell take_cell(wn_csv_cursor *cursor, wn_csv_dialect dialect, wn_csv_record *record) {
    char separator = dialect.separator;
    wn_span *rest = &cursor->rest;
    wn_csv_cell cell;
    skip_padding(rest, separator);
    bool opens = rest->at < rest->end && *rest->at == '"' && !(dialect.flags & WN_NO_QUOTES);
    if (opens && take_quoted(cursor, separator, record, &cell)) return cell;
    const char *start = rest->at, *at = start;
    while (at < rest->end && !ends_cell(*at, separator)) at++;
    rest->at = at;
    return (wn_csv_cell){wn_csv_trim((wn_span){start, at}), false};
}

static bool take_separator(wn_span *rest, char separator) {
    if (separator == ' ') skip_padding(rest, separator);
    if (rest->at == rest->end || is_line_end(*rest->at)) return false;
    rest->at += separator != ' ';
    return true;
}

static bool take_record(wn_context *cx, wn_csv_cursor *cursor, wn_csv_dialect dialect,
                        wn_csv_record *record) {
    wn_list *list = &record->list;
    record->start = *cursor;
    record->extent = list->count = 0;
    record->bad_quotes = record->swallows_row = false;
    do {
        wn_csv_cell *cell = wn_list_extend(cx, list, 1, sizeof *cell);
        if (!cell) return false;
        *cell = take_cell(cursor, dialect, record);
        if (cell->text.at < cell->text.end) record->extent = list->count;
    } while (take_separator(&cursor->rest, dialect.separator));
    wn_csv_skip_line(cursor);
    record->cells = list->items;
    record->width = list->count;
    /* This is how a lone missing value is told from an empty line. */
    if (record->width == 1 && record->cells[0].quoted) record->extent = 1;
    return true;
}

bool wn_csv_looks_like_comment(wn_span line) {
    if (!wn_span_take(&line, "#")) return false;
    return line.at == line.end || *line.at == ' ' || *line.at == '#' || is_line_end(*line.at);
}

static void take_comment(wn_csv_cursor *cursor, wn_csv_record *record) {
    record->comment = *cursor;
    record->comment.rest.at++;
    wn_csv_skip_line(cursor);
    record->comment.rest.end = cursor->rest.at;
}

/* A blank line has a row's cells only in a table of one column. */
static bool is_kept(const wn_csv_record *record, wn_csv_dialect dialect) {
    if (record->extent > 0) return true;
    return (dialect.flags & WN_KEEP_EMPTY_ROWS) && (record->width > 1 || dialect.row_width == 1);
}

bool wn_csv_next(wn_context *cx, wn_csv_cursor *cursor, wn_csv_dialect dialect, wn_csv_record *record) {
    record->after_gap = false;
    record->comment.rest.at = NULL;
    while (cursor->rest.at < cursor->rest.end) {
        bool is_marked = wn_csv_looks_like_comment(cursor->rest) && !(dialect.flags & WN_NO_COMMENTS);
        if (!wn_may_continue(cx) || !take_record(cx, cursor, dialect, record)) return false;
        if (is_marked && (record->width != dialect.row_width || dialect.flags & WN_COMMENTS)) {
            *cursor = record->start;
            take_comment(cursor, record);
            continue;
        }
        if (is_kept(record, dialect)) return true;
        record->after_gap = true;
        record->comment.rest.at = NULL;
    }
    record->start = *cursor;
    record->width = record->extent = 0;
    record->bad_quotes = record->swallows_row = false;
    return true;
}

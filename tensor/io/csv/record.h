/* Cutting text into records and cells, as RFC 4180 does but with any line end and with spaces around cells.
 * Cells point into the text, which is never changed. */
#ifndef WN_IO_CSV_RECORD_H
#define WN_IO_CSV_RECORD_H

#include "io/list.h"
#include "winnow/files.h"

typedef struct wn_csv_dialect {
    char separator;    /* ' ' is any run of spaces and tabs */
    unsigned flags;    /* WN_KEEP_EMPTY_ROWS and its kin */
    int64_t row_width; /* once known: a line with so many cells is no comment, unless the flags say so */
} wn_csv_dialect;

/* A cursor: copy it to come back. */
typedef struct wn_csv_cursor {
    wn_span rest;
    int64_t line;
} wn_csv_cursor;

typedef struct wn_csv_cell {
    wn_span text; /* without its quotes; quotes inside are still doubled */
    bool quoted;
} wn_csv_cell;

typedef struct wn_csv_record {
    wn_csv_cursor start;
    wn_list list;
    const wn_csv_cell *cells;
    int64_t width;         /* its cells; 0 at the end of the text */
    int64_t extent;        /* those up to the last that is not empty */
    bool after_gap;        /* an empty row came before it */
    bool bad_quotes;       /* a quote opens that does not close properly */
    bool swallows_row;     /* a cell in quotes holds both a line end and a separator */
    wn_csv_cursor comment; /* the text of a comment on the line just above, or NULL */
} wn_csv_record;

/* The next record that is neither empty nor a comment. Fails only for memory or an interrupt.
 * The record starts as all zeros; free its list at the end. */
bool wn_csv_next(wn_context *cx, wn_csv_cursor *cursor, wn_csv_dialect dialect, wn_csv_record *record);

/* Whether the line starts as a comment does. #N/A and #ff0000 are cells. */
bool wn_csv_looks_like_comment(wn_span line);

void wn_csv_skip_line(wn_csv_cursor *cursor);

/* Drops spaces, tabs and no-break spaces from both ends. */
wn_span wn_csv_trim(wn_span text);

#endif

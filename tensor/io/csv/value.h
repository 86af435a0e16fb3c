/* What a cell says. Numbers are read digit by digit, so no locale has a part in it. */
#ifndef WN_IO_CSV_VALUE_H
#define WN_IO_CSV_VALUE_H

#include "io/text.h"
#include "winnow/files.h"

/* A number is `digits` times ten to the `exponent`, but for digits that did not fit, unless it is infinite.
 */
typedef struct wn_decimal {
    wn_span text; /* of the digits and marks */
    uint64_t digits;
    int64_t exponent, dropped;
    bool negative, infinite, inexact;
} wn_decimal;

/* `mark` is the decimal mark, '.' or ','. The other one, a space or an apostrophe may group the thousands.
 * true and false are 1 and 0. */
bool wn_parse_decimal(wn_span text, char mark, wn_decimal *number);

/* The nearest double. */
double wn_decimal_real(const wn_decimal *number);

/* False unless it is whole and fits. */
bool wn_decimal_integer(const wn_decimal *number, int64_t *value);

/* Empty, NA and its like, or one of the options' `missing`. */
bool wn_is_missing(wn_span text, const wn_load_options *options);

typedef enum wn_cell_kind { WN_CELL_EMPTY, WN_CELL_MISSING, WN_CELL_NUMBER, WN_CELL_TEXT } wn_cell_kind;

/* A number under the options' decimal mark, or under either if they give none. */
wn_cell_kind wn_kind_of_cell(wn_span text, const wn_load_options *options);

/* Whether a spreadsheet, or our reader, would take this column name for something other than text. Such a
 * name is written after an apostrophe. */
bool wn_name_needs_guard(wn_span name);

#endif

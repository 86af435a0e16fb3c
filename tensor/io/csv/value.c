/* Thousands must be grouped in threes after a first group that has no leading zero, so 1,5 and 0,125 can
 * only be fractions. */
#include "io/csv/value.h"

#include "core/shared.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* No double's rounding depends on more digits than these, only on whether any that follow is not 0. */
    DECISIVE_DIGITS = 770,
    /* Ten to this is the highest power that a double holds exactly. */
    EXACT_POWER = 22,
};

/* Beyond the length of any text, so that no run of digits can bring it back into range. */
#define HUGE_EXPONENT (INT64_C(1) << 50)

static int64_t take_digits(wn_span *text, wn_decimal *number) {
    const char *start = text->at, *at = start;
    uint64_t digits = number->digits;
    for (; at < text->end && wn_is_digit(*at); at++) {
        if (digits < UINT64_C(1000000000000000000)) {
            digits = digits * 10 + (uint64_t)(*at - '0');
        } else {
            number->dropped++;
            number->inexact |= *at != '0';
        }
    }
    number->digits = digits;
    text->at = at;
    return at - start;
}

static bool take_groups(wn_span *text, char mark, wn_decimal *number) {
    const char *const separators[] = {
        mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2009", "\u2019"};
    for (size_t i = 0; i < sizeof separators / sizeof *separators; i++) {
        if (!wn_span_take(text, separators[i])) continue;
        do {
            if (take_digits(text, number) != 3) return false;
        } while (wn_span_take(text, separators[i]));
        break;
    }
    return true;
}

static bool take_sign(wn_span *text) {
    return !wn_span_take(text, "+") && (wn_span_take(text, "-") || wn_span_take(text, "\u2212"));
}

static bool take_exponent(wn_span *text, wn_decimal *number) {
    if (!wn_span_take(text, "e") && !wn_span_take(text, "E")) return true;
    bool negative = take_sign(text);
    const char *start = text->at;
    int64_t exponent = 0;
    for (; text->at < text->end && wn_is_digit(*text->at); text->at++)
        exponent = wn_min(HUGE_EXPONENT, exponent * 10 + (*text->at - '0'));
    number->exponent += negative ? -exponent : exponent;
    return text->at > start;
}

static bool parse_word(wn_span word, bool has_sign, wn_decimal *number) {
    number->infinite = wn_span_spells(word, "inf") || wn_span_spells(word, "infinity");
    number->digits = wn_span_spells(word, "true");
    return number->infinite || (!has_sign && (number->digits || wn_span_spells(word, "false")));
}

bool wn_parse_decimal(wn_span text, char mark, wn_decimal *number) {
    const char *start = text.at;
    *number = (wn_decimal){.negative = take_sign(&text)};
    number->text = text;
    int64_t whole = take_digits(&text, number), fraction = 0;
    bool may_group =
        text.at < text.end && *text.at != mark && whole >= 1 && whole <= 3 && *number->text.at != '0';
    if (may_group && !take_groups(&text, mark, number)) return false;
    if (text.at < text.end && *text.at == mark) {
        text.at++;
        fraction = take_digits(&text, number);
        if (fraction == 0 && (mark == ',' || whole == 0)) return false;
    }
    if (whole + fraction == 0) return parse_word(text, text.at > start, number);
    number->text.end = text.at;
    number->exponent = number->dropped - fraction;
    return take_exponent(&text, number) && text.at == text.end;
}

/* strtod is given no decimal mark, which is all that a locale changes. */
static double round_slowly(const wn_decimal *number) {
    char plain[DECISIVE_DIGITS + 32];
    int64_t length = 0, exponent = number->exponent - number->dropped;
    for (const char *at = number->text.at; at < number->text.end; at++) {
        if (!wn_is_digit(*at) || (length == 0 && *at == '0')) continue;
        if (length < DECISIVE_DIGITS) {
            plain[length++] = *at;
        } else {
            exponent++;
            if (*at != '0') plain[length - 1] = '1';
        }
    }
    snprintf(plain + length, sizeof plain - (size_t)length, "e%" PRId64, exponent);
    return strtod(plain, NULL);
}

static double magnitude_of(const wn_decimal *number) {
    static const double powers[EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (number->infinite) return INFINITY;
    if (number->digits == 0) return 0;
    /* With both operands exact, the one rounding is the right one. */
    if (number->digits > UINT64_C(1) << 53 || llabs(number->exponent) > EXACT_POWER)
        return round_slowly(number);
    double digits = (double)number->digits;
    return number->exponent < 0 ? digits / powers[-number->exponent] : digits * powers[number->exponent];
}

double wn_decimal_real(const wn_decimal *number) {
    return number->negative ? -magnitude_of(number) : magnitude_of(number);
}

bool wn_decimal_integer(const wn_decimal *number, int64_t *value) {
    if (number->infinite || number->inexact) return false;
    uint64_t magnitude = number->digits;
    for (int64_t exponent = number->exponent; magnitude != 0 && exponent < 0; exponent++) {
        if (magnitude % 10 != 0) return false;
        magnitude /= 10;
    }
    for (int64_t exponent = number->exponent; magnitude != 0 && exponent > 0; exponent--) {
        if (__builtin_mul_overflow(magnitude, 10, &magnitude)) return false;
    }
    *value = (int64_t)(number->negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + number->negative;
}

bool wn_is_missing(wn_span text, const wn_load_options *options) {
    static const char *const spellings[] = {"", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "none"};
    for (int64_t i = 0; i < options->missing_count; i++) {
        if (wn_span_is(text, options->missing[i])) return true;
    }
    if (text.at < text.end && wn_is_digit(text.end[-1])) return false;
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        if (wn_span_spells(text, spellings[i])) return true;
    }
    return false;
}

wn_cell_kind wn_kind_of_cell(wn_span text, const wn_load_options *options) {
    if (text.at == text.end) return WN_CELL_EMPTY;
    if (wn_is_missing(text, options)) return WN_CELL_MISSING;
    wn_decimal number;
    bool numeric = (options->decimal != ',' && wn_parse_decimal(text, '.', &number)) ||
                   (options->decimal != '.' && wn_parse_decimal(text, ',', &number));
    return numeric ? WN_CELL_NUMBER : WN_CELL_TEXT;
}

bool wn_name_needs_guard(wn_span name) {
    static const wn_load_options defaults;
    while (name.at < name.end && (*name.at == '\'' || *name.at == ' ')) name.at++;
    if (wn_kind_of_cell(name, &defaults) != WN_CELL_TEXT || strchr("=+-@\t\r", *name.at)) return true;
    if (wn_span_take(&(wn_span){name.at, name.end}, "sep=")) return true;
    /* Dates, times, percentages and amounts. */
    bool has_digit = false;
    for (const char *at = name.at; at < name.end; at++) {
        if (!wn_is_digit(*at) && !strchr(" .,-/:%$()", *at)) return false;
        has_digit |= wn_is_digit(*at);
    }
    return has_digit;
}

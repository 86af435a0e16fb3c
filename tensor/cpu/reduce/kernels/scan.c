/* The loops of cpu/reduce/scan.h, inlined for each combiner and dtype. Integers wrap. */
#include "cpu/reduce/scan.h"

#include "cpu/elementwise/kernels/values.h"
#include "cpu/isa.h"

/* Constant in each loop. */
typedef struct variant {
    wn_reduction how;
    wn_dtype dtype;
} variant;

/* A carry is the int64 or the double of a value. */
WN_SHARED wn_dtype carried(variant v) {
    return v.dtype == WN_INT64 ? WN_INT64 : WN_FLOAT64;
}

WN_SHARED wn_value identity_of(variant v) {
    return wn_value_of(wn_integer_identity(v.how), 0, wn_real_identity(v.how));
}

/* Combines element i with the carry, and stores the result. */
WN_SHARED wn_value step(variant v, wn_value carry, void *results, const void *values, int64_t i) {
    wn_value next = wn_load_value(v.dtype, values, i);
    if (v.dtype == WN_FLOAT32) next.d = next.f;
    carry = wn_combined(v.how, carry, next);
    wn_store_value(v.dtype, results, i, wn_value_of(carry.i, (float)carry.d, carry.d));
    return carry;
}

/* Rows [first, end), with no new start among them. With few columns each carry stays in a register. */
WN_SHARED void run_down(variant v, wn_scan scan, void *results, const void *values, int64_t first,
                        int64_t end) {
    for (int64_t j = 0; j < scan.width; j++) {
        wn_value carry = scan.done > 0 ? wn_load_value(carried(v), scan.carry, j) : identity_of(v);
        for (int64_t row = first; row < end; row++)
            carry = step(v, carry, results, values, row * scan.width + j);
        wn_store_value(carried(v), scan.carry, j, carry);
    }
}

WN_SHARED void run_across(variant v, wn_scan scan, void *results, const void *values, int64_t first,
                          int64_t end) {
    for (int64_t j = 0; scan.done == 0 && j < scan.width; j++)
        wn_store_value(carried(v), scan.carry, j, identity_of(v));
    for (int64_t at = first * scan.width; at < end * scan.width; at += scan.width) {
        WN_IN_STEP
        for (int64_t j = 0; j < scan.width; j++) {
            wn_value carry = wn_load_value(carried(v), scan.carry, j);
            wn_store_value(carried(v), scan.carry, j, step(v, carry, results, values, at + j));
        }
    }
}

WN_SHARED void advance_as(variant v, wn_scan *scan, void *results, const void *values, int64_t rows) {
    enum { FEW_COLUMNS = 8 };
    for (int64_t row = 0; row < rows;) {
        int64_t count = wn_min(rows - row, scan->length - scan->done);
        if (scan->width < FEW_COLUMNS) {
            run_down(v, *scan, results, values, row, row + count);
        } else {
            run_across(v, *scan, results, values, row, row + count);
        }
        row += count;
        scan->done = scan->done + count == scan->length ? 0 : scan->done + count;
    }
}

WN_SHARED void advance_by(wn_reduction how, wn_scan *scan, void *results, const void *values, int64_t rows) {
    if (scan->dtype == WN_FLOAT32) advance_as((variant){how, WN_FLOAT32}, scan, results, values, rows);
    if (scan->dtype == WN_FLOAT64) advance_as((variant){how, WN_FLOAT64}, scan, results, values, rows);
    if (scan->dtype == WN_INT64) advance_as((variant){how, WN_INT64}, scan, results, values, rows);
}

#define ADVANCE(id, combiner, identity)                                                                      \
    if (scan->how == (id)) advance_by(id, scan, results, values, rows);

static void advance(wn_scan *scan, void *results, const void *values, int64_t rows) {
    WN_COMBINERS(ADVANCE)
}

const wn_scan_kernels WN_BUILT_AS(wn_scan_portable, wn_scan_avx2) = {advance};

/* The loops of cpu/reduce/scan.h, inlined for each dtype. Integers wrap. */
#include "cpu/reduce/scan.h"

#include "cpu/elementwise/kernels/values.h"
#include "cpu/isa.h"

/* Both add element i to the carry, and store the sum. */

WN_SHARED uint64_t step_whole(uint64_t carry, void *sums, const void *values, int64_t i) {
    carry += ((const uint64_t *)values)[i];
    ((uint64_t *)sums)[i] = carry;
    return carry;
}

WN_SHARED double step_real(wn_dtype dtype, double carry, void *sums, const void *values, int64_t i) {
    carry += wn_load_real((const char *)values + i * wn_width(dtype), dtype);
    wn_store_real((char *)sums + i * wn_width(dtype), dtype, carry);
    return carry;
}

/* Rows [first, end), with no new start among them. With few columns each carry stays in a register. */
WN_SHARED void run_down(wn_dtype dtype, wn_scan scan, void *sums, const void *values, int64_t first,
                        int64_t end) {
    for (int64_t j = 0; j < scan.width; j++) {
        if (dtype == WN_INT64) {
            uint64_t carry = scan.done > 0 ? (uint64_t)scan.carry[j].i64 : 0;
            for (int64_t row = first; row < end; row++)
                carry = step_whole(carry, sums, values, row * scan.width + j);
            scan.carry[j].i64 = (int64_t)carry;
        } else {
            double carry = scan.done > 0 ? scan.carry[j].f64 : 0;
            for (int64_t row = first; row < end; row++)
                carry = step_real(dtype, carry, sums, values, row * scan.width + j);
            scan.carry[j].f64 = carry;
        }
    }
}

WN_SHARED void run_across(wn_dtype dtype, wn_scan scan, void *sums, const void *values, int64_t first,
                          int64_t end) {
    wn_cell *carry = scan.carry;
    if (scan.done == 0) memset(carry, 0, (size_t)scan.width * sizeof *carry);
    for (int64_t at = first * scan.width; at < end * scan.width; at += scan.width) {
        WN_IN_STEP
        for (int64_t j = 0; j < scan.width; j++) {
            if (dtype == WN_INT64) {
                carry[j].i64 = (int64_t)step_whole((uint64_t)carry[j].i64, sums, values, at + j);
            } else {
                carry[j].f64 = step_real(dtype, carry[j].f64, sums, values, at + j);
            }
        }
    }
}

WN_SHARED void advance_as(wn_dtype dtype, wn_scan *scan, void *sums, const void *values, int64_t rows) {
    enum { FEW_COLUMNS = 8 };
    for (int64_t row = 0; row < rows;) {
        int64_t count = wn_min(rows - row, scan->length - scan->done);
        if (scan->width < FEW_COLUMNS) {
            run_down(dtype, *scan, sums, values, row, row + count);
        } else {
            run_across(dtype, *scan, sums, values, row, row + count);
        }
        row += count;
        scan->done = scan->done + count == scan->length ? 0 : scan->done + count;
    }
}

static void advance(wn_scan *scan, void *sums, const void *values, int64_t rows) {
    switch (scan->dtype) {
    case WN_FLOAT32: advance_as(WN_FLOAT32, scan, sums, values, rows); break;
    case WN_FLOAT64: advance_as(WN_FLOAT64, scan, sums, values, rows); break;
    default: advance_as(WN_INT64, scan, sums, values, rows);
    }
}

const wn_scan_kernels WN_BUILT_AS(wn_scan_portable, wn_scan_avx2) = {advance};

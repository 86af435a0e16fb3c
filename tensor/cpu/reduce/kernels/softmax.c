/* Each line is shifted so that its largest element is 0, and then exponentiated, summed and scaled.
 * A NaN reaches the whole line through the sum. Sums longer than a tile are kept in double. */
#include "cpu/reduce/kernels/softmax.h"

#include "cpu/elementwise/kernels/apply.h"
#include "cpu/elementwise/kernels/values.h"

/* Partial sums, enough to keep two vector adders busy. */
enum { PARTIALS = 16 };

static void exponentiate(wn_dtype compute, void *out, const void *in, int64_t count) {
    WN_BUILT_AS(wn_apply_portable, wn_apply_avx2).run(WN_OP_EXP, compute, out, &in, count);
}

WN_SHARED wn_value lanes_of(double value) {
    return wn_float_value((float)value, value);
}

WN_SHARED double real_of(wn_dtype compute, wn_value value) {
    return compute == WN_FLOAT32 ? value.f : value.d;
}

/* Compilers vectorise a maximum of integers, but not of floats. These make a float's bits order as it does,
 * and undo that. */
WN_SHARED int32_t ordered_32(int32_t bits) {
    return bits ^ (bits >> 31 & INT32_MAX);
}

WN_SHARED int64_t ordered_64(int64_t bits) {
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

WN_SHARED wn_value largest(wn_dtype compute, const void *in, int64_t count) {
    wn_cell cell;
    if (compute == WN_FLOAT32) {
        int32_t top = INT32_MIN;
        for (int64_t k = 0; k < count; k++) {
            int32_t key = ordered_32(((const int32_t *)in)[k]);
            top = key > top ? key : top;
        }
        cell.i32 = ordered_32(top);
    } else {
        int64_t top = INT64_MIN;
        for (int64_t k = 0; k < count; k++) top = wn_max(top, ordered_64(((const int64_t *)in)[k]));
        cell.i64 = ordered_64(top);
    }
    return wn_load_value(compute, &cell, 0);
}

WN_SHARED double sum(wn_dtype compute, const void *in, int64_t count) {
    double total = 0;
    int64_t k = 0;
    if (count >= PARTIALS) {
        union {
            float f32[PARTIALS];
            double f64[PARTIALS];
        } partials = {.f64 = {0}};
        for (; k + PARTIALS <= count; k += PARTIALS) {
            for (int p = 0; p < PARTIALS; p++) {
                wn_value more =
                    wn_op_add(wn_load_value(compute, &partials, p), wn_load_value(compute, in, k + p));
                wn_store_value(compute, &partials, p, more);
            }
        }
        for (int p = 0; p < PARTIALS; p++) total += real_of(compute, wn_load_value(compute, &partials, p));
    }
    for (; k < count; k++) total += real_of(compute, wn_load_value(compute, in, k));
    return total;
}

WN_SHARED void shift(wn_dtype compute, void *out, const void *in, int64_t count, wn_value by) {
    WN_IN_STEP
    for (int64_t k = 0; k < count; k++)
        wn_store_value(compute, out, k, wn_op_sub(wn_load_value(compute, in, k), by));
}

/* Finishes a line that holds exponentials, or shifted inputs if `logarithm`. */
WN_SHARED void normalise(wn_dtype compute, bool logarithm, void *line, int64_t count, double total) {
    if (logarithm) {
        shift(compute, line, line, count, wn_op_log(lanes_of(total)));
        return;
    }
    wn_value factor = lanes_of(1 / total);
    for (int64_t k = 0; k < count; k++)
        wn_store_value(compute, line, k, wn_op_mul(wn_load_value(compute, line, k), factor));
}

WN_SHARED void long_row(wn_dtype compute, wn_softmax_block block) {
    wn_tile tile;
    wn_value top = largest(compute, block.in, block.length);
    double total = 0;
    for (int64_t first = 0; first < block.length; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, block.length - first), at = first * wn_width(compute);
        void *powers = block.logarithm ? (char *)&tile : block.out + at;
        shift(compute, block.out + at, block.in + at, count, top);
        exponentiate(compute, powers, block.out + at, count);
        total += sum(compute, powers, count);
    }
    normalise(compute, block.logarithm, block.out, block.length, total);
}

/* All are exponentiated together, so vectors stay full however short the rows are. */
WN_SHARED void short_rows(wn_dtype compute, wn_softmax_block block) {
    wn_tile tile;
    int64_t pitch = block.length * wn_width(compute), end = block.count * pitch;
    char *powers = block.logarithm ? (char *)&tile : block.out;
    for (int64_t at = 0; at < end; at += pitch) {
        shift(compute, block.out + at, block.in + at, block.length,
              largest(compute, block.in + at, block.length));
    }
    exponentiate(compute, powers, block.out, block.count * block.length);
    for (int64_t at = 0; at < end; at += pitch) {
        normalise(compute, block.logarithm, block.out + at, block.length,
                  sum(compute, powers + at, block.length));
    }
}

static void rows(const wn_softmax_block *block) {
    if (block->compute == WN_FLOAT32) {
        (block->length > WN_TILE) ? long_row(WN_FLOAT32, *block) : short_rows(WN_FLOAT32, *block);
    } else {
        (block->length > WN_TILE) ? long_row(WN_FLOAT64, *block) : short_rows(WN_FLOAT64, *block);
    }
}

static void combine(int op, wn_dtype compute, void *out, const void *a, const void *b, int64_t count) {
    WN_BUILT_AS(wn_apply_portable, wn_apply_avx2).run(op, compute, out, (const void *[]){a, b}, count);
}

WN_SHARED void accumulate(wn_dtype compute, double *totals, const void *in, int64_t count) {
    for (int64_t k = 0; k < count; k++) totals[k] += real_of(compute, wn_load_value(compute, in, k));
}

static void columns(const wn_softmax_block *block, int64_t stride) {
    wn_dtype compute = block->compute;
    int64_t count = block->count, pitch = stride * wn_width(compute), end = block->length * pitch;
    wn_tile tops, totals, tile;
    memcpy(&tops, block->in, count * wn_width(compute));
    memset(&totals, 0, count * sizeof(double));
    for (int64_t at = pitch; at < end; at += pitch)
        combine(WN_OP_MAXIMUM, compute, &tops, &tops, block->in + at, count);
    for (int64_t at = 0; at < end; at += pitch) {
        void *powers = block->logarithm ? (char *)&tile : block->out + at;
        combine(WN_OP_SUB, compute, block->out + at, block->in + at, &tops, count);
        exponentiate(compute, powers, block->out + at, count);
        compute == WN_FLOAT32 ? accumulate(WN_FLOAT32, totals.f64, powers, count)
                              : accumulate(WN_FLOAT64, totals.f64, powers, count);
    }
    combine(block->logarithm ? WN_OP_LOG : WN_OP_RECIPROCAL, WN_FLOAT64, &totals, &totals, NULL, count);
    wn_cast(&tile, compute, &totals, WN_FLOAT64, count);
    for (int64_t at = 0; at < end; at += pitch) {
        combine(block->logarithm ? WN_OP_SUB : WN_OP_MUL, compute, block->out + at, block->out + at, &tile,
                count);
    }
}

WN_SHARED void hide_as(wn_dtype compute, void *out, const void *in, const uint8_t *keep, int64_t count,
                       wn_value fill) {
    WN_IN_STEP
    for (int64_t k = 0; k < count; k++) {
        wn_value value = wn_load_value(compute, in, k);
        wn_store_value(compute, out, k,
                       wn_float_value(keep[k] ? value.f : fill.f, keep[k] ? value.d : fill.d));
    }
}

static void hide(wn_dtype compute, void *out, const void *in, const uint8_t *keep, int64_t count,
                 double fill) {
    if (compute == WN_FLOAT32) {
        hide_as(WN_FLOAT32, out, in, keep, count, lanes_of(fill));
    } else {
        hide_as(WN_FLOAT64, out, in, keep, count, lanes_of(fill));
    }
}

const wn_softmax_kernels WN_BUILT_AS(wn_softmax_portable, wn_softmax_avx2) = {rows, columns, hide};

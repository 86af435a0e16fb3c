/* Each segment is read for its largest element, then exponentiated and summed, then scaled. A NaN reaches the
 * whole segment through the sum. */
#include "cpu/packed/kernels/softmax.h"

#include "cpu/isa.h"
#include "cpu/matmul/kernels/float_lanes.h"

/* A lane adds up this many terms, and then hands its sum to a double. */
enum { RUN = 32 };

/* What `finish` needs of a sum of exponentials. */
WN_SHARED double finisher_of(bool logarithm, double total) {
    return logarithm ? log(total) : 1 / total;
}

/* Stores what `finish` will need of x, and returns its exponential. */
WN_SHARED lanes exponentiate(wn_dtype dtype, bool logarithm, lanes *kept, lanes x, lanes top) {
    lanes power = lanes_exp_below(dtype, x, top);
    *kept = logarithm ? lanes_subtract(dtype, x, top) : power;
    return power;
}

WN_SHARED lanes finish(wn_dtype dtype, bool logarithm, lanes kept, lanes finisher) {
    return logarithm ? lanes_subtract(dtype, kept, finisher) : lanes_multiply(dtype, kept, finisher);
}

/* Elements side by side. The last, partial register stays in a register, padded with minus infinity. */
WN_SHARED void of_vector(wn_dtype dtype, bool logarithm, char *out, const char *in, int64_t bytes) {
    int64_t rest = bytes % LANE_BYTES, whole = bytes - rest;
    lanes last = lanes_of(dtype, -INFINITY), kept;
    if (rest) last = lanes_select(lanes_leading(rest), lanes_load_part(in + whole, rest), last);
    lanes top = last;
    for (int64_t at = 0; at < whole; at += LANE_BYTES) top = lanes_maximum(dtype, lanes_load(in + at), top);
    top = lanes_largest(dtype, top);
    lanes sum = exponentiate(dtype, logarithm, &last, last, top);
    double total = 0;
    for (int64_t at = 0; at < whole; at += LANE_BYTES) {
        sum = lanes_add(dtype, sum, exponentiate(dtype, logarithm, &kept, lanes_load(in + at), top));
        lanes_store(out + at, kept);
        if ((at + LANE_BYTES) % (RUN * LANE_BYTES) != 0) continue;
        total += lanes_sum(dtype, sum);
        sum = (lanes){0};
    }
    lanes finisher = lanes_of(dtype, finisher_of(logarithm, total + lanes_sum(dtype, sum)));
    for (int64_t at = 0; at < whole; at += LANE_BYTES)
        lanes_store(out + at, finish(dtype, logarithm, lanes_load(out + at), finisher));
    if (rest) lanes_store_up_to(out + whole, finish(dtype, logarithm, last, finisher), rest);
}

/* One segment of several columns; `bytes` is a row's, and `end` is `pitch` times the rows. */
typedef struct columns {
    char *out;
    const char *in;
    int64_t bytes, pitch, end;
} columns;

enum { ROW_VECTORS = WN_SEGMENT_COLUMNS * sizeof(double) / LANE_BYTES };

WN_SHARED void find_tops(wn_dtype dtype, columns c, lanes *tops) {
    for (int64_t at = 0; at < c.bytes; at += LANE_BYTES) tops[at / LANE_BYTES] = lanes_of(dtype, -INFINITY);
    for (int64_t row = 0; row < c.end; row += c.pitch) {
        for (int64_t at = 0, v = 0; at < c.bytes; at += LANE_BYTES, v++)
            tops[v] = lanes_maximum(dtype, lanes_load_up_to(c.in + row + at, c.bytes - at), tops[v]);
    }
}

WN_SHARED void add_exponentials(wn_dtype dtype, bool logarithm, columns c, const lanes *tops,
                                double *totals) {
    int64_t size = wn_width(dtype);
    for (int64_t first = 0; first < c.end; first += RUN * c.pitch) {
        for (int64_t at = 0; at < c.bytes; at += LANE_BYTES) {
            lanes sum = {0}, kept;
            for (int64_t row = first; row < wn_min(first + RUN * c.pitch, c.end); row += c.pitch) {
                lanes x = lanes_load_up_to(c.in + row + at, c.bytes - at);
                sum = lanes_add(dtype, sum, exponentiate(dtype, logarithm, &kept, x, tops[at / LANE_BYTES]));
                lanes_store_up_to(c.out + row + at, kept, c.bytes - at);
            }
            for (int64_t lane = 0; lane < LANE_BYTES; lane += size)
                totals[(at + lane) / size] += wn_load_real((char *)&sum + lane, dtype);
        }
    }
}

WN_SHARED void of_columns(wn_dtype dtype, bool logarithm, columns c) {
    lanes tops[ROW_VECTORS];
    double totals[WN_SEGMENT_COLUMNS];
    int64_t size = wn_width(dtype);
    memset(totals, 0, (size_t)(wn_ceil_div(c.bytes, LANE_BYTES) * LANE_BYTES / size) * sizeof *totals);
    find_tops(dtype, c, tops);
    add_exponentials(dtype, logarithm, c, tops, totals);
    lanes *finishers = tops;
    for (int64_t at = 0; at < c.bytes; at += size)
        wn_store_real((char *)finishers + at, dtype, finisher_of(logarithm, totals[at / size]));
    for (char *row = c.out; row < c.out + c.end; row += c.pitch) {
        for (int64_t at = 0, v = 0; at < c.bytes; at += LANE_BYTES, v++) {
            lanes kept = lanes_load_up_to(row + at, c.bytes - at);
            lanes_store_up_to(row + at, finish(dtype, logarithm, kept, finishers[v]), c.bytes - at);
        }
    }
}

WN_SHARED void softmax_as(wn_dtype dtype, bool logarithm, wn_segment_block b) {
    int64_t pitch = b.pitch * wn_width(dtype);
    for (int64_t s = 0, start = b.first_row; s < b.count; start = b.ends[s++]) {
        int64_t at = (start - b.first_row) * pitch, end = (b.ends[s] - start) * pitch;
        if (end == 0) continue;
        if (b.pitch == 1) {
            of_vector(dtype, logarithm, b.out + at, b.in + at, end);
        } else {
            of_columns(dtype, logarithm,
                       (columns){b.out + at, b.in + at, b.width * wn_width(dtype), pitch, end});
        }
    }
}

static void softmax(const wn_segment_block *block, bool logarithm) {
    if (block->dtype == WN_FLOAT64) {
        softmax_as(WN_FLOAT64, logarithm, *block);
    } else {
        logarithm ? softmax_as(WN_FLOAT32, true, *block) : softmax_as(WN_FLOAT32, false, *block);
    }
}

const wn_segment_kernels WN_BUILT_AS(wn_segment_portable, wn_segment_avx2) = {softmax};

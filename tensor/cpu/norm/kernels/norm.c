/* A row is read for its mean, again for its deviation, and once more for the result, by when it is in the
 * cache. Backward finds the first two again, so the forward pass saves nothing. */
#include "cpu/norm/kernels/norm.h"

#include "cpu/isa.h"
#include "cpu/matmul/kernels/float_lanes.h"

/* Sums run in several registers, to keep the adders busy, and go into a double after so many bytes. */
enum { PARTIALS = 4, RUN_BYTES = 32 * PARTIALS * LANE_BYTES };

/* The mean is kept as the row's first element plus the mean distance from it, which makes a constant row
 * exactly 0 and loses nothing to a large offset. */
typedef struct row {
    const char *in, *gradient, *weight;
    int64_t bytes;
    lanes origin, mean, scale;
} row;

typedef enum term { DEVIATION, SQUARE, SLOPE, SLOPE_BY_DEVIATION } term;

/* In these, `left` is the bytes from `at` to the row's end, or any constant above a register's. */
WN_SHARED lanes deviation_at(wn_dtype dtype, const row *r, int64_t at, int64_t left) {
    return lanes_subtract(dtype, lanes_subtract(dtype, lanes_load_up_to(r->in + at, left), r->origin),
                          r->mean);
}

WN_SHARED lanes weighted(wn_dtype dtype, const row *r, lanes x, int64_t at, int64_t left) {
    return r->weight ? lanes_multiply(dtype, x, lanes_load_up_to(r->weight + at, left)) : x;
}

WN_SHARED lanes term_at(wn_dtype dtype, term kind, const row *r, int64_t at, int64_t left) {
    lanes deviation = deviation_at(dtype, r, at, left);
    if (kind == DEVIATION) return deviation;
    if (kind == SQUARE) return lanes_multiply(dtype, deviation, deviation);
    lanes slope = weighted(dtype, r, lanes_load_up_to(r->gradient + at, left), at, left);
    return kind == SLOPE ? slope : lanes_multiply(dtype, slope, deviation);
}

WN_SHARED double mean_of(wn_dtype dtype, term kind, const row *r) {
    double total = 0;
    for (int64_t at = 0; at < r->bytes;) {
        int64_t end = wn_min(at + RUN_BYTES, r->bytes);
        lanes sums[PARTIALS] = {0};
        for (; at + PARTIALS * LANE_BYTES <= end; at += PARTIALS * LANE_BYTES) {
            for (int p = 0; p < PARTIALS; p++)
                sums[p] = lanes_add(dtype, sums[p], term_at(dtype, kind, r, at + p * LANE_BYTES, LANE_BYTES));
        }
        lanes sum = lanes_add(dtype, lanes_add(dtype, sums[0], sums[1]), lanes_add(dtype, sums[2], sums[3]));
        for (; at < end; at += LANE_BYTES) {
            lanes_u32 inside = lanes_leading(wn_min(end - at, LANE_BYTES));
            sum = lanes_add(dtype, sum, (lanes)(inside & (lanes_u32)term_at(dtype, kind, r, at, end - at)));
        }
        total += lanes_sum(dtype, sum);
    }
    return total * wn_width(dtype) / (double)r->bytes;
}

WN_SHARED row measure(wn_dtype dtype, bool is_centred, const wn_norm_rows *rows, int64_t start) {
    row r = {.in = rows->in + start, .weight = rows->weight, .bytes = rows->width * wn_width(dtype)};
    if (is_centred) {
        r.origin = lanes_repeat(dtype, r.in);
        r.mean = lanes_of(dtype, mean_of(dtype, DEVIATION, &r));
    }
    r.scale = lanes_of(dtype, 1 / sqrt(mean_of(dtype, SQUARE, &r) + rows->eps));
    return r;
}

WN_SHARED lanes result_at(wn_dtype dtype, const row *r, const char *bias, int64_t at, int64_t left) {
    lanes x = weighted(dtype, r, lanes_multiply(dtype, deviation_at(dtype, r, at, left), r->scale), at, left);
    return bias ? lanes_add(dtype, x, lanes_load_up_to(bias + at, left)) : x;
}

WN_SHARED void store(char *to, lanes value, bool bypasses) {
#ifdef WN_BUILD_AVX2
    if (bypasses) {
        _mm256_stream_ps((float *)to, value);
        return;
    }
#endif
    (void)bypasses;
    lanes_store(to, value);
}

WN_SHARED void forward_as(wn_dtype dtype, bool is_centred, wn_norm_rows rows) {
    int64_t bytes = rows.width * wn_width(dtype);
    bool bypasses = rows.bypasses && ((uintptr_t)rows.out | (uintptr_t)bytes) % LANE_BYTES == 0;
    for (int64_t start = 0; start < rows.count * bytes; start += bytes) {
        row r = measure(dtype, is_centred, &rows, start);
        const char *next = rows.next ? rows.next + start : r.in;
        char *out = rows.out + start;
        int64_t at = 0;
        for (; at + LANE_BYTES <= bytes; at += LANE_BYTES) {
            __builtin_prefetch(next + at);
            store(out + at, result_at(dtype, &r, rows.bias, at, LANE_BYTES), bypasses);
        }
        if (at < bytes)
            lanes_store_part(out + at, result_at(dtype, &r, rows.bias, at, bytes - at), bytes - at);
    }
}

WN_SHARED void add_to_sums(wn_dtype dtype, const row *r, double *restrict sums, int64_t width) {
    double origin = lanes_first(dtype, r->origin), mean = lanes_first(dtype, r->mean);
    double scale = lanes_first(dtype, r->scale);
    for (int64_t j = 0; j < width; j++) {
        double gradient = wn_load_real(r->gradient + j * wn_width(dtype), dtype);
        sums[j] += gradient * (wn_load_real(r->in + j * wn_width(dtype), dtype) - origin - mean) * scale;
        sums[width + j] += gradient;
    }
}

/* With n the normalised row and s the gradient times the weight: scale * (s - mean(s) - n * mean(s * n)). */
WN_SHARED void backward_as(wn_dtype dtype, wn_norm_rows rows) {
    int64_t bytes = rows.width * wn_width(dtype);
    for (int64_t start = 0; start < rows.count * bytes; start += bytes) {
        row r = measure(dtype, rows.is_centred, &rows, start);
        r.gradient = rows.gradient + start;
        add_to_sums(dtype, &r, rows.sums, rows.width);
        double scale = lanes_first(dtype, r.scale);
        lanes level = lanes_of(dtype, rows.is_centred ? mean_of(dtype, SLOPE, &r) : 0);
        lanes tilt = lanes_of(dtype, -mean_of(dtype, SLOPE_BY_DEVIATION, &r) * scale * scale);
        for (int64_t at = 0; at < bytes; at += LANE_BYTES) {
            lanes x = lanes_subtract(dtype, term_at(dtype, SLOPE, &r, at, bytes - at), level);
            x = lanes_multiply_add(dtype, deviation_at(dtype, &r, at, bytes - at), tilt, x);
            lanes_store_up_to(rows.out + start + at, lanes_multiply(dtype, x, r.scale), bytes - at);
        }
    }
}

static void forward(const wn_norm_rows *rows) {
    if (rows->dtype == WN_FLOAT64) {
        forward_as(WN_FLOAT64, rows->is_centred, *rows);
    } else {
        rows->is_centred ? forward_as(WN_FLOAT32, true, *rows) : forward_as(WN_FLOAT32, false, *rows);
    }
}

static void backward(const wn_norm_rows *rows) {
    rows->dtype == WN_FLOAT32 ? backward_as(WN_FLOAT32, *rows) : backward_as(WN_FLOAT64, *rows);
}

const wn_norm_kernels WN_BUILT_AS(wn_norm_portable, wn_norm_avx2) = {forward, backward};

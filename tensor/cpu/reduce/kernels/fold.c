/* The loops of cpu/reduce/fold.h. Each is written once over a constant `kind` and `dtype`, and inlined for
 * each pair. Floats are added in a fixed pattern, a few at a time in their own precision and then in double,
 * so sums are accurate and every instruction set rounds alike. */
#include "cpu/reduce/fold.h"

#include "cpu/elementwise/kernels/values.h"
#include "cpu/isa.h"
#include "cpu/iterator/kernels/widths.h"

#ifdef WN_BUILD_AVX2
#include "cpu/reduce/kernels/vector_extreme.h"
#endif

enum {
    /* Independent sums in a run: four vectors of float32 hide an addition's latency. */
    LANES = 32,
    /* Rows that are combined before an accumulator is touched. */
    GROUP = 4,
    BAND = 8,
    /* The columns done between two prefetches of a row. */
    STRIP = 32
};

/* What a loop is specialised for; `ordering` alone varies at run time. */
typedef struct variant {
    wn_fold_kind kind;
    wn_dtype dtype;
    wn_ordering ordering;
} variant;

typedef struct accumulator {
    wn_cell value, extra;
} accumulator;

WN_SHARED double real_at(variant v, const void *values, int64_t i) {
    return v.dtype == WN_FLOAT32 ? ((const float *)values)[i] : ((const double *)values)[i];
}

/* Unsigned, so that sums wrap. */
WN_SHARED uint64_t whole_at(variant v, const void *values, int64_t i) {
    return (uint64_t)(v.dtype == WN_INT32 ? ((const int32_t *)values)[i] : ((const int64_t *)values)[i]);
}

WN_SHARED bool is_nonzero(variant v, const void *values, int64_t i) {
    return wn_is_float(v.dtype) ? real_at(v, values, i) != 0 : whole_at(v, values, i) != 0;
}

WN_SHARED int32_t narrow_key(variant v, const void *values, int64_t i) {
    return wn_narrow_key(values, i, v.dtype, v.ordering, v.kind == WN_FOLD_ARG);
}

WN_SHARED int64_t key_at(variant v, const void *values, int64_t i) {
    return wn_key_of(values, i, v.dtype, v.ordering, v.kind == WN_FOLD_ARG);
}

WN_SHARED int32_t higher(int32_t a, int32_t b) {
    return a > b ? a : b;
}

/* Accumulator j takes `next`, which holds the `more` elements after its own `seen`. */
WN_SHARED void absorb(variant v, wn_cell *restrict value, wn_cell *restrict extra, int64_t j, int64_t seen,
                      accumulator next, int64_t more) {
    bool is_real = wn_is_float(v.dtype);
    if (v.kind == WN_FOLD_EXTREME) {
        value[j].i64 = wn_max(value[j].i64, next.value.i64);
    } else if (v.kind == WN_FOLD_ARG) {
        extra[j].i64 = next.value.i64 > value[j].i64 ? seen + next.extra.i64 : extra[j].i64;
        value[j].i64 = wn_max(value[j].i64, next.value.i64);
    } else if (v.kind == WN_FOLD_MOMENTS) {
        double share = (double)more / (double)(seen + more), gap = next.value.f64 - value[j].f64;
        value[j].f64 += gap * share;
        extra[j].f64 += next.extra.f64 + gap * ((double)seen * share) * gap;
    } else if (v.kind == WN_FOLD_SUM && is_real) {
        value[j].f64 += next.value.f64;
    } else {
        value[j].i64 = (int64_t)((uint64_t)value[j].i64 + (uint64_t)next.value.i64);
    }
}

/* Makes accumulators that hold nothing. */
WN_SHARED void clear(variant v, wn_accumulators all, int64_t count) {
    wn_cell start = {0};
    if (v.kind == WN_FOLD_EXTREME || v.kind == WN_FOLD_ARG) start.i64 = INT64_MIN;
    for (int64_t j = 0; j < count; j++) all.value[j].i64 = start.i64;
    if (v.kind != WN_FOLD_ARG && v.kind != WN_FOLD_MOMENTS) return;
    for (int64_t j = 0; j < count; j++) all.extra[j].i64 = 0;
}

/* Runs of at most WN_TILE elements. */

typedef float floats __attribute__((vector_size(32), aligned(4)));
typedef double doubles __attribute__((vector_size(32), aligned(8)));

WN_SHARED double sum_of_lanes(const floats *a) {
    doubles half =
        (doubles){(*a)[0], (*a)[1], (*a)[2], (*a)[3]} + (doubles){(*a)[4], (*a)[5], (*a)[6], (*a)[7]};
    return (half[0] + half[2]) + (half[1] + half[3]);
}

/* A tile's worth in all, from stripes that are `gap` elements apart. */
WN_SHARED double sum_of_stripes(const float *values, int64_t gap) {
    floats a = {0}, b = {0}, c = {0}, d = {0};
#pragma GCC unroll 1
    for (int i = 0; i < WN_TILE / WN_STRIPES; i += LANES) {
        for (int s = 0; s < WN_STRIPES; s++) {
            const floats *next = (const floats *)(values + s * gap + i);
            a += next[0], b += next[1], c += next[2], d += next[3];
        }
    }
    a = (a + b) + (c + d);
    return sum_of_lanes(&a);
}

WN_SHARED double sum_of_floats(const float *values, int count) {
    floats a = {0}, b = {0}, c = {0}, d = {0};
    int i = 0;
    for (; i + LANES <= count; i += LANES) {
        const floats *next = (const floats *)(values + i);
        a += next[0], b += next[1], c += next[2], d += next[3];
    }
    for (; i + 8 <= count; i += 8) a += *(const floats *)(values + i);
    a = (a + b) + (c + d);
    double sum = sum_of_lanes(&a);
    for (; i < count; i++) sum += values[i];
    return sum;
}

/* The sum of the values' distances from `centre`, or of their squares. */
WN_SHARED double sum_around(variant v, const void *values, int count, double centre, bool squared) {
    doubles lanes[4] = {{0}};
    int i = 0;
    for (; i + 16 <= count; i += 16) {
        for (int l = 0, at = i; l < 4; l++, at += 4) {
            doubles gap = {real_at(v, values, at), real_at(v, values, at + 1), real_at(v, values, at + 2),
                           real_at(v, values, at + 3)};
            gap -= centre;
            lanes[l] += squared ? gap * gap : gap;
        }
    }
    doubles all = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
    double sum = (all[0] + all[2]) + (all[1] + all[3]);
    for (; i < count; i++) {
        double gap = real_at(v, values, i) - centre;
        sum += squared ? gap * gap : gap;
    }
    return sum;
}

WN_SHARED int64_t count_of(variant v, const void *values, int count) {
    uint32_t found = 0;
    for (int i = 0; i < count; i++) found += is_nonzero(v, values, i);
    return found;
}

WN_SHARED int64_t highest_key(variant v, const void *values, int count) {
    int32_t narrow = INT32_MIN;
    int64_t wide = INT64_MIN;
    if (wn_width(v.dtype) == 4) {
        for (int i = 0; i < count; i++) narrow = higher(narrow, narrow_key(v, values, i));
        return narrow;
    }
    for (int i = 0; i < count; i++) wide = wn_max(wide, key_at(v, values, i));
    return wide;
}

/* With no early exit, so that it vectorises. */
WN_SHARED int first_with_key(variant v, const void *values, int count, int64_t key) {
    int32_t from_end = 0;
    for (int i = 0; i < count; i++) {
        bool found =
            wn_width(v.dtype) == 4 ? narrow_key(v, values, i) == (int32_t)key : key_at(v, values, i) == key;
        from_end = higher(from_end, (count - i) & -(int32_t)found);
    }
    return count - from_end;
}

/* Its position is found only if its key beats that of the accumulator. */
WN_SHARED accumulator extreme_of(variant v, const void *values, int count, int64_t to_beat) {
    accumulator run = {{0}, {0}};
#ifdef WN_BUILD_AVX2
    int64_t *position = v.kind == WN_FOLD_ARG ? &run.extra.i64 : NULL;
    if (wn_vector_extreme(v.dtype, v.ordering, values, count, to_beat, &run.value.i64, position)) return run;
#endif
    run.value.i64 = highest_key(v, values, count);
    if (v.kind == WN_FOLD_ARG && run.value.i64 > to_beat)
        run.extra.i64 = first_with_key(v, values, count, run.value.i64);
    return run;
}

WN_SHARED void fold_run(variant v, wn_accumulators into, int64_t j, int64_t seen, const void *values,
                        int count) {
    accumulator run = {{0}, {0}};
    if (v.kind == WN_FOLD_COUNT) {
        run.value.i64 = count_of(v, values, count);
    } else if (v.kind == WN_FOLD_EXTREME || v.kind == WN_FOLD_ARG) {
        run = extreme_of(v, values, count, into.value[j].i64);
    } else if (v.kind == WN_FOLD_MOMENTS) {
        /* Measured from one of the values, the mean of equal values is exact. */
        double pivot = real_at(v, values, 0);
        run.value.f64 = pivot + sum_around(v, values, count, pivot, false) / count;
        run.extra.f64 = sum_around(v, values, count, run.value.f64, true);
    } else if (wn_is_float(v.dtype)) {
        run.value.f64 =
            v.dtype == WN_FLOAT32 ? sum_of_floats(values, count) : sum_around(v, values, count, 0, false);
    } else {
        uint64_t sum = 0;
        for (int i = 0; i < count; i++) sum += whole_at(v, values, i);
        run.value.i64 = (int64_t)sum;
    }
    absorb(v, into.value, into.extra, j, seen, run, count);
}

WN_SHARED void fold_runs(variant v, wn_accumulators into, int64_t seen, const char *values, int64_t count,
                         int64_t length) {
    for (int64_t j = 0; j < count; j++) {
        int64_t at = 0, gap = length / WN_TILE * (WN_TILE / WN_STRIPES);
        if (v.kind == WN_FOLD_SUM && v.dtype == WN_FLOAT32 && gap * wn_width(v.dtype) >= WN_STRIPE_GAP) {
            for (; at < gap * WN_STRIPES; at += WN_TILE)
                into.value[j].f64 +=
                    sum_of_stripes((const float *)values + j * length + at / WN_STRIPES, gap);
        }
        for (; at < length; at += WN_TILE) {
            fold_run(v, into, j, seen + at, values + (j * length + at) * wn_width(v.dtype),
                     (int)wn_min(WN_TILE, length - at));
        }
    }
}

/* Rows. */

WN_SHARED accumulator of_element(variant v, const void *row, int64_t j) {
    accumulator one = {{0}, {0}};
    if (v.kind == WN_FOLD_COUNT) {
        one.value.i64 = is_nonzero(v, row, j);
    } else if (v.kind == WN_FOLD_EXTREME || v.kind == WN_FOLD_ARG) {
        one.value.i64 = key_at(v, row, j);
    } else if (wn_is_float(v.dtype)) {
        one.value.f64 = real_at(v, row, j);
        /* NaN for an infinity, as its deviation is. */
        one.extra.f64 = v.kind == WN_FOLD_MOMENTS ? one.value.f64 * 0 : 0;
    } else {
        one.value.i64 = (int64_t)whole_at(v, row, j);
    }
    return one;
}

/* Sums and extremes gain from combining rows before widening; the rest take one row at a time. */
WN_SHARED bool takes_groups(variant v) {
    return v.kind == WN_FOLD_SUM || v.kind == WN_FOLD_EXTREME || v.kind == WN_FOLD_COUNT;
}

WN_SHARED accumulator of_group(variant v, const void *a, const void *b, const void *c, const void *d,
                               int64_t j) {
    accumulator all = {{0}, {0}};
    if (v.kind == WN_FOLD_COUNT) {
        all.value.i64 =
            (uint8_t)(is_nonzero(v, a, j) + is_nonzero(v, b, j) + is_nonzero(v, c, j) + is_nonzero(v, d, j));
    } else if (v.kind == WN_FOLD_EXTREME && wn_width(v.dtype) == 4) {
        all.value.i64 = higher(higher(narrow_key(v, a, j), narrow_key(v, b, j)),
                               higher(narrow_key(v, c, j), narrow_key(v, d, j)));
    } else if (v.kind == WN_FOLD_EXTREME) {
        all.value.i64 =
            wn_max(wn_max(key_at(v, a, j), key_at(v, b, j)), wn_max(key_at(v, c, j), key_at(v, d, j)));
    } else if (v.dtype == WN_FLOAT64) {
        all.value.f64 = (real_at(v, a, j) + real_at(v, b, j)) + (real_at(v, c, j) + real_at(v, d, j));
    } else {
        all.value.i64 =
            (int64_t)(whole_at(v, a, j) + whole_at(v, b, j) + whole_at(v, c, j) + whole_at(v, d, j));
    }
    return all;
}

WN_SHARED void fold_strip(variant v, wn_cell *restrict value, const void *const *rows, int64_t first,
                          int64_t count) {
    const void *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3];
    WN_IN_STEP
    for (int64_t j = first; j < first + count; j++)
        absorb(v, value, NULL, j, 0, of_group(v, a, b, c, d, j), GROUP);
}

WN_SHARED void fold_group(variant v, wn_cell *value, const void *const *rows, const void *const *ahead,
                          int64_t width) {
    int64_t j = 0;
    for (; j + STRIP <= width; j += STRIP) {
        for (int r = 0; r < GROUP; r++) {
            for (int byte = 0; byte < STRIP * wn_width(v.dtype); byte += WN_CACHE_LINE)
                __builtin_prefetch((const char *)ahead[r] + j * wn_width(v.dtype) + byte);
        }
        fold_strip(v, value, rows, j, STRIP);
    }
    for (int r = 0; r < GROUP; r++)
        __builtin_prefetch((const char *)ahead[r] + width * wn_width(v.dtype) - 1);
    fold_strip(v, value, rows, j, width - j);
}

/* Sums `vectors` vectors of columns down a band of rows, in registers. */
WN_SHARED void sum_strip(double *sums, const float *const *rows, int64_t count, int64_t first, int vectors,
                         bool prefetches) {
    floats strip[STRIP / 8] = {{0}};
    for (int64_t r = 0; r < count; r++) {
        for (int i = 0; prefetches && i < vectors; i += 2)
            __builtin_prefetch(rows[r + WN_ROWS_AHEAD] + first + 8 * i);
        for (int i = 0; i < vectors; i++) strip[i] += ((const floats *)(rows[r] + first))[i];
    }
    doubles *wide = (doubles *)(sums + first);
    for (int i = 0; i < vectors; i++) {
        wide[2 * i] += (doubles){strip[i][0], strip[i][1], strip[i][2], strip[i][3]};
        wide[2 * i + 1] += (doubles){strip[i][4], strip[i][5], strip[i][6], strip[i][7]};
    }
}

/* Sums of float32 rows, as an embedding bag makes, widen once for a band of any height. */
WN_SHARED void sum_band(double *sums, const float *const *rows, int64_t count, int64_t width) {
    /* The hardware's own prefetching completes a short row once it has seen the start, and follows the
     * longest unaided. */
    int64_t j = 0, head = width <= 5 * STRIP ? 2 * STRIP : width < WN_TILE ? width : 0;
    for (; j + STRIP <= width && j < head; j += STRIP) sum_strip(sums, rows, count, j, STRIP / 8, true);
    for (; j + STRIP <= width; j += STRIP) sum_strip(sums, rows, count, j, STRIP / 8, false);
    for (; j + 8 <= width; j += 8) sum_strip(sums, rows, count, j, 1, j < head);
    for (; j < width; j++) {
        float sum = 0;
        for (int64_t r = 0; r < count; r++) sum += rows[r][j];
        sums[j] += sum;
    }
    for (int64_t r = 0; width <= head && r < count; r++)
        __builtin_prefetch(rows[r + WN_ROWS_AHEAD] + width - 1);
}

WN_SHARED void fold_rows(variant v, wn_accumulators into, int64_t seen, const void *const *rows,
                         int64_t count, int64_t width) {
    if (v.kind == WN_FOLD_SUM && v.dtype == WN_FLOAT32) {
        for (int64_t r = 0; r < count; r += BAND)
            sum_band(&into.value->f64, (const float *const *)rows + r, wn_min(BAND, count - r), width);
        return;
    }
    int64_t r = 0;
    for (; takes_groups(v) && r + GROUP <= count; r += GROUP)
        fold_group(v, into.value, rows + r, rows + r + WN_ROWS_AHEAD, width);
    for (; r < count; r++) {
        const void *row = rows[r];
        for (int64_t byte = 0; byte < width * wn_width(v.dtype); byte += WN_CACHE_LINE)
            __builtin_prefetch((const char *)rows[r + WN_ROWS_AHEAD] + byte);
        WN_IN_STEP
        for (int64_t j = 0; j < width; j++)
            absorb(v, into.value, into.extra, j, seen + r, of_element(v, row, j), 1);
    }
}

/* Choosing the variant. */

typedef struct request {
    bool is_rows;
    wn_accumulators into;
    int64_t seen;
    const void *source;
    int64_t count, size;
} request;

WN_SHARED void serve(variant v, request r) {
    if (r.seen == 0) clear(v, r.into, r.is_rows ? r.size : r.count);
    if (r.is_rows) {
        fold_rows(v, r.into, r.seen, r.source, r.count, r.size);
    } else {
        fold_runs(v, r.into, r.seen, r.source, r.count, r.size);
    }
}

WN_SHARED void serve_kind(const wn_fold *fold, wn_fold_kind kind, request r) {
    wn_ordering ordering = {.flip = fold->ordering.flip};
    if (fold->dtype == WN_FLOAT32) {
        serve((variant){kind, WN_FLOAT32, ordering}, r);
    } else if (fold->dtype == WN_FLOAT64 || kind == WN_FOLD_MOMENTS) {
        serve((variant){kind, WN_FLOAT64, ordering}, r);
    } else if (fold->dtype == WN_INT32) {
        serve((variant){kind, WN_INT32, ordering}, r);
    } else {
        serve((variant){kind, WN_INT64, ordering}, r);
    }
}

WN_SHARED void dispatch(const wn_fold *fold, request r) {
    switch (fold->kind) {
    case WN_FOLD_SUM: serve_kind(fold, WN_FOLD_SUM, r); break;
    case WN_FOLD_COUNT: serve_kind(fold, WN_FOLD_COUNT, r); break;
    case WN_FOLD_EXTREME: serve_kind(fold, WN_FOLD_EXTREME, r); break;
    case WN_FOLD_ARG: serve_kind(fold, WN_FOLD_ARG, r); break;
    case WN_FOLD_MOMENTS: serve_kind(fold, WN_FOLD_MOMENTS, r); break;
    case WN_FOLD_COMBINER:
    case WN_FOLD_EXP_SUM: break; /* these have kernels of their own */
    }
}

static void runs(const wn_fold *fold, wn_accumulators into, int64_t seen, const void *values, int64_t count,
                 int64_t length) {
    dispatch(fold, (request){false, into, seen, values, count, length});
}

static void rows(const wn_fold *fold, wn_accumulators into, int64_t seen, const void *const *list,
                 int64_t count, int64_t width) {
    dispatch(fold, (request){true, into, seen, list, count, width});
}

static void merge(const wn_fold *fold, wn_accumulators into, int64_t seen, wn_accumulators from, int64_t more,
                  int64_t count) {
    variant v = {fold->kind, fold->dtype, fold->ordering};
    for (int64_t j = 0; j < count; j++)
        absorb(v, into.value, into.extra, j, seen, (accumulator){from.value[j], from.extra[j]}, more);
}

/* A NaN's key comes back as some NaN. */
static void values_of_keys(const wn_fold *fold, wn_cell *value, int64_t count) {
    int32_t flip = fold->ordering.flip;
    if (fold->dtype == WN_FLOAT32) {
        for (int64_t j = 0; j < count; j++)
            value[j].f64 = wn_bits_float((uint32_t)wn_straighten_narrow((int32_t)value[j].i64 ^ flip));
    } else if (fold->dtype == WN_FLOAT64) {
        for (int64_t j = 0; j < count; j++) value[j].i64 = wn_straighten_wide(value[j].i64 ^ flip);
    } else {
        for (int64_t j = 0; j < count; j++) value[j].i64 ^= flip;
    }
}

static void finish(const wn_fold *fold, wn_accumulators all, int64_t seen, int64_t count) {
    wn_cell *value = all.value;
    double freedom = (double)seen > fold->correction ? (double)seen - fold->correction : 0;
    if (fold->kind == WN_FOLD_EXTREME) {
        values_of_keys(fold, value, count);
    } else if (fold->kind == WN_FOLD_ARG) {
        for (int64_t j = 0; j < count; j++) value[j].i64 = all.extra[j].i64 + 1;
    } else if (fold->how == WN_REDUCE_MEAN) {
        double *sums = &value->f64; /* as a plain array, so that the loop vectorises */
        for (int64_t j = 0; j < count; j++) sums[j] /= (double)seen;
    } else if (fold->how == WN_REDUCE_VAR) {
        for (int64_t j = 0; j < count; j++) value[j].f64 = all.extra[j].f64 / freedom;
    } else if (fold->how == WN_REDUCE_ALL) {
        for (int64_t j = 0; j < count; j++) value[j].i64 = value[j].i64 == seen;
    } else if (fold->how == WN_REDUCE_ANY) {
        for (int64_t j = 0; j < count; j++) value[j].i64 = value[j].i64 != 0;
    }
}

WN_SHARED void transpose_fixed(char *restrict to, const char *restrict from, int64_t height, int64_t columns,
                               int64_t width) {
    for (int64_t r = 0; r < height; r++) {
        for (int64_t c = 0; c < columns; c++)
            memcpy(to + (c * height + r) * width, from + (r * columns + c) * width, (size_t)width);
    }
}

/* With a constant number of columns the compiler shuffles whole vectors. */
WN_SHARED void transpose_by_width(char *to, const char *from, int64_t height, int64_t columns,
                                  int64_t width) {
    if (columns == 2) {
        transpose_fixed(to, from, height, 2, width);
    } else if (columns == 3) {
        transpose_fixed(to, from, height, 3, width);
    } else if (columns == 4) {
        transpose_fixed(to, from, height, 4, width);
    } else {
        for (int64_t c = 0; c < columns; c++) {
#pragma GCC unroll 4
            for (int64_t r = 0; r < height; r++)
                memcpy(to + (c * height + r) * width, from + (r * columns + c) * width, (size_t)width);
        }
    }
}

static void transpose(void *to, const void *from, int64_t height, int64_t columns, int64_t width) {
    switch (width) {
    case 1: transpose_by_width(to, from, height, columns, 1); break;
    case 2: transpose_by_width(to, from, height, columns, 2); break;
    case 4: transpose_by_width(to, from, height, columns, 4); break;
    case 8: transpose_by_width(to, from, height, columns, 8); break;
    default: transpose_fixed(to, from, height, columns, width);
    }
}

const wn_fold_kernels WN_BUILT_AS(wn_fold_portable, wn_fold_avx2) = {runs, rows, merge, finish};
const wn_transpose_kernels WN_BUILT_AS(wn_transpose_portable, wn_transpose_avx2) = {transpose};

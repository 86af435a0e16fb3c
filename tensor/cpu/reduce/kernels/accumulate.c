/* The loops of cpu/reduce/kernels/accumulate.h, inlined for each dtype of values. */
#include "cpu/reduce/kernels/accumulate.h"

#include "cpu/elementwise/kernels/values.h"
#include "cpu/iterator/kernels/widths.h"

enum { AHEAD_ELEMENTS = 32, AHEAD_SLOTS = 32, AHEAD_BYTES = 1024, STRIP = 32 };

/* A float sum starts at -0.0, and stays there only while its terms are all -0.0, which would change no
 * target. So these bits mark the bins that can be skipped. */
#define NO_TERMS INT64_MIN

WN_SHARED void clear_sums(wn_dtype read, wn_cell *value, wn_cell *extra, int64_t count) {
    for (int64_t i = 0; i < count; i++) value[i].i64 = read == WN_INT64 ? 0 : NO_TERMS;
    for (int64_t i = 0; read != WN_FLOAT32 && i < count; i++) extra[i].i64 = 0;
}

WN_SHARED void add_one(wn_dtype read, wn_cell *value, wn_cell *extra, int64_t bin, const void *values,
                       int64_t i) {
    if (read == WN_FLOAT32) {
        value[bin].f64 += ((const float *)values)[i];
    } else if (read == WN_FLOAT64) {
        double held = value[bin].f64, term = ((const double *)values)[i];
        value[bin].f64 = held + term;
        extra[bin].f64 += wn_rounding_error(held, term);
    } else {
        int64_t held = value[bin].i64, term = ((const int64_t *)values)[i];
        value[bin].i64 = wn_combined_integers(WN_REDUCE_SUM, held, term);
        extra[bin].i64 += wn_carry(held, term);
    }
}

/* Only float32 values are multiplied here. */
WN_SHARED void multiply_one(wn_cell *value, int64_t bin, const void *values, int64_t i) {
    value[bin].f64 = wn_combined_reals(WN_REDUCE_PROD, value[bin].f64, ((const float *)values)[i]);
}

/* Bins. */

static void clear(const wn_accumulation *a, wn_bins bins, int64_t count) {
    clear_sums(a->read, bins.value, bins.extra, count);
    if (bins.count) memset(bins.count, 0, (size_t)count * sizeof *bins.count);
}

WN_SHARED void add_as(wn_dtype read, wn_bins bins, int64_t low, wn_scattered to, const void *values) {
    int64_t width = to.bytes / to.step, i = 0;
    for (; width == 1 && to.is_far && i + AHEAD_ELEMENTS < to.count; i++) {
        __builtin_prefetch(bins.value + (to.positions[i + AHEAD_ELEMENTS] - low));
        if (read != WN_FLOAT32) __builtin_prefetch(bins.extra + (to.positions[i + AHEAD_ELEMENTS] - low));
        add_one(read, bins.value, bins.extra, to.positions[i] - low, values, i);
    }
    for (; width == 1 && i < to.count; i++)
        add_one(read, bins.value, bins.extra, to.positions[i] - low, values, i);
    for (; i < to.count; i++) {
        int64_t first = to.positions[i] - low;
        WN_IN_STEP
        for (int64_t j = 0; j < width; j++)
            add_one(read, bins.value, bins.extra, first + j, values, i * width + j);
    }
    for (i = 0; bins.count && i < to.count; i++)
        for (int64_t j = 0; j < width; j++) bins.count[to.positions[i] - low + j].i64++;
}

static void add(const wn_accumulation *a, wn_bins bins, int64_t low, const wn_scattered *to,
                const void *values) {
    if (a->kind.how == WN_REDUCE_PROD) {
        for (int64_t i = 0; i < to->count; i++) multiply_one(bins.value, to->positions[i] - low, values, i);
        return;
    }
    if (a->read == WN_FLOAT32) add_as(WN_FLOAT32, bins, low, *to, values);
    if (a->read == WN_FLOAT64) add_as(WN_FLOAT64, bins, low, *to, values);
    if (a->read == WN_INT64) add_as(WN_INT64, bins, low, *to, values);
}

static void merge(const wn_accumulation *a, wn_bins into, wn_bins from, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (a->read == WN_FLOAT32) {
            into.value[i].f64 += from.value[i].f64;
        } else if (a->read == WN_FLOAT64) {
            add_one(WN_FLOAT64, into.value, into.extra, i, from.value, i);
            into.extra[i].f64 += from.extra[i].f64;
        } else {
            add_one(WN_INT64, into.value, into.extra, i, from.value, i);
            into.extra[i].i64 += from.extra[i].i64;
        }
        if (into.count) into.count[i].i64 += from.count[i].i64;
    }
}

/* The commonest kind, which gets loops of its own. */
static const wn_scatter_kind plain_sum = {WN_REDUCE_SUM, false, true};

WN_SHARED void settle_one(wn_scatter_kind kind, wn_dtype dtype, char *target, wn_bins bins, int64_t i) {
    wn_cell extra = wn_compute_dtype(dtype) != WN_FLOAT32 ? bins.extra[i] : (wn_cell){0};
    wn_settle(kind, dtype, target, bins.value[i], extra, kind.is_mean ? bins.count[i].i64 : 1);
}

/* The bins that have terms are listed first, since a branch on each could not be predicted. */
WN_SHARED void settle_as(wn_scatter_kind kind, wn_dtype dtype, char *target, const int64_t *addresses,
                         wn_bins bins, int64_t count) {
    for (int64_t i = 0; addresses && i < count; i++) {
        if (i + AHEAD_ELEMENTS < count) wn_prefetch(target, addresses[i + AHEAD_ELEMENTS] * wn_width(dtype));
        settle_one(kind, dtype, target + addresses[i] * wn_width(dtype), bins, i);
    }
    int64_t used[WN_TILE];
    for (int64_t first = 0; !addresses && first < count; first += WN_TILE) {
        int64_t listed = 0;
        for (int64_t i = first; i < wn_min(first + WN_TILE, count); i++) {
            used[listed] = i;
            listed += kind.is_mean ? bins.count[i].i64 != 0 : bins.value[i].i64 != NO_TERMS;
        }
        for (int64_t k = 0; k < listed; k++)
            settle_one(kind, dtype, target + used[k] * wn_width(dtype), bins, used[k]);
    }
}

static void settle(const wn_accumulation *a, char *target, const int64_t *addresses, wn_bins bins,
                   int64_t count) {
    if (a->dtype == WN_FLOAT32 && wn_is_plain_sum(a->kind)) {
        settle_as(plain_sum, WN_FLOAT32, target, addresses, bins, count);
    } else if (a->dtype == WN_FLOAT64 && wn_is_plain_sum(a->kind)) {
        settle_as(plain_sum, WN_FLOAT64, target, addresses, bins, count);
    } else {
        settle_as(a->kind, a->dtype, target, addresses, bins, count);
    }
}

/* Groups. */

WN_SHARED char *target_of(const wn_groups *groups, const wn_group_cursor *at, int64_t slot) {
    return groups->base + groups->step * (groups->keys ? groups->keys[slot] - 1 : slot) +
           at->column * groups->stride * wn_width(groups->accumulation.dtype);
}

WN_SHARED void prefetch_target(const wn_groups *groups, const wn_group_cursor *at, int64_t slot) {
    if (slot >= groups->slots || groups->ends[slot] == groups->ends[slot - 1]) return;
    int64_t bytes = groups->stride == 1 ? at->width * wn_width(groups->accumulation.dtype) : 1;
    for (int64_t byte = 0; byte < wn_min(bytes, AHEAD_BYTES); byte += WN_CACHE_LINE)
        __builtin_prefetch(target_of(groups, at, slot) + byte);
}

static void start_products(const wn_groups *groups, wn_group_cursor *at) {
    const wn_accumulation *a = &groups->accumulation;
    const char *target = target_of(groups, at, at->slot);
    for (int64_t j = 0; j < at->width; j++)
        at->value[j].f64 =
            wn_first_factor(a->kind, a->dtype, target + j * groups->stride * wn_width(a->dtype));
}

WN_SHARED void settle_row_as(wn_scatter_kind kind, wn_dtype dtype, char *target, int64_t stride,
                             const wn_group_cursor *at, int64_t terms) {
    int64_t width = at->width;
    bool has_extra = wn_compute_dtype(dtype) != WN_FLOAT32;
    WN_IN_STEP
    for (int64_t j = 0; j < width; j++) {
        /* Read as doubles, so that the loops of floats vectorise. */
        wn_cell value = {.f64 = at->value[j].f64}, extra = {.f64 = has_extra ? at->extra[j].f64 : 0};
        if (!wn_is_float(dtype)) value = at->value[j], extra = at->extra[j];
        wn_settle(kind, dtype, target + j * stride * wn_width(dtype), value, extra, terms);
    }
}

static void settle_row(const wn_groups *groups, const wn_group_cursor *at) {
    const wn_accumulation *a = &groups->accumulation;
    char *target = target_of(groups, at, at->slot);
    int64_t terms = at->position - wn_group_start(groups, at->slot);
    bool is_plain = wn_is_plain_sum(a->kind) && groups->stride == 1;
    if (is_plain && a->dtype == WN_FLOAT32) {
        settle_row_as(plain_sum, WN_FLOAT32, target, 1, at, terms);
    } else if (is_plain && a->dtype == WN_BFLOAT16) {
        settle_row_as(plain_sum, WN_BFLOAT16, target, 1, at, terms);
    } else if (is_plain && a->dtype == WN_FLOAT64) {
        settle_row_as(plain_sum, WN_FLOAT64, target, 1, at, terms);
    } else {
        settle_row_as(a->kind, a->dtype, target, groups->stride, at, terms);
    }
}

typedef double doubles __attribute__((vector_size(32), aligned(8)));

/* Sums STRIP columns down some rows in registers. */
WN_SHARED void add_strip(double *sums, bool is_new, const float *values, int64_t rows, int64_t pitch) {
    doubles strip[STRIP / 4];
    for (int i = 0; i < STRIP / 4; i++)
        strip[i] = is_new ? (doubles){-0.0, -0.0, -0.0, -0.0} : ((doubles *)sums)[i];
    for (int64_t row = 0; row < rows; row++, values += pitch) {
        for (int i = 0; i < STRIP / 4; i++)
            strip[i] += (doubles){values[4 * i], values[4 * i + 1], values[4 * i + 2], values[4 * i + 3]};
    }
    for (int i = 0; i < STRIP / 4; i++) ((doubles *)sums)[i] = strip[i];
}

/* Some rows of one group, which are its first if `is_new`. */
WN_SHARED void take_group(wn_reduction how, wn_dtype read, wn_group_cursor *at, bool is_new,
                          const void *values, int64_t rows) {
    int64_t width = at->width, done = 0;
    for (; how == WN_REDUCE_SUM && read == WN_FLOAT32 && done + STRIP <= width; done += STRIP)
        add_strip(&at->value[done].f64, is_new, (const float *)values + done, rows, width);
    if (how == WN_REDUCE_SUM && is_new) clear_sums(read, at->value + done, at->extra + done, width - done);
    for (int64_t row = 0; done < width && row < rows; row++) {
        WN_IN_STEP
        for (int64_t j = done; j < width; j++) {
            if (how == WN_REDUCE_SUM) add_one(read, at->value, at->extra, j, values, row * width + j);
            if (how == WN_REDUCE_PROD) multiply_one(at->value, j, values, row * width + j);
        }
    }
}

WN_SHARED void take_rows_as(wn_reduction how, wn_dtype read, const wn_groups *groups, wn_group_cursor *at,
                            const char *values, int64_t count) {
    for (int64_t rows; count > 0; count -= rows, values += rows * at->width * wn_width(read)) {
        while (groups->ends[at->slot] == at->position) prefetch_target(groups, at, ++at->slot + AHEAD_SLOTS);
        bool is_new = at->position == wn_group_start(groups, at->slot);
        if (how == WN_REDUCE_PROD && is_new) start_products(groups, at);
        rows = wn_min(count, groups->ends[at->slot] - at->position);
        take_group(how, read, at, is_new, values, rows);
        at->position += rows;
        if (at->position == groups->ends[at->slot]) settle_row(groups, at);
    }
}

static void take_rows(const wn_groups *groups, wn_group_cursor *at, const void *values, int64_t count) {
    const wn_accumulation *a = &groups->accumulation;
    if (a->kind.how == WN_REDUCE_PROD) {
        take_rows_as(WN_REDUCE_PROD, WN_FLOAT32, groups, at, values, count);
    } else if (a->read == WN_FLOAT32) {
        take_rows_as(WN_REDUCE_SUM, WN_FLOAT32, groups, at, values, count);
    } else if (a->read == WN_FLOAT64) {
        take_rows_as(WN_REDUCE_SUM, WN_FLOAT64, groups, at, values, count);
    } else {
        take_rows_as(WN_REDUCE_SUM, WN_INT64, groups, at, values, count);
    }
}

const wn_accumulate_kernels WN_BUILT_AS(wn_accumulate_portable, wn_accumulate_avx2) = {clear, add, merge,
                                                                                       settle, take_rows};

/* The fold of LOGSUMEXP, in one pass over memory. An accumulator is a wn_exp_sum: `value` is its peak and
 * `extra` its sum. Each tile is searched for its peak, shifted and exponentiated while it is in the
 * first-level cache. */
#include "cpu/reduce/fold.h"

#include "cpu/elementwise/kernels/apply.h"
#include "cpu/elementwise/kernels/values.h"

static void transform(wn_op op, wn_dtype dtype, void *values, int64_t count) {
    const void *input = values;
    WN_BUILT_AS(wn_apply_portable, wn_apply_avx2).run(op, dtype, values, &input, count);
}

/* The SUM or the MAX of a run, by their own fold. */
static double fold_run(wn_reduction how, wn_dtype dtype, const void *values, int64_t count) {
    const wn_fold_kernels *kernels = &WN_BUILT_AS(wn_fold_portable, wn_fold_avx2);
    wn_fold fold = {.how = how, .kind = wn_fold_kind_of(how), .dtype = dtype};
    wn_cell value, extra;
    kernels->runs(&fold, (wn_accumulators){&value, &extra}, 0, values, 1, count);
    kernels->finish(&fold, (wn_accumulators){&value, &extra}, count, 1);
    return value.f64;
}

static wn_exp_sum exp_sum_of(wn_dtype dtype, const void *values, int64_t count) {
    wn_tile terms;
    double peak = fold_run(WN_REDUCE_MAX, dtype, values, count), shift = wn_exp_shift(peak);
    if (dtype == WN_FLOAT32) {
        for (int64_t i = 0; i < count; i++) terms.f32[i] = ((const float *)values)[i] - (float)shift;
    } else {
        for (int64_t i = 0; i < count; i++) terms.f64[i] = ((const double *)values)[i] - shift;
    }
    transform(WN_OP_EXP, dtype, &terms, count);
    return (wn_exp_sum){peak, fold_run(WN_REDUCE_SUM, dtype, &terms, count)};
}

static void absorb(wn_accumulators into, int64_t j, bool is_set, wn_exp_sum next) {
    if (is_set) next = wn_merge_exp_sums((wn_exp_sum){into.value[j].f64, into.extra[j].f64}, next);
    into.value[j].f64 = next.peak;
    into.extra[j].f64 = next.sum;
}

static void runs(const wn_fold *fold, wn_accumulators into, int64_t seen, const void *values, int64_t count,
                 int64_t length) {
    for (int64_t j = 0; j < count; j++) {
        for (int64_t at = 0; at < length; at += WN_TILE) {
            const char *run = (const char *)values + (j * length + at) * wn_width(fold->dtype);
            absorb(into, j, seen + at > 0, exp_sum_of(fold->dtype, run, wn_min(WN_TILE, length - at)));
        }
    }
}

/* Raises each column's peak to cover some more rows, and rescales its sum to match. */
WN_SHARED void raise_peaks(wn_dtype dtype, double *peaks, double *sums, bool is_set, const void *const *list,
                           int64_t count, int64_t width) {
    double factors[WN_TILE];
    for (int64_t j = 0; j < width; j++) factors[j] = peaks[j] = is_set ? peaks[j] : -(double)INFINITY;
    for (int64_t r = 0; r < count; r++) {
        const char *row = list[r];
        WN_IN_STEP
        for (int64_t j = 0; j < width; j++) {
            double value = wn_load_real(row + j * wn_width(dtype), dtype);
            peaks[j] = value > peaks[j] ? value : peaks[j];
        }
    }
    if (!is_set) {
        memset(sums, 0, (size_t)width * sizeof *sums);
        return;
    }
    for (int64_t j = 0; j < width; j++) factors[j] -= wn_exp_shift(peaks[j]);
    transform(WN_OP_EXP, WN_FLOAT64, factors, width);
    for (int64_t j = 0; j < width; j++) sums[j] *= factors[j];
}

WN_SHARED void take_rows(wn_dtype dtype, wn_accumulators into, bool is_set, const void *const *list,
                         int64_t count, int64_t width) {
    double *peaks = &into.value->f64, *sums = &into.extra->f64;
    wn_tile shifts, terms;
    raise_peaks(dtype, peaks, sums, is_set, list, count, width);
    for (int64_t j = 0; j < width; j++)
        wn_store_real(shifts.u8 + j * wn_width(dtype), dtype, wn_exp_shift(peaks[j]));
    for (int64_t r = 0; r < count; r++) {
        const void *inputs[] = {list[r], &shifts};
        WN_BUILT_AS(wn_apply_portable, wn_apply_avx2).run(WN_OP_SUB, dtype, &terms, inputs, width);
        transform(WN_OP_EXP, dtype, &terms, width);
        for (int64_t j = 0; j < width; j++) sums[j] += wn_load_real(terms.u8 + j * wn_width(dtype), dtype);
    }
}

static void rows(const wn_fold *fold, wn_accumulators into, int64_t seen, const void *const *list,
                 int64_t count, int64_t width) {
    if (fold->dtype == WN_FLOAT32) {
        take_rows(WN_FLOAT32, into, seen > 0, list, count, width);
    } else {
        take_rows(WN_FLOAT64, into, seen > 0, list, count, width);
    }
}

static void merge(const wn_fold *fold, wn_accumulators into, int64_t seen, wn_accumulators from, int64_t more,
                  int64_t count) {
    (void)fold, (void)seen, (void)more;
    for (int64_t j = 0; j < count; j++)
        absorb(into, j, true, (wn_exp_sum){from.value[j].f64, from.extra[j].f64});
}

static void finish(const wn_fold *fold, wn_accumulators all, int64_t seen, int64_t count) {
    (void)fold, (void)seen;
    transform(WN_OP_LOG, WN_FLOAT64, all.extra, count);
    for (int64_t j = 0; j < count; j++) all.value[j].f64 = wn_exp_shift(all.value[j].f64) + all.extra[j].f64;
}

const wn_fold_kernels WN_BUILT_AS(wn_fold_logsumexp_portable, wn_fold_logsumexp_avx2) = {runs, rows, merge,
                                                                                         finish};

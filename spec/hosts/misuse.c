/* NULL tensors and numbers that are no member of their enum, into every function that takes one. */
#include "cases.h"

#define REFUSED(call) expect_at(is_refusal(!(call)), #call " to be refused", __FILE__, __LINE__)
#define PAIR(a, b) ((const wn_tensor *[]){a, b})

static wn_context *cx;
/* Three floats, their positions, and a mask of all three. */
static wn_tensor *x, *ids, *mask;
static const int64_t one[] = {1};

/* When set, this failure precedes each call and must survive it. */
static const char *earlier;

static bool is_refusal(bool failed) {
    bool refused = failed && failed_with(cx, WN_ERROR_ARGUMENT, earlier ? earlier : "");
    if (earlier) wn_fail(cx, WN_ERROR_ARGUMENT, "%s", earlier);
    return refused;
}

static void null_into_tensors(void) {
    wn_scalar value;
    int64_t size;
    bool answer;
    EXPECT(!wn_retain(NULL));
    wn_release(NULL);
    wn_contents_free(NULL);
    wn_context_free(NULL);
    REFUSED(wn_wrap(cx, NULL));
    REFUSED(wn_from_dlpack(cx, NULL));
    REFUSED(wn_to_dlpack(cx, NULL, false));
    REFUSED(wn_to_dlpack(cx, NULL, true));
    REFUSED(wn_wrap_async(cx, NULL, NULL));
    REFUSED(wn_from_dlpack_async(cx, NULL, NULL));
    REFUSED(wn_to_dlpack_async(cx, NULL, false, NULL));
    REFUSED(wn_size(cx, NULL, 1, &size));
    REFUSED(wn_item(cx, NULL, &value));
    REFUSED(wn_get(cx, NULL, one, &value));
    REFUSED(wn_to_dtype(cx, NULL, WN_INT8));
    REFUSED(wn_to_device(cx, NULL, WN_CPU));
    REFUSED(wn_cluster(cx, NULL, 2, WN_ABSENT));
    REFUSED(wn_cluster_weighted(cx, NULL, 2, WN_ABSENT, x, x, false));
    REFUSED(wn_with_centroids(cx, NULL, x));
    wn_tensor *coded = wn_codebook(cx, x, ids, WN_ABSENT);
    REFUSED(wn_with_centroids(cx, coded, NULL));
    wn_release(coded);
    REFUSED(wn_group_size(cx, NULL, &(int64_t){0}));
    REFUSED(wn_save(cx, "missing/x.npy", NULL, NULL));
    REFUSED(wn_save_contents(cx, "missing/x.npy", NULL, NULL));
    wn_contents contents = {.tensors = &(wn_named_tensor){"x", NULL}, .tensor_count = 1};
    REFUSED(wn_save_contents(cx, "missing/x.npz", &contents, NULL));
    REFUSED(wn_load(cx, NULL, NULL));
    REFUSED(wn_load_contents(cx, NULL, NULL));
    REFUSED(wn_load_contents_with(cx, NULL, NULL, 0));
    REFUSED(wn_format_of(cx, NULL, &(wn_format){0}));
    wn_tensor *(*const plain[])(wn_context *, const wn_tensor *) = {wn_clone, wn_contiguous, wn_centroids,
                                                                    wn_codes};
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++) REFUSED(plain[i](cx, NULL));
    for (int i = 0; i < 2; i++) {
        const wn_tensor *a = i ? x : NULL, *b = i ? NULL : x;
        REFUSED(wn_shares_memory(cx, a, b, &answer));
        REFUSED(wn_equal(cx, a, b, &answer));
        REFUSED(wn_allclose(cx, a, b, 0, 0, false, &answer));
        REFUSED(wn_isclose(cx, a, b, 0, 0, false));
        REFUSED(wn_matmul(cx, a, b));
        REFUSED(wn_searchsorted(cx, a, b, false));
        REFUSED(wn_bucketize(cx, a, b, false));
        REFUSED(wn_cat(cx, 2, PAIR(a, b), 1));
        REFUSED(wn_stack(cx, 2, PAIR(a, b), 1));
        REFUSED(wn_apply(cx, wn_op_find("add"), 2, PAIR(a, b)));
        REFUSED(wn_apply_into(cx, x, wn_op_find("add"), 2, PAIR(a, b)));
    }
}

static void null_into_views(void) {
    wn_tensor *(*const listed[])(wn_context *, const wn_tensor *, int, const int64_t *) = {
        wn_view, wn_reshape, wn_squeeze, wn_permute, wn_expand, wn_flip, wn_unravel_index};
    for (size_t i = 0; i < sizeof listed / sizeof *listed; i++) REFUSED(listed[i](cx, NULL, 1, one));
    REFUSED(wn_footprint(cx, NULL, x));
    REFUSED(wn_footprint(cx, x, NULL));
    REFUSED(wn_flatten(cx, NULL, 1, 1));
    REFUSED(wn_narrow(cx, NULL, 1, 1, 1));
    REFUSED(wn_select(cx, NULL, 1, 1));
    REFUSED(wn_transpose(cx, NULL, 1, 1));
    REFUSED(wn_unfold(cx, NULL, 1, 1, 1));
    REFUSED(wn_diagonal(cx, NULL, 0, 1, 2));
    REFUSED(wn_index(cx, NULL, 1, &(wn_key){.kind = WN_KEY_ELLIPSIS}));
    REFUSED(wn_index(cx, x, 1, &(wn_key){.kind = WN_KEY_TENSOR}));
}

static void null_into_selections(void) {
    wn_tensor *(*const indexed[])(wn_context *, const wn_tensor *, int64_t, const wn_tensor *) = {
        wn_index_view, wn_gather_view, wn_index_select, wn_gather};
    wn_tensor *more[WN_MAX_DIMS];
    for (int i = 0; i < 2; i++) {
        const wn_tensor *a = i ? x : NULL, *index = i ? NULL : ids, *m = i ? NULL : mask;
        for (size_t f = 0; f < sizeof indexed / sizeof *indexed; f++) REFUSED(indexed[f](cx, a, 1, index));
        REFUSED(wn_take(cx, a, index));
        REFUSED(wn_take_along_dim(cx, a, index, 1));
        REFUSED(wn_codebook(cx, a, index, WN_ABSENT));
        REFUSED(wn_repeat_interleave(cx, a, index, 1, WN_ABSENT));
        REFUSED(wn_segment_reduce(cx, a, WN_COMBINE_SUM, index));
        REFUSED(wn_segment_softmax(cx, a, index));
        REFUSED(wn_segment_log_softmax(cx, a, index));
        REFUSED(wn_segment_cumsum(cx, a, index));
        wn_tensor *heads = a ? wn_reshape(cx, a, 3, (const int64_t[]){3, 1, 1}) : NULL;
        REFUSED(wn_packed_attention(cx, heads, heads, heads, index, NULL, false, NULL));
        wn_release(heads);
        REFUSED(wn_layer_norm(cx, a, 1, NULL, NULL, NULL, 0));
        REFUSED(wn_rms_norm(cx, a, 1, NULL, NULL, 0));
        REFUSED(wn_masked_view(cx, a, m, WN_ABSENT));
        REFUSED(wn_masked_select(cx, a, m, WN_ABSENT));
        REFUSED(wn_masked_select_bound(cx, a, m, 2, more));
        REFUSED(wn_masked_softmax(cx, a, m, 1));
    }
    REFUSED(wn_nonzero(cx, NULL, WN_ABSENT, more));
    REFUSED(wn_nonzero_static(cx, NULL, 2, 0, more));
    REFUSED(wn_sequence_mask(cx, NULL, 2, false));
}

static void null_into_computations(void) {
    wn_tensor *(*const numbered[])(wn_context *, const wn_tensor *, int64_t) = {
        wn_unsqueeze, wn_tril, wn_triu, wn_softmax, wn_log_softmax, wn_argwhere, wn_repeat_positions};
    for (size_t i = 0; i < sizeof numbered / sizeof *numbered; i++) REFUSED(numbered[i](cx, NULL, 1));
    wn_tensor *(*const reductions[])(wn_context *, const wn_tensor *, const wn_over *) = {
        wn_amin, wn_amax, wn_argmin, wn_argmax, wn_any, wn_all, wn_count_nonzero};
    for (size_t i = 0; i < sizeof reductions / sizeof *reductions; i++)
        REFUSED(reductions[i](cx, NULL, NULL));
    wn_tensor *more[2];
    REFUSED(wn_lazy(cx, NULL));
    REFUSED(wn_read_only(cx, NULL));
    REFUSED(wn_logsumexp(cx, NULL, NULL));
    REFUSED(wn_cumprod(cx, NULL, 1, NULL));
    REFUSED(wn_logcumsumexp(cx, NULL, 1));
    REFUSED(wn_cummin(cx, NULL, 1, more));
    REFUSED(wn_cummax(cx, NULL, 1, more));
    REFUSED(wn_sum(cx, NULL, NULL, NULL));
    REFUSED(wn_prod(cx, NULL, NULL, NULL));
    REFUSED(wn_mean(cx, NULL, NULL, NULL));
    REFUSED(wn_var(cx, NULL, NULL, 1));
    REFUSED(wn_std(cx, NULL, NULL, 1));
    REFUSED(wn_min_along(cx, NULL, 1, false, more));
    REFUSED(wn_max_along(cx, NULL, 1, false, more));
    REFUSED(wn_cumsum(cx, NULL, 1, NULL));
    REFUSED(wn_sort(cx, NULL, 1, false, more));
    REFUSED(wn_argsort(cx, NULL, 1, false));
    REFUSED(wn_topk(cx, NULL, 1, 1, true, more));
    REFUSED(wn_kthvalue(cx, NULL, 1, 1, false, more));
    REFUSED(wn_unique(cx, NULL, &more[0], &more[1]));
    REFUSED(wn_bincount(cx, NULL, x, 0));
}

static void null_into_writes(void) {
    wn_tensor *number = wn_number(cx, wn_real(1));
    const wn_key all = {.kind = WN_KEY_ELLIPSIS};
    REFUSED(wn_fill(cx, NULL, wn_real(1)));
    REFUSED(wn_set(cx, NULL, one, wn_real(1)));
    REFUSED(wn_apply_into(cx, NULL, wn_op_find("add"), 2, PAIR(x, x)));
    REFUSED(wn_assign(cx, x, 1, &(wn_key){.kind = WN_KEY_TENSOR}, x));
    for (int i = 0; i < 3; i++) {
        wn_tensor *target = i == 0 ? NULL : x, *source = i == 1 ? NULL : x;
        const wn_tensor *index = i == 2 ? NULL : ids, *m = i == 2 ? NULL : mask;
        REFUSED(wn_masked_fill(cx, target, m, source ? number : NULL));
        REFUSED(wn_masked_scatter(cx, target, m, source));
        REFUSED(wn_scatter(cx, target, 1, index, source, WN_COMBINE_SUM, true));
        REFUSED(wn_index_scatter(cx, target, 1, index, source, WN_COMBINE_SUM, true));
        if (target && source) continue;
        REFUSED(wn_copy(cx, target, source));
        REFUSED(wn_swap(cx, target, source));
        REFUSED(wn_assign(cx, target, 1, &all, source));
    }
    wn_release(number);
}

static void refuse_null_tensors(void) {
    null_into_tensors();
    null_into_views();
    null_into_selections();
    null_into_computations();
    null_into_writes();
}

static void keep_earlier_reason(void) {
    earlier = "the first failure";
    wn_fail(cx, WN_ERROR_ARGUMENT, "%s", earlier);
    refuse_null_tensors();
    earlier = NULL;
    wn_clear_error(cx);
}

static void refuse_null_lists(void) {
    wn_scalar value;
    REFUSED(wn_empty(cx, WN_CPU, WN_INT8, 1, NULL));
    REFUSED(wn_view(cx, x, 1, NULL));
    REFUSED(wn_reshape(cx, x, 1, NULL));
    REFUSED(wn_expand(cx, x, 1, NULL));
    REFUSED(wn_permute(cx, x, 1, NULL));
    REFUSED(wn_flip(cx, x, 1, NULL));
    REFUSED(wn_unravel_index(cx, ids, 1, NULL));
    REFUSED(wn_index(cx, x, 1, NULL));
    REFUSED(wn_assign(cx, x, 1, NULL, x));
    REFUSED(wn_get(cx, x, NULL, &value));
    REFUSED(wn_set(cx, x, NULL, wn_real(1)));
    REFUSED(wn_cat(cx, 1, NULL, 1));
    REFUSED(wn_stack(cx, 1, NULL, 1));
    REFUSED(wn_apply(cx, wn_op_find("neg"), 1, NULL));
    REFUSED(wn_apply_into(cx, x, wn_op_find("neg"), 1, NULL));
    REFUSED(wn_sum(cx, x, &(wn_over){.count = 1}, NULL));
    EXPECT(wn_op_find(NULL) == -1);
}

static void make_with(wn_device device, wn_dtype dtype) {
    REFUSED(wn_empty(cx, device, dtype, 1, one));
    REFUSED(wn_full(cx, device, dtype, 1, one, wn_integer(1)));
    REFUSED(wn_arange(cx, device, dtype, wn_integer(1), wn_integer(2), wn_integer(1)));
    REFUSED(wn_linspace(cx, device, dtype, 0, 1, 2));
    REFUSED(wn_eye(cx, device, dtype, 2, 2));
    REFUSED(wn_rand(cx, device, dtype, 1, one));
    REFUSED(wn_randn(cx, device, dtype, 1, one));
    REFUSED(wn_randint(cx, device, dtype, 1, one, 0, 1));
    REFUSED(wn_randperm(cx, device, dtype, 2));
}

static void use_bad_dtype(wn_dtype dtype) {
    const wn_scalar value = {dtype, 1, 1};
    make_with(WN_CPU, dtype);
    EXPECT(wn_dtype_size(dtype) == 0 && strcmp(wn_dtype_name(dtype), "unknown") == 0);
    REFUSED(wn_to_dtype(cx, x, dtype));
    REFUSED(wn_sum(cx, x, NULL, &dtype));
    REFUSED(wn_prod(cx, x, NULL, &dtype));
    REFUSED(wn_mean(cx, x, NULL, &dtype));
    REFUSED(wn_cumsum(cx, x, 1, &dtype));
    REFUSED(wn_load(cx, "missing/x.csv", &(wn_load_options){.dtype = &dtype}));
    REFUSED(wn_number(cx, value));
    REFUSED(wn_fill(cx, x, value));
    REFUSED(wn_set(cx, x, one, value));
    REFUSED(wn_full(cx, WN_CPU, WN_INT8, 1, one, value));
    REFUSED(wn_arange(cx, WN_CPU, WN_INT8, value, wn_integer(2), wn_integer(1)));
}

static void use_bad_device(wn_device device) {
    make_with(device, WN_FLOAT32);
    EXPECT(wn_memory(cx, device).peak == 0 && strcmp(wn_device_name(device), "unknown") == 0);
    REFUSED(wn_to_device(cx, x, device));
    REFUSED(wn_device_available(cx, device));
    REFUSED(wn_synchronize(cx, device));
    REFUSED(wn_load(cx, "missing/x.npy", &(wn_load_options){.device = device}));
}

static void refuse_bad_enums(void) {
    const unsigned bad_flags[] = {1U << 20, WN_QUOTES | WN_NO_QUOTES, WN_COMMENTS | WN_NO_COMMENTS};
    for (size_t i = 0; i < sizeof bad_flags / sizeof *bad_flags; i++)
        EXPECT(!wn_load_contents_with(cx, "missing/x.csv", NULL, bad_flags[i]) &&
               strstr(wn_last_error(cx), "table flags"));
    const int bad[] = {-1, 1000, INT32_MAX, INT32_MIN};
    use_bad_dtype((wn_dtype)WN_DTYPE_COUNT);
    use_bad_device((wn_device)WN_DEVICE_COUNT);
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        use_bad_dtype(bad[i]);
        use_bad_device(bad[i]);
        EXPECT(!wn_op_name(bad[i]) && wn_op_arity(bad[i]) == 0);
        REFUSED(wn_apply(cx, bad[i], 2, PAIR(x, x)));
        REFUSED(wn_apply_into(cx, x, bad[i], 2, PAIR(x, x)));
        REFUSED(wn_scatter(cx, x, 1, ids, x, bad[i], true));
        REFUSED(wn_index_scatter(cx, x, 1, ids, x, bad[i], true));
        REFUSED(wn_segment_reduce(cx, x, bad[i], ids));
        EXPECT(!wn_index(cx, x, 1, &(wn_key){.kind = bad[i]}) && wn_last_status(cx) != WN_OK);
        wn_clear_error(cx);
    }
    REFUSED(wn_set_num_threads(cx, 0));
    REFUSED(wn_set_num_threads(cx, INT64_MAX));
    REFUSED(wn_set_memory_limit(cx, -1));
}

int main(int count, char **words) {
    static const host_case cases[] = {
        {"refuses a NULL tensor in any place", refuse_null_tensors},
        {"keeps the earlier reason through a chain of calls", keep_earlier_reason},
        {"refuses NULL for a list that is not empty", refuse_null_lists},
        {"refuses numbers outside an enum", refuse_bad_enums},
        {0}};
    cx = wn_context_new();
    x = wn_full(cx, WN_CPU, WN_FLOAT32, 1, SIZES(3), wn_real(2));
    ids = wn_full(cx, WN_CPU, WN_INT64, 1, SIZES(3), wn_integer(1));
    mask = wn_full(cx, WN_CPU, WN_BOOL, 1, SIZES(3), wn_boolean(true));
    int status = run_cases(cases, count, words);
    EXPECT(total_of(cx, x) == 6);
    wn_release(mask);
    wn_release(ids);
    wn_release(x);
    EXPECT(wn_live_bytes(cx) == 0);
    wn_context_free(cx);
    return status;
}

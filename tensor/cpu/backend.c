/* The CPU's table. Its memory is the host's, so transfers are copies and there is nothing to wait for. */
#include "cpu/backend.h"

#include "core/allocator.h"

static void *allocate(size_t bytes, void *stream) {
    (void)stream;
    return wn_host_allocate(bytes);
}

static void release(void *memory, size_t bytes, void *stream) {
    (void)stream;
    wn_host_release(memory, bytes);
}

static bool order(wn_context *cx, void *later, void *earlier) {
    (void)cx, (void)later, (void)earlier;
    return true;
}

static bool transfer(wn_context *cx, void *to, const void *from, size_t bytes) {
    (void)cx;
    memcpy(to, from, bytes);
    return true;
}

static bool synchronize(wn_context *cx) {
    (void)cx;
    return true;
}

static void forget(wn_context *cx) {
    (void)cx;
}

const wn_backend wn_cpu_backend = {
    .device = WN_CPU,
    .is_host = true,
    .allocate = allocate,
    .release = release,
    .cached_bytes = wn_host_cached_bytes,
    .empty_cache = wn_host_empty_cache,
    .upload = transfer,
    .download = transfer,
    .synchronize = synchronize,
    .order = order,
    .forget = forget,
    .copy = wn_cpu_copy,
    .apply = wn_cpu_apply,
    .generate = wn_cpu_generate,
    .check = wn_cpu_check,
    .pack_index = wn_cpu_pack_index,
    .pack_mask = wn_cpu_pack_mask,
    .locate = wn_cpu_locate,
    .find_repeat = wn_cpu_find_repeat,
    .compress = wn_cpu_compress,
    .decompress = wn_cpu_decompress,
    .coordinates = wn_cpu_coordinates,
    .sequence_mask = wn_cpu_sequence_mask,
    .scatter = wn_cpu_scatter,
    .reduce = wn_cpu_reduce,
    .reduce_segments = wn_cpu_reduce_segments,
    .scan = wn_cpu_scan,
    .softmax = wn_cpu_softmax,
    .sort = wn_cpu_sort,
    .search = wn_cpu_search,
    .gemm = wn_cpu_gemm,
    .within_segments = wn_cpu_within_segments,
    .normalize = wn_cpu_normalize,
    .attend = wn_cpu_attend,
};

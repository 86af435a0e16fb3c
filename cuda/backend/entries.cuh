/* The entries of the table. core/backend.h says what each one does. */
#ifndef WN_CUDA_ENTRIES_CUH
#define WN_CUDA_ENTRIES_CUH

#include "runtime/runtime.cuh"

/* Each prepares its file's share of the process's state, and may be called again if it fails. */
cudaError_t open_pool(int device);
cudaError_t open_staging();
cudaError_t open_faults();

/* Frees what was released while the stream was capturing. */
void release_postponed(cudaStream_t stream);

/* Fails if the plug-in holds no code that the current device can run. */
cudaError_t probe_kernels();

namespace entry {

void *allocate(size_t bytes, void *stream);
void release(void *memory, size_t bytes, void *stream);
int64_t cached_bytes();
void empty_cache();
bool upload(wn_context *cx, void *to, const void *from, size_t bytes);
bool download(wn_context *cx, void *to, const void *from, size_t bytes);
bool synchronize(wn_context *cx);
bool order(wn_context *cx, void *later, void *earlier);
void forget(wn_context *cx);
bool copy(wn_context *cx, const wn_array *out, const wn_array *in);
bool apply(wn_context *cx, wn_op op, wn_dtype compute, const wn_array *out, const wn_array *inputs);
bool generate(wn_context *cx, const wn_array *out, const wn_sequence *sequence);
bool check(wn_context *cx, const wn_array *values, const wn_rule *rule);
bool pack_index(wn_context *cx, const wn_map *out, const wn_array *index, const wn_rule *rule);
bool pack_mask(wn_context *cx, const wn_map *out, const wn_array *mask, const wn_rule *rule, int64_t *count);
bool locate(wn_context *cx, const wn_map *out, const wn_layout *layout, const wn_selection *rows,
            const wn_map *through);
bool find_repeat(wn_context *cx, const wn_layout *layout, int64_t span, bool *found);
bool compress(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows);
bool decompress(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows);
bool coordinates(wn_context *cx, const wn_array *out, const wn_map *bitmap, const int64_t *shape,
                 int64_t fill);
bool sequence_mask(wn_context *cx, const wn_array *out, const wn_array *lengths, bool time_major,
                   const wn_rule *rule);
bool scatter(wn_context *cx, wn_combine how, const wn_array *out, const wn_array *in);
bool reduce(wn_context *cx, wn_reduction how, double correction, const wn_array *out, const wn_array *in,
            uint32_t dims);
bool reduce_segments(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in,
                     const wn_array *ends);
bool scan(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in, int dim);
bool softmax(wn_context *cx, const wn_array *out, const wn_array *in, const wn_array *mask, int dim,
             bool logarithm);
bool sort(wn_context *cx, const wn_array *values, const wn_array *positions, const wn_array *in,
          bool descending);
bool search(wn_context *cx, const wn_array *out, const wn_array *values, const wn_array *boundaries,
            bool right);
bool gemm(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b);
bool within_segments(wn_context *cx, wn_segment_op op, const wn_array *out, const wn_array *in,
                     const wn_array *ends);
bool normalize(wn_context *cx, const wn_norm *call);
bool attend(wn_context *cx, const wn_attention *call);

} // namespace entry

#endif

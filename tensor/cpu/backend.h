/* The CPU backend and its entries, which core/backend.h describes. */
#ifndef WN_CPU_BACKEND_H
#define WN_CPU_BACKEND_H

#include "core/backend.h"

extern const wn_backend wn_cpu_backend;

bool wn_cpu_copy(wn_context *cx, const wn_array *out, const wn_array *in);
bool wn_cpu_apply(wn_context *cx, wn_op op, wn_dtype compute, const wn_array *out, const wn_array *inputs);
bool wn_cpu_generate(wn_context *cx, const wn_array *out, const wn_sequence *sequence);
bool wn_cpu_check(wn_context *cx, const wn_array *values, const wn_rule *rule);
bool wn_cpu_pack_index(wn_context *cx, const wn_map *out, const wn_array *index, const wn_rule *rule);
bool wn_cpu_pack_mask(wn_context *cx, const wn_map *out, const wn_array *mask, const wn_rule *rule,
                      int64_t *count);
bool wn_cpu_locate(wn_context *cx, const wn_map *out, const wn_layout *layout, const wn_selection *rows,
                   const wn_map *through);
bool wn_cpu_find_repeat(wn_context *cx, const wn_layout *layout, int64_t span, bool *found);
bool wn_cpu_compress(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows);
bool wn_cpu_decompress(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows);
bool wn_cpu_coordinates(wn_context *cx, const wn_array *out, const wn_map *bitmap, const int64_t *shape,
                        int64_t fill);
bool wn_cpu_sequence_mask(wn_context *cx, const wn_array *out, const wn_array *lengths, bool time_major,
                          const wn_rule *rule);
bool wn_cpu_scatter(wn_context *cx, wn_combine how, const wn_array *out, const wn_array *in);
bool wn_cpu_reduce(wn_context *cx, wn_reduction how, double correction, const wn_array *out,
                   const wn_array *in, uint32_t dims);
bool wn_cpu_reduce_segments(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in,
                            const wn_array *ends);
bool wn_cpu_scan(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in, int dim);
bool wn_cpu_softmax(wn_context *cx, const wn_array *out, const wn_array *in, const wn_array *mask, int dim,
                    bool logarithm);
bool wn_cpu_sort(wn_context *cx, const wn_array *values, const wn_array *positions, const wn_array *in,
                 bool descending);
bool wn_cpu_search(wn_context *cx, const wn_array *out, const wn_array *values, const wn_array *boundaries,
                   bool right);
bool wn_cpu_gemm(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b);
bool wn_cpu_within_segments(wn_context *cx, wn_segment_op op, const wn_array *out, const wn_array *in,
                            const wn_array *ends);
bool wn_cpu_normalize(wn_context *cx, const wn_norm *call);
bool wn_cpu_attend(wn_context *cx, const wn_attention *call);

#endif

/* Ranges and random numbers on the CPU: each task makes its own stretch of the sequence. */
#include "cpu/elementwise/kernels/generate.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/pool.h"

enum { TASK_ELEMENTS = 32 * WN_TILE };

typedef struct generate_job {
    const wn_sequence *sequence;
    char *data;
    wn_dtype dtype;
    int64_t length;
} generate_job;

static void generate_stretch(void *argument, int64_t task, int worker) {
    (void)worker;
    const generate_job *job = argument;
    const wn_generate_kernels *kernels = WN_CHOSEN(wn_generate_portable, wn_generate_avx2);
    int64_t end = wn_min((task + 1) * TASK_ELEMENTS, job->length);
    wn_tile tile;
    for (int64_t first = task * TASK_ELEMENTS; first < end; first += WN_TILE) {
        int count = (int)wn_min(WN_TILE, end - first);
        wn_dtype made = kernels->make(job->sequence, first, count, job->dtype, &tile);
        wn_cast(job->data + first * wn_width(job->dtype), job->dtype, &tile, made, count);
    }
}

bool wn_cpu_generate(wn_context *cx, const wn_array *out, const wn_sequence *sequence) {
    generate_job job = {sequence, out->data + out->layout.offset * wn_width(out->dtype), out->dtype,
                        wn_layout_numel(&out->layout)};
    return wn_parallel(cx, wn_ceil_div(job.length, TASK_ELEMENTS), generate_stretch, &job);
}

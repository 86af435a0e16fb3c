/* Each vector is rounded once, and then each task takes some rows of the matrix. */
#include "cpu/matmul/int8.h"

#include "core/matrices.h"
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/matmul/panel.h"
#include "cpu/pool.h"

/* A small layer is a few microseconds of work, which must still be shared evenly. Sizes count weights. */
enum { SMALLEST_TASK = 1 << 15, LARGEST_TASK = 1 << 19, ENOUGH_TASKS = 8 };

typedef struct job {
    wn_matrices matrix;
    wn_rounded_vector vector;
    float *out;
    int64_t task_rows;
} job;

static const wn_int8_kernels *kernels(void) {
    return WN_CHOSEN_OF_THREE(wn_int8_portable, wn_int8_avx2, wn_int8_avx512);
}

bool wn_cpu_suits_int8(const wn_array *matrix) {
    const wn_layout *layout = &matrix->layout;
    if (!kernels()->dots || wn_compute_dtype(matrix->dtype) != WN_FLOAT32 || !wn_has_coded_lines(layout, 1))
        return false;
    const wn_term *codes = &layout->terms[0];
    return codes->map.bits < 8 && codes->offset % 8 == 0 && codes->strides[0] % 8 == 0 &&
           layout->shape[1] % WN_ROUNDED_BLOCK == 0;
}

static void multiply_rows(void *context, int64_t task, int worker) {
    (void)worker;
    const job *j = context;
    const int64_t *shape = j->matrix.array.layout.shape, first = task * j->task_rows;
    wn_coded_walk walk;
    wn_coded_walk_begin(&walk, &j->matrix,
                        &(wn_region){0, first, wn_min(j->task_rows, shape[0] - first), 0, shape[1]});
    while (wn_coded_walk_next(&walk)) kernels()->dots(&walk.run, &j->vector, j->out + first + walk.line);
}

bool wn_cpu_linear_int8(wn_context *cx, float *out, const float *vectors, int64_t count,
                        const wn_array *matrix) {
    int64_t rows = wn_matrix_rows(matrix), columns = wn_matrix_columns(matrix);
    size_t pairs = (size_t)wn_ceil_div(columns / WN_ROUNDED_BLOCK, 2);
    WN_OWNED_STORAGE wn_storage *blocks =
        wn_storage_new(cx, &wn_cpu_backend, pairs * 2 * sizeof(wn_rounded_block));
    if (!blocks) return false;
    job j;
    wn_array_copy(&j.matrix.array, matrix);
    wn_matrices_prepare(&j.matrix, WN_FLOAT32, false, false);
    j.vector.blocks = (wn_rounded_block *)blocks->data;
    int64_t task = wn_min(wn_max(rows * columns / ENOUGH_TASKS, SMALLEST_TASK), LARGEST_TASK);
    j.task_rows = wn_ceil_div(rows, wn_ceil_div(rows * columns, task));
    for (int64_t v = 0; v < count; v++) {
        kernels()->round(vectors + v * columns, columns, matrix->layout.terms[0].map.bits, &j.vector);
        j.out = out + v * rows;
        if (!wn_parallel(cx, wn_ceil_div(rows, j.task_rows), multiply_rows, &j)) return false;
    }
    return true;
}

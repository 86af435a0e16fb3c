/* With H = U'U, a row's loss is the sum over j of (sum over i >= j of U[j][i] e[i])^2. Choosing codes from
 * the last input to the first, each can cancel its term but for its own rounding, as in GPTQ. */
#include "cpu/cluster/hessian.h"

#include "cpu/backend.h"
#include "cpu/iterator/iterator.h"
#include "cpu/matmul/blas.h"

#include <math.h>
#include <stdlib.h>

/* A diagonal entry grows by this share of itself and of the median one, so that directions which the inputs
 * happened not to take are not free. The mean would let one huge input drown the others. */
static const double DAMPING = 0.01;

/* Beyond any rounding, relative to the geometric mean of the two diagonal entries. */
static const double MOST_ASYMMETRY = 0.02;

typedef struct input {
    double activity;
    int64_t position;
} input;

static int by_activity(const void *left, const void *right) {
    const input *a = left, *b = right;
    if (a->activity != b->activity) return a->activity < b->activity ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

static bool fail_indefinite(wn_context *cx) {
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "hessian is not positive semidefinite, as x:t():matmul(x) of the layer's inputs would be");
}

static bool check_entries(wn_context *cx, const double *h, int64_t n) {
    for (int64_t i = 0; i < n * n; i++) {
        if (isfinite(h[i])) continue;
        return wn_fail(cx, WN_ERROR_ARGUMENT, "hessian must be finite, but has %g at position [%lld, %lld]",
                       isnan(h[i]) ? NAN : h[i], (long long)i / n + 1, (long long)i % n + 1);
    }
    for (int64_t i = 0; i < n; i++) {
        if (h[i * n + i] < 0) return fail_indefinite(cx);
        for (int64_t j = 0; j < i; j++) {
            double allowed = MOST_ASYMMETRY * sqrt(h[i * n + i]) * sqrt(h[j * n + j]);
            if (fabs(h[i * n + j] - h[j * n + i]) <= allowed) continue;
            return wn_fail(cx, WN_ERROR_ARGUMENT,
                           "hessian must be symmetric, but has %g at position [%lld, %lld] and %g opposite",
                           h[i * n + j], (long long)i + 1, (long long)j + 1, h[j * n + i]);
        }
    }
    return true;
}

/* Sets the order and the matrix. Inputs that were all zero give the identity. */
static void reorder_and_damp(wn_hessian *hessian, const double *h, input *inputs) {
    int64_t n = hessian->size, idle = 0;
    for (int64_t j = 0; j < n; j++) inputs[j] = (input){h[j * n + j], j};
    qsort(inputs, (size_t)n, sizeof *inputs, by_activity);
    while (idle < n && inputs[idle].activity == 0) idle++;
    double largest = idle < n ? inputs[n - 1].activity : 1;
    double median = idle < n ? fmax(inputs[(idle + n) / 2].activity / largest, 1e-20) : 1;
    for (int64_t j = 0; j < n; j++) {
        hessian->order[j] = inputs[j].position;
        hessian->ranks[inputs[j].position] = j;
    }
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i <= j; i++) {
            double entry = h[hessian->order[j] * n + hessian->order[i]] / largest;
            if (i == j) entry += DAMPING * (entry + median);
            hessian->matrix[j * n + i] = hessian->matrix[i * n + j] = (float)entry;
        }
    }
}

static bool factorize(wn_context *cx, wn_hessian *hessian, double *u) {
    int64_t n = hessian->size;
    bool is_definite = true;
    for (int64_t i = 0; i < n * n; i++) u[i] = hessian->matrix[i];
    if (!wn_blas_cholesky(cx, u, (int)n, &is_definite)) return false;
    for (int64_t j = 0; j < n; j++) {
        double pivot = u[j * n + j];
        if (!is_definite || !(pivot > 0)) return fail_indefinite(cx);
        hessian->costs[hessian->order[j]] = pivot * pivot;
        for (int64_t i = 0; i < n; i++)
            hessian->feedback[j * n + i] = i > j ? (float)(u[j * n + i] / pivot) : 0;
    }
    return true;
}

bool wn_hessian_prepare(wn_context *cx, wn_hessian *hessian, const wn_array *given) {
    int64_t n = given->layout.shape[0];
    size_t bytes = (size_t)(n * n + 3 * n) * sizeof(double);
    *hessian = (wn_hessian){.storage = wn_storage_new(cx, &wn_cpu_backend, bytes), .size = n};
    WN_OWNED_STORAGE wn_storage *scratch =
        hessian->storage ? wn_storage_new(cx, &wn_cpu_backend, bytes) : NULL;
    if (!scratch) return false;
    hessian->order = (int64_t *)hessian->storage->data;
    hessian->ranks = hessian->order + n;
    hessian->costs = (double *)(hessian->ranks + n);
    hessian->matrix = (float *)(hessian->costs + n);
    hessian->feedback = hessian->matrix + n * n;
    double *h = (double *)scratch->data;
    wn_iterator entries;
    wn_iterator_open(&entries, given);
    wn_iterator_fetch(&entries, 0, n * n, WN_FLOAT64, h);
    if (!check_entries(cx, h, n)) return false;
    reorder_and_damp(hessian, h, (input *)(h + n * n));
    return factorize(cx, hessian, h);
}

/* Clustering a layer's weights w so that its outputs change least: the sum over rows of e H e', where e is a
 * row's error and H the Hessian, X'X of the layer's inputs. Everything here is on the host. */
#ifndef WN_CPU_CLUSTER_HESSIAN_H
#define WN_CPU_CLUSTER_HESSIAN_H

#include "core/storage.h"

/* A damped Hessian, scaled to a largest diagonal entry near 1. Its inputs are reordered, the least active
 * first. */
typedef struct wn_hessian {
    wn_storage *storage; /* owns the rest */
    int64_t size;
    int64_t *order;  /* input j here is the caller's order[j] */
    int64_t *ranks;  /* the inverse */
    float *matrix;   /* [size, size] */
    float *feedback; /* [size, size]: above the diagonal, how much of input i's error input j makes up for */
    double *costs;   /* in the caller's order: what is left of an input's squared error after feedback */
} wn_hessian;

/* `given` is [size, size], and is checked. Release the storage even after a failure. */
bool wn_hessian_prepare(wn_context *cx, wn_hessian *hessian, const wn_array *given);

typedef struct wn_hessian_problem {
    const wn_hessian *hessian;
    const char *values; /* [rows, size], finite */
    wn_dtype dtype;
    const double *row_weights; /* NULL, or one every `weight_step` */
    int64_t weight_step, rows, group, k;
    bool keep_zeros;
    double *centroids; /* [groups, k]: a start, and then the result. They ascend and are values of `dtype`. */
    uint16_t *codes;   /* [rows, size], from 0 and in the Hessian's order: the result */
} wn_hessian_problem;

bool wn_hessian_solve(wn_context *cx, const wn_hessian_problem *problem);

#endif

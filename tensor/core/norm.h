/* Layer and RMS normalisation, as a backend is asked for them. A row is `width` elements that follow one
 * another in row-major order, and out = (in - mean) / sqrt(mean of (in - mean)^2 + eps) * weight + bias. */
#ifndef WN_CORE_NORM_H
#define WN_CORE_NORM_H

#include "core/backend.h"

struct wn_norm {
    const wn_array *out, *in; /* of one shape and float dtype; `out` is dense */
    /* NULL, or one dense row of the compute dtype. */
    const wn_array *weight, *bias;
    int64_t width;
    double eps;
    bool is_centred; /* if not, the mean is taken to be 0 */

    /* NULL in the forward pass. Otherwise it is the result's gradient, in the compute dtype, `out` takes
     * in's, and the dense float64 `sums`, [parts, 2, width], takes the gradients of the weight and of the
     * bias. Part p covers ceil(rows / parts) rows from p times that many, and none is empty. */
    const wn_array *gradient, *sums;
};

#endif

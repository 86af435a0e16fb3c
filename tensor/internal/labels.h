/* For the binding alone. These are exported because it may be another library, but they are not promised. */
#ifndef WN_INTERNAL_LABELS_H
#define WN_INTERNAL_LABELS_H

#include "winnow/types.h"

/* Fails unless each label is an integer from 1 to `classes`. CUDA reports a bad one at its next wait. */
WN_API bool wn_check_labels(wn_context *cx, const wn_tensor *labels, int64_t classes);

#endif

/* The operations that Python calls by name, each a few calls of the engine. Positions here start at 0. */
#ifndef VM_PYTHON_OPERATIONS_H
#define VM_PYTHON_OPERATIONS_H

#include "winnow.h"

enum { PY_MOST_TENSORS = 4, PY_MOST_INTEGERS = 4, PY_MOST_RESULTS = 2, PY_MOST_HELD = 16 };

/* It owns all its tensors. An integer that was None is WN_ABSENT. */
typedef struct py_operands {
    wn_context *cx;
    wn_tensor *tensors[PY_MOST_TENSORS];
    int64_t integers[PY_MOST_INTEGERS];
    wn_tensor *results[PY_MOST_RESULTS];
    wn_tensor *held[PY_MOST_HELD];
    int held_count;
} py_operands;

typedef struct py_operation {
    const char *name, *label;
    /* Gives the first result, and stores any other. */
    wn_tensor *(*run)(py_operands *operands);
    int tensor_count, integer_count, result_count;
} py_operation;

/* NULL if there is none. */
const py_operation *py_find_operation(const char *name);

#endif

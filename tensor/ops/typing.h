/* Which dtypes an elementwise operation reads, computes in and gives. The rules are PyTorch's, except that
 * integers compare exactly, and that a Lua number is never wrapped where that would change a quotient or a
 * shift. */
#ifndef WN_OPS_TYPING_H
#define WN_OPS_TYPING_H

#include "core/op_list.h"
#include "core/tensor.h"

typedef struct wn_op_traits {
    const char *name;
    int kinds;
    wn_typing typing;
    bool in_place;
} wn_op_traits;

extern const wn_op_traits wn_op_table[WN_OP_COUNT];

typedef struct wn_signature {
    wn_op op;        /* perhaps another that means the same for these inputs */
    wn_dtype common; /* inputs are first rounded or wrapped to this */
    wn_dtype result; /* may be narrower, or bool */
} wn_signature;

static inline bool wn_promotes_as_number(const wn_tensor *x) {
    return x->is_number || x->stands_for_number;
}

/* Tensors with dimensions decide; those with none, and then numbers, count only if of a higher kind. */
wn_dtype wn_common_dtype(int count, const wn_tensor *const *inputs);

/* Whether a wn_number is exactly an int64, as 3 and 3.0 are. */
bool wn_number_is_whole(const wn_tensor *number);

/* Fails if the operation does not take such inputs. */
bool wn_find_signature(wn_context *cx, wn_signature *signature, wn_op op, const wn_tensor *const *inputs);

/* wn_apply for any row of the list, named or not, with as many inputs as it takes. */
wn_tensor *wn_apply_row(wn_context *cx, wn_op op, const wn_tensor *const *inputs);

/* The same as an expression, even if no input is one. At least one must be more than a number. */
wn_tensor *wn_lazy_row(wn_context *cx, wn_op op, const wn_tensor *const *inputs);

#endif

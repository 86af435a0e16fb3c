/* The one list of elementwise operations. It drives the enum, the names, the type rules, every backend's
 * loops and the Lua methods. The order of its rows means nothing.
 *
 * A row is X(id, name, meaning, arity, kinds, typing, in_place). Its meaning is in core/op_math.h; a backend
 * is never asked to compute it in a dtype that is not of its kinds; `in_place` is whether there is a NAME_
 * too. */
#ifndef WN_CORE_OP_LIST_H
#define WN_CORE_OP_LIST_H

#include "core/dtype.h"

/* How the inputs' common dtype gives the one computed in, and the result's. */
typedef enum wn_typing {
    WN_KEEPS,    /* both are the common dtype */
    WN_DIVIDES,  /* the same, and an integer divisor must not be zero */
    WN_CHOOSES,  /* the same, but the first input is a bool condition, which has no say */
    WN_TO_FLOAT, /* bool and integers become float32 */
    WN_TO_BOOL,  /* every input becomes bool */
    WN_TESTS     /* the result is bool */
} wn_typing;

/* clang-format off */
#define WN_NAMED_OPS(X) \
    X(WN_OP_NEG,          "neg",                 wn_op_neg,          1, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_ABS,          "abs",                 wn_op_abs,          1, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_SIGN,         "sign",                wn_op_sign,         1, WN_ALL_KINDS, WN_KEEPS,    true) \
    X(WN_OP_SQUARE,       "square",              wn_op_square,       1, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_RELU,         "relu",                wn_op_relu,         1, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_FLOOR,        "floor",               wn_op_floor,        1, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_CEIL,         "ceil",                wn_op_ceil,         1, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_ROUND,        "round",               wn_op_round,        1, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_TRUNC,        "trunc",               wn_op_trunc,        1, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_RECIPROCAL,   "reciprocal",          wn_op_reciprocal,   1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_SQRT,         "sqrt",                wn_op_sqrt,         1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_RSQRT,        "rsqrt",               wn_op_rsqrt,        1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_EXP,          "exp",                 wn_op_exp,          1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_EXPM1,        "expm1",               wn_op_expm1,        1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_LOG,          "log",                 wn_op_log,          1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_LOG1P,        "log1p",               wn_op_log1p,        1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_LOG2,         "log2",                wn_op_log2,         1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_LOG10,        "log10",               wn_op_log10,        1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_SIN,          "sin",                 wn_op_sin,          1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_COS,          "cos",                 wn_op_cos,          1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_TAN,          "tan",                 wn_op_tan,          1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_TANH,         "tanh",                wn_op_tanh,         1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_ERF,          "erf",                 wn_op_erf,          1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_SIGMOID,      "sigmoid",             wn_op_sigmoid,      1, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_GELU,         "gelu",                wn_op_gelu,         1, WN_FLOATS,    WN_KEEPS,    true) \
    X(WN_OP_SILU,         "silu",                wn_op_silu,         1, WN_FLOATS,    WN_KEEPS,    true) \
    X(WN_OP_ISNAN,        "isnan",               wn_op_isnan,        1, WN_ALL_KINDS, WN_TESTS,    false) \
    X(WN_OP_ISINF,        "isinf",               wn_op_isinf,        1, WN_ALL_KINDS, WN_TESTS,    false) \
    X(WN_OP_ISFINITE,     "isfinite",            wn_op_isfinite,     1, WN_ALL_KINDS, WN_TESTS,    false) \
    X(WN_OP_LOGICAL_NOT,  "logical_not",         wn_op_logical_not,  1, WN_BOOLS,     WN_TO_BOOL,  true) \
    X(WN_OP_BITWISE_NOT,  "bitwise_not",         wn_op_bitwise_not,  1, WN_INTEGERS,  WN_KEEPS,    true) \
    X(WN_OP_ADD,          "add",                 wn_op_add,          2, WN_ALL_KINDS, WN_KEEPS,    true) \
    X(WN_OP_SUB,          "sub",                 wn_op_sub,          2, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_MUL,          "mul",                 wn_op_mul,          2, WN_ALL_KINDS, WN_KEEPS,    true) \
    X(WN_OP_DIV,          "div",                 wn_op_div,          2, WN_FLOATS,    WN_TO_FLOAT, true) \
    X(WN_OP_FLOOR_DIVIDE, "floor_divide",        wn_op_floor_divide, 2, WN_NUMBERS,   WN_DIVIDES,  true) \
    X(WN_OP_TRUNC_DIVIDE, "trunc_divide",        wn_op_trunc_divide, 2, WN_NUMBERS,   WN_DIVIDES,  true) \
    X(WN_OP_REMAINDER,    "remainder",           wn_op_remainder,    2, WN_NUMBERS,   WN_DIVIDES,  true) \
    X(WN_OP_POW,          "pow",                 wn_op_pow,          2, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_LOGADDEXP,    "logaddexp",           wn_op_logaddexp,    2, WN_FLOATS,    WN_TO_FLOAT, false) \
    X(WN_OP_MINIMUM,      "minimum",             wn_op_minimum,      2, WN_ALL_KINDS, WN_KEEPS,    true) \
    X(WN_OP_MAXIMUM,      "maximum",             wn_op_maximum,      2, WN_ALL_KINDS, WN_KEEPS,    true) \
    X(WN_OP_EQ,           "eq",                  wn_op_eq,           2, WN_ALL_KINDS, WN_TESTS,    true) \
    X(WN_OP_NE,           "ne",                  wn_op_ne,           2, WN_ALL_KINDS, WN_TESTS,    true) \
    X(WN_OP_LT,           "lt",                  wn_op_lt,           2, WN_ALL_KINDS, WN_TESTS,    true) \
    X(WN_OP_LE,           "le",                  wn_op_le,           2, WN_ALL_KINDS, WN_TESTS,    true) \
    X(WN_OP_GT,           "gt",                  wn_op_gt,           2, WN_ALL_KINDS, WN_TESTS,    true) \
    X(WN_OP_GE,           "ge",                  wn_op_ge,           2, WN_ALL_KINDS, WN_TESTS,    true) \
    X(WN_OP_LOGICAL_AND,  "logical_and",         wn_op_bitwise_and,  2, WN_BOOLS,     WN_TO_BOOL,  true) \
    X(WN_OP_LOGICAL_OR,   "logical_or",          wn_op_bitwise_or,   2, WN_BOOLS,     WN_TO_BOOL,  true) \
    X(WN_OP_LOGICAL_XOR,  "logical_xor",         wn_op_bitwise_xor,  2, WN_BOOLS,     WN_TO_BOOL,  true) \
    X(WN_OP_BITWISE_AND,  "bitwise_and",         wn_op_bitwise_and,  2, WN_BITS,      WN_KEEPS,    true) \
    X(WN_OP_BITWISE_OR,   "bitwise_or",          wn_op_bitwise_or,   2, WN_BITS,      WN_KEEPS,    true) \
    X(WN_OP_BITWISE_XOR,  "bitwise_xor",         wn_op_bitwise_xor,  2, WN_BITS,      WN_KEEPS,    true) \
    X(WN_OP_LEFT_SHIFT,   "bitwise_left_shift",  wn_op_left_shift,   2, WN_INTEGERS,  WN_KEEPS,    true) \
    X(WN_OP_RIGHT_SHIFT,  "bitwise_right_shift", wn_op_right_shift,  2, WN_INTEGERS,  WN_KEEPS,    true) \
    X(WN_OP_WHERE,        "where",               wn_op_where,        3, WN_ALL_KINDS, WN_CHOOSES,  true) \
    X(WN_OP_CLAMP,        "clamp",               wn_op_clamp,        3, WN_NUMBERS,   WN_KEEPS,    true) \
    X(WN_OP_SOFTPLUS,     "softplus",            wn_op_softplus,     3, WN_FLOATS,    WN_KEEPS,    false)

/* Forms of the named operations that an argument selects, and helpers that only the engine calls. */
#define WN_UNNAMED_OPS(X) \
    X(WN_OP_GELU_TANH,    NULL,                  wn_op_gelu_tanh,    1, WN_FLOATS,    WN_KEEPS,    false) \
    X(WN_OP_CLAMP_MIN,    NULL,                  wn_op_maximum,      2, WN_ALL_KINDS, WN_KEEPS,    false) \
    X(WN_OP_CLAMP_MAX,    NULL,                  wn_op_minimum,      2, WN_ALL_KINDS, WN_KEEPS,    false) \
    X(WN_OP_ADD_SCALED,   NULL,                  wn_op_add_scaled,   3, WN_ALL_KINDS, WN_KEEPS,    false) \
    X(WN_OP_SUB_SCALED,   NULL,                  wn_op_sub_scaled,   3, WN_NUMBERS,   WN_KEEPS,    false) \
    X(WN_OP_WITHIN,       NULL,                  wn_op_within,       3, WN_FLOATS,    WN_TESTS,    false)
/* clang-format on */

/* The API numbers the named operations from 0 with no gaps. */
#define WN_OPS(X) WN_NAMED_OPS(X) WN_UNNAMED_OPS(X)

#define WN_OP_ID(id, ...) id,
typedef enum wn_op { WN_OPS(WN_OP_ID) } wn_op;

#define WN_OP_ORDINAL(id, ...) id##_ORDINAL,
enum { WN_OPS(WN_OP_ORDINAL) WN_OP_COUNT };

enum { WN_MAX_INPUTS = 3 };

/* clang-format off */
#define WN_ARITY_CASE(id, name, meaning, arity, ...) case id: return arity;
#define WN_TYPING_CASE(id, name, meaning, arity, kinds, typing, ...) case id: return typing;
/* clang-format on */

WN_SHARED int wn_op_inputs(wn_op op) {
    switch (op) { WN_OPS(WN_ARITY_CASE) }
    return 0;
}

WN_SHARED wn_typing wn_op_typing(wn_op op) {
    switch (op) { WN_OPS(WN_TYPING_CASE) }
    return WN_KEEPS;
}

#endif

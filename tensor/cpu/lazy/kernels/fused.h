/* An interpreter for plain float32 arithmetic, which keeps a block of elements in vector registers from one
 * instruction to the next. Blocks are short, so loads overlap with arithmetic as they do in a hand-written
 * loop. A bool is 0.0 or 1.0. */
#ifndef WN_CPU_LAZY_KERNELS_FUSED_H
#define WN_CPU_LAZY_KERNELS_FUSED_H

#include "cpu/isa.h"
#include "cpu/iterator/iterator.h"

enum {
    /* Eight AVX2 registers. */
    WN_FUSED_BLOCK = 64,
    /* A leaf is prefetched this many blocks ahead, into the second-level cache: a whole tile. */
    WN_FUSED_AHEAD = 16,
    /* A tile, the one whose rows are prefetched, and the one whose entries in a map are. */
    WN_LISTED_BLOCKS = 3 * WN_FUSED_AHEAD,
    WN_BLOCK_DIMS = 4,
    WN_FUSED_LEAVES = 10,
    WN_FUSED_SLOTS = 22,
    WN_FUSED_OPERANDS = 64,
    WN_FUSED_INSTRUCTIONS = 256
};

/* Each sets the accumulator from itself and from an operand. */
typedef enum wn_opcode {
    WN_FUSED_LOAD,
    WN_FUSED_ADD,
    WN_FUSED_SUB,
    WN_FUSED_MUL,
    WN_FUSED_DIV,
    WN_FUSED_MINIMUM,
    WN_FUSED_MAXIMUM,
    WN_FUSED_EQ,
    WN_FUSED_NE,
    WN_FUSED_LT,
    WN_FUSED_LE,
    WN_FUSED_GT,
    WN_FUSED_GE,
    /* Of the bits. */
    WN_FUSED_AND,
    WN_FUSED_OR,
    WN_FUSED_XOR,
    /* The operand where the accumulator is true, and else the `other` one; which repeats, or does not. */
    WN_FUSED_WHERE,
    WN_FUSED_WHERE_REPEATED,
    /* These have no use for the operand. */
    WN_FUSED_SQUARE,
    WN_FUSED_RELU,
    /* These leave the accumulator as it is. One adds it to the count, and the last gives it as the result. */
    WN_FUSED_COUNT,
    WN_FUSED_END
} wn_opcode;

/* An instruction's handler is its opcode times WN_FUSED_FORMS, plus any of these. */
enum {
    WN_FUSED_REPEATS = 1, /* the operand's block is its first element over and over */
    WN_FUSED_LOADS = 2,   /* first the accumulator is loaded from `source`, which does not repeat */
    WN_FUSED_STORES = 4,  /* afterwards it is stored in `slot` */
    WN_FUSED_FORMS = 8
};

typedef struct wn_instruction {
    uint8_t handler, source, operand, other, slot;
} wn_instruction;

typedef struct wn_block_dim {
    int64_t size, stride, entry_stride;
    int shift;         /* that divides by the size, or -1 */
    double reciprocal; /* of the size */
} wn_block_dim;

/* A leaf's layout with blocks for its elements. dims[0] runs along a line, and dims[outer] is the outermost.
 */
typedef struct wn_block_layout {
    const float *data;   /* NULL if the leaf has no such layout */
    const char *entries; /* NULL, or those of its term, from the term's offset */
    int64_t entry_width, scale;
    int outer;
    wn_block_dim dims[WN_BLOCK_DIMS];
} wn_block_layout;

/* Operands are numbered: the leaves, the slots, and then the constants. */
typedef struct wn_fused {
    int leaf_count, first_constant, operand_count;
    bool repeats[WN_FUSED_OPERANDS];
    wn_block_layout layouts[WN_FUSED_LEAVES];
    float constants[WN_FUSED_OPERANDS];
    wn_instruction instructions[WN_FUSED_INSTRUCTIONS];
} wn_fused;

/* With a layout, blocks are found and prefetched as the work goes on, so that memory never falls idle, and
 * `blocks` is a ring of those found. With none, it lists at most a tile. */
typedef struct wn_fused_leaf {
    const wn_block_layout *layout;
    int64_t line, left; /* of the last block found: its line, and the blocks after it there */
    const float *latest, *blocks[2 * WN_FUSED_AHEAD];
} wn_fused_leaf;

typedef struct wn_fused_job {
    /* At least one block: those from `first` on, or the first of WN_LISTED_BLOCKS. No number is above `last`.
     */
    int64_t first, count, last;
    const int64_t *listed;
    /* Results come in rows of `period` blocks, at most a tile. Each row's sum goes to `sums`; or, if that is
     * NULL, the sum of the rows goes to `out`. */
    int64_t period;
    double *sums;
    float *out;
} wn_fused_job;

typedef struct wn_fused_kernels {
    /* Returns the count. */
    int64_t (*run)(const wn_fused *code, wn_fused_leaf *leaves, const wn_fused_job *job);
} wn_fused_kernels;

extern const wn_fused_kernels wn_fused_portable, wn_fused_avx2;

#endif

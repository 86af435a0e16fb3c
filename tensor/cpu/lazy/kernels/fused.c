/* Each opcode gives the bits that its operation in core/op_math.h gives. */
#include "cpu/lazy/kernels/fused.h"

#include "cpu/iterator/kernels/widths.h"

/* A core drops prefetches while it has too many in flight, so a block gets a second one this far ahead. */
enum { NEAR = 4 };

enum {
    LANES = WN_BUILT_AS(4, 8),
    VECTORS = WN_FUSED_BLOCK / LANES,
    HALVES = 8 / LANES,
    LINE = WN_CACHE_LINE / 4
};

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t bits __attribute__((vector_size(4 * LANES), aligned(4)));

/* Subtracting zero changes no float, while adding it would change -0.0. */
WN_SPECIALISED floats repeated(float value) {
    return value - (floats){0};
}

WN_SPECIALISED floats choose(bits mask, floats a, floats b) {
#ifdef WN_BUILD_AVX2
    return _mm256_blendv_ps(b, a, (__m256)mask);
#else
    return (floats)((mask & (bits)a) | (~mask & (bits)b));
#endif
}

WN_SPECIALISED floats truth(bits mask) {
    return (floats)(mask & (bits)repeated(1));
}

WN_SPECIALISED bits is_nan(floats x) {
    return x != x; // NOLINT(misc-redundant-expression): only a NaN differs from itself
}

WN_SPECIALISED floats combine(wn_opcode opcode, floats a, floats b, floats other) {
    switch (opcode) {
    case WN_FUSED_LOAD: return b;
    case WN_FUSED_ADD: return a + b;
    case WN_FUSED_SUB: return a - b;
    case WN_FUSED_MUL: return a * b;
    case WN_FUSED_DIV: return a / b;
    case WN_FUSED_MINIMUM: return choose((a < b) | is_nan(a), a, b);
    case WN_FUSED_MAXIMUM: return choose((a > b) | is_nan(a), a, b);
    case WN_FUSED_EQ: return truth(a == b);
    case WN_FUSED_NE: return truth(a != b);
    case WN_FUSED_LT: return truth(a < b);
    case WN_FUSED_LE: return truth(a <= b);
    case WN_FUSED_GT: return truth(a > b);
    case WN_FUSED_GE: return truth(a >= b);
    case WN_FUSED_AND: return (floats)((bits)a & (bits)b);
    case WN_FUSED_OR: return (floats)((bits)a | (bits)b);
    case WN_FUSED_XOR: return (floats)((bits)a ^ (bits)b);
    case WN_FUSED_WHERE:
    case WN_FUSED_WHERE_REPEATED: return choose(a != 0, b, other);
    case WN_FUSED_SQUARE: return a * a;
    case WN_FUSED_RELU: return (floats)((bits)a & ~(a < 0));
    case WN_FUSED_COUNT:
    case WN_FUSED_END: break;
    }
    return a;
}

WN_SPECIALISED floats vector_of(const float *operand, bool repeats, int v) {
    return repeats ? repeated(*operand) : ((const floats *)operand)[v];
}

WN_SPECIALISED void store(float *to, const floats *accumulator) {
#pragma GCC unroll 16
    for (int v = 0; v < VECTORS; v++) ((floats *)to)[v] = accumulator[v];
}

WN_SPECIALISED void execute(wn_opcode opcode, int form, floats *accumulator, const float *const *operands,
                            const wn_instruction *next) {
    const float *source = operands[next->source], *operand = operands[next->operand],
                *other = operands[next->other];
#pragma GCC unroll 16
    for (int v = 0; v < VECTORS; v++) {
        floats a = form & WN_FUSED_LOADS ? vector_of(source, false, v) : accumulator[v];
        accumulator[v] = combine(opcode, a, vector_of(operand, form & WN_FUSED_REPEATS, v),
                                 vector_of(other, opcode != WN_FUSED_WHERE, v));
    }
    if (form & WN_FUSED_STORES) store((float *)operands[next->slot], accumulator);
}

/* Eight sums, each of every eighth element in one fixed tree, so every instruction set rounds alike. */
WN_SPECIALISED void add_up(floats *sums, const floats *accumulator) {
#pragma GCC unroll 2
    for (int h = 0; h < HALVES; h++) {
        const floats *a = accumulator + h;
        sums[h] += ((a[0] + a[HALVES]) + (a[2 * HALVES] + a[3 * HALVES])) +
                   ((a[4 * HALVES] + a[5 * HALVES]) + (a[6 * HALVES] + a[7 * HALVES]));
    }
}

WN_SPECIALISED double total_of(const floats *sums) {
    double pairs[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) pairs[i] = (double)sums[0][i] + sums[HALVES - 1][LANES - 4 + i];
    return (pairs[0] + pairs[2]) + (pairs[1] + pairs[3]);
}

/* Exact, since a number of blocks is far below 2^52. */
WN_SPECIALISED int64_t quotient(int64_t number, const wn_block_dim *dim) {
    return dim->shift >= 0 ? number >> dim->shift : (int64_t)(((double)number + 0.5) * dim->reciprocal);
}

/* Returns a line's address but for its term, and sets the term's entry. */
WN_SPECIALISED int64_t strided_part(const wn_block_layout *layout, int64_t line, int64_t *entry) {
    const wn_block_dim *dim = layout->dims + 1;
    int64_t address = 0;
    *entry = 0;
    for (; __builtin_expect(dim < layout->dims + layout->outer, 0); dim++) {
        int64_t above = quotient(line, dim), position = line - above * dim->size;
        address += position * dim->stride, *entry += position * dim->entry_stride;
        line = above;
    }
    *entry += line * dim->entry_stride;
    return address + line * dim->stride;
}

WN_SPECIALISED const float *start_of_line(const wn_block_layout *layout, int64_t line) {
    int64_t entry, address = strided_part(layout, line, &entry);
    if (!layout->entries) return layout->data + address;
    int width = (int)layout->entry_width;
    int64_t row =
        (int64_t)(width == 4 ? wn_lane(layout->entries, entry, 4) : wn_lane(layout->entries, entry, width));
    return layout->data + address + layout->scale * row;
}

WN_SPECIALISED void prefetch_entry(const wn_block_layout *layout, int64_t line) {
    int64_t entry;
    strided_part(layout, line, &entry);
    wn_prefetch(layout->entries, entry * layout->entry_width);
}

WN_SPECIALISED void find_block(wn_fused_leaf *leaf, int64_t number) {
    const wn_block_dim *along = leaf->layout->dims;
    leaf->line = quotient(number, along);
    int64_t column = number - leaf->line * along->size;
    leaf->left = along->size - 1 - column;
    leaf->latest = start_of_line(leaf->layout, leaf->line) + column * along->stride;
}

/* The block after the latest, which must exist. */
WN_SPECIALISED void find_next_block(wn_fused_leaf *leaf) {
    const wn_block_layout *layout = leaf->layout;
    if (leaf->left-- > 0) {
        leaf->latest += layout->dims[0].stride;
        return;
    }
    leaf->left = layout->dims[0].size - 1;
    leaf->latest = start_of_line(layout, ++leaf->line);
    if ((leaf->line & 15) == 0 && layout->entries) prefetch_entry(layout, leaf->line + 4 * WN_FUSED_AHEAD);
}

WN_SPECIALISED void find_first_blocks(wn_fused_leaf *leaf, const wn_fused_job *job) {
    for (int64_t b = 0; b < WN_FUSED_AHEAD; b++) {
        if (job->listed || b == 0) {
            find_block(leaf, job->listed ? job->listed[b] : job->first);
        } else if (job->first + b <= job->last) {
            find_next_block(leaf);
        }
        leaf->blocks[b] = leaf->latest;
    }
}

WN_SPECIALISED void look_ahead(wn_fused_leaf *leaf, const wn_fused_job *job, int64_t later) {
    const wn_block_layout *layout = leaf->layout;
    if (job->listed) {
        find_block(leaf, job->listed[later]);
        if (layout->entries)
            prefetch_entry(layout, quotient(job->listed[later + WN_FUSED_AHEAD], layout->dims));
    } else if (job->first + later <= job->last) {
        find_next_block(leaf);
    }
    leaf->blocks[later & (2 * WN_FUSED_AHEAD - 1)] = leaf->latest;
    if (layout->dims[0].stride == 0) {
        __builtin_prefetch(leaf->latest);
        return;
    }
    const float *soon = leaf->blocks[(later - WN_FUSED_AHEAD + NEAR) & (2 * WN_FUSED_AHEAD - 1)];
    for (int at = 0; at < WN_FUSED_BLOCK; at += LINE) __builtin_prefetch(leaf->latest + at, 0, 2);
    for (int at = 0; at < WN_FUSED_BLOCK; at += LINE) __builtin_prefetch(soon + at);
}

WN_SPECIALISED void add_to(float *sums, floats *accumulator) {
#pragma GCC unroll 16
    for (int v = 0; v < VECTORS; v++) ((floats *)sums)[v] += accumulator[v];
}

/* The code is threaded: each handler ends in a jump of its own, which then mostly has one target. One shared
 * jump, as a switch has, takes longer than a handler's arithmetic. */
/* clang-format off */
#define COMPUTING(X) \
    X(WN_FUSED_LOAD) X(WN_FUSED_ADD) X(WN_FUSED_SUB) X(WN_FUSED_MUL) X(WN_FUSED_DIV) X(WN_FUSED_MINIMUM) \
    X(WN_FUSED_MAXIMUM) X(WN_FUSED_EQ) X(WN_FUSED_NE) X(WN_FUSED_LT) X(WN_FUSED_LE) X(WN_FUSED_GT) \
    X(WN_FUSED_GE) X(WN_FUSED_AND) X(WN_FUSED_OR) X(WN_FUSED_XOR) X(WN_FUSED_WHERE) \
    X(WN_FUSED_WHERE_REPEATED) X(WN_FUSED_SQUARE) X(WN_FUSED_RELU)
#define EACH_FORM(X, opcode) \
    X(opcode, 0) X(opcode, 1) X(opcode, 2) X(opcode, 3) X(opcode, 4) X(opcode, 5) X(opcode, 6) X(opcode, 7)
#define LABEL(opcode, form) [WN_FUSED_FORMS * (opcode) + (form)] = &&opcode##_##form,
#define HANDLER(opcode, form) \
    opcode##_##form: execute(opcode, form, accumulator, operands, next); goto *handlers[(++next)->handler];
#define LABELS(opcode) EACH_FORM(LABEL, opcode)
#define HANDLERS(opcode) EACH_FORM(HANDLER, opcode)
/* clang-format on */

static int64_t run(const wn_fused *code, wn_fused_leaf *leaves, const wn_fused_job *given) {
    static const void *const handlers[] = {[WN_FUSED_FORMS * WN_FUSED_COUNT] = &&count,
                                           [WN_FUSED_FORMS * WN_FUSED_END] = &&end,
                                           COMPUTING(LABELS)};
    _Alignas(64) float slots[WN_FUSED_SLOTS][WN_FUSED_BLOCK];
    const float *operands[WN_FUSED_OPERANDS];
    int leaf_count = code->leaf_count;
    for (int k = leaf_count; k < code->operand_count; k++)
        operands[k] = k < code->first_constant ? slots[k - leaf_count] : &code->constants[k];
    floats accumulator[VECTORS] = {{0}}, counts[HALVES] = {{0}}, sums[HALVES] = {{0}};
    const wn_instruction *next;
    wn_fused_job job = *given;
    int64_t block = 0, column = 0;
    for (int k = 0; k < leaf_count; k++) {
        if (leaves[k].layout) find_first_blocks(&leaves[k], &job);
    }
next_block:
    for (int k = 0; k < leaf_count; k++) {
        operands[k] = leaves[k].blocks[block & (2 * WN_FUSED_AHEAD - 1)];
        if (leaves[k].layout) look_ahead(&leaves[k], &job, block + WN_FUSED_AHEAD);
    }
    next = code->instructions;
    goto *handlers[next->handler];

    COMPUTING(HANDLERS)
count:
    add_up(counts, accumulator);
    goto *handlers[(++next)->handler];
end:
    if (job.sums) {
        add_up(sums, accumulator);
    } else if (block < job.period) {
        store(job.out + column * WN_FUSED_BLOCK, accumulator);
    } else {
        add_to(job.out + column * WN_FUSED_BLOCK, accumulator);
    }
    if (++column == job.period) {
        if (job.sums) *job.sums++ = total_of(sums);
        for (int h = 0; h < HALVES; h++) sums[h] = (floats){0};
        column = 0;
    }
    if (++block < job.count) goto next_block;
    return (int64_t)total_of(counts);
}

const wn_fused_kernels WN_BUILT_AS(wn_fused_portable, wn_fused_avx2) = {run};

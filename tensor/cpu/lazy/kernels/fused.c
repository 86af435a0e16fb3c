/* Each opcode gives the bits that its operation in core/op_math.h gives. */
#include "cpu/lazy/kernels/fused.h"

#include "cpu/iterator/kernels/widths.h"

enum { LANES = WN_BUILT_AS(4, 8), VECTORS = WN_FUSED_BLOCK / LANES, HALVES = 8 / LANES };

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

WN_SPECIALISED floats combine(wn_opcode opcode, floats a, floats b, floats other) {
    switch (opcode) {
    case WN_FUSED_LOAD: return b;
    case WN_FUSED_ADD: return a + b;
    case WN_FUSED_SUB: return a - b;
    case WN_FUSED_MUL: return a * b;
    case WN_FUSED_DIV: return a / b;
    case WN_FUSED_MINIMUM: return choose((a < b) | (a != a), a, b);
    case WN_FUSED_MAXIMUM: return choose((a > b) | (a != a), a, b);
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

WN_SPECIALISED void turn_to_block(const float **operands, const wn_fused_leaf *leaves, int count,
                                  int64_t block) {
    for (int k = 0; k < count; k++) {
        operands[k] = leaves[k].blocks[block];
        if (!leaves[k].prefetches) continue;
        for (int byte = 0; byte < 4 * WN_FUSED_BLOCK; byte += WN_CACHE_LINE)
            __builtin_prefetch((const void *)((uintptr_t)leaves[k].blocks[block + WN_FUSED_AHEAD] + byte), 0,
                               2);
    }
}

/* The code is threaded: each handler ends in a jump of its own, which then mostly has one target. One shared
 * jump, as a switch has, takes longer than a handler's arithmetic. */
/* clang-format off */
#define COMPUTING(X) \
    X(WN_FUSED_LOAD) X(WN_FUSED_ADD) X(WN_FUSED_SUB) X(WN_FUSED_MUL) X(WN_FUSED_DIV) X(WN_FUSED_MINIMUM) \
    X(WN_FUSED_MAXIMUM) X(WN_FUSED_EQ) X(WN_FUSED_NE) X(WN_FUSED_LT) X(WN_FUSED_LE) X(WN_FUSED_GT) X(WN_FUSED_GE) \
    X(WN_FUSED_AND) X(WN_FUSED_OR) X(WN_FUSED_XOR) X(WN_FUSED_WHERE) X(WN_FUSED_WHERE_REPEATED) \
    X(WN_FUSED_SQUARE) X(WN_FUSED_RELU)
#define EACH_FORM(X, opcode) \
    X(opcode, 0) X(opcode, 1) X(opcode, 2) X(opcode, 3) X(opcode, 4) X(opcode, 5) X(opcode, 6) X(opcode, 7)
#define LABEL(opcode, form) [WN_FUSED_FORMS * (opcode) + (form)] = &&opcode##_##form,
#define HANDLER(opcode, form) \
    opcode##_##form: execute(opcode, form, accumulator, operands, next); goto *handlers[(++next)->handler];
#define LABELS(opcode) EACH_FORM(LABEL, opcode)
#define HANDLERS(opcode) EACH_FORM(HANDLER, opcode)
/* clang-format on */

static void run(const wn_fused *code, const wn_fused_leaf *leaves, int64_t blocks, float *out,
                wn_totals *totals) {
    static const void *const handlers[] = {[WN_FUSED_FORMS * WN_FUSED_COUNT] = &&count,
                                           [WN_FUSED_FORMS * WN_FUSED_END] = &&end,
                                           COMPUTING(LABELS)};
    _Alignas(64) float slots[WN_FUSED_SLOTS][WN_FUSED_BLOCK];
    const float *operands[WN_FUSED_OPERANDS];
    int leaf_count = code->leaf_count;
    for (int k = leaf_count; k < code->operand_count; k++)
        operands[k] = k < code->first_constant ? slots[k - leaf_count] : &code->constants[k];
    floats accumulator[VECTORS] = {{0}}, counts[HALVES] = {{0}}, sums[HALVES] = {{0}};
    const wn_instruction *next = code->instructions;
    int64_t block = 0;
    turn_to_block(operands, leaves, leaf_count, block);
    goto *handlers[next->handler];

    COMPUTING(HANDLERS)
count:
    add_up(counts, accumulator);
    goto *handlers[(++next)->handler];
end:
    if (out) {
        store(out + block * WN_FUSED_BLOCK, accumulator);
    } else {
        add_up(sums, accumulator);
    }
    if (++block < blocks) {
        turn_to_block(operands, leaves, leaf_count, block);
        next = code->instructions;
        goto *handlers[next->handler];
    }
    totals->sum += total_of(sums);
    totals->true_count += (int64_t)total_of(counts);
}

const wn_fused_kernels WN_BUILT_AS(wn_fused_portable, wn_fused_avx2) = {run};

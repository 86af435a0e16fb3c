/* From steps to instructions. Each step leaves its result in the accumulator and stores it, and the stores
 * that nothing reads are then dropped. */
#include "cpu/lazy/fuse.h"

enum { NOTHING = -1 };

typedef struct translator {
    wn_fused *code;
    int count;
    int operand_of[WN_FUSED_SLOTS]; /* of each slot: its own, or the leaf that it has loaded */
    int held;                       /* the operand that the accumulator equals */
    bool fits;
} translator;

static bool loads_block(const wn_instruction *instruction) {
    return instruction->handler == WN_FUSED_FORMS * WN_FUSED_LOAD;
}

/* An instruction takes over a plain load before it. */
static void emit(translator *t, wn_opcode opcode, int operand, int other) {
    wn_instruction *list = t->code->instructions;
    wn_instruction next = {(uint8_t)(WN_FUSED_FORMS * opcode), 0, (uint8_t)operand, (uint8_t)other, 0};
    if (opcode < WN_FUSED_COUNT && t->code->repeats[operand]) next.handler += WN_FUSED_REPEATS;
    if (opcode < WN_FUSED_COUNT && t->count > 0 && loads_block(&list[t->count - 1])) {
        next.handler += WN_FUSED_LOADS;
        next.source = list[--t->count].operand;
    }
    t->fits &= t->count < WN_FUSED_INSTRUCTIONS;
    if (t->fits) list[t->count++] = next;
}

/* Has the last instruction store its result, if it does not yet. */
static void store(translator *t, int slot) {
    if (t->code->instructions[t->count - 1].handler & WN_FUSED_STORES) emit(t, WN_FUSED_LOAD, t->held, 0);
    t->code->instructions[t->count - 1].handler |= WN_FUSED_STORES;
    t->code->instructions[t->count - 1].slot = (uint8_t)slot;
    t->held = slot;
}

static int constant_of_bits(translator *t, uint32_t bits) {
    wn_fused *code = t->code;
    t->fits &= code->operand_count < WN_FUSED_OPERANDS;
    if (!t->fits) return 0;
    code->constants[code->operand_count] = wn_bits_float(bits);
    code->repeats[code->operand_count] = true;
    return code->operand_count++;
}

static int constant(translator *t, float value) {
    return constant_of_bits(t, wn_float_bits(value));
}

static int operand_for(translator *t, const wn_argument *argument) {
    if (argument->slot != WN_NO_SLOT) return t->operand_of[argument->slot];
    return constant(t, argument->dtype == WN_BOOL ? (float)(argument->constant.u8 != 0)
                                                  : argument->constant.f32);
}

static void hold(translator *t, int operand) {
    if (t->held != operand) emit(t, WN_FUSED_LOAD, operand, 0);
    t->held = operand;
}

static void unary(translator *t, wn_opcode opcode, int a) {
    hold(t, a);
    emit(t, opcode, 0, 0);
}

/* `mirror` gives the same with the operands exchanged, or is WN_FUSED_LOAD if no opcode does. */
static void binary(translator *t, wn_opcode opcode, wn_opcode mirror, int a, int b) {
    bool exchanges = t->held == b && t->held != a && mirror != WN_FUSED_LOAD;
    hold(t, exchanges ? b : a);
    emit(t, exchanges ? mirror : opcode, exchanges ? a : b, 0);
}

static void where(translator *t, const int *inputs, bool counts) {
    hold(t, inputs[0]);
    if (counts) emit(t, WN_FUSED_COUNT, 0, 0);
    emit(t, t->code->repeats[inputs[2]] ? WN_FUSED_WHERE_REPEATED : WN_FUSED_WHERE, inputs[1], inputs[2]);
}

static bool arithmetic(translator *t, wn_op op, int a, int b) {
    const wn_opcode none = WN_FUSED_LOAD;
    switch ((int)op) {
    case WN_OP_NEG: binary(t, WN_FUSED_XOR, none, a, constant(t, -0.0F)); return true;
    case WN_OP_ABS: binary(t, WN_FUSED_AND, none, a, constant_of_bits(t, INT32_MAX)); return true;
    case WN_OP_SQUARE: unary(t, WN_FUSED_SQUARE, a); return true;
    case WN_OP_RELU: unary(t, WN_FUSED_RELU, a); return true;
    case WN_OP_RECIPROCAL: binary(t, WN_FUSED_DIV, none, constant(t, 1), a); return true;
    case WN_OP_ISNAN: binary(t, WN_FUSED_NE, none, a, a); return true;
    case WN_OP_ADD: binary(t, WN_FUSED_ADD, WN_FUSED_ADD, a, b); return true;
    case WN_OP_SUB: binary(t, WN_FUSED_SUB, none, a, b); return true;
    case WN_OP_MUL: binary(t, WN_FUSED_MUL, WN_FUSED_MUL, a, b); return true;
    case WN_OP_DIV: binary(t, WN_FUSED_DIV, none, a, b); return true;
    case WN_OP_CLAMP_MAX:
    case WN_OP_MINIMUM: binary(t, WN_FUSED_MINIMUM, none, a, b); return true;
    case WN_OP_CLAMP_MIN:
    case WN_OP_MAXIMUM: binary(t, WN_FUSED_MAXIMUM, none, a, b); return true;
    case WN_OP_EQ: binary(t, WN_FUSED_EQ, WN_FUSED_EQ, a, b); return true;
    case WN_OP_NE: binary(t, WN_FUSED_NE, WN_FUSED_NE, a, b); return true;
    case WN_OP_LT: binary(t, WN_FUSED_LT, WN_FUSED_GT, a, b); return true;
    case WN_OP_LE: binary(t, WN_FUSED_LE, WN_FUSED_GE, a, b); return true;
    case WN_OP_GT: binary(t, WN_FUSED_GT, WN_FUSED_LT, a, b); return true;
    case WN_OP_GE: binary(t, WN_FUSED_GE, WN_FUSED_LE, a, b); return true;
    default: return false;
    }
}

static bool logic(translator *t, wn_op op, int a, int b) {
    switch ((int)op) {
    case WN_OP_LOGICAL_NOT: binary(t, WN_FUSED_XOR, WN_FUSED_XOR, a, constant(t, 1)); return true;
    case WN_OP_LOGICAL_AND:
    case WN_OP_BITWISE_AND: binary(t, WN_FUSED_AND, WN_FUSED_AND, a, b); return true;
    case WN_OP_LOGICAL_OR:
    case WN_OP_BITWISE_OR: binary(t, WN_FUSED_OR, WN_FUSED_OR, a, b); return true;
    case WN_OP_LOGICAL_XOR:
    case WN_OP_BITWISE_XOR: binary(t, WN_FUSED_XOR, WN_FUSED_XOR, a, b); return true;
    default: return false;
    }
}

static bool is_float32_or_bool(wn_dtype dtype) {
    return dtype == WN_FLOAT32 || dtype == WN_BOOL;
}

/* A leaf of any dtype is read as float32, which is right only for a step that would convert it so. */
static bool compute(translator *t, const wn_step *step, bool counts) {
    int inputs[WN_MAX_INPUTS] = {0};
    if (!is_float32_or_bool(step->dtype) || !is_float32_or_bool(step->compute)) return false;
    for (int i = 0; i < step->count; i++) {
        if (step->compute == WN_BOOL && step->arguments[i].dtype != WN_BOOL) return false;
        inputs[i] = operand_for(t, &step->arguments[i]);
    }
    if (step->kind == WN_STEP_CAST) {
        hold(t, inputs[0]);
    } else if (step->op == WN_OP_WHERE) {
        where(t, inputs, counts);
    } else {
        return (step->compute == WN_BOOL ? logic : arithmetic)(t, step->op, inputs[0], inputs[1]);
    }
    return true;
}

static void drop_dead_stores(translator *t) {
    uint64_t needed = 0;
    for (int i = t->count - 1; i >= 0; i--) {
        wn_instruction *next = &t->code->instructions[i];
        if (!(needed >> next->slot & 1)) next->handler &= ~WN_FUSED_STORES;
        needed &= ~(UINT64_C(1) << next->slot);
        needed |= UINT64_C(1) << next->source | UINT64_C(1) << next->operand | UINT64_C(1) << next->other;
    }
}

/* An instruction that needs no operand names the first leaf. */
bool wn_fuse(wn_fused *code, const wn_program *program, const wn_iterator *leaves, bool counts) {
    const wn_step *last = program->steps + program->step_count - 1;
    if (program->leaf_count == 0 || program->leaf_count > WN_FUSED_LEAVES ||
        program->slot_count > WN_FUSED_SLOTS || last->kind != WN_STEP_APPLY)
        return false;
    /* One test alone has nothing to keep in registers, and its kernel gives bools sooner. */
    if (last->dtype == WN_BOOL && program->step_count == program->leaf_count + 1) return false;
    code->leaf_count = (int)program->leaf_count;
    code->operand_count = code->first_constant = code->leaf_count + (int)program->slot_count;
    for (int k = 0; k < code->operand_count; k++)
        code->repeats[k] = k < code->leaf_count && wn_lay_out_blocks(&code->layouts[k], &leaves[k]);
    translator t = {.code = code, .held = NOTHING, .fits = true};
    for (const wn_step *step = program->steps; step <= last && t.fits; step++) {
        if (step->kind == WN_STEP_LOAD) {
            t.operand_of[step->slot] = (int)step->leaf;
            continue;
        }
        if (!compute(&t, step, counts && step == last)) return false;
        t.operand_of[step->slot] = code->leaf_count + (int)step->slot;
        store(&t, t.operand_of[step->slot]);
    }
    emit(&t, WN_FUSED_END, 0, 0);
    drop_dead_stores(&t);
    return t.fits;
}

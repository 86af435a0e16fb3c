// A kernel ready to run: one flat list of instructions, with every call inlined and every name resolved.
// Each instruction points at a handler that is specialised for its types and runs all of a warp's lanes.
#pragma once

#include "heap.hpp"
#include "type.hpp"

#include <vector>

namespace sim {

class Module;
struct Instruction;
struct Warp;

// `lanes` are those that are active and whose guard holds; it is never empty.
using Handler = void (*)(Warp &warp, const Instruction &instruction, Mask lanes);

// The top byte of a generic address names its window. Local and parameter addresses are always generic;
// shared ones are 32-bit offsets until cvta converts them.
constexpr int WINDOW_SHIFT = 56;
constexpr u64 SHARED_WINDOW = u64{1} << WINDOW_SHIFT;
constexpr u64 LOCAL_WINDOW = u64{2} << WINDOW_SHIFT;
constexpr u64 PARAMETER_WINDOW = u64{3} << WINDOW_SHIFT;

// A narrow register is 32 cells of 32 bits, a wide one 32 cells of 64 bits, and a predicate one Mask.
// A 16-bit value leaves the top of its cell undefined.
enum class Storage : u8 { Constant, Narrow, Wide, Predicate };

// An immediate, repeated for each lane in both widths, so that handlers read it like a register.
struct alignas(32) Constant {
    u64 wide[LANES];
    u32 narrow[LANES];
};

// `at` is a byte offset into the warp's registers or the kernel's constants. The default is the constant 0.
struct Operand {
    u32 at = 0;
    Storage storage = Storage::Constant;
    bool negated = false;

    bool is_wide() const {
        return storage == Storage::Wide;
    }
    bool is_register() const {
        return storage != Storage::Constant;
    }
};

enum class Rounding : u8 { Nearest, Zero, Down, Up };
enum class Space : u8 { Generic, Global, Constant, Shared };

// The modifiers that a handler is not specialised for.
struct Mode {
    Type type;
    Type source;
    Rounding rounding = Rounding::Nearest;
    Space space = Space::Generic;
    bool flushes = false;
    bool saturates = false;
    bool is_volatile = false;
    bool overwrites = false; // an atomic whose new value ignores the old, and so may be the first write
    u8 bytes = 0;            // of a memory access
    u8 variant = 0;          // its meaning is private to the opcode's file
};

constexpr int MAX_OPERANDS = 6;

struct Instruction {
    Handler run = nullptr;
    Operand guard;
    Operand operands[MAX_OPERANDS]; // as written, with vectors flattened
    u8 count = 0;
    u8 outputs = 0; // how many operands come before the first comma, unless that is an address
    Mode mode;
    u64 offset = 0; // added to the address operand; for a branch, the target
    mutable const Allocation *last_allocation = nullptr;
    Handler inner = nullptr; // what `run` wraps, or runs when a wait ends
    Operand flag;            // the p of `d|p`
    bool branches = false;
    bool is_counted = false; // all but `mov`, which the assembler mostly removes
    bool is_float64 = false; // arithmetic or a conversion, for which most cards have few units
    const char *text = nullptr;
};

struct Kernel {
    struct Parameter {
        u32 offset;
        u32 size;
    };

    std::string name;
    std::vector<Instruction> code;
    std::vector<Constant> constants;
    std::vector<Parameter> parameters;
    u32 parameter_bytes = 0;
    u32 register_bytes = 0; // per warp
    u32 local_bytes = 0;    // per thread
    u32 shared_bytes = 0;   // static; dynamic shared memory follows it
    u32 shared_grain = 8;   // no access that can reach shared memory is narrower
    u32 max_threads = 0;
};

Kernel parse_kernel(Module &module, const std::string &name);

// The number of `_`, which takes unwanted results of any type and so shares its storage with no other.
constexpr u32 SINK_REGISTER = 0;

// Turns register numbers into offsets, sharing storage between registers that are never live together.
void assign_registers(Kernel &kernel, u32 register_count);

} // namespace sim

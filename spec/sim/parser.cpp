// Builds a Kernel from the text of its entry. A call is replaced by the callee's body, whose parameters name
// the caller's argument variables; those live in local memory, which is laid out like a stack.
#include "device.hpp"
#include "module.hpp"
#include "opcode.hpp"
#include "scope.hpp"

#include <algorithm>

namespace sim {
namespace {

constexpr int MAX_CALL_DEPTH = 32;
constexpr Token RETURN_LABEL = "<return>";

class Parser {
  public:
    Parser(Module &owner, Kernel &result) : module(owner), kernel(result) {}

    void parse_entry() {
        const char *text = module.function(kernel.name);
        if (!text) die("no PTX for the kernel " + kernel.name);
        constant(0);
        Lexer lexer(text);
        Scope scope;
        parse_signature(lexer, [&](const Declaration &parameter) {
            const u32 offset = place(kernel.parameter_bytes, parameter);
            kernel.parameters.push_back({offset, static_cast<u32>(parameter.size)});
            scope.symbols[parameter.name] = {Storage::Constant, PARAMETER_WINDOW + offset};
        });
        parse_body(lexer, scope);
        emit("exit", {}, text);
    }

    u32 register_count = SINK_REGISTER + 1;
    // Where dynamic shared memory starts. It depends on the static size, known only once the kernel is
    // parsed.
    u32 dynamic_shared_offset = 0;
    bool uses_dynamic_shared = false;

  private:
    static u32 place(u32 &top, const Declaration &variable) {
        const u32 offset = align_up(top, variable.alignment);
        top = offset + variable.size;
        return offset;
    }

    // Results and parameters in order, then the launch bounds.
    template <class Bind> void parse_signature(Lexer &lexer, Bind bind) {
        while (lexer.peek() != "{") {
            if (lexer.peek() == ".param") {
                bind(parse_declaration(lexer));
            } else if (lexer.accept(".maxntid") || lexer.accept(".reqntid")) {
                kernel.max_threads = lexer.number();
                while (lexer.accept(",")) kernel.max_threads *= lexer.number();
            } else {
                lexer.next();
            }
        }
    }

    void parse_body(Lexer &lexer, Scope &scope) {
        parse_block(lexer, scope);
        scope.labels[RETURN_LABEL] = kernel.code.size();
        close(scope);
    }

    void parse_block(Lexer &lexer, Scope &parent) {
        Scope scope;
        scope.parent = &parent;
        const u32 outer_local_top = local_top;
        lexer.expect("{");
        while (!lexer.accept("}")) parse_statement(lexer, scope);
        local_top = outer_local_top;
        close(scope);
    }

    void close(Scope &scope) {
        for (const Scope::Branch &branch : scope.open_branches) {
            const auto label = scope.labels.find(branch.label);
            if (label != scope.labels.end())
                kernel.code[branch.pc].offset = label->second;
            else if (scope.parent)
                scope.parent->open_branches.push_back(branch);
            else
                die("unknown label " + std::string(branch.label));
        }
    }

    void parse_statement(Lexer &lexer, Scope &scope) {
        const Token token = lexer.peek();
        if (token == "{")
            parse_block(lexer, scope);
        else if (token == ".loc")
            lexer.skip_line();
        else if (token == ";" || token == ".pragma")
            lexer.skip_past(";");
        else if (token == ".local" || token == ".param" || token == ".shared")
            parse_variable(lexer, scope);
        else if (token.substr(0, 4) == ".reg")
            parse_registers(lexer, scope);
        else
            parse_instruction(lexer, scope);
    }

    void parse_variable(Lexer &lexer, Scope &scope) {
        const Declaration variable = parse_declaration(lexer);
        const bool is_shared = variable.space == ".shared";
        const u64 address = is_shared ? shared_offset(variable) : LOCAL_WINDOW + place(local_top, variable);
        scope.symbols[variable.name] = {Storage::Constant, address};
        kernel.local_bytes = std::max<u32>(kernel.local_bytes, align_up(local_top, 16));
    }

    // A function inlined twice still has one copy of its shared variables.
    u32 shared_offset(const Declaration &variable) {
        if (variable.size == 0) {
            uses_dynamic_shared = true;
            return dynamic_shared_offset;
        }
        const auto [entry, is_new] = shared_offsets.try_emplace(variable.name.data());
        if (is_new) entry->second = place(kernel.shared_bytes, variable);
        return entry->second;
    }

    void parse_registers(Lexer &lexer, Scope &scope) {
        const Token directive = lexer.next(); // inline assembly may write `.reg.b32`
        const Type type = type_named(directive.size() > 4 ? directive.substr(5) : lexer.next().substr(1));
        if (!type) lexer.fail("unsupported register type");
        const Storage data = type.bits == 64 ? Storage::Wide : Storage::Narrow;
        const Storage storage = type.is_predicate() ? Storage::Predicate : data;
        do {
            const Token name = lexer.next();
            if (lexer.accept("<")) {
                scope.series[name] = storage;
                lexer.skip_past(">");
            } else {
                scope.symbols[name] = {storage, UNNUMBERED};
            }
        } while (lexer.accept(","));
    }

    static Symbol *find_declared(Scope &innermost, Token name) {
        const Token stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
        for (Scope *scope = &innermost; scope; scope = scope->parent) {
            if (const auto known = scope->symbols.find(name); known != scope->symbols.end())
                return &known->second;
            if (const auto series = scope->series.find(stem); series != scope->series.end())
                return &(scope->symbols[name] = {series->second, UNNUMBERED});
        }
        return nullptr;
    }

    Symbol parse_symbol(Lexer &lexer, Scope &scope) {
        if (lexer.at_number()) return {Storage::Constant, lexer.number()};
        if (lexer.accept("_")) return {Storage::Wide, SINK_REGISTER};
        if (lexer.accept("WARP_SZ")) return {Storage::Constant, LANES};
        if (Symbol *symbol = find_declared(scope, lexer.peek())) {
            lexer.next();
            if (symbol->storage != Storage::Constant && symbol->value == UNNUMBERED)
                symbol->value = register_count++;
            return *symbol;
        }
        Module::Variable *variable = module.variable(lexer.peek());
        if (!variable) lexer.fail("unknown name");
        lexer.next();
        const bool is_shared = variable->declaration.space == ".shared";
        return {Storage::Constant,
                is_shared ? shared_offset(variable->declaration) : module.address_of(*variable)};
    }

    Operand constant(u64 value) {
        const auto [entry, is_new] =
            constant_offsets.try_emplace(value, kernel.constants.size() * sizeof(Constant));
        if (is_new) {
            Constant &lanes = kernel.constants.emplace_back();
            std::fill_n(lanes.wide, LANES, value);
            std::fill_n(lanes.narrow, LANES, static_cast<u32>(value));
        }
        return {entry->second};
    }

    Operand parse_value(Lexer &lexer, Scope &scope) {
        const bool negated = lexer.accept("!");
        const Symbol symbol = parse_symbol(lexer, scope);
        if (symbol.storage != Storage::Constant)
            return {static_cast<u32>(symbol.value), symbol.storage, negated};
        return constant(symbol.value + (lexer.accept("+") ? lexer.number() : 0));
    }

    Operand parse_address(Lexer &lexer, Scope &scope, Instruction &instruction) {
        const Symbol base = parse_symbol(lexer, scope);
        instruction.offset = lexer.accept("+") || lexer.peek() == "-" ? lexer.number() : 0;
        lexer.expect("]");
        if (base.storage != Storage::Constant) return {static_cast<u32>(base.value), base.storage};
        instruction.offset += base.value;
        return {};
    }

    void parse_operands(Lexer &lexer, Scope &scope, Instruction &instruction) {
        for (bool is_first = true; !lexer.accept(";"); is_first = false) {
            if (!is_first) lexer.expect(",");
            const bool is_address = lexer.accept("["), is_vector = lexer.accept("{");
            do {
                if (instruction.count == MAX_OPERANDS) lexer.fail("too many operands");
                instruction.operands[instruction.count++] =
                    is_address ? parse_address(lexer, scope, instruction) : parse_value(lexer, scope);
            } while (is_vector && lexer.accept(","));
            if (is_vector) lexer.expect("}");
            if (lexer.accept("|")) instruction.flag = parse_value(lexer, scope);
            if (is_first && !is_address) instruction.outputs = instruction.count;
        }
    }

    void parse_instruction(Lexer &lexer, Scope &scope) {
        Instruction instruction;
        if (lexer.accept("@")) instruction.guard = parse_value(lexer, scope);
        const Token opcode = lexer.next(), name = opcode.substr(0, opcode.find('.'));
        if (lexer.accept(":")) return parse_label(lexer, scope, opcode);
        if (name == "bra") return emit_branch(scope, instruction.guard, lexer.next(), opcode.data());
        if (name == "ret" && depth > 0)
            return emit_branch(scope, instruction.guard, RETURN_LABEL, opcode.data());
        if (name == "brx") return parse_indexed_branch(lexer, scope, instruction, opcode);
        if (name == "call") return parse_call(lexer, scope, instruction, opcode);
        if (name == "mov" && parse_special_move(lexer, scope, instruction)) return;
        parse_operands(lexer, scope, instruction);
        emit(opcode, instruction, opcode.data());
    }

    void parse_label(Lexer &lexer, Scope &scope, Token name) {
        scope.labels[name] = kernel.code.size();
        if (!lexer.accept(".branchtargets")) return;
        do scope.jump_tables[name].push_back(lexer.next());
        while (lexer.accept(","));
    }

    bool parse_special_move(Lexer &lexer, Scope &scope, Instruction instruction) {
        Lexer ahead = lexer;
        ahead.skip_past(",");
        instruction.run = special_register_reader(ahead.peek());
        if (!instruction.run) return false;
        instruction.text = lexer.position();
        instruction.operands[0] = parse_value(lexer, scope);
        instruction.count = instruction.outputs = 1;
        lexer.skip_past(";");
        kernel.code.push_back(instruction);
        return true;
    }

    // brx.idx skips ahead into a run of plain branches, one for each entry of its table.
    void parse_indexed_branch(Lexer &lexer, Scope &scope, Instruction instruction, Token opcode) {
        instruction.operands[instruction.count++] = parse_value(lexer, scope);
        lexer.expect(",");
        Scope *owner = &scope;
        while (owner && !owner->jump_tables.count(lexer.peek())) owner = owner->parent;
        if (!owner || instruction.guard.is_register()) lexer.fail("unsupported jump table");
        const std::vector<Token> &labels = owner->jump_tables[lexer.next()];
        instruction.offset = labels.size();
        emit(opcode, instruction, opcode.data());
        for (const Token label : labels) emit_branch(scope, {}, label, opcode.data());
    }

    void parse_arguments(Lexer &lexer, Scope &scope, std::vector<Symbol> &arguments) {
        while (!lexer.accept(")")) {
            arguments.push_back(parse_symbol(lexer, scope));
            lexer.accept(",");
        }
    }

    void parse_call(Lexer &lexer, Scope &scope, const Instruction &instruction, Token opcode) {
        std::vector<Symbol> arguments;
        if (lexer.accept("(")) parse_arguments(lexer, scope, arguments);
        lexer.accept(",");
        const char *callee = module.function(lexer.next());
        if (lexer.accept(",") && lexer.accept("(")) parse_arguments(lexer, scope, arguments);
        lexer.skip_past(";");
        // A call without a body, such as that of a failed assert, is an error only if it is reached.
        if (!callee) return emit("trap", instruction, opcode.data());
        if (depth == MAX_CALL_DEPTH || instruction.guard.is_register())
            die("recursive and guarded calls are unsupported: " + statement_at(opcode.data()));
        inline_function(callee, arguments);
    }

    void inline_function(const char *text, const std::vector<Symbol> &arguments) {
        Lexer lexer(text);
        Scope scope;
        size_t bound = 0;
        parse_signature(lexer, [&](const Declaration &parameter) {
            scope.symbols[parameter.name] = arguments.at(bound++);
        });
        depth++;
        parse_body(lexer, scope);
        depth--;
    }

    void emit_branch(Scope &scope, Operand guard, Token label, const char *text) {
        Instruction branch;
        branch.guard = guard;
        branch.branches = true;
        scope.open_branches.push_back({kernel.code.size(), label});
        emit("bra", branch, text);
    }

    void emit(Token opcode, Instruction instruction, const char *text) {
        instruction.text = text;
        decode(opcode, instruction);
        const Mode &mode = instruction.mode;
        const Token name = opcode.substr(0, opcode.find('.'));
        const auto is_double = [](Type type) { return type.is_real() && type.bits == 64; };
        instruction.is_counted = name != "mov";
        instruction.is_float64 = (is_double(mode.type) || is_double(mode.source)) && !mode.bytes &&
                                 name != "mov" && name != "selp";
        const bool may_be_shared = mode.space == Space::Shared ||
                                   (mode.space == Space::Generic && instruction.offset < SHARED_WINDOW);
        if (mode.bytes && may_be_shared) kernel.shared_grain = std::min<u32>(kernel.shared_grain, mode.bytes);
        kernel.code.push_back(instruction);
    }

    // Registers are numbered when first used, so that unused ones cost nothing.
    static constexpr u64 UNNUMBERED = ~u64{0};

    Module &module;
    Kernel &kernel;
    std::unordered_map<u64, u32> constant_offsets;
    std::unordered_map<const char *, u32> shared_offsets;
    u32 local_top = 0;
    int depth = 0;
};

Kernel parse_with(Module &module, const std::string &name, u32 dynamic_shared_offset) {
    Kernel kernel;
    kernel.name = name;
    kernel.max_threads = THREADS_PER_BLOCK;
    Parser parser(module, kernel);
    parser.dynamic_shared_offset = dynamic_shared_offset;
    parser.parse_entry();
    if (parser.uses_dynamic_shared) {
        kernel.shared_bytes = align_up(kernel.shared_bytes, 16);
        if (kernel.shared_bytes != dynamic_shared_offset)
            return parse_with(module, name, kernel.shared_bytes);
    }
    assign_registers(kernel, parser.register_count);
    return kernel;
}

} // namespace

Kernel parse_kernel(Module &module, const std::string &name) {
    return parse_with(module, name, 0);
}

} // namespace sim

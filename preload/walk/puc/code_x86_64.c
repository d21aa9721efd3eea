#include "preload/walk/puc/code.h"

#include "preload/arch/arch.h"

enum {
    OP_TWO_BYTES = 0x0f,
    OP_ADD_BYTE = 0x83,
    OP_LEA = 0x8d,
    OP_CALL = 0xe8,
    OP_JUMP = 0xe9,
    OP_INDIRECT = 0xff,
    OP_MOVE_IMMEDIATE = 0xb8, /* and a register */
    OP_MOVE_WIDE = 0xc7,
    OP_JUMP_IF = 0x80, /* and a condition */
    REX_WIDE = 0x48,
    REX_REGISTER = 4,
    REX_BASE = 1,

    /* The byte after an opcode: a mode, a register or more of the opcode, and a base. */
    MODE_MASK = 0xc0,
    BASE_MASK = 7,
    AT_RIP = 0x05,
    AT_BYTE_OFFSET = 0x40,
    IN_REGISTER = 0xc0,
    WITH_INDEX = 4,
    INDIRECT_CALL = 0x10,

    LUA_INSTRUCTION_SIZE = 4,
    MIN_VOTES = 3,
};

/* What the 4-byte operand at `field` refers to, if two bytes before it say that it is used so. */
static uint64_t target_of(const uint8_t *field, uint64_t address, enum puc_code_use use)
{
    uint64_t relative =
        address + sizeof(uint32_t) + (uint64_t)(int64_t)(int32_t)bytes_u32(field, 0);
    if (use == PUC_CODE_ENTERS)
        return field[-1] == OP_CALL || field[-1] == OP_JUMP ||
                       (field[-2] == OP_TWO_BYTES && (field[-1] & 0xf0) == OP_JUMP_IF)
                   ? relative
                   : 0;
    if (field[-2] == OP_LEA && (field[-1] & (MODE_MASK | BASE_MASK)) == AT_RIP)
        return relative;
    bool is_absolute = (field[-1] & ~BASE_MASK) == OP_MOVE_IMMEDIATE || field[-2] == OP_MOVE_WIDE;
    return is_absolute ? bytes_u32(field, 0) : 0;
}

uint64_t puc_code_find_use(const struct elf_file *file, uint64_t after, enum puc_code_use use,
                           uint64_t low, uint64_t high)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; elf_file_segment(file, i, &segment); i++) {
        const uint8_t *code = segment.p_type == PT_LOAD && segment.p_flags & PF_X
                                  ? elf_file_at(file, segment.p_vaddr, segment.p_filesz)
                                  : NULL;
        uint64_t at = after > segment.p_vaddr ? after - segment.p_vaddr + 1 : 2;
        for (; code && at < segment.p_filesz && segment.p_filesz - at >= sizeof(uint32_t); at++)
            if (target_of(code + at, segment.p_vaddr + at, use) - low < high - low)
                return segment.p_vaddr + at;
    }
    return 0;
}

uint8_t puc_code_pc_register(const struct elf_file *file, const struct module_function *execute)
{
    static const uint8_t numbers[] = {CPU_RAX, CPU_RCX, CPU_RDX, CPU_RBX, CPU_RSP, CPU_RBP,
                                      CPU_RSI, CPU_RDI, CPU_R8,  CPU_R9,  CPU_R10, CPU_R11,
                                      CPU_R12, CPU_R13, CPU_R14, CPU_R15};
    uint32_t votes[sizeof numbers] = {0};
    uint64_t size = execute->end - execute->start;
    const uint8_t *code = elf_file_at(file, execute->start, size);
    for (uint64_t at = 0; code && at + 5 <= size; at++) {
        unsigned rex = code[at], op = code[at + 1], operands = code[at + 2];
        unsigned base = operands & BASE_MASK;
        if ((rex & ~(unsigned)(REX_REGISTER | REX_BASE)) != REX_WIDE)
            continue;
        bool adds = op == OP_ADD_BYTE && operands - base == IN_REGISTER;
        bool offsets = op == OP_LEA && (operands & MODE_MASK) == AT_BYTE_OFFSET;
        if ((adds || offsets) &&
            code[at + 3 + (offsets && base == WITH_INDEX)] == LUA_INSTRUCTION_SIZE)
            votes[base + (rex & REX_BASE ? 8 : 0)]++;
    }
    unsigned best = 0;
    for (unsigned i = 1; i < sizeof numbers; i++)
        best = votes[i] > votes[best] ? i : best;
    return votes[best] >= MIN_VOTES ? (uint8_t)(numbers[best] + 1) : 0;
}

static bool is_indirect_call(const uint8_t *code, unsigned mode)
{
    return code[0] == OP_INDIRECT && (code[1] & ~(unsigned)BASE_MASK) == (mode | INDIRECT_CALL);
}

bool puc_code_calls_pointer(struct memory *memory, uint64_t return_address)
{
    uint8_t code[4];
    return memory_read(memory, return_address - sizeof code, code, sizeof code) &&
           (is_indirect_call(code + 2, IN_REGISTER) || is_indirect_call(code + 1, AT_BYTE_OFFSET) ||
            (is_indirect_call(code, AT_BYTE_OFFSET) && (code[1] & BASE_MASK) == WITH_INDEX));
}

#include "preload/walk/native/instruction_x86_64.h"

#include <string.h>

/* What follows an opcode: b, w, e, z, o: an operand of 1, 2, 3, 4 (or 2) and 8 bytes; v: one of its
 * register's size; M: a ModRM byte; B, Z: that, and b or z; t, T: the same, but only for `test`.
 * Also p: a prefix; r: REX; V: VEX or EVEX; 2, 3: an escape; x: no instruction. */
static const char one_byte[] = "MMMMbzxxMMMMbzx2"
                               "MMMMbzxxMMMMbzxx"
                               "MMMMbzpxMMMMbzpx"
                               "MMMMbzpxMMMMbzpx"
                               "rrrrrrrrrrrrrrrr"
                               "................"
                               "xxVMppppzZbB...."
                               "bbbbbbbbbbbbbbbb"
                               "BZxBMMMMMMMMMMMM"
                               "..........x....."
                               "oooo....bz......"
                               "bbbbbbbbvvvvvvvv"
                               "BBw.VVBZe.w..bx."
                               "MMMMxxx.MMMMMMMM"
                               "bbbbbbbbzzxb...."
                               "p.pp..tT......MM";
static const char two_bytes[] = "MMMMx.....x.xM.B"
                                "MMMMMMMMMMMMMMMM"
                                "MMMMxxxxMMMMMMMM"
                                "......x.3x3xxxxx"
                                "MMMMMMMMMMMMMMMM"
                                "MMMMMMMMMMMMMMMM"
                                "MMMMMMMMMMMMMMMM"
                                "BBBBMMM.MMMMMMMM"
                                "zzzzzzzzzzzzzzzz"
                                "MMMMMMMMMMMMMMMM"
                                "...MBMMM...MBMMM"
                                "MMMMMMMMMMBMMMMM"
                                "MMBMBBBM........"
                                "MMMMMMMMMMMMMMMM"
                                "MMMMMMMMMMMMMMMM"
                                "MMMMMMMMMMMMMMMM";

enum {
    MOST_PREFIXES = 12,
    REX_WIDE = 8,
    REX_REG = 4,
    REX_INDEX = 2,
    REX_BASE = 1,
    /* Registers as instructions number them. */
    RBX = 3,
    RSP = 4,
    RBP = 5,
    R12 = 12,
    RIP = 16,
    OTHER_ADDRESS,
    /* Added to an opcode. */
    TWO_BYTES = 0x100,
    VECTOR = 0x200,
};

struct parts {
    unsigned opcode, rex;
    bool is_short;
    unsigned reg, kind; /* the middle field, as a register and as more of the opcode */
    bool is_memory;
    unsigned base; /* the register, or that which `displacement` is added to */
    int32_t displacement, operand;
};

static int32_t read_signed(const uint8_t **at, unsigned size)
{
    const uint8_t *field = *at;
    *at += size;
    return size == 1 ? (int)(field[0] ^ 0x80) - 0x80 : size == 4 ? (int32_t)bytes_u32(field, 0) : 0;
}

static char read_opcode(const uint8_t **at, struct parts *parts)
{
    for (unsigned i = 0; i < MOST_PREFIXES && one_byte[**at] == 'p'; i++)
        parts->is_short |= *(*at)++ == 0x66;
    if (one_byte[**at] == 'r')
        parts->rex = *(*at)++;
    unsigned first = parts->opcode = *(*at)++, map = 1;
    if (one_byte[first] == 'V') {
        map = first == 0xc5 ? 1 : **at & 7;
        *at += first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3;
    } else if (one_byte[first] != '2') {
        return one_byte[first];
    } else if (two_bytes[**at] == '3') {
        map = *(*at)++ == 0x38 ? 2 : 3;
    }
    unsigned last = *(*at)++;
    parts->opcode = last + (map == 1 && one_byte[first] == '2' ? TWO_BYTES : VECTOR);
    return (char)(map == 1 ? two_bytes[last] : map == 3 ? 'B' : 'M');
}

static void read_modrm(const uint8_t **at, struct parts *parts)
{
    unsigned byte = *(*at)++, mode = byte >> 6, base = byte & 7;
    bool has_sib = mode != 3 && base == RSP, has_index = false;
    parts->kind = byte >> 3 & 7;
    parts->reg = parts->kind | (parts->rex & REX_REG ? 8 : 0);
    parts->is_memory = mode != 3;
    if (has_sib) {
        has_index = (**at >> 3 & 7) != RSP || parts->rex & REX_INDEX;
        base = *(*at)++ & 7;
    }
    bool has_no_base = mode == 0 && base == RBP;
    parts->base = has_no_base && !has_sib    ? RIP
                  : has_no_base || has_index ? OTHER_ADDRESS
                                             : base | (parts->rex & REX_BASE ? 8 : 0);
    parts->displacement = read_signed(at, mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

static unsigned operand_size(char form, const struct parts *parts)
{
    unsigned usual = parts->is_short && !(parts->rex & REX_WIDE) ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
        return usual;
    case 'o':
        return 8;
    case 'v':
        return parts->rex & REX_WIDE ? 8 : usual;
    case 't':
    case 'T':
        return parts->kind > 1 ? 0 : form == 't' ? 1 : usual;
    default:
        return 0;
    }
}

static struct instruction with(enum effect effect, unsigned reg, int32_t value)
{
    unsigned saved = reg == RBX                ? SAVED_RBX
                     : reg == RBP              ? SAVED_RBP
                     : reg >= R12 && reg < RIP ? SAVED_R12 + reg - R12
                                               : SAVED_COUNT;
    return (struct instruction){.effect = (uint8_t)effect, .reg = (uint8_t)saved, .value = value};
}

static struct instruction plain(enum effect effect)
{
    return with(effect, 0, 0);
}

/* mov and lea. */
static struct instruction judge_move(const struct parts *parts)
{
    bool is_address = parts->opcode == 0x8d, is_to_reg = parts->opcode != 0x89;
    unsigned to = is_to_reg ? parts->reg : parts->base, from = is_to_reg ? parts->base : parts->reg;
    if (parts->is_memory && !is_to_reg)
        return to == RSP && parts->rex & REX_WIDE ? with(EFFECT_STORE, from, parts->displacement)
                                                  : plain(EFFECT_NONE);
    if (parts->is_memory && !is_address)
        return to == RSP ? plain(EFFECT_LOSE_SP) : with(EFFECT_LOAD, to, 0);
    if (to == RSP)
        return with(from == RSP ? EFFECT_MOVE_SP : EFFECT_SP_FROM, from, parts->displacement);
    return from == RIP   ? with(EFFECT_ADDRESS, 0, parts->displacement)
           : from == RSP ? with(EFFECT_SP_TO, to, parts->displacement)
                         : plain(EFFECT_NONE);
}

/* add, or, adc, sbb, and, sub, xor and cmp, in that order, in their three forms. */
static struct instruction judge_arithmetic(const struct parts *parts)
{
    enum {
        ADD = 0,
        SUBTRACT = 5,
        EXCLUSIVE_OR = 6,
        COMPARE = 7
    };
    bool is_immediate = parts->opcode >= 0x80;
    unsigned kind = is_immediate ? parts->kind : parts->opcode >> 3;
    unsigned to = !is_immediate && parts->opcode & 2 ? parts->reg
                  : parts->is_memory                 ? OTHER_ADDRESS
                                                     : parts->base;
    if (kind == EXCLUSIVE_OR && !is_immediate && !parts->is_memory && parts->reg == RBP &&
        parts->base == RBP)
        return plain(EFFECT_CLEAR_FP);
    if (to != RSP || kind == COMPARE)
        return plain(EFFECT_NONE);
    if (!is_immediate || (kind != ADD && kind != SUBTRACT) || parts->operand == INT32_MIN)
        return plain(EFFECT_LOSE_SP);
    return with(EFFECT_MOVE_SP, 0, kind == ADD ? parts->operand : -parts->operand);
}

static struct instruction judge(const struct parts *parts)
{
    static const uint8_t group_five[8] = {[2] = EFFECT_CALL_POINTER,
                                          [3] = EFFECT_TRAP,
                                          [4] = EFFECT_JUMP_POINTER,
                                          [5] = EFFECT_TRAP,
                                          [6] = EFFECT_PUSH};
    unsigned opcode = parts->opcode, named = (opcode & 7) | (parts->rex & REX_BASE ? 8 : 0);
    if (opcode < 0x40 && (opcode & 5) == 1)
        return judge_arithmetic(parts);
    switch (opcode) {
    case 0x50 ... 0x57:
        return with(EFFECT_PUSH, named, 0);
    case 0x58 ... 0x5f:
        return with(named == RSP ? EFFECT_LOSE_SP : EFFECT_POP, named, 0);
    case 0x68:
    case 0x6a:
    case 0x9c:
        return plain(EFFECT_PUSH);
    case 0x8f:
    case 0x9d:
        return plain(EFFECT_POP);
    case 0x81:
    case 0x83:
        return judge_arithmetic(parts);
    case 0x87: /* xchg */
        return plain(parts->reg == RSP || (!parts->is_memory && parts->base == RSP) ? EFFECT_LOSE_SP
                                                                                    : EFFECT_NONE);
    case 0x89:
    case 0x8b:
    case 0x8d:
        return judge_move(parts);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case TWO_BYTES + 0x80 ... TWO_BYTES + 0x8f:
        return with(EFFECT_BRANCH, 0, parts->operand);
    case 0xe8:
        return with(EFFECT_CALL, 0, parts->operand);
    case 0xe9:
    case 0xeb:
        return with(EFFECT_JUMP, 0, parts->operand);
    case 0xff:
        return plain(group_five[parts->kind]);
    case 0xc3:
        return plain(EFFECT_RETURN);
    case 0xc9:
        return plain(EFFECT_LEAVE);
    case 0xf4:
        return plain(EFFECT_HALT);
    case 0x90:
    case 0xcc:
    case TWO_BYTES + 0x1f:
        return plain(EFFECT_PADDING);
    case 0xc2: /* rarer ways to return or to make a frame, and ud2 */
    case 0xc8:
    case 0xca:
    case 0xcb:
    case 0xcf:
    case TWO_BYTES + 0x0b:
        return plain(EFFECT_TRAP);
    default:
        return plain(EFFECT_NONE);
    }
}

struct instruction instruction_decode(const uint8_t *code)
{
    struct parts parts = {0};
    const uint8_t *at = code;
    char form = read_opcode(&at, &parts);
    if (form == 'x' || form == 'p' || form == 'r' || form == '3')
        return (struct instruction){.effect = EFFECT_TRAP, .size = 1};
    if (form == 'M' || form == 'B' || form == 'Z' || form == 't' || form == 'T')
        read_modrm(&at, &parts);
    parts.operand = read_signed(&at, operand_size(form, &parts));
    struct instruction instruction = judge(&parts);
    instruction.size = (uint8_t)(at - code);
    return instruction;
}

bool instruction_read(struct code_reader *reader, struct instruction *instruction)
{
    if (reader->next >= reader->end)
        return false;
    if (reader->filled < reader->end && reader->next + INSTRUCTION_ROOM > reader->filled) {
        const size_t most = sizeof reader->bytes - INSTRUCTION_ROOM;
        size_t size = reader->end - reader->next < most ? reader->end - reader->next : most;
        reader->start = reader->next;
        reader->filled = reader->next + size;
        memset(reader->bytes + size, 0, INSTRUCTION_ROOM);
        reader->has_failed = !memory_read(reader->memory, reader->start, reader->bytes, size);
    }
    if (reader->has_failed)
        return false;
    *instruction = instruction_decode(reader->bytes + (reader->next - reader->start));
    reader->next += instruction->size;
    return true;
}

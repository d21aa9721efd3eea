/* Between the instruction that loads a function and the call, only higher registers are written.
 * So the nearest earlier instruction on the call's register is the one that loaded it. */
#include "preload/walk/puc/callsite.h"

#include "preload/walk/puc/variables.h"

enum {
    WINDOW = 128, /* instructions before the call */
    OLD_CONSTANT_BIT = 256,
};

struct instruction {
    unsigned op, a, b, c, bx;
    bool c_is_constant;
    int jump;
};

static struct instruction decode(const struct puc *vm, uint32_t bits)
{
    unsigned op = puc_opcode(vm, bits);
    if (vm->layout->version >= 504)
        return (struct instruction){
            .op = op,
            .a = bits >> 7 & 0xff,
            .b = bits >> 16 & 0xff,
            .c = bits >> 24,
            .c_is_constant =
                op != vm->layout->op.self || vm->layout->version > 504 || bits >> 15 & 1,
            .jump = (int)(bits >> 7) - 0xffffff,
        };
    return (struct instruction){
        .op = op,
        .a = bits >> 6 & 0xff,
        .b = bits >> 23,
        .c = bits >> 14 & 0xff,
        .bx = bits >> 14,
        .c_is_constant = bits >> 14 & OLD_CONSTANT_BIT,
        .jump = (int)(bits >> 14) - 0x1ffff,
    };
}

static bool name_constant(const struct puc *vm, const struct puc_function *function, unsigned index,
                          char *name)
{
    return puc_string_copy(vm, puc_string_constant(vm, function, index), name, NAME_MAX_SIZE);
}

static bool name_local(const struct puc *vm, const struct puc_function *function, unsigned number,
                       uint32_t index, char *name)
{
    for (struct puc_locals locals = puc_locals_open(vm, function);
         puc_locals_next_live(vm, &locals, index);)
        if (!number--)
            return puc_string_copy(vm, locals.local.name, name, NAME_MAX_SIZE) && name[0] != '(';
    return false;
}

static bool name_loaded_by(const struct puc *vm, const struct puc_function *function,
                           struct instruction load, uint32_t index, char *name)
{
    const struct puc_layout *layout = vm->layout;
    if (load.op == layout->op.move)
        return name_local(vm, function, load.b, index, name);
    if (load.op == layout->op.get_upvalue)
        return puc_string_copy(vm, puc_upvalue_name(vm, function, load.b), name, NAME_MAX_SIZE);
    if (load.op == layout->op.get_global && layout->version == 501)
        return name_constant(vm, function, load.bx, name);
    return (load.op == layout->op.get_global || load.op == layout->op.get_field ||
            load.op == layout->op.self) &&
           load.c_is_constant && name_constant(vm, function, load.c, name);
}

/* Whether the bits of its field A are a register's number. */
static bool has_register(const struct puc *vm, const uint32_t *code, uint32_t index)
{
    const struct puc_layout *layout = vm->layout;
    unsigned op = puc_opcode(vm, code[index]);
    if (!layout->op.closure)
        return op != layout->op.jump && op != layout->op.extra_argument;
    uint32_t first = index;
    while (first && !decode(vm, code[first]).a &&
           puc_opcode(vm, code[first]) == layout->op.get_upvalue)
        first--;
    return op != layout->op.jump &&
           (first == index || puc_opcode(vm, code[first]) != layout->op.closure);
}

/* As in (a or b)(). */
static bool can_be_skipped(const struct puc *vm, const uint32_t *code, int load, int call)
{
    for (int i = 0; i < load; i++) {
        struct instruction earlier = decode(vm, code[i]);
        int target = i + 1 + earlier.jump;
        if (earlier.op == vm->layout->op.jump && target > load && target <= call)
            return true;
    }
    return false;
}

bool puc_callsite_name(const struct puc *vm, const struct puc_cursor *cursor,
                       char name[NAME_MAX_SIZE])
{
    const struct puc_call *caller = &cursor->caller;
    uint32_t code[WINDOW], bits;
    /* A hook or a finalizer runs on top of any instruction, in a luaV_execute of its own. */
    bool always_enters = puc_layout_always_enters(vm->layout);
    if (!cursor->has_caller || cursor->call.is_tail || !puc_call_instruction(vm, caller, &bits) ||
        (cursor->call.function.is_lua && cursor->call.is_entry && !always_enters))
        return false;
    uint32_t call = puc_function_index(&caller->function, caller->pc);
    uint32_t count = puc_bounded(call, WINDOW), first = call - count;
    if (!count || !memory_read(vm->memory, caller->function.code + first * sizeof *code, code,
                               count * sizeof *code))
        return false;
    unsigned target = decode(vm, bits).a;
    for (uint32_t i = count; i-- > 0;) {
        struct instruction load = decode(vm, code[i]);
        if (load.a == target && has_register(vm, code, i))
            return !can_be_skipped(vm, code, (int)i, (int)count) &&
                   name_loaded_by(vm, &caller->function, load, first + i, name);
    }
    return false;
}

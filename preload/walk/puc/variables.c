#include "preload/walk/puc/variables.h"

#include "preload/walk/heap.h"

uint64_t puc_upvalue_name(const struct puc *vm, const struct puc_function *function, unsigned index)
{
    struct puc_array upvalues;
    uint64_t string;
    return puc_function_array(vm, function, vm->layout->proto.upvalues,
                              vm->layout->proto.upvalue_count, &upvalues) &&
                   index < upvalues.count &&
                   memory_u64(vm->memory,
                              upvalues.address + (uint64_t)index * vm->layout->proto.upvalue_size,
                              &string)
               ? string
               : 0;
}

uint64_t puc_string_constant(const struct puc *vm, const struct puc_function *function,
                             unsigned index)
{
    uint64_t constants;
    struct puc_value value;
    return index < function->constant_count &&
                   memory_u64(vm->memory, function->target + vm->layout->proto.constants,
                              &constants) &&
                   puc_value_read(vm, constants + (uint64_t)index * PUC_VALUE_SIZE, &value) &&
                   puc_value_is(value, PUC_TYPE_STRING)
               ? value.bits
               : 0;
}

struct puc_locals puc_locals_open(const struct puc *vm, const struct puc_function *function)
{
    struct puc_locals locals = {0};
    bool is_read = puc_function_array(vm, function, vm->layout->proto.locals,
                                      vm->layout->proto.local_count, &locals.rest);
    locals.rest.count = is_read ? puc_bounded(locals.rest.count, HEAP_MAX_LOCALS) : 0;
    return locals;
}

bool puc_locals_next(const struct puc *vm, struct puc_locals *locals)
{
    if (!locals->rest.count)
        return false;
    locals->address = locals->rest.address;
    locals->rest.address += sizeof locals->local;
    locals->rest.count--;
    return memory_read(vm->memory, locals->address, &locals->local, sizeof locals->local);
}

bool puc_locals_next_live(const struct puc *vm, struct puc_locals *locals, uint32_t index)
{
    while (puc_locals_next(vm, locals) && locals->local.first <= index)
        if (index < locals->local.end)
            return true;
    return false;
}

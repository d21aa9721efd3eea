/* Patterns in machine code: calls, prologues and uses of data. */
#include "agent/arch/code.h"

#include "preload/arch/instructions_aarch64.h"

enum {
    PROLOGUE_LENGTH = 32,
    STUB_LENGTH = 6,
    NUMBER_REACH = 12, /* instructions between setting a system call's number and making it */
};

#define LANDING_PAD 0xd503245fu /* bti c */

uint64_t cpu_called_before(struct memory *memory, uint64_t address)
{
    uint32_t call;
    return memory_u32(memory, address - A64_SIZE, &call) && a64_is_call(call)
               ? a64_target(call, address - A64_SIZE)
               : 0;
}

long cpu_system_call_before(struct memory *memory, uint64_t ip)
{
    uint32_t code[NUMBER_REACH + 1], number;
    if (!memory_read(memory, ip - sizeof code, code, sizeof code) ||
        code[NUMBER_REACH] != A64_SYSTEM_CALL)
        return -1;
    for (unsigned i = NUMBER_REACH; i-- > 0 && !a64_target(code[i], ip) && !a64_is_return(code[i]);)
        if (a64_destination(code[i]) == CPU_X8)
            return a64_sets(code[i], &number) ? (long)number : -1;
    return -1;
}

/* An adrp gives a page. An add, or the load or store itself, supplies the rest. */
size_t cpu_data_references(const uint8_t *code, size_t size, uint64_t start, uint64_t *addresses)
{
    uint64_t held[CPU_REGISTER_COUNT] = {0};
    size_t count = 0;
    for (size_t at = 0; at + A64_SIZE <= size; at += A64_SIZE) {
        uint32_t instruction = bytes_u32(code, at);
        uint64_t base = held[a64_source(instruction)];
        struct a64_access access;
        int32_t amount;
        if (a64_loads_page(instruction)) {
            held[a64_destination(instruction)] = a64_address(instruction, start + at);
        } else if (base && a64_adds(instruction, &amount)) {
            addresses[count++] = held[a64_destination(instruction)] = base + (uint64_t)amount;
        } else if (base && a64_accesses(instruction, &access)) {
            addresses[count++] = base + (uint64_t)access.offset;
            if (access.words[1] != A64_NO_REGISTER)
                addresses[count++] = base + (uint64_t)access.offset + sizeof base;
        }
    }
    return count;
}

uint64_t code_least_frame_size(struct memory *memory, const struct native_frame *frame)
{
    uint32_t instruction;
    int64_t size = 0;
    bool has_pointer = false;
    uint64_t end = frame->function + (uint64_t)PROLOGUE_LENGTH * A64_SIZE;
    for (uint64_t at = frame->function;
         at < end && at < frame->ip && memory_u32(memory, at, &instruction); at += A64_SIZE) {
        int32_t amount;
        if (has_pointer && a64_target(instruction, at))
            break;
        if (!a64_adds(instruction, &amount) || a64_source(instruction) != CPU_SP)
            continue;
        if (a64_destination(instruction) == CPU_FP)
            size = amount, has_pointer = true;
        else if (a64_destination(instruction) == CPU_SP && has_pointer && amount < 0)
            size -= amount;
    }
    return size > 0 ? (uint64_t)size : 0;
}

/* adrp x16, page; ldr x17, [x16, #offset]; and soon br x17. */
uint64_t code_past_stub(struct memory *memory, uint64_t target)
{
    uint32_t code[STUB_LENGTH];
    struct a64_access load;
    uint64_t arrival;
    if (!memory_read(memory, target, code, sizeof code))
        return target;
    unsigned at = code[0] == LANDING_PAD;
    uint64_t page = a64_address(code[at], target + (uint64_t)at * A64_SIZE);
    bool is_stub = a64_loads_page(code[at]) && a64_destination(code[at]) == CPU_X16 &&
                   a64_accesses(code[at + 1], &load) && load.words[0] == CPU_X17 &&
                   memory_u64(memory, page + (uint64_t)load.offset, &arrival);
    return is_stub ? cpu_return_address(arrival) : target;
}

bool code_follows_pointer_call(struct memory *memory, uint64_t address)
{
    uint32_t call;
    return address % A64_SIZE == 0 && memory_u32(memory, address - A64_SIZE, &call) &&
           a64_calls_pointer(call);
}

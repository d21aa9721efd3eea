/* A C frame holds a frame record: the caller's x29, and the return address. The interpreter and its
 * traces keep x29 pointing there. */
#include "preload/walk/luajit/machine.h"

#include "preload/walk/links.h"

#include <string.h>

enum {
    RECORD_BUDGET = 32,

    /* In the routine that switches fibers. It keeps their registers below the stack pointer. */
    SWITCH_BLOCK = 160,
    SWITCH_FIRST_LOAD = 13,
    SWITCH_RETURN = 24,
    SWITCH_BLOCK_REGISTER = CPU_X0 + 3,
};

/* sub x2, sp, #SWITCH_BLOCK; stp x19, x20, [x2] */
#define SWITCH_START UINT64_C(0xa9005053d10283e2)

static uint64_t record_in(const struct luajit *vm, uint64_t cframe)
{
    return cframe + vm->facts->cframe.return_address - sizeof(uint64_t);
}

static bool return_by_link(const struct luajit *vm, const struct native_frame *frame,
                           struct native_frame *caller)
{
    memcpy(caller->saved, frame->saved, sizeof caller->saved);
    caller->known = frame->known;
    caller->sp = frame->sp;
    return native_scratch_register(vm->walk, frame, CPU_LINK, &caller->ip);
}

/* Since September 2021 the record is at the top, with x19 next below it. Before, it was at the
 * bottom, with x19 next above. */
static bool pop(const struct luajit *vm, const struct native_frame *frame,
                struct native_frame *caller)
{
    const struct luajit_cframe_layout *layout = &vm->facts->cframe;
    bool is_at_top = record_in(vm, frame->sp) != frame->sp;
    struct rule rule = {.offset = layout->size,
                        .locals =
                            layout->size - layout->return_address - (uint32_t)sizeof(uint64_t),
                        .return_slot = -1,
                        .saved[SAVED_FP] = -2,
                        .pushed = (1 << SAVED_COUNT) - 1};
    for (int i = 0; i < SAVED_FP; i++)
        rule.saved[i] = (int8_t)(is_at_top ? -3 - i : i);
    return native_link(vm->walk, &rule, frame->sp, frame, caller);
}

bool luajit_machine_leave(const struct luajit *vm, const struct native_frame *frame,
                          enum luajit_zone_kind zone, uint64_t inside, struct native_frame *caller)
{
    if (zone == LUAJIT_ZONE_NONE)
        return pop(vm, frame, caller);
    if (!return_by_link(vm, frame, caller))
        return false;
    if (zone != LUAJIT_ZONE_PROLOGUE)
        return true;
    caller->sp += vm->facts->cframe.size;
    /* The zone's first instruction stores the record, if that is yet to do. */
    return !inside || memory_u64(vm->memory, record_in(vm, frame->sp), &caller->saved[SAVED_FP]);
}

/* Where the call that the interpreter or its trace has made returns to, by the frame records from
 * `frame` up to the C frame's; or 0. */
static __attribute__((cold)) uint64_t find_return(const struct luajit *vm,
                                                  const struct native_frame *frame, uint64_t cframe)
{
    uint64_t goal = record_in(vm, cframe), record[2] = {native_saved(vm->walk, frame, SAVED_FP)};
    if (record[0] == goal)
        return native_scratch_register(vm->walk, frame, CPU_LINK, &record[1]) ? record[1] : 0;
    for (unsigned i = 0; i < RECORD_BUDGET && record[0] >= frame->sp && record[0] < cframe; i++)
        if (!memory_read(vm->memory, record[0], record, sizeof record))
            return 0;
    return record[0] == goal ? cpu_return_address(record[1]) : 0;
}

bool luajit_machine_reach(const struct luajit *vm, const struct native_frame *frame,
                          struct luajit_sighting found, struct native_frame *caller)
{
    caller->sp = found.cframe;
    caller->ip = found.in_trace ? vm->interpreter + vm->facts->trace_caller
                                : find_return(vm, frame, found.cframe);
    return found.in_trace || luajit_in_interpreter(vm, caller->ip);
}

void luajit_machine_reach_trace(const struct luajit *vm, const struct native_frame *frame,
                                struct luajit_sighting found, struct native_frame *caller)
{
    struct native_frame in_trace = {.ip = find_return(vm, frame, found.cframe)};
    struct luajit_trace trace;
    if (!in_trace.ip || !luajit_machine_find_trace(vm, found.global, 0, &in_trace, &trace))
        return;
    caller->ip = in_trace.ip;
    caller->sp = found.cframe - LUAJIT_TRACE_OPENING - trace.stack_size;
    caller->saved[SAVED_X22] = found.global;
    caller->saved[SAVED_FP] = record_in(vm, found.cframe);
    caller->known = 1 << SAVED_X22 | 1 << SAVED_FP;
}

/* The block has x19 to x30 in order. */
static bool pop_switch(const struct luajit *vm, uint64_t block, struct native_frame *frame)
{
    uint64_t words[SAVED_COUNT + 1];
    if (!memory_read(vm->memory, block, words, sizeof words))
        return false;
    memcpy(frame->saved, words, sizeof frame->saved);
    frame->known = (1 << SAVED_COUNT) - 1;
    frame->ip = words[SAVED_COUNT];
    frame->sp = block + SWITCH_BLOCK;
    return true;
}

__attribute__((cold)) bool luajit_machine_leave_switch(const struct luajit *vm,
                                                       struct native_frame *frame,
                                                       struct native_frame *caller)
{
    uint32_t code[SWITCH_RETURN + 2];
    uint64_t block;
    size_t inside = 0;
    if (!memory_read(vm->memory, frame->ip - SWITCH_RETURN * sizeof *code, code, sizeof code))
        return false;
    while (inside <= SWITCH_RETURN && bytes_u64(&code[SWITCH_RETURN - inside], 0) != SWITCH_START)
        inside++;
    if (inside > SWITCH_RETURN)
        return false;
    frame->function = frame->ip - inside * sizeof *code;
    if (inside <= SWITCH_FIRST_LOAD || inside == SWITCH_RETURN)
        return return_by_link(vm, frame, caller);
    return native_scratch_register(vm->walk, frame, SWITCH_BLOCK_REGISTER, &block) &&
           pop_switch(vm, block, caller);
}

__attribute__((cold)) bool luajit_machine_read_fiber(const struct luajit *vm, uint64_t sp,
                                                     struct native_frame *frame)
{
    return pop_switch(vm, sp, frame);
}

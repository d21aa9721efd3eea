#include "preload/walk/puc/calls.h"

#include "preload/walk/puc/search.h"

enum {
    UNSETTLED_CALLS = 2,
    STACK_SLACK = 8 * PUC_VALUE_SIZE,
};

/* Whether a Lua function's running instruction is a call or a tail call. */
static bool is_calling(const struct puc *vm, const struct puc_call *call)
{
    uint32_t instruction;
    return call->pc != call->function.code &&
           memory_u32(vm->memory, call->pc - sizeof instruction, &instruction) &&
           puc_opcode(vm, instruction) - vm->layout->op.call <= 1u;
}

static uint64_t function_slot(const struct puc *vm, const struct puc_cursor *cursor,
                              const uint8_t *bytes)
{
    const struct puc_state *state = &cursor->state;
    uint8_t yielded = vm->layout->call.yielded_function;
    if (yielded && !cursor->read && state->status == PUC_STATUS_YIELDED)
        return state->stack + bytes_u64(bytes, yielded);
    /* While the stack is being moved, 5.4.5 and later keep offsets. */
    uint64_t slot = bytes_u64(bytes, vm->layout->call.function);
    bool is_offset = slot < state->stack && slot < state->stack_last - state->stack + STACK_SLACK;
    return is_offset ? state->stack + slot : slot;
}

/* The flags of a call that has not begun may be those of an earlier one. But a loop can also lead
 * back to a function's first instruction, within luaV_execute. */
static bool has_begun(const struct puc *vm, const struct puc_cursor *cursor,
                      const struct puc_call *call)
{
    if (call->pc != call->function.code || !puc_layout_saves_pc(vm->layout))
        return true;
    return !cursor->read && vm->walk &&
           (!vm->facts->execute || puc_search_executes(vm, vm->walk->native));
}

static unsigned status_word(const struct puc_layout *layout)
{
    return layout->call.status & ~7u;
}

static bool decode(const struct puc *vm, const struct puc_cursor *cursor, const uint8_t *bytes,
                   const struct puc_call *callee, struct puc_call *call)
{
    const struct puc_layout *layout = vm->layout;
    uint64_t slot = function_slot(vm, cursor, bytes), words[PUC_VALUE_SIZE / sizeof slot];
    if (!memory_is_pointer(slot) || !memory_read(vm->memory, slot, words, sizeof words))
        return false;
    struct puc_value value = {words[0], (uint8_t)words[1]};
    call->slot = slot == bytes_u64(bytes, layout->call.function) ? slot : 0;
    call->tag_word = words[1];
    call->status_word = bytes_u64(bytes, status_word(layout));
    if (callee && callee->function.value == value.bits && puc_value_is(value, PUC_TYPE_FUNCTION))
        call->function = callee->function;
    else if (!puc_function_read(vm, value, &call->function))
        return false;

    uint32_t status = bytes_u32(bytes, layout->call.status);
    bool is_lua = call->function.is_lua;
    call->pc = bytes_u64(bytes, layout->call.pc);
    if (!cursor->read && puc_function_holds(&call->function, cursor->state.pc) && layout->state.pc)
        call->pc = cursor->state.pc;
    call->is_tail = is_lua && status & layout->call.is_tail;
    call->is_entry = layout->call.is_fresh ? status & layout->call.is_fresh
                                           : !(status & layout->call.is_reentry);
    if (layout->call.is_c ? is_lua == !!(status & layout->call.is_c)
                          : layout->call.is_lua && is_lua == !(status & layout->call.is_lua))
        return false;
    return !is_lua ||
           (has_begun(vm, cursor, call) && puc_function_holds(&call->function, call->pc));
}

static bool read_next(const struct puc *vm, struct puc_cursor *cursor,
                      const struct puc_call *callee, struct puc_call *call)
{
    const struct puc_layout *layout = vm->layout;
    while (cursor->next != cursor->state.base_call && !cursor->has_failed) {
        uint8_t bytes[PUC_OBJECT_SIZE];
        cursor->has_failed = cursor->read == WALK_SCRIPT_BUDGET ||
                             !memory_is_pointer(cursor->next) ||
                             !memory_read(vm->memory, cursor->next, bytes, layout->call.size);
        if (cursor->has_failed)
            break;
        bool is_sound = decode(vm, cursor, bytes, callee, call);
        call->address = cursor->next;
        cursor->next = call->previous = layout->call.previous
                                            ? bytes_u64(bytes, layout->call.previous)
                                            : cursor->next - layout->call.size;
        cursor->read++;
        if (is_sound)
            return true;
        cursor->has_failed = cursor->read > UNSETTLED_CALLS;
    }
    return false;
}

void puc_cursor_look(const struct puc *vm, struct puc_cursor *cursor)
{
    if (cursor->has_looked)
        return;
    cursor->has_looked = true;
    cursor->has_caller = cursor->has_call && read_next(vm, cursor, &cursor->call, &cursor->caller);

    /* 5.1 has no flag: it stays in luaV_execute just for a call instruction. */
    if (!cursor->has_caller || !cursor->caller.function.is_lua)
        cursor->call.is_entry = true;
    else if (vm->layout->version == 501)
        cursor->call.is_entry = !is_calling(vm, &cursor->caller);
}

void puc_cursor_begin(const struct puc *vm, const struct puc_state *state,
                      struct puc_cursor *cursor)
{
    cursor->state = *state;
    cursor->next = state->call;
    cursor->read = 0;
    cursor->has_failed = cursor->has_looked = false;
    cursor->has_call = read_next(vm, cursor, NULL, &cursor->call);
    cursor->is_newest = cursor->read == 1;
}

void puc_cursor_open(const struct puc *vm, const struct puc_state *state, struct puc_cursor *cursor)
{
    *cursor = (struct puc_cursor){0};
    puc_cursor_begin(vm, state, cursor);
    puc_cursor_look(vm, cursor);
}

void puc_cursor_advance(const struct puc *vm, struct puc_cursor *cursor)
{
    puc_cursor_shift(cursor);
    puc_cursor_look(vm, cursor);
}

void puc_cursor_depend(const struct puc *vm, const struct puc_cursor *cursor)
{
    const struct puc_layout *layout = vm->layout;
    const struct puc_call *call = &cursor->call,
                          *caller = cursor->has_caller ? &cursor->caller : NULL;
    const struct puc_function *function = &call->function;
    struct depends *depends = &vm->walk->depends;
    if (!call->slot || call->previous != (caller ? caller->address : cursor->state.base_call))
        depend_on_unknown(depends);
    struct memory_word *word = depends_add(depends, 4);
    if (!word)
        return;
    word[0] = (struct memory_word){call->address + layout->call.function, call->slot};
    word[1] = (struct memory_word){call->address + status_word(layout), call->status_word};
    word[2] = (struct memory_word){call->slot, function->value};
    word[3] = (struct memory_word){call->slot + PUC_VALUE_TAG, call->tag_word};
    if (layout->call.previous)
        depend_on_word(depends, call->address + layout->call.previous, call->previous);
    else if (function->is_lua && caller && caller->function.is_lua) /* for is_calling */
        depend_on_word(depends, caller->address + layout->call.pc, caller->pc);
    if (function->target != function->value)
        depend_on_word(depends, function->value + layout->closure.target, function->target);
    if (!function->is_lua || (caller && caller->function.target == function->target) ||
        !(word = depends_add(depends, 4)))
        return;
    /* In every release, these numbers come in such pairs. */
    word[0] = (struct memory_word){function->target + layout->proto.constant_count,
                                   (uint64_t)function->code_count << 32 | function->constant_count};
    word[1] = (struct memory_word){function->target + layout->proto.first_line,
                                   (uint64_t)function->last_line << 32 | function->first_line};
    word[2] = (struct memory_word){function->target + layout->proto.code, function->code};
    word[3] = (struct memory_word){function->target + layout->proto.source, function->source};
}

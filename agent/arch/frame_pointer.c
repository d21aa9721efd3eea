/* Searching a blocked thread's stack for a frame's record: its caller's frame pointer, and the
 * return address. */
#include "agent/arch/code.h"

#include "preload/walk/native/rules.h"

enum {
    MAX_FRAME = 256 << 10,
    ALIGNMENT = CPU_HAS_LINK_REGISTER ? 8 : 16,
};

enum call {
    NO_CALL,
    CALLS_ANOTHER, /* which may have ended in a jump to ours */
    CALLS_UNKNOWN,
    CALLS_OURS,
};

static enum call call_before(struct memory *memory, uint64_t address, uint64_t function)
{
    if (!memory_is_pointer(address / 8 * 8) || !module_find(memory, address))
        return NO_CALL;
    uint64_t target = cpu_called_before(memory, address);
    if (!target || !module_find(memory, target))
        return code_follows_pointer_call(memory, address) ? CALLS_UNKNOWN : NO_CALL;
    return target == function || code_past_stub(memory, target) == function ? CALLS_OURS
                                                                            : CALLS_ANOTHER;
}

bool code_record_ends_frame(struct walk *walk, uint64_t address, const uint64_t record[2],
                            uint64_t size)
{
    struct native_frame caller = {0};
    native_from_record(walk, address, record, &caller);
    bool is_unknown = caller.sp == address + 2 * sizeof *record;
    return is_unknown || caller.sp == address + size;
}

/* Local variables are full of the return addresses of earlier calls, so the search starts above
 * them, and grows stricter from there. */
bool cpu_find_frame_pointer(struct walk *walk, const struct native_frame *frame, uint64_t *pointer)
{
    if (!frame->function)
        return false;
    struct rule rule = rules_find(walk->memory, frame->module, native_address(frame));
    uint64_t lowest = frame->sp + code_least_frame_size(walk->memory, frame), record[2];
    for (uint64_t at = (lowest + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; at - frame->sp < MAX_FRAME;
         at += ALIGNMENT) {
        if (!memory_read(walk->memory, at, record, sizeof record))
            break;
        enum call call = call_before(walk->memory, cpu_return_address(record[1]), frame->function);
        if (call == NO_CALL || !code_record_ends_frame(walk, at, record, (uint64_t)rule.offset))
            continue;
        bool is_linked = record[0] > at && record[0] - at < MAX_FRAME && record[0] % ALIGNMENT == 0;
        if (call == CALLS_OURS || (call == CALLS_UNKNOWN && (at == lowest || is_linked)) ||
            (call == CALLS_ANOTHER && at == lowest && is_linked)) {
            *pointer = at;
            return true;
        }
    }
    return false;
}

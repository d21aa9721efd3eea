/* A Go function with a frame keeps its return address in the lowest word, and its caller's frame
 * pointer just below that. Its own frame pointer points there, so it also gives the stack pointer.
 */
#include "agent/runtime/go/frames.h"

#include "agent/arch/cpu.h"

enum {
    WORD = 8,
    INJECTED_CALL = 16, /* what a handler puts on the stack to keep the interrupted x30 */
    MAX_CODE_SEARCHED = 16 << 10,
};

/* The return address is the last word but one before the fields of a system call. */
uint64_t go_saved_link(const uint8_t *g, const struct go_release *release)
{
    return bytes_u64(g, release->g_syscall_sp - 2u * WORD);
}

struct registers go_parked_registers(uint64_t sp, uint64_t ip, uint64_t link)
{
    struct registers registers = cpu_registers_at(sp, ip);
    registers.value[CPU_LINK] = link;
    registers.known |= link ? UINT64_C(1) << CPU_LINK : 0;
    return registers;
}

static struct native_frame frame_at(uint64_t ip, uint64_t sp)
{
    return (struct native_frame){
        .ip = ip, .sp = sp, .saved[SAVED_FP] = sp - WORD, .known = 1 << SAVED_FP};
}

bool go_follow_frame_pointer(struct walk *walk, const struct native_frame *frame,
                             struct native_frame *caller)
{
    uint64_t fp = native_saved(walk, frame, SAVED_FP), record[2];
    if (!memory_is_pointer(fp) || !memory_read(walk->memory, fp, record, sizeof record) ||
        record[0] == fp || !module_find(walk->memory, record[1]))
        return false;
    *caller = frame_at(record[1], record[0] + WORD);
    return true;
}

/* A blocked thread does not show x30. The caller's own return address follows a call that names the
 * caller, which is then searched for its call of this function. */
static uint64_t find_link(struct walk *walk, const struct runtime *runtime,
                          const struct native_frame *frame)
{
    uint64_t outer, start;
    if (!memory_u64(walk->memory, frame->sp, &outer) ||
        !(start = cpu_called_before(walk->memory, outer)))
        return 0;
    for (uint64_t ip = start + CPU_NOP_SIZE; ip < start + MAX_CODE_SEARCHED; ip += CPU_NOP_SIZE) {
        if (cpu_called_before(walk->memory, ip) != frame->function)
            continue;
        const struct go_site *site =
            go_site_of(walk->memory, runtime, &(struct native_frame){.ip = ip});
        return site && runtime->module.base + site->function == start ? ip : 0;
    }
    return 0;
}

static uint64_t link_of(struct walk *walk, const struct runtime *runtime,
                        const struct native_frame *frame)
{
    uint64_t link;
    if (native_scratch_register(walk, frame, CPU_LINK, &link))
        return link;
    if (frame == walk->native)
        return find_link(walk, runtime, frame);
    return frame->flags & NATIVE_INTERRUPTED &&
                   memory_u64(walk->memory, frame->sp - INJECTED_CALL, &link)
               ? link
               : 0;
}

/* Before Go 1.21 some such functions also change the frame pointer, so the result is checked. */
static bool step_to_other_stack(struct walk *walk, const struct native_frame *frame,
                                struct native_frame *caller)
{
    struct native_frame found;
    if (!go_follow_frame_pointer(walk, frame, &found))
        return false;
    uint64_t called = cpu_called_before(walk->memory, found.ip);
    if (called && called != frame->function)
        return false;
    *caller = found;
    return true;
}

bool go_step_out(struct walk *walk, const struct runtime *runtime, const struct go_site *site,
                 const struct native_frame *frame, struct native_frame *caller)
{
    if (site->role == GO_CHANGES_STACK && site->frame_size)
        return step_to_other_stack(walk, frame, caller);
    uint64_t sp = frame->sp + (uint64_t)site->frame_size, ip = 0;
    if (site->role == GO_CHANGES_STACK && frame->known & 1 << SAVED_FP)
        sp = frame->saved[SAVED_FP] + WORD;
    else if (site->role == GO_INJECTED)
        sp += INJECTED_CALL;
    if (!site->frame_size)
        ip = link_of(walk, runtime, frame);
    else if (!memory_u64(walk->memory, frame->sp, &ip))
        return false;
    if (!ip)
        return false;
    struct native_frame found = frame_at(ip, sp);
    if (!site->frame_size && frame->known & 1 << SAVED_FP)
        found.saved[SAVED_FP] = frame->saved[SAVED_FP];
    else if (site->frame_size &&
             !memory_u64(walk->memory, frame->sp - WORD, &found.saved[SAVED_FP]))
        return false;
    *caller = found;
    return true;
}

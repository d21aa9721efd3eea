#include "agent/runtime/go/frames.h"

#include "agent/arch/cpu.h"

enum {
    MAX_FRAME_SEARCHED = 4096
};

uint64_t go_saved_link(const uint8_t *g, const struct go_release *release)
{
    (void)g, (void)release;
    return 0;
}

struct registers go_parked_registers(uint64_t sp, uint64_t ip, uint64_t link)
{
    (void)link;
    return cpu_registers_at(sp, ip);
}

bool go_follow_frame_pointer(struct walk *walk, const struct native_frame *frame,
                             struct native_frame *caller)
{
    uint64_t rbp = native_saved(walk, frame, SAVED_FP), record[2];
    if (!memory_is_pointer(rbp) || !memory_read(walk->memory, rbp, record, sizeof record) ||
        record[0] == rbp || !module_find(walk->memory, record[1]))
        return false;
    *caller = (struct native_frame){.ip = record[1], .sp = rbp + sizeof record};
    caller->saved[SAVED_FP] = record[0];
    caller->known = 1 << SAVED_FP;
    return true;
}

/* A function without a frame leaves rbp at the top of its caller's. The return address is the word
 * below that which follows a call of this function, from a frame of just that size. */
static bool find_caller(struct walk *walk, const struct runtime *runtime,
                        const struct native_frame *frame, struct native_frame *caller)
{
    uint64_t rbp = native_saved(walk, frame, SAVED_FP);
    if (!memory_is_pointer(rbp))
        return false;
    for (int32_t size = 8; size <= MAX_FRAME_SEARCHED; size += 8) {
        struct native_frame guess = {.sp = rbp + 8 - (uint64_t)size, .known = 1 << SAVED_FP};
        guess.saved[SAVED_FP] = rbp;
        if (!memory_u64(walk->memory, guess.sp - 8, &guess.ip))
            return false;
        if (!module_contains(&runtime->module, guess.ip) ||
            cpu_called_before(walk->memory, guess.ip) != frame->function)
            continue;
        const struct go_site *site = go_site_of(walk->memory, runtime, &guess);
        if (site && site->frame_size == size) {
            *caller = guess;
            return true;
        }
    }
    return false;
}

bool go_step_out(struct walk *walk, const struct runtime *runtime, const struct go_site *site,
                 const struct native_frame *frame, struct native_frame *caller)
{
    if (site->role == GO_CHANGES_STACK)
        return site->frame_size ? go_follow_frame_pointer(walk, frame, caller)
                                : find_caller(walk, runtime, frame, caller);

    uint64_t top = frame->sp + (uint64_t)site->frame_size;
    struct native_frame found = {.sp = top + 8, .known = 1 << SAVED_FP};
    if (!memory_u64(walk->memory, top, &found.ip))
        return false;
    if (!site->frame_size) {
        found.saved[SAVED_FP] = frame->saved[SAVED_FP];
        found.known &= frame->known;
    } else if (!memory_u64(walk->memory, top - 8, &found.saved[SAVED_FP])) {
        return false;
    }
    *caller = found;
    return true;
}

#include "collapse/model/idle.h"

#include "collapse/base/alloc.h"
#include "collapse/model/frame_roles.h"
#include "collapse/model/weight.h"

#include <stdlib.h>

struct idle {
    const struct profile *profile;
    enum frame_role *roles; /* of each frame; NULL if the profile has no waits */
};

/* What a stack comes to, read from its root. */
struct reading {
    enum frame_role wait;          /* the innermost, unless the stack goes on in other code */
    enum frame_role caller, above; /* the innermost two named functions that are no waits */
    unsigned depth;                /* of the caller; 1 is the top level, or a thread's function */
    unsigned dispatchers;
    bool in_script, in_work, only_waits, for_client;
    bool has_loop, left_loop; /* the second: and then an ordinary function, which it has called */
};

bool idle_applies(const struct profile *profile)
{
    const struct profile_mode *mode = profile_header(profile)->mode;
    return mode ? mode->counts & MODE_COUNTS_WAITS
                : !weight_is_stated(profile) || weight_is_time(profile);
}

struct idle *idle_new(const struct profile *profile)
{
    struct idle *idle = alloc_zeroed(1, sizeof *idle);
    idle->profile = profile;
    if (idle_applies(profile))
        idle->roles = alloc_zeroed(profile_frame_count(profile) + 1, sizeof *idle->roles);
    for (uint32_t i = 0; idle->roles && i < profile_frame_count(profile); i++)
        idle->roles[i] = frame_role(profile_frame(profile, i));
    return idle;
}

void idle_free(struct idle *idle)
{
    free(idle->roles);
    free(idle);
}

/* A script's depth does not count its host's frames. One that the host enters at a function, and
 * not at its top level, is being called back. */
static void read_function(struct reading *reading, enum frame_role role, bool is_script)
{
    if (is_script && !reading->in_script)
        *reading = (struct reading){.in_script = true,
                                    .only_waits = reading->only_waits,
                                    .in_work = reading->in_work,
                                    .depth = role != ROLE_TOP};
    else if (role == ROLE_TOP && !reading->in_script)
        reading->depth = 0;
    reading->depth++;
    reading->wait = ROLE_ORDINARY;
    reading->for_client = false;
    reading->above = reading->caller;
    reading->caller = role;
    reading->dispatchers += role == ROLE_DISPATCHER;
    reading->left_loop |= reading->has_loop && role == ROLE_ORDINARY && is_script;
    reading->has_loop |= role == ROLE_LOOP || role == ROLE_DISPATCHER;
}

static void read_frame(struct reading *reading, enum frame_role role, enum profile_kind kind)
{
    if (role >= ROLE_AWAITS_CLIENT) {
        reading->wait = role;
        reading->for_client |= role == ROLE_AWAITS_CLIENT;
    } else if (role == ROLE_UNNAMED) {
        reading->depth += !reading->in_script;
    } else if (role != ROLE_PLUMBING) {
        read_function(reading, role, kind == PROFILE_LUA || kind == PROFILE_PERL);
    }
    /* Such as [truncated], which stands for any number of frames. */
    reading->depth += role == ROLE_ORDINARY && kind == PROFILE_MARKER;
    reading->in_work |= role == ROLE_WORK;
    reading->only_waits |= role == ROLE_ONLY_WAITS;
}

static bool is_idle(const struct reading *reading)
{
    if (reading->in_work || reading->dispatchers > 1)
        return false;
    if (reading->only_waits && !reading->in_script)
        return true;
    enum frame_role caller = reading->caller;
    bool at_top = reading->depth <= 1;
    bool in_loop = caller == ROLE_DISPATCHER || (caller == ROLE_LOOP && !reading->left_loop);
    switch (reading->wait) {
    case ROLE_AWAITS_CLIENT:
    case ROLE_AWAITS_EVENT:
        return true;
    case ROLE_POLLS:
        return at_top || in_loop || reading->for_client ||
               (caller == ROLE_STEP && reading->above == ROLE_LOOP && !reading->left_loop) ||
               (caller == ROLE_START && reading->depth == 2);
    case ROLE_NAPS:
        return at_top || in_loop;
    case ROLE_AWAITS_CHILD:
        return !reading->in_script || in_loop;
    case ROLE_LOCKS_FILE: /* workers take turns to accept */
        return reading->for_client;
    default:
        return false;
    }
}

bool idle_is_wait(const struct idle *idle, const struct profile_stack *stack)
{
    struct reading reading = {0};
    if (!idle->roles || *labels_value(stack->labels, LABEL_SERVICE))
        return false;
    for (const uint32_t *frame = stack->frames; frame < stack->frames + stack->depth; frame++)
        read_frame(&reading, idle->roles[*frame], profile_frame(idle->profile, *frame)->kind);
    return is_idle(&reading);
}

uint64_t idle_total(const struct profile *profile)
{
    struct idle *idle = idle_new(profile);
    uint64_t total = 0;
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        total += idle_is_wait(idle, &stack) ? stack.weight : 0;
    }
    idle_free(idle);
    return total;
}

char *idle_advice(const struct profile *profile)
{
    uint64_t total = idle_total(profile);
    if (total <= profile_total(profile) / 2)
        return NULL;
    return alloc_format(
        "Idle threads, waiting for work, are %.1f%% of this; --no-idle leaves them out.",
        weight_percent(profile, total));
}

#include "agent/session/naming.h"

#include "agent/session/sample_labels.h"
#include "collapse/base/alloc.h"
#include "collapse/model/weight.h"
#include "preload/walk/hash.h"
#include "preload/wire/clock.h"

#include <string.h>

#define SHORTEST_CPU_SPAN (40 * MILLISECOND)

enum {
    CACHE_SIZE = 4096,
    CACHED_INLINED = 3,
    MAX_ROOTS = 1 + LABELS_MAX_CHOSEN,
    MAX_FRAMES = MAX_ROOTS + 2 * SAMPLE_MAX_DEPTH * PROGRAM_MAX_INLINED,
};

/* The profile's frames for one of a sample's, root first. */
struct cached {
    uint64_t program; /* its serial */
    struct frame frame;
    uint32_t count, numbers[CACHED_INLINED];
};

struct naming {
    const struct session *session;
    struct profile *profile;
    size_t depth;
    uint32_t frames[MAX_FRAMES];
    struct cached cache[CACHE_SIZE];
};

struct naming *naming_new(const struct session *session, struct profile *profile)
{
    struct naming *naming = alloc_zeroed(1, sizeof *naming);
    naming->session = session;
    naming->profile = profile;
    return naming;
}

static void push_root(struct naming *naming, struct profile *profile, const char *text)
{
    naming->frames[naming->depth++] =
        profile_intern(profile, &(struct profile_frame){.kind = PROFILE_ROOT, .name = text});
}

static void push_frame(struct naming *naming, struct profile *profile, struct program *program,
                       const struct frame *frame)
{
    uint64_t serial = program->serial;
    uint64_t hash = hash_word(hash_word(serial, frame->key), frame->position);
    struct cached *cached = &naming->cache[(hash >> 32) % CACHE_SIZE];
    uint32_t *numbers = naming->frames + naming->depth;
    if (cached->program == serial && memcmp(&cached->frame, frame, sizeof *frame) == 0) {
        memcpy(numbers, cached->numbers, sizeof cached->numbers);
        naming->depth += cached->count;
        return;
    }
    struct profile_frame named[PROGRAM_MAX_INLINED];
    size_t count = program_resolve(program, frame, naming->session->options.settings.lines, named);
    for (size_t i = 0; i < count; i++)
        numbers[i] = profile_intern(profile, &named[count - 1 - i]);
    naming->depth += count;
    /* A name that was lost on its way is sent again. */
    if (count > CACHED_INLINED || (named[0].kind == PROFILE_MARKER && frame->kind != FRAME_MARKER))
        return;
    *cached = (struct cached){.program = serial, .frame = *frame, .count = (uint32_t)count};
    memcpy(cached->numbers, numbers, sizeof cached->numbers);
}

/* A sample that has waited for a long system call to end stands for all of that. */
static uint64_t span_of(const struct naming *naming, const struct sample *sample,
                        const struct profile_stack *stack)
{
    if (sample->kind == SAMPLE_ALLOCATED)
        return 0;
    if (sample->kind != SAMPLE_CPU || profile_is_unsampled(naming->profile, stack))
        return sample->span_ns;
    uint64_t period_ns = SECOND / naming->session->options.settings.frequency;
    uint64_t span_ns = sample->weight * (weight_is_time(naming->profile) ? MICROSECOND : period_ns);
    return span_ns >= period_ns + SHORTEST_CPU_SPAN ? span_ns - period_ns : 0;
}

/* Within the period, whatever the program's clock says. */
static void place(const struct naming *naming, const struct sample *sample,
                  struct profile_stack *stack)
{
    uint64_t began_ns = naming->session->period_began_ns;
    uint64_t now_ns =
        naming->session->totals.ended_ns ? naming->session->totals.ended_ns : clock_now();
    uint64_t end_ns = sample->time_ns < now_ns ? sample->time_ns : now_ns;
    uint64_t elapsed_ns = end_ns > began_ns ? end_ns - began_ns : 0,
             span_ns = span_of(naming, sample, stack);
    stack->span_ns = span_ns < elapsed_ns ? span_ns : elapsed_ns;
    stack->time_ns = profile_header(naming->profile)->start_ns + elapsed_ns - stack->span_ns;
}

uint32_t naming_add(struct naming *naming, struct program *program, const struct sample *sample)
{
    const struct session *session = naming->session;
    struct profile *profile = naming->profile;
    struct sample_labels room;
    struct labels labels = sample_labels_of(&room, program, sample);
    char text[LABELS_FRAME_SIZE];
    program_update_name(program, sample);
    naming->depth = 0;
    push_root(naming, profile, program->identity.name[0] ? program->identity.name : "[unnamed]");
    for (size_t i = 0; i < session->options.by.count; i++)
        if (labels_frame(labels, session->options.by.keys[i], text))
            push_root(naming, profile, text);
    for (size_t i = sample->depth; i-- > 0;)
        push_frame(naming, profile, program, &sample->frames[i]);
    struct profile_stack stack = {
        .frames = naming->frames,
        .depth = naming->depth,
        .weight = sample->weight,
        .values = (int64_t[]){(int64_t)sample->count, (int64_t)sample->weight},
    };
    if (profile_header(profile)->keep_order)
        place(naming, sample, &stack);
    stack.labels = sample_labels_kept(&room, session->keeps_labels,
                                      sample->kind != SAMPLE_SUSPENDED &&
                                          !profile_is_unsampled(profile, &stack));
    return profile_add(profile, &stack);
}

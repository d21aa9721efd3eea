#include "agent/session/naming.h"

#include "collapse/base/alloc.h"
#include "preload/walk/hash.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CACHE_SIZE = 4096,
    CACHED_INLINED = 3,
    MAX_ROOTS = 8,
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
    size_t depth;
    uint32_t frames[MAX_FRAMES];
    struct cached cache[CACHE_SIZE];
};

struct naming *naming_new(const struct session *session)
{
    struct naming *naming = alloc_zeroed(1, sizeof *naming);
    naming->session = session;
    return naming;
}

bool naming_wanted(const struct options *options, const struct program *program,
                   const struct sample *sample)
{
    const char *service =
        options->service ? program_text(program, sample->labels.of[WIRE_LABEL_SERVICE]) : NULL;
    return (!options->tid || options->tid == sample->tid) &&
           (options->cpu < 0 || (uint32_t)options->cpu == sample->cpu) &&
           (!options->service || (service && strcmp(service, options->service) == 0));
}

__attribute__((format(printf, 3, 4))) static void
push_root(struct naming *naming, struct profile *profile, const char *format, ...)
{
    char text[NAME_MAX_SIZE + 32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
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

void naming_add(struct naming *naming, struct program *program, const struct sample *sample)
{
    struct profile *profile = naming->session->profile;
    program_update_name(program, sample);
    const struct program_identity *identity = &program->identity;
    char thread[THREAD_NAME_SIZE + 1] = {0};
    memcpy(thread, sample->thread, THREAD_NAME_SIZE);
    struct profile_labels labels = {
        .pid = (uint32_t)identity->pid,
        .tid = sample->tid,
        .thread = thread,
        .service = program_text(program, sample->labels.of[WIRE_LABEL_SERVICE])};
    unsigned by = naming->session->options.by;
    naming->depth = 0;
    push_root(naming, profile, "%s", identity->name[0] ? identity->name : "[unnamed]");
    if (by & BY_PID)
        push_root(naming, profile, "[pid %u]", labels.pid);
    if (by & BY_THREAD && labels.tid)
        push_root(naming, profile, "[thread %u%s%s]", labels.tid, *thread ? " " : "", thread);
    if (labels.service)
        push_root(naming, profile, "[service %s]", labels.service);
    if (by & BY_HANDLE && sample->labels.of[WIRE_LABEL_HANDLE])
        push_root(naming, profile, "[handle :%08x]",
                  (uint32_t)sample->labels.of[WIRE_LABEL_HANDLE]);
    for (size_t i = sample->depth; i-- > 0;)
        push_frame(naming, profile, program, &sample->frames[i]);
    if (!naming->session->keeps_labels)
        labels = (struct profile_labels){0};
    labels.activity = activity_in_profile(sample->activity);
    profile_add(profile, &(struct profile_stack){
                             .frames = naming->frames,
                             .depth = naming->depth,
                             .labels = labels,
                             .weight = sample->weight,
                         });
}

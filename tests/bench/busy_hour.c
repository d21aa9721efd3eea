/* busy_hour FILE: writes an hour of a game server with 8 busy threads, sampled at 99 Hz.
 *
 * Each stack is skynet's dispatch, a walk through 3,000 Lua functions that each favour a few of
 * their callees, and often some native frames. Any thread runs any of 24 services. */
#include "collapse/model/profile.h"
#include "collapse/write/write.h"

#include <stdio.h>

enum {
    THREADS = 8,
    HERTZ = 99,
    SECONDS = 3600,
    SERVICES = 24,
    DISPATCH_FRAMES = 16,
    FUNCTIONS = 3000,
    NATIVE_FUNCTIONS = 300,
    MOST_CALLS = 24,
    MOST_NATIVE_CALLS = 4,
};

#define SECOND_NS UINT64_C(1000000000)
#define START_NS (UINT64_C(1798725600) * SECOND_NS)

static uint32_t dispatch[DISPATCH_FRAMES], functions[FUNCTIONS], natives[NATIVE_FUNCTIONS];

static uint32_t chance(uint32_t below)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33) % below;
}

/* 0 most often, and each next number less often. */
static uint32_t skewed(uint32_t percent_further, uint32_t most)
{
    uint32_t number = 0;
    while (number < most && chance(100) < percent_further)
        number++;
    return number;
}

static void name_frames(struct profile *profile, uint32_t *numbers, uint32_t count,
                        const char *prefix, enum profile_kind kind)
{
    for (uint32_t i = 0; i < count; i++) {
        char name[64], file[64];
        snprintf(name, sizeof name, "%s_%u", prefix, i);
        snprintf(file, sizeof file, "/srv/game/current/logic/module_%u.lua", i % 200);
        numbers[i] = profile_intern(
            profile, &(struct profile_frame){kind, name, kind == PROFILE_LUA ? file : NULL, i, i});
    }
}

static size_t walk(uint32_t *frames, uint32_t service)
{
    size_t depth = 0;
    for (; depth < DISPATCH_FRAMES; depth++)
        frames[depth] = dispatch[depth];
    uint32_t at = service;
    for (uint32_t calls = 3 + skewed(80, MOST_CALLS - 3); calls > 0; calls--) {
        frames[depth++] = functions[at];
        at = (at * 31 + 977 * skewed(15, 5) + 101) % FUNCTIONS;
    }
    for (uint32_t calls = skewed(50, MOST_NATIVE_CALLS); calls > 0; calls--) {
        frames[depth++] = natives[at % NATIVE_FUNCTIONS];
        at = at * 7 + skewed(15, 3) + 1;
    }
    return depth;
}

static void add_sample(struct profile *profile, uint32_t thread, uint64_t time_ns)
{
    uint32_t frames[2 + DISPATCH_FRAMES + MOST_CALLS + MOST_NATIVE_CALLS];
    uint32_t service = skewed(75, SERVICES - 1);
    char tid[16], name[32], root[48];
    snprintf(tid, sizeof tid, "%u", 101 + thread);
    snprintf(name, sizeof name, "service%u", service);
    snprintf(root, sizeof root, "[service %s]", name);
    frames[0] = profile_intern(profile, &(struct profile_frame){PROFILE_ROOT, .name = "skynet"});
    frames[1] = profile_intern(profile, &(struct profile_frame){PROFILE_ROOT, .name = root});
    size_t depth = 2 + walk(frames + 2, service);
    const struct label labels[] = {{LABEL_TID, tid, ""},
                                   {LABEL_THREAD, "skynet", NULL},
                                   {LABEL_SERVICE, name, NULL},
                                   {LABEL_ACTIVITY, chance(100) < 3 ? "gc" : "interpreted", NULL}};
    profile_add(profile, &(struct profile_stack){.frames = frames,
                                                 .depth = depth,
                                                 .labels = {labels, sizeof labels / sizeof *labels},
                                                 .weight = 1,
                                                 .time_ns = time_ns});
}

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    struct profile *profile = profile_new();
    struct profile_header *header = profile_header(profile);
    header->mode = modes;
    header->frequency = HERTZ;
    header->start_ns = START_NS;
    header->duration_ns = SECONDS * SECOND_NS;
    header->observations = (uint64_t)THREADS * HERTZ * SECONDS;
    profile_keep_order(profile);
    name_frames(profile, dispatch, DISPATCH_FRAMES, "dispatch", PROFILE_NATIVE);
    name_frames(profile, functions, FUNCTIONS, "handle", PROFILE_LUA);
    name_frames(profile, natives, NATIVE_FUNCTIONS, "native_call", PROFILE_NATIVE);
    for (uint64_t tick = 0; tick < (uint64_t)HERTZ * SECONDS; tick++)
        for (uint32_t thread = 0; thread < THREADS; thread++)
            add_sample(profile, thread, START_NS + tick * SECOND_NS / HERTZ);
    struct error error;
    struct write_request request = {.path = arguments[1], .format = format_for_path(arguments[1])};
    bool is_written = write_profile(profile, &request, &error);
    if (is_written)
        printf("%u\n", profile_stack_count(profile));
    else
        fprintf(stderr, "%s\n", error.text);
    profile_free(profile);
    return !is_written;
}

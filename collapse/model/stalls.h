/* Stalls: entries into script code that held their thread for too long. A profile keeps each as a
 * comment, which survives copying and merging, and which pprof's tools pass on without showing it.
 * docs/formats.md has the text. */
#pragma once

#include "collapse/model/profile.h"

enum stall_state {
    STALL_RUNNING,
    STALL_BLOCKED,
    STALL_READY, /* waiting for a CPU */
    STALL_STATES
};

enum stall_end {
    STALL_ENDED,
    STALL_GOES_ON, /* when it was last written */
    STALL_CUT,     /* its thread or program ended in it */
    STALL_ENDS
};

struct stall_stack {
    enum stall_state state;
    uint64_t time_ns;
    const uint32_t *frames; /* root first, without PROFILE_ROOT frames */
    size_t depth;
};

struct stall {
    uint64_t start_ns; /* since the epoch */
    uint64_t duration_ns;
    /* What these leave of the duration was spent off the CPU, for a cause that was not seen. */
    uint64_t in_state_ns[STALL_STATES];
    enum stall_end end;
    const char *program;
    const char *entry;    /* "lua_pcall", "lua_resume", or the like of "after epoll_wait" */
    struct labels labels; /* as a sample's: pid, tid, thread, service, handle */
    /* By state, and then the heaviest first. They may leave part of a state's time unexplained. */
    const struct stall_stack *stacks;
    size_t stack_count;
};

/* "running", "blocked" or "waiting for a CPU". */
const char *stall_state_name(enum stall_state state);

/* The stall's frames are those of `frames`. */
void stalls_add(struct profile *profile, const struct stall *stall, const struct profile *frames);

/* Says that stalls over this limit were watched for, and how many were too many to keep. */
void stalls_note_watch(struct profile *profile, uint32_t limit_ms, uint64_t left_out);

bool stalls_is_comment(const char *text);

/* A profile's stalls, longest first. One that several periods tell of is here once. */
struct stalls {
    struct stall *items;
    size_t count;
    uint32_t limit_ms; /* the highest that was watched for; 0 if none was */
    uint64_t left_out;
    struct profile *frames; /* of their stacks */
    struct table *storage;  /* private */
};

struct stalls *stalls_of(const struct profile *profile);
void stalls_free(struct stalls *stalls);

/* Takes out of the profile each stall that is not wanted. Its frames are those of `frames`. */
void stalls_filter(struct profile *profile,
                   bool (*is_wanted)(const struct stall *stall, const struct profile *frames,
                                     const void *context),
                   const void *context);

/* Returns how many it has taken out. */
size_t stalls_keep_longest(struct profile *profile, size_t count);

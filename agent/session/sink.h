/* Where samples go. Several sinks can share a session; they are called in the order of adding. */
#pragma once

#include "agent/symbols/program.h"
#include "collapse/base/error.h"
#include "collapse/model/stalls.h"
#include "preload/wire/call.h"
#include "preload/wire/heap.h"
#include "preload/wire/jit.h"

struct session;

/* Adds a sink, unless the session's options leave it nothing to do. */
typedef bool sink_adder(struct session *session, struct error *error);

enum profile_moment {
    PROFILE_SO_FAR, /* the period goes on */
    PROFILE_OF_PERIOD,
    PROFILE_LAST, /* the sources are closed */
};

/* Each is optional, and is given the state that was added with it. */
struct sink_calls {
    /* At the time, or for the descriptor, of its struct wakeup. */
    void (*poll)(void *self);

    /* Each sample that was selected, with the keys of its frames and labels. */
    void (*take_sample)(void *self, struct program *program, const struct sample *sample);

    /* Each timed call, after the samples that were taken during it. */
    void (*take_call)(void *self, struct program *program, const struct call *call);

    /* Each piece of news about a VM's heap. Unless `may_read`, the process may not be the one that
     * it claims to be. */
    void (*take_heap)(void *self, struct program *program, const struct heap_record *record,
                      bool may_read);

    /* Each piece of news about LuaJIT's compiler. */
    void (*take_jit)(void *self, struct program *program, const struct jit_record *record);

    /* Each stall that was selected, when it has ended. One that goes on comes before each
     * take_profile, and once before that if `is_news`. Its frames are those of `frames`. */
    void (*take_stall)(void *self, const struct stall *stall, const struct profile *frames,
                       bool is_news);

    /* Comes before the sources are flushed or closed, and so before take_profile. */
    void (*prepare)(void *self);

    /* The session's profile is up to date. A failure is a warning, but for PROFILE_LAST. */
    bool (*take_profile)(void *self, enum profile_moment moment, struct error *error);

    /* True if it has seen to it that the user gets the warning. */
    bool (*take_warning)(void *self, const char *text);

    /* Also for a session that never ran. */
    void (*release)(void *self);
};

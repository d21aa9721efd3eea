/* The loop from sources of samples to a profile. One thread. */
#pragma once

#include "agent/options/options.h"
#include "agent/session/totals.h"
#include "agent/symbols/program.h"
#include "preload/wire/call.h"

struct session;

/* Something that the loop calls. A source embeds this as its first member. */
struct source {
    uint64_t due_ns; /* when to call `poll`, on the clock of clock_now; 0 for never */
    int fd;          /* `poll` is also called when this is readable; -1 for none */
    void (*poll)(struct source *source, struct session *session);

    /* Optional. A process has become part of the profile, or has called exec. */
    void (*follow)(struct source *source, struct session *session, pid_t pid);

    /* Optional. Sees each sample as its source gave it, also one of weight 0. */
    void (*observe)(struct source *source, struct session *session, struct program *program,
                    const struct sample *sample);

    /* Optional. Sees each sample, whatever its source, before it is named, and may change it. The
     * sample is in a sample_buffer. A weight of 0 drops it. */
    void (*amend)(struct source *source, struct session *session, struct program *program,
                  struct sample *sample);

    /* Optional. Sees each timed call, after the samples that were taken during it. */
    void (*take_call)(struct source *source, struct session *session, struct program *program,
                      const struct call *call);

    /* Optional. Comes before any source is flushed or closed. */
    void (*prepare)(struct source *source, struct session *session);

    /* Optional. Adds what it holds, because the profile is about to be written or taken. */
    void (*flush)(struct source *source, struct session *session);

    /* Optional. The session lasts while any source has something left to watch. */
    bool (*is_live)(struct source *source);

    /* Adds what it still holds, lets go of the target and frees the source. Sources are closed
     * last first, before the profile is written. */
    void (*close)(struct source *source, struct session *session);
};

/* `pid` stands for %p in the output's name. `warn` shows a warning to the user. With `writes`
 * false nothing is written, and the caller reads the profile. Fails if the output is unwritable. */
struct session *session_new(const struct options *options, pid_t pid, bool writes,
                            void (*warn)(const char *text), struct error *error);
void session_free(struct session *session);

void session_add_source(struct session *session, struct source *source);

/* Runs until no source is live, -t or --max is reached, or session_stop; then closes the sources
 * and writes the profile. False if that could not be written. */
bool session_run(struct session *session, struct error *error);

/* Async-signal-safe. */
void session_stop(struct session *session);

/* Filters the sample, names its frames, puts the root frames under it and adds it to the profile.
 */
void session_add(struct session *session, struct program *program, const struct sample *sample);

/* The same for time that a source has summed over so many observations, perhaps none. --max does
 * not refuse it: the stacks that come last would be shortchanged. */
void session_add_sum(struct session *session, struct program *program, const struct sample *sample,
                     uint64_t observations);

/* The next sample of that weight repeats a stack that already has `earlier_weight`, and so tells
 * less than a new one would. */
void session_note_repeat(struct session *session, uint64_t weight, uint64_t earlier_weight);

/* Adds CPU time of a process as [not sampled]. */
void session_add_unsampled(struct session *session, pid_t pid, const char *name,
                           enum unsampled_cause cause, uint64_t weight);

/* Each tells every source. */
void session_follow(struct session *session, pid_t pid);
void session_add_call(struct session *session, struct program *program, const struct call *call);

/* Writes the profile so far, for a process that is about to end. */
void session_flush(struct session *session);

/* During a source's `flush`: whether it is one that the program is expected to outlast. */
bool session_is_interim(const struct session *session);

/* Shown at once, and once for each text. */
void session_warn(struct session *session, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A line for the closing summary. */
void session_remark(struct session *session, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* NULL after the last. */
const char *session_remark_at(const struct session *session, uint32_t index);

const struct options *session_options(const struct session *session);
struct resolver *session_resolver(const struct session *session);
struct totals *session_totals(struct session *session);
struct profile *session_profile(const struct session *session);

/* With --every, that of the last whole period; else NULL. */
const struct profile *session_previous_profile(const struct session *session);

/* Hands over the profile so far and starts an empty one. */
struct profile *session_take_profile(struct session *session);

/* The file last written, or about to be; NULL if there is none. */
const char *session_path(const struct session *session);

/* What is known of one entry that is, or may become, a stall. */
#pragma once

#include "agent/os/threads.h"
#include "agent/session/session.h"
#include "agent/source/stall/sightings.h"
#include "preload/wire/entry.h"

struct suspect {
    uint64_t program; /* as in records */
    uint32_t serial;
    struct thread *thread;

    /* From its slot, or else from its record. */
    struct entry_slot *slot; /* NULL if it was not seen there, or is no longer */
    uint64_t began_ns, began_cpu_ns, sp;
    enum entry_kind kind;

    uint64_t due_ns;  /* of the next look */
    bool is_told;     /* the sinks have heard that it goes on */
    bool was_news;    /* its time for being told at once has come */
    bool is_cut;      /* its thread is gone */
    bool is_over;     /* its slot has moved on; or it has turned out to be no entry */
    bool runs_script; /* its thread does, whatever this entry's stacks show */

    /* Private. */
    uint64_t start_ns; /* since the epoch */
    char program_name[THREAD_NAME_SIZE + 1], thread_name[THREAD_NAME_SIZE + 1];
    char *service;
    uint64_t handle;
    uint64_t texts, texts_lead_ns; /* the WIRE_LABEL_TEXTS of most of its time, if any has that */
    struct sightings sightings;
    struct look {
        uint64_t time_ns; /* 0 for none */
        struct thread_times times;
    } first, latest, after; /* the last is the one after its end */
    bool was_blocked_at_first, was_seen_blocked;
};

void suspect_open(struct suspect *suspect, const struct program *program, uint32_t tid);
void suspect_release(void *suspect);

/* Gives it a start, if it has none. */
void suspect_begin(struct suspect *suspect, enum entry_kind kind, uint64_t began_ns);

void suspect_add_sample(struct suspect *suspect, struct program *program,
                        const struct sample *sample, const struct settings *settings);

/* Looks at the thread from outside, without disturbing it. `process` may be NULL, and then gives
 * no stack. False if the thread is gone. */
bool suspect_look(struct suspect *suspect, struct process *process);

/* How long it had lasted at the latest look. */
uint64_t suspect_age(const struct suspect *suspect);

/* These tell the session, if it is a stall of script code, and return whether they have. */
bool suspect_tell_so_far(struct suspect *suspect, struct session *session, enum stall_end end,
                         bool is_news);
bool suspect_tell_ended(struct suspect *suspect, struct session *session, struct program *program,
                        const struct stall_record *record);

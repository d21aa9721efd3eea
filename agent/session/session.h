/* One recording: the loop that calls its sources, and the way of their samples to its sinks.
 *
 *     sources -> filters -> selection -> naming -> the period's profile -> sinks
 *
 * One thread. */
#pragma once

#include "agent/observe/process.h"
#include "agent/options/options.h"
#include "agent/session/sink.h"
#include "agent/session/source.h"
#include "agent/session/totals.h"

#include <signal.h>

/* The first member of the state of every source and sink. It says when to call `poll`. */
struct wakeup {
    struct session *session;
    uint64_t due_ns; /* on the clock of clock_now; 0 for never */
    int fd;          /* also when this is readable; -1 for none */
};

/* Sees each CPU sample, also one of weight 0, and may change it; a weight of 0 drops it. The sample
 * is in a union sample_buffer. */
typedef void sample_filter(void *self, struct program *program, struct sample *sample);

/* A source, a filter or a sink. */
struct stage {
    struct stage *next;
    const struct source_calls *source;
    sample_filter *filter;
    const struct sink_calls *sink;
    struct wakeup *self;
};

struct session {
    struct options options;
    pid_t pid;                      /* of the first process */
    void (*warn)(const char *text); /* shows a warning that no sink has taken */
    struct resolver *resolver;
    struct profile *profiles[MODES_AT_ONCE + 1]; /* of this period: one for each mode, and NULL */
    struct profile *previous[MODES_AT_ONCE];     /* of the last whole one, or NULL */
    struct totals totals, period_totals;         /* of time, and of the recording as a whole */
    struct totals allocations;
    struct table *remarks; /* lines for the summary */
    uint64_t cut_ns;       /* a source may set this in its flush: the profile then ends there */
    bool has_seen_vm;      /* whose heap could be followed */
    bool is_interim;       /* during a flush: the program is expected to outlast it */
    bool is_over;          /* session_run has returned */
    bool has_failed;       /* an earlier sink has refused the last profile */

    /* Set by sinks. */
    bool keeps_labels;         /* stacks of different processes, threads and services stay apart */
    bool saves_stalls;         /* a file will hold them */
    bool ends_command;         /* the user has asked for that */
    struct stall_sink *stalls; /* with --stall */
    uint64_t stall_changes;    /* grows whenever the profile's stalls do */
    const char *path;          /* the file last written, or about to be; or NULL */
    const char *owner;         /* with --keep, whose mark its files get; or NULL */

    /* Private. */
    struct stage *sources, *filters, *sinks;
    struct naming *namings[MODES_AT_ONCE];
    struct script_labels *script_labels;
    double object_fraction; /* carried from one sample of memory to the next */
    struct table *warnings;
    volatile sig_atomic_t is_stopping;
    bool is_closing;
    int stop_bell;
    uint64_t period_began_ns, flush_due_ns;
    pid_t last_followed;
};

struct session *session_new(const struct options *options, pid_t pid,
                            void (*warn)(const char *text));
void session_free(struct session *session);

/* Each returns zeroed state of that size, which begins with a struct wakeup. The session frees it.
 */
void *session_add_source(struct session *session, const struct source_calls *calls, size_t size);
void *session_add_sink(struct session *session, const struct sink_calls *calls, size_t size);

/* `self` is the state of a source, which must have been added before any that give samples. */
void session_add_filter(struct session *session, sample_filter *filter, void *self);

/* Runs until no source is live, -t or --max is reached, or session_stop; then closes the sources.
 * False if a sink has refused the last profile. */
bool session_run(struct session *session, struct error *error);

/* Async-signal-safe. */
void session_stop(struct session *session);

/* Empties one of its profiles, which takes no samples, and returns it. */
struct profile *session_renew(struct session *session, struct profile **profile);

/* Tells every source. */
void session_follow(struct session *session, pid_t pid);

/* Gives the sinks the profile so far, for a process that is about to end. */
void session_flush(struct session *session);

/* For process_open: its names and warnings go to this session. */
struct observer session_observer(struct session *session);

/* Shows a warning as it is, and allocates nothing for it. */
void session_show(struct session *session, const char *text);

/* Shown at once, and once for each text. */
void session_warn(struct session *session, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A line for the closing summary. */
void session_remark(struct session *session, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

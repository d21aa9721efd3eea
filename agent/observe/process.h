/* A process observed from outside: who it is, what it has loaded, and its threads' stacks.
 *
 * This is also where the agent answers module_find and the names_ calls. Nothing here stops the
 * process or writes to it. For its threads see threads.h, for its children proc.h. */
#pragma once

#include "agent/observe/modules.h"
#include "agent/os/memory.h"
#include "agent/symbols/program.h"
#include "collapse/base/error.h"

/* What observed processes share. It outlives them. */
struct observer {
    struct resolver *resolver;
    const struct settings *settings;
    void (*warn)(void *context, const char *text); /* optional; a text may come more than once */
    void *context;
    void (*leaving)(void *context); /* optional; after exec, before the old program is freed */
    bool trusts_seccomp;            /* that filters which cannot be read would allow injection */
};

/* What the public fields point to holds until the next process_update. */
struct process {
    pid_t pid;
    int pidfd;               /* readable once the process has ended; -1 before Linux 5.3 */
    struct program *program; /* names the frames of its samples. Each exec begins a new one */
    struct memory *memory;
    struct modules modules;
    /* Of each runtime recognised, usable or not, and then NULL. Needs process_update. */
    const struct facts *facts[WALK_MAX_RUNTIMES + 1];
    /* The kernel puts random bytes on each new program's stack: they change with exec. */
    struct exec_token {
        uint64_t address, bytes;
    } token;
    /* Modules have changed since runtimes were looked for, so a walk may lack script frames. */
    bool has_news;

    /* Private. */
    pid_t reader; /* memory is read through this thread */
    struct observer observer;
    uint64_t first_stack; /* where the first thread's stack began */
    uint64_t library;     /* where libluasamp.so starts; or 0 */
    uint64_t maps_read_ns, walks;
    bool has_notes; /* the notes in the shared walk are about these runtimes */
    struct runtime runtimes[WALK_MAX_RUNTIMES];
    unsigned facts_count, runtime_count;
};

/* NULL, with cause and fix, if the process is not ours to read. `observer` is copied. */
struct process *process_open(pid_t pid, const struct observer *observer, struct error *error);
void process_close(struct process *process);

/* Catches up with exec and with modules loaded or unloaded, and learns the facts of new runtimes.
 * Call it before each round of walks, with no thread stopped: it usually takes a microsecond, but
 * a new runtime takes milliseconds. False if the process has ended or cannot be read just now. */
bool process_update(struct process *process);

bool process_has_ended(const struct process *process);

/* Whether the process still runs the program that had this token. Reads it, and changes nothing. */
bool process_runs(const struct process *process, struct exec_token token);

/* Reads the maps again now. */
void process_read_modules(struct process *process);

void process_warn(const struct process *process, const char *text);

/* Walks a thread that is stopped or blocked, and fills in the sample as walk_sample does; the rest
 * is zeroed but for `tid`. `registers` may hold only CPU_SP and CPU_IP: then CPU_FP is searched for
 * where a frame needs it. `thread_pointer` is looked up if it is 0. Define the sample as a
 * union sample_buffer. */
void process_walk(struct process *process, pid_t tid, const struct registers *registers,
                  uint64_t thread_pointer, struct sample *sample);

/* process_walk in steps, for a caller that holds the thread stopped. process_copy returns true if
 * the walk needs no more than the copy, so that the thread may run on before process_walk_copy.
 * Then comes memory_end, best after the thread is let go. */
bool process_copy(struct process *process, const struct registers *registers,
                  uint64_t thread_pointer);
void process_walk_copy(struct process *process, pid_t tid, struct sample *sample);

/* The walk set up for this process, for a caller that drives a walker itself. After process_walk it
 * holds that thread's native frames. All processes share it. */
struct walk *process_walk_state(struct process *process);

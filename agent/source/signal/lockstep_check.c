#include "agent/source/signal/lockstep_check.h"
#include "agent/session/samples.h"

#include "agent/observe/stack.h"
#include "agent/os/cpu_clocks.h"
#include "agent/os/proc.h"
#include "agent/session/id_map.h"
#include "agent/session/samples.h"
#include "agent/source/signal/lockstep.h"
#include "collapse/base/alloc.h"
#include "collapse/model/margin.h"
#include "preload/walk/hash.h"
#include "preload/wire/schedule.h"

#include <stdlib.h>
#include <string.h>

#define JUDGING_INTERVAL (10 * SECOND)

enum {
    LEAF_FRAMES = 8, /* a call that reads the clock ends no deeper than this */
    KNOWN_FRAMES = 1024,
    DOUBT_TOLERATED = 10, /* one part in so many of a process's weight */
};

struct watched {
    pid_t pid, last_tid;
    uint64_t last_tick_ns;    /* when a tick last sampled that thread */
    struct cpu_clocks before; /* when it was last judged */
    bool has_had_event;
    struct lockstep *window; /* NULL until its first sample */
    bool has_had_window, is_in_doubt;
    struct sample *at_clock; /* the last event in a call that reads the clock, or NULL */
    uint64_t at_clock_program, lent_weight;
    uint64_t unlent_weight; /* of doubtful ticks in such calls, for which there was no event */
};

enum role {
    ROLE_OTHER,
    ROLE_CLOCK,        /* may or may not enter the kernel */
    ROLE_KERNEL_CLOCK, /* always does */
    ROLE_SCRIPT,
};

struct lockstep_check {
    struct wakeup wakeup;
    uint64_t tick_ns;
    struct id_map processes; /* of struct watched */
    struct known_frame {
        uint64_t function;
        enum role role;
    } known[KNOWN_FRAMES];
};

static uint64_t function_of(const struct frame *frame)
{
    bool has_start = frame->kind == FRAME_NATIVE && frame->past_start != FRAME_NO_START;
    return hash_word(frame->key, has_start ? frame->position - frame->past_start : 0);
}

static enum role role_by_name(const char *name)
{
    static const struct {
        const char *ending;
        enum role role;
    } clocks[] = {
        {"clock", ROLE_KERNEL_CLOCK},     {"times", ROLE_KERNEL_CLOCK},
        {"getrusage", ROLE_KERNEL_CLOCK}, {"clock_gettime", ROLE_CLOCK},
        {"gettimeofday", ROLE_CLOCK},     {"HiRes::time", ROLE_CLOCK},
    };
    size_t size = strlen(name);
    for (size_t i = 0; i < sizeof clocks / sizeof *clocks; i++) {
        size_t ending = strlen(clocks[i].ending);
        bool is_word = size == ending || (size > ending && strchr("_.:", name[size - ending - 1]));
        if (is_word && strcmp(name + size - ending, clocks[i].ending) == 0)
            return clocks[i].role;
    }
    return ROLE_OTHER;
}

static enum role role_of(struct lockstep_check *self, struct program *program,
                         const struct frame *frame)
{
    uint64_t function = function_of(frame);
    struct known_frame *known = &self->known[(function >> 32) % KNOWN_FRAMES];
    if (known->function != function) {
        struct profile_frame named[PROGRAM_MAX_INLINED];
        const struct profile_frame *outer =
            &named[program_resolve(program, frame, false, named) - 1];
        bool is_script = (outer->kind == PROFILE_LUA || outer->kind == PROFILE_PERL) &&
                         outer->file && outer->file[0];
        *known =
            (struct known_frame){function, is_script ? ROLE_SCRIPT : role_by_name(outer->name)};
    }
    return known->role;
}

/* A sample's function is its last script function, or else its path down to any call that reads
 * the clock. Sets `is_in_call` if that is known to be a system call. */
static struct lockstep_sample describe(struct lockstep_check *self, struct program *program,
                                       const struct sample *sample, bool *is_in_call)
{
    struct lockstep_sample described = {
        .tick = (sample->time_ns + self->tick_ns / 8) / self->tick_ns,
        .weight = sample->weight,
        .tid = sample->tid,
        .is_at_tick = sample->flags & SAMPLE_AT_TICK,
    };
    for (size_t i = 0; i < sample->depth; i++) {
        const struct frame *frame = &sample->frames[i];
        enum role role = i < LEAF_FRAMES || frame->kind == FRAME_NAMED
                             ? role_of(self, program, frame)
                             : ROLE_OTHER;
        if (role == ROLE_SCRIPT) {
            described.function = function_of(frame);
            break;
        }
        described.is_reading_clock |= role != ROLE_OTHER;
        *is_in_call |= role == ROLE_KERNEL_CLOCK;
        described.function =
            role != ROLE_OTHER ? 0 : hash_word(described.function, function_of(frame));
    }
    return described;
}

static void report(struct session *session, const struct watched *watched)
{
    profile_header(session->profiles[0])->keeps_step = true;
    session_warn(session, "%s",
                 watched->has_had_event
                     ? "A thread may have kept step with the kernel's tick, which alone can sample "
                       "time in the kernel, so shares may be wrong: record with `--engine ptrace`."
                     : MARGIN_KEEPS_STEP);
}

static bool sleeps(const struct watched *watched)
{
    struct proc_status status;
    return !proc_status(watched->last_tid, &status) || 4 * status.sleeps > status.preemptions;
}

static void judge_samples(struct session *session, const struct watched *watched)
{
    const struct lockstep *window = watched->window;
    if (DOUBT_TOLERATED * (window->tick_weight - watched->lent_weight) >=
            window->tick_weight + window->event_weight &&
        lockstep_shows_in_samples(window, rate_of_tick(), sleeps(watched)))
        report(session, watched);
}

static struct watched *find_or_add(struct lockstep_check *self, pid_t pid)
{
    struct watched *watched = id_map_find(&self->processes, (uint64_t)pid);
    struct cpu_clocks clocks;
    if (!watched && cpu_clocks_read(pid, &clocks)) {
        watched = id_map_add(&self->processes, (uint64_t)pid, sizeof *watched);
        *watched = (struct watched){.pid = pid, .before = clocks};
    }
    return watched;
}

/* Returns the sample whose stack this one should take, if any. */
static struct sample *note_clock_call(struct session *session, struct watched *watched,
                                      const struct program *program, const struct sample *sample)
{
    /* An event that falls due in a tick's handler finds the thread where the tick did. */
    bool is_echo = sample->tid == (uint32_t)watched->last_tid &&
                   sample->time_ns - watched->last_tick_ns < 2 * SIGNAL_DELIVERY;
    if (!(sample->flags & SAMPLE_AT_TICK)) {
        if (is_echo)
            return NULL;
        free(watched->at_clock);
        watched->at_clock = stack_copy(sample);
        watched->at_clock_program = program->serial;
        return NULL;
    }
    if (!watched->is_in_doubt)
        return NULL;
    /* They may all have met one point of a round, and then tell no more than one sample. */
    if (!watched->at_clock) {
        samples_note_repeat(session, sample->weight, watched->unlent_weight);
        watched->unlent_weight += sample->weight;
        return NULL;
    }
    if (watched->at_clock_program != program->serial || watched->at_clock->tid != sample->tid)
        return NULL;
    watched->lent_weight += sample->weight;
    return watched->at_clock;
}

static void lend_stack(struct session *session, struct sample *lender, struct sample *sample)
{
    struct sample tick = *sample;
    samples_note_repeat(session, tick.weight, lender->weight);
    lender->weight += tick.weight;
    memcpy(sample, lender, stack_size(lender));
    sample->time_ns = tick.time_ns;
    sample->weight = tick.weight;
    sample->cpu = tick.cpu;
    sample->ip = tick.ip;
    sample->flags |= tick.flags & SAMPLE_IN_SYSCALL;
}

void lockstep_check_see(struct lockstep_check *self, struct program *program, struct sample *sample)
{
    struct session *session = self->wakeup.session;
    bool is_paced = !sample->weight || sample->flags & (SAMPLE_AT_TICK | SAMPLE_WANTS_EVENT);
    struct watched *watched = is_paced ? find_or_add(self, program->identity.pid) : NULL;
    uint32_t wanted = session->options.tid;
    if (!watched || !sample->weight || (wanted && wanted != sample->tid))
        return;
    if (!watched->window)
        watched->window = alloc_zeroed(1, sizeof *watched->window);
    bool is_in_call = sample->flags & SAMPLE_IN_SYSCALL;
    struct lockstep_sample described = describe(self, program, sample, &is_in_call);
    watched->has_had_event |= !described.is_at_tick;
    if (described.is_at_tick) {
        watched->last_tid = (pid_t)sample->tid;
        watched->last_tick_ns = sample->time_ns;
    }
    struct sample *lender = described.is_reading_clock && is_in_call
                                ? note_clock_call(session, watched, program, sample)
                                : NULL;
    if (lender)
        lend_stack(session, lender, sample);
    bool is_full = lockstep_add(watched->window, &described);
    /* The first window decides as it fills, and later ones when they are full. */
    if ((watched->at_clock || (described.is_reading_clock && is_in_call)) &&
        (is_full || (!watched->has_had_window && described.is_at_tick)))
        watched->is_in_doubt =
            lockstep_is_in_doubt(watched->window, rate_of_tick(), sleeps(watched));
    watched->has_had_window |= is_full;
    if (is_full) {
        judge_samples(session, watched);
        *watched->window = (struct lockstep){0};
        watched->lent_weight = 0;
    }
}

/* False once the process is gone. */
static bool judge_clocks(struct lockstep_check *self, struct session *session,
                         struct watched *watched)
{
    struct cpu_clocks now;
    if (!cpu_clocks_read(watched->pid, &now) || now.began_ns != watched->before.began_ns)
        return false;
    if (!watched->has_had_event && strcmp(now.name, watched->before.name) == 0 &&
        lockstep_shows_in_clocks(now.used_ns - watched->before.used_ns,
                                 now.ticked_ns - watched->before.ticked_ns, self->tick_ns))
        report(session, watched);
    watched->before = now;
    return true;
}

static void release(void *value)
{
    struct watched *watched = value;
    free(watched->window);
    free(watched->at_clock);
}

static void judge_all(void *state)
{
    struct lockstep_check *self = state;
    struct session *session = self->wakeup.session;
    for (size_t i = self->processes.count; i-- > 0;) {
        struct watched *watched = self->processes.items[i].value;
        if (watched->window)
            judge_samples(session, watched);
        if (!judge_clocks(self, session, watched))
            id_map_remove_at(&self->processes, i);
    }
    self->wakeup.due_ns = clock_now() + JUDGING_INTERVAL;
}

static void close_check(void *state)
{
    struct lockstep_check *self = state;
    judge_all(self);
    id_map_clear(&self->processes);
}

struct lockstep_check *lockstep_check_add(struct session *session)
{
    static const struct source_calls calls = {
        .poll = judge_all, .flush = judge_all, .close = close_check};
    struct lockstep_check *self = session_add_source(session, &calls, sizeof *self);
    self->wakeup.due_ns = clock_now() + JUDGING_INTERVAL;
    self->processes.release = release;
    self->tick_ns = rate_tick_ns();
    return self;
}

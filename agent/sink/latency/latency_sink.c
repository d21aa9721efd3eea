/* Sorts the timed calls of a session into rows by entry function, and keeps the slowest. */
#include "agent/sink/sinks.h"

#include "agent/session/sample_labels.h"
#include "agent/session/samples.h"
#include "agent/sink/latency/report.h"
#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "preload/walk/walker.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOOK_PATIENCE (2 * SECOND)
#define LOOK_PERIOD (20 * MILLISECOND)
#define LONGEST_CALL (UINT64_C(1) << 56) /* two years; anything more is a damaged record */

enum {
    MAX_ROWS = 4096,
    MAX_SHORTCUTS = 1 << 16,
};

/* All that a call's row depends on. It has no padding. */
struct shortcut {
    uint64_t program;
    struct wire_labels labels;
    struct frame function;
    uint32_t tid, kind;
};

struct latency_sink {
    struct wakeup wakeup;
    struct timings timings;
    FILE *out;
    uint64_t most, hooks_due_ns;
    struct unfinished *unfinished;
    struct recent *recent;
    struct table *shortcuts; /* to rows */
    struct profile *names;   /* holds the text of frames */
};

static const char *text_of(struct latency_sink *self, const struct profile_frame *frame)
{
    return profile_frame_text(self->names, profile_intern(self->names, frame));
}

/* Of a native function, the outermost: the others were inlined at its start. */
static const char *name_of(struct latency_sink *self, struct program *program,
                           const struct frame *frame, bool lines)
{
    struct profile_frame named[PROGRAM_MAX_INLINED];
    if (!frame->key)
        return "[unknown]";
    return text_of(self, &named[program_resolve(program, frame, lines, named) - 1]);
}

/* All of a call that labels are made from. */
static struct sample head_of(const struct call *call)
{
    return (struct sample){.labels = call->labels, .tid = call->tid};
}

static char *describe(struct latency_sink *self, struct program *program, const struct call *call)
{
    const struct labels_by *by = &self->wakeup.session->options.by;
    const struct sample head = head_of(call);
    struct sample_labels room;
    struct labels labels = sample_labels_of(&room, program, &head);
    struct buffer text = {0};
    char frame[LABELS_FRAME_SIZE];
    for (size_t i = 0; i < by->count; i++) {
        if (!labels_frame(labels, by->keys[i], frame))
            continue;
        buffer_append_text(
            &text, text_of(self, &(struct profile_frame){.kind = PROFILE_ROOT, .name = frame}));
        buffer_append_text(&text, " ");
    }
    buffer_append_text(&text, name_of(self, program, &call->function, false));
    return text.bytes;
}

/* A row's key is a letter for its kind of call, then its text. */
static struct timings_row *row_named(struct table *rows, bool is_resume, const char *text)
{
    char *key = alloc_format("%c%s", is_resume ? 'r' : 'p', text);
    if (table_count(rows) >= MAX_ROWS && table_find(rows, key, strlen(key)) == TABLE_ABSENT) {
        free(key);
        key = alloc_format("%c[other functions]", is_resume ? 'r' : 'p');
    }
    uint32_t number = table_add(rows, key, strlen(key), NULL);
    free(key);
    struct timings_row *row = table_value(rows, number);
    row->call = is_resume ? "resume" : "pcall";
    row->text = (const char *)table_key(rows, number, NULL) + 1;
    return row;
}

static struct timings_row *row_of(struct latency_sink *self, struct program *program,
                                  const struct call *call)
{
    struct shortcut key = {program->serial, call->labels, call->function, call->tid, call->kind};
    if (table_count(self->shortcuts) == MAX_SHORTCUTS) {
        table_free(self->shortcuts);
        self->shortcuts = table_new(sizeof(void *));
    }
    struct timings_row **known =
        table_value(self->shortcuts, table_add(self->shortcuts, &key, sizeof key, NULL));
    if (*known)
        return *known;
    char *text = describe(self, program, call);
    struct timings_row *row = row_named(self->timings.rows, call->kind == CALL_RESUME, text);
    free(text);
    /* A name that was lost on its way is sent again. */
    if (call->function.kind != FRAME_NAMED || program_knows(program, call->function.key))
        *known = row;
    return row;
}

static void inspect(struct slow_call *slow, const struct call *span, struct program *program,
                    void *context)
{
    struct latency_sink *self = context;
    slow->finding = recent_find(self->recent, program, span);
    for (uint32_t i = 0; i < slow->finding.depth; i++)
        slow->stack[i] = name_of(self, program, &slow->finding.frames[i],
                                 self->wakeup.session->options.settings.lines);
}

static void count(struct latency_sink *self, struct program *program, const struct call *call,
                  struct timings_row *row)
{
    durations_add(&row->durations, call->duration_ns);
    histogram_add(&self->timings.microseconds, call->duration_ns / MICROSECOND, 1);
    struct slow_call *slow = slow_place(&self->timings.slowest, call);
    if (!slow)
        return;
    *slow = (struct slow_call){.row = row, .call = *call, .pid = (uint32_t)program->identity.pid};
    inspect(slow, call, program, self);
}

static void take_call(void *state, struct program *program, const struct call *call)
{
    struct latency_sink *self = state;
    struct session *session = self->wakeup.session;
    struct timings *timings = &self->timings;
    const struct options *options = &session->options;
    if (call->outcome == CALL_MISSED || call->outcome == CALL_UNHEARD) {
        unfinished_take_silence(self->unfinished, program, call);
        return;
    }
    if (call->outcome == CALL_UNHOOKED) {
        timings->lacks_hooks = true;
        session_warn(session, "the recording that is already running has left some lazily bound "
                              "calls into Lua unhooked, and those are not timed; start the program "
                              "with LD_BIND_NOW=1");
        return;
    }
    timings->has_hooks = true;
    if (call->outcome == CALL_HOOKED)
        return;
    if (call->outcome > CALL_BEGAN || call->duration_ns > LONGEST_CALL) {
        session->totals.lost++;
        return;
    }
    bool is_full = self->most && timings->microseconds.count == self->most;
    const struct sample head = head_of(call);
    bool is_shown = samples_are_selected(options, program, &head);
    struct timings_row *row =
        is_shown && !is_full && call->outcome != CALL_UNTIMED ? row_of(self, program, call) : NULL;
    unfinished_take_call(self->unfinished, program, call, row);
    if (is_full || call->outcome == CALL_BEGAN)
        return;
    timings->filtered += !is_shown;
    timings->untimed += is_shown && !row;
    if (row)
        count(self, program, call, row);
    if (row && timings->microseconds.count == self->most)
        session_stop(session);
}

static void take_sample(void *state, struct program *program, const struct sample *sample)
{
    struct latency_sink *self = state;
    const struct options *options = &self->wakeup.session->options;
    recent_add(self->recent, program, sample);
    if (sample->activity == ACTIVITY_OUTSIDE)
        return;
    unfinished_take_sample(self->unfinished, program, sample,
                           sample->weight * SECOND / options->settings.frequency);
    if (!self->timings.has_run_scripts) {
        self->timings.has_run_scripts = true;
        self->hooks_due_ns = clock_now() + HOOK_PATIENCE;
    }
}

static void look(void *state)
{
    struct latency_sink *self = state;
    unfinished_look(self->unfinished);
    self->wakeup.due_ns = clock_now() + LOOK_PERIOD;
    /* So that nobody waits for an hour to learn it. A module that is loaded later may yet be
     * hooked. */
    if (self->timings.has_run_scripts && !self->timings.has_hooks && !self->timings.lacks_hooks &&
        self->wakeup.due_ns > self->hooks_due_ns)
        session_warn(self->wakeup.session,
                     "scripts are running, but so far no hook can see their calls");
}

static bool explain_emptiness(const struct timings *timings, struct error *error)
{
    if (timings->filtered)
        return error_set(error, "no call matched -L, --service or --where");
    if (timings->lacks_hooks)
        return error_set(error, "no call went through a hook");
    if (!timings->has_hooks)
        return error_set(error,
                         "no hook can see this program's calls: it has no Lua, or has it linked "
                         "into the code that calls it, as the lua5.4 and luajit programs do. "
                         "`luasamp record` needs no hook, and shows where the time goes");
    if (timings->has_run_scripts)
        return error_set(error, "scripts ran, but no lua_pcall or lua_resume that a hook can see "
                                "began: they may be in one from before attaching. "
                                "`luasamp record` shows where the time goes");
    return error_set(
        error, "no lua_pcall or lua_resume was made: the program was idle, or is blocked in a "
               "call from before attaching; `luasamp dump PID` shows which");
}

/* A file is emptied only now, so that a run that fails leaves an earlier report alone. */
static bool report(void *state, enum profile_moment moment, struct error *error)
{
    struct latency_sink *self = state;
    const struct session *session = self->wakeup.session;
    FILE *out = self->out;
    if (moment != PROFILE_LAST)
        return true;
    unfinished_close(self->unfinished);
    self->unfinished = NULL;
    if (!self->timings.microseconds.count && !self->timings.unfinished.count)
        return explain_emptiness(&self->timings, error);
    if (out != stdout && ftruncate(fileno(out), 0) != 0 && errno != EINVAL)
        return error_set(error, "cannot write the report: %s", strerror(errno));
    latency_print(&self->timings, &session->options, session->totals.lost, out);
    return (fflush(out) == 0 && !ferror(out)) ||
           error_set(error, "cannot write the report: %s", strerror(errno));
}

static void release(void *state)
{
    struct latency_sink *self = state;
    if (self->unfinished)
        unfinished_close(self->unfinished);
    if (self->out != stdout)
        fclose(self->out);
    table_free(self->timings.rows);
    table_free(self->shortcuts);
    free(self->recent);
    profile_free(self->names);
}

bool latency_sink_add(struct session *session, struct error *error)
{
    static const struct sink_calls calls = {.poll = look,
                                            .take_sample = take_sample,
                                            .take_call = take_call,
                                            .take_profile = report,
                                            .release = release};
    struct options *options = &session->options;
    struct options conditions = {.where = options->where};
    if (sample_labels_asked_for(options, LABEL_ACTIVITY) ||
        sample_labels_asked_for(&conditions, LABEL_THREAD))
        return error_set(error,
                         "a timed call has no activity and no thread name; -L chooses a thread");
    bool is_file = options->output && strcmp(options->output, "-") != 0;
    FILE *out = is_file ? fopen(options->output, "ae") : stdout;
    if (!out)
        return error_set(error, "cannot write %s: %s", options->output, strerror(errno));
    struct latency_sink *self = session_add_sink(session, &calls, sizeof *self);
    self->wakeup.due_ns = clock_now();
    self->out = out;
    self->timings.rows = table_new(sizeof(struct timings_row));
    self->unfinished = unfinished_new(&self->timings.unfinished, inspect, self);
    self->recent = recent_new();
    self->shortcuts = table_new(sizeof(void *));
    self->names = profile_new();
    /* --max counts calls, and only the library sees those. */
    self->most = options->max_samples;
    options->max_samples = 0;
    options->engine = ENGINE_SIGNAL;
    options->settings.time_calls = true;
    return true;
}

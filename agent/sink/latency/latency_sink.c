/* Sorts the timed calls of a session into rows by entry function, and keeps the slowest. */
#include "agent/sink/sinks.h"

#include "agent/session/sample_labels.h"
#include "agent/sink/latency/report.h"
#include "agent/sink/latency/work.h"
#include "agent/sink/report_file.h"
#include "preload/wire/clock.h"

#include <stdio.h>
#include <stdlib.h>

#define HOOK_PATIENCE (2 * SECOND)
#define LOOK_PERIOD (20 * MILLISECOND)
#define LONGEST_CALL (UINT64_C(1) << 56) /* two years; anything more is a damaged record */

struct latency_sink {
    struct wakeup wakeup;
    struct timings timings;
    FILE *out;
    uint64_t most, hooks_due_ns;
    struct unfinished *unfinished;
    struct recent *recent;
    struct work *work; /* with --coroutines */
};

static void inspect(struct slow_call *slow, const struct call *span, struct program *program,
                    void *context)
{
    struct latency_sink *self = context;
    slow->finding = recent_find(self->recent, program, span);
    for (uint32_t i = 0; i < slow->finding.depth; i++)
        slow->stack[i] = rows_frame_text(&self->timings.rows, program, &slow->finding.frames[i],
                                         self->wakeup.session->options.settings.lines);
}

/* Gives the call's place among the slowest, or NULL. */
static struct slow_call *count(struct latency_sink *self, const struct slow_call *ended)
{
    struct timings *timings = &self->timings;
    durations_add(&ended->row->durations, ended->call.duration_ns);
    histogram_add(&timings->microseconds, ended->call.duration_ns / MICROSECOND, 1);
    if (timings->microseconds.count == self->most)
        session_stop(self->wakeup.session);
    struct slow_call *slow = slow_place(&timings->slowest, &ended->call);
    if (slow)
        *slow = *ended;
    return slow;
}

static bool is_full(const struct latency_sink *self)
{
    return self->most && self->timings.microseconds.count == self->most;
}

static void take_piece(const struct slow_call *piece, void *context)
{
    struct latency_sink *self = context;
    struct unfinished_report *unfinished = &self->timings.unfinished;
    if (!piece->row) {
        self->timings.filtered++;
    } else if (piece->call.outcome == CALL_BEGAN) {
        unfinished_list(unfinished, piece);
    } else if (!is_full(self)) {
        piece->row->running_ns += piece->split.running_ns;
        piece->row->blocked_ns += piece->split.blocked_ns;
        piece->row->ready_ns += piece->split.ready_ns;
        count(self, piece);
    }
}

static void take_single(struct latency_sink *self, struct program *program, const struct call *call)
{
    struct timings *timings = &self->timings;
    bool is_shown = rows_select(&timings->rows, program, call);
    struct timings_row *row = is_shown && !is_full(self) && call->outcome != CALL_UNTIMED
                                  ? rows_find(&timings->rows, program, call)
                                  : NULL;
    unfinished_take_call(self->unfinished, program, call, row);
    if (is_full(self) || call->outcome == CALL_BEGAN)
        return;
    timings->filtered += !is_shown;
    timings->untimed += is_shown && !row;
    struct slow_call *slow =
        row ? count(self, &(struct slow_call){row, *call, .pid = (uint32_t)program->identity.pid})
            : NULL;
    if (slow)
        inspect(slow, call, program, self);
}

static void take_call(void *state, struct program *program, const struct call *call)
{
    struct latency_sink *self = state;
    struct session *session = self->wakeup.session;
    struct timings *timings = &self->timings;
    if (call->outcome == CALL_MISSED || call->outcome == CALL_UNHEARD) {
        if (self->work)
            work_take_silence(self->work, program, call);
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
    if (self->work)
        work_take_call(self->work, program, call);
    else
        take_single(self, program, call);
}

static void take_sample(void *state, struct program *program, const struct sample *sample)
{
    struct latency_sink *self = state;
    const struct options *options = &self->wakeup.session->options;
    if (sample->kind == SAMPLE_SUSPENDED) {
        work_take_wait(self->work, program, sample);
        return;
    }
    recent_add(self->recent, program, sample);
    if (sample->activity == ACTIVITY_OUTSIDE)
        return;
    if (self->work)
        work_take_sample(self->work, program, sample);
    else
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
    if (self->work)
        work_settle(self->work);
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
                         "`luasamp record%s` needs no hook, and shows where the time goes",
                         timings->are_pieces ? " --mode await" : "");
    if (timings->are_pieces)
        return error_set(error,
                         "no coroutine began a piece of work through a lua_resume that a hook "
                         "can see. `luasamp record --mode await` needs no hook, and shows "
                         "where coroutines wait");
    if (timings->has_run_scripts)
        return error_set(error, "scripts ran, but no lua_pcall or lua_resume that a hook can see "
                                "began: they may be in one from before attaching. "
                                "`luasamp record` shows where the time goes");
    return error_set(
        error, "no lua_pcall or lua_resume was made: the program was idle, or is blocked in a "
               "call from before attaching; `luasamp dump PID` shows which");
}

static bool report(void *state, enum profile_moment moment, struct error *error)
{
    struct latency_sink *self = state;
    const struct session *session = self->wakeup.session;
    if (moment != PROFILE_LAST)
        return true;
    if (self->work)
        self->timings.broken = work_finish(self->work);
    unfinished_close(self->unfinished);
    self->unfinished = NULL;
    if (!self->timings.microseconds.count && !self->timings.unfinished.count)
        return explain_emptiness(&self->timings, error);
    if (!report_file_begin(self->out, error))
        return false;
    latency_print(&self->timings, &session->options, session->totals.lost, self->out);
    return report_file_end(self->out, error);
}

static void release(void *state)
{
    struct latency_sink *self = state;
    if (self->unfinished)
        unfinished_close(self->unfinished);
    report_file_close(self->out);
    work_free(self->work);
    rows_free(&self->timings.rows);
    free(self->recent);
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
    FILE *out = report_file_open(options, error);
    if (!out)
        return false;
    struct latency_sink *self = session_add_sink(session, &calls, sizeof *self);
    self->wakeup.due_ns = clock_now();
    self->out = out;
    self->timings.rows = rows_new(options);
    self->unfinished = unfinished_new(&self->timings.unfinished, inspect, self);
    self->recent = recent_new();
    self->timings.are_pieces = self->timings.slowest.may_overlap =
        self->timings.unfinished.open.may_overlap = options->settings.time_work;
    if (options->settings.time_work)
        self->work =
            work_new(session, &self->timings.rows, (struct work_calls){inspect, take_piece, self});
    /* --max counts calls, and only the library sees those. */
    self->most = options->max_samples;
    options->max_samples = 0;
    options->engine = ENGINE_SIGNAL;
    options->settings.time_calls = true;
    return true;
}

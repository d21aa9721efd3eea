#include "agent/sink/sinks.h"

#include "agent/session/samples.h"
#include "agent/sink/jit/report.h"
#include "agent/sink/report_file.h"
#include "preload/walk/luajit/jit.h"
#include "preload/wire/clock.h"

#include <string.h>

struct jit_sink {
    struct wakeup wakeup;
    struct findings findings;
    FILE *out;
};

/* For walks from outside, whose listener has no context. */
static struct session *listening;

static void hear(struct walk *walk, struct jit_record *record)
{
    record->time_ns = clock_now();
    samples_add_jit(listening, memory_owner(walk->memory)->program, record);
}

static void take_sample(void *self, struct program *program, const struct sample *sample)
{
    findings_add_sample(&((struct jit_sink *)self)->findings, program, sample);
}

static void take_jit(void *self, struct program *program, const struct jit_record *record)
{
    findings_add_record(&((struct jit_sink *)self)->findings, program, record);
}

static bool report(void *state, enum profile_moment moment, struct error *error)
{
    struct jit_sink *self = state;
    const struct session *session = self->wakeup.session;
    const uint64_t *activity = session->totals.activity;
    if (moment != PROFILE_LAST)
        return true;
    if (!self->findings.has_luajit && !activity[PROFILE_COMPILED])
        return error_set(error,
                         "found no LuaJIT at work: the program %s. `luasamp record` shows where "
                         "its time goes",
                         activity[PROFILE_INTERPRETED] ? "runs another interpreter"
                                                       : "has none that can be read, or was idle");
    if (!report_file_begin(self->out, error))
        return false;
    jit_report_print(&self->findings, session, self->out);
    return report_file_end(self->out, error);
}

static void release(void *state)
{
    struct jit_sink *self = state;
    luajit_jit_listener = NULL;
    report_file_close(self->out);
    findings_free(&self->findings);
}

/* True in case of doubt: attaching says what is wrong. */
static bool may_have_luajit(struct session *session, struct error *error)
{
    struct observer observer = {.resolver = session->resolver,
                                .settings = &session->options.settings};
    struct process *process = process_open(session->options.pid, &observer, error);
    bool is_possible = !process || !process_update(process);
    const char *other = NULL;
    for (size_t i = 0; !is_possible && process->facts[i]; i++) {
        const struct facts *facts = process->facts[i];
        is_possible = facts->problem[0] || strcmp(facts->walker, "luajit") == 0;
        other = facts->version;
    }
    if (!is_possible)
        error_set(error,
                  "process %d has no LuaJIT%s%s. If a child of it has, add --children; else "
                  "`luasamp record` shows where the time goes",
                  session->options.pid, other ? ", but " : "", other ? other : "");
    process_close(process);
    return is_possible;
}

bool jit_sink_add(struct session *session, struct error *error)
{
    static const struct sink_calls calls = {.take_sample = take_sample,
                                            .take_jit = take_jit,
                                            .take_profile = report,
                                            .release = release};
    struct options *options = &session->options;
    if (options->pid && !options->all_children && !may_have_luajit(session, error))
        return false;
    FILE *out = report_file_open(options, error);
    if (!out)
        return false;
    struct jit_sink *self = session_add_sink(session, &calls, sizeof *self);
    self->out = out;
    findings_init(&self->findings);
    listening = session;
    luajit_jit_listener = hear;
    options->settings.watches_jit = options->settings.lines = true;
    return true;
}

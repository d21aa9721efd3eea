#include "agent/sink/latency/timings.h"

#include "collapse/base/alloc.h"
#include "preload/walk/walker.h"
#include "preload/wire/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HOOK_PATIENCE (2 * SECOND)
#define LOOK_PERIOD (20 * MILLISECOND)
#define LONGEST_CALL (UINT64_C(1) << 56) /* two years; anything more is a damaged record */

enum {
    MAX_ROWS = 4096,
    MAX_SHORTCUTS = 1 << 16,
};

/* All that a call's row depends on. It has no padding. */
struct shortcut {
    uint64_t program, service;
    struct frame function;
    uint32_t handle, tid;
    uint64_t kind;
};

struct keeper {
    struct timings timings;
    struct source source;
    uint64_t most, hooks_due_ns;
    bool lines;
    struct unfinished *unfinished;
    struct recent *recent;
    struct table *shortcuts; /* to rows */
    struct profile *names;   /* holds the text of frames */
};

static struct keeper *keeper_of(struct source *source)
{
    return (struct keeper *)((char *)source - offsetof(struct keeper, source));
}

static const char *text_of(struct keeper *keeper, const struct profile_frame *frame)
{
    return profile_frame_text(keeper->names, profile_intern(keeper->names, frame));
}

/* Of a native function, the outermost: the others were inlined at its start. */
static const char *name_of(struct keeper *keeper, struct program *program,
                           const struct frame *frame, bool lines)
{
    struct profile_frame named[PROGRAM_MAX_INLINED];
    if (!frame->key)
        return "[unknown]";
    return text_of(keeper, &named[program_resolve(program, frame, lines, named) - 1]);
}

static char *describe(struct keeper *keeper, unsigned by, struct program *program,
                      const struct call *call)
{
    char pid[32] = "", thread[32] = "", handle[32] = "";
    const char *service = program_text(program, call->labels.of[WIRE_LABEL_SERVICE]);
    if (by & BY_PID)
        snprintf(pid, sizeof pid, "[pid %d] ", program->identity.pid);
    if (by & BY_THREAD)
        snprintf(thread, sizeof thread, "[thread %u] ", call->tid);
    if (by & BY_HANDLE && call->labels.of[WIRE_LABEL_HANDLE])
        snprintf(handle, sizeof handle, "[handle :%08x] ",
                 (uint32_t)call->labels.of[WIRE_LABEL_HANDLE]);
    if (service)
        service = text_of(keeper, &(struct profile_frame){.kind = PROFILE_ROOT, .name = service});
    return alloc_format("%s%s%s%s%s%s%s", pid, thread, service ? "[service " : "",
                        service ? service : "", service ? "] " : "", handle,
                        name_of(keeper, program, &call->function, false));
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

static struct timings_row *row_of(struct keeper *keeper, unsigned by, struct program *program,
                                  const struct call *call)
{
    struct shortcut key = {.program = program->serial,
                           .service = call->labels.of[WIRE_LABEL_SERVICE],
                           .function = call->function,
                           .handle =
                               by & BY_HANDLE ? (uint32_t)call->labels.of[WIRE_LABEL_HANDLE] : 0,
                           .tid = by & BY_THREAD ? call->tid : 0,
                           .kind = call->kind};
    if (table_count(keeper->shortcuts) == MAX_SHORTCUTS) {
        table_free(keeper->shortcuts);
        keeper->shortcuts = table_new(sizeof(void *));
    }
    struct timings_row **known =
        table_value(keeper->shortcuts, table_add(keeper->shortcuts, &key, sizeof key, NULL));
    if (*known)
        return *known;
    char *text = describe(keeper, by, program, call);
    struct timings_row *row = row_named(keeper->timings.rows, call->kind == CALL_RESUME, text);
    free(text);
    /* A name that was lost on its way is sent again. */
    if (call->function.kind != FRAME_NAMED || program_knows(program, call->function.key))
        *known = row;
    return row;
}

static void inspect(struct slow_call *slow, const struct call *span, struct program *program,
                    void *context)
{
    struct keeper *keeper = context;
    slow->finding = recent_find(keeper->recent, program, span);
    for (uint32_t i = 0; i < slow->finding.depth; i++)
        slow->stack[i] = name_of(keeper, program, &slow->finding.frames[i], keeper->lines);
}

static void count(struct keeper *keeper, struct program *program, const struct call *call,
                  struct timings_row *row)
{
    durations_add(&row->durations, call->duration_ns);
    histogram_add(&keeper->timings.microseconds, call->duration_ns / MICROSECOND, 1);
    struct slow_call *slow = slow_place(&keeper->timings.slowest, call);
    if (!slow)
        return;
    *slow = (struct slow_call){.row = row, .call = *call, .pid = (uint32_t)program->identity.pid};
    inspect(slow, call, program, keeper);
}

static bool is_wanted(const struct options *options, const struct program *program, uint32_t tid,
                      uint64_t service_key)
{
    const char *service = options->service ? program_text(program, service_key) : NULL;
    return (!options->tid || options->tid == tid) &&
           (!options->service || (service && strcmp(service, options->service) == 0));
}

static void take_call(struct source *source, struct session *session, struct program *program,
                      const struct call *call)
{
    struct keeper *keeper = keeper_of(source);
    struct timings *timings = &keeper->timings;
    const struct options *options = session_options(session);
    timings->has_hooks = true;
    if (call->outcome == CALL_HOOKED)
        return;
    if (call->outcome > CALL_BEGAN || call->duration_ns > LONGEST_CALL) {
        session_totals(session)->lost++;
        return;
    }
    bool is_full = keeper->most && timings->microseconds.count == keeper->most;
    bool is_shown = is_wanted(options, program, call->tid, call->labels.of[WIRE_LABEL_SERVICE]);
    struct timings_row *row = is_shown && !is_full && call->outcome != CALL_UNTIMED
                                  ? row_of(keeper, options->by, program, call)
                                  : NULL;
    unfinished_take_call(keeper->unfinished, program, call, row);
    if (is_full || call->outcome == CALL_BEGAN)
        return;
    timings->filtered += !is_shown;
    timings->untimed += is_shown && !row;
    if (row)
        count(keeper, program, call, row);
    if (row && timings->microseconds.count == keeper->most)
        session_stop(session);
}

static void take_sample(struct source *source, struct session *session, struct program *program,
                        struct sample *sample)
{
    struct keeper *keeper = keeper_of(source);
    const struct options *options = session_options(session);
    recent_add(keeper->recent, program, sample);
    if (sample->activity == ACTIVITY_OUTSIDE)
        return;
    if (is_wanted(options, program, sample->tid, sample->labels.of[WIRE_LABEL_SERVICE]))
        unfinished_take_sample(keeper->unfinished, program, sample,
                               sample->weight * SECOND / options->settings.frequency);
    if (!keeper->timings.has_run_scripts) {
        keeper->timings.has_run_scripts = true;
        keeper->hooks_due_ns = clock_now() + HOOK_PATIENCE;
    }
}

static void look(struct source *source, struct session *session)
{
    struct keeper *keeper = keeper_of(source);
    unfinished_look(keeper->unfinished);
    source->due_ns = clock_now() + LOOK_PERIOD;
    /* So that nobody waits for an hour to learn it. A module that is loaded later may yet be
     * hooked. */
    if (keeper->timings.has_run_scripts && !keeper->timings.has_hooks &&
        source->due_ns > keeper->hooks_due_ns)
        session_warn(session, "scripts are running, but so far no hook can see their calls");
}

/* This source was added first, so the others have handed over all that they held. */
static void finish(struct source *source, struct session *session)
{
    (void)session;
    unfinished_close(keeper_of(source)->unfinished);
}

struct timings *timings_add(struct session *session, uint64_t most)
{
    struct keeper *keeper = alloc_zeroed(1, sizeof *keeper);
    *keeper = (struct keeper){
        .timings.rows = table_new(sizeof(struct timings_row)),
        .source = {.due_ns = clock_now(),
                   .fd = -1,
                   .poll = look,
                   .amend = take_sample,
                   .take_call = take_call,
                   .close = finish},
        .most = most,
        .lines = session_options(session)->settings.lines,
        .unfinished = unfinished_new(&keeper->timings.unfinished, inspect, keeper),
        .recent = recent_new(),
        .shortcuts = table_new(sizeof(void *)),
        .names = profile_new(),
    };
    session_add_source(session, &keeper->source);
    return &keeper->timings;
}

void timings_free(struct timings *timings)
{
    struct keeper *keeper = (struct keeper *)timings;
    table_free(timings->rows);
    table_free(keeper->shortcuts);
    recent_free(keeper->recent);
    profile_free(keeper->names);
    free(keeper);
}

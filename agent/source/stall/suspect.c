#include "agent/source/stall/suspect.h"

#include "agent/session/sample_labels.h"
#include "agent/session/samples.h"
#include "agent/source/stall/split.h"
#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const entry_names[ENTRY_KINDS] = {
    [ENTRY_PCALL] = "lua_pcall",
    [ENTRY_RESUME] = "lua_resume",
    [ENTRY_AFTER_EPOLL] = "after epoll_wait",
    [ENTRY_AFTER_SELECT] = "after select",
    [ENTRY_AFTER_POLL] = "after poll",
    [ENTRY_AFTER_ACCEPT] = "after accept",
    [ENTRY_AFTER_SLEEP] = "after sleep",
};

static uint64_t excess(uint64_t value, uint64_t base)
{
    return value > base ? value - base : 0;
}

void suspect_open(struct suspect *suspect, const struct program *program, uint32_t tid)
{
    suspect->thread = thread_open(program->identity.pid, (pid_t)tid);
    snprintf(suspect->program_name, sizeof suspect->program_name, "%s", program->identity.name);
}

void suspect_release(void *value)
{
    struct suspect *suspect = value;
    thread_close(suspect->thread);
    sightings_free(&suspect->sightings);
    free(suspect->service);
}

void suspect_begin(struct suspect *suspect, enum entry_kind kind, uint64_t began_ns)
{
    if (suspect->start_ns)
        return;
    suspect->kind = kind < ENTRY_KINDS ? kind : ENTRY_PCALL;
    suspect->began_ns = began_ns;
    suspect->start_ns = clock_read(CLOCK_REALTIME) - clock_now() + began_ns;
}

/* The first to be seen is the entry's own: a skynet service can start another inside its message.
 */
static void take_labels(struct suspect *suspect, const struct program *program,
                        struct wire_labels labels)
{
    const char *service = program_text(program, labels.of[WIRE_LABEL_SERVICE]);
    if (suspect->service || !service)
        return;
    suspect->service = alloc_string(service);
    suspect->handle = labels.of[WIRE_LABEL_HANDLE];
}

/* Boyer and Moore's vote: time with other labels cancels as much of the leader's. */
static void vote(struct suspect *suspect, const struct sample *sample, uint64_t time_ns)
{
    uint64_t texts = sample->labels.of[WIRE_LABEL_TEXTS];
    if (texts == suspect->texts) {
        suspect->texts_lead_ns += time_ns;
    } else if (time_ns < suspect->texts_lead_ns) {
        suspect->texts_lead_ns -= time_ns;
    } else {
        suspect->texts = texts;
        suspect->texts_lead_ns = time_ns - suspect->texts_lead_ns;
    }
}

void suspect_add_sample(struct suspect *suspect, struct program *program,
                        const struct sample *sample, const struct settings *settings)
{
    take_labels(suspect, program, sample->labels);
    vote(suspect, sample, settings->frequency ? sample->weight * SECOND / settings->frequency : 0);
    sightings_add(&suspect->sightings, program, sample, settings->lines, STALL_RUNNING,
                  sample->weight);
}

static bool is_still_open(const struct suspect *suspect)
{
    return suspect->slot->began_ns == suspect->began_ns && suspect->slot->serial == suspect->serial;
}

/* The time since the last look in which the thread neither ran nor waited for a CPU. */
static uint64_t asleep_since(const struct suspect *suspect, const struct look *look)
{
    const struct look *last = &suspect->latest;
    if (!last->time_ns)
        return excess(look->time_ns - suspect->began_ns,
                      excess(look->times.running_ns, suspect->began_cpu_ns));
    return excess(look->time_ns - last->time_ns, look->times.running_ns - last->times.running_ns +
                                                     look->times.ready_ns - last->times.ready_ns);
}

/* A thread that sleeps above its call's frame has left that unseen, as by a jump. */
static void take_block(struct suspect *suspect, struct process *process, const struct look *look)
{
    static union sample_buffer buffer;
    struct thread_block block;
    struct thread_times later;
    if (!process || !thread_block(suspect->thread, &block))
        return;
    process_walk(process, suspect->thread->tid, &block.registers, 0, &buffer.sample);
    if (process->has_news || !thread_times(suspect->thread, &later) ||
        later.runs != look->times.runs || !is_still_open(suspect))
        return;
    suspect->is_over |= block.registers.value[CPU_SP] > suspect->sp;
    take_labels(suspect, process->program, buffer.sample.labels);
    vote(suspect, &buffer.sample, asleep_since(suspect, look));
    sightings_add(&suspect->sightings, process->program, &buffer.sample,
                  process->observer.settings->lines, STALL_BLOCKED,
                  asleep_since(suspect, look) / MICROSECOND + 1);
}

bool suspect_look(struct suspect *suspect, struct process *process)
{
    struct thread_state state;
    struct look look;
    if (!thread_times(suspect->thread, &look.times))
        return false;
    look.time_ns = clock_now();
    if (!thread_state(suspect->thread, &state) || state.state == 'Z' || state.state == 'X')
        return false;
    if (!is_still_open(suspect)) {
        suspect->after = look;
        suspect->slot = NULL;
        suspect->is_over = true;
        return true;
    }
    memcpy(suspect->thread_name, state.name, sizeof state.name);
    if (state.state != 'R') {
        take_block(suspect, process, &look);
        suspect->was_blocked_at_first |= !suspect->first.time_ns;
        suspect->was_seen_blocked = true;
    }
    if (!suspect->first.time_ns)
        suspect->first = look;
    suspect->latest = look;
    return true;
}

uint64_t suspect_age(const struct suspect *suspect)
{
    return excess(suspect->latest.time_ns, suspect->began_ns);
}

static struct split_facts facts_of_looks(const struct suspect *suspect)
{
    const struct look *first = &suspect->first, *latest = &suspect->latest;
    uint64_t ready_ns = latest->times.ready_ns - first->times.ready_ns;
    return (struct split_facts){
        .duration_ns = suspect_age(suspect),
        .running_ns = excess(latest->times.running_ns, suspect->began_cpu_ns),
        .may_have_blocked = true,
        .may_have_been_preempted = true,
        .head_ns = excess(first->time_ns, suspect->began_ns),
        .head_running_ns = excess(first->times.running_ns, suspect->began_cpu_ns),
        .was_blocked_at_first = suspect->was_blocked_at_first,
        .was_seen_blocked = suspect->was_seen_blocked,
        .least_ready_ns = ready_ns,
        .most_ready_ns = ready_ns,
    };
}

static bool tell(struct suspect *suspect, struct session *session, const struct split_facts *facts,
                 enum stall_end end, bool is_news)
{
    bool is_turn = suspect->kind >= ENTRY_AFTER_EPOLL;
    if (facts->duration_ns <= session->options.settings.stall_ms * MILLISECOND ||
        (is_turn && !suspect->runs_script && !suspect->sightings.has_script))
        return false;
    char pid[16], tid[16], handle[24] = "";
    snprintf(pid, sizeof pid, "%d", suspect->thread->pid);
    snprintf(tid, sizeof tid, "%d", suspect->thread->tid);
    if (suspect->handle)
        snprintf(handle, sizeof handle, SAMPLE_LABELS_HANDLE_FORMAT, suspect->handle);
    struct label labels[SAMPLE_LABELS] = {{.key = LABEL_PID, .value = pid},
                                          {.key = LABEL_TID, .value = tid},
                                          {.key = LABEL_THREAD, .value = suspect->thread_name},
                                          {.key = LABEL_SERVICE, .value = suspect->service},
                                          {.key = LABEL_HANDLE, .value = handle}};
    size_t count = 0;
    while (labels[count].key)
        count++;
    count = script_labels_append(session->resolver, suspect->texts, labels, count);
    struct stall stall = {.start_ns = suspect->start_ns,
                          .duration_ns = facts->duration_ns,
                          .end = end,
                          .program = suspect->program_name,
                          .entry = entry_names[suspect->kind],
                          .labels = {labels, count}};
    split_stall(facts, stall.in_state_ns);
    void *stacks = sightings_share(&suspect->sightings, &stall);
    bool is_told = samples_add_stall(session, &stall, suspect->sightings.frames, is_news);
    free(stacks);
    suspect->is_told |= is_told;
    return is_told;
}

bool suspect_tell_so_far(struct suspect *suspect, struct session *session, enum stall_end end,
                         bool is_news)
{
    struct split_facts facts = facts_of_looks(suspect);
    facts.may_be_ready_now = true;
    return tell(suspect, session, &facts, end, is_news);
}

bool suspect_tell_ended(struct suspect *suspect, struct session *session, struct program *program,
                        const struct stall_record *record)
{
    suspect_begin(suspect, record->kind, record->began_ns);
    if (suspect->slot)
        suspect_look(suspect, NULL);
    take_labels(suspect, program, record->labels);
    memcpy(suspect->thread_name, record->thread, sizeof record->thread);
    suspect->runs_script |= record->is_in_script;
    struct split_facts facts = facts_of_looks(suspect);
    facts.duration_ns = excess(record->time_ns, record->began_ns);
    facts.running_ns = record->running_ns;
    facts.may_have_blocked = record->blocks;
    facts.may_have_been_preempted = record->preemptions;
    if (!suspect->first.time_ns) {
        facts.head_ns = facts.duration_ns;
        facts.head_running_ns = facts.running_ns;
    } else if (suspect->after.time_ns) {
        uint64_t last_ns = suspect->after.times.ready_ns - suspect->latest.times.ready_ns;
        facts.least_ready_ns += excess(last_ns, excess(suspect->after.time_ns, record->time_ns));
        facts.most_ready_ns += last_ns;
    }
    return tell(suspect, session, &facts, STALL_ENDED, false);
}

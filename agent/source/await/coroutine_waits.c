#include "agent/source/await/coroutine_waits.h"

#include "agent/observe/stack.h"
#include "agent/os/access.h"
#include "agent/os/proc.h"
#include "agent/session/samples.h"
#include "agent/source/await/poll.h"
#include "collapse/base/table.h"

#include <string.h>

#define YOUTH (2 * SECOND) /* in which a process is likely to load its Lua */

enum {
    PATIENCE = 50, /* polls in a row that fail before we ask why */
    MOST_IN_A_ROW = 256,
};

static void warn(void *context, const char *text)
{
    session_warn(((struct coroutine_waits *)context)->session, "%s", text);
}

/* Sightings of uneven weight tell less, and count as so many equal ones, by Kish's formula. */
void coroutine_waits_flush(struct coroutine_waits *waits)
{
    static union sample_buffer buffer;
    struct table *stacks = waits->stacks;
    for (uint32_t i = 0; stacks && i < table_count(stacks); i++) {
        const struct await_owed *owed = table_value(stacks, i);
        const struct sample *stack = table_key(stacks, i, NULL);
        struct sample *sample = memcpy(&buffer, stack, stack_size(stack));
        sample->kind = SAMPLE_SUSPENDED;
        sample->time_ns = waits->polled_ns;
        sample->span_ns = waits->polled_ns - waits->paid_ns;
        sample->weight = (uint64_t)(owed->ns / MICROSECOND + 0.5);
        sample->count =
            owed->squares > 0 ? (uint64_t)(owed->ns * owed->ns / owed->squares + 0.5) : 0;
        samples_add(waits->session, waits->process->program, sample);
    }
    if (stacks)
        table_free(stacks);
    waits->stacks = NULL;
    waits->paid_ns = waits->polled_ns;
}

static void forget_idle_sites(struct coroutine_waits *waits)
{
    if (waits->idle_sites)
        table_free(waits->idle_sites);
    waits->idle_sites = NULL;
}

static void close_program(void *context)
{
    struct coroutine_waits *waits = context;
    coroutine_waits_flush(waits);
    waits->totals->missed += waits->roster.missed;
    waits->totals->missed_ns += waits->roster.missed_ns;
    roster_clear(&waits->roster);
    forget_idle_sites(waits);
}

void coroutine_waits_open(struct coroutine_waits *waits, struct session *session,
                          struct await_totals *totals, pid_t pid)
{
    *waits = (struct coroutine_waits){
        session,      totals, pid, .peek_ns = 2 * MICROSECOND, .look_ns = 30 * MICROSECOND,
        .hit_rate = 1};
    waits->polled_ns = waits->paid_ns = clock_now();
    coroutine_waits_renew(waits);
}

void coroutine_waits_renew(struct coroutine_waits *waits)
{
    waits->opened_ns = waits->maps_due_ns = clock_now();
}

void coroutine_waits_close(void *state)
{
    struct coroutine_waits *waits = state;
    close_program(waits);
    process_close(waits->process);
}

/* Returns false if there is no point in trying again. */
static bool note_failure(struct coroutine_waits *waits)
{
    struct error error;
    if (waits->process ? process_has_ended(waits->process) : !proc_live_thread(waits->pid))
        return false;
    if (++waits->failures == PATIENCE && access_is_refused(waits->pid, &error))
        session_warn(waits->session, "the waits of coroutines are missing: %s", error.text);
    waits->polled_ns = clock_now();
    return true;
}

/* The maps are otherwise read once a second. */
static bool catch_up(struct coroutine_waits *waits)
{
    struct observer observer = {waits->session->resolver, &waits->session->options.settings, warn,
                                waits, .leaving = close_program};
    uint64_t now_ns = clock_now();
    if (!waits->process &&
        !(waits->process = process_open(waits->pid, &observer, &(struct error){""})))
        return false;
    if (now_ns >= waits->maps_due_ns && now_ns - waits->opened_ns < YOUTH) {
        process_read_modules(waits->process);
        waits->maps_due_ns = now_ns + (now_ns - waits->opened_ns) / 2;
    }
    return process_update(waits->process);
}

bool coroutine_waits_poll(struct coroutine_waits *waits, size_t sharers, uint64_t period_ns)
{
    struct roster *roster = &waits->roster;
    if (!catch_up(waits))
        return note_failure(waits);
    waits->failures = 0;
    /* The first poll stands for the time of the first search, but not for an earlier period's. */
    if (!roster->round && waits->polled_ns < waits->session->period_began_ns)
        waits->polled_ns = waits->paid_ns = waits->session->period_began_ns;
    roster_update(roster, waits->process, sharers);
    waits->totals->has_lua |= roster->round != 0;
    if (!roster->round && machines_are_possible(waits->process))
        return true;
    /* Code may have been freed, and other code loaded in its place. */
    if (waits->idle_round != roster->round)
        forget_idle_sites(waits);
    waits->idle_round = roster->round;
    uint64_t now_ns = waits->session->cut_ns ? waits->session->cut_ns : clock_now();
    uint64_t span_ns = now_ns > waits->polled_ns ? now_ns - waits->polled_ns : 0;
    waits->polled_ns = now_ns;
    waits->totals->has_many |= table_count(roster->entries) > AWAIT_FEW;
    /* One for each period that has passed, so that a late poll gives no stack a great weight. */
    uint64_t polls = (span_ns + period_ns / 2) / period_ns;
    polls = !polls ? 1 : polls < MOST_IN_A_ROW ? polls : MOST_IN_A_ROW;
    for (uint64_t i = 0; i < polls && table_count(roster->entries); i++)
        poll_roster(waits, span_ns / polls, AWAIT_ALLOWANCE / sharers);
    return true;
}

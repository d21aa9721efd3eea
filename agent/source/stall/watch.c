#include "agent/source/stall/watch.h"

#include "agent/source/stall/subjects.h"
#include "agent/source/stall/unnamed.h"
#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <stdlib.h>

#define NEWS_AFTER SECOND /* a stall that has lasted so long is told at once */
#define LONGEST_REST SECOND
#define NO_ENTRY_AFTER (60 * SECOND)

/* In parts of the limit. Waking costs more than all the rest, so polls are as rare as will still
 * bring the first look at each entry so long before it reaches the limit. */
enum {
    LEAD_PARTS = 4,
    SUSPECT_PARTS = 4,
    LOOK_PARTS = 8,
    LOOK_AGE_PARTS = 16, /* of its age, for one that goes on and on */
    MAX_SUSPECTS = 2 * ENTRY_SLOTS,
};

struct poller {
    struct wakeup wakeup;
    struct stall_watch *watch;
};

struct stall_watch {
    struct session *session;
    struct region *region;
    struct programs programs;
    struct poller *poller;
    uint64_t limit_ns, polled_ns, flushed_ns, rested_ns;
    struct id_map unnamed;  /* by thread */
    struct id_map suspects; /* by thread and serial */
    struct subjects subjects;
    struct slot_notes {
        uint64_t program;    /* at the last sweep, if the reader did not know it */
        uint64_t began_ns;   /* at the last poll */
        uint64_t unseen_ns;  /* the last poll before that entry */
        uint64_t settled_ns; /* the start of an entry that needs no more attention */
    } notes[ENTRY_SLOTS];
};

static uint64_t key_of(uint32_t tid, uint32_t serial)
{
    return (uint64_t)tid << 32 | serial;
}

/* NULL if there are too many. */
static struct suspect *suspect_for(struct stall_watch *watch, uint64_t id,
                                   const struct program *program, uint32_t tid, uint32_t serial)
{
    struct suspect *suspect = id_map_find(&watch->suspects, key_of(tid, serial));
    if (suspect || watch->suspects.count == MAX_SUSPECTS)
        return suspect && suspect->program == id ? suspect : NULL;
    suspect = id_map_add(&watch->suspects, key_of(tid, serial), sizeof *suspect);
    suspect->program = id;
    suspect->serial = serial;
    suspect_open(suspect, program, tid);
    return suspect;
}

static void name_samples(struct stall_watch *watch, struct suspect *suspect)
{
    struct program *program = programs_find(&watch->programs, suspect->program);
    if (program)
        unnamed_give(&watch->unnamed, suspect, program, &watch->session->options.settings);
}

/* An entry that has filled its buffer is a suspect, even if it has no slot. */
void stall_watch_see(struct stall_watch *watch, struct program *program,
                     const struct sample *sample)
{
    if (!sample->entry || !sample->weight)
        return;
    uint32_t serial = unnamed_would_drop(&watch->unnamed, sample);
    struct suspect *suspect =
        serial == sample->entry
            ? suspect_for(watch, sample->record.program, program, sample->tid, serial)
            : id_map_find(&watch->suspects, key_of(sample->tid, serial));
    if (suspect)
        name_samples(watch, suspect);
    unnamed_add(&watch->unnamed, sample);
}

void stall_watch_take(struct stall_watch *watch, struct program *program,
                      const struct stall_record *record)
{
    uint32_t tid = record->tid;
    struct suspect *suspect =
        suspect_for(watch, record->record.program, program, tid, record->serial);
    if (!suspect)
        return;
    name_samples(watch, suspect);
    /* One that was told of needs an end, or it would seem to go on. */
    if (!record->is_withdrawn || suspect->is_told)
        suspect_tell_ended(suspect, watch->session, program, record);
    id_map_remove_at(&watch->suspects, id_map_place(&watch->suspects, key_of(tid, record->serial)));
}

static uint32_t slots_used(const struct stall_watch *watch)
{
    uint32_t used = watch->region->entries_used;
    return used < ENTRY_SLOTS ? used : ENTRY_SLOTS;
}

/* False if it should be tried again. */
static bool suspect_slot(struct stall_watch *watch, struct entry_slot *slot, uint64_t began_ns)
{
    uint64_t id = slot->program, cpu_ns = slot->cpu_ns, sp = slot->sp;
    uint32_t tid = slot->tid, serial = slot->serial, kind = slot->kind;
    if (!programs_find(&watch->programs, id))
        watch->programs.catch_up(watch->programs.reader);
    struct program *program = programs_find(&watch->programs, id);
    if (!program || slot->began_ns != began_ns)
        return false;
    struct suspect *suspect = suspect_for(
        watch, id, program, watch->programs.thread(watch->programs.reader, id, tid), serial);
    if (!suspect)
        return true;
    suspect_begin(suspect, kind, began_ns);
    suspect->slot = slot;
    suspect->began_cpu_ns = cpu_ns;
    suspect->sp = sp;
    return true;
}

/* An entry is no older than the last poll that missed it, whatever its process's clock says.
 * Returns the age of the oldest that is yet to become a suspect. */
static uint64_t find_suspects(struct stall_watch *watch, uint64_t now)
{
    uint64_t oldest = 0, ripe_age = watch->limit_ns / SUSPECT_PARTS;
    for (uint32_t i = 0, used = slots_used(watch); i < used; i++) {
        struct slot_notes *notes = &watch->notes[i];
        uint64_t began_ns = watch->region->entries[i].began_ns;
        if (began_ns != notes->began_ns)
            notes->unseen_ns = watch->polled_ns;
        notes->began_ns = began_ns;
        if (!began_ns || began_ns > now || began_ns == notes->settled_ns ||
            began_ns + SECOND <= notes->unseen_ns)
            continue;
        uint64_t age = now - began_ns < ripe_age ? now - began_ns : ripe_age;
        if (age == ripe_age && suspect_slot(watch, &watch->region->entries[i], began_ns))
            notes->settled_ns = began_ns;
        else if (age > oldest)
            oldest = age;
    }
    watch->polled_ns = now;
    return oldest;
}

static void look(struct stall_watch *watch, struct suspect *suspect)
{
    struct program *program = programs_find(&watch->programs, suspect->program);
    if (!program || !suspect_look(suspect, subjects_open(&watch->subjects, suspect->program))) {
        suspect->is_over = suspect->is_cut = true;
        suspect->slot = NULL;
    }
    /* An old one that was not told is some thread that runs no script. */
    uint64_t rest = suspect_age(suspect) / LOOK_AGE_PARTS, least = watch->limit_ns / LOOK_PARTS;
    if (suspect->is_told && rest > LONGEST_REST)
        rest = LONGEST_REST;
    suspect->due_ns = clock_now() + (rest > least ? rest : least);
}

static bool is_news(const struct stall_watch *watch, const struct suspect *suspect)
{
    uint64_t age = suspect_age(suspect);
    return !suspect->is_over && !suspect->was_news && age > NEWS_AFTER && age > watch->limit_ns;
}

static void tell_news(struct stall_watch *watch)
{
    bool has_told = false;
    watch->programs.catch_up(watch->programs.reader);
    for (size_t i = 0; i < watch->suspects.count; i++) {
        struct suspect *suspect = watch->suspects.items[i].value;
        if (!is_news(watch, suspect))
            continue;
        name_samples(watch, suspect);
        suspect->was_news = true;
        has_told |= suspect_tell_so_far(suspect, watch->session, STALL_GOES_ON, true);
    }
    if (has_told)
        session_flush(watch->session);
}

static void poll_slots(void *state)
{
    struct stall_watch *watch = ((struct poller *)state)->watch;
    uint64_t now = clock_now(), oldest = find_suspects(watch, now);
    uint64_t due_ns = now + watch->limit_ns - watch->limit_ns / LEAD_PARTS - oldest;
    bool has_news = false;
    for (size_t i = 0; i < watch->suspects.count; i++) {
        struct suspect *suspect = watch->suspects.items[i].value;
        if (suspect->slot && !suspect->is_over && suspect->due_ns <= now + MILLISECOND)
            look(watch, suspect);
        if (suspect->slot && !suspect->is_over && suspect->due_ns < due_ns)
            due_ns = suspect->due_ns;
        has_news |= is_news(watch, suspect);
    }
    if (has_news && now - watch->flushed_ns >= NEWS_AFTER) {
        watch->flushed_ns = now;
        tell_news(watch);
    }
    watch->poller->wakeup.due_ns = due_ns;
}

/* Its record would have come by now: the slot moved on before the rings were emptied. */
static bool is_done_with(struct id_item *item, void *context)
{
    struct stall_watch *watch = context;
    struct suspect *suspect = item->value;
    if (!suspect->is_over)
        return !suspect->slot && (!programs_find(&watch->programs, suspect->program) ||
                                  !unnamed_is_in(&watch->unnamed, suspect));
    name_samples(watch, suspect);
    if (suspect->is_cut || suspect->is_told)
        suspect_tell_so_far(suspect, watch->session, suspect->is_cut ? STALL_CUT : STALL_ENDED,
                            false);
    return true;
}

void stall_watch_flush(struct stall_watch *watch)
{
    find_suspects(watch, clock_now());
    for (size_t i = 0; i < watch->suspects.count; i++)
        if (((struct suspect *)watch->suspects.items[i].value)->slot)
            look(watch, watch->suspects.items[i].value);
    watch->programs.catch_up(watch->programs.reader);
    id_map_remove_if(&watch->suspects, is_done_with, watch);
    for (size_t i = 0; i < watch->suspects.count; i++) {
        struct suspect *suspect = watch->suspects.items[i].value;
        name_samples(watch, suspect);
        suspect_tell_so_far(suspect, watch->session, STALL_GOES_ON, false);
    }
}

static void warn_of_no_entry(struct stall_watch *watch)
{
    const struct totals *totals = &watch->session->totals;
    if (!watch->region->entries_used && totals->weight > totals->activity[PROFILE_OUTSIDE])
        session_warn(watch->session,
                     "--stall has nothing to time: no hook sees this program enter its scripts, "
                     "and it has no event loop that waits in epoll_wait, poll, select, accept or a "
                     "sleep");
}

void stall_watch_sweep(struct stall_watch *watch)
{
    id_map_remove_if(&watch->suspects, is_done_with, watch);
    for (size_t i = 0; i < watch->suspects.count; i++)
        name_samples(watch, watch->suspects.items[i].value);
    if (clock_now() - watch->rested_ns > watch->limit_ns + LONGEST_REST) {
        watch->rested_ns = clock_now();
        unnamed_sweep(&watch->unnamed);
    }
    for (uint32_t i = 0, used = slots_used(watch); i < used; i++) {
        struct entry_slot *slot = &watch->region->entries[i];
        uint64_t id = slot->program;
        struct program *program = programs_find(&watch->programs, id);
        if (program)
            subjects_prepare(&watch->subjects, id);
        else if (id && watch->notes[i].program == id) {
            slot->began_ns = 0;
            atomic_compare_exchange_strong(&slot->program, &id, 0);
        }
        watch->notes[i].program = program ? 0 : id;
    }
    subjects_sweep(&watch->subjects);
    if (clock_now() - watch->session->totals.began_ns > NO_ENTRY_AFTER)
        warn_of_no_entry(watch);
}

struct stall_watch *stall_watch_new(struct session *session, struct region *region,
                                    struct programs programs)
{
    static const struct source_calls calls = {.poll = poll_slots};
    struct stall_watch *watch = alloc_zeroed(1, sizeof *watch);
    watch->session = session;
    watch->region = region;
    watch->programs = programs;
    watch->limit_ns = session->options.settings.stall_ms * MILLISECOND;
    unnamed_init(&watch->unnamed);
    watch->suspects.release = suspect_release;
    subjects_init(&watch->subjects, session, &watch->programs);
    watch->poller = session_add_source(session, &calls, sizeof *watch->poller);
    watch->poller->watch = watch;
    watch->poller->wakeup.due_ns = watch->polled_ns = clock_now();
    return watch;
}

void stall_watch_free(struct stall_watch *watch)
{
    stall_watch_flush(watch);
    warn_of_no_entry(watch);
    id_map_clear(&watch->suspects);
    id_map_clear(&watch->unnamed);
    subjects_free(&watch->subjects);
    free(watch);
}

#include "agent/source/signal/feed/subscription.h"

#include "agent/os/proc.h"
#include "agent/session/samples.h"
#include "agent/source/signal/feed/lane.h"
#include "agent/source/signal/feed/reader.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "preload/walk/hash.h"

#include <stdlib.h>
#include <unistd.h>

#define PAUSE (50 * MILLISECOND)
#define CALLS_PAUSE (10 * MILLISECOND)
#define FLOOD_PAUSE MILLISECOND
#define HEARTBEAT_PATIENCE (2 * SECOND)
#define RENEWAL_INTERVAL (100 * MILLISECOND)
/* No walk or call that is under way takes longer to be fed, as a rule. */
#define ROUND_PATIENCE SECOND
/* The end of a call is in the lane of short ones no later than this after its beginning. */
#define SHORT_END MILLISECOND

enum {
    FLOOD_SIZE = 128 << 10 /* of what one poll takes */
};

_Static_assert(REGION_HEAD_SIZE <= CPU_MIN_PAGE, "the head is copied to one page");

struct subscription {
    struct wakeup wakeup;
    struct subscription *next;
    struct port_recording recording;
    struct feed_file file; /* closed once this subscription is over */
    struct region *head;   /* a copy of REGION_HEAD_SIZE bytes */
    bool wants[FEED_TOPICS];
    uint32_t lapses[FEED_TOPICS];
    uint64_t lost, lost_releases; /* the region's, as last seen */
    struct lane lanes[FEED_LANES];
    struct buffer entries;
    struct members members;
    struct feed_reader reader;
    uint64_t renewed_ns, round_ns, sweep_ns;
    uint32_t heartbeat;
    uint64_t beat_ns; /* when that was seen to change */
    uint64_t read_ns; /* when the lanes were last read */
};

static void renew(struct subscription *self)
{
    const uint8_t state = LEASE_RENEWED;
    for (size_t i = 0; i < FEED_TOPICS; i++)
        if (self->wants[i])
            feed_file_write(&self->file,
                            offsetof(struct region, feed.leases[0].state) +
                                i * sizeof(struct feed_lease),
                            &state, sizeof state);
    self->renewed_ns = clock_now();
}

static void ask_for_names(struct subscription *self)
{
    renew(self);
    uint64_t round = hash_word(hash_word(self->renewed_ns, (uint64_t)getpid()), (uint64_t)self);
    feed_file_write(&self->file, offsetof(struct region, feed.round), &round, sizeof round);
    self->round_ns = self->renewed_ns;
}

/* The process through which the feed was read may have ended, while others go on. */
static bool read_head(struct subscription *self)
{
    if (feed_file_read_head(&self->file, self->head))
        return true;
    for (size_t i = 0; i < self->members.map.count; i++) {
        const struct member *member = self->members.map.items[i].value;
        feed_file_close(&self->file);
        if (member->joined.is_followed &&
            feed_file_open(&self->file, member->owner.pid, &self->recording))
            return feed_file_read_head(&self->file, self->head);
    }
    return false;
}

static bool has_lapsed(struct subscription *self)
{
    bool has_any = false;
    for (size_t i = 0; i < FEED_TOPICS; i++) {
        uint32_t lapses = self->head->feed.leases[i].lapses;
        has_any |= self->wants[i] && lapses != self->lapses[i];
        self->lapses[i] = lapses;
    }
    return has_any;
}

/* Allocations that the library has dropped never got a number. */
static void count_dropped(struct subscription *self)
{
    struct totals *totals = &self->wakeup.session->totals;
    if (self->wants[FEED_ALLOCATIONS] && self->head->lost - self->lost < UINT32_MAX) {
        totals->lost += self->head->lost - self->lost;
        totals->lost_releases += self->head->lost_releases != self->lost_releases;
    }
    self->lost = self->head->lost;
    self->lost_releases = self->head->lost_releases;
}

static void recover(struct subscription *self, uint64_t absence_ns)
{
    struct session *session = self->wakeup.session;
    session->totals.lost_releases += self->wants[FEED_ALLOCATIONS];
    session_warn(session,
                 "fell behind the recording that is already running, after %.1f s without "
                 "a look at it: %s",
                 (double)absence_ns / SECOND,
                 self->wants[FEED_CALLS] ? "some calls of that time were not timed"
                                         : "some samples of that time are lost");
    ask_for_names(self);
}

/* The library would go on feeding us, but with nobody to empty its rings or give it perf events. A
 * recorder that is only suspended keeps its processes. */
static bool is_abandoned(struct subscription *self, uint64_t now_ns)
{
    if (self->head->heartbeat != self->heartbeat || !self->beat_ns) {
        self->heartbeat = self->head->heartbeat;
        self->beat_ns = now_ns;
    }
    return now_ns - self->beat_ns > HEARTBEAT_PATIENCE &&
           !(self->recording.recorder && proc_live_thread(self->recording.recorder));
}

/* False if the recording is over. */
static bool take(struct subscription *self)
{
    uint64_t now = clock_now(), last_ns = self->read_ns;
    if (!read_head(self))
        return false;
    bool is_whole[FEED_LANES];
    self->read_ns = now;
    self->entries.size = 0;
    for (size_t i = 0; i < FEED_LANES; i++)
        is_whole[i] = (i != FEED_MAIN && !self->wants[FEED_CALLS]) ||
                      lane_take(&self->lanes[i], &self->file, self->head->feed.lanes[i].head, now,
                                &self->entries);
    bool is_behind = has_lapsed(self) || !is_whole[FEED_MAIN];
    if (is_behind)
        recover(self, now - last_ns);
    else if (now - self->renewed_ns >= RENEWAL_INTERVAL)
        renew(self);
    self->members.has_missed |=
        is_behind || !is_whole[FEED_LONG_CALLS] || !is_whole[FEED_SHORT_CALLS];
    /* A call whose end was overwritten must not seem to go on. */
    if (!is_whole[FEED_LONG_CALLS] || !is_whole[FEED_SHORT_CALLS])
        members_tell(&self->members, CALL_MISSED,
                     is_whole[FEED_LONG_CALLS] ? last_ns - SHORT_END : 0);
    self->reader.lacks_names = last_ns < self->round_ns + ROUND_PATIENCE;
    self->reader.skips_samples = !is_whole[FEED_MAIN];
    feed_reader_take(&self->reader, &self->entries);
    count_dropped(self);
    return !self->head->stopped && !is_abandoned(self, now);
}

static void end(struct subscription *self)
{
    members_clear(&self->members);
    feed_file_close(&self->file);
    table_free(self->reader.modules);
    free(self->entries.bytes);
    free(self->head);
    self->head = NULL;
    self->wakeup.due_ns = 0;
}

static void poll_feed(void *state)
{
    struct subscription *self = state;
    bool goes_on = take(self);
    uint64_t now = clock_now();
    if (now >= self->sweep_ns) {
        members_sweep(&self->members);
        self->sweep_ns = now + SECOND;
    }
    bool comes_fast = self->wants[FEED_CALLS] || self->wants[FEED_ALLOCATIONS];
    self->wakeup.due_ns = now + (self->entries.size > FLOOD_SIZE ? FLOOD_PAUSE
                                 : comes_fast                    ? CALLS_PAUSE
                                                                 : PAUSE);
    if (!goes_on || !self->members.map.count)
        end(self);
}

static void flush(void *state)
{
    struct subscription *self = state;
    if (self->head && !take(self))
        end(self);
}

static bool is_live(void *state)
{
    const struct subscription *self = state;
    for (size_t i = 0; i < self->members.map.count; i++)
        if (member_is_running(self->members.map.items[i].value))
            return true;
    return false;
}

/* Its leases run out by themselves, since other subscribers may hold them too. */
static void finish(void *state)
{
    struct subscription *self = state;
    flush(self);
    if (self->head)
        end(self);
}

static struct subscription *find(struct subscription *list, const struct port_recording *recording)
{
    while (list && (!list->head || list->recording.identity != recording->identity))
        list = list->next;
    return list;
}

static void start_reading(struct subscription *self)
{
    const struct settings *ours = &self->wakeup.session->options.settings;
    self->wants[FEED_SAMPLES] = true;
    self->wants[FEED_CALLS] = ours->time_calls;
    self->wants[FEED_WORK] = ours->time_work;
    self->wants[FEED_HEAPS] = ours->heap_sizes;
    self->wants[FEED_ALLOCATIONS] = ours->alloc_interval != 0;
    renew(self);
    feed_file_read_head(&self->file, self->head);
    has_lapsed(self);
    self->lost = self->head->lost;
    self->lost_releases = self->head->lost_releases;
    for (unsigned i = 0; i < FEED_LANES; i++)
        self->lanes[i] = (struct lane){.which = i, .tail = self->head->feed.lanes[i].head / 8 * 8};
    self->wakeup.due_ns = self->read_ns = clock_now();
}

static struct subscription *subscribe(struct session *session, pid_t pid,
                                      const struct port_recording *recording)
{
    static const struct source_calls calls = {
        .poll = poll_feed, .flush = flush, .is_live = is_live, .close = finish};
    const struct options *options = &session->options;
    struct feed_file file;
    if (!feed_file_open(&file, pid, recording))
        return NULL;
    terms_accept(session, recording);
    session_remark(session, "The samples came from the recording by %s",
                   port_recorder_name(recording).text);
    struct lockstep_check *lockstep =
        options->mode->counts & MODE_COUNTS_CPU && !options->settings.time_calls
            ? lockstep_check_add(session)
            : NULL;
    struct subscription *self = session_add_source(session, &calls, sizeof *self);
    self->recording = *recording;
    self->file = file;
    self->head = memset(aligned_alloc(CPU_MIN_PAGE, CPU_MIN_PAGE), 0, REGION_HEAD_SIZE);
    members_init(&self->members, session, recording->settings.frequency);
    self->reader = (struct feed_reader){
        .members = &self->members, .lockstep = lockstep, .modules = table_new(0)};
    start_reading(self);
    return self;
}

static void note_hooks(struct subscription *self, const struct port_recording *recording)
{
    struct session *session = self->wakeup.session;
    if (!self->wants[FEED_CALLS])
        return;
    if (recording->member.hooks & FEED_HOOKED)
        samples_add_call(session, NULL, &(struct call){.outcome = CALL_HOOKED});
    if (recording->member.hooks & FEED_UNHOOKED)
        samples_add_call(session, NULL, &(struct call){.outcome = CALL_UNHOOKED});
}

bool subscription_add(struct subscription **list, struct session *session,
                      const struct process *process, const struct port_recording *recording)
{
    struct subscription *self = find(*list, recording);
    if (!self) {
        if (!(self = subscribe(session, process->pid, recording)))
            return false;
        self->next = *list;
        *list = self;
    }
    if (members_add(&self->members, process, recording))
        ask_for_names(self);
    note_hooks(self, recording);
    return true;
}

bool subscription_serves(struct subscription *list, const struct port_recording *recording)
{
    struct subscription *self = find(list, recording);
    if (!self || !id_map_find(&self->members.map, recording->member.program))
        return false;
    note_hooks(self, recording);
    return true;
}

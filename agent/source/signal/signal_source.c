#include "agent/source/signal/signal_source.h"

#include "agent/os/proc.h"
#include "agent/source/signal/event_source.h"
#include "agent/source/signal/machine.h"
#include "agent/source/signal/record_reader.h"
#include "agent/source/signal/step_watch.h"
#include "collapse/base/alloc.h"
#include "preload/wire/schedule.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_PAUSE (5 * MILLISECOND)
#define LONGEST_PAUSE (100 * MILLISECOND)
#define SAMPLES_PER_PAUSE 10

/* Waking with cold caches costs more than the samples do. So at a low rate, once no process has
 * come or gone for a while, the pauses grow. */
#define CALM_PAUSE (750 * MILLISECOND)
#define CALM_AFTER SECOND

struct signal_source {
    struct source source;
    struct signal_source_request request;
    struct settings settings;
    struct join_server *server;
    struct record_reader *reader;
    int root_end; /* a pidfd, or -1 */
    uint64_t pause_ns, sweep_ns;
    uint64_t deaf_ns;      /* how long new threads cannot wake us after one has */
    uint64_t calm_from_ns; /* UINT64_MAX for never */
    uint32_t processes;
    uint64_t empty_since_ns; /* 0 while somebody is inside */
    uint32_t flushed;
};

/* It may be running a static program, and come back with the next exec. */
static bool root_lives(struct signal_source *self)
{
    if (self->request.root_waits && !proc_live_thread(self->request.root))
        self->request.root_waits = false;
    return self->request.root_waits;
}

static void release_waiters(struct signal_source *self, uint32_t wanted)
{
    struct region *region = join_server_region(self->server);
    region->flush_done = self->flushed = wanted;
    syscall(SYS_futex, &region->flush_done, FUTEX_WAKE, INT32_MAX);
}

/* New threads are to get their events at once, but a stream of them must not keep us awake. */
static uint64_t listen_for_threads(struct signal_source *self, bool was_woken)
{
    _Atomic uint32_t *is_listening = &join_server_region(self->server)->schedule.is_listening;
    if (!self->settings.has_events)
        return UINT64_MAX;
    if (was_woken && !*is_listening) {
        self->deaf_ns = self->deaf_ns ? 2 * self->deaf_ns : SHORTEST_PAUSE;
        return self->deaf_ns = self->deaf_ns < LONGEST_PAUSE ? self->deaf_ns : LONGEST_PAUSE;
    }
    if (atomic_exchange(is_listening, true))
        self->deaf_ns = 0;
    return UINT64_MAX;
}

static void share_queued_signals(struct signal_source *self)
{
    struct proc_status status;
    if (proc_status(getpid(), &status))
        join_server_region(self->server)->schedule.queued_signals = (int32_t)status.queued_signals;
}

static void take(struct signal_source *self, struct session *session)
{
    struct shared_schedule *schedule = &join_server_region(self->server)->schedule;
    uint32_t asked = schedule->asked;
    record_reader_take(self->reader);
    if (atomic_exchange(&schedule->answered, asked) != asked)
        syscall(SYS_futex, &schedule->answered, FUTEX_WAKE, INT32_MAX);
    session_totals(session)->unplaced_kernel_ns = schedule->unplaced_kernel_ns;
}

static void signal_source_poll(struct source *source, struct session *session)
{
    struct signal_source *self = (struct signal_source *)source;
    uint64_t now = clock_now();
    bool was_woken = now < source->due_ns;
    if (was_woken) {
        eventfd_t rings;
        epoll_wait(source->fd, (struct epoll_event[2]){{0}}, 2, 0);
        eventfd_read(join_server_bell(self->server), &rings);
    }
    uint32_t wanted = join_server_region(self->server)->flush_wanted;
    uint64_t longest = listen_for_threads(self, was_woken);
    take(self, session);
    if (wanted != self->flushed && self->request.root_waits) {
        session_flush(session);
        release_waiters(self, wanted);
    }
    if (now >= self->sweep_ns) {
        record_reader_sweep(self->reader);
        share_queued_signals(self);
        self->sweep_ns = now + SECOND;
    }
    if (join_server_is_inside(self->server, 0) || root_lives(self))
        self->empty_since_ns = 0;
    else if (!self->empty_since_ns)
        self->empty_since_ns = now;
    uint32_t processes = session_totals(session)->processes;
    if (self->calm_from_ns != UINT64_MAX &&
        (was_woken || self->empty_since_ns || processes != self->processes))
        self->calm_from_ns = now + CALM_AFTER;
    self->processes = processes;
    uint64_t pause = now < self->calm_from_ns ? self->pause_ns : CALM_PAUSE;
    source->due_ns = clock_now() + (pause < longest ? pause : longest);
}

static void signal_source_flush(struct source *source, struct session *session)
{
    take((struct signal_source *)source, session);
}

static bool signal_source_is_live(struct source *source)
{
    struct signal_source *self = (struct signal_source *)source;
    return !self->empty_since_ns || clock_now() - self->empty_since_ns < self->request.linger_ns;
}

static void signal_source_close(struct source *source, struct session *session)
{
    struct signal_source *self = (struct signal_source *)source;
    if (self->empty_since_ns && self->request.linger_ns)
        session_totals(session)->ended_ns = self->empty_since_ns;
    /* A root that finds the profile stopped does not wait for it. */
    if (self->request.root_waits) {
        take(self, session);
        session_flush(session);
    }
    join_server_shut(self->server);
    release_waiters(self, join_server_region(self->server)->flush_wanted);
    take(self, session);
    record_reader_free(self->reader);
    join_server_free(self->server);
    close(source->fd);
    if (self->root_end >= 0)
        close(self->root_end);
    free(self);
}

static uint64_t pause_for(uint32_t frequency)
{
    uint64_t pause = frequency ? SAMPLES_PER_PAUSE * SECOND / frequency : 0;
    return pause < SHORTEST_PAUSE ? SHORTEST_PAUSE : pause > LONGEST_PAUSE ? LONGEST_PAUSE : pause;
}

/* Readable when the bell rings, and once when the root ends. */
static int watch(struct signal_source *self)
{
    int fd = epoll_create1(EPOLL_CLOEXEC);
    self->root_end = (int)syscall(SYS_pidfd_open, self->request.root, 0);
    epoll_ctl(fd, EPOLL_CTL_ADD, join_server_bell(self->server),
              &(struct epoll_event){.events = EPOLLIN});
    epoll_ctl(fd, EPOLL_CTL_ADD, self->root_end,
              &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    return fd;
}

struct join_server *signal_source_add(struct session *session,
                                      const struct signal_source_request *request,
                                      struct error *error)
{
    const struct options *options = session_options(session);
    struct signal_source *self = alloc_zeroed(1, sizeof *self);
    self->request = *request;
    self->settings = options->settings;
    self->settings.is_watched = options->mode != MODE_CPU;
    if (options->mode == MODE_OFFCPU)
        self->settings.frequency = 0;
    event_source_add(session, &self->settings);
    if (self->settings.frequency && !self->settings.time_calls)
        step_watch_add(session);
    session_totals(session)->has_library = true;
    self->server = join_server_open(
        &(struct join_server_request){&self->settings, request->root, request->root_waits}, error);
    if (!self->server) {
        free(self);
        return NULL;
    }
    struct error drawback;
    if (self->settings.frequency && !machine_spares_system_calls(&drawback))
        session_warn(session, "%s", drawback.text);
    self->reader = record_reader_new(session, self->server);
    /* Sources that watch from outside should hear of a new process soon, and calls come fast. */
    self->pause_ns = options->mode == MODE_CPU && !options->settings.time_calls
                         ? pause_for(options->settings.frequency)
                         : 2 * SHORTEST_PAUSE;
    bool can_calm = self->pause_ns == LONGEST_PAUSE && !options->max_samples && !options->kernel;
    self->calm_from_ns = can_calm ? clock_now() + CALM_AFTER : UINT64_MAX;
    self->source = (struct source){.due_ns = clock_now() + SHORTEST_PAUSE,
                                   .fd = watch(self),
                                   .poll = signal_source_poll,
                                   .flush = signal_source_flush,
                                   .is_live = signal_source_is_live,
                                   .close = signal_source_close};
    share_queued_signals(self);
    listen_for_threads(self, false);
    session_add_source(session, &self->source);
    return self->server;
}

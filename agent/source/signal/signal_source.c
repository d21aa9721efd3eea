#include "agent/source/signal/signal_source.h"

#include "agent/os/proc.h"
#include "agent/source/signal/lockstep_check.h"
#include "agent/source/signal/machine.h"
#include "agent/source/signal/record_reader.h"
#include "agent/source/signal/thread_events.h"
#include "agent/source/stall/watch.h"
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
#define TENDING_INTERVAL (20 * MILLISECOND)

/* Waking with cold caches costs more than the samples do. So at a low rate, once no process has
 * come or gone for a while, the pauses grow. */
#define CALM_PAUSE (750 * MILLISECOND)
#define CALM_AFTER SECOND

enum {
    LOOKING_FREQUENCY = 49,
    FINE_ALLOC_INTERVAL = 64 << 10,
};

struct signal_source {
    struct wakeup wakeup;
    struct signal_source_request request;
    bool has_events;
    struct join_server *server;
    struct record_reader *reader;
    struct thread_events *events;
    struct lockstep_check *lockstep; /* or NULL */
    struct stall_watch *stalls;      /* or NULL */
    int root_end;                    /* a pidfd, or -1 */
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
    struct region *region = self->server->region;
    region->flush_done = self->flushed = wanted;
    syscall(SYS_futex, &region->flush_done, FUTEX_WAKE, INT32_MAX);
}

/* New threads are to get their events at once, but a stream of them must not keep us awake. */
static uint64_t listen_for_threads(struct signal_source *self, bool was_woken)
{
    _Atomic uint32_t *is_listening = &self->server->region->schedule.is_listening;
    if (!self->has_events)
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
        self->server->region->schedule.queued_signals = (int32_t)status.queued_signals;
}

static void take(struct signal_source *self)
{
    struct shared_schedule *schedule = &self->server->region->schedule;
    uint32_t asked = schedule->asked;
    record_reader_take(self->reader);
    if (atomic_exchange(&schedule->answered, asked) != asked)
        syscall(SYS_futex, &schedule->answered, FUTEX_WAKE, INT32_MAX);
    self->wakeup.session->totals.unplaced_kernel_ns = schedule->unplaced_kernel_ns;
    self->wakeup.session->totals.collided_ns = schedule->collided_ns;
    self->wakeup.session->totals.silent_ns = schedule->silent_ns;
}

static void signal_source_poll(void *state)
{
    struct signal_source *self = state;
    struct session *session = self->wakeup.session;
    uint64_t now = clock_now();
    bool was_woken = now < self->wakeup.due_ns;
    if (was_woken) {
        eventfd_t rings;
        epoll_wait(self->wakeup.fd, (struct epoll_event[2]){{0}}, 2, 0);
        eventfd_read(self->server->bell, &rings);
    }
    uint32_t wanted = self->server->region->flush_wanted;
    uint64_t longest = listen_for_threads(self, was_woken);
    take(self);
    if (wanted != self->flushed && self->request.root_waits) {
        session_flush(session);
        release_waiters(self, wanted);
    }
    if (now >= self->sweep_ns) {
        record_reader_sweep(self->reader);
        thread_events_sweep(self->events);
        if (self->stalls)
            stall_watch_sweep(self->stalls);
        share_queued_signals(self);
        self->sweep_ns = now + SECOND;
    }
    if (join_server_is_inside(self->server, 0) || root_lives(self))
        self->empty_since_ns = 0;
    else if (!self->empty_since_ns)
        self->empty_since_ns = now;
    uint32_t processes = session->totals.processes;
    if (self->calm_from_ns != UINT64_MAX &&
        (was_woken || self->empty_since_ns || processes != self->processes))
        self->calm_from_ns = now + CALM_AFTER;
    self->processes = processes;
    uint64_t pause = now < self->calm_from_ns ? self->pause_ns : CALM_PAUSE;
    self->wakeup.due_ns = clock_now() + (pause < longest ? pause : longest);
}

static void signal_source_flush(void *state)
{
    struct signal_source *self = state;
    take(self);
    if (self->stalls)
        stall_watch_flush(self->stalls);
}

static bool signal_source_is_live(void *state)
{
    struct signal_source *self = state;
    return !self->empty_since_ns || clock_now() - self->empty_since_ns < self->request.linger_ns;
}

static void signal_source_close(void *state)
{
    struct signal_source *self = state;
    struct session *session = self->wakeup.session;
    if (self->empty_since_ns && self->request.linger_ns)
        session->totals.ended_ns = self->empty_since_ns;
    /* A root that finds the profile stopped does not wait for it. */
    if (self->request.root_waits) {
        take(self);
        session_flush(session);
    }
    join_server_shut(self->server);
    release_waiters(self, self->server->region->flush_wanted);
    take(self);
    if (self->stalls)
        stall_watch_free(self->stalls);
    record_reader_free(self->reader);
    join_server_free(self->server);
    close(self->wakeup.fd);
    if (self->root_end >= 0)
        close(self->root_end);
    thread_events_free(self->events);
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
    epoll_ctl(fd, EPOLL_CTL_ADD, self->server->bell, &(struct epoll_event){.events = EPOLLIN});
    epoll_ctl(fd, EPOLL_CTL_ADD, self->root_end,
              &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    return fd;
}

static void see(void *state, struct program *program, struct sample *sample)
{
    struct signal_source *self = state;
    thread_events_see(self->events, program, sample);
    if (self->lockstep)
        lockstep_check_see(self->lockstep, program, sample);
}

struct tender {
    struct wakeup wakeup;
    struct join_server *server;
};

static void tend(void *state)
{
    struct tender *self = state;
    join_server_tend(self->server);
    self->wakeup.due_ns = clock_now() + TENDING_INTERVAL;
}

/* A program needs the agent's place among its processes. */
static void stop(void *session)
{
    session_stop(session);
}

/* The session's loop does the work of a server that has no threads. */
static void serve(struct session *session, struct join_server *server, bool is_sidecar)
{
    static const struct source_calls calls = {.poll = tend};
    server->region->spare_tasks = server->has_threads || is_sidecar;
    if (server->has_threads)
        return;
    struct tender *tender = session_add_source(session, &calls, sizeof *tender);
    *tender = (struct tender){{session, clock_now(), server->listener}, server};
}

/* Wrapping allocators needs the timer too, to come across VMs that no hook sees. */
static struct settings library_settings(const struct options *options)
{
    struct settings settings = options->settings;
    settings.is_watched = options->mode->counts & MODE_COUNTS_WAITS || settings.tracks_live ||
                          settings.stall_ms || settings.lists_coroutines || settings.time_work;
    if (options->mode->counts & MODE_COUNTS_CPU)
        return settings;
    settings.only_looks = true;
    settings.frequency = settings_wrap_allocators(&settings) ? LOOKING_FREQUENCY : 0;
    if (settings.frequency && !settings.signal)
        settings.signal = SIGURG;
    return settings;
}

/* Sources that watch from outside should hear of a new process soon, and calls come fast. */
static uint64_t pause_of(const struct options *options)
{
    const struct settings *settings = &options->settings;
    if (options->mode->counts & MODE_COUNTS_WAITS || settings->time_calls ||
        (settings->alloc_interval && settings->alloc_interval < FINE_ALLOC_INTERVAL))
        return 2 * SHORTEST_PAUSE;
    return pause_for(settings->frequency);
}

struct join_server *signal_source_add(struct session *session,
                                      const struct signal_source_request *request,
                                      struct error *error)
{
    static const struct source_calls calls = {.poll = signal_source_poll,
                                              .flush = signal_source_flush,
                                              .is_live = signal_source_is_live,
                                              .close = signal_source_close};
    const struct options *options = &session->options;
    struct settings settings = library_settings(options);
    struct thread_events *events = thread_events_new(session, &settings);
    struct join_server *server = join_server_open(
        &(struct join_server_request){settings, request->root, request->root_waits, stop, session},
        error);
    if (!server) {
        thread_events_free(events);
        return NULL;
    }
    struct lockstep_check *lockstep =
        !settings.only_looks && !settings.time_calls ? lockstep_check_add(session) : NULL;
    struct signal_source *self = session_add_source(session, &calls, sizeof *self);
    self->request = *request;
    self->has_events = settings.has_events;
    self->server = server;
    self->reader = record_reader_new(session, server, see, self);
    self->stalls = settings.stall_ms ? record_reader_watch_stalls(self->reader) : NULL;
    self->events = events;
    self->lockstep = lockstep;
    session->totals.has_library = true;
    struct error drawback;
    if (settings.frequency && !machine_spares_system_calls(&drawback))
        session_warn(session, "%s", drawback.text);
    self->pause_ns = pause_of(options);
    bool can_calm = self->pause_ns == LONGEST_PAUSE && !options->max_samples && !options->kernel &&
                    !settings_wrap_allocators(&settings);
    self->calm_from_ns = can_calm ? clock_now() + CALM_AFTER : UINT64_MAX;
    self->wakeup.due_ns = clock_now() + SHORTEST_PAUSE;
    self->wakeup.fd = watch(self);
    share_queued_signals(self);
    listen_for_threads(self, false);
    serve(session, server, request->root_waits);
    return server;
}

#include "agent/source/drain.h"

#include "agent/run/machine.h"
#include "agent/source/intake.h"
#include "agent/source/pacer.h"
#include "agent/source/step_watch.h"
#include "agent/target/proc.h"
#include "collapse/base/alloc.h"
#include "preload/wire/rate.h"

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

struct drain {
    struct source source;
    struct drain_request request;
    struct settings settings;
    struct door *door;
    struct intake *intake;
    int root_end; /* a pidfd, or -1 */
    uint64_t pause_ns, sweep_ns;
    uint64_t deaf_ns;      /* how long new threads cannot wake us after one has */
    uint64_t calm_from_ns; /* UINT64_MAX for never */
    uint32_t processes;
    uint64_t empty_since_ns; /* 0 while somebody is inside */
    uint32_t flushed;
};

/* It may be running a static program, and come back with the next exec. */
static bool root_lives(struct drain *drain)
{
    if (drain->request.root_waits && !proc_live_thread(drain->request.root))
        drain->request.root_waits = false;
    return drain->request.root_waits;
}

static void release_waiters(struct drain *drain, uint32_t wanted)
{
    struct region *region = door_region(drain->door);
    region->flush_done = drain->flushed = wanted;
    syscall(SYS_futex, &region->flush_done, FUTEX_WAKE, INT32_MAX);
}

/* New threads are to get their events at once, but a stream of them must not keep us awake. */
static uint64_t listen_for_threads(struct drain *drain, bool was_woken)
{
    _Atomic uint32_t *is_listening = &door_region(drain->door)->pacing.is_listening;
    if (!drain->settings.has_events)
        return UINT64_MAX;
    if (was_woken && !*is_listening) {
        drain->deaf_ns = drain->deaf_ns ? 2 * drain->deaf_ns : SHORTEST_PAUSE;
        return drain->deaf_ns = drain->deaf_ns < LONGEST_PAUSE ? drain->deaf_ns : LONGEST_PAUSE;
    }
    if (atomic_exchange(is_listening, true))
        drain->deaf_ns = 0;
    return UINT64_MAX;
}

static void share_queued_signals(struct drain *drain)
{
    struct proc_status status;
    if (proc_status(getpid(), &status))
        door_region(drain->door)->pacing.queued_signals = (int32_t)status.queued_signals;
}

static void take(struct drain *drain, struct session *session)
{
    struct rate_shared *pacing = &door_region(drain->door)->pacing;
    uint32_t asked = pacing->asked;
    intake_take(drain->intake);
    if (atomic_exchange(&pacing->answered, asked) != asked)
        syscall(SYS_futex, &pacing->answered, FUTEX_WAKE, INT32_MAX);
    session_totals(session)->unplaced_kernel_ns = pacing->unplaced_kernel_ns;
}

static void drain_poll(struct source *source, struct session *session)
{
    struct drain *drain = (struct drain *)source;
    uint64_t now = clock_now();
    bool was_woken = now < source->due_ns;
    if (was_woken) {
        eventfd_t rings;
        epoll_wait(source->fd, (struct epoll_event[2]){{0}}, 2, 0);
        eventfd_read(door_bell(drain->door), &rings);
    }
    uint32_t wanted = door_region(drain->door)->flush_wanted;
    uint64_t longest = listen_for_threads(drain, was_woken);
    take(drain, session);
    if (wanted != drain->flushed && drain->request.root_waits) {
        session_flush(session);
        release_waiters(drain, wanted);
    }
    if (now >= drain->sweep_ns) {
        intake_sweep(drain->intake);
        share_queued_signals(drain);
        drain->sweep_ns = now + SECOND;
    }
    if (door_is_inside(drain->door, 0) || root_lives(drain))
        drain->empty_since_ns = 0;
    else if (!drain->empty_since_ns)
        drain->empty_since_ns = now;
    uint32_t processes = session_totals(session)->processes;
    if (drain->calm_from_ns != UINT64_MAX &&
        (was_woken || drain->empty_since_ns || processes != drain->processes))
        drain->calm_from_ns = now + CALM_AFTER;
    drain->processes = processes;
    uint64_t pause = now < drain->calm_from_ns ? drain->pause_ns : CALM_PAUSE;
    source->due_ns = clock_now() + (pause < longest ? pause : longest);
}

static void drain_flush(struct source *source, struct session *session)
{
    take((struct drain *)source, session);
}

static bool drain_is_live(struct source *source)
{
    struct drain *drain = (struct drain *)source;
    return !drain->empty_since_ns || clock_now() - drain->empty_since_ns < drain->request.linger_ns;
}

static void drain_close(struct source *source, struct session *session)
{
    struct drain *drain = (struct drain *)source;
    if (drain->empty_since_ns && drain->request.linger_ns)
        session_totals(session)->ended_ns = drain->empty_since_ns;
    /* A root that finds the profile stopped does not wait for it. */
    if (drain->request.root_waits) {
        take(drain, session);
        session_flush(session);
    }
    door_shut(drain->door);
    release_waiters(drain, door_region(drain->door)->flush_wanted);
    take(drain, session);
    intake_free(drain->intake);
    door_free(drain->door);
    close(source->fd);
    if (drain->root_end >= 0)
        close(drain->root_end);
    free(drain);
}

static uint64_t pause_for(uint32_t frequency)
{
    uint64_t pause = frequency ? SAMPLES_PER_PAUSE * SECOND / frequency : 0;
    return pause < SHORTEST_PAUSE ? SHORTEST_PAUSE : pause > LONGEST_PAUSE ? LONGEST_PAUSE : pause;
}

/* Readable when the bell rings, and once when the root ends. */
static int watch(struct drain *drain)
{
    int fd = epoll_create1(EPOLL_CLOEXEC);
    drain->root_end = (int)syscall(SYS_pidfd_open, drain->request.root, 0);
    epoll_ctl(fd, EPOLL_CTL_ADD, door_bell(drain->door), &(struct epoll_event){.events = EPOLLIN});
    epoll_ctl(fd, EPOLL_CTL_ADD, drain->root_end,
              &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    return fd;
}

struct door *drain_add(struct session *session, const struct drain_request *request,
                       struct error *error)
{
    const struct options *options = session_options(session);
    struct drain *drain = alloc_zeroed(1, sizeof *drain);
    drain->request = *request;
    drain->settings = options->settings;
    drain->settings.is_watched = options->mode != MODE_CPU;
    if (options->mode == MODE_OFFCPU)
        drain->settings.frequency = 0;
    pacer_add(session, &drain->settings);
    if (drain->settings.frequency && !drain->settings.time_calls)
        step_watch_add(session);
    session_totals(session)->has_library = true;
    drain->door = door_open(
        &(struct door_request){&drain->settings, request->root, request->root_waits}, error);
    if (!drain->door) {
        free(drain);
        return NULL;
    }
    struct error drawback;
    if (drain->settings.frequency && !machine_spares_system_calls(&drawback))
        session_warn(session, "%s", drawback.text);
    drain->intake = intake_new(session, drain->door);
    /* Sources that watch from outside should hear of a new process soon, and calls come fast. */
    drain->pause_ns = options->mode == MODE_CPU && !options->settings.time_calls
                          ? pause_for(options->settings.frequency)
                          : 2 * SHORTEST_PAUSE;
    bool can_calm = drain->pause_ns == LONGEST_PAUSE && !options->max_samples && !options->kernel;
    drain->calm_from_ns = can_calm ? clock_now() + CALM_AFTER : UINT64_MAX;
    drain->source = (struct source){.due_ns = clock_now() + SHORTEST_PAUSE,
                                    .fd = watch(drain),
                                    .poll = drain_poll,
                                    .flush = drain_flush,
                                    .is_live = drain_is_live,
                                    .close = drain_close};
    share_queued_signals(drain);
    listen_for_threads(drain, false);
    session_add_source(session, &drain->source);
    return drain->door;
}

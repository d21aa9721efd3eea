/* The entry that an injecting agent calls. */
#include "preload/wire/attach.h"
#include "preload/hooks/hooks.h"
#include "preload/loader/next.h"
#include "preload/memory/births.h"
#include "preload/signal/process.h"
#include "preload/signal/signals.h"
#include "preload/signal/subscribers.h"
#include "preload/signal/timer.h"
#include "preload/start/join.h"
#include "preload/threads/masks.h"
#include "preload/threads/threads.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <sys/syscall.h>

/* More CPU time than a borrowed thread needs to get back into its wait, which a sample would end.
 */
#define GRACE (2 * MILLISECOND)

enum {
    STACK_SIZE = 64 * 1024,
    GREETING_PATIENCE_MS = 1,
};

static enum attach_result enter(enum attach_step step, struct attach_request *request);

static _Alignas(64) char stack[STACK_SIZE];

__attribute__((visibility("default"))) struct attach_port luasamp_attach = {
    .version = WIRE_VERSION,
    .entry = (uint64_t)enter,
    .region = (uint64_t)&process.region,
    .births = (uint64_t)&births,
    .member = (uint64_t)&subscribers_member,
    .stack = (uint64_t)(stack + STACK_SIZE),
    .threads = (uint64_t)&threads_blocks,
    .thread_next = offsetof(struct thread, next),
    .thread_tid = offsetof(struct thread, tid),
    .thread_timer = offsetof(struct thread, timer),
};

/* Two agents may have a thread each in here. Holds the pid, so that a forked child is not bound by
 * it. Sequentially consistent. */
static _Atomic pid_t claim;

static enum attach_result fail(struct attach_request *request, const char *problem)
{
    strncpy(request->problem, problem, sizeof request->problem - 1);
    return ATTACH_FAILED;
}

static bool take_claim(struct attach_request *request)
{
    request->has_claim = atomic_exchange(&claim, getpid()) != getpid();
    struct region *region = process_region();
    return request->has_claim &&
           (!region || region->stopped ||
            memcmp(&luasamp_attach.owner, &request->replaced, sizeof request->replaced) == 0);
}

static void close_ends(struct attach_request *request)
{
    if (request->own_end >= 0)
        close(request->own_end);
    if (request->other_end >= 0)
        close(request->other_end);
    request->own_end = request->other_end = -1;
}

/* The agent's socket has no name in another network namespace. */
static enum attach_result connect_to_agent(struct attach_request *request)
{
    const int kind = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;
    struct sockaddr_un address;
    socklen_t size = invitation_address(&request->invitation, &address);
    if (!take_claim(request))
        return ATTACH_TAKEN;

    request->own_end = socket(AF_UNIX, kind, 0);
    if (request->own_end >= 0 && connect(request->own_end, (struct sockaddr *)&address, size) == 0)
        return ATTACH_DONE;
    close_ends(request);
    int ends[2];
    if (socketpair(AF_UNIX, kind, 0, ends) != 0)
        return fail(request, "it cannot open a socket");
    request->own_end = ends[0];
    request->other_end = ends[1];
    return ATTACH_DONE;
}

/* The thread runs with the agent's mask now, and goes on with its own. */
static void settle(struct attach_request *request)
{
    if (!current_thread)
        return;
    struct itimerspec times;
    int timer = current_thread->timer;
    if (!current_thread->is_paused && timer != THREAD_NO_TIMER &&
        syscall(SYS_timer_gettime, timer, &times) == 0)
        timer_postpone(current_thread, clock_nanoseconds(times.it_value) + GRACE);
    request->mask = masks_settle(current_thread, request->mask);
}

static enum attach_result start(struct attach_request *request)
{
    struct greeting greeting;
    struct membership membership;
    if (join_receive(request->own_end, GREETING_PATIENCE_MS, &greeting, &membership) != JOIN_DONE)
        return fail(request, "it did not get the shared memory; it may be out of descriptors");
    close_ends(request);
    membership.attached = true;
    membership.waits_at_exit = false;
    membership.name = request->name;
    membership.began_ns = request->began_ns;
    const char *problem = profile_start(&membership, hooks_bind);
    if (problem)
        return fail(request, problem);
    luasamp_attach.owner = request->owner;
    luasamp_attach.signal = signals_sampling();
    settle(request);
    return ATTACH_DONE;
}

static enum attach_result finish(struct attach_request *request)
{
    close_ends(request);
    if (request->has_claim)
        claim = 0;
    request->has_claim = false;
    return ATTACH_DONE;
}

/* A timer whose signal was ignored may never fire again. */
static void take_back_signals(void)
{
    struct sigaction found;
    if (NEXT(sigaction)(signals_sampling(), NULL, &found) != 0 ||
        (found.sa_handler != SIG_DFL && found.sa_handler != SIG_IGN))
        return;
    signals_take(signals_sampling(), NEXT(sigaction));
    threads_arm_all();
}

static enum attach_result adopt(struct attach_request *request)
{
    if (!process_region())
        return fail(request, "the profile has ended");
    if (!current_thread && threads_adoption_allocates() && !request->is_safe_point)
        return ATTACH_NEEDS_SAFE_POINT;
    take_back_signals();
    if (!threads_adopt_current())
        return fail(request, "the thread is ending, or there is no memory for it");
    settle(request);
    return ATTACH_DONE;
}

static enum attach_result enter(enum attach_step step, struct attach_request *request)
{
    static enum attach_result (*const steps[])(struct attach_request *) = {
        [ATTACH_CONNECT] = connect_to_agent,
        [ATTACH_START] = start,
        [ATTACH_FINISH] = finish,
        [ATTACH_ADOPT] = adopt,
    };
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    enum attach_result result = steps[step](request);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return result;
}

/* Sending profiles to a Pyroscope server without ever waiting for it. A worker thread, started by
 * the first profile and with every signal blocked, does the sending. */
#include "agent/sink/sinks.h"

#include "agent/sink/push/delivery.h"
#include "agent/sink/shown.h"
#include "collapse/base/alloc.h"
#include "collapse/read/read.h"
#include "preload/wire/clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* docs/continuous.md states these. */
enum {
    MAX_QUEUED = 4096,
    MAX_QUEUED_BYTES = 32 << 20,
    FIRST_DELAY_MS = 500,
    LONGEST_DELAY_MS = 60000,
    TRIES_IN_TURN = 4,
    GRACE_MS = 5000, /* at the end, sending goes on while the server takes something so often */
    LONGEST_GRACE_MS = 60000,
    BYTES_PER_MS = 4 << 10, /* just under the server's default rate limit */
    MAX_TROUBLES = 32,
};

/* A kind of trouble, of which there is one warning. */
struct trouble {
    const char *what;
    long status;
    struct error warning;
};

struct push {
    struct wakeup wakeup;
    struct ingest ingest;
    struct delivery delivery; /* the worker's */
    pthread_t worker;
    bool has_worker;
    size_t given;

    /* The lock guards all that follows; `changed` is broadcast whenever a waiter might go on. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct period *queue[MAX_QUEUED]; /* oldest first */
    size_t queued, queued_bytes;
    struct period *current; /* the worker's alone, though still in the queue; or NULL */
    bool is_finishing;      /* time is short, so delays no longer grow */
    atomic_bool stop;       /* libcurl's callback also reads this, without the lock */
    size_t sent, sent_parts;
    struct error last_failure;
    struct trouble troubles[MAX_TROUBLES];
    size_t trouble_count, troubles_told;
};

static struct timespec after_ms(long milliseconds)
{
    return clock_timespec(clock_now() + (uint64_t)milliseconds * MILLISECOND);
}

static const char will_retry[] = "failed, and will be tried again";

/* A server's answers hold sizes and times, so it is their status that tells them apart. */
static void warn(struct push *push, const char *what, long status, const char *cause)
{
    for (size_t i = 0; i < push->trouble_count; i++)
        if (push->troubles[i].what == what && push->troubles[i].status == status)
            return;
    if (push->trouble_count == MAX_TROUBLES)
        return;
    struct trouble *trouble = &push->troubles[push->trouble_count++];
    *trouble = (struct trouble){.what = what, .status = status};
    error_set(&trouble->warning, "push to %s: %s: %s", push->ingest.shown, what, cause);
}

static void forget(struct push *push, struct period *period)
{
    size_t at = 0;
    while (push->queue[at] != period)
        at++;
    memmove(push->queue + at, push->queue + at + 1, (--push->queued - at) * sizeof(void *));
    push->queued_bytes -= period->stored.size;
    free(period->stored.bytes);
    free(period);
}

/* The oldest; but one that keeps failing lets the others have their turn. */
static struct period *choose(const struct push *push)
{
    struct period *chosen = push->queue[0];
    for (size_t i = 1; i < push->queued; i++)
        if (push->queue[i]->failures / TRIES_IN_TURN < chosen->failures / TRIES_IN_TURN)
            chosen = push->queue[i];
    return chosen;
}

/* finish cuts it short only if `may_hurry`. */
static void wait_ms(struct push *push, long milliseconds, bool may_hurry)
{
    bool was_finishing = push->is_finishing;
    struct timespec due = after_ms(milliseconds);
    while (!push->stop && (!may_hurry || push->is_finishing == was_finishing))
        if (pthread_cond_timedwait(&push->changed, &push->lock, &due) != 0)
            break;
}

/* A random extra keeps a fleet from coming back all at once. */
static void back_off(struct push *push, long delay_ms, long asked_seconds)
{
    if (push->is_finishing)
        delay_ms = FIRST_DELAY_MS;
    if (asked_seconds > 0)
        delay_ms =
            asked_seconds < LONGEST_DELAY_MS / 1000 ? asked_seconds * 1000 : LONGEST_DELAY_MS;
    wait_ms(push, delay_ms + after_ms(0).tv_nsec / 1000 % (delay_ms / 4), asked_seconds <= 0);
}

/* Books one try, and waits until the next is due. */
static void follow_up(struct push *push, const struct delivery_result *result, long *delay_ms)
{
    const struct http_reply *reply = &result->reply;
    bool is_refused = result->outcome == DELIVERY_REFUSED;
    if (is_refused || result->outcome == DELIVERY_FAILED) {
        /* A try that finish cut short tells less than the one before it. */
        if (!push->stop || *delay_ms == FIRST_DELAY_MS) {
            push->last_failure = reply->cause;
            warn(push, is_refused ? "dropped a profile that the server refused" : will_retry,
                 reply->status, reply->cause.text);
        }
        if (is_refused)
            return;
        back_off(push, *delay_ms, reply->retry_after);
        *delay_ms = *delay_ms * 2 < LONGEST_DELAY_MS ? *delay_ms * 2 : LONGEST_DELAY_MS;
    } else if (result->outcome != DELIVERY_ADAPTED) {
        push->sent += result->outcome == DELIVERY_SENT_ALL;
        push->sent_parts++;
        *delay_ms = FIRST_DELAY_MS;
        if (result->outcome == DELIVERY_SENT_PART || push->queued > 1)
            wait_ms(push, (long)(result->plain_size / BYTES_PER_MS), false);
    } else if (reply->status == 429) {
        back_off(push, FIRST_DELAY_MS, reply->retry_after);
    }
}

/* Sends parts of the current period until one fails, and returns whether any are left. Called with
 * the lock, which it lets go of while it talks to the server or waits. */
static bool deliver(struct push *push, long *delay_ms)
{
    struct delivery_result result = {.outcome = DELIVERY_REFUSED};
    pthread_mutex_unlock(&push->lock);
    struct profile *profile =
        read_packed_pprof("the profile", &push->current->stored, &result.reply.cause);
    for (bool goes_on = true; goes_on;) {
        if (profile)
            delivery_try(&push->delivery, push->current, profile, &push->stop, &result);
        pthread_mutex_lock(&push->lock);
        follow_up(push, &result, delay_ms);
        goes_on = !push->stop &&
                  (result.outcome == DELIVERY_SENT_PART || result.outcome == DELIVERY_ADAPTED);
        pthread_mutex_unlock(&push->lock);
    }
    profile_free(profile);
    pthread_mutex_lock(&push->lock);
    return result.outcome != DELIVERY_SENT_ALL && result.outcome != DELIVERY_REFUSED;
}

static void *work(void *context)
{
    struct push *push = context;
    long delay_ms = FIRST_DELAY_MS;
    pthread_mutex_lock(&push->lock);
    while (!push->stop) {
        if (!push->queued) {
            pthread_cond_wait(&push->changed, &push->lock);
            continue;
        }
        push->current = choose(push);
        if (!deliver(push, &delay_ms))
            forget(push, push->current);
        push->current = NULL;
        pthread_cond_broadcast(&push->changed);
    }
    pthread_mutex_unlock(&push->lock);
    return NULL;
}

static void start_worker(struct push *push)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&push->worker, NULL, work, push);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    push->has_worker = !failure;
    if (failure) {
        error_set(&push->last_failure, "cannot start a thread: %s", strerror(failure));
        warn(push, will_retry, 0, push->last_failure.text);
    }
}

/* A full queue drops its oldest profile. */
static void enqueue(struct push *push, const struct profile *profile)
{
    if (!profile_total(profile))
        return;
    ingest_name_service(&push->ingest, profile);
    struct period *period = alloc_zeroed(1, sizeof *period);
    period->stored = parts_store(profile);
    push->given++;
    pthread_mutex_lock(&push->lock);
    while (push->queued == MAX_QUEUED ||
           (push->queued > 1 && push->queued_bytes + period->stored.size > MAX_QUEUED_BYTES)) {
        forget(push, push->queue[push->queue[0] == push->current]);
        warn(push, "dropped the oldest profile", 0, "the queue is full");
    }
    push->queue[push->queued++] = period;
    push->queued_bytes += period->stored.size;
    if (!push->has_worker)
        start_worker(push);
    pthread_cond_broadcast(&push->changed);
    pthread_mutex_unlock(&push->lock);
}

static void pass_on_warnings(void *state)
{
    struct push *push = state;
    pthread_mutex_lock(&push->lock);
    size_t count = push->trouble_count;
    pthread_mutex_unlock(&push->lock);
    while (push->troubles_told < count)
        session_warn(push->wakeup.session, "%s",
                     push->troubles[push->troubles_told++].warning.text);
    push->wakeup.due_ns = clock_now() + SECOND;
}

/* False if the server took nothing in that time. */
static bool grant_grace(struct push *push)
{
    size_t before = push->sent_parts;
    struct timespec deadline = after_ms(GRACE_MS);
    while (push->queued)
        if (pthread_cond_timedwait(&push->changed, &push->lock, &deadline) != 0)
            break;
    return push->sent_parts != before;
}

static void stop_worker(struct push *push)
{
    pthread_mutex_lock(&push->lock);
    push->is_finishing = true;
    pthread_cond_broadcast(&push->changed);
    for (long spent_ms = 0; push->queued && spent_ms < LONGEST_GRACE_MS && grant_grace(push);)
        spent_ms += GRACE_MS;
    push->stop = true;
    pthread_cond_broadcast(&push->changed);
    pthread_mutex_unlock(&push->lock);
    pthread_join(push->worker, NULL);
}

static void finish(struct push *push)
{
    struct error report;
    pass_on_warnings(push);
    if (push->has_worker)
        stop_worker(push);
    size_t dropped = push->given - push->sent;
    error_set(&report, "pushed %zu profile%s to %s", push->sent, push->sent == 1 ? "" : "s",
              push->ingest.shown);
    if (dropped)
        session_warn(push->wakeup.session, "%s, dropped %zu: %s", report.text, dropped,
                     *push->last_failure.text ? push->last_failure.text : "the server is too slow");
    else
        session_remark(push->wakeup.session, "%s", report.text);
}

static bool take_profile(void *state, enum profile_moment moment, struct error *error)
{
    (void)error;
    struct push *push = state;
    if (moment == PROFILE_SO_FAR)
        return true;
    struct shown shown = shown_open(push->wakeup.session);
    for (struct profile **at = shown.profiles; *at; at++)
        enqueue(push, *at);
    shown_close(&shown);
    if (moment == PROFILE_LAST)
        finish(push);
    return true;
}

static void release(void *state)
{
    struct push *push = state;
    while (push->queued)
        forget(push, push->queue[push->queued - 1]);
    http_free(push->delivery.http);
    ingest_free(&push->ingest);
}

bool push_sink_add(struct session *session, struct error *error)
{
    static const struct sink_calls calls = {
        .poll = pass_on_warnings, .take_profile = take_profile, .release = release};
    const struct options *options = &session->options;
    if (!options->push)
        return true;
    struct push *push = session_add_sink(session, &calls, sizeof *push);
    push->wakeup.due_ns = clock_now() + SECOND;
    session->keeps_labels = true;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&push->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&push->lock, NULL);
    if (ingest_init(&push->ingest, options->push, options->labels, options->label_count, error))
        push->delivery = (struct delivery){
            .ingest = &push->ingest, .http = http_new(error), .route = push->ingest.route};
    return push->delivery.http != NULL;
}

#include "agent/sink/latency/sleepers.h"

#include "agent/os/proc.h"
#include "agent/session/id_map.h"
#include "agent/snapshot/suspended.h"

/* Far longer than a record takes to arrive. */
#define CHECK_PERIOD (250 * MILLISECOND)

enum {
    MOST_CHECKS = 256, /* at a time */
};

struct host {
    struct process *process; /* NULL until it is needed, and if it may not be read */
    struct skynet skynet;
    uint64_t alive_ns;
    bool has_ended;
};

struct sleepers {
    struct wakeup wakeup;
    struct pieces *pieces;
    struct id_map hosts; /* by pid */
};

static void release_host(void *host)
{
    process_close(((struct host *)host)->process);
}

static void follow(void *state, pid_t pid)
{
    struct sleepers *self = state;
    struct host *host = id_map_replace(&self->hosts, (uint64_t)pid, sizeof *host);
    host->alive_ns = clock_now();
}

static bool open_host(struct sleepers *self, struct host *host, pid_t pid)
{
    struct observer observer = session_observer(self->wakeup.session);
    if (!host->process && !host->has_ended)
        host->process = process_open(pid, &observer, &(struct error){""});
    if (!host->process || host->has_ended || !process_update(host->process))
        return false;
    skynet_find(&host->skynet, host->process);
    return true;
}

static void check(struct sleepers *self, struct host *host, struct piece *piece)
{
    static union sample_buffer buffer;
    struct process *process = host->process;
    enum coroutine_state state = COROUTINE_GONE;
    bool has_reader = false;
    for (unsigned i = 0; state == COROUTINE_GONE && i < process->runtime_count; i++) {
        if (!process->runtimes[i].walker->coroutines)
            continue;
        has_reader = true;
        state = suspended_read(process, &host->skynet, &process->runtimes[i],
                               piece->slow.call.state, false, &buffer.sample);
    }
    piece->seems_over = has_reader && state != COROUTINE_WAITING && !process_has_ended(process);
    if (state != COROUTINE_WAITING)
        return;
    /* It may have been resumed a moment ago, and wait elsewhere now. */
    piece->sighting = (struct slow_wait){0};
    pieces_describe_wait(self->pieces, piece, process->program, &buffer.sample, clock_now(),
                         &piece->sighting);
}

static void note_life(struct sleepers *self)
{
    for (struct id_item *at = self->hosts.items; at < self->hosts.items + self->hosts.count; at++) {
        struct host *host = at->value;
        if (!host->has_ended && !(host->has_ended = !proc_live_thread((pid_t)at->id)))
            host->alive_ns = clock_now();
    }
}

/* What a check has seen counts only if no record has come since, and if the process was not on its
 * way out. A piece's next check comes when its wait is twice as long. */
static void check_all(struct sleepers *self, bool is_last)
{
    struct pieces *pieces = self->pieces;
    uint64_t now_ns = clock_now();
    unsigned checks = 0;
    note_life(self);
    for (uint32_t i = 0; i < table_count(pieces->table); i++) {
        struct piece *piece = table_value(pieces->table, i);
        struct host *host = piece->is_open ? id_map_find(&self->hosts, piece->slow.pid) : NULL;
        if (!host || piece->resumed_ns)
            continue;
        uint64_t heard_ns = piece->slow.call.time_ns;
        if (piece->seems_over && !host->has_ended) {
            pieces_end(pieces, piece, CALL_YIELDED);
        } else if ((is_last ||
                    (now_ns >= heard_ns + CHECK_PERIOD && now_ns >= piece->check_due_ns)) &&
                   checks++ < MOST_CHECKS && open_host(self, host, (pid_t)piece->slow.pid)) {
            check(self, host, piece);
            piece->check_due_ns = 2 * now_ns - heard_ns;
        }
    }
}

static void poll_hosts(void *state)
{
    struct sleepers *self = state;
    check_all(self, false);
    self->wakeup.due_ns = clock_now() + CHECK_PERIOD;
}

/* While the library still reports, so that the last records settle what this has seen. */
static void prepare(void *state)
{
    struct sleepers *self = state;
    if (self->wakeup.session->totals.ended_ns)
        check_all(self, true);
}

static void leave_open(struct piece *piece, uint64_t alive_ns)
{
    struct slow_call *slow = &piece->slow;
    if (alive_ns <= slow->call.time_ns)
        return;
    if (!piece->resumed_ns && piece->sighting.depth &&
        alive_ns - slow->call.time_ns > slow->wait.ns) {
        slow->wait = piece->sighting;
        slow->wait.ns = alive_ns - slow->call.time_ns;
    }
    slow->call.time_ns = alive_ns;
}

static void close_hosts(void *state)
{
    struct sleepers *self = state;
    for (uint32_t i = 0; i < table_count(self->pieces->table); i++) {
        struct piece *piece = table_value(self->pieces->table, i);
        const struct host *host =
            piece->is_open ? id_map_find(&self->hosts, piece->slow.pid) : NULL;
        if (host && piece->seems_over && !host->has_ended)
            pieces_end(self->pieces, piece, CALL_YIELDED);
        else if (host)
            leave_open(piece, host->alive_ns);
    }
    id_map_clear(&self->hosts);
}

void sleepers_add(struct pieces *pieces)
{
    static const struct source_calls calls = {
        .poll = poll_hosts, .follow = follow, .prepare = prepare, .close = close_hosts};
    struct sleepers *self = session_add_source(pieces->session, &calls, sizeof *self);
    self->wakeup.due_ns = clock_now() + CHECK_PERIOD;
    self->pieces = pieces;
    self->hosts.release = release_host;
}

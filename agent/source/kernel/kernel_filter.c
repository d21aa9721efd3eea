/* Kernel frames for CPU samples.
 *
 * A sample that falls due in the kernel is taken on the way out, when the kernel's stack is gone.
 * Letting a perf event trigger it would interrupt system calls. So a perf event samples the same
 * thread silently, and a sample takes the kernel stack of the nearest perf sample that has the same
 * user ip and sp: the same call from the same depth. That one may have none. */
#include "agent/source/kernel/kernel.h"

#include "agent/arch/cpu.h"
#include "agent/os/memory.h"
#include "agent/os/perf.h"
#include "agent/session/id_map.h"
#include "agent/source/kernel/kallsyms.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/weight.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define POLL_INTERVAL (20 * MILLISECOND)
#define MAX_DISTANCE SECOND

enum {
    RING_SIZE = 32 * 1024,
    HISTORY = 4096,
    FREQUENCY = 499,
};

struct sighting {
    uint32_t tid;
    uint64_t time_ns, ip, sp;
    size_t depth;
    uint64_t *addresses; /* leaf first */
};

struct sampled_thread {
    struct perf_ring ring;
    bool is_tried;
};

struct kernel_filter {
    struct wakeup wakeup;
    struct kallsyms *symbols; /* NULL without the privilege for whole stacks */
    struct table *calls;      /* struct call_site to its number */
    struct memory *memory;

    struct id_map processes; /* of struct threads */
    struct sighting history[HISTORY];
    size_t next;
};

struct call_site {
    uint64_t pid, began_ns, ip;
};

static bool open_ring(struct perf_ring *ring, pid_t tid)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = SECOND / FREQUENCY,
        .sample_type =
            PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER,
        .sample_regs_user = CPU_PERF_SP_AND_IP,
        .exclude_callchain_user = 1,
    };
    return perf_open(ring, attributes, tid, RING_SIZE);
}

static void remember(const struct perf_event_header *header, void *context)
{
    const struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t time_ns, count;
        uint64_t words[]; /* the addresses, the registers' ABI, sp, ip */
    } *record = (const void *)header;
    if (header->type != PERF_RECORD_SAMPLE || header->size < sizeof *record ||
        header->size != sizeof *record + (record->count + 3) * sizeof *record->words)
        return;
    struct kernel_filter *self = context;
    struct sighting *sighting = &self->history[self->next++ % HISTORY];
    free(sighting->addresses);
    *sighting = (struct sighting){
        .tid = record->tid,
        .time_ns = record->time_ns,
        .sp = record->words[record->count + 1],
        .ip = record->words[record->count + 2],
        .addresses = alloc_zeroed(record->count + 1, sizeof *record->words),
    };
    for (size_t i = 0; i < record->count; i++)
        if (record->words[i] < PERF_CONTEXT_MAX)
            sighting->addresses[sighting->depth++] = record->words[i];
}

static void read_ring(struct kernel_filter *self, const struct thread *thread)
{
    struct sampled_thread *sampled = thread->data;
    if (sampled->ring.page)
        perf_read(&sampled->ring, 0, remember, self);
}

static void thread_ended(struct thread *thread, void *context)
{
    read_ring(context, thread);
    perf_close(&((struct sampled_thread *)thread->data)->ring);
}

static void release(void *threads)
{
    threads_free(threads);
}

static void poll_rings(void *state)
{
    struct kernel_filter *self = state;
    for (size_t i = self->processes.count; i-- > 0;) {
        struct threads *threads = self->processes.items[i].value;
        threads_update(threads);
        for (size_t k = 0; k < threads->count; k++) {
            struct sampled_thread *sampled = threads->items[k]->data;
            if (!sampled->is_tried && !open_ring(&sampled->ring, threads->items[k]->tid) &&
                errno != ESRCH)
                session_warn(self->wakeup.session, "some threads have no kernel stacks: %s",
                             perf_refusal(errno));
            sampled->is_tried = true;
            read_ring(self, threads->items[k]);
        }
        if (!threads->count)
            id_map_remove_at(&self->processes, i);
    }
    self->wakeup.due_ns = clock_now() + POLL_INTERVAL;
}

static void follow(void *state, pid_t pid)
{
    struct kernel_filter *self = state;
    if (!self->symbols || id_map_find(&self->processes, (uint64_t)pid))
        return;
    struct threads *threads = id_map_add(&self->processes, (uint64_t)pid, sizeof *threads);
    *threads = (struct threads){
        .pid = pid,
        .data_size = sizeof(struct sampled_thread),
        .ended = thread_ended,
        .context = self,
    };
    self->wakeup.due_ns = clock_now();
}

static const struct sighting *nearest(struct kernel_filter *self, pid_t pid,
                                      const struct sample *sample)
{
    const struct threads *threads = id_map_find(&self->processes, (uint64_t)pid);
    for (size_t i = 0; threads && i < threads->count; i++)
        if ((uint32_t)threads->items[i]->tid == sample->tid)
            read_ring(self, threads->items[i]);
    const struct sighting *best = NULL;
    long long least = MAX_DISTANCE;
    for (const struct sighting *at = self->history; at < self->history + HISTORY; at++) {
        long long distance = llabs((long long)(at->time_ns - sample->time_ns));
        /* One taken just after a call has returned looks the same, but has no kernel stack. */
        if (at->tid == sample->tid && at->ip == sample->ip && at->sp == sample->sp &&
            distance < least && (at->depth || !(sample->flags & SAMPLE_IN_SYSCALL))) {
            best = at;
            least = distance;
        }
    }
    return best;
}

static void push_sighting(struct kernel_filter *self, const struct sighting *sighting,
                          struct program *program, struct kernel_stack *stack)
{
    for (size_t i = 0; i < sighting->depth; i++) {
        char address[32];
        snprintf(address, sizeof address, "[0x%" PRIx64 "]", sighting->addresses[i]);
        const char *name = kallsyms_name(self->symbols, sighting->addresses[i] - (i ? 1 : 0));
        kernel_push(stack, program, name ? name : address);
    }
}

static long call_before(struct kernel_filter *self, const struct program *program, uint64_t ip)
{
    const struct program_identity *identity = &program->identity;
    struct call_site site = {(uint64_t)identity->pid, identity->began_ns, ip};
    bool is_new;
    long *number = table_value(self->calls, table_add(self->calls, &site, sizeof site, &is_new));
    if (is_new) {
        memory_use_thread(self->memory, identity->pid);
        *number = cpu_system_call_before(self->memory, ip);
    }
    return *number;
}

static void add_frames(void *state, struct program *program, struct sample *sample)
{
    struct kernel_filter *self = state;
    const struct session *session = self->wakeup.session;
    if (!sample->weight)
        return;
    struct kernel_stack stack;
    stack.depth = 0;
    const struct sighting *sighting =
        self->symbols ? nearest(self, program->identity.pid, sample) : NULL;
    if (sighting)
        push_sighting(self, sighting, program, &stack);
    else if (sample->flags & SAMPLE_IN_SYSCALL)
        kernel_push_call(&stack, program, call_before(self, program, sample->ip));
    const struct options *options = &session->options;
    kernel_place(options, program, &stack, sample);
    if (!options->user && !stack.depth && !weight_is_time(session->profiles[0]))
        sample->weight = 0;
}

static void close_filter(void *state)
{
    struct kernel_filter *self = state;
    id_map_clear(&self->processes);
    for (size_t i = 0; i < HISTORY; i++)
        free(self->history[i].addresses);
    kallsyms_free(self->symbols);
    table_free(self->calls);
    memory_close(self->memory);
}

void kernel_filter_add(struct session *session)
{
    static const struct source_calls calls = {
        .poll = poll_rings, .follow = follow, .close = close_filter};
    struct kernel_filter *self = session_add_source(session, &calls, sizeof *self);
    self->processes.release = release;
    self->calls = table_new(sizeof(long));
    self->memory = memory_open(0, NULL);
    struct perf_ring trial = {0};
    if (open_ring(&trial, 0))
        self->symbols = kallsyms_read();
    perf_close(&trial);
    if (!self->symbols)
        session_warn(session, "the kernel frames of a running thread are only its system call; "
                              "root, or kernel.perf_event_paranoid=1 with kernel.kptr_restrict=0, "
                              "gets whole kernel stacks and page faults");
    session_add_filter(session, add_frames, self);
}

#include "agent/inject/safe_point.h"

#include "agent/inject/remote_call.h"
#include "agent/libc/thread_stack.h"
#include "agent/os/memory.h"
#include "collapse/base/table.h"
#include "preload/arch/self.h"
#include "preload/walk/walk.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SEARCH_TIME (1500 * MILLISECOND)
#define REST (200 * MICROSECOND)

enum {
    MIN_TRIES = 300, /* on a busy machine, however long they take */
    STACK_NEEDED = 64 * 1024,
};

/* Later ones say more. */
enum verdict {
    SAFE,
    UNREACHED,
    JOB_STOPPED,
    IN_LIBC,
    IN_ALLOCATOR,
    UNKNOWN_STACK,
    SMALL_STACK,
    LOADER_BUSY,
};

static const char *const explanations[] = {
    [UNREACHED] = "its threads are blocked in calls that a stop would disturb",
    [JOB_STOPPED] = "it is stopped",
    [IN_LIBC] = "its threads stay inside libc, a callback from it or a signal handler",
    [IN_ALLOCATOR] = "its threads stay in code that may be its own malloc",
    [UNKNOWN_STACK] = "its stacks cannot be unwound",
    [SMALL_STACK] = "its threads run on small stacks",
    [LOADER_BUSY] = "one of its threads keeps the dynamic loader locked",
};

static bool is_idle_wait(const struct inject_host *host, pid_t tid, long call,
                         const uint64_t *arguments, uint64_t ip)
{
    return safe_stop_spares_call(tid, call, arguments) &&
           (call != SYS_futex || host_libc_futex_is_idle(&host->libc, (int)arguments[1], ip));
}

/* The return from a signal handler counts, even where the vDSO has it. */
static bool is_in_libc(const struct inject_host *host, uint64_t address)
{
    return address - host->libc.path.restorer < sizeof CPU_SIGNAL_RETURN - 1 ||
           host_libc_has_code(&host->libc, address) || module_contains(&host->libc.loader, address);
}

/* libpthread has a copy of its own. */
static bool is_restorer(const struct inject_host *host, uint64_t address)
{
    struct memory *memory = host->process->memory;
    uint64_t restorer = host->libc.path.restorer, code, its_code;
    return address == restorer ||
           (module_contains(&host->libc.threads, address) && memory_u64(memory, address, &code) &&
            memory_u64(memory, restorer, &its_code) && code == its_code);
}

static const struct module *allocator_at(const struct inject_host *host, uint64_t address)
{
    for (unsigned i = 0; i < host->allocator_count; i++)
        if (module_contains(&host->allocators[i], address))
            return &host->allocators[i];
    return NULL;
}

static enum verdict judge_leaf(const struct inject_host *host, const struct stopped *stopped)
{
    const struct cpu_state *state = &stopped->state;
    uint64_t ip = state->registers.value[CPU_IP];
    if (host_libc_has_code(&host->libc, ip) && stopped->was_waiting &&
        is_idle_wait(host, stopped->tid, state->call, state->arguments, ip))
        return SAFE;
    if (is_in_libc(host, ip) || module_contains(&host->library, ip))
        return IN_LIBC;
    return allocator_at(host, ip) ? IN_ALLOCATOR : SAFE;
}

static const struct walk *walk_of(const struct inject_host *host, const struct stopped *stopped)
{
    static union sample_buffer buffer;
    process_walk(host->process, stopped->tid, &stopped->state.registers,
                 stopped->state.thread_pointer, &buffer.sample);
    return process_walk_state(host->process);
}

/* From glibc 2.41 all these share one system call instruction, which says nothing. */
static long call_of_function(const struct inject_host *host, uint64_t function)
{
    static const struct {
        const char *name;
        long call;
    } sleepers[] = {{"clock_nanosleep", SYS_clock_nanosleep},
                    {"poll", CPU_CALL_POLL},
                    {"pthread_cond_timedwait", SYS_futex},
                    {"pthread_cond_clockwait", SYS_futex},
                    {"sem_timedwait", SYS_futex},
                    {"sem_clockwait", SYS_futex}};
    for (size_t i = 0; function && i < sizeof sleepers / sizeof *sleepers; i++)
        if (function == module_export(host->process->memory, &host->libc.library, sleepers[i].name))
            return sleepers[i].call;
    return 0;
}

bool safe_point_stop(const struct inject_host *host, pid_t tid, struct stopped *stopped)
{
    if (!safe_stop(tid, stopped))
        return false;
    if (stopped->state.call != SYS_restart_syscall || !inject_host_is_current(host))
        return true;
    const struct walk *walk = walk_of(host, stopped);
    for (uint32_t at = 0;
         !stopped->named_call && at < walk->native_count && is_in_libc(host, walk->native[at].ip);
         at++)
        stopped->named_call = call_of_function(host, walk->native[at].function);
    /* For the usual clock musl makes the older call, whose first argument is the time. */
    if (stopped->named_call == SYS_clock_nanosleep &&
        memory_is_pointer(stopped->state.arguments[0]))
        stopped->named_call = SYS_nanosleep;
    return true;
}

static enum verdict judge_callers(const struct inject_host *host, const struct walk *walk)
{
    bool is_whole = !(walk->flags & SAMPLE_NATIVE_FAILED);
    uint32_t at = 0;
    /* In a change of user, musl's threads wait in a handler of its own. */
    while (at < walk->native_count && host_libc_has_code(&host->libc, walk->native[at].ip) &&
           !is_restorer(host, walk->native[at].ip))
        at++;
    for (; at < walk->native_count; at++) {
        uint64_t address = walk->native[at].ip;
        if (is_whole && at + host->libc.root_frames >= walk->native_count)
            break;
        if (is_in_libc(host, address))
            return IN_LIBC;
        const struct module *allocator = allocator_at(host, address);
        if (allocator && !module_contains(allocator, host->program_entry))
            return IN_ALLOCATOR;
    }
    if (is_whole)
        return SAFE;
    /* A JIT's code has no unwind tables, and is not what libc or a signal calls. */
    const struct mapping *last =
        maps_find(&host->process->modules.maps, walk->native[walk->native_count - 1].ip);
    return last && last->executable && !last->inode ? SAFE : UNKNOWN_STACK;
}

/* Before a thread's function and after it. By then it may have run its destructors. */
static bool is_starting_or_ending(const struct inject_host *host, const struct walk *walk)
{
    for (uint32_t at = 0; at < walk->native_count; at++)
        if (!is_in_libc(host, walk->native[at].ip))
            return false;
    return !(walk->flags & SAMPLE_NATIVE_FAILED);
}

enum position safe_point_position(const struct inject_host *host, const struct stopped *stopped)
{
    const struct walk *walk = walk_of(host, stopped);
    if (is_starting_or_ending(host, walk))
        return POSITION_UNSETTLED;
    for (uint32_t at = 0; at < walk->native_count; at++)
        if (is_restorer(host, walk->native[at].ip) ||
            (host->libc.thread_exit && walk->native[at].function == host->libc.thread_exit) ||
            (!at && module_contains(&host->library, walk->native[at].ip)))
            return POSITION_UNSETTLED;
    return judge_leaf(host, stopped) == SAFE && judge_callers(host, walk) == SAFE
               ? POSITION_MAY_ALLOCATE
               : POSITION_ANY;
}

/* Only of the two kinds of stack whose end is known: the first thread's, which a read makes grow,
 * and one of libc's. */
static bool has_room(const struct inject_host *host, const struct stopped *stopped)
{
    const struct maps *maps = &host->process->modules.maps;
    uint64_t sp = stopped->state.registers.value[CPU_SP];
    const struct mapping *stack = maps_find(maps, sp);
    if (!stack)
        return false;
    if (strcmp(stack->path, "[stack]") == 0) {
        errno = 0;
        ptrace(PTRACE_PEEKDATA, stopped->tid, sp - STACK_NEEDED, 0);
        return errno == 0;
    }
    static char room[STACK_NEEDED]; /* reading it fails if a guard is there */
    uint64_t start = thread_stack_start(host->process->memory, stack, &stopped->state);
    return start && sp - start >= STACK_NEEDED && sp - stack->start >= STACK_NEEDED &&
           memory_read_now(host->process->memory, sp - STACK_NEEDED, room, sizeof room);
}

/* Its holder may be waiting for the very thread that we would send after it. */
static bool is_loader_locked(const struct inject_host *host)
{
    return host_libc_loader_is_locked(&host->libc, host->process->memory);
}

static enum verdict judge(const struct inject_host *host, const struct stopped *stopped)
{
    enum verdict verdict = judge_leaf(host, stopped);
    if (verdict == SAFE && !inject_host_is_current(host))
        verdict = UNREACHED;
    if (verdict == SAFE)
        verdict = judge_callers(host, walk_of(host, stopped));
    if (verdict == SAFE && !has_room(host, stopped))
        verdict = SMALL_STACK;
    if (verdict == SAFE && !remote_can_resume(host->process->memory, stopped))
        verdict = UNREACHED;
    return verdict == SAFE && is_loader_locked(host) ? LOADER_BUSY : verdict;
}

static enum verdict judge_for_system_calls(const struct inject_host *host,
                                           const struct stopped *stopped)
{
    if (!inject_host_is_current(host) || !remote_can_resume(host->process->memory, stopped))
        return UNREACHED;
    return has_room(host, stopped) ? SAFE : SMALL_STACK;
}

struct search {
    const struct inject_host *host;
    bool takes_locks;
    /* What not to disturb: a wait that was tried before, by thread and stack pointer; and with 0
     * for the latter a thread seen in a call that a stop cuts short, which it may be in when
     * running. */
    struct table *spared;
    struct stopped *stopped;
};

static bool is_spared(const struct search *search, pid_t tid, uint64_t sp)
{
    const uint64_t place[] = {(uint64_t)tid, sp};
    return table_find(search->spared, place, sizeof place) != TABLE_ABSENT;
}

static void spare(struct search *search, pid_t tid, uint64_t sp)
{
    const uint64_t place[] = {(uint64_t)tid, sp};
    table_add(search->spared, place, sizeof place, NULL);
}

static bool may_stop(struct search *search, struct thread *thread, bool is_blocked)
{
    struct thread_block block;
    if (!is_blocked)
        return !is_spared(search, thread->tid, 0);
    if (!thread_block(thread, &block) || block.call < 0)
        return false;
    if (!safe_stop_spares_call(thread->tid, block.call, block.arguments))
        spare(search, thread->tid, 0);
    return is_idle_wait(search->host, thread->tid, block.call, block.arguments,
                        block.registers.value[CPU_IP]) &&
           !is_spared(search, thread->tid, block.registers.value[CPU_SP]);
}

static enum verdict try_thread(struct search *search, struct thread *thread, bool wants_blocked)
{
    struct thread_state state = {0};
    if (!thread_state(thread, &state) || state.state != (wants_blocked ? 'S' : 'R'))
        return state.state == 'T' ? JOB_STOPPED : UNREACHED;
    if (!may_stop(search, thread, wants_blocked) ||
        !safe_point_stop(search->host, thread->tid, search->stopped))
        return UNREACHED;
    enum verdict verdict =
        (search->takes_locks ? judge : judge_for_system_calls)(search->host, search->stopped);
    if (verdict == SAFE)
        return SAFE;
    /* A wait that was over before the stop came deserves another try. */
    if (search->stopped->was_waiting)
        spare(search, thread->tid, search->stopped->state.registers.value[CPU_SP]);
    trace_detach(thread->tid, 0);
    return verdict;
}

/* Blocked threads come first: nothing is waiting for them. */
static enum verdict try_round(struct search *search, struct threads *threads)
{
    enum verdict worst = UNREACHED;
    threads_update(threads);
    const size_t count = threads->count;
    for (size_t i = 0; i < 2 * count; i++) {
        if (search->takes_locks && is_loader_locked(search->host))
            return LOADER_BUSY;
        enum verdict verdict =
            try_thread(search, threads->items[i < count ? i : i - count], i < count);
        if (verdict == SAFE)
            return SAFE;
        if (verdict > worst)
            worst = verdict;
    }
    return worst;
}

static bool find(const struct inject_host *host, bool takes_locks, struct threads *threads,
                 struct stopped *stopped, struct error *reason)
{
    struct search search = {host, takes_locks, table_new(0), stopped};
    enum verdict worst = UNREACHED, verdict = UNREACHED;
    uint64_t deadline = clock_now() + SEARCH_TIME;
    process_walk_state(host->process); /* starts libunwind before any thread is kept waiting */
    for (size_t tries = 0; tries < MIN_TRIES || clock_now() < deadline; tries += threads->count) {
        if (!process_update(host->process) || !inject_host_is_current(host))
            break;
        verdict = try_round(&search, threads);
        if (verdict == SAFE || verdict == JOB_STOPPED || !threads->count)
            break;
        if (verdict > worst)
            worst = verdict;
        usleep(REST / MICROSECOND);
    }
    table_free(search.spared);
    return verdict == SAFE || error_set(reason, "no safe point: %s",
                                        explanations[verdict == JOB_STOPPED ? verdict : worst]);
}

bool safe_point_find(const struct inject_host *host, struct threads *threads,
                     struct stopped *stopped, struct error *reason)
{
    return find(host, true, threads, stopped, reason);
}

bool safe_point_find_for_system_calls(const struct inject_host *host, struct threads *threads,
                                      struct stopped *stopped, struct error *reason)
{
    return find(host, false, threads, stopped, reason);
}

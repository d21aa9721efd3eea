#include "agent/inject/position.h"

#include "agent/inject/remote_call.h"
#include "agent/libc/thread_stack.h"
#include "agent/os/memory.h"
#include "preload/arch/self.h"
#include "preload/walk/walk.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
    STACK_NEEDED = 64 * 1024
};

bool position_is_idle_wait(const struct inject_host *host, pid_t tid, long call,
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
        position_is_idle_wait(host, stopped->tid, state->call, state->arguments, ip))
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

bool position_stop(const struct inject_host *host, pid_t tid, struct stopped *stopped)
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

enum position position_of(const struct inject_host *host, const struct stopped *stopped)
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
bool position_loader_is_locked(const struct inject_host *host)
{
    return host_libc_loader_is_locked(&host->libc, host->process->memory);
}

enum verdict position_judge(const struct inject_host *host, const struct stopped *stopped)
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
    return verdict == SAFE && position_loader_is_locked(host) ? LOADER_BUSY : verdict;
}

enum verdict position_judge_for_system_calls(const struct inject_host *host,
                                             const struct stopped *stopped)
{
    if (!inject_host_is_current(host) || !remote_can_resume(host->process->memory, stopped))
        return UNREACHED;
    return has_room(host, stopped) ? SAFE : SMALL_STACK;
}

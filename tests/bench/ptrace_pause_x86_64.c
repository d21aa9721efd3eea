/* ptrace_pause [PID]: stops a busy process in turn as luasamp does, and as a tool does that
 * attaches and walks with libunwind-ptrace. Prints the median pauses in microseconds: from the
 * request to the release by each method, then as the target saw them; and the depths of the two
 * stacks.
 *
 * Only the default target, which reads the clock 31 frames deep, can tell what it saw. */
#include "agent/observe/stop_and_walk.h"
#include "preload/wire/clock.h"

#include <libunwind-ptrace.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

enum {
    ROUNDS = 400,
    DEPTH = 26, /* with main and the C library, 31 */
};

struct method {
    uint64_t paused[ROUNDS], seen[ROUNDS];
    unsigned depth;
};

/* In ticks of the CPU's counter. clock_gettime would be unfair: libunwind is slow in the vDSO. */
static volatile uint64_t *longest_gap;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "ptrace_pause: %s\n", what);
    exit(EXIT_FAILURE);
}

static __attribute__((noinline)) void spin(unsigned depth)
{
    if (depth)
        spin(depth - 1);
    for (uint64_t last = __rdtsc(), now; (now = __rdtsc()); last = now)
        if (now - last > *longest_gap)
            *longest_gap = now - last;
}

/* Gives each of the two a CPU of its own, if there are two. */
static uint32_t keep_apart(pid_t target)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    const pid_t both[] = {target, 0};
    uint32_t targets_cpu = 0;
    for (uint32_t cpu = 0, placed = 0; cpu < CPU_SETSIZE && placed < 2; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        targets_cpu = placed ? targets_cpu : cpu;
        sched_setaffinity(both[placed++], sizeof one, &one);
    }
    return targets_cpu;
}

static uint64_t attach_and_unwind(pid_t pid, unw_addr_space_t space, void *target, unsigned *depth)
{
    unw_cursor_t cursor;
    uint64_t began = clock_now();
    require(ptrace(PTRACE_ATTACH, pid, 0, 0) == 0 && waitpid(pid, NULL, 0) == pid, "cannot attach");
    require(unw_init_remote(&cursor, space, target) == 0, "cannot unwind");
    for (*depth = 1; unw_step(&cursor) > 0 && *depth < SAMPLE_MAX_DEPTH;)
        ++*depth;
    ptrace(PTRACE_DETACH, pid, 0, 0);
    return clock_now() - began;
}

static uint64_t gap_seen(void)
{
    usleep(300);
    uint64_t gap = *longest_gap;
    usleep(2000);
    *longest_gap = 0;
    return gap;
}

static int by_value(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

static double median(uint64_t *values)
{
    qsort(values, ROUNDS, sizeof *values, by_value);
    uint64_t middle = values[ROUNDS / 2];
    return (double)middle / MICROSECOND;
}

int main(int argc, char **argv)
{
    static const struct settings settings = {.max_depth = SAMPLE_MAX_DEPTH};
    static union sample_buffer buffer;
    static struct method ours, theirs;
    longest_gap = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t pid = argc > 1 ? (pid_t)strtol(argv[1], NULL, 10) : fork();
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        spin(DEPTH);
    }
    uint32_t cpu = keep_apart(pid);
    struct error error;
    struct process *process = process_open(
        pid, &(struct observer){.resolver = resolver_new(), .settings = &settings}, &error);
    require(process && process_update(process), error.text);
    struct threads threads = {.pid = pid};
    threads_update(&threads);
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    void *target = _UPT_create(pid);

    uint64_t began_ns = clock_now(), began_ticks = __rdtsc();
    gap_seen();
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct stop_report report;
        unsigned depth;
        require(stop_and_walk(process, threads.items[0], cpu, &buffer.sample, &report, &error) ==
                    STOP_DONE,
                "the target did not stop");
        ours.paused[round] = report.pause_ns;
        ours.seen[round] = gap_seen();
        theirs.paused[round] = attach_and_unwind(pid, space, target, &depth);
        theirs.depth = depth > theirs.depth ? depth : theirs.depth;
        theirs.seen[round] = gap_seen();
    }
    double tick = (double)(clock_now() - began_ns) / (double)(__rdtsc() - began_ticks);
    printf("%.1f %.1f %.1f %.1f %u %u\n", median(ours.paused), median(theirs.paused),
           tick * median(ours.seen), tick * median(theirs.seen), buffer.sample.depth, theirs.depth);
    return EXIT_SUCCESS;
}

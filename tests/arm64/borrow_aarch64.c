/* Makes remote calls in a child that waits or computes. Before each ptrace request that changes
 * something, in turn, the child is sent a signal or the tracer is killed. The child must go on as
 * it was, and a signal must end its wait just as it would have. */
#include "agent/inject/remote_call.h"
#include "agent/os/memory.h"
#include "agent/os/proc.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WOKEN = 42,
    MET_NO_MISHAP = 43,
    PATIENCE_SECONDS = 60,
    COMPUTES = -2,
    HELD_WORDS = 16 + 32 * 256 / 8,
};

static const struct timespec an_hour = {.tv_sec = 3600};
static volatile sig_atomic_t is_signalled;
static int ends[2];

static long in_sleep(void)
{
    return nanosleep(&an_hour, NULL);
}

static long in_futex(void)
{
    return syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &an_hour);
}

static long in_epoll(void)
{
    return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
}

static long in_read(void)
{
    return read(ends[0], &(char){0}, 1);
}

static long in_pause(void)
{
    return pause();
}

/* Loads scratch and vector registers, spins, and stores what is left. */
#define HOLD(load, store)                                                                          \
    __asm__ volatile(".arch armv8-a+sve\n"                                                         \
                     ".irp n,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\n ldr x\\n, [%0, 8*\\n-24]\n"   \
                     ".endr\n add x2, %0, 128\n"                                                   \
                     ".irp n,0,1,7,16,17,31\n" load "\n.endr\n"                                    \
                     "mov x2, 0x40000\n 1: subs x2, x2, 1\n b.ne 1b\n"                             \
                     ".irp n,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\n str x\\n, [%1, 8*\\n-24]\n"   \
                     ".endr\n add x2, %1, 128\n .irp n,0,1,7,16,17,31\n" store "\n.endr\n"         \
                     :                                                                             \
                     : "r"(in), "r"(out)                                                           \
                     : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", \
                       "x14", "x15", "x16", "x17", "v0", "v1", "v7", "v16", "v17", "v31", "cc",    \
                       "memory")

static long in_registers(void)
{
    static uint64_t in[HELD_WORDS], out[HELD_WORDS];
    bool is_scalable = getauxval(AT_HWCAP) & HWCAP_SVE;
    for (size_t i = 0; i < HELD_WORDS; i++)
        in[i] = out[i] = i * 0x9e3779b97f4a7c15;
    close(ends[1]);
    while (!is_signalled && !memcmp(in, out, sizeof in)) {
        if (is_scalable)
            HOLD("ldr z\\n, [x2, \\n, mul vl]", "str z\\n, [x2, \\n, mul vl]");
        else
            HOLD("ldr q\\n, [x2, 16*\\n]", "str q\\n, [x2, 16*\\n]");
    }
    errno = EINTR;
    return memcmp(in, out, sizeof in) ? 0 : -1;
}

static const struct wait {
    const char *name;
    long (*make)(void);
    long call, call_after; /* before the remote calls, and after if nothing befell them */
} waits[] = {
    {"sleep", in_sleep, SYS_clock_nanosleep, SYS_restart_syscall},
    {"futex", in_futex, SYS_futex, SYS_restart_syscall},
    {"epoll", in_epoll, SYS_epoll_pwait, SYS_epoll_pwait},
    {"read", in_read, SYS_read, SYS_read},
    {"pause", in_pause, SYS_ppoll, SYS_ppoll},
    {"registers", in_registers, COMPUTES, COMPUTES},
};

static struct {
    const struct wait *wait;
    bool kills;
    int step, steps_left;
    pid_t child;
} turn;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    printf("%s, %s at step %d: %s\n", turn.wait->name, turn.kills ? "killed" : "signalled",
           turn.step, what);
    kill(turn.child, SIGKILL);
    exit(EXIT_FAILURE);
}

long __real_ptrace(int request, pid_t tid, void *address, void *data); // NOLINT: the linker's name
long __wrap_ptrace(int request, pid_t tid, void *address, void *data)  // NOLINT
{
    bool changes = request != PTRACE_PEEKDATA && request != PTRACE_GETREGSET &&
                   request != PTRACE_GETSIGMASK && request != PTRACE_GETSIGINFO;
    if (changes && turn.steps_left-- == 0)
        kill(turn.kills ? getpid() : turn.child, turn.kills ? SIGKILL : SIGUSR1);
    return __real_ptrace(request, tid, address, data);
}

static void on_signal(int number)
{
    is_signalled = number;
}

/* A tracer that dies during a stop may leave epoll_wait to fail, as any stop does. */
static void be_child(void)
{
    long result;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    do
        result = turn.wait->make();
    while (turn.kills && turn.wait->make == in_epoll && !is_signalled && errno == EINTR);
    _exit(result == -1 && errno == EINTR && is_signalled ? WOKEN : EXIT_FAILURE);
}

static void be_tracer(const struct host_libc *libc)
{
    static struct remote_thread thread;
    struct stopped stopped;
    uint64_t result = 0;
    turn.steps_left = turn.step;
    if (safe_stop(turn.child, &stopped)) {
        require(
            remote_begin(&thread, &stopped, memory_open(turn.child, NULL), libc, 0) &&
                remote_keep_errno(&thread) &&
                remote_call(&thread, (struct remote_call){libc->syscall, {SYS_getpid}}, &result),
            "a call has failed");
        require(result == (uint64_t)turn.child, "a wrong result");
        remote_end(&thread);
    }
    _exit(turn.steps_left >= 0 ? MET_NO_MISHAP : EXIT_SUCCESS);
}

static void await_call(long one, long other)
{
    for (time_t end = time(NULL) + PATIENCE_SECONDS; one != COMPUTES; usleep(500)) {
        char *text = proc_read(turn.child, "syscall").bytes;
        long call = text ? strtol(text, NULL, 10) : -1;
        free(text);
        if (call == one || call == other)
            return;
        require(time(NULL) < end && !waitpid(turn.child, NULL, WNOHANG), "it is not in its call");
    }
}

static int status_of(pid_t pid)
{
    int status = 0;
    for (time_t end = time(NULL) + PATIENCE_SECONDS; !waitpid(pid, &status, WNOHANG); usleep(500))
        require(time(NULL) < end, "it does not end");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/* Returns false once the step is past the last. */
static bool take_turn(const struct host_libc *libc)
{
    const struct wait *wait = turn.wait;
    require(pipe(ends) == 0 && (turn.child = fork()) >= 0, "no child");
    if (!turn.child)
        be_child();
    close(ends[1]);
    require(wait->call != COMPUTES || in_read() == 0, "it does not start");
    close(ends[0]);
    await_call(wait->call, wait->call);
    pid_t tracer = fork();
    if (!tracer)
        be_tracer(libc);
    int status = status_of(tracer);
    bool is_past = status == MET_NO_MISHAP;
    require(is_past || status == (turn.kills ? -SIGKILL : EXIT_SUCCESS), "the tracer has failed");
    if (is_past || turn.kills) {
        await_call(is_past ? wait->call_after : wait->call, wait->call_after);
        kill(turn.child, SIGUSR1);
    }
    require(status_of(turn.child) == WOKEN, "its call or its registers have come to harm");
    return !is_past;
}

int main(void)
{
    struct memory *memory = memory_open(getpid(), NULL);
    struct host_libc libc = {0};
    struct module module;
    Dl_info found;
    if (!dladdr(host_libc_own_address(), &found) ||
        !module_describe(memory, (uint64_t)found.dli_fbase, &module) ||
        !host_libc_take_module(&libc, memory, &module) || !host_libc_complete(&libc, memory))
        return EXIT_FAILURE;
    setvbuf(stdout, NULL, _IONBF, 0);
    for (size_t i = 0; i < 2 * sizeof waits / sizeof *waits; i++) {
        turn.wait = &waits[i / 2], turn.kills = i % 2;
        for (turn.step = 0; take_turn(&libc);)
            turn.step++;
        printf("%s %s %d\n", turn.wait->name, turn.kills ? "killed" : "signalled", turn.step);
    }
    return EXIT_SUCCESS;
}

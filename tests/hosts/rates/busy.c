/* busy CASE MILLISECONDS [ARGUMENT]: uses that much CPU time in one of several ways, checks that
 * it was not disturbed, and prints "CPU SECONDS". With AWAIT_EVENTS set, each thread first waits
 * for its perf event, which comes later on a busy machine. */
#include "preload/wire/clock.h"
#include "tests/hosts/attach/host.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    PAGE = 4096,
    STEPS = 20000,
    MAX_THREADS = 1024,
};

static uint64_t budget_ns;
static const char *argument;
static volatile sig_atomic_t urgent_count;

static uint64_t used(void)
{
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

/* Seldom reads its clock: that is a system call, in which no event fires. */
static OWN_FRAME void spin(uint64_t nanoseconds)
{
    for (uint64_t end = used() + nanoseconds; used() < end;)
        host_compute(10 * STEPS);
}

/* Behind the back of any hook. */
static void mask_all(int how)
{
    syscall(SYS_rt_sigprocmask, how, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t));
}

/* Takes the pending signals, and counts those of a perf event. */
static unsigned take_events(void)
{
    const uint64_t urgent = UINT64_C(1) << (SIGURG - 1);
    unsigned count = 0;
    siginfo_t info;
    while (syscall(SYS_rt_sigtimedwait, &urgent, &info, &(struct timespec){0}, sizeof urgent) > 0)
        count += info.si_code > 0;
    return count;
}

static void wait_for_event(void)
{
    for (unsigned count = 0; !count; mask_all(SIG_UNBLOCK)) {
        host_require(used() < 10 * SECOND, "no event came");
        spin(10 * MILLISECOND);
        mask_all(SIG_BLOCK);
        spin(2 * MILLISECOND);
        count = take_events();
    }
}

static void begin_thread(void)
{
    if (getenv("AWAIT_EVENTS"))
        wait_for_event();
}

static void just_spin(void)
{
    spin(budget_ns);
}

static OWN_FRAME void in_user(unsigned size)
{
    host_compute(size * 3000);
}

static OWN_FRAME void in_calls(unsigned size)
{
    static char bytes[1024];
    for (unsigned i = 0; i < size; i++)
        syscall(SYS_getrandom, bytes, sizeof bytes, 0);
}

static OWN_FRAME void in_faults(unsigned size)
{
    volatile char *pages =
        mmap(NULL, (size_t)size * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < size; i++)
        pages[i * PAGE] = 1;
    munmap((void *)pages, (size_t)size * PAGE);
}

/* Each part is shorter than a tick, so system time that is only nearly right shows. */
static void mix(void)
{
    static void (*const parts[])(unsigned) = {in_user, in_calls, in_faults};
    static const char *const names[] = {"in_user", "in_calls", "in_faults"};
    uint64_t spent[3] = {0}, began = used(), now = began;
    for (unsigned i = 0, seed = 1; now - began < budget_ns; i = (i + 1) % 3) {
        uint64_t before = now;
        parts[i](50 + (unsigned)rand_r(&seed) % 200);
        now = used();
        spent[i] += now - before;
    }
    for (unsigned i = 0; i < 3; i++)
        printf("TRUTH %s %.2f\n", names[i], 100.0 * (double)spent[i] / (double)(now - began));
}

static void sleep_often(void)
{
    const struct timespec nap = clock_timespec(50 * MICROSECOND);
    struct epoll_event event;
    int set = epoll_create1(0);
    uint64_t end = used() + budget_ns;
    for (unsigned i = 0; used() < end; i++) {
        host_compute(STEPS * (1 + i % 7));
        host_require(nanosleep(&nap, NULL) == 0, "nanosleep");
        host_compute(STEPS);
        host_require(ppoll(NULL, 0, &nap, NULL) == 0, "ppoll");
        host_require(i % 16 || epoll_wait(set, &event, 1, 1) == 0, "epoll_wait");
    }
}

static void *spin_thread(void *unused)
{
    begin_thread();
    spin(budget_ns);
    return unused;
}

/* The lowest free descriptor stays free, however briefly one might be wanted for a new thread. */
static void run_threads(void)
{
    static pthread_t threads[MAX_THREADS];
    unsigned count = (unsigned)strtoul(argument, NULL, 10) % MAX_THREADS;
    int lowest = dup(0);
    close(lowest);
    for (unsigned i = 0; i < count; i++) {
        host_require(pthread_create(&threads[i], NULL, spin_thread, NULL) == 0, "a thread");
        for (unsigned tries = 0; tries < 100; tries++)
            host_require(dup(0) == lowest && close(lowest) == 0, "descriptors");
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void run_child(void)
{
    int status;
    spin(budget_ns / 10);
    if (fork() == 0) {
        begin_thread();
        spin(budget_ns);
        _exit(EXIT_SUCCESS);
    }
    host_require(wait(&status) > 0 && status == 0, "the child");
}

static void count_urgent(int number)
{
    urgent_count += number == SIGURG;
}

static void use_the_signal(void)
{
    int ends[2], sent = 0;
    char byte = 0;
    signal(SIGURG, count_urgent);
    host_require(pipe(ends) == 0 && fcntl(ends[0], F_SETOWN, getpid()) == 0 &&
                     fcntl(ends[0], F_SETSIG, SIGURG) == 0 && fcntl(ends[0], F_SETFL, O_ASYNC) == 0,
                 "the pipe");
    for (uint64_t end = used() + budget_ns; used() < end;) {
        spin(MILLISECOND);
        host_require(write(ends[1], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1, "the pipe");
        kill(getpid(), SIGURG);
        sent += 2;
        host_require(urgent_count == sent, "its own signals");
    }
}

static void exec_with_signal_pending(void)
{
    wait_for_event();
    mask_all(SIG_BLOCK);
    spin(10 * MILLISECOND);
    execl(argument, argument, "after-exec", "300", NULL);
    host_require(false, "exec");
}

static void after_exec(void)
{
    mask_all(SIG_UNBLOCK);
    signal(SIGURG, count_urgent);
    spin(budget_ns);
    host_require(!urgent_count, "signals after exec");
}

/* Says "ready" once it has an event. After SIGUSR1, prints how many more signals that sends. */
static void count_events(void)
{
    unsigned total = 0;
    wait_for_event();
    host_ready();
    while (!host_is_done)
        host_compute(STEPS);
    mask_all(SIG_BLOCK);
    for (uint64_t last = used(), end = last + 20 * budget_ns; used() < last + budget_ns;) {
        host_compute(STEPS);
        unsigned count = take_events();
        total += count;
        last = count ? used() : last;
        host_require(last < end, "signals without end");
    }
    printf("EVENTS %u\n", total);
}

/* CPU time that is not in the short steps of a loop was taken by interrupts and handlers. */
static void measure_gaps(void)
{
    uint64_t own = 0, began = used();
    while (used() - began < budget_ns) {
        for (uint64_t i = 0, last = clock_now(), now; i < STEPS; i++, last = now) {
            now = clock_now();
            own += now - last < MICROSECOND ? now - last : 0;
        }
    }
    printf("TAKEN %.2f\n", 100 - 100 * (double)own / (double)(used() - began));
}

static void spin_masked(void)
{
    mask_all(SIG_BLOCK);
    spin(budget_ns);
    mask_all(SIG_UNBLOCK);
}

static void *idle_thread(void *started)
{
    sem_post(started);
    while (pause())
        continue;
    return NULL;
}

/* With that many idle threads, makes a timer and queues a signal of its own. */
static void queue_own_signals(void)
{
    pthread_attr_t small;
    pthread_t thread;
    sem_t started;
    timer_t timer;
    sem_init(&started, false, 0);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)128 * 1024);
    for (unsigned long i = strtoul(argument, NULL, 10); i > 0; i--)
        host_require(pthread_create(&thread, &small, idle_thread, &started) == 0 &&
                         sem_wait(&started) == 0,
                     "a thread");
    signal(SIGRTMIN, count_urgent);
    host_require(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0, "timer_create");
    host_require(sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0, "sigqueue");
    spin(budget_ns);
}

static void refuse_tracers(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    spin(budget_ns);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"spin", just_spin},          {"mix", mix},
        {"sleep", sleep_often},       {"threads", run_threads},
        {"fork", run_child},          {"signal", use_the_signal},
        {"count", count_events},      {"exec", exec_with_signal_pending},
        {"after-exec", after_exec},   {"undumpable", refuse_tracers},
        {"gaps", measure_gaps},       {"masked", spin_masked},
        {"queue", queue_own_signals},
    };
    host_require(argc > 2, "usage");
    budget_ns = strtoull(argv[2], NULL, 10) * MILLISECOND;
    argument = argv[3];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        begin_thread();
        cases[i].run();
        printf("CPU %.4f\n", (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
        return host_finish();
    }
    host_require(false, "usage");
}

/* paced CASE FRAME_MICROSECONDS MILLISECONDS: a loop that a clock paces, for that much CPU time.
 * Of each frame's work, three quarters are in `heavy` and one in `light`. Prints their true shares
 * of all the CPU time that the process has used, and "CPU SECONDS". With AWAIT_SIGNAL set it says
 * "ready", and begins at SIGUSR1. */
#include "preload/wire/clock.h"
#include "tests/hosts/attach/host.h"

#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

static uint64_t frame_ns, heavy_ns, light_ns;
static unsigned steps = 10000; /* of computing between two readings of the clock */
static int timer, epoll;

static uint64_t used(void)
{
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static inline __attribute__((always_inline)) uint64_t work_until(uint64_t end_ns)
{
    uint64_t began = used(), now = began;
    for (; now < end_ns; now = used())
        host_compute(steps);
    return now - began;
}

static OWN_FRAME void heavy(uint64_t end_ns)
{
    heavy_ns += work_until(end_ns);
}

static OWN_FRAME void light(uint64_t end_ns)
{
    light_ns += work_until(end_ns);
}

static void work(uint64_t from_ns, uint64_t length_ns)
{
    heavy(from_ns + length_ns * 3 / 4);
    light(from_ns + length_ns);
}

static void await_frame(void)
{
    uint64_t expiries;
    host_require(read(timer, &expiries, sizeof expiries) > 0, "the timer");
}

static void by_timer(void)
{
    await_frame();
    work(used(), frame_ns * 2 / 5);
}

/* Is hardly ever in the kernel, even where reading the clock is slow. */
static void by_timer_in_user_code(void)
{
    steps = 200000;
    by_timer();
}

/* Keeps up with its timer even on a busy machine. */
static void by_timer_briefly(void)
{
    await_frame();
    work(used(), frame_ns / 8);
}

/* Never sleeps. */
static void by_cpu_time(void)
{
    work(used() / frame_ns * frame_ns, frame_ns);
}

/* The same, and mostly in the kernel. */
static void by_polling(void)
{
    steps = 0;
    by_cpu_time();
}

/* One handler of 0.1 ms for each wake-up. */
static void by_epoll(void)
{
    static unsigned turn;
    struct epoll_event event;
    host_require(epoll_wait(epoll, &event, 1, -1) == 1, "epoll_wait");
    await_frame();
    (++turn % 4 ? heavy : light)(used() + 100 * MICROSECOND);
}

/* Keeps step with nothing: rounds of any length, and sleeps too. */
static void at_random(void)
{
    static unsigned seed = 1;
    struct timespec nap = clock_timespec((uint64_t)rand_r(&seed) % frame_ns);
    work(used(), (uint64_t)rand_r(&seed) % (2 * frame_ns));
    if (rand_r(&seed) % 4 == 0)
        host_require(nanosleep(&nap, NULL) == 0, "nanosleep");
}

static void *run_heavy(void *length_ns)
{
    heavy(used() + *(uint64_t *)length_ns);
    return NULL;
}

/* `heavy` has a new thread in each frame. */
static void in_threads(void)
{
    static unsigned seed = 1;
    uint64_t length_ns = frame_ns / 2 + (uint64_t)rand_r(&seed) % frame_ns;
    pthread_t thread;
    host_require(pthread_create(&thread, NULL, run_heavy, &length_ns) == 0, "a thread");
    pthread_join(thread, NULL);
    light(used() + length_ns / 3);
}

static void run(void (*frame)(void), uint64_t budget_ns)
{
    struct timespec period = clock_timespec(frame_ns);
    uint64_t began = 0, spent = 0;
    if (getenv("AWAIT_SIGNAL")) {
        host_ready();
        while (!host_is_done)
            usleep(1000);
        began = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    }
    timer = timerfd_create(CLOCK_MONOTONIC, 0);
    epoll = epoll_create1(0);
    timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    epoll_ctl(epoll, EPOLL_CTL_ADD, timer, &(struct epoll_event){.events = EPOLLIN});
    while (heavy_ns + light_ns < budget_ns)
        frame();
    spent = clock_read(CLOCK_PROCESS_CPUTIME_ID) - began;
    printf("TRUTH heavy %.2f\nTRUTH light %.2f\nCPU %.4f\n",
           100.0 * (double)heavy_ns / (double)spent, 100.0 * (double)light_ns / (double)spent,
           (double)spent / SECOND);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*frame)(void);
    } cases[] = {{"timer", by_timer},     {"brief", by_timer_briefly},
                 {"cpu", by_cpu_time},    {"polling", by_polling},
                 {"epoll", by_epoll},     {"random", at_random},
                 {"threads", in_threads}, {"user", by_timer_in_user_code}};
    host_require(argc == 4, "usage");
    frame_ns = strtoull(argv[2], NULL, 10) * MICROSECOND;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        run(cases[i].frame, strtoull(argv[3], NULL, 10) * MILLISECOND);
        return host_finish();
    }
    host_require(false, "usage");
}

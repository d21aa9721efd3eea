/* blocked CALL MILLISECONDS: makes one blocking call again and again, and checks that it neither
 * fails nor returns early. Those with no timeout are released by a child process. */
#include "preload/wire/clock.h"
#include "tests/hosts/attach/host.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static int milliseconds;

static bool in_sleep(void)
{
    return usleep((useconds_t)milliseconds * 1000) == 0;
}

static bool in_poll(void)
{
    return poll(NULL, 0, milliseconds) == 0;
}

static bool in_epoll_wait(void)
{
    struct epoll_event event;
    int epoll = epoll_create1(0), count = epoll_wait(epoll, &event, 1, milliseconds);
    return close(epoll) == 0 && count == 0;
}

static bool in_epoll_pwait2(void)
{
    struct epoll_event event;
    struct timespec timeout = clock_timespec((uint64_t)milliseconds * MILLISECOND);
    int epoll = epoll_create1(0);
    long count = syscall(SYS_epoll_pwait2, epoll, &event, 1, &timeout, NULL, 0L);
    return close(epoll) == 0 && count == 0;
}

static bool in_recv(void)
{
    const struct timeval timeout = {milliseconds / 1000, milliseconds % 1000 * 1000L + 9000};
    int ends[2];
    char byte;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    bool timed_out = recv(ends[0], &byte, 1, 0) == -1 && errno == EAGAIN;
    return close(ends[0]) == 0 && close(ends[1]) == 0 && timed_out;
}

static bool in_condition(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    struct timespec end = clock_timespec(clock_now() + (uint64_t)milliseconds * MILLISECOND);
    pthread_mutex_lock(&mutex);
    int result = pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, &end);
    return pthread_mutex_unlock(&mutex) == 0 && result == ETIMEDOUT;
}

/* More than a pipe holds: a write that is interrupted half way returns short. */
static bool through_pipe(bool is_writer)
{
    static char bytes[256 * 1024];
    int ends[2];
    host_require(pipe(ends) == 0, "pipe");
    pid_t child = fork();
    if (child == 0) {
        close(ends[is_writer]);
        in_sleep();
        while (is_writer && read(ends[0], bytes, sizeof bytes) > 0) {
        }
        _exit(!is_writer && write(ends[1], bytes, 1) != 1);
    }
    bool is_whole = is_writer ? write(ends[1], bytes, sizeof bytes) == sizeof bytes
                              : read(ends[0], bytes, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return wait(NULL) == child && is_whole;
}

static bool in_read(void)
{
    return through_pipe(false);
}

static bool in_write(void)
{
    return through_pipe(true);
}

/* Small writes, until the terminal is full and one of them has to wait half way. */
static bool in_terminal_write(void)
{
    static char bytes[3000];
    int screen = posix_openpt(O_RDWR | O_NOCTTY);
    host_require(screen >= 0 && unlockpt(screen) == 0, "a terminal");
    int terminal = open(ptsname(screen), O_WRONLY | O_NOCTTY);
    pid_t child = fork();
    if (child == 0) {
        close(terminal);
        in_sleep();
        while (read(screen, bytes, sizeof bytes) > 0) {
        }
        _exit(EXIT_SUCCESS);
    }
    bool is_whole = true;
    for (int i = 0; i < 100; i++)
        is_whole &= write(terminal, bytes, sizeof bytes) == sizeof bytes;
    close(terminal);
    close(screen);
    return wait(NULL) == child && is_whole;
}

static void do_nothing(int number)
{
    (void)number;
}

/* SIGUSR2 is blocked only by the call's own mask. */
static bool in_ppoll(void)
{
    sigset_t mask;
    struct timespec timeout = clock_timespec((uint64_t)milliseconds * MILLISECOND);
    sigfillset(&mask);
    signal(SIGUSR2, do_nothing);
    return ppoll(NULL, 0, &timeout, &mask) == 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*call)(void);
    } calls[] = {{"sleep", in_sleep},
                 {"poll", in_poll},
                 {"epoll_wait", in_epoll_wait},
                 {"epoll_pwait2", in_epoll_pwait2},
                 {"recv", in_recv},
                 {"read", in_read},
                 {"condition", in_condition},
                 {"write", in_write},
                 {"terminal", in_terminal_write},
                 {"ppoll", in_ppoll}};
    bool (*call)(void) = NULL;
    for (size_t i = 0; argc == 3 && i < sizeof calls / sizeof *calls; i++)
        if (strcmp(calls[i].name, argv[1]) == 0)
            call = calls[i].call;
    if (!call)
        return EXIT_FAILURE;
    milliseconds = (int)strtol(argv[2], NULL, 10);

    sigset_t pending;
    sigemptyset(&pending);
    sigaddset(&pending, SIGUSR1);
    sigprocmask(SIG_BLOCK, &pending, NULL);
    host_ready();
    do {
        uint64_t began = clock_now();
        host_require(call(), "the call failed");
        uint64_t took = (clock_now() - began) / MILLISECOND;
        host_require(took >= (uint64_t)milliseconds, "the call returned early");
        sigpending(&pending);
    } while (!sigismember(&pending, SIGUSR1));
    return host_finish();
}

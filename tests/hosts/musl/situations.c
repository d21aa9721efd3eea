/* situations CASE: a busy program in a place where musl differs from glibc. */
#include "tests/hosts/attach/host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static OWN_FRAME void busy(void)
{
    while (!host_is_done)
        host_compute(1000);
}

static void announce_and_work(void)
{
    host_ready();
    busy();
}

static OWN_FRAME int compare_numbers(const void *one, const void *other)
{
    host_compute(20);
    return *(const int *)one - *(const int *)other;
}

static OWN_FRAME void *sort_and_print(void *unused)
{
    int numbers[500];
    char text[64];
    while (!host_is_done) {
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
            numbers[i] = (int)(random() % 1000);
            snprintf(text, sizeof text, "%g", numbers[i] / 7.0);
            free(strdup(text));
        }
        qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare_numbers);
        usleep(100); /* a safe point */
    }
    return unused;
}

static void in_libc(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, sort_and_print, NULL);
    host_ready();
    sort_and_print(NULL);
    pthread_join(thread, NULL);
}

static OWN_FRAME int compare_slowly(const void *one, const void *other)
{
    announce_and_work();
    return one != other;
}

static void in_callback(void)
{
    qsort((int[2]){0}, 2, sizeof(int), compare_slowly);
}

static void *open_pipe(void *unused)
{
    dlopen("./pipe", RTLD_NOW);
    return unused;
}

/* dlopen has its lock while it reads. */
static void loader_locked(void)
{
    pthread_t thread;
    host_require(mkfifo("pipe", 0600) == 0, "a pipe");
    pthread_create(&thread, NULL, open_pipe, NULL);
    int writer = open("pipe", O_WRONLY);
    announce_and_work();
    close(writer);
    pthread_join(thread, NULL);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *take_mutex(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

/* Such a wait looks like one for a lock of libc's own. */
static void queueing(void)
{
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    pthread_create(&thread, NULL, take_mutex, NULL);
    in_callback();
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
}

static atomic_bool may_change;

static void *change_user(void *unused)
{
    while (!may_change)
        continue;
    host_require(setuid(getuid()) == 0, "setuid");
    return unused;
}

/* A change of user goes round the threads, each of which follows its maker. */
static void *hold_up_change(void *unused)
{
    const uint64_t own_signal = UINT64_C(1) << 33;
    pthread_t changing;
    pthread_create(&changing, NULL, change_user, NULL);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &own_signal, NULL, sizeof own_signal);
    may_change = true;
    for (uint64_t pending = 0; !(pending & own_signal);)
        syscall(SYS_rt_sigpending, &pending, sizeof pending);
    in_callback();
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &own_signal, NULL, sizeof own_signal);
    pthread_join(changing, NULL);
    return unused;
}

/* The first thread waits in musl's handler, and dlopen would need the changing thread's lock. */
static void changing_user(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, hold_up_change, NULL);
    busy();
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static const struct host_case cases[] = {
        {"in_libc", in_libc},   {"in_callback", in_callback},     {"loader_locked", loader_locked},
        {"queueing", queueing}, {"changing_user", changing_user}, {0}};
    return host_run_case(cases, argc, argv);
}

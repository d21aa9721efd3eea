/* The start and the naming of threads, and the end of the process. */
#include "preload/threads/threads.h"
#include "preload/hooks/hooks.h"
#include "preload/host/limits.h"
#include "preload/host/profile.h"
#include "preload/loader/next.h"
#include "preload/signal/process.h"

#include <errno.h>

/* Ends in a tail call, so it leaves no frame. A C11 thread's int comes back in the same register.
 */
static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    void *(*start)(void *) = thread->start;
    argument = thread->argument;
    threads_adopt(thread);
    errno = 0;
    return start(argument);
}

static struct thread *reserve(void *start, void *argument)
{
    int saved_errno = errno;
    struct thread *thread = !threads_declined && process_is_self() ? threads_reserve() : NULL;
    if (thread) {
        thread->start = start;
        thread->argument = argument;
        thread->blocks_signal = current_thread && current_thread->blocks_signal;
        thread->pretended_with = current_thread ? current_thread->pretended_with : 0;
    }
    errno = saved_errno;
    return thread;
}

HOOK int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *),
                        void *argument)
{
    struct thread *thread = reserve(start, argument);
    if (!thread)
        return NEXT(pthread_create)(id, attributes, start, argument);
    int status;
    do
        status = NEXT(pthread_create)(id, attributes, run_thread, thread);
    while (status == EAGAIN && limits_free_tasks());
    if (status != 0)
        threads_release(thread);
    return status;
}

HOOK int thrd_create(thrd_t *id, thrd_start_t start, void *argument)
{
    if (!NEXT(thrd_create)) /* before glibc 2.28 */
        return thrd_error;
    struct thread *thread = reserve(start, argument);
    if (!thread)
        return NEXT(thrd_create)(id, start, argument);
    int status;
    do
        status = NEXT(thrd_create)(id, (thrd_start_t)(void *)run_thread, thread);
    while (status == thrd_error && limits_free_tasks());
    if (status != thrd_success)
        threads_release(thread);
    return status;
}

HOOK int pthread_setname_np(pthread_t id, const char *name)
{
    if (!NEXT(pthread_setname_np)) /* before musl 1.1.16 */
        return ENOSYS;
    int status = NEXT(pthread_setname_np)(id, name);
    thread_name_changed();
    return status;
}

HOOK void _exit(int status)
{
    profile_exit();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

HOOK void _Exit(int status) __attribute__((alias("_exit"), nothrow, leaf));

/* prctl and syscall, by which a host enters a sandbox, names a thread, sets an action or calls exec
 * behind the C library's back. All else goes straight on, the library's own calls too. */
#include "preload/arch/self.h"
#include "preload/hooks/hooks.h"
#include "preload/host/seccomp.h"
#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/signal/signals.h"
#include "preload/signal/thread_name.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

/* Both are variadic, but only take integers, which travel as fixed arguments do. */
HOOK long hook_syscall(long number, long a, long b, long c, long d, long e,
                       long f) __asm__("syscall");
HOOK int hook_prctl(int option, long b, long c, long d, long e) __asm__("prctl");

/* An allocator may call these while it starts, before ours has, when dlsym would call it back. */
static long call_directly(long number, long a, long b, long c, long d, long e, long f)
{
    enum {
        LAST_ERRNO = 4095
    };
    long result = kernel_call(number, a, b, c, d, e, f);
    if (result >= 0 || result < -LAST_ERRNO)
        return result;
    errno = (int)-result;
    return -1;
}

static void expect_sandbox(bool is_strict, long program)
{
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (is_strict || program)
        seccomp_expect(is_strict ? 0 : (uint64_t)program);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
}

static void before_prctl(int option, long mode, long program)
{
    if (option == PR_SET_SECCOMP && (mode == SECCOMP_MODE_STRICT || mode == SECCOMP_MODE_FILTER))
        expect_sandbox(mode == SECCOMP_MODE_STRICT, program);
}

/* Libraries make calls that must fail, to learn what the kernel can do. */
static void before_seccomp(unsigned operation, unsigned flags, long program)
{
    if (operation == SECCOMP_SET_MODE_FILTER || (operation == SECCOMP_SET_MODE_STRICT && !flags))
        expect_sandbox(operation == SECCOMP_SET_MODE_STRICT, program);
}

static __attribute__((noinline)) void exchange_action(int number, const struct kernel_action *given,
                                                      struct kernel_action *old)
{
    struct sigaction action = {.sa_handler = given->handler, .sa_flags = (int)given->flags}, before;
    signals_add(&action.sa_mask, given->mask);
    action.sa_restorer = given->restorer;
    signals_exchange(number, &action, &before);
    if (old)
        *old = (struct kernel_action){before.sa_handler, (unsigned)before.sa_flags,
                                      before.sa_restorer, signals_of(&before.sa_mask)};
}

long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_rt_sigaction && b && d == sizeof(uint64_t) && signals_owns((int)a) &&
        process_is_self()) {
        exchange_action((int)a, (const void *)b, (void *)c);
        return 0;
    }
    if (number == SYS_execve)
        return exec_by_call(number, AT_FDCWD, (char *)a, (char **)b, (char **)c, 0);
    if (number == SYS_execveat)
        return exec_by_call(number, (int)a, (char *)b, (char **)c, (char **)d, (int)e);
    if (number == SYS_seccomp)
        before_seccomp((unsigned)a, (unsigned)b, c);
    else if (number == SYS_prctl)
        before_prctl((int)a, b, c);
    __typeof__(hook_syscall) *real = next_if_resolved(NEXT_syscall);
    real = real ? real : call_directly;
    if (number != SYS_prctl || (int)a != PR_SET_NAME)
        return real(number, a, b, c, d, e, f);
    long result = real(number, a, b, c, d, e, f);
    thread_name_changed();
    return result;
}

int hook_prctl(int option, long b, long c, long d, long e)
{
    before_prctl(option, b, c);
    __typeof__(hook_prctl) *real = next_if_resolved(NEXT_prctl);
    int result =
        real ? real(option, b, c, d, e) : (int)call_directly(SYS_prctl, option, b, c, d, e, 0);
    if (option == PR_SET_NAME)
        thread_name_changed();
    return result;
}

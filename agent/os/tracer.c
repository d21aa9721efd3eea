#include "agent/os/tracer.h"

#include "agent/os/seccomp.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct job {
    void (*work)(void *context);
    void *context;
};

static int run_job(void *argument)
{
    const struct job *job = argument;
    setpgid(0, 0);
    job->work(job->context);
    return 0;
}

bool tracer_run(void (*work)(void *context), void *context)
{
    static _Alignas(16) char stack[1024 * 1024];
    struct job job = {work, context};
    sigset_t all, before;
    seccomp_allows(SYS_ptrace); /* not while a thread is held */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    int status = -1;
    pid_t helper = clone(run_job, stack + sizeof stack, CLONE_VM | CLONE_FILES, &job);
    /* It has our thread's own variables meanwhile, so we only make plain system calls. A stop of
     * our group may reach it just as it leaves, and then no SIGCONT would. */
    while (helper > 0 && syscall(SYS_wait4, helper, &status, __WALL | WUNTRACED, NULL) == helper &&
           WIFSTOPPED(status))
        kill(helper, SIGCONT);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status == 0;
}

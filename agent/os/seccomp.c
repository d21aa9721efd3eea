#include "agent/os/seccomp.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum verdict {
    UNTRIED,
    ALLOWED,
    FORBIDDEN,
};

enum {
    CALL_COUNT = 1024
};

/* The child has no exit signal, so its status is kept even if SIGCHLD is ignored. */
static enum verdict try_call(long call)
{
    if (prctl(PR_GET_SECCOMP) == 0)
        return ALLOWED;
    int status = 0;
    pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        signal(SIGSYS, SIG_DFL);
        syscall(call, -1L, -1L, -1L, -1L, -1L, -1L);
        _exit(errno == EPERM || errno == ENOSYS);
    }
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) != child)
        return UNTRIED;
    return status == 0 ? ALLOWED : FORBIDDEN;
}

bool seccomp_allows(long call)
{
    static enum verdict verdicts[CALL_COUNT];
    if (verdicts[call] == UNTRIED)
        verdicts[call] = try_call(call);
    return verdicts[call] == ALLOWED;
}

/* Preloaded into luasamp. Counts the ptrace calls from the first that changes a thread's registers,
 * and before call number DIE_AT kills both luasamp and the process that it injects from; with
 * DIE_ALONE, only luasamp. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SET_REGISTERS = 13
};

static pid_t agent;

__attribute__((constructor)) static void on_load(void)
{
    agent = getpid();
}

long ptrace(int request, pid_t tid, void *address, void *data)
{
    static long count;
    const char *fatal = getenv("DIE_AT");
    count += count || request == SET_REGISTERS;
    if (fatal && count == strtol(fatal, NULL, 10)) {
        kill(agent, SIGKILL);
        if (!getenv("DIE_ALONE"))
            kill(getpid(), SIGKILL);
    }
    return ((__typeof__(&ptrace))dlsym(RTLD_NEXT, "ptrace"))(request, tid, address, data);
}

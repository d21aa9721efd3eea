/* What happens when the library is loaded, and when the program ends. */
#include "preload/calibrate/calibrate.h"
#include "preload/hooks/hooks.h"
#include "preload/host/limits.h"
#include "preload/host/preloading.h"
#include "preload/host/session.h"
#include "preload/loader/next.h"
#include "preload/loader/unwinder.h"
#include "preload/signal/process.h"
#include "preload/signal/signals.h"
#include "preload/start/join.h"
#include "preload/threads/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>

extern const char luasamp_is_agent __attribute__((weak, visibility("default")));

__attribute__((visibility("default"))) const char luasamp_version[] = LUASAMP_VERSION;

/* An injected library is not among the program's own. */
static bool is_preloaded(void)
{
    void *symbol = next_global("luasamp_version");
    Dl_info found, own;
    return symbol && dladdr(symbol, &found) && dladdr((void *)is_preloaded, &own) &&
           found.dli_fbase == own.dli_fbase;
}

/* Without stdio. */
static void complain(const char *text)
{
    static const char before[] = "luasamp: ", after[] = "; the program runs unprofiled\n";
    struct iovec parts[] = {{(char *)before, sizeof before - 1},
                            {(char *)text, strlen(text)},
                            {(char *)after, sizeof after - 1}};
    if (writev(STDERR_FILENO, parts, 3) < 0)
        return;
}

static bool join(const char *session)
{
    struct membership membership;
    const char *problem = NULL;
    preloading_start();
    /* When pid 1 ends, the kernel kills the sidecar. */
    if (getpid() == 1)
        process.before_fatal_fault = profile_exit;
    enum join_result result =
        session ? join_session(session, &membership) : sidecar_start(&membership, &problem);
    if (result == JOIN_DONE)
        problem = profile_start(&membership, hooks_bind);
    else if (!session)
        session_forgo();
    preloading_remember_session();
    if (result == JOIN_DONE && !problem)
        limits_check_address_space();
    if (result == JOIN_OTHER_VERSION)
        problem = "libluasamp.so and luasamp are of different versions";
    if (problem && result != JOIN_DECLINED)
        complain(problem);
    return result == JOIN_DONE && !problem;
}

static void report_facts(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    int fd = (int)strtol(session_variable(CALIBRATE_VARIABLE), NULL, 10);
    for (uint32_t i = 0; i < count && calibrate_report(memory, &modules[i], fd); i++)
        continue;
}

__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;
    next_resolve_all();
    const char *session = session_variable(SESSION_VARIABLE);
    const char *report_to = session_variable(CALIBRATE_VARIABLE);
    /* A set-user-id program must not write where its caller's variables say. */
    bool is_wanted = !&luasamp_is_agent && !getauxval(AT_SECURE) &&
                     (report_to || !session_is_renounced(session)) && is_preloaded();
    if (is_wanted && libc_is_foreign()) {
        static const char *const advice[] = {
            [LIBC_GLIBC] = "this program uses glibc, so preload " LIBC_GLIBC_LIBRARY " instead",
            [LIBC_MUSL] = "this program uses musl, so preload " LIBC_MUSL_LIBRARY " instead"};
        complain(advice[LIBC_OTHER]);
        is_wanted = false;
    }
    if (is_wanted && report_to) {
        signals_take(SIGURG, NEXT(sigaction)); /* so that reading needs no system call */
        unwinder_start();
        loaded_start(report_facts);
        syscall(SYS_exit_group, 0);
    }
    if (!is_wanted || !join(session))
        threads_declined = true;
    errno = saved_errno;
}

__attribute__((destructor)) static void on_unload(void)
{
    profile_exit();
}

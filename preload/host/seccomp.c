#include "preload/host/seccomp.h"

#include "preload/arch/self.h"
#include "preload/host/preloading.h"
#include "preload/host/profile.h"
#include "preload/host/seccomp_filter.h"
#include "preload/host/session.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/sampler.h"
#include "preload/signal/signals.h"
#include "preload/threads/threads.h"
#include "preload/wire/clock.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HANDLER_PATIENCE SECOND
#define END UINT32_MAX

/* The library's system calls: those that must succeed, those that may fail, and those that only a
 * starting program makes. */
static const uint32_t essential[] = {SYS_rt_sigreturn, SYS_rt_sigaction,  SYS_rt_sigprocmask,
                                     SYS_sigaltstack,  SYS_getpid,        SYS_gettid,
                                     SYS_timer_create, SYS_timer_settime, SYS_timer_delete,
                                     SYS_mmap,         SYS_clock_gettime, END};
static const uint32_t optional[] = {SYS_process_vm_readv,
                                    SYS_rt_tgsigqueueinfo,
                                    SYS_rt_sigqueueinfo,
                                    SYS_rt_sigtimedwait,
                                    SYS_clock_getres,
                                    SYS_getrusage,
                                    SYS_clock_nanosleep,
                                    SYS_prlimit64,
                                    SYS_sched_yield,
                                    SYS_mprotect,
                                    SYS_getppid,
                                    SYS_munmap,
                                    SYS_getcpu,
                                    SYS_tgkill,
                                    SYS_prctl,
                                    SYS_futex,
                                    SYS_clone,
                                    SYS_wait4,
                                    CPU_CALL_ALARM,
                                    SYS_kill,
                                    END};
static const uint32_t joining[] = {
    SYS_socket,        SYS_connect, SYS_sendto,     SYS_recvmsg, SYS_getsockopt, CPU_CALL_POLL,
    CPU_CALL_READLINK, SYS_getcwd,  SYS_setsockopt, SYS_madvise, SYS_newfstatat, CPU_CALL_ACCESS,
    SYS_openat,        SYS_pread64, SYS_close,      END};

static bool permits(struct memory *memory, uint64_t program, const uint32_t *calls, bool may_fail)
{
    for (; *calls != END; calls++) {
        uint32_t action = seccomp_filter_action(memory, program, *calls);
        if (action != SECCOMP_RET_ALLOW && (action != SECCOMP_RET_ERRNO || !may_fail))
            return false;
    }
    return true;
}

/* The mask shows it from the signal's delivery to the last system call; `busy` only in between. */
static bool is_in_handler(const struct thread *thread)
{
    static const char label[] = "SigBlk:";
    const uint64_t spared = SIGNALS_FAULTS | signals_bit(SIGKILL) | signals_bit(SIGSTOP);
    char text[2048];
    snprintf(text, sizeof text, "/proc/self/task/%d/status", thread->tid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return thread->busy;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    const char *line = strstr(text, label);
    return thread->busy || (line && !~(strtoull(line + sizeof label, NULL, 16) | spared));
}

static void await_handlers(void)
{
    const struct timespec moment = clock_timespec(100 * MICROSECOND);
    uint64_t deadline = clock_now() + HANDLER_PATIENCE;
    for (const struct thread *thread = threads_blocks; thread; thread = thread->next)
        while (thread != current_thread && threads_is_live(thread) && is_in_handler(thread) &&
               clock_now() < deadline)
            nanosleep(&moment, NULL);
}

static void withdraw(void)
{
    emit_warning(
        "a process has put itself under a seccomp filter that forbids system calls which "
        "sampling needs, and is not sampled from there on; try `luasamp record --engine ptrace`");
    profile_exit();
    profile_stop();
    threads_declined = true;
    process.is_confined = true;
    signals_mute();
    await_handlers();
    signals_give_back();
}

void seccomp_expect(uint64_t program)
{
    struct memory memory = {0};
    if (!signals_sampling() || process.is_confined)
        return;
    memory.guarded = program && sampler_can_guard();
    bool may_stay = program && permits(&memory, program, essential, false) &&
                    permits(&memory, program, optional, true);
    if (!may_stay || !permits(&memory, program, joining, true)) {
        session_renounce();
        preloading_is_forbidden = true;
    }
    if (!may_stay && process_is_self())
        withdraw();
}

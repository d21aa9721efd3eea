#include "preload/wire/system_calls.h"

#include "preload/arch/self.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

// clang-format off
#define CALL(name) #name, SYS_##name
#define IS(value) {(value), UINT32_MAX}
#define READS_ONLY {O_RDONLY, O_ACCMODE | O_CREAT | O_TRUNC | O_APPEND}
#define PACKETS {SOCK_SEQPACKET, ~(uint32_t)(SOCK_CLOEXEC | SOCK_NONBLOCK)}

enum {
    SAMPLING = CALLS_SAMPLING,
    JOINING = CALLS_JOINING,
    LOADING = CALLS_LOADING,
    BORROWING = CALLS_BORROWING,
    FORKING = CALLS_FORKING,
};

const struct system_call system_calls[] = {
    {CALL(rt_sigreturn), .needed_for = SAMPLING | BORROWING},
    {CALL(rt_sigprocmask), .needed_for = SAMPLING | BORROWING},
    {CALL(getpid), .needed_for = SAMPLING | BORROWING},
    {CALL(gettid), .needed_for = SAMPLING | BORROWING},
    {CALL(tgkill), .needed_for = BORROWING, .tried_for = SAMPLING},
    {CALL(tkill), .needed_for = BORROWING},
    {CALL(restart_syscall), .needed_for = BORROWING},
    {CALL(rt_sigaction), .needed_for = SAMPLING},
    {CALL(sigaltstack), .needed_for = SAMPLING},
    {CALL(timer_create), .needed_for = SAMPLING},
    {CALL(timer_settime), .needed_for = SAMPLING},
    {CALL(timer_delete), .needed_for = SAMPLING},
    {CALL(timer_gettime), .tried_for = LOADING},
    {CALL(clock_gettime), .needed_for = SAMPLING},
    {CALL(mmap), .needed_for = SAMPLING, .arguments[2] = IS(PROT_READ | PROT_WRITE)},
    {CALL(mmap), .needed_for = LOADING, .arguments[2] = IS(PROT_READ | PROT_EXEC)},
    {CALL(mmap), .needed_for = LOADING, .tried_for = SAMPLING, .arguments[2] = {0, ~(uint32_t)PROT_READ}},
    {CALL(mprotect), .needed_for = LOADING, .tried_for = SAMPLING,
     .arguments[2] = {0, ~(uint32_t)(PROT_READ | PROT_WRITE)}},
    {CALL(munmap), .tried_for = SAMPLING},
    {CALL(madvise), .tried_for = JOINING, .arguments[2] = IS(MADV_DONTDUMP)},
    {CALL(brk), .tried_for = LOADING},
    {CALL(process_vm_readv), .tried_for = SAMPLING},
    {CALL(rt_tgsigqueueinfo), .tried_for = SAMPLING},
    {CALL(rt_sigqueueinfo), .tried_for = SAMPLING},
    {CALL(rt_sigtimedwait), .tried_for = SAMPLING},
    {CALL(kill), .tried_for = SAMPLING},
    {CALL(clock_getres), .tried_for = SAMPLING},
    {CALL(clock_nanosleep), .tried_for = SAMPLING},
    {CALL(getrusage), .tried_for = SAMPLING},
    {CALL(prlimit64), .tried_for = SAMPLING, .arguments = {IS(0), {0}, IS(0)}},
    {CALL(sched_yield), .tried_for = SAMPLING},
    {CALL(getppid), .tried_for = SAMPLING},
    {CALL(getcpu), .tried_for = SAMPLING},
    {CALL(futex), .tried_for = SAMPLING},
    {CALL(prctl), .tried_for = SAMPLING, .arguments[0] = IS(PR_GET_NAME)},
    {CALL(prctl), .tried_for = SAMPLING, .arguments[0] = IS((uint32_t)PR_SET_PTRACER)},
    {CALL(prctl), .tried_for = SAMPLING, .arguments[0] = IS(PR_SET_DUMPABLE)},
    {CALL(clone), .tried_for = SAMPLING, .arguments[0] = IS(0)},
    {CALL(clone), .needed_for = FORKING, .arguments[0] = IS(CLONE_FILES | CLONE_PTRACE)},
    {CALL(wait4), .needed_for = FORKING, .tried_for = SAMPLING},
    {"alarm", CPU_CALL_ALARM, .tried_for = SAMPLING},
    {CALL(socket), .tried_for = JOINING, .arguments = {IS(AF_UNIX), PACKETS, IS(0)}},
    {CALL(socketpair), .tried_for = LOADING, .arguments = {IS(AF_UNIX), PACKETS, IS(0)}},
    {CALL(connect), .tried_for = JOINING},
    {CALL(sendto), .tried_for = JOINING},
    {CALL(recvmsg), .needed_for = LOADING, .tried_for = JOINING},
    {CALL(getsockopt), .tried_for = JOINING, .arguments[1] = IS(SOL_SOCKET)},
    {CALL(setsockopt), .tried_for = JOINING, .arguments[1] = IS(SOL_SOCKET)},
    {"poll", CPU_CALL_POLL, .tried_for = JOINING},
    {"readlink", CPU_CALL_READLINK, .tried_for = JOINING},
    {"access", CPU_CALL_ACCESS, .tried_for = JOINING},
    {CALL(getcwd), .tried_for = JOINING},
    {CALL(newfstatat), .tried_for = JOINING},
    {CALL(fstat), .tried_for = JOINING},
    {CALL(openat), .needed_for = LOADING, .tried_for = JOINING, .arguments[2] = READS_ONLY},
#ifdef SYS_open /* what musl and older glibc use instead, where there is a choice */
    {CALL(open), .tried_for = JOINING, .arguments[1] = READS_ONLY},
    {CALL(stat), .tried_for = JOINING},
    {CALL(lstat), .tried_for = JOINING},
    {CALL(getrlimit), .tried_for = JOINING},
    {CALL(nanosleep), .tried_for = LOADING},
#endif
    {CALL(read), .needed_for = LOADING, .tried_for = JOINING},
    {CALL(pread64), .tried_for = JOINING},
    {CALL(close), .needed_for = LOADING, .tried_for = JOINING},
    {CALL(fcntl), .tried_for = LOADING},
    {CALL(memfd_create), .tried_for = LOADING},
    {CALL(getrandom), .tried_for = LOADING},
    /* An old glibc's libpthread starts as the library brings it in. */
    {CALL(set_tid_address), .tried_for = LOADING},
    {CALL(set_robust_list), .tried_for = LOADING},
    {CALL(membarrier), .tried_for = LOADING},
    {0},
};
// clang-format on

const struct system_call *system_call_barred(const struct filter_program *program,
                                             unsigned purposes)
{
    for (const struct system_call *call = system_calls; call->name; call++) {
        if (!((call->needed_for | call->tried_for) & purposes))
            continue;
        enum filter_outcome outcome = filter_outcome(program, call->number, call->arguments);
        if (outcome == FILTER_HARMS || (outcome == FILTER_REFUSES && call->needed_for & purposes))
            return call;
    }
    return NULL;
}

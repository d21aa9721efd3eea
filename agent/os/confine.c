#include "agent/os/confine.h"

#include "agent/arch/cpu.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define OPENING(call, flags_argument)                                                              \
    {                                                                                              \
        call, flags_argument, O_ACCMODE | O_CREAT | O_TRUNC                                        \
    }

/* clang-format off */
static const uint16_t harmless[] = {
    SYS_read, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_close, SYS_dup, SYS_dup3,
    SYS_pipe2, SYS_ppoll, SYS_memfd_create, SYS_ftruncate,
    SYS_fstat, SYS_newfstatat, SYS_getcwd, SYS_getdents64,
    SYS_mmap, SYS_munmap, SYS_mprotect, SYS_mremap, SYS_madvise, SYS_mincore, SYS_msync, SYS_brk,
    SYS_process_vm_readv,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigtimedwait, SYS_sigaltstack,
    SYS_setitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_delete,
    SYS_clock_gettime, SYS_gettimeofday, SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall,
    SYS_execve, SYS_clone, SYS_wait4, SYS_waitid, SYS_exit, SYS_exit_group, SYS_futex,
    SYS_sched_yield, SYS_sched_getaffinity, SYS_set_tid_address, SYS_set_robust_list,
    SYS_prctl, SYS_getrlimit, SYS_setrlimit,
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getrandom, SYS_uname, SYS_sysinfo, CPU_HARMLESS_CALLS
};
/* clang-format on */

/* Harmless if these bits of one argument are clear. */
static const struct {
    uint16_t call, argument;
    uint32_t bits;
} guarded[] = {{SYS_prlimit64, 0, UINT32_MAX}, OPENING(SYS_openat, 2), CPU_OPENING_CALLS(OPENING)};

#define LOAD(offset) (struct sock_filter) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(offset))
#define SKIP(test, value, if_so, if_not)                                                           \
    (struct sock_filter) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, if_so, if_not)
#define ANSWER(action) (struct sock_filter) BPF_STMT(BPF_RET | BPF_K, action)

static bool filter_calls(void)
{
    struct sock_filter code[5 + 2 * COUNT(harmless) + 5 * COUNT(guarded)], *at = code;
    *at++ = LOAD(offsetof(struct seccomp_data, arch));
    *at++ = SKIP(BPF_JEQ, CPU_AUDIT_ARCH, 1, 0);
    *at++ = ANSWER(SECCOMP_RET_ERRNO | ENOSYS);
    *at++ = LOAD(offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < COUNT(harmless); i++) {
        *at++ = SKIP(BPF_JEQ, harmless[i], 0, 1);
        *at++ = ANSWER(SECCOMP_RET_ALLOW);
    }
    for (size_t i = 0; i < COUNT(guarded); i++) {
        *at++ = SKIP(BPF_JEQ, guarded[i].call, 0, 4);
        *at++ = LOAD(offsetof(struct seccomp_data, args) + guarded[i].argument * sizeof(uint64_t));
        *at++ = SKIP(BPF_JSET, guarded[i].bits, 0, 1);
        *at++ = ANSWER(SECCOMP_RET_ERRNO | EACCES);
        *at++ = ANSWER(SECCOMP_RET_ALLOW);
    }
    *at = ANSWER(SECCOMP_RET_ERRNO | ENOSYS);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(code), code}) == 0;
}

/* An inherited filter may kill for capset, so that is left out where there is nothing to drop. */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3], none[COUNT(held)] = {0};
    return (syscall(SYS_capget, &header, held) == 0 && memcmp(held, none, sizeof held) == 0) ||
           syscall(SYS_capset, &header, none) == 0;
}

bool confine_to_user(uid_t uid, gid_t gid)
{
    return setgroups(0, NULL) == 0 && setresgid(gid, gid, gid) == 0 &&
           setresuid(uid, uid, uid) == 0;
}

bool confine_self(uid_t uid, gid_t gid)
{
    if (geteuid() == 0 && uid != 0 && !confine_to_user(uid, gid))
        return false;
    return setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 && drop_capabilities() &&
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && filter_calls();
}

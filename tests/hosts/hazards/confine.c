/* `confine PROFILE COMMAND...` runs a command under a restriction that deployments use.
 *
 *   docker      the calls of Docker's default profile; others fail with EPERM
 *   docker-20   the same as of Docker 20.10, which lacks process_vm_readv and its twin
 *   systemd     SystemCallFilter=@system-service; others kill
 *   hardened    the same, less @privileged and @resources
 *   common      only what docker and systemd both allow; others kill
 *   mdwe        MemoryDenyWriteExecute, by seccomp
 *   mdwe-prctl  the same by prctl, where the kernel has that
 *   inet-only   RestrictAddressFamilies, without AF_UNIX
 *   nnp         NoNewPrivileges
 *
 * The variable ALSO names further calls to allow. */
#include <errno.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    NAMESPACE_FLAGS = 0x7e020000,
    SET_MDWE = 65,
    EXIT_NOT_CONFINED = 99,
};

static const char in_both[] =
    "accept accept4 access alarm arch_prctl bind brk capget capset chdir chmod chown clock_getres "
    "clock_gettime clock_nanosleep close close_range connect copy_file_range creat dup dup2 dup3 "
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "execve execveat exit exit_group faccessat faccessat2 fadvise64 fallocate fchdir fchmod "
    "fchmodat fchown fchownat fcntl fdatasync fgetxattr flistxattr flock fork fremovexattr "
    "fsetxattr fstat fstatfs fsync ftruncate futex futex_waitv futimesat get_robust_list "
    "get_thread_area getcpu getcwd getdents getdents64 getegid geteuid getgid getgroups getitimer "
    "getpeername getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid "
    "getrlimit getrusage getsid getsockname getsockopt gettid gettimeofday getuid getxattr "
    "inotify_add_watch inotify_init inotify_init1 inotify_rm_watch io_cancel io_destroy "
    "io_getevents io_pgetevents io_setup io_submit ioctl ioprio_get ioprio_set kill lchown "
    "lgetxattr link linkat listen listxattr llistxattr lremovexattr lseek lsetxattr lstat madvise "
    "membarrier memfd_create mkdir mkdirat mknod mknodat mlock mlock2 mlockall mmap mprotect "
    "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink mremap msgctl msgget "
    "msgrcv msgsnd msync munlock munlockall munmap name_to_handle_at nanosleep newfstatat open "
    "openat openat2 pause personality pidfd_open pidfd_send_signal pipe pipe2 poll ppoll prctl "
    "pread64 preadv preadv2 prlimit64 process_vm_readv process_vm_writev pselect6 pwrite64 "
    "pwritev pwritev2 read readahead readlink readlinkat readv recvfrom recvmmsg recvmsg "
    "remap_file_pages removexattr rename renameat renameat2 restart_syscall rmdir rseq "
    "rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn rt_sigsuspend "
    "rt_sigtimedwait rt_tgsigqueueinfo sched_get_priority_max sched_get_priority_min "
    "sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval "
    "sched_setaffinity sched_setattr sched_setparam sched_setscheduler sched_yield select semctl "
    "semget semop semtimedop sendfile sendmmsg sendmsg sendto set_robust_list set_thread_area "
    "set_tid_address setfsgid setfsuid setgid setgroups setitimer setpgid setpriority setregid "
    "setresgid setresuid setreuid setrlimit setsid setsockopt setuid setxattr shmat shmctl shmdt "
    "shmget shutdown sigaltstack signalfd signalfd4 socket socketpair splice stat statfs statx "
    "symlink symlinkat sync sync_file_range syncfs sysinfo tee tgkill time timer_create "
    "timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime "
    "timerfd_settime times tkill truncate umask uname unlink unlinkat utime utimensat utimes "
    "vfork vmsplice wait4 waitid write writev ";

static const char docker_only[] =
    "adjtimex landlock_add_rule landlock_create_ruleset landlock_restrict_self mincore modify_ldt "
    "pkey_alloc pkey_free pkey_mprotect ptrace seccomp ";

static const char systemd_only[] =
    "add_key clone clone3 epoll_ctl_old epoll_wait_old fchmodat2 get_mempolicy io_uring_enter "
    "io_uring_register io_uring_setup kcmp keyctl mbind migrate_pages move_pages process_madvise "
    "request_key set_mempolicy set_mempolicy_home_node setns unshare userfaultfd ";

static const char privileged_or_resources[] =
    "capset chown fchown fchownat ioprio_set lchown mbind migrate_pages move_pages "
    "sched_setaffinity sched_setattr sched_setparam sched_setscheduler set_mempolicy "
    "set_mempolicy_home_node setfsuid setgroups setpriority setresuid setreuid setrlimit setuid ";

static scmp_filter_ctx add(scmp_filter_ctx filter, uint32_t action, const char *names)
{
    char *copy = strdup(names ? names : "");
    for (char *name = strtok(copy, " "); name; name = strtok(NULL, " "))
        seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(name), 0);
    free(copy);
    return filter;
}

static scmp_filter_ctx allow_list(uint32_t otherwise, const char *more)
{
    scmp_filter_ctx filter = add(seccomp_init(otherwise), SCMP_ACT_ALLOW, in_both);
    return add(add(filter, SCMP_ACT_ALLOW, more), SCMP_ACT_ALLOW, getenv("ALSO"));
}

static bool load_with_plain_clone(scmp_filter_ctx filter)
{
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                     SCMP_A0(SCMP_CMP_MASKED_EQ, NAMESPACE_FLAGS, 0));
    return seccomp_load(add(filter, SCMP_ACT_ERRNO(ENOSYS), "clone3")) == 0;
}

static bool deny_write_execute(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mmap), 1,
                     SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC | PROT_WRITE, PROT_EXEC | PROT_WRITE));
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mprotect), 1,
                     SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC));
    return seccomp_load(filter) == 0;
}

static bool deny_local_sockets(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), 1,
                     SCMP_A0(SCMP_CMP_EQ, AF_UNIX));
    return seccomp_load(filter) == 0;
}

static bool confine(const char *profile)
{
    if (strcmp(profile, "docker-20") == 0 &&
        seccomp_load(add(seccomp_init(SCMP_ACT_ALLOW), SCMP_ACT_ERRNO(EPERM),
                         "process_vm_readv process_vm_writev")) != 0)
        return false;
    if (strcmp(profile, "docker") == 0 || strcmp(profile, "docker-20") == 0)
        return load_with_plain_clone(allow_list(SCMP_ACT_ERRNO(EPERM), docker_only));
    if (strcmp(profile, "common") == 0)
        return load_with_plain_clone(allow_list(SCMP_ACT_KILL_PROCESS, NULL));
    if (strcmp(profile, "systemd") == 0)
        return seccomp_load(allow_list(SCMP_ACT_KILL_PROCESS, systemd_only)) == 0;
    if (strcmp(profile, "hardened") == 0)
        return seccomp_load(add(seccomp_init(SCMP_ACT_ALLOW), SCMP_ACT_KILL_PROCESS,
                                privileged_or_resources)) == 0 &&
               seccomp_load(allow_list(SCMP_ACT_KILL_PROCESS, systemd_only)) == 0;
    if (strcmp(profile, "mdwe-prctl") == 0)
        return prctl(SET_MDWE, 1L, 0L, 0L, 0L) == 0 || deny_write_execute();
    if (strcmp(profile, "mdwe") == 0)
        return deny_write_execute();
    if (strcmp(profile, "inet-only") == 0)
        return deny_local_sockets();
    return strcmp(profile, "nnp") == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0;
}

int main(int argc, char **argv)
{
    if (argc < 3 || !confine(argv[1])) {
        fputs("confine: no such profile, or it cannot be entered\n", stderr);
        return EXIT_NOT_CONFINED;
    }
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return EXIT_NOT_CONFINED;
}

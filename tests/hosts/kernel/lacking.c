/* `lacking FEATURE COMMAND...` runs a command as on a kernel without that feature: a system call's
 * name, `seals`, `locks`, `masks` (ptrace's), or `newer` for all that came after Linux 3.17. */
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LAST_CALL = 511,
    GET_FILTER = 0x420c,
};

static bool refuse(scmp_filter_ctx filter, int call)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), call, 0) == 0;
}

static bool refuse_command(scmp_filter_ctx filter, uint64_t command)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SYS_fcntl, 1,
                            SCMP_A1(SCMP_CMP_EQ, command)) == 0;
}

static bool refuse_request(scmp_filter_ctx filter, uint64_t request)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EIO), SYS_ptrace, 1,
                            SCMP_A0(SCMP_CMP_EQ, request)) == 0;
}

/* Every perf event of luasamp's has some newer attribute. */
static bool refuse_newer(scmp_filter_ctx filter)
{
    bool is_refused = refuse_request(filter, GET_FILTER) &&
                      seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SYS_perf_event_open, 0) == 0;
    for (int call = SYS_bpf; call <= LAST_CALL; call++)
        is_refused &= refuse(filter, call);
    return is_refused;
}

static bool take_away(scmp_filter_ctx filter, const char *feature)
{
    if (strcmp(feature, "newer") == 0)
        return refuse_newer(filter);
    if (strcmp(feature, "seals") == 0)
        return refuse_command(filter, F_ADD_SEALS) && refuse_command(filter, F_GET_SEALS);
    if (strcmp(feature, "locks") == 0)
        return refuse_command(filter, F_OFD_SETLK) && refuse_command(filter, F_OFD_GETLK);
    if (strcmp(feature, "masks") == 0)
        return refuse_request(filter, PTRACE_GETSIGMASK) &&
               refuse_request(filter, PTRACE_SETSIGMASK);
    return refuse(filter, seccomp_syscall_resolve_name(feature));
}

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (argc > 2 && take_away(filter, argv[1]) && seccomp_load(filter) == 0)
        execvp(argv[2], argv + 2);
    perror("lacking");
    return 99;
}

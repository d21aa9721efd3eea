/* filtered CASE: a busy program under seccomp filters that kill. */
#include "preload/wire/system_calls.h"
#include "tests/hosts/attach/host.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define KILL SCMP_ACT_KILL_PROCESS
#define HAS(argument, bits) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bits, bits)

static OWN_FRAME void busy(void)
{
    host_ready();
    while (!host_is_done)
        host_compute(1000);
}

static void enter(scmp_filter_ctx filter)
{
    host_require(seccomp_load(filter) == 0, "seccomp");
}

static void forbid(uint32_t action, int call, struct scmp_arg_cmp condition)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, action, call, 1, condition);
    enter(filter);
}

/* Only what luasamp says that it needs, and the program's own output and exit. */
static void exact(void)
{
    scmp_filter_ctx filter = seccomp_init(KILL);
    for (const struct system_call *call = system_calls; call->name; call++) {
        struct scmp_arg_cmp conditions[FILTER_ARGUMENTS];
        unsigned count = 0;
        for (unsigned i = 0; i < FILTER_ARGUMENTS; i++)
            if (call->arguments[i].known)
                conditions[count++] = SCMP_CMP(i, SCMP_CMP_MASKED_EQ, call->arguments[i].known,
                                               call->arguments[i].value);
        seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, (int)call->number, count, conditions);
    }
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(write), 0);
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(exit_group), 0);
    enter(filter);
    busy();
}

static void other_arguments(void)
{
    forbid(KILL, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_NE, AF_UNIX));
    forbid(KILL, SCMP_SYS(clone), HAS(0, CLONE_NEWUSER));
    forbid(KILL, SCMP_SYS(mmap), HAS(2, PROT_WRITE | PROT_EXEC));
    forbid(KILL, SCMP_SYS(mprotect), HAS(2, PROT_EXEC));
    forbid(KILL, SCMP_SYS(openat), HAS(2, O_WRONLY));
    busy();
}

/* The older of the two stands in the way. */
static void no_new_code(void)
{
    forbid(KILL, SCMP_SYS(mmap), HAS(2, PROT_EXEC));
    forbid(KILL, SCMP_SYS(clone), HAS(0, CLONE_NEWUSER));
    busy();
}

static void *confine_thread(void *unused)
{
    forbid(KILL, SCMP_SYS(timer_create), SCMP_A1(SCMP_CMP_NE, 0));
    busy();
    return unused;
}

static void one_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, confine_thread, NULL);
    pthread_join(thread, NULL);
}

static void feigning(void)
{
    forbid(SCMP_ACT_ERRNO(0), SCMP_SYS(sigaltstack), SCMP_A0(SCMP_CMP_NE, 0));
    busy();
}

int main(int argc, char **argv)
{
    static const struct host_case cases[] = {{"exact", exact},
                                             {"other_arguments", other_arguments},
                                             {"no_new_code", no_new_code},
                                             {"one_thread", one_thread},
                                             {"feigning", feigning},
                                             {NULL, NULL}};
    return host_run_case(cases, argc, argv);
}

#include "agent/inject/remote_call.h"

#include "agent/os/memory.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static volatile uint64_t handled;

/* Which bytes of its frame the kernel leaves unwritten depends on the processor. So that all behave
 * alike, this fills the room that the frame has for vector registers, past the legacy ones. */
__attribute__((no_sanitize("address"))) static void on_step(int number, siginfo_t *signal,
                                                            void *context)
{
    enum {
        LEGACY_AND_HEADER = 576
    };
    (void)number;
    (void)signal;
    const mcontext_t *interrupted = &((const ucontext_t *)context)->uc_mcontext;
    volatile uint8_t *vectors = (uint8_t *)interrupted->fpregs;
    uint64_t size = (uint64_t)interrupted->gregs[REG_RSP] - CPU_RED_ZONE - (uint64_t)vectors;
    for (uint64_t at = LEGACY_AND_HEADER; at < size; at++)
        vectors[at] = 0;
    handled++;
}

/* Returns its argument, with the trap flag set: a signal comes after each later instruction. */
uint64_t return_in_steps(uint64_t value);
__asm__(".text\n"
        "return_in_steps:\n"
        "    mov %rdi, %rax\n"
        "    pushf\n"
        "    orl $0x100, (%rsp)\n"
        "    popf\n"
        "    ret\n");

static pid_t start_idler(void)
{
    int ready[2];
    char byte = 0;
    assert_int_equal(pipe(ready), 0);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO},
                  NULL);
        close(ready[1]);
        for (;;)
            pause();
    }
    assert_true(child > 0);
    close(ready[1]);
    assert_int_equal(read(ready[0], &byte, 1), 0);
    close(ready[0]);
    return child;
}

static void a_result_outlasts_handlers_on_the_way_back(void **state)
{
    (void)state;
    const uint64_t value = 0x0123456789abcdef;
    pid_t child = start_idler();
    struct memory *memory = memory_open(child, NULL);
    Dl_info found;
    struct module module;
    struct host_libc libc = {0};
    assert_true(dladdr(gnu_get_libc_version(), &found));
    assert_true(module_describe(memory, (uint64_t)found.dli_fbase, &module));
    assert_true(host_libc_take_module(&libc, memory, &module));
    assert_true(host_libc_complete(&libc, memory));

    static struct remote_thread thread;
    struct stopped stopped;
    uint64_t result = 0, steps = 0;
    assert_true(safe_stop(child, &stopped));
    assert_true(remote_begin(&thread, &stopped, memory, &libc, 0));
    assert_true(
        remote_call(&thread, (struct remote_call){(uint64_t)return_in_steps, {value}}, &result));
    assert_true(memory_read_now(memory, (uint64_t)&handled, &steps, sizeof steps));
    assert_true(remote_end(&thread));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    memory_close(memory);
    assert_true(steps > 64);
    assert_int_equal(result, value);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_outlasts_handlers_on_the_way_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

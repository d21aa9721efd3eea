#include "preload/host/seccomp.h"

#include "preload/host/preloading.h"
#include "preload/host/profile.h"
#include "preload/host/session.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/sampler.h"
#include "preload/signal/signals.h"
#include "preload/threads/threads.h"
#include "preload/wire/clock.h"
#include "preload/wire/system_calls.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HANDLER_PATIENCE SECOND

static bool read_step(const struct filter_program *program, size_t at, struct sock_filter *step)
{
    return memory_read(program->context, program->address + at * sizeof *step, step, sizeof *step);
}

static bool permits(struct memory *memory, uint64_t address, enum call_purpose purpose)
{
    struct sock_fprog header;
    return address && memory_read(memory, address, &header, sizeof header) &&
           !system_call_barred(
               &(struct filter_program){header.len, read_step, (uint64_t)header.filter, memory},
               purpose);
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
    bool may_stay = permits(&memory, program, CALLS_SAMPLING);
    if (!may_stay || !permits(&memory, program, CALLS_JOINING)) {
        session_renounce();
        preloading_is_forbidden = true;
    }
    if (!may_stay && process_is_self())
        withdraw();
}

#include "preload/calibrate/calibrate.h"

#include "preload/arch/self.h"
#include "preload/calibrate/calibrator.h"
#include "preload/loader/next.h"
#include "preload/loader/unwinder.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/runtimes.h"
#include "preload/signal/signals.h"
#include "preload/signal/thread.h"
#include "preload/walk/native/learn.h"
#include "preload/walk/walker.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    ADOPTION_TRIES = 1000,
    PATIENCE_SECONDS = 10,
    STACK_SIZE = 1024 * 1024, /* the caller's may be tiny */
};

extern const struct calibrator *const __start_luasamp_calibrators[] __attribute__((weak));
extern const struct calibrator *const __stop_luasamp_calibrators[] __attribute__((weak));

struct job {
    const struct calibrator *calibrator;
    const struct candidate *candidate;
    struct result {
        struct facts facts;
        bool complete;
    } * result;
    pid_t parent;
};

/* Present in a host that is built with AddressSanitizer. */
void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size)
    __attribute__((weak, visibility("default")));
void __sanitizer_finish_switch_fiber(void *fake_stack, const void **old_bottom, size_t *old_size)
    __attribute__((weak, visibility("default")));

static struct walk *scratch_walk;
static struct facts learnt; /* too large for the stack */

static const struct calibrator *detect(const struct candidate *candidate)
{
    for (const struct calibrator *const *at = __start_luasamp_calibrators;
         at < __stop_luasamp_calibrators; at++)
        if ((*at)->detect(candidate))
            return *at;
    return NULL;
}

__attribute__((noinline)) struct walk *calibrate_backtrace(const struct candidate *candidate)
{
    static const struct settings settings = {.max_depth = SAMPLE_MAX_DEPTH};
    struct walk *walk = scratch_walk;
    cpu_capture(walk->registers.value);
    walk->registers.known = CPU_ALL_KNOWN;
    walk->memory = candidate->memory;
    walk->settings = &settings;
    walk_reset(walk);
    walk_native(walk);
    for (uint32_t at = 0; at < walk->native_count; at++)
        native_unlink(walk, &walk->native[at]); /* this function's frame will be gone */
    walk->native_count--;
    memmove(walk->native, walk->native + 1, walk->native_count * sizeof *walk->native);
    return walk;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (!reader_recover(info, context))
        syscall(SYS_exit_group, 128 + number);
}

/* None of the host's handlers may run here, nothing reaches its output, and a crash leaves no core.
 */
static void isolate(void)
{
    process.region = NULL;
    current_thread = NULL;
    struct sigaction action = {.sa_handler = SIG_DFL};
    for (int number = 1; number < NSIG; number++)
        NEXT(sigaction)(number, &action, NULL);
    action = (struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    NEXT(sigaction)(SIGSEGV, &action, NULL);
    NEXT(sigaction)(SIGBUS, &action, NULL);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    prctl(PR_SET_DUMPABLE, 0);
    alarm(PATIENCE_SECONDS);
    signals_mask(SIG_SETMASK, 0);
}

/* AddressSanitizer complains of a longjmp on a stack that it does not know. */
static void declare_stack(const char *bottom)
{
    void *fake_stack = NULL;
    if (!__sanitizer_start_switch_fiber || !__sanitizer_finish_switch_fiber)
        return;
    __sanitizer_start_switch_fiber(&fake_stack, bottom, STACK_SIZE);
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}

static int in_copy(void *argument)
{
    struct job *job = argument;
    libc_after_clone(job->parent);
    declare_stack((char *)job->result - STACK_SIZE);
    isolate();
    scratch_walk = mmap(NULL, sizeof *scratch_walk, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (scratch_walk == MAP_FAILED || !learn_after_fork())
        return 1;
    reader_begin(job->candidate->memory, true);
    job->calibrator->calibrate(job->candidate, &job->result->facts);
    job->result->complete = true;
    return 0;
}

/* With no exit signal, the copy is invisible to the host's SIGCHLD handler and to its wait. */
static bool run_in_copy(struct job *job, char *stack)
{
    uint64_t mask = signals_mask(SIG_SETMASK, ~UINT64_C(0));
    job->parent = (pid_t)syscall(SYS_gettid);
    unwinder_pause();
    pid_t child = clone(in_copy, stack + STACK_SIZE, 0, job);
    learn_resume();
    while (child > 0 && syscall(SYS_wait4, child, NULL, __WCLONE, NULL) < 0 && errno == EINTR)
        continue;
    signals_mask(SIG_SETMASK, mask);
    return job->result->complete;
}

/* Always fills the facts, with a problem if calibration crashed or hung. */
static void run(const struct calibrator *calibrator, const struct candidate *candidate,
                struct facts *facts)
{
    static const char failed[] =
        "an interpreter could not be calibrated, so only its native frames "
        "are shown: the trial run in a copy of the process did not finish";
    memset(facts, 0, sizeof *facts);
    facts->module = candidate->module->fingerprint;
    memcpy(facts->walker, calibrator->walker,
           strnlen(calibrator->walker, sizeof facts->walker - 1));
    if (!calibrator->runs_code) {
        calibrator->calibrate(candidate, facts);
        return;
    }
    size_t size = STACK_SIZE + sizeof(struct result);
    char *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        memcpy(facts->problem, failed, sizeof failed);
        return;
    }
    struct job job = {calibrator, candidate, .result = (struct result *)(shared + STACK_SIZE)};
    job.result->facts = *facts;
    if (run_in_copy(&job, shared))
        *facts = job.result->facts;
    else
        memcpy(facts->problem, failed, sizeof failed);
    munmap(shared, size);
}

void calibrate_learn(struct memory *memory, const struct loaded_module *loaded)
{
    struct region *region = process_region();
    struct candidate candidate = {memory, &loaded->module, &process.settings};
    const struct calibrator *calibrator = region ? detect(&candidate) : NULL;
    void *pin = calibrator ? loaded_pin(memory, loaded) : NULL;
    if (!pin)
        return;
    bool is_new = !region_facts(region, loaded->module.fingerprint, &learnt) ||
                  strncmp(learnt.walker, WALKER_UNKNOWN, sizeof learnt.walker) == 0;
    if (is_new) {
        run(calibrator, &candidate, &learnt);
        region_publish(region, &learnt);
    }
    for (unsigned i = 0;
         i < ADOPTION_TRIES && !runtimes_notice(&loaded->module, is_new ? &learnt : NULL); i++)
        sched_yield();
    /* This has the agent look at the facts, and mend or report a problem. */
    emit_module(memory, &loaded->module, loaded->path, true);
    dlclose(pin);
}

bool calibrate_report(struct memory *memory, const struct loaded_module *loaded, int fd)
{
    static const struct settings everything = {
        .max_depth = SAMPLE_MAX_DEPTH, .lines = true, .malloc = true};
    struct candidate candidate = {memory, &loaded->module, &everything};
    const struct calibrator *calibrator = detect(&candidate);
    if (!calibrator)
        return true;
    run(calibrator, &candidate, &learnt);
    return write(fd, &learnt, sizeof learnt) == sizeof learnt;
}

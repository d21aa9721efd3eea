#include "preload/host/profile.h"

#include "preload/loader/next.h"
#include "preload/loader/unwinder.h"
#include "preload/memory/allocation.h"
#include "preload/memory/visit.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/runtimes.h"
#include "preload/signal/signals.h"
#include "preload/signal/subscribers.h"
#include "preload/signal/timer.h"
#include "preload/threads/masks.h"
#include "preload/threads/threads.h"
#include "preload/walk/native/learn.h"
#include "preload/walk/pattern.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define EXIT_PATIENCE (950 * MILLISECOND)

static pid_t waits_at_exit, watcher;

static void begin_program(uint64_t program, uint64_t parent)
{
    process.program = program;
    process.parent = parent;
    subscribers_begin_program();
    process.pid = getpid();
    atomic_store_explicit(&process.announced, false, memory_order_relaxed);
}

/* Yama lets only ancestors read a process, unless that names another. A child must do so anew. */
static void admit_watcher(struct region *region)
{
    /* Once the agent has gone, its number may be somebody else's. */
    if (watcher && !region->stopped && !process_is_orphaned(region, clock_now()))
        prctl(PR_SET_PTRACER, (long)watcher, 0L, 0L, 0L);
}

/* A signal that is pending makes fork start again, and a large heap takes longer than a period. */
static void before_fork(void)
{
    uint64_t bit = signals_bit(signals_sampling());
    if (current_thread)
        current_thread->unblocks_after_fork =
            !process.is_confined && !(signals_mask(SIG_BLOCK, bit) & bit);
    unwinder_pause();
}

static void unblock_after_fork(void)
{
    if (current_thread && current_thread->unblocks_after_fork)
        signals_mask(SIG_UNBLOCK, signals_bit(signals_sampling()));
}

static void in_parent(void)
{
    learn_resume();
    unblock_after_fork();
}

static void follow_child(struct region *region, bool can_learn)
{
    /* In a new pid namespace the agent has no number. */
    if (watcher && getppid() == 0)
        watcher = 0;
    admit_watcher(region);
    emit_program();
    if (!can_learn)
        emit_warning("a process was forked while libunwind was in use, so some of its native "
                     "stacks end early");
    if (current_thread)
        threads_arm_all();
    else if (threads_adopt_current())
        masks_settle_current();
}

static void in_child(void)
{
    if (process.is_confined)
        return;
    int saved_errno = errno;
    struct region *region = process_region();
    bool can_learn = learn_after_fork();
    unblock_after_fork();
    threads_after_fork();
    runtimes_after_fork();
    loaded_after_fork();
    allocation_after_fork();
    uint32_t number = region ? atomic_fetch_add(&region->forks, 1) + 1 : 0;
    begin_program(process.program >> 32 << 32 | number, process.program);
    if (region && process.settings.children)
        follow_child(region, can_learn);
    else
        process_leave();
    errno = saved_errno;
}

/* Later profiles reuse the address, so that nothing is ever unmapped under a handler. */
static struct region *map_region(int fd)
{
    static struct region *address;
    struct stat status;
    struct region *mapped =
        fstat(fd, &status) == 0 ? region_map(fd, (size_t)status.st_size, address) : NULL;
    close(fd);
    if (!mapped)
        return NULL;
    madvise(mapped, sizeof *address, MADV_DONTDUMP);
    return address = mapped;
}

static void describe_process(void)
{
    ssize_t size = readlink("/proc/self/exe", process.executable, sizeof process.executable - 1);
    process.executable[size > 0 ? size : 0] = '\0';
    if (syscall(SYS_getcwd, process.directory, sizeof process.directory) < 0)
        process.directory[0] = '\0';
    prctl(PR_GET_NAME, process.name);
    process.began_ns = clock_read(CLOCK_REALTIME);
}

const char *profile_start(const struct membership *membership, loaded_visitor *bind)
{
    static bool follows_forks;
    profile_stop();
    struct region *region = map_region(membership->region);
    if (!region)
        return "the shared memory cannot be mapped";
    process.settings = region->settings;
    pattern_forget_all();
    process.period_ns = SECOND / (process.settings.frequency ? process.settings.frequency : 1);
    process.tick_ns = rate_tick_ns();
    process.unit_ns = process.period_ns > process.tick_ns ? process.period_ns : process.tick_ns;
    process.attached = membership->attached;
    process.heartbeat_ns = clock_now();
    describe_process();
    if (membership->attached) {
        memcpy(process.name, membership->name, sizeof process.name);
        process.began_ns = membership->began_ns;
    }
    begin_program((uint64_t)membership->ticket << 32, 0);
    subscribers_member.hooks = 0;
    waits_at_exit = membership->waits_at_exit ? process.pid : 0;
    runtimes_forget();
    /* An injector leaves alone a thread that is nearly always asleep. */
    visit_adopt = process.attached && !process.settings.malloc ? threads_adopt_current : NULL;
    if (!allocation_start())
        return "there is no memory for the table of sampled blocks";
    atomic_store_explicit(&process.region, region, memory_order_release);

    const char *problem = NULL;
    if (region->version != WIRE_VERSION)
        problem = "libluasamp.so and luasamp are of different versions";
    else if (!signals_take(timer_signal(), NEXT(sigaction)))
        problem = "the signal handlers cannot be installed";
    else if (!follows_forks && pthread_atfork(before_fork, in_parent, in_child) != 0)
        problem = "there is no memory for a fork handler";
    if (problem) {
        profile_stop();
        return problem;
    }
    follows_forks = true;
    masks_widen_actions();
    watcher = process.settings.is_watched ? membership->agent : 0;
    admit_watcher(region);
    emit_program();
    if (!unwinder_start())
        emit_warning(LEARN_FAILURE);
    loaded_start(bind);
    threads_declined = false;
    threads_arm_all();
    threads_adopt_current();
    if (!process.attached)
        masks_settle_current();
    return NULL;
}

void profile_stop(void)
{
    process_leave();
    threads_disarm_all();
}

void profile_exit(void)
{
    struct region *region = process_region();
    if (region && current_thread && process_is_self()) {
        schedule_finish(&current_thread->schedule);
        allocation_exit();
    }
    if (!region || !waits_at_exit || waits_at_exit != getpid() || region->stopped)
        return;
    waits_at_exit = 0;
    threads_disarm_all();
    process_ask_agent(region, &region->flush_wanted, &region->flush_done, EXIT_PATIENCE);
}

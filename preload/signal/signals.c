#include "preload/signal/signals.h"

#include "preload/arch/self.h"
#include "preload/signal/process.h"
#include "preload/signal/tick.h"
#include "preload/signal/timer.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    GENERATIONS = 8,
    KERNEL_MASK_SIZE = 8,
};

/* A new action goes into the next place, so that a handler never reads half of one. `current` is
 * stored with release and loaded with acquire. */
struct host_actions {
    _Atomic unsigned written, current;
    struct sigaction actions[GENERATIONS];
};

static struct host_actions for_sampling, for_segv, for_bus;
static _Atomic int sampling_signal;
static action_setter *set_real_action;
static _Atomic bool has_given_back;
static const struct sigaction ignore = {.sa_handler = SIG_IGN};

static void on_sampling_signal(int number, siginfo_t *info, void *context);
static void on_fault(int number, siginfo_t *info, void *context);

int signals_sampling(void)
{
    return atomic_load_explicit(&sampling_signal, memory_order_acquire); /* with signals_take */
}

bool signals_owns(int number)
{
    int sampling = signals_sampling();
    return sampling &&
           (number == sampling || (!has_given_back && (number == SIGSEGV || number == SIGBUS)));
}

uint64_t signals_mask(int how, uint64_t mask)
{
    uint64_t old = 0;
    syscall(SYS_rt_sigprocmask, how, &mask, &old, KERNEL_MASK_SIZE);
    return old;
}

static struct host_actions *actions_for(int number)
{
    return number == SIGSEGV ? &for_segv : number == SIGBUS ? &for_bus : &for_sampling;
}

static const struct sigaction *host_action(int number)
{
    struct host_actions *host = actions_for(number);
    return &host->actions[atomic_load_explicit(&host->current, memory_order_acquire)];
}

static bool is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool is_ours(const struct sigaction *action)
{
    return action->sa_sigaction == on_fault || action->sa_sigaction == on_sampling_signal;
}

void signals_disguise(int number, struct sigaction *action)
{
    if (is_ours(action))
        *action = *host_action(number);
}

bool signals_host_handles(int number)
{
    return is_handler(host_action(number));
}

/* Our handler gets the stack and the restart rule of the host's, which it may have to call. */
static bool install(int number, const struct sigaction *host, int sampling)
{
    bool is_fault = number == SIGSEGV || number == SIGBUS;
    /* The agent's events go on for a while, and must not reach a handler of the host's. */
    if (process.is_confined && !is_fault && (number != SIGURG || !is_handler(host)))
        return set_real_action(number, host, NULL) == 0;
    int kept = SA_ONSTACK | SA_RESTART | (is_fault ? SA_NODEFER : 0);
    struct sigaction ours = {
        .sa_sigaction = is_fault ? on_fault : on_sampling_signal,
        .sa_flags =
            SA_SIGINFO | (is_handler(host) ? host->sa_flags & kept : SA_ONSTACK | SA_RESTART),
    };
    signals_add(&ours.sa_mask, is_fault ? signals_of(&host->sa_mask) : ~SIGNALS_FAULTS);
    if (ours.sa_flags & SA_ONSTACK)
        signals_add(&ours.sa_mask, signals_bit(sampling));
    return set_real_action(number, &ours, NULL) == 0;
}

static void remember(int number, const struct sigaction *action)
{
    struct host_actions *host = actions_for(number);
    unsigned place =
        (atomic_fetch_add_explicit(&host->written, 1, memory_order_relaxed) + 1) % GENERATIONS;
    host->actions[place] = *action;
    atomic_store_explicit(&host->current, place, memory_order_release);
}

void signals_exchange(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction before = *host_action(number);
    /* A host that has read our handler from the kernel may put it back. */
    if (action && !is_ours(action))
        remember(number, action);
    if (action)
        install(number, host_action(number), signals_sampling());
    if (old)
        *old = before;
}

bool signals_take(int sampling, action_setter *set_action)
{
    sampling = signals_sampling() ? signals_sampling() : sampling;
    set_real_action = set_action;
    const int numbers[] = {SIGSEGV, SIGBUS, sampling};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction found;
        if (set_action(numbers[i], NULL, &found) != 0)
            return false;
        /* A later handler may chain to ours, so ours must not call it in turn. */
        if (is_ours(&found) || (signals_sampling() && is_handler(&found)))
            continue;
        remember(numbers[i], &found);
        if (!install(numbers[i], &found, sampling))
            return false;
    }
    atomic_store_explicit(&sampling_signal, sampling, memory_order_release);
    return true;
}

void signals_mute(void)
{
    int number = signals_sampling();
    /* This discards a sample that is pending in any thread. */
    if (!signals_host_handles(number))
        set_real_action(number, &ignore, NULL);
    install(number, host_action(number), number);
}

/* False if the kernel has a handler that is not ours. */
static bool replace_ours(int number, const struct sigaction *action)
{
    struct sigaction found;
    return set_real_action(number, NULL, &found) == 0 && is_ours(&found) &&
           set_real_action(number, action, NULL) == 0;
}

void signals_give_back(void)
{
    has_given_back = true;
    replace_ours(SIGSEGV, host_action(SIGSEGV));
    replace_ours(SIGBUS, host_action(SIGBUS));
}

uint64_t signals_host_ignores(void)
{
    const int numbers[] = {SIGSEGV, SIGBUS, signals_sampling()};
    uint64_t set = 0;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        set |= host_action(numbers[i])->sa_handler == SIG_IGN ? signals_bit(numbers[i]) : 0;
    return set;
}

uint64_t signals_ignore(uint64_t set)
{
    for (uint64_t rest = set; rest; rest &= rest - 1) {
        int number = __builtin_ctzll(rest) + 1;
        if (!replace_ours(number, &ignore))
            set &= ~signals_bit(number);
    }
    return set;
}

void signals_heed(uint64_t set)
{
    for (; set; set &= set - 1) {
        int number = __builtin_ctzll(set) + 1;
        install(number, host_action(number), signals_sampling());
    }
}

bool signals_guard_is_ours(void)
{
    struct kernel_action action = {0};
    kernel_call(SYS_rt_sigaction, SIGSEGV, 0, (long)&action, KERNEL_MASK_SIZE, 0, 0);
    return (void *)action.handler == (void *)on_fault;
}

static __attribute__((cold)) void send_again(int number, siginfo_t *info)
{
    long pid = syscall(SYS_getpid), tid = syscall(SYS_gettid);
    if (syscall(SYS_rt_tgsigqueueinfo, pid, tid, number, info) != 0)
        syscall(SYS_tgkill, pid, tid, number);
}

/* Does with a signal of the host's what the kernel would have done. */
static __attribute__((cold)) void forward(int number, siginfo_t *info, ucontext_t *context)
{
    static const struct sigaction by_default = {.sa_handler = SIG_DFL};
    const struct sigaction *action = host_action(number);
    int saved_errno = errno;
    if (is_handler(action)) {
        void (*handler)(int, siginfo_t *, void *) = action->sa_sigaction;
        if (number == signals_sampling() && !process.is_confined)
            signals_mask(SIG_SETMASK,
                         signals_of(&context->uc_sigmask) | signals_of(&action->sa_mask) |
                             (action->sa_flags & SA_NODEFER ? 0 : signals_bit(number)));
        if ((unsigned)action->sa_flags & SA_RESETHAND)
            signals_exchange(number, &by_default, NULL);
        errno = saved_errno;
        handler(number, info, context);
        return;
    }
    bool is_fault = number != signals_sampling() && info->si_code > 0;
    if (is_fault && process.before_fatal_fault)
        process.before_fatal_fault();
    if (is_fault || (action->sa_handler == SIG_DFL && number != SIGURG)) {
        set_real_action(number, &by_default, NULL);
        send_again(number, info);
    }
    errno = saved_errno;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (!reader_recover(info, context))
        forward(number, info, context);
}

static bool is_sample(const siginfo_t *info)
{
    return (info->si_code == SI_TIMER && info->si_value.sival_ptr == &process) ||
           schedule_is_event(info);
}

static __attribute__((cold)) void queue_again(int number, siginfo_t *info)
{
    if (info->si_code == SI_TKILL)
        send_again(number, info);
    else if (syscall(SYS_rt_sigqueueinfo, syscall(SYS_getpid), number, info) != 0)
        syscall(SYS_kill, syscall(SYS_getpid), number);
}

/* A sample that is pending would show in sigwait, and make the kernel drop a signal to its thread.
 */
static __attribute__((cold)) void discard_samples(int number)
{
    static const struct timespec at_once;
    uint64_t wanted = signals_bit(number);
    siginfo_t found;
    while (syscall(SYS_rt_sigtimedwait, &wanted, &found, &at_once, KERNEL_MASK_SIZE) == number) {
        if (!is_sample(&found)) {
            queue_again(number, &found);
            return;
        }
    }
}

/* The host wants its signal to wait: block it in earnest. */
static __attribute__((cold, noinline)) void hold(struct thread *thread, int number, siginfo_t *info,
                                                 ucontext_t *context)
{
    thread->blocks_signal = false;
    timer_pause(thread);
    signals_add(&context->uc_sigmask, signals_bit(number));
    if (!process.is_confined)
        discard_samples(number);
    queue_again(number, info);
}

static void on_sampling_signal(int number, siginfo_t *info, void *argument)
{
    ucontext_t *context = argument;
    struct thread *thread = current_thread;
    int saved_errno = errno;
    if (is_sample(info)) {
        if (thread && !process.is_confined)
            tick_handle(thread, info, context);
    } else if (thread && thread_pretends(thread, signals_of(&context->uc_sigmask))) {
        hold(thread, number, info, context);
    } else {
        forward(number, info, context);
        return;
    }
    errno = saved_errno;
}

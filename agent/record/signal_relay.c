#include "agent/record/signal_relay.h"

#include "agent/os/proc.h"
#include "agent/record/job_control.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static struct {
    pid_t self, command;
    int bell;
    bool keeps_terminal, is_leaving;
    volatile sig_atomic_t was_asked_to_end;
    /* Seen outside the handler, so a signal from before the command's end has been dealt with. */
    volatile sig_atomic_t has_seen_end;
} relay;

static bool is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGTRAP || number == SIGSYS;
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool is_ending(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static bool is_of_terminal(int number)
{
    return is_stop(number) || number == SIGCONT || number == SIGWINCH;
}

bool relay_command_has_ended(void)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)relay.command, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           (info.si_pid && info.si_code != CLD_TRAPPED);
}

/* A terminal signals a whole process group, but only a session's leader when it hangs up. An alarm
 * that was set before luasamp started was meant for the command. */
static void pass_on_kernels(int number)
{
    pid_t group = getpgid(relay.command);
    bool is_alarm = number == SIGALRM || number == SIGVTALRM || number == SIGPROF;
    if (is_alarm || ((number == SIGHUP || number == SIGCONT) && getsid(0) == relay.self))
        kill(relay.command, number);
    else if ((is_ending(number) || is_of_terminal(number)) && group == relay.command &&
             getsid(relay.command) == getsid(0))
        kill(-group, number);
}

static void pass_on(int number, const siginfo_t *info)
{
    if (info->si_code == SI_KERNEL)
        pass_on_kernels(number);
    else if (info->si_code > 0 || info->si_code == SI_TIMER || info->si_pid == relay.self ||
             info->si_pid == relay.command)
        return;
    else if (info->si_code == SI_QUEUE)
        sigqueue(relay.command, number, info->si_value);
    else
        kill(relay.command, number);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    /* A helper that luasamp has forked has these handlers too. */
    if (getpid() != relay.self || (is_fault(number) && info->si_code > 0)) {
        signal(number, SIG_DFL);
        raise(number);
        errno = saved_errno;
        return;
    }
    pass_on(number, info);
    relay.was_asked_to_end |= is_ending(number);
    /* A write of our own from the background would be tried again and again. */
    if (number == SIGTTOU && info->si_code == SI_KERNEL)
        sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGTTOU);
    else if (is_stop(number) && relay.has_seen_end)
        job_control_stop_self(number);
    if (number == SIGCHLD && !relay.keeps_terminal)
        job_control_follow(relay.command);
    eventfd_write(relay.bell, 1);
    errno = saved_errno;
}

int relay_start(pid_t command, bool keeps_terminal)
{
    relay.self = getpid();
    relay.command = command;
    relay.keeps_terminal = keeps_terminal;
    relay.bell = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    for (int number = 1; number < NSIG; number++)
        if (!keeps_terminal || !is_of_terminal(number))
            sigaction(number, &action, NULL);
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
    return relay.bell;
}

/* Once the command has ended, it is all that waitid shows of the children that have. */
static void collect_orphans(void)
{
    siginfo_t info = {0};
    for (; waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid &&
           info.si_pid != relay.command && info.si_code != CLD_TRAPPED;
         info.si_pid = 0)
        waitpid(info.si_pid, NULL, WNOHANG);
    struct pid_list children = {0};
    if (info.si_pid == relay.command && !relay.is_leaving)
        proc_children(relay.self, &children);
    for (size_t i = 0; i < children.count; i++)
        if (children.ids[i] != relay.command)
            waitpid(children.ids[i], NULL, WNOHANG);
    free(children.ids);
}

void relay_tend(void)
{
    eventfd_t rings;
    sigset_t output;
    eventfd_read(relay.bell, &rings);
    sigemptyset(&output);
    sigaddset(&output, SIGTTOU);
    sigprocmask(SIG_UNBLOCK, &output, NULL);
    collect_orphans();
    relay.has_seen_end = relay_command_has_ended();
}

bool relay_was_asked_to_end(void)
{
    return relay.was_asked_to_end;
}

int relay_wait(void)
{
    relay.is_leaving = true;
    for (relay_tend(); !relay_command_has_ended(); relay_tend())
        poll(&(struct pollfd){.fd = relay.bell, .events = POLLIN}, 1, 1000);
    /* Its pid is about to be free for others. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    int status = W_EXITCODE(EXIT_FAILURE, 0);
    waitpid(relay.command, &status, 0);
    return status;
}

/* The three signals that the library shares with its host: the sampling signal, SIGSEGV and SIGBUS.
 *
 * The kernel always has our handlers. What the host has asked for is kept here, and is carried out
 * for every signal that is not ours. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

typedef int action_setter(int number, const struct sigaction *action, struct sigaction *old);

/* As rt_sigaction has it. */
struct kernel_action {
    sighandler_t handler;
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Takes the signals with the C library's sigaction. Called again, it takes back any that
 * the host has set behind our back; the sampling signal stays the first one. */
bool signals_take(int sampling, action_setter *set_action);

/* In a confined process, once the timers are gone: the first keeps the sampling signal from our
 * handler; the second, when no handler is running, gives the host its fault signals. */
void signals_mute(void);
void signals_give_back(void);

/* The sampling signal, or 0 before signals_take. */
int signals_sampling(void);

bool signals_owns(int number);

/* sigaction, as the host sees it, for a signal that we own. */
void signals_exchange(int number, const struct sigaction *action, struct sigaction *old);

/* If the action is one of our handlers, makes it the host's that it stands for. */
void signals_disguise(int number, struct sigaction *action);

bool signals_host_handles(int number);

/* Those of the three that the host has asked to ignore. */
uint64_t signals_host_ignores(void);

/* Has the kernel ignore those of the set that have our handlers, and returns them; and undoes it.
 */
uint64_t signals_ignore(uint64_t set);
void signals_heed(uint64_t set);

/* Whether the kernel would give a fault to our handler. Costs a system call. */
bool signals_guard_is_ours(void);

/* The kernel's own masks, which no hook sees. */
static inline uint64_t signals_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

#define SIGNALS_FAULTS (signals_bit(SIGSEGV) | signals_bit(SIGBUS))

/* Returns the old mask. */
uint64_t signals_mask(int how, uint64_t mask);

/* The kernel's mask is the start of a set, which is how the C library can hand it one. */
static inline uint64_t signals_of(const sigset_t *set)
{
    uint64_t mask;
    __builtin_memcpy(&mask, set, sizeof mask);
    return mask;
}

static inline void signals_add(sigset_t *set, uint64_t mask)
{
    mask |= signals_of(set);
    __builtin_memcpy(set, &mask, sizeof mask);
}

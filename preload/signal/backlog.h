/* Sharing out CPU time among the ticks that met it.
 *
 * A clock tells exactly how much time a thread has spent where no perf event can see it: in the
 * kernel, or before its first tick and after its last. Ticks tell where, but meet that time only on
 * average. So each tick weighs what it stands for, corrected to keep the sum near the clock's.
 *
 * Ticks that keep step with the program may miss a place altogether. So the correction upwards is
 * no larger than chance explains, and the rest is written off rather than shown in a wrong place.
 */
#pragma once

#include "preload/wire/schedule.h"

/* Adds time, or with a negative amount takes some back. Returns how much is written off. */
uint64_t backlog_add(struct backlog *backlog, int64_t time_ns);

/* The weight, in periods, of a tick that stands for `fair_ns`. `dice` is any random number. */
uint64_t backlog_claim(struct backlog *backlog, uint64_t fair_ns, uint64_t dice);

/* How many more periods may be given out before they are more than chance explains. */
uint8_t backlog_credit(const struct backlog *backlog);

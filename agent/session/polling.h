/* For sources that look at a process from outside at random moments. */
#pragma once

#include "agent/session/session.h"

/* A poll that queues for a CPU behind the threads it watches finds them all just gone to sleep,
 * which favours short blocks. From Linux 6.12 a task with short slices runs sooner, but no more. */
void polling_ask_for_short_slices(void);

/* Tells in the summary if so many polls, late by so much in all, have bent the shares of `what`. */
void polling_remark_lateness(struct session *session, uint64_t polls, uint64_t lateness_ns,
                             const char *what);

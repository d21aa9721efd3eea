/* The source that takes samples from processes which another luasamp is recording: see
 * preload/wire/feed.h. Each of those recordings gets a source of its own. */
#pragma once

#include "agent/inject/port.h"
#include "agent/session/session.h"

/* A list, which starts as NULL. The session owns its items. */
struct subscription;

/* Adds the process that `recording` was just read from, and later its forks, and gives each to
 * session_follow. False, with errno set, if its feed cannot be opened. */
bool subscription_add(struct subscription **list, struct session *session,
                      const struct process *process, const struct port_recording *recording);

/* Whether the program that `recording` was just read from is being served. Call it now and then:
 * it also notices hooks in modules that were loaded since. */
bool subscription_serves(struct subscription *list, const struct port_recording *recording);

/* The interpreters in this process whose facts are known. Any thread, at any time. */
#pragma once

#include "preload/walk/walk.h"

/* Takes the module for a runtime if there are facts about it: those given, or else the
 * region's. False if another thread is in here, and the call should be made again some time. */
bool runtimes_notice(const struct module *module, const struct facts *facts);

/* Fills `list` with those that are loaded now, and returns how many. */
unsigned runtimes_list(struct memory *memory, struct runtime list[WALK_MAX_RUNTIMES]);

/* Before a new profile, while nothing is sampled. */
void runtimes_forget(void);

void runtimes_after_fork(void);

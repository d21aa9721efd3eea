/* Getting the native walk ready in this process. */
#pragma once

#include <stdbool.h>

/* Loads libunwind where it cannot take over the host's exceptions. NULL if it is missing. */
void *unwinder_open(void);

/* Loads it if need be, and gets it ready. Does its work once. */
bool unwinder_start(void);

/* Before a fork: learn_pause, and a short wait for another thread's lesson to end. */
void unwinder_pause(void);

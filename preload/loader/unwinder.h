/* Getting the native walk ready in this process. */
#pragma once

#include <stdbool.h>

/* Does its work once. */
bool unwinder_start(void);

/* Before a fork: learn_pause, and a short wait for another thread's lesson to end. */
void unwinder_pause(void);

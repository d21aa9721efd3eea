/* Filling the CPU's caches for a sample.
 *
 * Between two samples the program pushes the handler's code and data out of every cache. Met one by
 * one, those misses cost several times what the work does; in a loop of loads they overlap. They
 * must be loads: CPUs drop most of a long run of prefetch instructions. */
#pragma once

#include "preload/signal/thread.h"

struct region;

/* Reads the library's code and data that the thread's last sample used. Cannot fault. */
void warm_up(const struct thread *thread, const struct region *region);

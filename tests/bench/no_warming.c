/* Stands in for preload/signal/warm.c, to show what that is worth. */
#include "preload/signal/warm.h"

void warm_up(const struct thread *thread, const struct region *region)
{
    (void)thread, (void)region;
}

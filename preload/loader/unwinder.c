#include "preload/loader/unwinder.h"

#include "preload/libc/libc.h"
#include "preload/signal/process.h"
#include "preload/walk/native/learn.h"
#include "preload/wire/clock.h"

#include <sched.h>

#define LESSON_PATIENCE (100 * MILLISECOND) /* its thread may be waiting for a CPU */

bool unwinder_start(void)
{
    static bool was_tried;
    if (!was_tried)
        libc_start();
    was_tried = true;
    return learn_start();
}

void unwinder_pause(void)
{
    learn_pause();
    if (!learn_is_under_way() || process.is_confined)
        return;
    for (uint64_t end = clock_now() + LESSON_PATIENCE; learn_is_under_way() && clock_now() < end;)
        sched_yield();
}

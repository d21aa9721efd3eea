#include "preload/loader/unwinder.h"

#include "preload/libc/libc.h"
#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/signal/reader.h"
#include "preload/walk/native/learn.h"
#include "preload/wire/clock.h"

#include <sched.h>

#define LESSON_PATIENCE (100 * MILLISECOND) /* its thread may be waiting for a CPU */

static bool start(void *library)
{
    return learn_start(library, NEXT(dlsym));
}

void *unwinder_open(void)
{
    void *library = NEXT(dlopen)(LEARN_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    dlerror();
    return library;
}

bool unwinder_start(void)
{
    static bool tried, started;
    if (tried)
        return started;
    tried = true;
    libc_start();
    void *library = unwinder_open();
    started = library && hooks_start_unwinder(library, start);
    dlerror();
    return started;
}

void unwinder_pause(void)
{
    learn_pause();
    if (!learn_is_under_way() || process.is_confined)
        return;
    for (uint64_t end = clock_now() + LESSON_PATIENCE; learn_is_under_way() && clock_now() < end;)
        sched_yield();
}

#include "preload/loader/unwinder.h"

#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/signal/reader.h"
#include "preload/walk/native/learn.h"
#include "preload/wire/clock.h"

#include <sched.h>

#define LESSON_PATIENCE (100 * MILLISECOND) /* its thread may be waiting for a CPU */

/* A build with this defined takes the path of glibc before 2.35. */
#ifdef WITHOUT_FIND_OBJECT
#define FIND_OBJECT NULL
#else
#define FIND_OBJECT dlvsym(RTLD_DEFAULT, "_dl_find_object", "GLIBC_2.35")
#endif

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
    modules_start(FIND_OBJECT);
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

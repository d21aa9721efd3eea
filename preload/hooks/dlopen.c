/* dlopen and dlsym. Both depend on who called them (RUNPATH, RTLD_NEXT), so the hooks do their work
 * first and then jump to the real function, with the host's return address in place. A module is
 * thus looked at on the dlsym that follows its dlopen: before any of its functions is called. */
#include "preload/arch/self.h"
#include "preload/hooks/hooks.h"
#include "preload/loader/next.h"
#include "preload/signal/thread.h"

#include <errno.h>

/* Whether this thread has called dlopen since it last caught up. */
static LIBC_THREAD_LOCAL bool has_opened;

static void catch_up(void)
{
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    has_opened = false;
    has_opened = !loaded_catch_up();
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
}

/* Catching up here notices an unloaded module before another takes its place. */
__attribute__((used)) static void *before_dlopen(void)
{
    catch_up();
    has_opened = true;
    return next_address(NEXT_dlopen);
}

__attribute__((used)) static void *before_dlsym(void *handle, const char *name)
{
    if (has_opened)
        catch_up();
    void *other = hooks_malloc_look_up(handle, name);
    return other ? other : next_address(NEXT_dlsym);
}

JUMPING_HOOK(dlopen);
JUMPING_HOOK(dlsym);

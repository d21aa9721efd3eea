#include "preload/loader/unwinder.h"

#include "preload/libc/libc.h"
#include "preload/loader/imports.h"
#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/signal/sampler.h"
#include "preload/walk/native/learn.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#define LESSON_PATIENCE (100 * MILLISECOND) /* its thread may be waiting for a CPU */

/* Some of libunwind's imports are hooked. A host that uses the same file shares its pipe and its
 * locks with us. */
static volatile bool is_starting;

/* It asks again if it ever needs one, which only the host's use of it can bring about. */
static int open_pipe(int ends[2], int flags)
{
    if (!is_starting)
        return pipe2(ends, flags);
    errno = EMFILE;
    return -1;
}

/* Before 1.8 it tries this as it starts, and takes msync if it fails. systemd's filters kill for
 * it.
 */
static int find_resident_pages(void *start, size_t size, unsigned char *pages)
{
    if (!is_starting)
        return mincore(start, size, pages);
    errno = ENOSYS;
    return -1;
}

/* It blocks all signals while it holds a lock that our handler takes, so that must be in earnest.
 * In the handler they are blocked already. */
static int set_mask(int how, const sigset_t *set, sigset_t *old)
{
    return current_thread && current_thread->busy ? 0 : NEXT(sigprocmask)(how, set, old);
}

static void *choose(const struct import *import, void *context)
{
    (void)context;
    if (strcmp(import->name, "pipe2") == 0)
        return (void *)open_pipe;
    if (strcmp(import->name, "mincore") == 0)
        return (void *)find_resident_pages;
    /* The second from libunwind 1.8. */
    bool sets_mask =
        strcmp(import->name, "sigprocmask") == 0 || strcmp(import->name, "pthread_sigmask") == 0;
    return sets_mask ? (void *)set_mask : NULL;
}

static bool start(void *library)
{
    static struct memory memory;
    struct link_map *map;
    struct loaded_module loaded = {0};
    reader_begin(&memory, sampler_can_guard());
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 &&
        module_describe(&memory, map->l_addr, &loaded.module)) {
        loaded.path = (uint64_t)map->l_name;
        imports_rewrite(&memory, &loaded, "", choose, NULL);
    }
    is_starting = true;
    bool started = learn_start(library, NEXT(dlsym));
    is_starting = false;
    return started;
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
    started = library && start(library);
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

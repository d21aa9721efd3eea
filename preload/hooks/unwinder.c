/* libunwind's own imports. A host that uses the same file shares its pipe and its locks with us. */
#include "preload/loader/unwinder.h"
#include "preload/loader/imports.h"
#include "preload/loader/next.h"
#include "preload/signal/sampler.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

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

bool hooks_start_unwinder(void *library, bool (*start)(void *library))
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
    bool started = start(library);
    is_starting = false;
    return started;
}

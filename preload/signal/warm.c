#include "preload/signal/warm.h"

#include "preload/signal/process.h"

#include <sched.h>
#include <string.h>

enum {
    FACTS_HEAD_SIZE = 1536, /* walkers keep what they seldom read behind this */
    MOST_FRAMES = 128,      /* further ones would push out the first */
};

/* From warm.ld, in this order. */
#pragma GCC visibility push(hidden)
extern const char warm_common[], warm_puc[], warm_luajit[], warm_perl[], warm_end[];
#pragma GCC visibility pop

static inline void touch(const volatile void *address)
{
    (void)*(const volatile char *)address;
}

static __attribute__((noinline)) void touch_all(const void *start, size_t size)
{
#pragma GCC unroll 16
    for (size_t at = 0; at < size; at += CACHE_LINE)
        touch((const char *)start + at);
}

static void touch_walker(const struct walker *walker)
{
    const char *code = (const char *)walker->walk;
    const char *const starts[] = {warm_puc, warm_luajit, warm_perl, warm_end};
    for (size_t i = 0; i + 1 < sizeof starts / sizeof *starts; i++)
        if (starts[i] <= code && code < starts[i + 1])
            touch_all(starts[i], (size_t)(starts[i + 1] - starts[i]));
}

void warm_up(const struct thread *thread)
{
    const struct walk *walk = &thread->walk;
    const struct region *region = process_region();
    /* Single lines on pages of their own come first: they take longest. */
    touch(walk);
    touch(thread->runtimes);
    touch(&thread->buffer);
    touch(walk->script);
    touch((const void *)sched_getcpu);
    touch((const void *)memcpy);
    touch((const void *)clock_gettime);
    if (region) {
        touch(&region->stopped);
        touch(&region->feed);
        touch(region->rings);
    }
    touch_all(warm_common, (size_t)(warm_puc - warm_common));
    touch_all(thread->memory.modules, thread->memory.module_count * sizeof(struct cached_module));
    touch_all(&walk->rules, sizeof walk->rules);
    if (!walk->script_count)
        return;
    touch_all(walk->known, sizeof walk->known);
    for (unsigned i = 0; i < walk->runtime_count; i++) {
        touch_all(thread->runtimes[i].facts->data, FACTS_HEAD_SIZE);
        touch_walker(thread->runtimes[i].walker);
    }
}

#include "preload/signal/warm.h"

#include "preload/signal/process.h"

#include <sched.h>
#include <string.h>

enum {
    FACTS_HEAD_SIZE = 1024, /* walkers keep what they seldom read behind this */
    FRAMES_SIZE = 1024,     /* of those near the leaf, among which the next walk will join */
    WORDS_SIZE = 2048,      /* the CPU fetches further ones by itself */
    LINES_AT_ONCE = 8,
};

/* From warm.ld, in this order. */
#pragma GCC visibility push(hidden)
extern const char warm_common[], warm_puc[], warm_luajit[], warm_perl[], warm_end[];
#pragma GCC visibility pop

static inline void touch(const void *address)
{
    (void)*(const volatile char *)address;
}

/* May go on for some lines beyond the end. */
static __attribute__((noinline)) void touch_all(const void *start, size_t size)
{
    for (const char *at = start, *end = at + size; at < end;
         at += (size_t)LINES_AT_ONCE * CACHE_LINE)
#pragma GCC unroll 8
        for (size_t line = 0; line < LINES_AT_ONCE; line++)
            touch(at + line * CACHE_LINE);
}

static void touch_walker(const struct walker *walker)
{
    const char *code = (const char *)walker->walk;
    const char *const starts[] = {warm_puc, warm_luajit, warm_perl, warm_end};
    for (size_t i = 0; i + 1 < sizeof starts / sizeof *starts; i++)
        if (starts[i] <= code && code < starts[i + 1])
            touch_all(starts[i], (size_t)(starts[i + 1] - starts[i]));
}

void warm_up(const struct thread *thread, const struct region *region)
{
    const struct walk *walk = &thread->walk;
    const struct last_stack *last = &walk->last;
    /* Single lines on pages of their own come first: they take longest. */
    touch((const void *)clock_gettime);
    touch(&region->stopped);
    touch(walk);
    touch(&last->stamp);
    touch(thread->runtimes);
    touch(thread->sample);
    touch(walk->frames);
    touch((const void *)sched_getcpu);
    touch((const void *)memcpy);
    touch(&region->feed);
    touch(region->rings);
    touch_all(warm_common, (size_t)(warm_puc - warm_common));
    touch_all(thread->memory.modules, thread->memory.module_count * sizeof(struct cached_module));
    if (walk->native_count)
        touch_all(walk->native, FRAMES_SIZE);
    touch_all(&last->stamp,
              (size_t)((const char *)(last->links + last->depth) - (const char *)&last->stamp));
    if (!walk->script_count && !last->has_joined)
        return;
    touch(walk->script);
    touch(walk->scratch);
    touch(walk->noted);
    touch(last->new_marks);
    touch(last->words);
    touch(&walk->keys);
    touch(walk->notes);
    touch_all(last->marks, last->mark_count * sizeof *last->marks);
    touch_all(last->words, WORDS_SIZE);
    touch_all(&walk->keys, sizeof walk->keys.slots);
    for (unsigned i = 0; i < walk->runtime_count; i++) {
        touch_all(thread->runtimes[i].facts->data, FACTS_HEAD_SIZE);
        touch_walker(thread->runtimes[i].walker);
    }
}

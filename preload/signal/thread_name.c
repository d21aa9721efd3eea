#include "preload/signal/thread_name.h"

#include "preload/arch/self.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    GAP_PARTS = 100,
    LONGEST_GAP = 16,
};

static _Atomic uint32_t renamings; /* relaxed: the system calls on both sides order it */

void thread_name_changed(void)
{
    atomic_fetch_add_explicit(&renamings, 1, memory_order_relaxed);
}

static __attribute__((noinline)) void read_name(struct thread_name *name, uint32_t tid,
                                                uint32_t seen)
{
    char text[THREAD_NAME_SIZE] = {0};
    kernel_call(SYS_prctl, PR_GET_NAME, (long)text, 0, 0, 0, 0);
    if (name->tid != tid)
        *name = (struct thread_name){.tid = tid};
    else if (name->renamings == seen && memcmp(text, name->text, sizeof text) != 0)
        name->changes_unseen = true;
    uint32_t gap = name->changes_unseen ? 0 : name->samples / GAP_PARTS;
    name->due = gap < LONGEST_GAP ? gap : LONGEST_GAP - 1;
    name->renamings = seen;
    memcpy(name->text, text, sizeof text);
}

void thread_name_copy(struct thread_name *name, uint32_t tid, char out[THREAD_NAME_SIZE])
{
    uint32_t seen = atomic_load_explicit(&renamings, memory_order_relaxed);
    if (!name->due-- || name->tid != tid || name->renamings != seen)
        read_name(name, tid, seen);
    name->samples++;
    memcpy(out, name->text, sizeof name->text);
}

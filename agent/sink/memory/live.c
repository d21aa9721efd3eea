/* A VM's block is in use if it has survived a collection: the profile is the heap as the collector
 * last saw it. A minor collection looks only at young blocks, so one that dies later lingers until
 * a major one. Such blocks count unless major collections have shown most of their like to be
 * garbage. Native memory is in use until it is freed. */
#include "agent/sink/memory/live.h"

#include "agent/session/naming.h"
#include "collapse/base/alloc.h"
#include "collapse/model/copy.h"
#include "collapse/model/weight.h"

#include <stdlib.h>

#define NO_SITE UINT32_MAX

enum {
    FREED_FOR_GOOD = 2, /* in place of a VM's stamp, which is odd */
    FREED_BY_FINALIZER = 4,
    SPARE_SITES = 1024,
    MOST_BLOCKS = 1 << 20, /* of a process; the library tracks fewer */
    WORTH_A_REMARK = 20,   /* one part in so many */
};

struct live_block {
    uint64_t time_ns, bytes, objects;
    uint64_t global; /* of its VM; 0 for native memory, unless a closing VM has freed that */
    uint64_t freed;  /* 0, or the stamp of its release: that may turn out to be the VM's closing */
    uint32_t site;   /* NO_SITE if its release has overtaken its sample */
    bool has_lingered; /* it survived a minor collection, and a major one has freed it */
    bool was_swept;    /* live_sweep has seen it freed */
};

/* One stack of `sites`. */
struct site {
    uint64_t lingered;           /* the bytes of such blocks that were forgotten */
    uint64_t just_lingered;      /* and of the others, while a profile is made */
    int64_t proven[2], minor[2]; /* objects and bytes, while a profile is made */
    uint32_t number;             /* plus one, while sites are renumbered */
};

struct live {
    const struct session *session;
    struct heaps *heaps;
    struct profile *stacks; /* holds the names, which outlive their programs */
    struct naming *naming;
    struct site *sites;
    size_t site_count, site_capacity;
    struct heap_process *swept; /* during a sweep */
    uint32_t next_site;         /* during a copy of `stacks` */
    uint64_t unjudged, lingering;
};

struct live *live_new(const struct session *session, struct heaps *heaps)
{
    struct live *live = alloc_zeroed(1, sizeof *live);
    *live = (struct live){.session = session, .heaps = heaps, .stacks = profile_new()};
    live->naming = naming_new(session, live->stacks);
    return live;
}

void live_free(struct live *live)
{
    profile_free(live->stacks);
    free(live->naming);
    free(live->sites);
    free(live);
}

static struct live_block *find_block(struct live *live, struct program *program, uint64_t serial)
{
    struct id_map *blocks = &heaps_process(live->heaps, program)->blocks;
    struct live_block *block = id_map_find(blocks, serial);
    if (!block && blocks->count < MOST_BLOCKS) {
        block = id_map_add(blocks, serial, sizeof *block);
        block->site = NO_SITE;
    }
    return block;
}

void live_add(struct live *live, struct program *program, const struct sample *sample)
{
    struct live_block *block = sample->block ? find_block(live, program, sample->block) : NULL;
    if (!block || block->freed)
        return;
    *block = (struct live_block){sample->time_ns, sample->weight, sample->count, sample->global,
                                 .site = naming_add(live->naming, program, sample)};
    size_t count = profile_stack_count(live->stacks);
    live->sites = alloc_grow(live->sites, &live->site_capacity, count, sizeof *live->sites);
    while (live->site_count < count)
        live->sites[live->site_count++] = (struct site){0};
}

void live_release(struct live *live, struct program *program, const struct heap_vm *vm,
                  const struct heap_record *record)
{
    struct live_block *block = find_block(live, program, record->block);
    if (!block)
        return;
    block->freed = FREED_FOR_GOOD;
    if (!vm || block->site == NO_SITE)
        return;
    if (record->event == HEAP_BLOCK_FINALIZED) {
        block->global = record->global;
        block->freed = FREED_BY_FINALIZER;
    } else if (record->status.allocator) {
        block->freed = vm->stamp;
    }
    block->has_lingered = record->status.phase == GC_SWEEPING && !record->status.is_generational &&
                          block->time_ns > vm->collections.proven_ns &&
                          block->time_ns <= vm->collections.judged_ns;
}

/* NULL for native memory, and if the VM has gone. */
static const struct heap_vm *vm_of(const struct heap_process *process, const struct id_item *item)
{
    const struct live_block *block = item->value;
    const struct heap_vm *vm = block->global ? id_map_find(&process->vms, block->global) : NULL;
    return vm && vm->serial < item->id ? vm : NULL;
}

static bool may_be_closing(const struct live_block *block, const struct heap_vm *vm)
{
    return vm && (block->freed == FREED_BY_FINALIZER || block->freed == vm->stamp);
}

/* A record may be overtaken by a later one, but not by more than one draining of the rings. */
static bool forgets(struct id_item *item, void *context)
{
    struct live *live = context;
    struct live_block *block = item->value;
    const struct heap_vm *vm = vm_of(live->swept, item);
    bool is_gone = block->freed ? !may_be_closing(block, vm) : block->global && !vm;
    bool is_due = is_gone && block->was_swept;
    block->was_swept = is_gone;
    if (is_due && vm && block->has_lingered)
        live->sites[block->site].lingered += block->bytes;
    return is_due;
}

static void keep_numbered(struct profile_stack *stack, void *context)
{
    struct live *live = context;
    if (!live->sites[live->next_site++].number)
        *stack = COPY_DROPPED;
}

static void each_site_number(struct live *live, void (*visit)(struct live *, uint32_t *site))
{
    for (size_t i = 0; i < live->heaps->processes.count; i++) {
        const struct heap_process *process = live->heaps->processes.items[i].value;
        for (size_t place = 0; place < process->blocks.count; place++) {
            struct live_block *block = process->blocks.items[place].value;
            if (block->site != NO_SITE)
                visit(live, &block->site);
        }
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void mark_site(struct live *live, uint32_t *site)
{
    live->sites[*site].number = 1;
}

static void renumber_site(struct live *live, uint32_t *site)
{
    *site = live->sites[*site].number - 1;
}

static void drop_unused_sites(struct live *live)
{
    uint32_t count = 0;
    each_site_number(live, mark_site);
    for (size_t i = 0; i < live->site_count; i++)
        live->sites[i].number = live->sites[i].number ? ++count : 0;
    each_site_number(live, renumber_site);
    live->next_site = 0;
    struct profile *stacks = copy_profile(live->stacks, keep_numbered, live);
    for (size_t i = 0; i < live->site_count; i++)
        if (live->sites[i].number)
            live->sites[live->sites[i].number - 1] =
                (struct site){.lingered = live->sites[i].lingered};
    live->site_count = count;
    profile_free(live->stacks);
    free(live->naming);
    live->naming = naming_new(live->session, live->stacks = stacks);
}

void live_sweep(struct live *live)
{
    size_t blocks = 0;
    for (size_t i = 0; i < live->heaps->processes.count; i++) {
        struct heap_process *process = live->heaps->processes.items[i].value;
        live->swept = process;
        id_map_remove_if(&process->blocks, forgets, live);
        blocks += process->blocks.count;
    }
    if (live->site_count > 2 * blocks + SPARE_SITES)
        drop_unused_sites(live);
}

static void count_block(struct live *live, const struct heap_process *process,
                        const struct id_item *item, bool are_over)
{
    const struct live_block *block = item->value;
    const struct heap_vm *vm = vm_of(process, item);
    if (block->site == NO_SITE || (block->global && !vm) || !heaps_count(process, vm, are_over))
        return;
    struct site *site = &live->sites[block->site];
    if (block->freed && !(may_be_closing(block, vm) && vm->end.time_ns)) {
        site->just_lingered += block->has_lingered ? block->bytes : 0;
        return;
    }
    bool is_proven =
        !vm || block->freed == FREED_BY_FINALIZER || block->time_ns <= vm->collections.proven_ns;
    if (!is_proven && block->time_ns > vm->collections.judged_ns) {
        live->unjudged += block->bytes;
        return;
    }
    int64_t *sums = is_proven ? site->proven : site->minor;
    sums[0] += (int64_t)block->objects;
    sums[1] += (int64_t)block->bytes;
}

static void weigh_site(struct profile_stack *stack, void *context)
{
    struct live *live = context;
    struct site *site = &live->sites[live->next_site++];
    if (site->lingered + site->just_lingered > (uint64_t)site->proven[1]) {
        live->unjudged += (uint64_t)site->minor[1];
    } else {
        live->lingering += (uint64_t)site->minor[1];
        site->proven[0] += site->minor[0];
        site->proven[1] += site->minor[1];
    }
    stack->weight = (uint64_t)site->proven[1];
    stack->values = stack->weight ? site->proven : NULL;
}

static void remark(struct profile *profile, const char *before, uint64_t bytes, const char *after)
{
    char *text = alloc_format("%s%s%s", before, weight_size((double)bytes).text, after);
    if (bytes && bytes >= profile_total(profile) / WORTH_A_REMARK)
        profile_comment(profile, text);
    free(text);
}

void live_fill(struct live *live, struct profile *profile)
{
    bool are_over = heaps_are_over(live->heaps);
    live->unjudged = live->lingering = live->next_site = 0;
    for (size_t i = 0; i < live->site_count; i++)
        live->sites[i] = (struct site){.lingered = live->sites[i].lingered};
    for (size_t i = 0; i < live->heaps->processes.count; i++) {
        const struct heap_process *process = live->heaps->processes.items[i].value;
        for (size_t place = 0; place < process->blocks.count; place++)
            count_block(live, process, &process->blocks.items[place], are_over);
    }
    copy_stacks(profile, live->stacks, weigh_site, live);
    remark(profile, "Live memory is as of the last collection. It leaves out ", live->unjudged,
           " that no collection has judged yet.");
    remark(profile, "Of the live memory, ", live->lingering,
           " has met only minor collections, and may have died since.");
}

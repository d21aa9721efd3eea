#include "agent/heap/image/pages.h"

#include "agent/os/maps.h"
#include "agent/os/proc.h"
#include "agent/os/transfer.h"
#include "collapse/base/alloc.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

enum {
    BATCH_PAGES = 8192,
    MAX_PIECE = 8 << 20,
    MAX_GAP = 64 << 20,        /* of untouched pages, within one segment */
    MAX_WHOLE_FILE = 16 << 20, /* a program's data is more than zeros even where it is untouched */
};

struct run {
    uint64_t start, end;
    bool starts_segment;
};

struct plan {
    struct run *runs;
    size_t count, capacity;
    bool has_hole; /* since the last run */
};

static void add_run(struct plan *plan, uint64_t start, uint64_t end)
{
    struct run *last = plan->count ? &plan->runs[plan->count - 1] : NULL;
    if (last && last->end == start) {
        last->end = end;
        return;
    }
    struct run run = {start, end, !last || plan->has_hole || start - last->end > MAX_GAP};
    plan->runs = alloc_grow(plan->runs, &plan->capacity, plan->count + 1, sizeof run);
    plan->runs[plan->count++] = run;
    plan->has_hole = false;
}

static void plan_mapping(struct plan *plan, int page_map, const struct mapping *mapping)
{
    static uint64_t entries[BATCH_PAGES];
    size_t page = arch_page_size();
    if (mapping->inode && mapping->end - mapping->start <= MAX_WHOLE_FILE) {
        add_run(plan, mapping->start, mapping->end);
        return;
    }
    for (uint64_t at = mapping->start; at < mapping->end; at += BATCH_PAGES * page) {
        size_t count = (mapping->end - at) / page;
        count = count < BATCH_PAGES ? count : BATCH_PAGES;
        size_t size = count * sizeof *entries;
        if (pread(page_map, entries, size, (off_t)(at / page * sizeof *entries)) != (ssize_t)size)
            memset(entries, 0xff, size);
        for (size_t i = 0; i < count; i++)
            if (entries[i] & PRESENT_OR_SWAPPED)
                add_run(plan, at + i * page, at + (i + 1) * page);
    }
}

/* A file's dynamic section and offset table lie just before its data, and are made read-only once
 * they are relocated. They lead to its variables. */
static bool is_relocated(const struct mapping *mapping, const struct mapping *end)
{
    const struct mapping *next = mapping + 1;
    return mapping->inode && !mapping->executable && next < end && next->writable &&
           next->inode == mapping->inode && mapping->end - mapping->start <= MAX_WHOLE_FILE;
}

static bool make_plan(pid_t id, struct plan *plan)
{
    struct maps maps;
    if (!maps_read(id, &maps))
        return false;
    int page_map = proc_open(id, "pagemap");
    uint64_t end = 0;
    for (const struct mapping *mapping = maps.items; mapping < maps.items + maps.count; mapping++) {
        if (!mapping->readable || mapping->shared ||
            !(mapping->writable || is_relocated(mapping, maps.items + maps.count)))
            continue;
        plan->has_hole |= mapping->start != end;
        end = mapping->end;
        plan_mapping(plan, page_map, mapping);
    }
    if (page_map >= 0)
        close(page_map);
    maps_free(&maps);
    return plan->count;
}

static bool add_segments(const struct plan *plan, struct image *image)
{
    for (size_t first = 0, next; first < plan->count; first = next) {
        for (next = first + 1; next < plan->count && !plan->runs[next].starts_segment;)
            next++;
        uint64_t start = plan->runs[first].start;
        if (!image_add(image, start, plan->runs[next - 1].end - start))
            return false;
    }
    return true;
}

/* A page that cannot be read, as of a device, stays zeros. */
static bool copy_runs(pid_t id, const struct plan *plan, struct image *image, pages_watcher *watch,
                      void *context)
{
    uint64_t copied = 0;
    for (const struct run *run = plan->runs; run < plan->runs + plan->count; run++) {
        const struct segment *segment = image_segment(image, run->start);
        if (run->end - run->start >= MAX_PIECE) /* most of the time goes to our own page faults */
            madvise(segment->bytes + (run->start - segment->start), run->end - run->start,
                    MADV_HUGEPAGE);
        for (uint64_t at = run->start; at < run->end;) {
            size_t size = run->end - at < MAX_PIECE ? run->end - at : MAX_PIECE;
            struct iovec ours = {segment->bytes + (at - segment->start), size},
                         theirs = {(void *)at, size};
            ssize_t done = transfer_read(id, ours, &theirs, 1);
            if (done < 0 && errno != EFAULT)
                return false;
            at += done > 0 ? (size_t)done : arch_page_size();
            copied += done > 0 ? (size_t)done : 0;
            if (watch && !watch(context, copied))
                return false;
        }
    }
    return true;
}

bool pages_copy(pid_t id, struct image *image, pages_watcher *watch, void *context,
                struct error *error)
{
    struct plan plan = {0};
    bool is_planned = make_plan(id, &plan), has_room = is_planned && add_segments(&plan, image);
    bool is_done = has_room && copy_runs(id, &plan, image, watch, context);
    free(plan.runs);
    if (is_done)
        return true;
    image_free(image);
    return error_set(
        error, is_planned && !has_room
                   ? "luasamp has no address space for a copy of the process: raise `ulimit -v`"
                   : "the process ended while it was copied");
}

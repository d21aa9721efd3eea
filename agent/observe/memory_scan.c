#include "agent/observe/memory_scan.h"

#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

enum {
    PIECE_SIZE = 256 << 10,
    BATCH_PAGES = 8192,
};

struct scan {
    struct memory *memory;
    int page_map;
    size_t page;
    scan_visitor *visit;
    void *context;
    uint64_t entries[BATCH_PAGES];
    uint8_t bytes[PIECE_SIZE + SCAN_OVERLAP];
};

static void scan_piece(struct scan *scan, uint64_t address, size_t size)
{
    if (!memory_read_now(scan->memory, address, scan->bytes, size))
        return;
    if (!memory_read_now(scan->memory, address + size, scan->bytes + size, SCAN_OVERLAP))
        memset(scan->bytes + size, 0, SCAN_OVERLAP);
    scan->visit(address, scan->bytes, size, scan->context);
}

static void scan_batch(struct scan *scan, uint64_t address, size_t pages)
{
    size_t size = pages * sizeof *scan->entries;
    off_t offset = (off_t)(address / scan->page * sizeof *scan->entries);
    if (pread(scan->page_map, scan->entries, size, offset) != (ssize_t)size)
        memset(scan->entries, 0xff, size);
    for (size_t first = 0, count; first < pages; first += count ? count : 1) {
        for (count = 0; count < PIECE_SIZE / scan->page && first + count < pages; count++)
            if (!(scan->entries[first + count] & PRESENT_OR_SWAPPED))
                break;
        if (count)
            scan_piece(scan, address + first * scan->page, count * scan->page);
    }
}

uint64_t memory_scan_from(struct process *process, uint64_t from, uint64_t deadline_ns,
                          scan_visitor *visit, void *context)
{
    uint64_t rest = 0;
    pid_t id = proc_live_thread(process->pid);
    struct maps maps;
    if (!maps_read(id, &maps))
        return 0;
    struct scan *scan = alloc_zeroed(1, sizeof *scan);
    scan->memory = process->memory;
    scan->page_map = proc_open(id, "pagemap");
    scan->page = arch_page_size();
    scan->visit = visit;
    scan->context = context;
    for (const struct mapping *mapping = maps.items; mapping < maps.items + maps.count; mapping++) {
        if (!mapping->readable || !mapping->writable || mapping->shared)
            continue;
        for (uint64_t at = mapping->start > from ? mapping->start : from;
             !rest && at < mapping->end; at += BATCH_PAGES * scan->page) {
            uint64_t pages = (mapping->end - at) / scan->page;
            pages = pages < BATCH_PAGES ? pages : BATCH_PAGES;
            scan_batch(scan, at, pages);
            rest = clock_now() > deadline_ns ? at + pages * scan->page : 0;
        }
    }
    if (scan->page_map >= 0)
        close(scan->page_map);
    free(scan);
    maps_free(&maps);
    return rest;
}

void memory_scan(struct process *process, scan_visitor *visit, void *context)
{
    memory_scan_from(process, 0, UINT64_MAX, visit, context);
}

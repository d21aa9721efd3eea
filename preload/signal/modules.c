/* module_find for this process, without the loader's lock. */
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/reader.h"
#include "preload/signal/runtimes.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    MAX_LOADED = 4096,
    PAGE = 4096,
};

/* glibc's struct dl_find_object, which headers before 2.35 lack. */
struct found_object {
    uint64_t flags, start, end, link_map, eh_frame, reserved[7];
};

static int (*find_object)(void *address, struct found_object *found);
static uint64_t executable_start, loader_start, first_link_map;

void modules_start(void *function)
{
    find_object = function;
    executable_start = getauxval(AT_PHDR) / PAGE * PAGE;
    loader_start = _r_debug.r_ldbase;
    first_link_map = (uint64_t)_r_debug.r_map;
}

bool modules_each(struct memory *memory, bool (*visit)(const struct loader_entry *, void *context),
                  void *context)
{
    struct link_map map;
    uint64_t at = first_link_map;
    for (unsigned i = 0; at && i < MAX_LOADED && memory_read(memory, at, &map, sizeof map); i++) {
        struct loader_entry entry = {i ? map.l_addr : executable_start, (uint64_t)map.l_name, at};
        if (visit(&entry, context))
            return true;
        at = (uint64_t)map.l_next;
    }
    return false;
}

struct nearest {
    uint64_t address;
    struct loader_entry entry;
};

static bool keep_nearest(const struct loader_entry *entry, void *context)
{
    struct nearest *nearest = context;
    if (entry->start <= nearest->address && entry->start > nearest->entry.start)
        nearest->entry = *entry;
    return false;
}

/* The only module that could hold the address. */
static bool ask_loader(struct memory *memory, uint64_t address, struct loader_entry *entry)
{
    if (!find_object) {
        struct nearest nearest = {.address = address};
        modules_each(memory, keep_nearest, &nearest);
        *entry = nearest.entry;
        return entry->start;
    }
    struct found_object found;
    if (find_object((void *)address, &found) != 0)
        return false;
    struct link_map map;
    if (!memory_read(memory, found.link_map, &map, sizeof map))
        return false;
    /* For an executable or a loader with gaps, glibc gives the start of a segment. */
    entry->start = found.link_map == first_link_map ? executable_start
                   : map.l_addr == loader_start     ? loader_start
                                                    : found.start / PAGE * PAGE;
    entry->path = (uint64_t)map.l_name;
    return true;
}

static void find_build_id(struct memory *memory, struct cached_module *cached)
{
    static const uint8_t note[] = {NT_GNU_BUILD_ID, 0, 0, 0, 'G', 'N', 'U', 0};
    uint8_t head[MODULE_HEAD_SIZE];
    if (!memory_read(memory, cached->module.start, head, sizeof head))
        return;
    for (size_t at = 0; at + 2 * sizeof note <= sizeof head; at += 4) {
        if (bytes_u64(head, at) == bytes_u64(note, 0)) {
            cached->build_id_at = cached->module.start + at + sizeof note;
            cached->build_id = bytes_u64(head, at + sizeof note);
            return;
        }
    }
}

/* dlclose may have put another file at the same address. */
static bool is_still_loaded(struct memory *memory, const struct cached_module *cached)
{
    uint8_t head[MODULE_HEAD_SIZE];
    uint64_t build_id;
    if (cached->is_executable)
        return true;
    if (cached->build_id_at)
        return memory_u64(memory, cached->build_id_at, &build_id) && build_id == cached->build_id;
    return memory_read(memory, cached->module.start, head, sizeof head) &&
           module_fingerprint(head) == cached->module.fingerprint;
}

static struct cached_module *free_entry(struct memory *memory)
{
    struct cached_module *oldest = memory->modules;
    for (uint32_t i = 1; i < memory->module_count; i++)
        if (memory->modules[i].round < oldest->round)
            oldest = &memory->modules[i];
    if (memory->module_count < READER_MODULES && (!memory->module_count || oldest->round))
        return &memory->modules[memory->module_count++];
    return oldest->round == memory->round ? NULL : oldest;
}

static __attribute__((cold, noinline)) struct cached_module *load(struct memory *memory,
                                                                  uint64_t address)
{
    struct loader_entry entry;
    struct module module;
    if (!ask_loader(memory, address, &entry) || !module_describe(memory, entry.start, &module) ||
        address >= module.end)
        return NULL;
    struct cached_module *cached = free_entry(memory);
    if (!cached)
        return NULL;
    *cached = (struct cached_module){
        .module = module, .path = entry.path, .is_executable = entry.start == executable_start};
    find_build_id(memory, cached);
    return cached;
}

/* The first use of a module in a round. */
static void introduce(struct memory *memory, struct cached_module *cached)
{
    struct region *region = process_region();
    cached->round = memory->round;
    if (!region)
        return;
    if (cached->announced_to != process.program) {
        cached->facts_changes_plus_one = 0;
        if (emit_module(memory, &cached->module, cached->path, false))
            cached->announced_to = process.program;
    }
    /* Pairs with the release in region_publish. */
    uint64_t changes = 1ul + atomic_load_explicit(&region->facts_changes, memory_order_acquire);
    if (cached->facts_changes_plus_one != changes && runtimes_notice(&cached->module, NULL))
        cached->facts_changes_plus_one = changes;
}

const struct module *module_find(struct memory *memory, uint64_t address)
{
    struct cached_module *found = NULL;
    for (uint32_t i = 0; i < memory->module_count && !found; i++) {
        struct cached_module *cached = &memory->modules[i];
        if (address < cached->module.start || address >= cached->module.end)
            continue;
        if (cached->round == memory->round)
            return &cached->module;
        if (is_still_loaded(memory, cached))
            found = cached;
        else
            *cached = (struct cached_module){0};
    }
    if (!found && !(found = load(memory, address)))
        return NULL;
    introduce(memory, found);
    return &found->module;
}

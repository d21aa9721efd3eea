/* module_find for this process, without the loader's lock. */
#include "preload/libc/libc.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/reader.h"
#include "preload/signal/runtimes.h"

#include <sched.h>

enum {
    MAX_LOADED = 4096
};

static uint64_t executable_start(void)
{
    return libc_program_headers() / CPU_MIN_PAGE * CPU_MIN_PAGE;
}

/* The fields of a struct link_map that are read here are those that debuggers rely on. */
bool modules_next(struct memory *memory, struct loader_entry *entry)
{
    struct link_map map;
    uint64_t at = entry->count ? entry->next : (uint64_t)libc_modules();
    if (!at || entry->count == MAX_LOADED || !memory_read(memory, at, &map, sizeof map))
        return false;
    *entry =
        (struct loader_entry){entry->count ? map.l_addr : executable_start(), (uint64_t)map.l_name,
                              at, (uint64_t)map.l_next, entry->count + 1};
    return true;
}

static bool search_list(struct memory *memory, uint64_t address, struct loader_entry *found)
{
    *found = (struct loader_entry){0};
    for (struct loader_entry entry = {0}; modules_next(memory, &entry);)
        if (entry.start <= address && entry.start > found->start)
            *found = entry;
    return found->start;
}

/* The only module that could hold the address. */
static bool ask_loader(struct memory *memory, uint64_t address, struct loader_entry *found)
{
    if (!libc_can_find_module())
        return search_list(memory, address, found);
    *found = (struct loader_entry){0};
    struct link_map map;
    uint64_t at = libc_find_module(address, &found->start);
    if (!at || !memory_read(memory, at, &map, sizeof map))
        return false;
    if (at == (uint64_t)libc_modules())
        found->start = executable_start();
    else if (map.l_addr == libc_loader_start())
        found->start = map.l_addr;
    found->path = (uint64_t)map.l_name;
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
    if (cached->is_permanent)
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
    /* Some loaders answer with themselves for what lies in their gap. */
    if (!module_contains(&module, address) &&
        !(search_list(memory, address, &entry) && module_describe(memory, entry.start, &module) &&
          module_contains(&module, address)))
        return NULL;
    struct cached_module *cached = free_entry(memory);
    if (!cached)
        return NULL;
    *cached =
        (struct cached_module){.module = module,
                               .path = entry.path,
                               .is_permanent = entry.start == executable_start() ||
                                               module_contains(&module, (uint64_t)sched_getcpu)};
    find_build_id(memory, cached);
    return cached;
}

static __attribute__((cold, noinline)) void
introduce(struct memory *memory, struct cached_module *cached, uint64_t changes)
{
    uint64_t audience = process_audience();
    if (cached->announced_to != audience) {
        cached->facts_changes_plus_one = 0;
        if (emit_module(memory, &cached->module, cached->path, false))
            cached->announced_to = audience;
    }
    if (cached->facts_changes_plus_one != changes && runtimes_notice(&cached->module, NULL))
        cached->facts_changes_plus_one = changes;
}

static __attribute__((noinline)) const struct module *
use_first_in_round(struct memory *memory, struct cached_module *cached, uint64_t address)
{
    if (cached && !is_still_loaded(memory, cached)) {
        *cached = (struct cached_module){0};
        return module_find(memory, address);
    }
    if (!cached && !(cached = load(memory, address)))
        return NULL;
    struct region *region = process_region();
    cached->round = memory->round;
    /* Pairs with the release in region_publish. */
    uint64_t changes =
        region ? 1ul + atomic_load_explicit(&region->facts_changes, memory_order_acquire) : 0;
    if (region &&
        (cached->announced_to != process_audience() || cached->facts_changes_plus_one != changes))
        introduce(memory, cached, changes);
    return &cached->module;
}

const struct module *module_find(struct memory *memory, uint64_t address)
{
    for (struct cached_module *at = memory->modules; at < memory->modules + memory->module_count;
         at++)
        if (module_contains(&at->module, address))
            return at->round == memory->round ? &at->module
                                              : use_first_in_round(memory, at, address);
    return use_first_in_round(memory, NULL, address);
}

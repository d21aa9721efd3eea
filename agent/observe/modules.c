#include "agent/observe/modules.h"

#include "agent/libc/host_libc.h"
#include "agent/os/memory.h"
#include "collapse/base/alloc.h"
#include "preload/arch/arch.h"

#include <stdlib.h>
#include <string.h>

bool modules_still_loaded(struct memory *memory, const struct loaded_module *loaded)
{
    uint8_t head[MODULE_HEAD_SIZE];
    return memory_read_changing(memory, loaded->module.start, head, sizeof head) &&
           module_fingerprint(head) == loaded->module.fingerprint;
}

/* By the file's own headers: the maps show a file that is still being loaded as all read-only. */
static uint64_t constant_end(const struct loaded_module *loaded)
{
    const struct module *module = &loaded->module;
    if (module->gap_size)
        return (module->start + module->gap_at + CPU_MIN_PAGE - 1) / CPU_MIN_PAGE * CPU_MIN_PAGE;
    for (unsigned i = 0; i < loaded->segment_count; i++)
        if (loaded->segments[i].p_type == PT_LOAD && loaded->segments[i].p_flags & PF_W)
            return (loaded->module.base + loaded->segments[i].p_vaddr) & -arch_page_size();
    return loaded->module.end & -arch_page_size();
}

/* Whether a file starts at this mapping and has code mapped, unlike one that is only being read. */
static bool starts_module(const struct maps *maps, size_t index)
{
    const struct mapping *first = &maps->items[index];
    if (first->offset || !first->readable || (!first->inode && strcmp(first->path, "[vdso]") != 0))
        return false;
    for (size_t i = index; i < maps->count; i++) {
        const struct mapping *mapping = &maps->items[i];
        if (mapping->inode && mapping->inode != first->inode)
            break;
        if (mapping->executable)
            return true;
    }
    return false;
}

static struct loaded_module *describe(struct memory *memory, const struct mapping *mapping)
{
    struct module module;
    Elf64_Ehdr header;
    if (!module_describe(memory, mapping->start, &module) ||
        !memory_read(memory, mapping->start, &header, sizeof header))
        return NULL;
    struct loaded_module *loaded = alloc_zeroed(1, sizeof *loaded);
    loaded->module = module;
    loaded->path = alloc_string(mapping->path);
    loaded->segments = alloc_zeroed(header.e_phnum + 1u, sizeof(Elf64_Phdr));
    if (memory_read(memory, mapping->start + header.e_phoff, loaded->segments,
                    header.e_phnum * sizeof(Elf64_Phdr)))
        loaded->segment_count = header.e_phnum;
    loaded->constant_end = loaded->segment_count ? constant_end(loaded) : module.start;
    return loaded;
}

/* A walk that has only a copy of the stack needs musl's exports, to find its functions. */
static void add_constants(struct memory *memory, const struct loaded_module *loaded)
{
    const struct module *module = &loaded->module;
    uint64_t page = module->dynamic / CPU_MIN_PAGE * CPU_MIN_PAGE;
    memory_add_constant(memory, module->start, loaded->constant_end);
    if (host_libc_is_musl(memory, module))
        memory_add_constant(memory, page, page + CPU_MIN_PAGE);
}

/* Retires the modules that are gone. Returns true if there were any. */
static bool retire(struct modules *modules, struct memory *memory)
{
    size_t kept = 0, count = modules->count;
    for (size_t i = 0; i < count; i++) {
        struct loaded_module *loaded = modules->items[i];
        if (modules_still_loaded(memory, loaded)) {
            modules->items[kept++] = loaded;
            continue;
        }
        loaded->next_retired = modules->retired;
        modules->retired = loaded;
    }
    modules->count = kept;
    if (kept == count)
        return false;
    memory_forget_constants(memory);
    for (size_t i = 0; i < kept; i++)
        add_constants(memory, modules->items[i]);
    return true;
}

static void insert(struct modules *modules, struct loaded_module *loaded)
{
    size_t capacity = modules->count, at = modules->count++;
    modules->items = alloc_grow(modules->items, &capacity, modules->count, sizeof(void *));
    for (; at && modules->items[at - 1]->module.start > loaded->module.start; at--)
        modules->items[at] = modules->items[at - 1];
    modules->items[at] = loaded;
}

bool modules_update(struct modules *modules, pid_t id, struct memory *memory)
{
    struct maps maps;
    if (!maps_read(id, &maps))
        return false;
    maps_free(&modules->maps);
    modules->maps = maps;

    bool changed = retire(modules, memory);
    for (size_t i = 0; i < maps.count; i++) {
        const struct mapping *mapping = &maps.items[i];
        struct loaded_module *loaded = modules_find(modules, mapping->start);
        if (!loaded && starts_module(&maps, i) && (loaded = describe(memory, mapping))) {
            insert(modules, loaded);
            add_constants(memory, loaded);
            changed = true;
        }
        if (loaded && loaded->module.start == mapping->start)
            loaded->deleted = mapping->deleted;
    }
    return changed;
}

static void release(struct loaded_module *loaded)
{
    free(loaded->path);
    free(loaded->segments);
    free(loaded);
}

void modules_sweep(struct modules *modules)
{
    for (struct loaded_module *loaded; (loaded = modules->retired); release(loaded))
        modules->retired = loaded->next_retired;
}

void modules_free(struct modules *modules)
{
    modules_sweep(modules);
    for (size_t i = 0; i < modules->count; i++)
        release(modules->items[i]);
    free(modules->items);
    maps_free(&modules->maps);
    *modules = (struct modules){0};
}

struct loaded_module *modules_find(const struct modules *modules, uint64_t address)
{
    size_t low = 0, high = modules->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (modules->items[middle]->module.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && module_contains(&modules->items[low - 1]->module, address)
               ? modules->items[low - 1]
               : NULL;
}

#include "preload/loader/imports.h"

#include "preload/arch/self.h"
#include "preload/libc/libc.h"
#include "preload/loader/next.h"

#include <elf.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum {
    IMPORT_NAME_SIZE = 64,
};

struct rewrite {
    struct memory *memory;
    const struct loaded_module *loaded;
    const char *prefix;
    import_chooser *choose;
    void *context;
    uint64_t symbols, strings;
    void *pin; /* taken at the first slot that is wanted */
};

static uint64_t page_of(uint64_t address)
{
    return address & -(uint64_t)arch_page_size();
}

/* The protection that the loader has left on an address, or 0 if it was never writable. */
static int protection_of(const struct module *module, uint64_t address)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)module->start;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(module->start + header->e_phoff);
    int protection = 0;
    for (unsigned i = 0; i < header->e_phnum; i++) {
        uint64_t start = module->base + segments[i].p_vaddr, end = start + segments[i].p_memsz;
        if (segments[i].p_type == PT_GNU_RELRO && start <= address && address < page_of(end))
            return PROT_READ;
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_W && start <= address &&
            address < end)
            protection = PROT_READ | PROT_WRITE;
    }
    return protection;
}

static void store(const struct module *module, uint64_t slot, void *hook)
{
    void *page = (void *)page_of(slot);
    int protection = protection_of(module, slot);
    if (!protection ||
        (protection == PROT_READ && mprotect(page, sizeof hook, PROT_READ | PROT_WRITE)))
        return;
    /* Release: whoever calls through the slot finds the hook's own data in place. */
    atomic_store_explicit((void *_Atomic *)slot, hook, memory_order_release);
    if (protection == PROT_READ)
        mprotect(page, sizeof hook, PROT_READ);
}

static void *ask(const struct rewrite *rewrite, const char *name, const Elf64_Rela *relocation)
{
    const struct module *module = &rewrite->loaded->module;
    struct import import = {.name = name};
    if (!memory_u64(rewrite->memory, module->base + relocation->r_offset, &import.target))
        return NULL;
    void *if_bound = rewrite->choose(&import, rewrite->context);
    import.is_lazy = ELF64_R_TYPE(relocation->r_info) == CPU_RELOCATION_CALL &&
                     module_contains(module, import.target);
    void *if_lazy = import.is_lazy ? rewrite->choose(&import, rewrite->context) : if_bound;
    /* Telling a stub from the module's own function is slow, and seldom matters. */
    return if_lazy != if_bound && import.target != module_export(rewrite->memory, module, name)
               ? if_lazy
               : if_bound;
}

/* False if the module has gone. */
static bool offer(struct rewrite *rewrite, const Elf64_Rela *relocation)
{
    uint64_t type = ELF64_R_TYPE(relocation->r_info);
    uint64_t symbol = rewrite->symbols + ELF64_R_SYM(relocation->r_info) * sizeof(Elf64_Sym);
    char name[IMPORT_NAME_SIZE];
    uint32_t name_at;
    size_t size;
    if (type != CPU_RELOCATION_CALL && type != CPU_RELOCATION_ADDRESS)
        return true;
    if (!memory_u32(rewrite->memory, symbol + offsetof(Elf64_Sym, st_name), &name_at))
        return false;
    /* One read does, unless the name lies at the very end of a mapping. */
    if (!memory_read(rewrite->memory, rewrite->strings + name_at, name, sizeof name) &&
        !memory_string(rewrite->memory, rewrite->strings + name_at, name, sizeof name, &size))
        return false;
    name[sizeof name - 1] = '\0';
    if (strncmp(name, rewrite->prefix, strlen(rewrite->prefix)) != 0 ||
        (!rewrite->pin && !ask(rewrite, name, relocation)))
        return true;
    if (!rewrite->pin && !(rewrite->pin = loaded_pin(rewrite->memory, rewrite->loaded)))
        return false;
    void *hook = ask(rewrite, name, relocation);
    if (hook)
        store(&rewrite->loaded->module, rewrite->loaded->module.base + relocation->r_offset, hook);
    return true;
}

static void offer_table(struct rewrite *rewrite, int64_t table_tag, int64_t size_tag,
                        uint64_t skipped)
{
    const struct module *module = &rewrite->loaded->module;
    uint64_t table, size;
    Elf64_Rela relocation;
    if (!module_dynamic(rewrite->memory, module, table_tag, &table) ||
        !module_dynamic(rewrite->memory, module, size_tag, &size))
        return;
    for (uint64_t at = skipped * sizeof relocation; at < size; at += sizeof relocation)
        if (!memory_read(rewrite->memory, table + at, &relocation, sizeof relocation) ||
            !offer(rewrite, &relocation))
            return;
}

void imports_rewrite(struct memory *memory, const struct loaded_module *loaded, const char *prefix,
                     import_chooser *choose, void *context)
{
    struct rewrite rewrite = {
        .memory = memory, .loaded = loaded, .prefix = prefix, .choose = choose, .context = context};
    uint64_t relative = 0;
    if (!module_dynamic(memory, &loaded->module, DT_SYMTAB, &rewrite.symbols) ||
        !module_dynamic(memory, &loaded->module, DT_STRTAB, &rewrite.strings))
        return;
    module_dynamic(memory, &loaded->module, DT_RELACOUNT, &relative);
    offer_table(&rewrite, DT_JMPREL, DT_PLTRELSZ, 0);
    offer_table(&rewrite, DT_RELA, DT_RELASZ, relative);
    if (rewrite.pin)
        dlclose(rewrite.pin);
}

static void *choose_hook(const struct import *import, void *context)
{
    struct import_hook *hook = context;
    while (hook->name && (*hook->name != *import->name || strcmp(hook->name, import->name) != 0))
        hook++;
    if (hook->name && !hook->next) {
        hook->next = NEXT(dlsym)(libc_next_handle(), hook->name);
        hook->is_default = next_global(hook->name) == hook->next;
    }
    bool leads_there = import->is_lazy ? hook->is_default : import->target == (uint64_t)hook->next;
    return hook->next && leads_there ? hook->hook : NULL;
}

void imports_hook(struct memory *memory, const struct loaded_module *loaded,
                  struct import_hook *hooks)
{
    imports_rewrite(memory, loaded, "", choose_hook, hooks);
}

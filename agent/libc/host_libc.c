#include "agent/libc/host_kinds.h"

#include <string.h>

bool host_libc_is_musl(struct memory *memory, const struct module *module)
{
    return module_export(memory, module, "__dls3");
}

bool host_libc_take_module(struct host_libc *libc, struct memory *memory,
                           const struct module *module)
{
    if (host_libc_is_musl(memory, module)) {
        *libc = (struct host_libc){.kind = LIBC_MUSL, .library = *module, .loader = *module};
        return true;
    }
    /* gcompat gives musl a few of glibc's names. */
    return libc->kind == LIBC_GLIBC && glibc_take_module(libc, memory, module);
}

bool host_libc_complete(struct host_libc *libc, struct memory *memory)
{
    const struct module *library = &libc->library;
    if (module_export(memory, library, "dlopen")) {
        libc->dlopen = module_export(memory, library, "dlopen");
        libc->dlerror = module_export(memory, library, "dlerror");
    }
    libc->errno_location = module_export(memory, library, "__errno_location");
    libc->syscall = module_export(memory, library, "syscall");
    libc->wmemcpy = module_export(memory, library, "wmemcpy");
    return (libc->kind == LIBC_MUSL ? musl_complete : glibc_complete)(libc, memory) &&
           libc->dlopen && libc->errno_location && libc->syscall && libc->wmemcpy;
}

bool host_libc_loader_is_locked(const struct host_libc *libc, struct memory *memory)
{
    return (libc->kind == LIBC_MUSL ? musl_loader_is_locked : glibc_loader_is_locked)(libc, memory);
}

/* musl queues for its locks with cancellation off, and so by other code than a wait that can be
 * cancelled. */
bool host_libc_futex_is_idle(const struct host_libc *libc, int operation, uint64_t ip)
{
    return libc->kind == LIBC_MUSL ? ip == libc->cancellable_wait : glibc_is_idle_futex(operation);
}

struct return_path host_libc_return_path(const struct host_libc *libc, uint64_t word)
{
    struct return_path path = libc->path;
    if (LIBC_HAS_MUSL_PORT && libc->kind == LIBC_MUSL)
        musl_place_result(&path, word);
    return path;
}

static uint64_t search(struct memory *memory, uint64_t start, uint64_t end, const void *wanted,
                       size_t wanted_size)
{
    uint8_t code[16 * 1024];
    for (uint64_t at = start; at < end; at += sizeof code - wanted_size) {
        size_t size = end - at < sizeof code ? end - at : sizeof code;
        if (!memory_read(memory, at, code, size))
            break;
        const uint8_t *found = memmem(code, size, wanted, wanted_size);
        if (found)
            return at + (uint64_t)(found - code);
    }
    return 0;
}

uint64_t host_libc_find_code(struct memory *memory, const struct module *module, const void *wanted,
                             size_t size)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    uint64_t found = 0;
    if (!memory_read(memory, module->start, &header, sizeof header))
        return 0;
    for (unsigned i = 0; i < header.e_phnum && !found; i++)
        if (memory_read(memory, module->start + header.e_phoff + i * sizeof segment, &segment,
                        sizeof segment) &&
            segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            found = search(memory, module->base + segment.p_vaddr,
                           module->base + segment.p_vaddr + segment.p_filesz, wanted, size);
    return found;
}

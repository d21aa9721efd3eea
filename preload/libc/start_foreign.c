/* What lets a program run that was given the library of the other C library. Its loader must find
 * every strong import, and the hooks must find the functions that they stand in for. */
#include "preload/libc/libc.h"

#include <pthread.h>
#include <string.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

#ifdef __GLIBC__
extern void *__dso_handle __attribute__((visibility("hidden")));
int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                      void *module) __attribute__((weak));

/* As glibc links it into each module, but for the weak import. */
int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    return __register_atfork(before, in_parent, in_child, __dso_handle);
}
#endif

bool libc_is_foreign(void)
{
    return (&_dl_debug_addr ? LIBC_MUSL : LIBC_GLIBC) != LIBC_OWN;
}

/* glibc relocates these entries in place, and musl does not. */
static const void *table_of(const struct dl_phdr_info *module, int64_t tag)
{
    for (unsigned i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        uint64_t base = module->dlpi_addr;
        for (const Elf64_Dyn *at = (void *)(base + module->dlpi_phdr[i].p_vaddr); at->d_tag; at++)
            if (at->d_tag == tag)
                return (void *)(at->d_un.d_ptr + (at->d_un.d_ptr < base ? base : 0));
    }
    return NULL;
}

/* A module's own symbols are the end of its table, and each chain of its GNU hash is a run. */
static void *dlsym_of(const struct dl_phdr_info *module)
{
    enum {
        HASH_OF_DLSYM = 0x0f4dc4ae
    };
    const struct {
        uint32_t buckets, first_symbol, bloom_words, bloom_shift, words[];
    } *hash = table_of(module, DT_GNU_HASH);
    const Elf64_Sym *symbols = table_of(module, DT_SYMTAB);
    const char *names = table_of(module, DT_STRTAB);
    if (!hash || !hash->buckets || !symbols || !names)
        return NULL;
    const uint32_t *buckets = hash->words + 2 * hash->bloom_words;
    for (uint32_t at = buckets[HASH_OF_DLSYM % hash->buckets]; at; at++) {
        if (symbols[at].st_shndx && strcmp(names + symbols[at].st_name, "dlsym") == 0)
            return (void *)(module->dlpi_addr + symbols[at].st_value);
        if (buckets[hash->buckets + at - hash->first_symbol] & 1)
            break;
    }
    return NULL;
}

struct search {
    void *found;
    bool is_past_own;
};

static int search_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    bool is_own = module->dlpi_addr == (uint64_t)__ehdr_start;
    void *found = is_own ? NULL : dlsym_of(module);
    search->is_past_own |= is_own;
    search->found = found ? found : search->found;
    return found && search->is_past_own;
}

void *libc_find_dlsym(void)
{
    struct search search = {0};
    dl_iterate_phdr(search_module, &search);
    return search.found;
}

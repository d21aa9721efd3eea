#include "preload/walk/native/embedded.h"

#include "preload/arch/arch.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

__asm__(".pushsection .text.libunwind, \"ax\"\n"
        ".globl embedded_image\n"
        ".hidden embedded_image\n"
#include "libunwind.inc"
        ".popsection\n");

extern char embedded_image[] __attribute__((visibility("hidden")));

enum {
    TAG_RELR_SIZE = 35,
    TAG_RELR = 36,
    TAG_COUNT,
};

static void *map(void *start, size_t size, int access, int flags, int fd, off_t offset)
{
    return (void *)syscall(SYS_mmap, start, size, access, flags, fd, offset);
}

/* Only for the address space, which is never freed. */
static void *allocate(size_t size)
{
    void *block = map(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static void *allocate_array(size_t count, size_t size)
{
    return allocate(count * size);
}

static long page_size(void)
{
    return (long)arch_page_size();
}

static int *own_errno(void)
{
    static int number = ENOSYS;
    return &number;
}

static void never_returns(void)
{
    __builtin_trap();
}

/* Its locks, signal masks, pipe and probes of memory, and all that only a local walk would use. */
static long refuse(void)
{
    return -1;
}

static const void *import(const char *name)
{
    static const struct {
        const char *name;
        const void *address;
    } given[] = {
        {"memcpy", memcpy},
        {"__memcpy_chk", memcpy},
        {"memmove", memmove},
        {"__memmove_chk", memmove},
        {"memset", memset},
        {"__memset_chk", memset},
        {"memcmp", memcmp},
        {"memchr", memchr},
        {"strcmp", strcmp},
        {"strlen", strlen},
        {"syscall", syscall},
        {"mmap", map},
        {"mmap64", map},
        {"malloc", allocate},
        {"calloc", allocate_array},
        {"getpagesize", page_size},
        {"sysconf", page_size},
        {"__errno_location", own_errno},
        {"abort", never_returns},
        {"__stack_chk_fail", never_returns},
    };
    for (size_t i = 0; i < sizeof given / sizeof *given; i++)
        if (strcmp(name, given[i].name) == 0)
            return given[i].address;
    return refuse;
}

static void relocate(const uint64_t *tags, unsigned table, unsigned size)
{
    const Elf64_Sym *symbols = (const void *)(embedded_image + tags[DT_SYMTAB]);
    const Elf64_Rela *entries = (const void *)(embedded_image + tags[table]);
    for (const Elf64_Rela *entry = entries; entry < entries + tags[size] / sizeof *entry; entry++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
        /* A relative entry names the null symbol. Those of thread variables are never read. */
        const char *value = symbol->st_name && symbol->st_shndx == SHN_UNDEF
                                ? import(embedded_image + tags[DT_STRTAB] + symbol->st_name)
                                : embedded_image + symbol->st_value;
        if (ELF64_R_TYPE(entry->r_info))
            *(const char **)(embedded_image + entry->r_offset) = value + entry->r_addend;
    }
}

/* An even entry is an address; an odd one is a bitmap of the 63 words that follow. */
static void relocate_packed(const uint64_t *entries, size_t count)
{
    uint64_t *next = (uint64_t *)embedded_image;
    for (const uint64_t *entry = entries; entry < entries + count; entry++) {
        bool is_bitmap = *entry & 1;
        next = is_bitmap ? next : (uint64_t *)(embedded_image + *entry);
        for (unsigned bit = is_bitmap; bit < (is_bitmap ? 64 : 1); bit++, next++)
            if (!is_bitmap || *entry >> bit & 1)
                *next += (uint64_t)embedded_image;
    }
}

/* No page gains the right to be run, which hardened hosts forbid. */
static bool make_writable(const Elf64_Phdr *segment)
{
    uint64_t start = (uint64_t)embedded_image + segment->p_vaddr, page = arch_page_size();
    return segment->p_align >= page &&
           syscall(SYS_mprotect, start - start % page, start % page + segment->p_memsz,
                   PROT_READ | PROT_WRITE) == 0;
}

bool embedded_link(void)
{
    const Elf64_Ehdr *header = (const void *)embedded_image;
    const Elf64_Phdr *segments = (const void *)(embedded_image + header->e_phoff);
    uint64_t tags[TAG_COUNT] = {0};
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && !make_writable(segment))
            return false;
        if (segment->p_type != PT_DYNAMIC)
            continue;
        for (const Elf64_Dyn *entry = (const void *)(embedded_image + segment->p_vaddr);
             entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag < TAG_COUNT)
                tags[entry->d_tag] = entry->d_un.d_val;
    }
    relocate(tags, DT_RELA, DT_RELASZ);
    relocate(tags, DT_JMPREL, DT_PLTRELSZ);
    relocate_packed((const void *)(embedded_image + tags[TAG_RELR]),
                    tags[TAG_RELR_SIZE] / sizeof(uint64_t));
    return true;
}

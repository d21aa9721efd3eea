/* A PUC Lua that exports no API. The agent would find it too, but only after the first samples. */
#include "preload/calibrate/puc/scratch.h"

#include "preload/calibrate/puc/api.h"
#include "preload/libc/libc.h"
#include "preload/walk/puc/survey.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    PIECE_SIZE = 1024, /* the caller's stack may be tiny */
    OVERLAP = 64,
};

static bool has_message(const char *piece, size_t size)
{
    const char *end = piece + size;
    for (const char *at = piece; (at = memmem(at, (size_t)(end - at), PUC_FOR, strlen(PUC_FOR)));) {
        at += strlen(PUC_FOR);
        for (size_t i = 0; i < sizeof puc_for_messages / sizeof *puc_for_messages; i++)
            if (strlen(puc_for_messages[i]) <= (size_t)(end - at) &&
                memcmp(at, puc_for_messages[i], strlen(puc_for_messages[i])) == 0)
                return true;
    }
    return false;
}

static bool segment_has_message(const struct candidate *candidate, const Elf64_Phdr *segment)
{
    char piece[PIECE_SIZE];
    for (uint64_t at = 0; at < segment->p_filesz; at += sizeof piece - OVERLAP) {
        size_t size = segment->p_filesz - at < sizeof piece ? segment->p_filesz - at : sizeof piece;
        if (!memory_read(candidate->memory, candidate->module->base + segment->p_vaddr + at, piece,
                         size))
            return false;
        if (has_message(piece, size))
            return true;
    }
    return false;
}

/* Every release compares strings, raises to a power and throws errors. Little else does all. */
static bool imports_as_lua(const struct candidate *candidate)
{
    static const char *const names[] = {"strcoll",     "pow",         "_setjmp", "setjmp",
                                        "__sigsetjmp", "__cxa_throw", NULL};
    const uint32_t first_two = 3;
    uint32_t imported = api_imports(candidate->memory, candidate->module, names);
    return (imported & first_two) == first_two && imported > first_two;
}

bool hidden_detect(const struct candidate *candidate)
{
    uint64_t start = candidate->module->start;
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (!imports_as_lua(candidate) ||
        !memory_read(candidate->memory, start, &header, sizeof header))
        return false;
    /* Constants are in the last segment that is not writable, or in the first. */
    for (unsigned i = header.e_phnum, seen = 0; i-- > 0;) {
        if (!memory_read(candidate->memory, start + header.e_phoff + i * sizeof segment, &segment,
                         sizeof segment) ||
            segment.p_type != PT_LOAD || segment.p_flags & PF_W)
            continue;
        if ((!seen++ || !segment.p_offset) && segment_has_message(candidate, &segment))
            return true;
    }
    return false;
}

/* In the copy no other thread changes the loader's list. */
static const char *path_of(const struct module *module)
{
    for (const struct link_map *map = libc_modules(); map; map = map->l_next)
        if ((uint64_t)map->l_ld == module->dynamic && map->l_name[0])
            return map->l_name;
    return "/proc/self/exe";
}

bool hidden_survey(const struct candidate *candidate, struct facts *facts)
{
    struct stat status;
    int fd = open(path_of(candidate->module), O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_size < MODULE_HEAD_SIZE)
        return false;
    struct elf_file file = {mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0),
                            (size_t)status.st_size};
    return file.bytes != MAP_FAILED &&
           module_fingerprint(file.bytes) == candidate->module->fingerprint &&
           puc_survey(&file, facts);
}

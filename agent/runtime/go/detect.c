/* Go's linker writes a build-info block: in a section of its own, which is the start of the data
 * segment unless a C linker placed it. */
#include "agent/runtime/go/detect.h"

#include "agent/observe/file_facts.h"
#include "agent/os/proc.h"
#include "agent/runtime/go/release.h"
#include "agent/symbols/elf_reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char magic[] = "\xff Go buildinf:";

enum {
    VERSION_SIZE = 48,
    INFO_FLAGS = 15,
    INFO_VERSION = 32, /* a length byte, then the text */
    INFO_SIZE = INFO_VERSION + VERSION_SIZE,
    FLAG_VERSION_INLINE = 2,
};

static bool info_at(int fd, uint64_t offset, char version[VERSION_SIZE])
{
    uint8_t info[INFO_SIZE];
    if (pread(fd, info, sizeof info, (off_t)offset) != sizeof info ||
        memcmp(info, magic, sizeof magic - 1) != 0)
        return false;
    size_t length = info[INFO_VERSION];
    if (!(info[INFO_FLAGS] & FLAG_VERSION_INLINE) || length > INT8_MAX)
        length = 0;
    if (length >= VERSION_SIZE)
        length = VERSION_SIZE - 1;
    memcpy(version, info + INFO_VERSION + 1, length);
    version[length] = '\0';
    return true;
}

/* `version` gets text such as "go1.19.8", or "" where the file does not hold it in the form of
 * Go 1.18 and later. The file is not mapped, since it could shrink under us. */
static bool identify(int fd, char version[VERSION_SIZE])
{
    Elf *elf = elf_reader_begin(fd, ELF_C_READ);
    bool is_go = false;
    GElf_Phdr segment;
    GElf_Shdr header;
    for (int i = 0; !is_go && gelf_getphdr(elf, i, &segment); i++)
        is_go = segment.p_type == PT_LOAD && segment.p_flags & PF_W &&
                info_at(fd, segment.p_offset, version);
    for (Elf_Scn *section = NULL; !is_go && (section = elf_nextscn(elf, section));)
        is_go = gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
                header.sh_flags & SHF_WRITE && info_at(fd, header.sh_offset, version);
    is_go &= gelf_getclass(elf) == ELFCLASS64;
    elf_end(elf);
    return is_go;
}

bool go_is_program(const char *path)
{
    char version[VERSION_SIZE];
    int fd = proc_reopen(open(path, O_PATH | O_CLOEXEC), O_RDONLY, NULL);
    if (fd < 0)
        return false;
    bool is_go = identify(fd, version);
    close(fd);
    return is_go;
}

/* The tables are found later, in memory: in the file of a PIE their pointers are not filled in. */
static bool learn_version(const struct module_file *file, struct facts *facts)
{
    char version[VERSION_SIZE];
    if (facts->walker[0] || !identify(file->fd, version))
        return false;
    snprintf(facts->walker, sizeof facts->walker, GO_WALKER);
    snprintf(facts->version, sizeof facts->version, "%s", *version ? version : "Go before 1.18");
    facts->problem[0] = '\0';
    return true;
}

FILE_FACTS(learn_version);

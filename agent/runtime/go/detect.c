/* Go's linker writes a build-info block: in a section of its own, which is the start of the data
 * segment unless a C linker placed it. */
#include "agent/runtime/go/detect.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char magic[] = "\xff Go buildinf:";

enum {
    INFO_FLAGS = 15,
    INFO_VERSION = 32, /* a length byte, then the text */
    INFO_SIZE = INFO_VERSION + GO_VERSION_SIZE,
    FLAG_VERSION_INLINE = 2,
};

/* A file in memory, or behind a descriptor: one that is mapped could shrink under us. */
struct input {
    const uint8_t *bytes;
    int fd;
    size_t size;
};

static bool take(const struct input *input, uint64_t offset, void *out, size_t size)
{
    if (offset > input->size || size > input->size - offset)
        return false;
    if (!input->bytes)
        return pread(input->fd, out, size, (off_t)offset) == (ssize_t)size;
    memcpy(out, input->bytes + offset, size);
    return true;
}

static bool info_at(const struct input *input, uint64_t offset, char version[GO_VERSION_SIZE])
{
    uint8_t info[INFO_SIZE];
    if (!take(input, offset, info, sizeof info) || memcmp(info, magic, sizeof magic - 1) != 0)
        return false;
    size_t length = info[INFO_VERSION];
    if (!(info[INFO_FLAGS] & FLAG_VERSION_INLINE) || length > INT8_MAX)
        length = 0;
    if (length >= GO_VERSION_SIZE)
        length = GO_VERSION_SIZE - 1;
    memcpy(version, info + INFO_VERSION + 1, length);
    version[length] = '\0';
    return true;
}

static bool identify(const struct input *input, char version[GO_VERSION_SIZE])
{
    Elf64_Ehdr header;
    if (!take(input, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    Elf64_Phdr segment;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (take(input, header.e_phoff + i * sizeof segment, &segment, sizeof segment) &&
            segment.p_type == PT_LOAD && segment.p_flags & PF_W &&
            info_at(input, segment.p_offset, version))
            return true;
    Elf64_Shdr section;
    for (size_t i = 0; i < header.e_shnum; i++)
        if (take(input, header.e_shoff + i * sizeof section, &section, sizeof section) &&
            section.sh_type == SHT_PROGBITS && section.sh_flags & SHF_WRITE &&
            info_at(input, section.sh_offset, version))
            return true;
    return false;
}

bool go_identify(const uint8_t *file, size_t size, char version[GO_VERSION_SIZE])
{
    return identify(&(struct input){.bytes = file, .fd = -1, .size = size}, version);
}

bool go_is_program(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat status;
    char version[GO_VERSION_SIZE];
    bool is_go = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                 identify(&(struct input){.fd = fd, .size = (size_t)status.st_size}, version);
    close(fd);
    return is_go;
}

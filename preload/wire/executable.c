#include "preload/wire/executable.h"

#include "preload/arch/arch.h"
#include "preload/libc/libc.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    HEAD_SIZE = 256, /* as much of a script as the kernel reads */
    MAX_INTERPRETERS = 5,
    LARGEST_LOADER = 16 << 20, /* musl's is all of libc, perhaps with debug data */
};

static struct stat own_loader;

static bool is_file(int folder, const char *path, struct stat *status)
{
    return syscall(SYS_newfstatat, folder, path, status, *path ? 0 : AT_EMPTY_PATH) == 0 &&
           S_ISREG(status->st_mode);
}

void executable_note_loader(void)
{
    for (const struct link_map *map = libc_modules(); map; map = map->l_next)
        if (map->l_addr == libc_loader_start())
            is_file(AT_FDCWD, map->l_name, &own_loader);
}

void executable_find(const char *name, const char *folders, char found[EXECUTABLE_PATH_SIZE])
{
    size_t name_size = strlen(name) + 1;
    struct stat status;
    for (const char *at = strchr(name, '/') ? "" : folders ? folders : "/bin:/usr/bin"; at;) {
        const char *colon = strchr(at, ':');
        size_t size = colon ? (size_t)(colon - at) : strlen(at);
        if (size + 1 + name_size <= EXECUTABLE_PATH_SIZE) {
            memcpy(found, at, size);
            found[size] = '/';
            memcpy(found + size + (size > 0), name, name_size);
            if (is_file(AT_FDCWD, found, &status) && access(found, X_OK) == 0)
                return;
        }
        at = colon ? colon + 1 : NULL;
    }
    *found = '\0';
}

static bool read_at(int fd, void *out, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, fd, out, size, offset) == (long)size;
}

static enum libc_kind read_loader(int fd, size_t size)
{
    const char *file =
        size > LARGEST_LOADER
            ? MAP_FAILED
            : (const char *)syscall(SYS_mmap, NULL, size, PROT_READ, MAP_PRIVATE, fd, 0L);
    if (file == MAP_FAILED)
        return LIBC_UNSUITED;
    enum libc_kind kind = libc_of_loader(file, size);
    syscall(SYS_munmap, file, size);
    return kind;
}

static enum executable_kind judge_loader(int fd)
{
    struct stat status;
    if (!is_file(fd, "", &status))
        return EXECUTABLE_OTHER_LIBC;
    bool is_own = status.st_dev == own_loader.st_dev && status.st_ino == own_loader.st_ino;
    return (enum executable_kind)(is_own ? LIBC_OWN : read_loader(fd, (size_t)status.st_size));
}

/* Returns -1 and sets `failure`, if it cannot. Opening a device or a pipe would have an effect. */
static int open_file(int folder, const char *path, enum executable_kind *failure)
{
    struct stat status;
    bool exists = is_file(folder, path, &status);
    *failure = exists ? EXECUTABLE_UNREADABLE : EXECUTABLE_MISSING;
    return exists ? (int)syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

static enum executable_kind judge_loader_of(int program, const Elf64_Phdr *segment)
{
    char path[2 * HEAD_SIZE] = {0};
    enum executable_kind kind;
    if (segment->p_filesz >= sizeof path ||
        !read_at(program, path, segment->p_filesz, segment->p_offset))
        return EXECUTABLE_UNREADABLE;
    int fd = open_file(AT_FDCWD, path, &kind);
    if (fd < 0)
        return kind;
    kind = judge_loader(fd);
    syscall(SYS_close, fd);
    return kind;
}

/* Among files that name no loader, only a loader has no DT_DEBUG and no DF_1_PIE. */
static bool is_static_pie(int fd, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entry;
    for (uint64_t at = 0; at < dynamic->p_filesz &&
                          read_at(fd, &entry, sizeof entry, dynamic->p_offset + at) && entry.d_tag;
         at += sizeof entry)
        if (entry.d_tag == DT_DEBUG || (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE))
            return true;
    return false;
}

static enum executable_kind judge_elf(int fd, const Elf64_Ehdr *header)
{
    Elf64_Phdr segment, dynamic = {0};
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != CPU_ELF_MACHINE)
        return EXECUTABLE_OTHER_MACHINE;
    for (unsigned i = 0; i < header->e_phnum; i++) {
        if (!read_at(fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment))
            return EXECUTABLE_UNREADABLE;
        if (segment.p_type == PT_INTERP)
            return judge_loader_of(fd, &segment);
        if (segment.p_type == PT_DYNAMIC)
            dynamic = segment;
    }
    return header->e_type != ET_DYN || !dynamic.p_filesz || is_static_pie(fd, &dynamic)
               ? EXECUTABLE_STATIC
               : judge_loader(fd);
}

/* What has no #! line goes to the shell, if it is run at all. */
static const char *interpreter_of(char *head)
{
    if (head[0] != '#' || head[1] != '!')
        return "/bin/sh";
    char *start = head + 2, *end;
    while (*start == ' ' || *start == '\t')
        start++;
    for (end = start; !strchr(" \t\n", *end);)
        end++;
    *end = '\0';
    return *start ? start : "/bin/sh";
}

/* The descriptor itself may be one of O_PATH, which cannot be read. */
static const char *name_descriptor(int fd, char *end)
{
    static const char folder[] = "/proc/self/fd/";
    *--end = '\0';
    do
        *--end = (char)('0' + fd % 10);
    while (fd /= 10);
    return memcpy(end - (sizeof folder - 1), folder, sizeof folder - 1);
}

enum executable_kind executable_judge(int folder, const char *path)
{
    union {
        Elf64_Ehdr elf;
        char text[HEAD_SIZE + 1];
    } head;
    if (!*path && folder >= 0)
        path = name_descriptor(folder, head.text + sizeof head.text);
    for (unsigned depth = 0; depth <= MAX_INTERPRETERS; depth++, folder = AT_FDCWD) {
        enum executable_kind kind;
        int fd = open_file(folder, path, &kind);
        if (fd < 0)
            return kind;
        memset(&head, 0, sizeof head);
        syscall(SYS_pread64, fd, head.text, (size_t)HEAD_SIZE, 0L);
        bool is_elf = memcmp(head.text, ELFMAG, SELFMAG) == 0;
        if (is_elf)
            kind = judge_elf(fd, &head.elf);
        syscall(SYS_close, fd);
        if (is_elf)
            return kind;
        path = interpreter_of(head.text);
    }
    return EXECUTABLE_MISSING;
}

#include "agent/symbols/elf_reader.h"

#include "agent/os/proc.h"
#include "preload/walk/module.h"

#include <string.h>
#include <unistd.h>

int elf_reader_match(int fd, uint64_t fingerprint)
{
    uint8_t head[MODULE_HEAD_SIZE] = {0};
    if (fd < 0 || (pread(fd, head, sizeof head, 0) > 0 && module_fingerprint(head) == fingerprint))
        return fd;
    close(fd);
    return -1;
}

int elf_reader_find(const struct file_view *view, uint64_t fingerprint, const char *path)
{
    /* The maps of a process in a chroot show paths from our root. */
    struct file_view outside = *view;
    outside.root = -1;
    int fd = elf_reader_match(file_view_open(view, path), fingerprint);
    if (fd < 0 && view->root >= 0)
        fd = elf_reader_match(file_view_open(&outside, path), fingerprint);
    return fd >= 0 ? fd : elf_reader_match(proc_open(view->pid, "exe"), fingerprint);
}

Elf *elf_reader_begin(int fd, Elf_Cmd how)
{
    elf_version(EV_CURRENT);
    return elf_begin(fd, how, NULL);
}

Elf_Scn *elf_reader_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

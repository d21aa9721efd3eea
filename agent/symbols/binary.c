#include "agent/symbols/binary.h"

#include "agent/os/memory.h"
#include "agent/os/proc.h"
#include "agent/symbols/debug_file.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"

#include <gelf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static int if_matching(int fd, uint64_t fingerprint)
{
    uint8_t head[MODULE_HEAD_SIZE] = {0};
    if (fd < 0 || (pread(fd, head, sizeof head, 0) > 0 && module_fingerprint(head) == fingerprint))
        return fd;
    close(fd);
    return -1;
}

int binary_open(const struct file_view *view, uint64_t fingerprint, const char *path)
{
    /* The maps of a process in a chroot show paths from our root. */
    struct file_view outside = *view;
    outside.root = -1;
    int fd = if_matching(file_view_open(view, path), fingerprint);
    if (fd < 0 && view->root >= 0)
        fd = if_matching(file_view_open(&outside, path), fingerprint);
    return fd >= 0 ? fd : if_matching(proc_open(view->pid, "exe"), fingerprint);
}

static void set_label(struct binary *binary, const char *label)
{
    free(binary->label);
    binary->label = alloc_string(label);
}

/* The loader and the kernel know a library by different paths; its soname is the same for both. */
static void take_soname(struct binary *binary, Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Dyn entry;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
            const char *name =
                entry.d_tag == DT_SONAME ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
            if (name && *name)
                set_label(binary, name);
        }
    }
}

static void read_debug_file(struct binary *binary, const struct file_view *view, int stripped_fd,
                            Elf *stripped)
{
    int fd = debug_file_open(view, stripped_fd, stripped, &binary->symbols);
    if (fd < 0)
        return;
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf) {
        symbols_read_file(&binary->symbols, elf);
        binary->inlines = inlines_open(view, fd);
    }
    elf_end(elf);
    close(fd);
}

static bool read_file(struct binary *binary, const struct file_view *view, int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!elf)
        return false;
    take_soname(binary, elf);
    symbols_read_file(&binary->symbols, elf);
    binary->inlines = inlines_open(view, fd);
    if (!binary->inlines)
        read_debug_file(binary, view, fd, elf);
    elf_end(elf);
    return true;
}

static bool read_memory(struct binary *binary, pid_t pid, uint64_t fingerprint, uint64_t start)
{
    struct memory *memory = memory_open(pid, NULL);
    struct module module;
    bool is_there = module_describe(memory, start, &module) && module.fingerprint == fingerprint;
    if (is_there)
        symbols_read_memory(&binary->symbols, memory, &module);
    memory_close(memory);
    return is_there;
}

void binary_read(struct binary *binary, const struct file_view *view, uint64_t fingerprint,
                 const char *path, uint64_t start)
{
    if (binary->is_read)
        return;
    if (strcmp(path, "[vdso]") == 0 || text_starts_with(path, "linux-vdso.so")) {
        set_label(binary, "vdso");
        binary->is_read = read_memory(binary, getpid(), fingerprint, getauxval(AT_SYSINFO_EHDR));
        return;
    }
    set_label(binary, basename(path));
    int fd = binary_open(view, fingerprint, path);
    if (fd < 0) {
        binary->is_read = read_memory(binary, view->pid, fingerprint, start);
        return;
    }
    binary->is_read = read_file(binary, view, fd);
    close(fd);
}

void binary_release(struct binary *binary)
{
    free(binary->label);
    symbols_free(&binary->symbols);
    inlines_close(binary->inlines);
    if (binary->unnamed)
        table_free(binary->unnamed);
}

static uint64_t function_start(const struct frame *frame)
{
    return frame->position - (frame->past_start == FRAME_NO_START ? 0u : frame->past_start);
}

const char *binary_symbol(struct binary *binary, const struct frame *frame)
{
    return symbols_find(&binary->symbols, frame->position, function_start(frame));
}

const char *binary_name(struct binary *binary, const struct frame *frame)
{
    const char *symbol = binary_symbol(binary, frame);
    if (symbol)
        return symbol;
    if (!binary->unnamed)
        binary->unnamed = table_new(0);
    char *name = alloc_format("[%s+0x%" PRIx64 "]", binary->label, function_start(frame));
    uint32_t number = table_add(binary->unnamed, name, strlen(name), NULL);
    free(name);
    return table_key(binary->unnamed, number, NULL);
}

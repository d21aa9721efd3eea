#include "agent/symbols/native_names.h"

#include "agent/os/memory.h"
#include "agent/symbols/debug_file.h"
#include "agent/symbols/elf_reader.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static void set_label(struct native_names *names, const char *label)
{
    free(names->label);
    names->label = alloc_string(label);
}

/* The loader and the kernel know a library by different paths; its soname is the same for both. */
static void take_soname(struct native_names *names, Elf *elf)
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
                set_label(names, name);
        }
    }
}

static void read_debug_file(struct native_names *names, const struct file_view *view,
                            int stripped_fd, Elf *stripped)
{
    int fd = debug_file_open(view, stripped_fd, stripped, &names->symbols);
    if (fd < 0)
        return;
    Elf *elf = elf_reader_begin(fd, ELF_C_READ);
    if (elf) {
        symbol_table_read_file(&names->symbols, elf);
        names->inlines = inlines_open(view, fd);
    }
    elf_end(elf);
    close(fd);
}

static bool read_file(struct native_names *names, const struct file_view *view, int fd)
{
    Elf *elf = elf_reader_begin(fd, ELF_C_READ);
    if (!elf)
        return false;
    take_soname(names, elf);
    symbol_table_read_file(&names->symbols, elf);
    names->inlines = inlines_open(view, fd);
    if (!names->inlines)
        read_debug_file(names, view, fd, elf);
    elf_end(elf);
    return true;
}

static bool read_memory(struct native_names *names, pid_t pid, uint64_t fingerprint, uint64_t start)
{
    struct memory *memory = memory_open(pid, NULL);
    struct module module;
    bool is_there = module_describe(memory, start, &module) && module.fingerprint == fingerprint;
    if (is_there)
        symbol_table_read_memory(&names->symbols, memory, &module);
    memory_close(memory);
    return is_there;
}

void native_names_read(struct native_names *names, const struct file_view *view,
                       uint64_t fingerprint, const char *path, uint64_t start)
{
    if (names->is_read)
        return;
    if (strcmp(path, "[vdso]") == 0 || text_starts_with(path, "linux-vdso.so")) {
        set_label(names, "vdso");
        names->is_read = read_memory(names, getpid(), fingerprint, getauxval(AT_SYSINFO_EHDR));
        return;
    }
    set_label(names, basename(path));
    int fd = elf_reader_find(view, fingerprint, path);
    if (fd < 0) {
        names->is_read = read_memory(names, view->pid, fingerprint, start);
        return;
    }
    names->is_read = read_file(names, view, fd);
    close(fd);
}

void native_names_release(struct native_names *names)
{
    free(names->label);
    symbol_table_free(&names->symbols);
    inlines_close(names->inlines);
    if (names->unnamed)
        table_free(names->unnamed);
}

static uint64_t function_start(const struct frame *frame)
{
    return frame->position - (frame->past_start == FRAME_NO_START ? 0u : frame->past_start);
}

const char *native_names_symbol(struct native_names *names, const struct frame *frame)
{
    return symbol_table_find(&names->symbols, frame->position, function_start(frame));
}

const char *native_names_label(struct native_names *names, const struct frame *frame)
{
    const char *symbol = native_names_symbol(names, frame);
    if (symbol)
        return symbol;
    if (!names->unnamed)
        names->unnamed = table_new(0);
    char *name = alloc_format("[%s+0x%" PRIx64 "]", names->label, function_start(frame));
    uint32_t number = table_add(names->unnamed, name, strlen(name), NULL);
    free(name);
    return table_key(names->unnamed, number, NULL);
}

#include "agent/symbols/debug_file.h"

#include "agent/os/proc.h"
#include "agent/symbols/elf_reader.h"
#include "agent/symbols/libdw_access.h"
#include "collapse/base/alloc.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Keeps a copy of the descriptor in the int that the module's data points to. */
static int find(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                const char *path, const char *link, GElf_Word checksum, char **found)
{
    int *kept = *data;
    const unsigned char *id;
    GElf_Addr id_address;
    /* With nothing to match, libdw would take any file of the right name. */
    if (*kept >= 0 || (!checksum && dwfl_module_build_id(module, &id, &id_address) <= 0))
        return -1;
    int fd = dwfl_standard_find_debuginfo(module, data, name, base, path, link, checksum, found);
    *kept = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return fd;
}

static void add_symbols(Dwfl_Module *module, struct symbol_table *symbols)
{
    for (int i = 0, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym entry;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(module, i, &entry, &address, NULL, NULL, NULL);
        if (name)
            symbol_table_add(symbols, &entry, name);
    }
}

/* libdw looks when it is asked for what the file lacks. Asking for DWARF also unpacks that. */
static int search(Dwfl_Module *module, Elf *elf, struct symbol_table *symbols)
{
    int debug = -1;
    void **data;
    Dwarf_Addr bias;
    GElf_Shdr header;
    dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
    *data = &debug;
    if (!elf_reader_section(elf, ".symtab", &header))
        dwfl_module_getsymtab(module);
    else if (!elf_reader_section(elf, ".debug_info", &header))
        dwfl_module_getdwarf(module, &bias);
    if (debug < 0 && elf_reader_section(elf, ".gnu_debugdata", &header))
        add_symbols(module, symbols);
    *data = NULL;
    return debug;
}

int debug_file_open(const struct file_view *view, int fd, Elf *elf, struct symbol_table *symbols)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find};
    char *entry = alloc_format("fd/%d", fd), *path = proc_link(getpid(), entry);
    Dwfl *session = path ? dwfl_begin(&callbacks) : NULL;
    int copy = session ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1, debug = -1;
    Dwfl_Module *module = copy < 0 ? NULL : dwfl_report_elf(session, "", path, copy, 0, true);
    if (module) {
        libdw_access_begin(view);
        debug = search(module, elf, symbols);
        libdw_access_end();
    } else if (copy >= 0) {
        close(copy);
    }
    dwfl_end(session);
    free(path);
    free(entry);
    return debug;
}

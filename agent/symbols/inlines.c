#include "agent/symbols/inlines.h"

#include "agent/symbols/elf_reader.h"
#include "agent/symbols/libdw_access.h"
#include "agent/symbols/symbol_table.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_UNPACKED = 2 << 20, /* of .debug_info: glibc's would take a fifth of a second */
    MAX_NESTING = 64,
};

struct inlined_call {
    uint64_t start, end;
    const char *name;
};

/* Of one compilation unit; a caller comes before what is inlined into it. */
struct inlined_calls {
    struct inlined_call *items;
    size_t count, capacity;
};

struct unit_range {
    uint64_t start, end;
    Dwarf_Off unit;
};

struct inlines {
    struct file_view view;
    int fd;
    off_t size;
    Elf *elf;
    Dwarf *dwarf;
    bool is_checked, is_sound; /* its shared part, which dwz has moved to another file */
    bool has_ranges;           /* they are read when libdw first fails to find a unit */
    struct unit_range *ranges;
    size_t range_count, range_capacity;
    struct table *units; /* offset -> struct inlined_calls */
    struct table *names;
};

static bool has_cheap_dwarf(Elf *elf)
{
    GElf_Shdr header;
    GElf_Chdr packed;
    Elf_Scn *section = elf_reader_section(elf, ".debug_info", &header);
    return section && (!(header.sh_flags & SHF_COMPRESSED) ||
                       (gelf_getchdr(section, &packed) && packed.ch_size <= MAX_UNPACKED));
}

struct inlines *inlines_open(const struct file_view *view, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return NULL;
    struct inlines *inlines = alloc_zeroed(1, sizeof *inlines);
    inlines->view = *view;
    inlines->view.directory = "";
    inlines->view.root = view->root < 0 ? -1 : fcntl(view->root, F_DUPFD_CLOEXEC, 0);
    inlines->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    inlines->size = status.st_size;
    inlines->units = table_new(sizeof(struct inlined_calls));
    inlines->names = table_new(0);
    inlines->elf = elf_reader_begin(inlines->fd, ELF_C_READ_MMAP);
    if (inlines->elf && has_cheap_dwarf(inlines->elf))
        inlines->dwarf = dwarf_begin_elf(inlines->elf, DWARF_C_READ, NULL);
    if (inlines->dwarf)
        return inlines;
    inlines_close(inlines);
    return NULL;
}

void inlines_close(struct inlines *inlines)
{
    if (!inlines)
        return;
    for (uint32_t i = 0; i < table_count(inlines->units); i++)
        free(((struct inlined_calls *)table_value(inlines->units, i))->items);
    free(inlines->ranges);
    table_free(inlines->units);
    table_free(inlines->names);
    dwarf_end(inlines->dwarf);
    elf_end(inlines->elf);
    close(inlines->fd);
    file_view_release(&inlines->view);
    free(inlines);
}

static void add_call(struct inlines *inlines, struct inlined_calls *calls, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    const char *linkage =
        dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute));
    const char *raw = linkage && strncmp(linkage, "_Z", 2) == 0 ? linkage : dwarf_diename(call);
    if (!raw)
        return;
    char *readable = symbol_readable(raw);
    const char *name = table_key(inlines->names,
                                 table_add(inlines->names, readable, strlen(readable), NULL), NULL);
    free(readable);
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(call, at, &base, &start, &end)) > 0;) {
        calls->items =
            alloc_grow(calls->items, &calls->capacity, calls->count + 1, sizeof *calls->items);
        calls->items[calls->count++] = (struct inlined_call){start, end, name};
    }
}

static void collect(struct inlines *inlines, struct inlined_calls *calls, Dwarf_Die *unit)
{
    Dwarf_Die path[MAX_NESTING];
    int depth = dwarf_child(unit, &path[0]) == 0 ? 0 : -1;
    while (depth >= 0) {
        Dwarf_Die *die = &path[depth];
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_inlined_subroutine)
            add_call(inlines, calls, die);
        bool holds_code = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram ||
                          tag == DW_TAG_lexical_block || tag == DW_TAG_namespace;
        if (holds_code && depth + 1 < MAX_NESTING && dwarf_child(die, &path[depth + 1]) == 0)
            depth++;
        else
            while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
                depth--;
    }
}

static void read_ranges(struct inlines *inlines)
{
    Dwarf_Die unit;
    Dwarf_Addr base, start, end;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(inlines->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;) {
            inlines->ranges = alloc_grow(inlines->ranges, &inlines->range_capacity,
                                         inlines->range_count + 1, sizeof *inlines->ranges);
            /* The linker leaves the range of a function that it has dropped at address 0. */
            if (start)
                inlines->ranges[inlines->range_count++] =
                    (struct unit_range){start, end, dwarf_dieoffset(&unit)};
        }
    }
    inlines->has_ranges = true;
}

/* libdw goes by .debug_aranges, to which clang adds nothing. */
static bool find_unit(struct inlines *inlines, uint64_t address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(inlines->dwarf, address, unit))
        return true;
    if (!inlines->has_ranges)
        read_ranges(inlines);
    for (size_t i = 0; i < inlines->range_count; i++)
        if (inlines->ranges[i].start <= address && address < inlines->ranges[i].end)
            return dwarf_offdie(inlines->dwarf, inlines->ranges[i].unit, unit);
    return false;
}

/* libdw takes that file by its name alone. */
static bool has_right_shared_part(Dwarf *dwarf)
{
    const char *name;
    const void *wanted, *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &wanted);
    Dwarf *shared = size > 0 ? dwarf_getalt(dwarf) : NULL;
    return size == 0 || (shared && dwelf_elf_gnu_build_id(dwarf_getelf(shared), &id) == size &&
                         memcmp(id, wanted, (size_t)size) == 0);
}

/* Of split DWARF the file has only a skeleton. libdw matches the rest by the unit's id. */
static void read_unit(struct inlines *inlines, struct inlined_calls *calls, Dwarf_Die *unit)
{
    uint8_t type;
    Dwarf_Die split;
    libdw_access_begin(&inlines->view);
    if (!inlines->is_checked)
        inlines->is_sound = has_right_shared_part(inlines->dwarf);
    inlines->is_checked = true;
    bool is_split = dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
                    type == DW_UT_skeleton && split.addr;
    if (inlines->is_sound)
        collect(inlines, calls, is_split ? &split : unit);
    libdw_access_end();
}

size_t inlines_at(struct inlines *inlines, uint64_t address, const char **names, size_t capacity)
{
    /* The file is mapped: touching one that has been cut short would end us. */
    struct stat status;
    Dwarf_Die unit;
    if (fstat(inlines->fd, &status) != 0 || status.st_size != inlines->size ||
        !find_unit(inlines, address, &unit))
        return 0;
    bool is_new;
    Dwarf_Off offset = dwarf_dieoffset(&unit);
    struct inlined_calls *calls =
        table_value(inlines->units, table_add(inlines->units, &offset, sizeof offset, &is_new));
    if (is_new)
        read_unit(inlines, calls, &unit);
    size_t count = 0;
    for (size_t i = 0; i < calls->count && count < capacity; i++)
        if (calls->items[i].start <= address && address < calls->items[i].end)
            names[count++] = calls->items[i].name;
    return count;
}

#include "preload/walk/elf_file.h"

#include <string.h>

enum {
    FDE_CIE = 4,
    FDE_START = 8,
    FDE_SIZE = 12,
    FDE_HEAD = 16,
    INDEX_FRAMES = 4, /* in .eh_frame_hdr, the offset to .eh_frame */
};

struct part {
    const uint8_t *bytes;
    uint64_t address, size;
};

/* Empty unless the file has all of it. */
static struct part part_of(const struct elf_file *file, uint64_t offset, uint64_t size,
                           uint64_t address)
{
    bool fits = offset <= file->size && size <= file->size - offset;
    return fits ? (struct part){file->bytes + offset, address, size} : (struct part){0};
}

static bool copy(const struct elf_file *file, uint64_t offset, void *out, size_t size)
{
    struct part part = part_of(file, offset, size, 0);
    if (part.bytes)
        memcpy(out, part.bytes, size);
    return part.bytes;
}

bool elf_file_segment(const struct elf_file *file, unsigned index, Elf64_Phdr *segment)
{
    Elf64_Ehdr header;
    return copy(file, 0, &header, sizeof header) && index < header.e_phnum &&
           copy(file, header.e_phoff + index * sizeof *segment, segment, sizeof *segment);
}

static bool read_section(const struct elf_file *file, unsigned index, Elf64_Shdr *section)
{
    Elf64_Ehdr header;
    return copy(file, 0, &header, sizeof header) && index < header.e_shnum &&
           copy(file, header.e_shoff + index * sizeof *section, section, sizeof *section);
}

/* Empty unless it ends in NUL. */
static struct part read_strings(const struct elf_file *file, unsigned index)
{
    Elf64_Shdr section;
    if (!read_section(file, index, &section))
        return (struct part){0};
    struct part part = part_of(file, section.sh_offset, section.sh_size, 0);
    return part.size && !part.bytes[part.size - 1] ? part : (struct part){0};
}

static const char *string_in(struct part strings, uint32_t offset)
{
    return offset < strings.size ? (const char *)strings.bytes + offset : "";
}

static struct part find_section(const struct elf_file *file, const char *name)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    if (!copy(file, 0, &header, sizeof header))
        return (struct part){0};
    struct part names = read_strings(file, header.e_shstrndx);
    for (unsigned i = 0; read_section(file, i, &section); i++)
        if (strcmp(string_in(names, section.sh_name), name) == 0)
            return part_of(file, section.sh_offset, section.sh_size, section.sh_addr);
    return (struct part){0};
}

/* From an address to the end of its segment. */
static struct part rest_from(const struct elf_file *file, uint64_t address)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; elf_file_segment(file, i, &segment); i++) {
        uint64_t within = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && within < segment.p_filesz)
            return part_of(file, segment.p_offset + within, segment.p_filesz - within, address);
    }
    return (struct part){0};
}

uint64_t elf_file_start(const struct elf_file *file)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; elf_file_segment(file, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            return segment.p_vaddr - segment.p_offset;
    return 0;
}

const uint8_t *elf_file_at(const struct elf_file *file, uint64_t address, uint64_t size)
{
    struct part rest = rest_from(file, address);
    return size <= rest.size ? rest.bytes : NULL;
}

/* Looks first for a character that is rare in text. */
static uint64_t find_in(struct part part, const char *head, const char *tail)
{
    size_t head_size = strlen(head), size = head_size + strlen(tail), rare = 0;
    while (rare + 1 < head_size && (head[rare] >= 'a' || head[rare] == ' '))
        rare++;
    for (uint64_t at = 0; at + size <= part.size; at++) {
        const uint8_t *found =
            memchr(part.bytes + at + rare, head[rare], part.size - size - at + 1);
        if (!found)
            break;
        at = (uint64_t)(found - part.bytes) - rare;
        if (memcmp(part.bytes + at, head, head_size) == 0 &&
            memcmp(part.bytes + at + head_size, tail, size - head_size) == 0)
            return part.address + at;
    }
    return 0;
}

uint64_t elf_file_find_text(const struct elf_file *file, const char *head, const char *tail)
{
    struct part constants = find_section(file, ".rodata");
    uint64_t found = find_in(constants, head, tail);
    Elf64_Phdr segment;
    for (unsigned i = 0; !constants.size && !found && elf_file_segment(file, i, &segment); i++)
        if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W))
            found = find_in(rest_from(file, segment.p_vaddr), head, tail);
    return found;
}

/* Linkers and compilers give an address as a 4-byte offset from the field. */
static uint64_t relative_at(struct part part, uint64_t at)
{
    return part.address + at + (uint64_t)(int64_t)(int32_t)bytes_u32(part.bytes, at);
}

static struct part find_frames(const struct elf_file *file)
{
    struct part frames = find_section(file, ".eh_frame");
    Elf64_Phdr segment;
    for (unsigned i = 0; !frames.size && elf_file_segment(file, i, &segment); i++) {
        struct part index = rest_from(file, segment.p_vaddr);
        if (segment.p_type == PT_GNU_EH_FRAME && index.size >= INDEX_FRAMES + sizeof(uint32_t))
            frames = rest_from(file, relative_at(index, INDEX_FRAMES));
    }
    return frames;
}

bool elf_file_function_at(const struct elf_file *file, uint64_t address,
                          struct module_function *function)
{
    struct part frames = find_frames(file);
    uint32_t length;
    for (uint64_t at = 0; at + FDE_HEAD <= frames.size && (length = bytes_u32(frames.bytes, at));
         at += sizeof length + length) {
        uint64_t start = relative_at(frames, at + FDE_START);
        uint32_t size = bytes_u32(frames.bytes, at + FDE_SIZE);
        if (bytes_u32(frames.bytes, at + FDE_CIE) && address - start < size) {
            *function = (struct module_function){start, start + size, frames.address + at};
            return true;
        }
    }
    return false;
}

static void each_symbol(const struct elf_file *file, uint32_t type, unsigned symbol_type,
                        void (*visit)(const struct elf_symbol *symbol, void *context),
                        void *context)
{
    Elf64_Shdr section;
    unsigned index = 0;
    do {
        if (!read_section(file, index++, &section))
            return;
    } while (section.sh_type != type);
    struct part table = part_of(file, section.sh_offset, section.sh_size, 0);
    struct part names = read_strings(file, section.sh_link);
    const char *source = "";
    Elf64_Sym entry;
    for (uint64_t at = 0; at + sizeof entry <= table.size; at += sizeof entry) {
        memcpy(&entry, table.bytes + at, sizeof entry);
        const char *name = string_in(names, entry.st_name);
        if (ELF64_ST_TYPE(entry.st_info) == STT_FILE)
            source = name;
        if (ELF64_ST_TYPE(entry.st_info) == symbol_type && entry.st_shndx != SHN_UNDEF)
            visit(&(struct elf_symbol){name,
                                       ELF64_ST_BIND(entry.st_info) == STB_LOCAL ? source : "",
                                       entry.st_value, entry.st_size},
                  context);
    }
}

void elf_file_each_function(const struct elf_file *file, uint32_t type,
                            void (*visit)(const struct elf_symbol *symbol, void *context),
                            void *context)
{
    each_symbol(file, type, STT_FUNC, visit, context);
}

static void match_variable(const struct elf_symbol *symbol, void *context)
{
    struct elf_symbol *wanted = context;
    if (module_symbol_is(symbol->name, wanted->name))
        wanted->address = symbol->address, wanted->size = symbol->size;
}

struct elf_symbol elf_file_variable(const struct elf_file *file, const char *name)
{
    struct elf_symbol wanted = {name, .source = ""};
    each_symbol(file, SHT_SYMTAB, STT_OBJECT, match_variable, &wanted);
    return wanted;
}

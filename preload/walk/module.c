#include "preload/walk/module.h"

#include "preload/walk/hash.h"

#include <string.h>

enum {
    MAX_SEGMENTS = 64,
    LEAST_GAP = 16 * 1024, /* a smaller one holds no other module */
    MAX_DYNAMIC_ENTRIES = 1024,
    MAX_CHAIN = 4096,
    SYMBOL_NAME_SIZE = 128,
    /* .eh_frame_hdr as every linker writes it: version 1, a 4-byte count, and a sorted table of
     * pairs of 4-byte offsets from the header. */
    TABLE_SIGNATURE = 0x3b031b01,
    TABLE_COUNT = 8,
    TABLE_ENTRIES = 12,
    TABLE_ENTRY_SIZE = 8,
    FDE_START = 8,
    FDE_SIZE = 12,
};

uint64_t module_fingerprint(const void *head)
{
    return hash_bytes(0, head, MODULE_HEAD_SIZE) | 1;
}

bool module_describe(struct memory *memory, uint64_t start, struct module *module)
{
    uint8_t head[MODULE_HEAD_SIZE];
    Elf64_Ehdr header;
    if (!memory_read(memory, start, head, sizeof head))
        return false;
    memcpy(&header, head, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != CPU_ELF_MACHINE || header.e_phnum > MAX_SEGMENTS)
        return false;

    uint64_t low = UINT64_MAX, high = 0, eh_frame_hdr = 0, dynamic = 0, gap = 0, gap_end = 0;
    for (unsigned i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (!memory_read(memory, start + header.e_phoff + i * sizeof segment, &segment,
                         sizeof segment))
            return false;
        if (segment.p_type == PT_LOAD && low == UINT64_MAX)
            low = segment.p_vaddr - segment.p_offset;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_W && !gap_end) {
            gap = high;
            gap_end = segment.p_vaddr;
        }
        if (segment.p_type == PT_LOAD)
            high = segment.p_vaddr + segment.p_memsz;
        else if (segment.p_type == PT_GNU_EH_FRAME)
            eh_frame_hdr = segment.p_vaddr;
        else if (segment.p_type == PT_DYNAMIC)
            dynamic = segment.p_vaddr;
    }
    uint64_t base = start - low;
    *module = (struct module){
        .fingerprint = module_fingerprint(head),
        .base = base,
        .start = start,
        .end = base + high,
        .eh_frame_hdr = eh_frame_hdr ? base + eh_frame_hdr : 0,
        .dynamic = dynamic ? base + dynamic : 0,
    };
    if (gap > low && gap_end > gap + LEAST_GAP && gap_end - low <= UINT32_MAX) {
        module->gap_at = (uint32_t)(gap - low);
        module->gap_size = (uint32_t)(gap_end - gap);
    }
    return high > low;
}

static bool holds_address(int64_t tag)
{
    return tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH ||
           tag == DT_JMPREL || tag == DT_RELA || tag == DT_PLTGOT || tag == DT_VERSYM ||
           tag == DT_VERNEED;
}

bool module_dynamic(struct memory *memory, const struct module *module, int64_t tag,
                    uint64_t *value)
{
    for (unsigned i = 0; module->dynamic && i < MAX_DYNAMIC_ENTRIES; i++) {
        Elf64_Dyn entry;
        if (!memory_read(memory, module->dynamic + i * sizeof entry, &entry, sizeof entry) ||
            entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag != tag)
            continue;
        /* The loader relocates some entries in place, and only where it can write. */
        *value = entry.d_un.d_val;
        if (holds_address(tag) && *value < module->start)
            *value += module->base;
        return true;
    }
    return false;
}

struct lookup {
    struct memory *memory;
    uint64_t base, symbols, strings, versions;
    const char *name;
};

static uint64_t match_symbol(const struct lookup *lookup, uint32_t index)
{
    enum {
        VERSION_HIDDEN = 0x8000
    };
    Elf64_Sym symbol;
    char name[SYMBOL_NAME_SIZE];
    size_t length;
    uint16_t version = 0;
    if (!memory_read(lookup->memory, lookup->symbols + index * sizeof symbol, &symbol,
                     sizeof symbol) ||
        symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) == STT_TLS ||
        !memory_string(lookup->memory, lookup->strings + symbol.st_name, name, sizeof name,
                       &length) ||
        strcmp(name, lookup->name) != 0)
        return 0;
    if (lookup->versions && !memory_u16(lookup->memory, lookup->versions + index * 2ul, &version))
        return 0;
    return version & VERSION_HIDDEN ? 0 : lookup->base + symbol.st_value;
}

static uint64_t search_gnu_hash(const struct lookup *lookup, uint64_t table)
{
    struct {
        uint32_t buckets, first_symbol, bloom_words, bloom_shift;
    } header;
    uint32_t hash = 5381, index, chained;
    for (const char *at = lookup->name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    if (!memory_read(lookup->memory, table, &header, sizeof header) || !header.buckets)
        return 0;
    uint64_t buckets = table + sizeof header + header.bloom_words * 8ul;
    uint64_t chains = buckets + header.buckets * 4ul - header.first_symbol * 4ul;
    if (!memory_u32(lookup->memory, buckets + hash % header.buckets * 4ul, &index) || !index)
        return 0;
    for (unsigned step = 0; step < MAX_CHAIN; step++, index++) {
        if (!memory_u32(lookup->memory, chains + index * 4ul, &chained))
            break;
        uint64_t address = (chained | 1) == (hash | 1) ? match_symbol(lookup, index) : 0;
        if (address || chained & 1)
            return address;
    }
    return 0;
}

static uint64_t search_sysv_hash(const struct lookup *lookup, uint64_t table)
{
    uint32_t hash = 0, buckets, index;
    for (const char *at = lookup->name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    if (!memory_u32(lookup->memory, table, &buckets) || !buckets)
        return 0;
    uint64_t link = table + 8 + hash % buckets * 4ul;
    for (unsigned step = 0; step < MAX_CHAIN; step++) {
        if (!memory_u32(lookup->memory, link, &index) || !index)
            break;
        uint64_t address = match_symbol(lookup, index);
        if (address)
            return address;
        link = table + 8 + buckets * 4ul + index * 4ul;
    }
    return 0;
}

uint64_t module_export(struct memory *memory, const struct module *module, const char *name)
{
    struct lookup lookup = {.memory = memory, .base = module->base, .name = name};
    uint64_t table;
    if (!module_dynamic(memory, module, DT_SYMTAB, &lookup.symbols) ||
        !module_dynamic(memory, module, DT_STRTAB, &lookup.strings))
        return 0;
    module_dynamic(memory, module, DT_VERSYM, &lookup.versions);
    if (module_dynamic(memory, module, DT_GNU_HASH, &table))
        return search_gnu_hash(&lookup, table);
    return module_dynamic(memory, module, DT_HASH, &table) ? search_sysv_hash(&lookup, table) : 0;
}

bool module_symbol_is(const char *symbol, const char *name)
{
    size_t size = strlen(name), stated = 0;
    if (symbol[0] != '_' || symbol[1] != 'Z')
        return strncmp(symbol, name, size) == 0 && (!symbol[size] || symbol[size] == '.');
    for (symbol += symbol[2] == 'L' ? 3 : 2; *symbol >= '0' && *symbol <= '9'; symbol++)
        stated = stated * 10 + (size_t)(*symbol - '0');
    return stated == size && strncmp(symbol, name, size) == 0;
}

uint32_t module_function_count(struct memory *memory, const struct module *module)
{
    uint8_t header[TABLE_ENTRIES];
    if (!module->eh_frame_hdr ||
        !memory_read(memory, module->eh_frame_hdr, header, sizeof header) ||
        bytes_u32(header, 0) != TABLE_SIGNATURE)
        return 0;
    return bytes_u32(header, TABLE_COUNT);
}

static bool read_entry(struct memory *memory, const struct module *module, uint32_t index,
                       struct module_function *function)
{
    int32_t entry[2];
    uint64_t address = module->eh_frame_hdr + TABLE_ENTRIES + (uint64_t)index * TABLE_ENTRY_SIZE;
    if (!memory_read(memory, address, entry, sizeof entry))
        return false;
    function->start = module->eh_frame_hdr + (uint64_t)(int64_t)entry[0];
    function->fde = module->eh_frame_hdr + (uint64_t)(int64_t)entry[1];
    return true;
}

bool module_function(struct memory *memory, const struct module *module, uint32_t index,
                     struct module_function *function)
{
    uint8_t fde[FDE_SIZE + 4];
    if (!read_entry(memory, module, index, function) ||
        !memory_read(memory, function->fde, fde, sizeof fde))
        return false;
    function->end = function->start + bytes_u32(fde, FDE_SIZE);
    /* Only the usual encoding, a 4-byte offset from the field, has the size where we read it. */
    int32_t start = (int32_t)bytes_u32(fde, FDE_START);
    return function->fde + FDE_START + (uint64_t)(int64_t)start == function->start;
}

bool module_function_at(struct memory *memory, const struct module *module, uint64_t address,
                        struct module_function *function)
{
    uint32_t low = 0, high = module_function_count(memory, module);
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (!read_entry(memory, module, middle, function))
            return false;
        if (function->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && module_function(memory, module, low - 1, function) && address < function->end;
}

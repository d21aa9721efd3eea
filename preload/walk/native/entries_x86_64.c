#include "preload/walk/native/entries_x86_64.h"

#include "preload/walk/native/instruction_x86_64.h"

#include <string.h>

enum {
    LONGEST_STRETCH = 1 << 20, /* all of musl is half of that */
    NEIGHBOURHOOD = 8,         /* times its size: how far around it callers are looked for */
    MOST_SYMBOLS = 16384,
};

static struct known {
    uint64_t fingerprint, offset, size;
    uint8_t entries[LONGEST_STRETCH / 8];
} known[2];

uint64_t entry_of_module(struct memory *memory, const struct module *module)
{
    uint64_t entry;
    return memory_u64(memory, module->start + offsetof(Elf64_Ehdr, e_entry), &entry) && entry
               ? module->base + entry
               : 0;
}

static bool find_segment(struct memory *memory, const struct module *module, uint64_t address,
                         struct stretch *code)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (!memory_read(memory, module->start, &header, sizeof header))
        return false;
    for (unsigned i = 0; i < header.e_phnum; i++) {
        if (!memory_read(memory, module->start + header.e_phoff + i * sizeof segment, &segment,
                         sizeof segment))
            break;
        code->start = module->base + segment.p_vaddr;
        code->end = code->start + segment.p_filesz;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && code->start <= address &&
            address < code->end)
            return true;
    }
    return false;
}

/* To what lies between the tables on either side. */
static bool narrow(struct memory *memory, const struct module *module, uint64_t address,
                   struct stretch *stretch)
{
    struct module_function function;
    for (uint32_t low = 0, high = module_function_count(memory, module); low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (!module_function(memory, module, middle, &function))
            return false;
        if (function.start <= address) {
            low = middle + 1;
            stretch->start = function.end > stretch->start ? function.end : stretch->start;
        } else {
            high = middle;
            stretch->end = function.start < stretch->end ? function.start : stretch->end;
        }
    }
    return stretch->start <= address && stretch->end - stretch->start <= LONGEST_STRETCH;
}

static void mark(struct known *slot, const struct stretch *stretch, uint64_t address)
{
    uint64_t offset = address - stretch->start;
    if (offset < stretch->end - stretch->start)
        slot->entries[offset / 8] |= (uint8_t)(1 << offset % 8);
}

/* musl links itself with the old kind of hash table too, which says how many symbols there are. */
static bool mark_exports(struct memory *memory, const struct module *module, struct known *slot,
                         const struct stretch *stretch)
{
    uint64_t symbols, table;
    uint32_t count;
    Elf64_Sym symbol;
    if (!module_dynamic(memory, module, DT_SYMTAB, &symbols) ||
        !module_dynamic(memory, module, DT_HASH, &table))
        return true;
    if (!memory_u32(memory, table + sizeof count, &count))
        return false;
    for (uint32_t i = 0; i < count && i < MOST_SYMBOLS; i++) {
        if (!memory_read(memory, symbols + i * sizeof symbol, &symbol, sizeof symbol))
            return false;
        if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
            mark(slot, stretch, module->base + symbol.st_value);
    }
    return true;
}

static bool mark_targets(struct memory *memory, struct known *slot, const struct stretch *stretch,
                         uint64_t start, uint64_t end)
{
    struct code_reader reader = {.memory = memory, .next = start, .end = end};
    struct instruction instruction;
    while (instruction_read(&reader, &instruction))
        if (instruction.effect == EFFECT_CALL || instruction.effect == EFFECT_ADDRESS)
            mark(slot, stretch, instruction_target(&instruction, reader.next));
    return !reader.has_failed;
}

static bool survey(struct memory *memory, const struct module *module, struct known *slot,
                   const struct stretch *stretch, const struct stretch *code)
{
    uint64_t size = stretch->end - stretch->start, reach = NEIGHBOURHOOD * size;
    uint64_t first = stretch->start - code->start > reach ? stretch->start - reach : code->start;
    uint64_t end = code->end - stretch->end > reach ? stretch->end + reach : code->end;
    memset(slot->entries, 0, (size + 7) / 8);
    mark(slot, stretch, entry_of_module(memory, module));
    return mark_exports(memory, module, slot, stretch) &&
           mark_targets(memory, slot, stretch, first, stretch->start) &&
           mark_targets(memory, slot, stretch, stretch->start, end);
}

bool stretch_find(struct memory *memory, const struct module *module, uint64_t address,
                  struct stretch *stretch)
{
    struct stretch code = {0};
    if (!find_segment(memory, module, address, &code))
        return false;
    *stretch = code;
    if (!narrow(memory, module, address, stretch))
        return false;
    uint64_t offset = stretch->start - module->start, size = stretch->end - stretch->start;
    for (unsigned i = 0; i < 2; i++) {
        stretch->entries = known[i].entries;
        if (known[i].fingerprint == module->fingerprint && known[i].offset == offset &&
            known[i].size == size)
            return true;
    }
    struct known *slot = &known[known[1].size < known[0].size];
    slot->size = 0;
    if (!survey(memory, module, slot, stretch, &code))
        return false;
    slot->fingerprint = module->fingerprint, slot->offset = offset, slot->size = size;
    stretch->entries = slot->entries;
    return true;
}

uint64_t stretch_next_entry(const struct stretch *stretch, uint64_t address, uint64_t limit)
{
    limit = limit < stretch->end ? limit : stretch->end;
    while (++address < limit && !stretch_has_entry(stretch, address))
        continue;
    return address < limit ? address : limit;
}

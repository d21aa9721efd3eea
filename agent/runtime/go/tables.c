/* The index lists each function's entry, in order, with the offset of its record. A record points
 * to tables that give a value for each of the function's instructions (frame size, file, line,
 * inlined call), as pairs of varints: the change of the value, and for how much code it holds. */
#include "agent/runtime/go/tables.h"

#include "preload/arch/arch.h"

#include <elf.h>
#include <string.h>

/* What changed with the table's magic number. */
struct go_format {
    uint32_t magic;
    uint8_t record_size; /* ends with: flags, padding, the count of function data */
    uint8_t inlined_size, inlined_name, inlined_parent_pc;
};

static const struct go_format formats[] = {
    {0xfffffff0, .record_size = 40, .inlined_size = 20, .inlined_name = 12,
     .inlined_parent_pc = 16},
    {0xfffffff1, .record_size = 44, .inlined_size = 16, .inlined_name = 4, .inlined_parent_pc = 8},
};

enum {
    HEADER_QUANTUM = 6,
    HEADER_FUNCTION_COUNT = 8,
    HEADER_NAMES = 32,
    HEADER_SIZE = 72,
    HEADER_PADDED = 256,

    MODULE_HEADER = 0,
    MODULE_NAMES = 8,
    MODULE_UNITS = 32,
    MODULE_FILES = 56,
    MODULE_VALUES = 80,
    MODULE_FUNCTIONS = 104,
    MODULE_INDEX = 128,
    MODULE_CODE = 160,
    MODULE_TEXT = 176,
    MODULE_DATA = 208,
    MODULE_BSS = 224,
    MODULE_SIZE = 352,

    RECORD_NAME = 4,
    RECORD_SP_TABLE = 16,
    RECORD_FILE_TABLE = 20,
    RECORD_LINE_TABLE = 24,
    RECORD_TABLE_COUNT = 28,
    RECORD_UNIT = 32,
    RECORD_MAX_SIZE = 44,

    INLINE_TABLE = 2, /* among the tables after a record */
    INLINE_TREE = 3,  /* among the function data after those */

    MAX_FUNCTIONS = 1 << 22,
    MAX_RUNS = 1 << 18,
    MAX_SEGMENTS = 64,
    MAX_SEARCHED = 256 << 20,
    CHUNK = CPU_MIN_PAGE, /* readable whole, or not at all */
};

struct index_entry {
    uint32_t entry, record;
};

static bool read_index(const struct go_tables *tables, uint32_t number, struct index_entry *entry)
{
    return memory_read(tables->memory, tables->index + number * sizeof *entry, entry,
                       sizeof *entry);
}

static struct go_range range_at(const uint8_t *bytes, size_t offset)
{
    return (struct go_range){bytes_u64(bytes, offset), bytes_u64(bytes, offset + 8)};
}

bool go_tables_open(struct go_tables *tables, struct memory *memory, uint64_t moduledata,
                    const struct go_release *release)
{
    uint8_t module[MODULE_SIZE], header[HEADER_SIZE];
    if (!memory_read(memory, moduledata, module, sizeof module) ||
        !memory_read(memory, bytes_u64(module, MODULE_HEADER), header, sizeof header))
        return false;
    *tables = (struct go_tables){
        .memory = memory,
        .names = bytes_u64(module, MODULE_NAMES),
        .units = bytes_u64(module, MODULE_UNITS),
        .files = bytes_u64(module, MODULE_FILES),
        .values = bytes_u64(module, MODULE_VALUES),
        .functions = bytes_u64(module, MODULE_FUNCTIONS),
        .index = bytes_u64(module, MODULE_INDEX),
        .function_count = bytes_u32(header, HEADER_FUNCTION_COUNT),
        .quantum = header[HEADER_QUANTUM],
        .text = bytes_u64(module, MODULE_TEXT),
        .function_data = release ? bytes_u64(module, release->module_gofunc) : 0,
        .code = range_at(module, MODULE_CODE),
        .data = range_at(module, MODULE_DATA),
        .bss = range_at(module, MODULE_BSS),
    };
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (formats[i].magic == bytes_u32(header, 0))
            tables->format = &formats[i];
    struct index_entry first, end;
    return tables->format && tables->function_count && tables->function_count <= MAX_FUNCTIONS &&
           tables->names == bytes_u64(module, MODULE_HEADER) + bytes_u64(header, HEADER_NAMES) &&
           read_index(tables, 0, &first) && tables->text + first.entry == tables->code.start &&
           read_index(tables, tables->function_count, &end) &&
           tables->text + end.entry == tables->code.end;
}

/* A moduledata opens with pointers to the header and to the names, which follow it closely. */
static uint64_t search(struct memory *memory, const struct module *module, uint64_t start,
                       uint64_t size)
{
    uint64_t words[CHUNK / 8], previous = 0;
    struct go_tables tables;
    for (uint64_t at = start & -(uint64_t)CHUNK; at < start + size; at += CHUNK) {
        if (!memory_read(memory, at, words, sizeof words))
            return 0;
        for (size_t i = 0; i < CHUNK / 8; previous = words[i++])
            if (module_contains(module, previous) && words[i] - previous >= HEADER_SIZE &&
                words[i] - previous <= HEADER_PADDED &&
                go_tables_open(&tables, memory, at + i * 8 - MODULE_NAMES, NULL))
                return at + i * 8 - MODULE_NAMES;
    }
    return 0;
}

uint64_t go_tables_locate(struct memory *memory, const struct module *module)
{
    Elf64_Ehdr header;
    if (!memory_read(memory, module->start, &header, sizeof header) ||
        header.e_phnum > MAX_SEGMENTS)
        return 0;
    uint64_t found = 0;
    for (size_t i = header.e_phnum; i-- > 0 && !found;) {
        Elf64_Phdr segment;
        if (memory_read(memory, module->start + header.e_phoff + i * sizeof segment, &segment,
                        sizeof segment) &&
            segment.p_type == PT_LOAD && segment.p_flags & PF_W && segment.p_filesz <= MAX_SEARCHED)
            found = search(memory, module, module->base + segment.p_vaddr, segment.p_filesz);
    }
    return found;
}

static bool read_function(const struct go_tables *tables, uint32_t number,
                          struct go_function *function)
{
    struct index_entry entry, next;
    uint8_t record[RECORD_MAX_SIZE];
    size_t size = tables->format->record_size;
    if (!read_index(tables, number, &entry) || !read_index(tables, number + 1, &next) ||
        !memory_read(tables->memory, tables->functions + entry.record, record, size))
        return false;
    *function = (struct go_function){
        .code = {tables->text + entry.entry, tables->text + next.entry},
        .name = bytes_u32(record, RECORD_NAME),
        .flags = record[size - 3],
        .unit = bytes_u32(record, RECORD_UNIT),
        .sp_table = bytes_u32(record, RECORD_SP_TABLE),
        .file_table = bytes_u32(record, RECORD_FILE_TABLE),
        .line_table = bytes_u32(record, RECORD_LINE_TABLE),
    };
    uint64_t table_count = bytes_u32(record, RECORD_TABLE_COUNT);
    uint64_t after = tables->functions + entry.record + size;
    uint32_t tree;
    if (tables->function_data && table_count > INLINE_TABLE && record[size - 1] > INLINE_TREE &&
        memory_u32(tables->memory, after + 4 * INLINE_TABLE, &function->inline_table) &&
        memory_u32(tables->memory, after + 4 * (table_count + INLINE_TREE), &tree) &&
        tree != UINT32_MAX)
        function->inline_tree = tables->function_data + tree;
    return true;
}

bool go_function_at(const struct go_tables *tables, uint64_t pc, struct go_function *function)
{
    if (pc < tables->code.start || pc >= tables->code.end)
        return false;
    uint32_t low = 0, high = tables->function_count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        struct index_entry entry;
        if (!read_index(tables, middle, &entry))
            return false;
        *(tables->text + entry.entry <= pc ? &low : &high) = middle;
    }
    return read_function(tables, low, function);
}

bool go_function_named(const struct go_tables *tables, const char *name,
                       struct go_function *function)
{
    char text[256];
    size_t length;
    for (uint32_t i = 0; i < tables->function_count && read_function(tables, i, function); i++)
        if (memory_string(tables->memory, tables->names + function->name, text, sizeof text,
                          &length) &&
            strcmp(text, name) == 0)
            return true;
    return false;
}

static bool read_varint(struct memory *memory, uint64_t *at, uint32_t *value)
{
    *value = 0;
    uint8_t byte;
    for (unsigned shift = 0; shift < 32 && memory_u8(memory, (*at)++, &byte); shift += 7) {
        *value |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

/* Negative if the table has none. */
static int32_t value_at(const struct go_tables *tables, const struct go_function *function,
                        uint32_t table, uint64_t pc)
{
    uint64_t at = tables->values + table, reached = function->code.start;
    uint32_t value = UINT32_MAX, change, length;
    for (unsigned run = 0; table && run < MAX_RUNS; run++) {
        if (!read_varint(tables->memory, &at, &change) || (!change && run) ||
            !read_varint(tables->memory, &at, &length))
            break;
        value += change >> 1 ^ -(change & 1);
        reached += (uint64_t)length * tables->quantum;
        if (pc < reached)
            return (int32_t)value;
    }
    return -1;
}

int32_t go_frame_size(const struct go_tables *tables, const struct go_function *function,
                      uint64_t pc)
{
    return value_at(tables, function, function->sp_table, pc);
}

static struct go_call call_at(const struct go_tables *tables, const struct go_function *function,
                              uint32_t name, uint64_t pc)
{
    struct go_call call = {.name = tables->names + name};
    int32_t file = value_at(tables, function, function->file_table, pc);
    int32_t line = value_at(tables, function, function->line_table, pc);
    uint32_t offset;
    if (file >= 0 && line > 0 &&
        memory_u32(tables->memory, tables->units + 4 * ((uint64_t)function->unit + (uint32_t)file),
                   &offset) &&
        offset != UINT32_MAX) {
        call.file = tables->files + offset;
        call.line = (uint32_t)line;
    }
    return call;
}

size_t go_calls_at(const struct go_tables *tables, const struct go_function *function, uint64_t pc,
                   struct go_call *calls, size_t capacity)
{
    const struct go_format *format = tables->format;
    size_t count = 0;
    while (function->inline_tree && count + 1 < capacity) {
        int32_t node = value_at(tables, function, function->inline_table, pc);
        uint64_t at = function->inline_tree + (uint64_t)node * format->inlined_size;
        uint32_t name, parent_pc;
        if (node < 0 || !memory_u32(tables->memory, at + format->inlined_name, &name) ||
            !memory_u32(tables->memory, at + format->inlined_parent_pc, &parent_pc))
            break;
        calls[count++] = call_at(tables, function, name, pc);
        pc = function->code.start + parent_pc;
    }
    calls[count++] = call_at(tables, function, function->name, pc);
    return count;
}

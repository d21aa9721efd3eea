#include "agent/observe/frame_index.h"

#include "agent/observe/inert_copy.h"
#include "agent/symbols/elf_reader.h"
#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Where the index goes: within a 32-bit offset of the program, perhaps round through zero. */
#define INDEX_BELOW (UINT64_C(256) << 20)

enum {
    TABLE_SIGNATURE = 0x3b031b01,
    HEADER_WORDS = 3,
    FDE_CIE = 4,
    FDE_START = 8,
    FDE_HEAD = 16,
};

static int by_start(const void *left, const void *right)
{
    int32_t one = *(const int32_t *)left, other = *(const int32_t *)right;
    return (one > other) - (one < other);
}

static void build(struct memory *memory, struct module *module, const Elf_Data *frames,
                  uint64_t address)
{
    int32_t *words = NULL;
    size_t count = HEADER_WORDS, capacity = 0;
    uint32_t length;
    uint64_t index = module->start - INDEX_BELOW;
    for (size_t at = 0; at + FDE_HEAD <= frames->d_size && (length = bytes_u32(frames->d_buf, at));
         at += sizeof length + length) {
        /* Compilers give the start as a 4-byte offset from the field. */
        int32_t offset = (int32_t)bytes_u32(frames->d_buf, at + FDE_START);
        uint64_t start = address + at + FDE_START + (uint64_t)(int64_t)offset;
        if (!bytes_u32(frames->d_buf, at + FDE_CIE) || !module_contains(module, start))
            continue;
        words = alloc_grow(words, &capacity, count + 2, sizeof *words);
        words[count++] = (int32_t)(start - index);
        words[count++] = (int32_t)(address + at - index);
    }
    if (!words)
        return;
    words[0] = TABLE_SIGNATURE;
    words[1] = (int32_t)(address - index - sizeof *words);
    words[2] = (int32_t)((count - HEADER_WORDS) / 2);
    qsort(words + HEADER_WORDS, (size_t)words[2], 2 * sizeof *words, by_start);
    memory_overlay(memory, index, words, count * sizeof *words);
    module->eh_frame_hdr = index;
    free(words);
}

void frame_index_supply(const struct process *process, struct loaded_module *loaded)
{
    struct module *module = &loaded->module;
    const struct maps *maps = &process->modules.maps;
    bool is_lowest = !module->base || maps->items[0].start == module->start;
    if (module->eh_frame_hdr || !is_lowest || module->end - module->start + INDEX_BELOW > INT32_MAX)
        return;
    int fd = inert_copy_open_original(process, loaded);
    if (fd < 0)
        return;
    Elf *elf = elf_reader_begin(fd, ELF_C_READ);
    GElf_Shdr header;
    Elf_Scn *section = elf_reader_section(elf, ".eh_frame", &header);
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    if (data && data->d_buf)
        build(process->memory, module, data, module->base + header.sh_addr);
    elf_end(elf);
    close(fd);
}

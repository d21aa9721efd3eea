#include "preload/walk/puc/code.h"

#include "preload/arch/instructions_aarch64.h"

enum {
    PAGE_MASK = (1 << 12) - 1, /* of adrp, whatever the kernel's pages are */
    PAGE_REACH = 16 * 1024,    /* how long before its use a page may have been loaded */
    LUA_INSTRUCTION_SIZE = 4,
    MIN_VOTES = 3,
};

/* The page that the nearest adrp before `at` has put in a register; or 0. */
static uint64_t page_in(const uint8_t *code, uint64_t start, uint64_t at, unsigned number)
{
    for (uint64_t back = A64_SIZE; back <= at && back < PAGE_REACH; back += A64_SIZE) {
        uint32_t instruction = bytes_u32(code, at - back);
        if (a64_loads_page(instruction) && a64_destination(instruction) == number)
            return a64_address(instruction, start + at - back);
    }
    return 0;
}

static bool uses(const uint8_t *code, uint64_t start, uint64_t at, enum puc_code_use use,
                 uint64_t low, uint64_t size)
{
    uint32_t instruction = bytes_u32(code, at);
    int32_t offset;
    if (use == PUC_CODE_ENTERS)
        return a64_target(instruction, start + at) - low < size;
    if (!a64_adds(instruction, &offset))
        return !a64_loads_page(instruction) && a64_address(instruction, start + at) - low < size;
    return (((uint64_t)offset - low) & PAGE_MASK) < size &&
           page_in(code, start, at, a64_source(instruction)) + (uint64_t)offset - low < size;
}

uint64_t puc_code_find_use(const struct elf_file *file, uint64_t after, enum puc_code_use use,
                           uint64_t low, uint64_t high)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; elf_file_segment(file, i, &segment); i++) {
        uint64_t start = segment.p_vaddr, size = segment.p_filesz / A64_SIZE * A64_SIZE;
        bool is_code = segment.p_type == PT_LOAD && segment.p_flags & PF_X;
        const uint8_t *code = is_code ? elf_file_at(file, start, size) : NULL;
        for (uint64_t at = after < start ? 0 : (after - start) / A64_SIZE * A64_SIZE + A64_SIZE;
             code && at < size; at += A64_SIZE)
            if (uses(code, start, at, use, low, high - low))
                return start + at;
    }
    return 0;
}

uint8_t puc_code_pc_register(const struct elf_file *file, const struct module_function *execute)
{
    uint32_t votes[CPU_SP + 1] = {0};
    uint64_t size = execute->end - execute->start;
    const uint8_t *code = elf_file_at(file, execute->start, size);
    for (uint64_t at = 0; code && at + A64_SIZE <= size; at += A64_SIZE) {
        uint32_t instruction = bytes_u32(code, at);
        struct a64_access access;
        int32_t amount;
        if ((a64_adds(instruction, &amount) && amount == LUA_INSTRUCTION_SIZE) ||
            (a64_accesses(instruction, &access) && access.step == LUA_INSTRUCTION_SIZE))
            votes[a64_source(instruction)]++;
    }
    unsigned best = 0;
    for (unsigned i = 1; i < CPU_SP; i++)
        best = votes[i] > votes[best] ? i : best;
    return votes[best] >= MIN_VOTES ? (uint8_t)(best + 1) : 0;
}

bool puc_code_calls_pointer(struct memory *memory, uint64_t return_address)
{
    uint32_t call;
    return memory_u32(memory, return_address - A64_SIZE, &call) && a64_calls_pointer(call);
}

/* The maps do not tell: from glibc 2.42 a guard is no mapping, and stacks merge. But glibc and musl
 * both put a thread's descriptor at the top of its stack, and note in it the start and the size of
 * the whole, side by side. Where they do so changes with the version. */
#include "agent/libc/thread_stack.h"

enum {
    DESCRIPTOR_SIZE = 2560, /* at most. It is on one side of the thread pointer, by the CPU */
};

uint64_t thread_stack_start(struct memory *memory, const struct mapping *mapping,
                            const struct cpu_state *thread)
{
    uint64_t sp = thread->registers.value[CPU_SP], pointer = thread->thread_pointer, found = 0;
    if (pointer <= sp || pointer >= mapping->end)
        return 0;
    for (uint64_t at = pointer - DESCRIPTOR_SIZE; at < pointer + DESCRIPTOR_SIZE; at += sizeof at) {
        struct {
            uint64_t start, size;
        } block;
        if (memory_read(memory, at, &block, sizeof block) && found < block.start &&
            block.start <= sp && (block.start | block.size) % CPU_MIN_PAGE == 0 &&
            pointer - block.start < block.size && block.size <= mapping->end - block.start)
            found = block.start;
    }
    return found;
}

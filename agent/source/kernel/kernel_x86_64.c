/* The result of a system call overwrites its number in rax, so the number is read from the code. */
#include "agent/source/kernel/kernel.h"

enum {
    MOVE_TO_EAX = 0xb8,
    CLEAR_EAX = 0xc031,
    SYSCALL = 0x050f,
    MAX_NUMBER = 1023,
};

long kernel_call_before(struct memory *memory, uint64_t ip)
{
    uint8_t code[7];
    if (!memory_read(memory, ip - sizeof code, code, sizeof code) || bytes_u16(code, 5) != SYSCALL)
        return -1;
    if (code[0] == MOVE_TO_EAX && bytes_u32(code, 1) <= MAX_NUMBER)
        return bytes_u32(code, 1);
    return bytes_u16(code, 3) == CLEAR_EAX ? 0 : -1;
}

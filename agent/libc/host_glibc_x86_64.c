#include "agent/libc/host_kinds.h"
#include "agent/libc/return_path_glibc.h"

#include <string.h>
#include <unistd.h>

enum {
    THREAD_BLOCK_SIZE = 1024
};

static bool find_keeper(struct memory *memory, const struct module *libc, struct return_path *path)
{
    static const uint8_t make_room[] = {0x48, 0x83, 0xec};      /* sub $N, %rsp */
    static const uint8_t save_rax[] = {0x48, 0x89, 0x04, 0x24}; /* mov %rax, (%rsp) */
    uint8_t code[16];
    path->keeper = module_export(memory, libc, "__fentry__");
    if (!path->keeper || !memory_read(memory, path->keeper, code, sizeof code))
        return false;
    const uint8_t *room = memmem(code, sizeof code / 2, make_room, sizeof make_room);
    if (!room || memcmp(room + sizeof make_room + 1, save_rax, sizeof save_rax) != 0)
        return false;
    path->result_depth = room[sizeof make_room];
    return true;
}

bool return_path_find(struct memory *memory, const struct module *libc, struct return_path *path)
{
    static const uint8_t pop_rdi[] = {0x5f, 0xc3};
    /* mov $SYS_rt_sigreturn, %rax (or %eax); syscall */
    static const uint8_t wide[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t narrow[] = {0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05};
    path->set_argument = host_libc_find_code(memory, libc, pop_rdi, sizeof pop_rdi);
    path->raise = module_export(memory, libc, "raise");
    path->restorer = host_libc_find_code(memory, libc, wide, sizeof wide);
    if (!path->restorer)
        path->restorer = host_libc_find_code(memory, libc, narrow, sizeof narrow);
    return path->set_argument && path->raise && path->restorer && find_keeper(memory, libc, path);
}

/* glibc tells the kernel of a list in the thread's own block, which begins with a pointer
 * to itself. */
uint64_t host_libc_thread_pointer(struct memory *memory, pid_t tid)
{
    uint64_t list = 0, words[THREAD_BLOCK_SIZE / 8];
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &list, &size) != 0 ||
        !memory_read(memory, list - sizeof words, words, sizeof words))
        return 0;
    for (size_t i = 0; i + 2 < sizeof words / 8; i++) {
        uint64_t address = list - sizeof words + 8 * i;
        if (words[i] == address && words[i + 2] == address)
            return address;
    }
    return 0;
}

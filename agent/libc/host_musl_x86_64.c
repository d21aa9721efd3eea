/* Pieces of musl's code that it does not export. Most are from its assembly, and so the same under
 * every compiler. The rest do their job wherever they are found. */
#include "agent/libc/host_kinds.h"

#define FIND(text) host_libc_find_code(memory, &libc->library, text, sizeof(text) - 1)

#define POP_RDI "\x5f\xc3"
#define STORE_RAX "\x48\x89\x07" /* at rdi */
#define CLEAR_EAX "\x31\xc0"
#define RETURN "\xc3"
/* mov %r11, 8(%rsp); syscall */
#define CANCELLABLE_CALL "\x4c\x89\x5c\x24\x08\x0f\x05"
/* The bare system call: from 1.2.5 the exported clone takes a lock. */
#define CLONE CLEAR_EAX "\xb0\x38\x49\x89\xfb\x48\x89\xd7"

bool musl_find_code(struct host_libc *libc, struct memory *memory)
{
    struct return_path *path = &libc->path;
    uint64_t cancellable = FIND(CANCELLABLE_CALL);
    libc->cancellable_wait = cancellable ? cancellable + sizeof CANCELLABLE_CALL - 1 : 0;
    libc->clone = FIND(CLONE);
    path->keeper = FIND(STORE_RAX RETURN);
    if (!path->keeper)
        path->keeper = FIND(STORE_RAX CLEAR_EAX RETURN);
    path->set_argument = FIND(POP_RDI);
    path->raise = module_export(memory, &libc->library, "raise");
    path->restorer = FIND(CPU_SIGNAL_RETURN);
    return path->keeper && path->set_argument && path->raise && path->restorer;
}

void musl_place_result(struct return_path *path, uint64_t word)
{
    path->result = word;
}

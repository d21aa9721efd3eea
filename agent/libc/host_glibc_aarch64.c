#include "agent/libc/host_libc.h"
#include "agent/libc/return_path_glibc.h"
#include "agent/os/memory.h"
#include "agent/os/proc.h"
#include "preload/libc/glibc_aarch64.h"

#include <unistd.h>

/* glibc leaves the return from a handler to the vDSO. */
bool return_path_find(struct memory *memory, const struct module *libc, struct return_path *path)
{
    (void)libc;
    struct module vdso;
    uint64_t start = proc_auxiliary(memory_thread(memory), AT_SYSINFO_EHDR);
    path->restorer = start && module_describe(memory, start, &vdso)
                         ? module_export(memory, &vdso, "__kernel_rt_sigreturn")
                         : 0;
    return path->restorer;
}

/* glibc tells the kernel of a list in the thread's descriptor. */
uint64_t host_libc_thread_pointer(struct memory *memory, pid_t tid)
{
    (void)memory;
    uint64_t list = 0;
    size_t size;
    return syscall(SYS_get_robust_list, tid, &list, &size) == 0 && list ? list - GLIBC_ROBUST_LIST
                                                                        : 0;
}

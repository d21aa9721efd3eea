/* Looking up glibc's versioned and private symbols. */
#include "preload/arch/arch.h"
#include "preload/libc/libc.h"
#include "preload/libc/loader_glibc.h"
#include "preload/libc/symbols_glibc.h"
#include ARCH_HEADER(glibc)

#include <dlfcn.h>
#include <string.h>

void *libc_next_dlsym(void)
{
    return dlvsym(RTLD_NEXT, "dlsym", GLIBC_FIRST_VERSION);
}

/* Before 2.36, RTLD_NEXT gives a name's oldest version. Of what we interpose, only the two spawns
 * differ: the old ones run any file through the shell. */
void *libc_newest_version(const char *name, void *next)
{
    if (strncmp(name, "posix_spawn", strlen("posix_spawn")) != 0 ||
        next != dlvsym(RTLD_NEXT, name, GLIBC_FIRST_VERSION))
        return next;
    void *newer = dlvsym(RTLD_NEXT, name, "GLIBC_2.15");
    dlerror();
    return newer ? newer : next;
}

void libc_start(void)
{
    /* A build with this defined takes the path of glibc before 2.35. */
#ifndef WITHOUT_FIND_OBJECT
    glibc_symbols.find_object = dlvsym(RTLD_DEFAULT, "_dl_find_object", "GLIBC_2.35");
#endif
    Dl_info info;
    const Elf64_Sym *symbol = NULL;
    const void *state = dlvsym(RTLD_DEFAULT, LOADER_STATE, "GLIBC_PRIVATE");
    if (state && dladdr1(state, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol) {
        glibc_symbols.loader_state = state;
        glibc_symbols.loader_state_size = symbol->st_size;
    }
    dlerror();
}

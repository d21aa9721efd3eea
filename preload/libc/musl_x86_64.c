/* What musl does in its own way on x86-64. */
#include "preload/libc/libc.h"
#include "preload/libc/musl.h"

#include <stdlib.h>
#include <unistd.h>

int __libc_start_main(int (*run)(void), int count, char **arguments);

uint64_t libc_jump_sp(const jmp_buf target)
{
    enum {
        SP_WORD = 6
    };
    return target->__jb[SP_WORD];
}

static int fail(void)
{
    return EXIT_FAILURE;
}

/* The environment follows the arguments, of which the last will do. */
__attribute__((visibility("default"), force_align_arg_pointer)) void MUSL_TRIAL_ENTRY(void)
{
    __libc_start_main(fail, 1, environ - 2);
}

/* No function is called in a musl program on this CPU, for which there is no library to load. */
#include "agent/libc/host_kinds.h"

bool musl_find_code(struct host_libc *libc, struct memory *memory)
{
    (void)libc, (void)memory;
    return false;
}

void musl_place_result(struct return_path *path, uint64_t word)
{
    (void)path, (void)word;
}

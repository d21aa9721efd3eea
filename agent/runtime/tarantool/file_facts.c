/* Tarantool does not export its scheduler. But it is shipped with its symbol table, which it needs
 * for its own backtraces. */
#include "agent/observe/file_facts.h"

#include "preload/walk/luajit/facts.h"

#include <string.h>

static bool find_scheduler(const struct module_file *file, struct facts *facts)
{
    struct luajit_facts *own = (struct luajit_facts *)facts->data;
    if (strncmp(facts->walker, "luajit", sizeof facts->walker) != 0 || facts->problem[0] ||
        !own->has_fibers)
        return false;
    struct elf_symbol cord = elf_file_variable(&file->elf, "main_cord");
    own->cord = (uint32_t)cord.address;
    own->cord_size = (uint32_t)cord.size;
    return own->cord;
}

FILE_FACTS(find_scheduler);

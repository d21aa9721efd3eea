#include "agent/observe/file_facts.h"

#include "agent/observe/interpreters.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

extern const struct inspector *const __start_luasamp_inspectors[] __attribute__((weak));
extern const struct inspector *const __stop_luasamp_inspectors[] __attribute__((weak));

bool file_facts_learn(struct program *program, struct facts *facts)
{
    struct inspection inspection = {.owner = &program->identity};
    int fd = program_open_module(program, facts->module, &inspection.path);
    if (fd < 0)
        return false;
    struct stat status;
    inspection.size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    void *file = mmap(NULL, inspection.size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (file == MAP_FAILED)
        return false;
    inspection.file = file;
    bool changed = false;
    for (const struct inspector *const *at = __start_luasamp_inspectors;
         at < __stop_luasamp_inspectors && !changed; at++)
        changed = (*at)->inspect(&inspection, facts);
    if (!changed && !facts->walker[0])
        changed = interpreters_recognise(&inspection, facts);
    munmap(file, inspection.size);
    return changed;
}

#include "collapse/write/mark.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define SECOND_NS UINT64_C(1000000000)
#define MARK_RANGE (UINT64_C(1) << 26)
#define TEMPORARY_START ".luasamp-"

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

uint64_t mark_time(const struct stat *file)
{
    return nanoseconds(file->st_mtim);
}

static uLong hash(const char *owner, const char *name, size_t name_size)
{
    return crc32_z(crc32_z(0, (const Bytef *)owner, strlen(owner) + 1), (const Bytef *)name,
                   name_size);
}

static uint64_t marked(uint64_t time_ns, const struct stat *file, const char *owner,
                       const char *path)
{
    const char *name = basename(path);
    uint64_t facts[] = {time_ns / MARK_RANGE, file->st_ino, (uint64_t)file->st_size};
    return facts[0] * MARK_RANGE +
           crc32(hash(owner, name, strlen(name)), (const Bytef *)facts, sizeof facts) % MARK_RANGE;
}

bool mark_is_on(const struct stat *file, const char *owner, const char *path)
{
    return S_ISREG(file->st_mode) && mark_time(file) == marked(mark_time(file), file, owner, path);
}

bool mark_put(int descriptor, const char *owner, const char *path)
{
    struct stat file;
    struct timespec now;
    if (fstat(descriptor, &file) != 0 || clock_gettime(CLOCK_REALTIME, &now) != 0)
        return false;
    uint64_t time_ns = marked(nanoseconds(now) - MARK_RANGE, &file, owner, path);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {(time_t)(time_ns / SECOND_NS), (long)(time_ns % SECOND_NS)}};
    return futimens(descriptor, times) == 0 && fstat(descriptor, &file) == 0 &&
           mark_is_on(&file, owner, path);
}

static char *sealed(const char *owner, const char *start, size_t size)
{
    return alloc_format("%.*s-%08lx.tmp", (int)size, start, hash(owner, start, size));
}

char *mark_temporary_name(const char *owner)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    char *start = alloc_format(TEMPORARY_START "%d-%lx", getpid(), now.tv_nsec);
    char *name = sealed(owner ? owner : "", start, strlen(start));
    free(start);
    return name;
}

bool mark_is_temporary(const char *name, const char *owner)
{
    if (!text_starts_with(name, TEMPORARY_START))
        return false;
    char *expected = sealed(owner, name, (size_t)(strrchr(name, '-') - name));
    bool is_it = strcmp(name, expected) == 0;
    free(expected);
    return is_it;
}

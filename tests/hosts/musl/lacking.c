/* The functions of lacking.h, and those that Debian's archives of Lua and libgcc want of glibc. */
#include "tests/hosts/musl/lacking.h"

#include "preload/wire/clock.h"

#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NAMED(name) __asm__(name) __attribute__((weak))

/* For scenarios that are not played under musl. */
#define NEVER(name)                                                                                \
    void never_##name(void) NAMED(#name);                                                          \
    void never_##name(void)                                                                        \
    {                                                                                              \
        abort();                                                                                   \
    }

NEVER(backtrace)
NEVER(getcontext)
NEVER(makecontext)
NEVER(swapcontext)

void closefrom(int first)
{
    for (int fd = first; fd < 1024; fd++)
        close(fd);
}

int execveat(int folder, const char *path, char *const arguments[], char *const variables[],
             int flags)
{
    return (int)syscall(SYS_execveat, folder, path, arguments, variables, flags);
}

int mallopt(int option, int value)
{
    (void)option, (void)value;
    return 0;
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *end)
{
    uint64_t left = clock_nanoseconds(*end) - clock_read(clock);
    struct timespec real_end = clock_timespec(clock_read(CLOCK_REALTIME) + left);
    return pthread_cond_timedwait(condition, mutex, &real_end);
}

/* Another name for a function of musl's. */
#define ALIAS(name, type, parameters, call)                                                        \
    type alias_##name parameters NAMED(#name);                                                     \
    type alias_##name parameters                                                                   \
    {                                                                                              \
        return call;                                                                               \
    }

/* clang-format off */
ALIAS(__longjmp_chk, void, (jmp_buf target, int value), longjmp(target, value))
ALIAS(__memcpy_chk, void *, (void *to, const void *from, size_t size), memcpy(to, from, size))
ALIAS(__isoc23_strtoul, unsigned long, (const char *text, char **end, int base), strtoul(text, end, base))
ALIAS(__isoc23_fscanf, int, (FILE *file, const char *format, void *only), fscanf(file, format, only))
/* From 1.2.4 a program cannot be linked with these. */
ALIAS(fopen64, FILE *, (const char *path, const char *mode), fopen(path, mode))
ALIAS(freopen64, FILE *, (const char *path, const char *mode, FILE *file), freopen(path, mode, file))
ALIAS(fseeko64, int, (FILE *file, off_t offset, int origin), fseeko(file, offset, origin))
ALIAS(ftello64, off_t, (FILE *file), ftello(file))
ALIAS(mkstemp64, int, (char *pattern), mkstemp(pattern))
ALIAS(open64, int, (const char *path, int flags, mode_t mode), open(path, flags, mode))
ALIAS(tmpfile64, FILE *, (void), tmpfile())
ALIAS(mmap64, void *, (void *at, size_t size, int access, int flags, int fd, off_t offset),
      mmap(at, size, access, flags, fd, offset))
/* clang-format on */

int __fprintf_chk(FILE *file, int level, const char *format, ...)
{
    va_list rest;
    va_start(rest, format);
    int size = vfprintf(file, format, rest);
    va_end(rest);
    (void)level;
    return size;
}

int __snprintf_chk(char *out, size_t capacity, int level, size_t room, const char *format, ...)
{
    va_list rest;
    va_start(rest, format);
    int size = vsnprintf(out, capacity, format, rest);
    va_end(rest);
    (void)level, (void)room;
    return size;
}

struct found_object {
    uint64_t flags, start, end, link_map, eh_frame;
};

static int offer_module(struct dl_phdr_info *module, size_t size, void *context)
{
    struct found_object *found = context;
    bool holds = false;
    (void)size;
    for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
         at++) {
        holds |=
            at->p_type == PT_LOAD && found->start - module->dlpi_addr - at->p_vaddr < at->p_memsz;
        if (at->p_type == PT_GNU_EH_FRAME)
            found->eh_frame = module->dlpi_addr + at->p_vaddr;
    }
    return holds;
}

int _dl_find_object(uint64_t address, struct found_object *found)
{
    *found = (struct found_object){.start = address};
    return dl_iterate_phdr(offer_module, found) ? 0 : -1;
}

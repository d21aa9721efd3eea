#include "agent/runtime/perl/measure.h"

#include "agent/runtime/perl/headers.h"
#include "collapse/base/alloc.h"
#include "preload/walk/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        "perl_probe_source:\n"
        ".incbin \"agent/runtime/perl/probe.h\"\n"
        ".incbin \"preload/walk/perl/fields.h\"\n"
        ".incbin \"preload/walk/perl/heap_fields.h\"\n"
        ".byte 0\n"
        ".popsection");
extern const char perl_probe_source[] __attribute__((visibility("hidden")));

static const struct field {
    const char *name;
    size_t offset;
} fields[] = {
#define FIELD(name, expression) {#name, offsetof(struct perl_layout, name)},
#include "preload/walk/perl/fields.h"
#include "preload/walk/perl/heap_fields.h"
#undef FIELD
};

enum {
    FIELD_COUNT = sizeof fields / sizeof *fields
};

/* Reads the lines "#perl NAME VALUE", and closes the file. Keeps the table only if it is whole and
 * is that of the perl which `layout` names. */
static bool read_table(FILE *file, struct perl_layout *layout)
{
    struct perl_layout table = {0};
    bool seen[FIELD_COUNT] = {0};
    char line[256], name[64], digits[11];
    if (!file)
        return false;
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, " # perl %63s %10[0-9]", name, digits) != 2 || !strchr(line, '\n'))
            continue;
        uint32_t value = (uint32_t)strtoul(digits, NULL, 10);
        for (size_t i = 0; i < FIELD_COUNT; i++) {
            if (strcmp(fields[i].name, name) == 0) {
                memcpy((char *)&table + fields[i].offset, &value, sizeof value);
                seen[i] = true;
            }
        }
    }
    fclose(file);
    if (memchr(seen, false, sizeof seen) || !perl_layout_fits(&table, layout))
        return false;
    *layout = table;
    return true;
}

/* NULL if the user has no cache. The name changes with the perl and with the probe. */
static char *cache_path(uint64_t fingerprint, uint32_t version)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_cache = cache && cache[0] == '/';
    if (!has_cache && !(home && home[0] == '/'))
        return NULL;
    return alloc_format("%s%s/luasamp/perl-5.%" PRIu32 "-%016" PRIx64, has_cache ? cache : home,
                        has_cache ? "" : "/.cache", version,
                        hash_bytes(fingerprint, perl_probe_source, strlen(perl_probe_source)));
}

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
}

/* A cache that cannot be written costs only time. */
static void save_table(const char *path, const struct perl_layout *layout)
{
    char *temporary = alloc_format("%s.XXXXXX", path);
    make_parents(temporary);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd >= 0) {
        bool written = true;
        for (size_t i = 0; i < FIELD_COUNT; i++)
            written &= dprintf(fd, "#perl %s %" PRIu32 "\n", fields[i].name,
                               bytes_u32(layout, fields[i].offset)) > 0;
        if (close(fd) != 0 || !written || rename(temporary, path) != 0)
            unlink(temporary);
    }
    free(temporary);
}

/* Returns the compiler's status, or -1 if there is none to start. */
static int run_compiler(const struct perl_headers *headers, int source, int assembly)
{
    static const char *const compilers[] = {"cc", "gcc", "clang"};
    const char *words[PERL_MAX_DEFINES + 16] = {NULL, "-w", "-S", "-o", "-", "-x", "c", "-", "-I"};
    size_t count = 1;
    while (words[count])
        count++;
    words[count++] = headers->directory;
    memcpy(words + count, headers->defines, headers->define_count * sizeof *words);
    char *path = getenv("PATH") ? alloc_format("PATH=%s", getenv("PATH")) : NULL;
    char *environment[] = {path, NULL};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, source, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, assembly, STDOUT_FILENO);
    int status = -1;
    pid_t child;
    for (size_t i = 0; i < sizeof compilers / sizeof *compilers && status == -1; i++) {
        words[0] = compilers[i];
        if (posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environment) == 0)
            TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    }
    posix_spawn_file_actions_destroy(&actions);
    free(path);
    return status;
}

struct attempt {
    struct perl_layout *layout;
    struct error *error;
};

static bool compile_probe(const struct perl_headers *headers, void *context)
{
    struct attempt *attempt = context;
    int source = memfd_create("probe", MFD_CLOEXEC), assembly = memfd_create("table", MFD_CLOEXEC);
    ssize_t size = (ssize_t)strlen(perl_probe_source);
    int status = pwrite(source, perl_probe_source, (size_t)size, 0) == size
                     ? run_compiler(headers, source, assembly)
                     : EXIT_FAILURE;
    close(source);
    lseek(assembly, 0, SEEK_SET);
    if (read_table(fdopen(assembly, "r"), attempt->layout))
        return true;
    if (status == -1)
        return error_set(attempt->error, "making one needs a C compiler: install gcc or clang");
    if (status)
        return error_set(attempt->error,
                         "its headers do not compile: install those of libc and libcrypt, or see "
                         "the errors with make perl-layout PERL=/its/path");
    return error_set(attempt->error, "the headers in %s belong to another build: reinstall it",
                     headers->directory);
}

bool perl_measure(const struct module_file *file, uint64_t fingerprint, struct perl_layout *layout,
                  struct error *error)
{
    char *cache = cache_path(fingerprint, layout->version);
    bool found = cache && read_table(fopen(cache, "re"), layout);
    if (!found) {
        error_set(error, "its headers (CORE/perl.h) are missing: install its development package");
        found = perl_headers_search(file, layout->version, compile_probe,
                                    &(struct attempt){layout, error});
        if (found && cache)
            save_table(cache, layout);
    }
    free(cache);
    return found;
}

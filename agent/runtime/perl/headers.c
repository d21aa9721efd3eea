#include "agent/runtime/perl/headers.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_CANDIDATES = 256
};

struct search {
    uint32_t version;
    bool (*accept)(const struct perl_headers *headers, void *context);
    void *context;
};

static void take_defines(struct perl_headers *headers, char *flags)
{
    char *rest;
    for (char *word = strtok_r(flags, " \t\r\n'", &rest); word;
         word = strtok_r(NULL, " \t\r\n'", &rest))
        if ((text_starts_with(word, "-D") || text_starts_with(word, "-U")) && word[2] &&
            headers->define_count < PERL_MAX_DEFINES)
            headers->defines[headers->define_count++] = alloc_string(word);
}

/* The record of a build, in lines of NAME='VALUE'. Returns its version, or 0. */
static uint32_t read_configuration(const char *library, struct perl_headers *headers)
{
    static const char version_key[] = "PERL_VERSION='", flags_key[] = "ccflags='";
    char *path = alloc_format("%s/Config_heavy.pl", library), *line = NULL;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return 0;
    uint32_t version = 0;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        if (text_starts_with(line, version_key))
            version = (uint32_t)strtoul(line + strlen(version_key), NULL, 10);
        else if (text_starts_with(line, flags_key))
            take_defines(headers, line + strlen(flags_key));
    }
    free(line);
    fclose(file);
    return version;
}

/* `library` may be the perl's folder of architecture-dependent modules. */
static bool try_library(const struct search *search, const char *library)
{
    struct perl_headers headers = {.directory = alloc_format("%s/CORE", library)};
    char *header = alloc_format("%s/perl.h", headers.directory);
    bool accepted = access(header, R_OK) == 0 &&
                    read_configuration(library, &headers) == search->version &&
                    search->accept(&headers, search->context);
    while (headers.define_count)
        free(headers.defines[--headers.define_count]);
    free(headers.directory);
    free(header);
    return accepted;
}

/* A perl holds its default @INC as strings. In a relocatable one, they start with ".../" for the
 * program's folder. */
static bool try_strings(const struct search *search, const uint8_t *file, size_t size)
{
    unsigned tried = 0;
    size_t start = 0;
    for (size_t at = 0; at < size && tried < MAX_CANDIDATES; at++) {
        if (file[at] >= ' ')
            continue;
        const char *text = (const char *)file + start;
        size_t length = at - start;
        start = at + 1;
        if (file[at] || length >= PATH_MAX || !strstr(text, "/5."))
            continue;
        const char *relative = strstr(text, ".../");
        tried++;
        if (try_library(search, relative ? relative + strlen(".../") : strchr(text, '/')))
            return true;
    }
    return false;
}

/* For a libperl among its headers, and for an installation that was moved. */
static bool try_neighbours(const struct search *search)
{
    glob_t found = {0};
    bool accepted = try_library(search, "..");
    if (!accepted && glob("../lib{,64}/{perl*,5.*,perl*/5.*}{,/*}", GLOB_BRACE | GLOB_ONLYDIR, NULL,
                          &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && !accepted; i++)
            accepted = try_library(search, found.gl_pathv[i]);
    globfree(&found);
    return accepted;
}

bool perl_headers_search(const struct module_file *file, uint32_t version,
                         bool (*accept)(const struct perl_headers *headers, void *context),
                         void *context)
{
    struct search search = {version, accept, context};
    char *path = realpath(file->path, NULL);
    bool is_beside = path && chdir(dirname(path)) == 0;
    free(path);
    return try_strings(&search, file->elf.bytes, file->elf.size) ||
           (is_beside && try_neighbours(&search));
}
